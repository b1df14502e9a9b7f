"""Degrading the numeric columns of a table: a two-dimensional array, or a data frame."""

import math
from abc import ABC, abstractmethod
from copy import copy
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.random import Generator

from leery.errors import InputError
from leery.labels.convert import to_array
from leery.perturbations.base import check_level, is_frame, like, with_columns
from leery.stats.arrays import Bools, Floats

_SAMPLE_ROWS = 1001


def numeric_columns(frame: Any) -> list[Any]:
    if hasattr(frame, "iloc"):
        return [name for name, dtype in frame.dtypes.items() if dtype.kind in "iuf"]
    return [name for name, dtype in frame.schema.items() if dtype.is_numeric()]


@dataclass(frozen=True)
class _Columns:
    """What each column of the whole data set is like. One of `whole` numbers may hold codes, so it gets no others."""

    mean: Floats
    spread: Floats
    median: Floats
    whole: Bools
    sample: Floats  # rows × columns: evenly spaced values of each, in order

    @classmethod
    def of(cls, values: Floats) -> Self:
        known = np.where(np.isfinite(values), values, np.nan).astype(np.float64)
        known[:, np.isnan(known).all(axis=0)] = 0
        sample = np.nanquantile(known, np.linspace(0, 1, _SAMPLE_ROWS), axis=0, method="nearest")
        whole = np.asarray(~(known % 1 > 0).any(axis=0))
        median = np.where(whole, sample[_SAMPLE_ROWS // 2], np.nanmedian(known, axis=0))
        return cls(np.nanmean(known, axis=0), np.nanstd(known, axis=0), median, whole, sample)


class _OnTables(ABC):
    _columns: _Columns | None = None

    def suited_to(self, inputs: Any) -> Self:
        suited = copy(self)
        suited._columns = _Columns.of(self._numbers(inputs))
        return suited

    def __call__(self, batch: Any, level: float, rng: Generator) -> Any:
        check_level(level)
        values = self._numbers(batch)
        values = self._degrade(values, self._columns or _Columns.of(values), level, rng).astype(values.dtype)
        if is_frame(batch):
            return with_columns(batch, dict(zip(numeric_columns(batch), values.T, strict=True)))
        original = to_array(batch, "the table").dtype
        return like(batch, values.astype(original) if original.kind in "iu" and (values % 1 == 0).all() else values)

    def _numbers(self, table: Any) -> Floats:
        if is_frame(table):
            values = np.array([table[name].to_numpy() for name in numeric_columns(table)], dtype=np.float64).T
        else:
            values = to_array(table, "the table")
        if values.ndim != 2 or values.dtype.kind not in "biuf":
            raise InputError(f"{type(self).__name__} is for numeric columns; give a dense 2-D array or a data frame")
        return values if values.dtype.kind == "f" else values.astype(np.float64)

    @abstractmethod
    def _degrade(self, values: Floats, columns: _Columns, level: float, rng: Generator) -> Floats: ...


@dataclass
class ColumnNoise(_OnTables):
    """√(1−t)·x + √t·ε on each standardised column, so that its mean and variance hold.

    In a column of whole numbers, each value is instead redrawn from that column, with the level as its chance.
    """

    def _degrade(self, values: Floats, columns: _Columns, level: float, rng: Generator) -> Floats:
        kept = math.sqrt(1 - level)
        noise = math.sqrt(level) * columns.spread * rng.standard_normal(values.shape)
        drawn = np.take_along_axis(columns.sample, rng.integers(_SAMPLE_ROWS, size=values.shape), axis=0)
        redrawn = np.where((rng.random(values.shape) < level) & ~np.isnan(values), drawn, values)
        return np.where(columns.whole, redrawn, kept * values + (1 - kept) * columns.mean + noise)


@dataclass
class MissingValues(_OnTables):
    """Each number goes missing with the level as its chance.

    It becomes `fill`: NaN (null in a Polars frame), or for a model that cannot take those, a number
    or its column's "median".
    """

    fill: float | Literal["median"] = math.nan

    def __post_init__(self) -> None:
        if isinstance(self.fill, str) and self.fill != "median":
            raise InputError(f"fill is {self.fill!r}; give a number or 'median'")

    def _degrade(self, values: Floats, columns: _Columns, level: float, rng: Generator) -> Floats:
        return np.where(
            rng.random(values.shape) < level, columns.median if self.fill == "median" else self.fill, values
        )
