"""Labels, kept by name so that they can be bound to any order of classes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from leery.errors import InputError
from leery.predictions.classes import is_integer, name_of
from leery.predictions.convert import to_array
from leery.stats.arrays import Ints

UNLABELLED = -1
FOREIGN = -2
_NO_LABEL = ("", "-1", "-100")
_TRUTH = {"false": "0", "true": "1"}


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
        array = np.atleast_1d(to_array(values, what))
        if array.ndim == 2 and array.shape[1] == 1:
            array = array[:, 0]
        if array.ndim != 1:
            raise InputError(f"{what} has shape {array.shape}; give one class per row (for one-hot rows, their argmax)")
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
            raise InputError(f"{what} holds lists or records; give one class per row") from None
        return cls(codes, tuple(map(name_of, seen)))

    @classmethod
    def missing(cls, rows: int) -> Self:
        return cls(np.zeros(rows, dtype=np.int32), ("",))

    @classmethod
    def join(cls, parts: list["Labels"]) -> Self:
        code: dict[str, int] = {}
        recoded = [
            np.array([code.setdefault(name, len(code)) for name in part.names], dtype=np.int32)[part.codes]
            for part in parts
        ]
        return cls(np.concatenate(recoded), tuple(code))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Labels":
        return Labels(self.codes[rows], self.names)

    def used(self) -> list[str]:
        """The names that at least one row has."""
        counts = np.bincount(self.codes, minlength=len(self.names))
        return [name for name, count in zip(self.names, counts, strict=True) if count]

    def renamed(self, rename: Callable[[str], str]) -> "Labels":
        return Labels(self.codes, tuple(map(rename, self.names)))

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
        """Each row's position in `classes`, or `UNLABELLED`, or `FOREIGN`."""
        position = dict.fromkeys(_NO_LABEL, UNLABELLED) | {name: i for i, name in enumerate(classes)}
        return np.array([position.get(name, FOREIGN) for name in self.names], dtype=np.int32)[self.codes]


def _loses_in_numpy(values: Any) -> bool:
    """Whether it is a Polars column that NumPy would hold as slow objects, or as floats that round its integers."""
    if not hasattr(values, "replace_strict") or not len(values):
        return False
    return bool(values.dtype.to_python() is str or (values.dtype.is_integer() and values.has_nulls()))
