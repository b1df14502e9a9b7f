"""Labels, kept by name so that they can be bound to any order of classes."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from leery.errors import InputError
from leery.labels.classes import is_integer, name_of
from leery.labels.convert import to_array
from leery.stats.arrays import Bools, Ints

UNLABELLED = -1
FOREIGN = -2
_BLANK = frozenset(["", "-1", "-100"])
_NO_ANSWER = re.compile(
    r"\?+|-+|#?n ?/?a|<na>|nan|null|\\n|tbd|to ?do|idk|abstain(ed)?|skip(ped)?|un(sure|certain|clear|decided)"
    r"|unlabell?ed|not (sure|labell?ed)|no (answer|label|idea)|(can ?not|can'?t) (tell|say)|(do not|don'?t) know"
)
_FEW_NAMES = 1000
_TRUTH = {"false": "0", "true": "1"}
_FOR_TAGS = "for several tags a row say --task multilabel (from_tags)"


@dataclass(frozen=True, eq=False)
class Labels:
    """Row i is labelled `names[codes[i]]`."""

    codes: Ints
    names: tuple[str, ...]

    @classmethod
    def of(cls, values: Any, *, what: str = "labels") -> "Labels":
        """From one name or number per row, in any array-like."""
        if isinstance(values, Labels):
            return values
        if _loses_in_numpy(values):
            distinct = values.unique(maintain_order=True)
            codes = values.replace_strict(distinct, np.arange(len(distinct), dtype=np.int32)).to_numpy()
            return cls(codes, tuple(map(name_of, distinct)))
        if isinstance(values, list) and values and isinstance(values[0], list | tuple | set):
            try:
                values = np.asarray(values)
            except ValueError:
                values = np.fromiter(values, object)
        array = np.atleast_1d(to_array(values, what))
        if array.ndim == 2 and array.shape[1] == 1:
            array = array[:, 0]
        if array.ndim != 1:
            remedy = f"give one class per row (for one-hot rows, their argmax), or {_FOR_TAGS}"
            raise InputError(f"{what} has shape {array.shape}; {remedy}")
        if array.dtype.kind in "iu" and len(array) and 0 <= array.min() <= array.max() < len(array):  # needs no sort
            occurs = np.bincount(array.astype(np.intp, copy=False)) > 0
            return cls((np.cumsum(occurs, dtype=np.int32) - 1)[array], tuple(map(str, np.flatnonzero(occurs))))
        if array.dtype.kind in "biuf":
            distinct = np.unique(array)
            return cls(np.searchsorted(distinct, array).astype(np.int32), tuple(map(name_of, distinct)))
        seen: dict[Any, int] = {}
        listed = values if isinstance(values, list) and np.ndim(values[:1]) == 1 else array.tolist()
        try:
            codes = np.array([seen.setdefault(value, len(seen)) for value in listed], dtype=np.int32)
        except TypeError:
            raise InputError(f"{what} holds lists or records; give one class per row, or {_FOR_TAGS}") from None
        return cls(codes, tuple(map(name_of, seen)))

    @classmethod
    def missing(cls, rows: int) -> Self:
        return cls(np.zeros(rows, dtype=np.int32), ("",))

    @staticmethod
    def join(parts: list["Labels"]) -> "Labels":
        """End to end, as `Numbers` if any of them are."""
        return next((type(part) for part in parts if type(part) is not Labels), Labels)._joined(parts)

    @classmethod
    def _joined(cls, parts: list["Labels"]) -> Self:
        code: dict[str, int] = {}
        recoded = [
            np.array([code.setdefault(name, len(code)) for name in part.names], dtype=np.int32)[part.codes]
            for part in parts
        ]
        return cls(np.concatenate(recoded), tuple(code))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Labels":
        return type(self)(self.codes[rows], self.names)

    @property
    def given(self) -> Bools:
        """Which rows are not empty."""
        return self.named(bool)

    def used(self) -> list[str]:
        """The names that at least one row has."""
        return list(self.counted())

    def counted(self) -> Counter[str]:
        """How many rows have each name that is used."""
        found: Counter[str] = Counter()
        counts = np.bincount(self.codes, minlength=len(self.names))
        for code in np.flatnonzero(counts):
            found[self.names[code]] += int(counts[code])
        return found

    def trimmed(self) -> "Labels":
        """Without the names that no row has. There are too many sets of tags for every piece to carry."""
        if len(self.names) <= _FEW_NAMES:
            return self
        used, codes = np.unique(self.codes, return_inverse=True)
        return Labels(codes.astype(np.int32), tuple(self.names[code] for code in used.tolist()))

    def named(self, among: Callable[[str], bool]) -> Bools:
        """Which rows have a name that passes this test."""
        return np.array([among(name) for name in self.names], dtype=bool)[self.codes]

    def to_list(self) -> list[str]:
        return [self.names[code] for code in self.codes.tolist()]

    def renamed(self, rename: Callable[[str], str]) -> "Labels":
        return Labels(self.codes, tuple(map(rename, self.names)))

    def without(self, rows: Bools) -> "Labels":
        """With these rows blank."""
        return Labels(np.where(rows, len(self.names), self.codes).astype(np.int32), (*self.names, ""))

    def mapped(self, label_map: Mapping[Any, Any]) -> "Labels":
        new = {name_of(old): name_of(name) for old, name in label_map.items()}
        return self.renamed(lambda name: new.get(name, name))

    def spelt_as(self, classes: tuple[str, ...], *, positions: bool) -> "Labels":
        """With each name that means one of `classes` spelt as that class is.

        Letter case is forgiven where it cannot matter, and true and false mean 1 and 0. With
        `positions`, an integer means that column, unless some class has an integer name.
        """
        exact = set(classes)
        if exact.issuperset(self.names):
            return self
        meaning = {name.casefold(): name for name in classes}
        if len(meaning) < len(classes):
            meaning = {}
        if exact == {"0", "1"}:
            meaning |= _TRUTH
        elif meaning.keys() == _TRUTH.keys():
            meaning |= {digit: meaning[word] for word, digit in _TRUTH.items()}
        elif positions and not any(map(is_integer, classes)):
            meaning |= {str(position): name for position, name in enumerate(classes)}
        return self.renamed(lambda name: name if name in exact else meaning.get(name.casefold(), name))

    def index_in(self, classes: tuple[str, ...]) -> Ints:
        """Each row's position in `classes`. Any other label is `UNLABELLED` if it is no answer, or else `FOREIGN`.

        >>> Labels.of(["dog", "", "Unsure", "eel", "skip"]).index_in(("skip", "dog")).tolist()
        [1, -1, -1, -2, 0]
        """
        position = {name: i for i, name in enumerate(classes)}
        each = [position[name] if name in position else _outside(name) for name in self.names]
        return np.array(each, dtype=np.int32)[self.codes]


def is_blank(name: str) -> bool:
    """Whether a name that is no class stands for a row that nobody has labelled."""
    return name in _BLANK


def is_no_answer(name: str) -> bool:
    """Whether a name that is no class says that whoever looked at the row could not tell, or has yet to."""
    return (
        _NO_ANSWER.fullmatch(name.casefold().replace("_", " ").replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))
        is not None
    )


def _outside(name: str) -> int:
    return UNLABELLED if is_blank(name) or is_no_answer(name) else FOREIGN


def _loses_in_numpy(values: Any) -> bool:
    """Whether it is a Polars column that NumPy would hold as slow objects, or as floats that round its integers."""
    if not hasattr(values, "replace_strict") or not len(values):
        return False
    return bool(values.dtype.to_python() is str or (values.dtype.is_integer() and values.has_nulls()))
