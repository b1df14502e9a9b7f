"""`Numbers`: a regressor's labels, which go through the ledger as any others do."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

import numpy as np

from leery.errors import InputError
from leery.labels.classes import name_of
from leery.labels.convert import to_array
from leery.labels.names import UNLABELLED, Labels, is_no_answer
from leery.stats.arrays import Bools, Floats, Ints

_NAN = np.array(np.nan).view(np.int64)


class Numbers(Labels):
    """Nearly every row has its own, so they have no `names`. A code is the number's own bits, and 0 if it is missing.

    >>> Numbers.of([-1, None, "2.5", "unsure"]).values.tolist()
    [-1.0, nan, 2.5, nan]
    """

    @classmethod
    def of(cls, values: Any, *, what: str = "labels") -> "Numbers":
        """From a number or its text for each row. NaN, an empty text, "unsure" and the like are no label."""
        if isinstance(values, Numbers):
            return values
        if not isinstance(values, Labels):
            values = np.atleast_1d(to_array(values, what))
            values = values[:, 0] if values.shape[1:] == (1,) else values
            if values.ndim != 1:
                raise InputError(f"{what} has shape {values.shape}; give one number per row")
        if isinstance(values, Labels) or values.dtype.kind not in "iuf":
            named = Labels.of(values, what=what)
            values = np.array([_number(name, what) for name in named.names], dtype=np.float64)[named.codes]
        if (endless := np.isinf(values)).any():
            raise InputError(f"{what} has {values[endless][0]}; give a finite number, or leave that label empty")
        bits = np.add(values, 0.0, dtype=np.float64).view(np.int64)  # adding 0 makes −0 the same as 0
        return cls(np.where(np.isnan(values), 0, bits ^ _NAN), ("",))

    @classmethod
    def missing(cls, rows: int) -> Self:
        return cls(np.zeros(rows, dtype=np.int64), ("",))

    @classmethod
    def _joined(cls, parts: list[Labels]) -> Self:
        return cls(np.concatenate([cls.of(part).codes for part in parts]), ("",))

    @property
    def values(self) -> Floats:
        """NaN where there is no label."""
        return (self.codes ^ _NAN).view(np.float64)

    @property
    def given(self) -> Bools:
        given: Bools = self.codes != 0
        return given

    def to_list(self) -> list[str]:
        return [name_of(value) for value in self.values.tolist()]

    def without(self, rows: Bools) -> Self:
        return type(self)(np.where(rows, 0, self.codes), self.names)

    def mapped(self, label_map: Mapping[Any, Any]) -> "Numbers":
        """Such as -999 to nothing, where that stands for a missing value."""
        codes = self.codes.copy()
        for old, new in label_map.items():
            with suppress(ValueError):  # a word is none of these
                codes[self.values == float(old)] = self.of([new]).codes[0]
        return Numbers(codes, self.names)

    def spelt_as(self, classes: tuple[str, ...], *, positions: bool) -> Self:
        return self

    def index_in(self, classes: tuple[str, ...]) -> Ints:
        return np.where(self.given, 0, UNLABELLED).astype(np.int32)


def _number(name: str, what: str) -> float:
    try:
        return np.nan if name in ("", "None") or is_no_answer(name) else float(name)
    except ValueError:
        remedy = "write it like 1234.5, or leave it empty. If the model is no regressor, say which task it has (--task)"
        raise InputError(f"{what} has {name[:60]!r}, which is no number; {remedy}") from None
