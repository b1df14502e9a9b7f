"""Which features moved: each column's histogram in each period, on bins that are fixed on the reference.

A column's values and the share of them that is missing are measured apart, and the larger movement counts.
"""

import math
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from leery.stats.arrays import Floats, Ints
from leery.trending.columns import as_text
from leery.trending.details import in_rows, number, percent, quoted, went
from leery.trending.records import Movement
from leery.trending.variation import Variation, shares_of

_ROUNDING = 1e-6  # a spread this small, beside the numbers that it comes from, is none
_WORTH_SAYING = 0.1  # share of rows outside the reference's range
_BLOCKS = 300  # places at which a stretch of the reference may start
_OWN_BIN = (0.01, 30)  # the share and the rows that earn a category its own bin; with fewer, its count is mostly luck
_SHARED_BINS = 8  # for all other categories, by hash, so that a surge in one shows even among thousands


class Statistic(NamedTuple):
    """A figure that shows a movement to people: its value in the reference, and in each period by number."""

    name: str
    reference: float
    values: Floats


class Feature(ABC):
    """One column, counted period by period. Bin 0 holds the missing values."""

    def __init__(self, reference: pl.Series, bins: int) -> None:
        self.name, self._bins = reference.name, bins
        self._counts: Floats = np.zeros((0, bins))
        block = np.arange(len(reference)) * min(_BLOCKS, len(reference)) // len(reference)
        blocks = _tabulate(block, self._bin(self._clean(reference)), bins)
        self._values, self._missing = Variation(blocks[:, 1:]), Variation(_missing_or_not(blocks))

    def add(self, column: pl.Series, period: Ints) -> None:
        """Count more rows, each towards the period of this number."""
        values = self._clean(column)
        bins = self._bin(values)
        self._counts = _added(self._counts, _tabulate(period, bins, self._bins))
        self._note(values, bins, period)

    def movements(self) -> list[Movement]:
        """For each period, by number. All follow the statistic that moved in most periods, or else furthest."""
        with np.errstate(invalid="ignore"):  # a period may have no value at all
            found = list(self._measured())
        moves = Counter(lead.name for size, *_, lead in found if size > 1)
        *_, followed = max(found, key=lambda each: (moves[each[3].name], each[0]))
        return [
            Movement(
                name=self.name,
                size=float(size),
                detail=detail,
                moved=bool(size > 1),
                distance=float(distance),
                statistic=followed.name,
                value=None if math.isnan(value) else value,
                reference=float(followed.reference),
            )
            for (size, distance, detail, _), value in zip(found, followed.values.tolist(), strict=True)
        ]

    def _measured(self) -> Iterator[tuple[float, float, str, Statistic]]:
        """Each period's size, distance and description: of the values or of the missing share, whichever is larger."""
        sizes, distances = self._values.measure(self._counts[:, 1:])
        missing_sizes, missing_distances = self._missing.measure(_missing_or_not(self._counts))
        missing = Statistic("share missing", shares_of(self._missing.total)[0], shares_of(self._counts)[:, 0])
        for at, (words, lead) in enumerate(self._described()):
            if sizes[at] >= missing_sizes[at] and max(missing.reference, missing.values[at]) < 1:
                yield sizes[at], distances[at], words, lead
            else:
                words = in_rows("missing", missing.reference, missing.values[at])
                yield missing_sizes[at], missing_distances[at], words, missing

    @abstractmethod
    def _clean(self, column: pl.Series) -> Any:
        """The column in the type that is counted."""

    @abstractmethod
    def _bin(self, values: Any) -> Ints: ...

    @abstractmethod
    def _note(self, values: Any, bins: Ints, period: Ints) -> None:
        """Keep what `_described` needs beyond the counts."""

    @abstractmethod
    def _described(self) -> Iterator[tuple[str, Statistic]]:
        """The main difference of each period's values from the reference's, in words and as a figure."""


