"""`Grid`: features cut into bins, so that one pass over some rows tries every condition on them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
import scipy  # which loads its parts when they are first used

from leery.explaining.records import Condition
from leery.stats.arrays import Bools, Floats, Ints

_CUTS = 20  # of a number: a finer one would move fewer rows than labels can place
_CATEGORIES = 60  # the commonest of a column
_BLOCK = 1 << 14  # rows that are summed at a time, so that they stay in the processor's cache
_MISSING = 0  # a column's first bin


class Binned(NamedTuple):
    """Each row's bin in one column, and each condition with the bins that pass it."""

    bins: Ints
    conditions: dict[Condition, Bools]


class Grid:
    """Of the rows of two frames, one after the other. `columns` has the test for a missing value of each.

    Attributes:
        bins: rows × columns. All the columns' bins are numbered in one series, up to `size`.
        column: the position of each of the `conditions`' column.
    """

    def __init__(self, reference: pl.DataFrame, target: pl.DataFrame, columns: list[Condition]) -> None:
        self.bins = np.empty((len(reference) + len(target), len(columns)), np.int32)
        self.conditions: list[Condition] = []
        passing: list[Bools] = []
        for at, column in enumerate(columns):
            both = [frame.select(column.values).to_series() for frame in (reference, target)]
            bins, conditions = (_categories if column.holds == "categories" else _numbers)(column, *both)
            self.bins[:, at] = bins.astype(np.int32) + sum(each.shape[1] for each in passing)
            self.conditions += conditions
            passing.append(np.array(list(conditions.values())))
        self.column = np.repeat(np.arange(len(columns)), list(map(len, passing)))
        self.size = sum(each.shape[1] for each in passing)
        self._passing = scipy.sparse.block_diag(list(map(scipy.sparse.coo_array, passing)), "csr", float)
        self._ones, self._passed = np.ones(_BLOCK * len(columns)), dict[int, Ints]()

    def by_condition(self, values: Floats | Bools, rows: Ints) -> Floats:
        """Sums of the `values` of those of the rows that pass each condition, as conditions × values."""
        return self.by_bins(self.in_bins(values, rows))

    def in_bins(self, values: Floats | Bools, rows: Ints) -> Floats:
        """The same for each bin."""
        sums, width = np.zeros((self.size, *values.shape[1:])), self.bins.shape[1]
        for some in np.split(rows, range(_BLOCK, len(rows), _BLOCK)):
            starts = np.arange(len(some) + 1, dtype=np.int32) * width
            table = self._ones[: len(some) * width], self.bins.take(some, axis=0).ravel(), starts
            sums += scipy.sparse.csc_array(table, (self.size, len(some))) @ values.take(some, axis=0)
        return sums

    def by_bins(self, values: Floats) -> Floats:
        """Sums of a value for each bin, over the bins that pass each condition."""
        sums: Floats = self._passing @ values
        return sums

    def passing(self, conditions: Iterable[int]) -> Bools:
        """Which rows pass the conditions at these positions."""
        bits = np.full(-(-len(self.bins) // 8), 255, np.uint8)
        for at in conditions:
            if at not in self._passed:
                passes = np.zeros(self.size, dtype=bool)
                passes[self._passing.indices[slice(*self._passing.indptr[at : at + 2])]] = True
                self._passed[at] = np.packbits(passes.take(self.bins[:, self.column[at]]))
            bits &= self._passed[at]
        return np.unpackbits(bits, count=len(self.bins)).view(bool)


def _numbers(column: Condition, reference: pl.Series, target: pl.Series) -> Binned:
    """Cut at quantiles and at the reference's ends. A number that has few values may be a code, so it can equal one."""
    values = pl.concat([reference, target]).to_numpy()
    known, theirs = np.sort(values[~np.isnan(values)]), values[: len(reference)]
    distinct = np.unique(known)
    few = len(distinct) <= _CUTS + 4  # hours are few
    edges = distinct if few else np.unique([*_round_cuts(known), *_ends(theirs[np.isfinite(theirs)], distinct)])
    bins, each = np.ones(len(values), np.uint8), np.arange(len(edges) + 2)
    for edge in edges:
        bins += values > edge
    bins[np.isnan(values)] = _MISSING
    conditions = {column: each == _MISSING}
    for at, edge in enumerate(edges.tolist(), 1):
        if few:
            conditions[replace(column, test="=", value=edge)] = each == at
        conditions[replace(column, test="≤", value=edge)] = (each > _MISSING) & (each <= at)
        conditions[replace(column, test=">", value=edge)] = each > at
    return Binned(bins, conditions)


def _round_cuts(known: Floats) -> Iterator[float]:
    """The roundest number near each quantile of these sorted values."""
    for cut in range(1, _CUTS):
        low, value, high = (float(known[int((cut + off) / _CUTS * len(known))]) for off in (-0.2, 0, 0.2))
        rounded = (float(f"{value:.{digits}e}") for digits in range(17))
        yield next(each for each in rounded if low <= each <= high)


def _ends(reference: Floats, distinct: Floats) -> list[float]:
    """Cuts that set apart the values beyond the reference's, if there are any."""
    least, most = reference.min(initial=np.inf), reference.max(initial=-np.inf)
    return [*distinct[distinct < least][-1:], *distinct[:-1][distinct[:-1] == most]]


def _categories(column: Condition, reference: pl.Series, target: pl.Series) -> Binned:
    counted = target.drop_nulls().alias("value").value_counts().sort("count", "value", descending=[True, False])
    common, values = counted["value"].head(_CATEGORIES), pl.concat([reference, target])
    own = values.cast(pl.Enum(common), strict=False).to_physical().cast(pl.Int16) + 2
    bins, each = own.fill_null(values.is_not_null().cast(pl.Int16)).to_numpy(), np.arange(len(common) + 2)
    conditions = {column: each == _MISSING}
    for at, value in enumerate(common, 2):
        conditions[replace(column, test="=", value=value)] = each == at
        if len(common) > 2:
            conditions[replace(column, test="≠", value=value)] = (each > _MISSING) & (each != at)
    return Binned(bins, conditions)