class Numbers(Feature):
    """Binned at the reference's deciles, with bins beyond both its ends, and one for each decile's own value.

    The last keep a mass of zeros apart from the values just above. Bins go by single precision, so that a number
    stays in its bin when it is written as text.
    """

    def __init__(self, reference: pl.Series) -> None:
        values = self._clean(reference)
        finite = np.isfinite(_single(values))
        known = values[finite] if finite.any() else np.zeros(1)
        deciles = _single(np.quantile(known, np.linspace(0, 1, 11), method="nearest"))
        self._edges = np.unique([deciles, np.nextafter(deciles, np.float32("inf"))])
        self._mean, self._spread = float(known.mean()), float(known.std())
        self._moments: Floats = np.zeros((0, 2))
        super().__init__(reference, len(self._edges) + 2)

    def _clean(self, column: pl.Series) -> Floats:
        numbers = column if column.dtype.is_numeric() else column.cast(pl.String)
        return numbers.cast(pl.Float64, strict=False).to_numpy()

    def _bin(self, values: Floats) -> Ints:
        single, bins = _single(values), np.ones(len(values), np.uint8)
        for edge in self._edges:  # several times faster than a binary search among so few
            bins += single >= edge
        return np.where(np.isfinite(single), bins, 0)

    def _note(self, values: Floats, bins: Ints, period: Ints) -> None:
        offset = np.where(bins > 0, values - self._mean, 0)
        sums: Any = np.column_stack([np.bincount(period, offset), np.bincount(period, offset**2)])
        self._moments = _added(self._moments, sums)

    def _described(self) -> Iterator[tuple[str, Statistic]]:
        shifts, squares = self._moments.T / self._counts[:, 1:].sum(axis=1)
        mean = Statistic("mean", self._mean, self._mean + shifts)
        spread = Statistic("standard deviation", self._spread, np.sqrt(np.maximum(squares - shifts**2, 0)))
        outside = shares_of(self._counts[:, 1:])[:, [0, -1]].sum(axis=1)
        for at, shift in enumerate(np.abs(shifts)):
            lead = spread if self._spread and abs(spread.values[at] - self._spread) > shift else mean
            words = went(lead.name, lead.reference, lead.values[at])
            if self._spread and spread.values[at] <= _ROUNDING * max(self._spread, shift):
                words = f"stuck at {number(mean.values[at] if abs(mean.values[at]) > _ROUNDING * shift else 0)}"
            elif not self._spread and outside[at]:
                words = f"was always {number(self._mean)}, and differs in {percent(outside[at])} of rows"
            elif outside[at] >= _WORTH_SAYING:
                words += f", {percent(outside[at])} out of range"
            yield words, lead


class Categories(Feature):
    """A bin for each category that is common in the reference, and a few that all the others share."""

    def __init__(self, reference: pl.Series) -> None:
        self._boolean = reference.dtype == pl.Boolean
        counted = self._clean(reference).drop_nulls().alias("value").value_counts().sort("value")
        common = pl.col("count") >= max(_OWN_BIN[0] * len(reference), _OWN_BIN[1])
        self._common = pl.Enum(counted.filter(common)["value"])
        self._in_reference = dict(zip(counted["value"], shares_of(counted["count"].to_numpy()), strict=True))
        self._others: defaultdict[int, Counter[str]] = defaultdict(Counter)
        super().__init__(reference, 1 + _SHARED_BINS + len(self._common.categories))

    def _clean(self, column: pl.Series) -> pl.Series:
        return as_text(column.cast(pl.Boolean) if self._boolean and column.dtype.is_integer() else column)

    def _bin(self, values: pl.Series) -> Ints:
        own = values.cast(self._common, strict=False).to_physical().cast(pl.Int16) + 1 + _SHARED_BINS
        bins = own.fill_null(0).to_numpy(writable=True)
        if own.null_count() > values.null_count():
            other = own.is_null() & values.is_not_null()
            bins[other.to_numpy()] = (values.filter(other).hash() % _SHARED_BINS + 1).to_numpy()
        return bins

    def _note(self, values: pl.Series, bins: Ints, period: Ints) -> None:
        """Keep the few most frequent of the values that share bins, so that one that surges can be named."""
        shared = (bins > 0) & (bins <= _SHARED_BINS)
        if shared.any():
            counted = pl.DataFrame({"period": period, "value": values}).filter(shared).group_by(pl.all()).len()
            most = counted.sort("len", "value", descending=True).group_by("period").head(_SHARED_BINS)
            for at, value, rows in most.iter_rows():
                self._others[at][value] += rows

    def _described(self) -> Iterator[tuple[str, Statistic]]:
        before, shares = shares_of(self._values.total), shares_of(self._counts[:, 1:])
        names = map(quoted, self._common.categories)
        known = list(map(Statistic, names, before[_SHARED_BINS:], shares.T[_SHARED_BINS:]))
        known.append(Statistic("rare and new values", before[:_SHARED_BINS].sum(), shares[:, :_SHARED_BINS].sum(1)))
        gains = np.column_stack([share.values - share.reference for share in known])
        share_of, rows = cache(self._share_of), self._counts[:, 1:].sum(axis=1)
        for at, gain in enumerate(gains):
            lead = known[np.argmax(np.abs(gain) + _ROUNDING * gain)]  # of a rise and an equal fall, the rise
            for value, count in self._others[at].most_common(1):
                if count / rows[at] - self._in_reference.get(value, 0) > np.abs(gain).max() / 2:
                    lead = share_of(value)
            yield in_rows(lead.name, lead.reference, lead.values[at]), lead._replace(name=f"share of {lead.name}")

    def _share_of(self, value: str) -> Statistic:
        counts = [self._others[period][value] for period in range(len(self._counts))]
        return Statistic(quoted(value), self._in_reference.get(value, 0), counts / self._counts[:, 1:].sum(axis=1))


class Movements:
    """Follows each column of a frame of the reference, which is in order of time."""

    def __init__(self, reference: pl.DataFrame) -> None:
        self._features = [feature for column in reference if (feature := _feature_of(column))]

    def add(self, frame: pl.DataFrame | None, period: Ints) -> None:
        """Count more rows, each towards the period of this number. A column that they lack is missing in them."""
        for feature in self._features:
            column = None if frame is None else frame.get_column(feature.name, default=None)
            if column is None or column.dtype.is_nested():
                column = pl.repeat(None, len(period), eager=True)
            feature.add(column, period)

    def ranked(self) -> defaultdict[int, tuple[Movement, ...]]:
        """For each period's number, every column's movement, the largest first."""
        periods = zip(*(feature.movements() for feature in self._features), strict=True)
        return defaultdict(tuple, enumerate(tuple(sorted(found, key=lambda each: -each.size)) for found in periods))


def _feature_of(reference: pl.Series) -> Feature | None:
    """None for dates, years and counters, which always move, and for lists, which have no bins."""
    if reference.dtype.is_numeric():
        is_counter = reference.is_sorted() and reference.n_unique() > len(reference) / 2
        return None if is_counter or reference.name.lower() == "year" else Numbers(reference)
    plain = reference.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Boolean, pl.Null)
    return Categories(reference) if plain else None


def _tabulate(row: Ints, column: Ints, columns: int) -> Floats:
    counts = np.bincount(row * columns + column, minlength=(int(row.max()) + 1) * columns)
    return counts.reshape(-1, columns).astype(float)


def _added(table: Floats, more: Floats) -> Floats:
    """The sum of two tables, of which one may have more rows."""
    longer, shorter = (table, more) if len(table) >= len(more) else (more, table)
    longer[: len(shorter)] += shorter
    return longer


def _missing_or_not(counts: Floats) -> Floats:
    return np.stack([counts[..., 0], counts[..., 1:].sum(axis=-1)], axis=-1)


def _single(values: Floats) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        return values.astype(np.float32)
