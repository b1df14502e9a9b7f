"""Which features moved: each column's histogram in each period, on bins that are fixed on the reference.

A column's values and the shares of its rows that have no usable one are measured apart, and the larger movement counts.
"""

import math
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from leery.explaining.differences import Difference, Kind, Movement
from leery.explaining.records import FaultKind
from leery.explaining.variation import Variation, shares_of
from leery.periods.columns import as_numbers, as_text, commonest
from leery.predictions.ordering import is_a_clock
from leery.stats.arrays import Bools, Floats, Ints

_ROUNDING = 1e-6  # a spread this small, beside the numbers that it comes from, is none
_BLOCKS = 300  # places at which a stretch of the reference may start
_OWN_BIN = (0.01, 30)  # the share and the rows that earn a category its own bin; with fewer, its count is mostly luck
_SHARED_BINS = 8  # for all other categories, by hash, so that a surge in one shows even among thousands
_WORDS = 100  # that are counted by name in a period. Among more, one that surges is still among these
_MOSTLY = 0.9  # of a text column's distinct values must be numbers; codes that mix in letters have far fewer
_SLIGHT = 0.02  # share of the rows; a fault in fewer is not named
_SCALED = 1.5  # other units multiply by at least so much, as kilometres do miles
ABRUPT = 10  # and by so many times more, in logarithms, than the mean and the spread disagree or periods vary
_FAULTS: tuple[Literal["missing", "infinite", "text"], ...] = ("missing", "infinite", "text")
_VALUES = len(_FAULTS)  # the first bin for usable values; those before it are the faults'

Words: TypeAlias = dict[int, dict[str, int]]


class Statistic(NamedTuple):
    """A figure that shows a movement to people: its value in the reference, and in each period by number."""

    name: str
    reference: float
    values: Floats

    def at(self, period: int, kind: Kind, example: str | None = None, outside: float = 0) -> Difference:
        return Difference(kind, float(self.reference), float(self.values[period]), example, float(outside))


class Symptom(NamedTuple):
    """The periods, by number, in which a column has `shown` a kind of fault. The figures are those of a `Fault`."""

    kind: FaultKind
    shown: Bools
    before: float
    now: Floats
    examples: tuple[str, ...] = ()
    factor: Floats | None = None


@dataclass(eq=False)
class Histograms:
    """A column's sums, which add up. Each has an entry for every period, by number.

    Attributes:
        counts: the rows in each bin.
        extras: of numbers, the sums of their offsets from the reference's mean, and of the squares of those. Of
            categories, the rows whose value is new.
        words: the rows of the commonest values that have no bin of their own: text among numbers, or rare categories.
    """

    counts: Floats
    extras: Floats
    words: Words

    def include(self, more: "Histograms", numbers: Ints) -> None:
        """`numbers` has what each of the other's periods is called here."""
        self.counts, self.extras = _added(self.counts, more.counts, numbers), _added(self.extras, more.extras, numbers)
        for theirs, words in more.words.items():
            both = Counter(self.words.get(number := int(numbers[theirs])))
            both.update(words)
            self.words[number] = dict(commonest(both)[:_WORDS]) if len(both) > 4 * _WORDS else both

    def commonest(self, period: int | None = None) -> list[tuple[str, int]]:
        """The words of one period, or of all."""
        counted = Counter[str]()
        for words in self.words.values() if period is None else [self.words.get(period, {})]:
            counted.update(words)
        return commonest(counted)


class Feature(ABC):
    """One column, counted period by period. `block` is the stretch of the reference that each of its rows lies in."""

    def __init__(self, reference: pl.Series, block: Ints, bins: int) -> None:
        self.name, self._bins = reference.name, _VALUES + bins
        self.clear()
        blocks = _tabulate(block, self._bin(self._clean(reference)), self._bins)
        self._values, self._faults = Variation(blocks[:, _VALUES:]), Variation(_by_fault(blocks))

    def add(self, column: pl.Series, period: Ints) -> None:
        """Count more rows, each towards the period of this number."""
        values = self._clean(column)
        bins = self._bin(values)
        counts = _tabulate(period, bins, self._bins)
        self.sums.include(Histograms(counts, *self._noted(values, bins, period)), np.arange(len(counts)))

    def clear(self) -> None:
        self.sums = Histograms(np.zeros((0, self._bins)), np.zeros((0, 0)), {})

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
                difference=difference,
                moved=bool(size > 1),
                distance=float(distance),
                statistic=followed.name,
                value=None if math.isnan(value) else value,
                reference=float(followed.reference),
            )
            for (size, distance, difference, _), value in zip(found, followed.values.tolist(), strict=True)
        ]

    @property
    def rows(self) -> Floats:
        rows: Floats = self.sums.counts.sum(axis=1)
        return rows

    @property
    def moved(self) -> Bools:
        """Whether each period's values have."""
        return self._values.measure(self.sums.counts[:, _VALUES:])[0] > 1

    def symptoms(self) -> Iterator[Symptom]:
        before, shares = shares_of(self._faults.total), shares_of(_by_fault(self.sums.counts))
        for k, kind in enumerate(_FAULTS):
            shown = self._surged(before[k], shares[:, k])
            if before[k]:  # it may come and go in the reference too
                shown &= self._faults.measure(_by_fault(self.sums.counts))[0] > 1
            examples = tuple(word for word, _ in self.sums.commonest()[:1]) if kind == "text" else ()
            yield Symptom(kind, shown, float(before[k]), shares[:, k], examples)

    def statistic(self, period: int, fault: FaultKind | None = None) -> Statistic:
        """The one that a period's `difference` speaks of, or a fault in it."""
        with np.errstate(invalid="ignore", divide="ignore"):
            if fault in (*_FAULTS, "new_values"):
                found = next(each for each in self.symptoms() if each.kind == fault)
                return Statistic(
                    f"share {'of new values' if fault == 'new_values' else fault}", found.before, found.now
                )
            return list(self._measured())[period][3]

    def _surged(self, before: float, now: Floats) -> Bools:
        """Whether a share's odds have more than tripled, and it rose by more than is slight or chance gives."""
        error = np.sqrt(now * (1 - now) / self.rows + before * (1 - before) / self._faults.total.sum())
        tripled: Bools = now * (1 - before) > 3 * before * (1 - now)
        risen: Bools = now - before > np.maximum(_SLIGHT, 4 * error)
        return tripled & risen

    def _measured(self) -> Iterator[tuple[float, float, Difference, Statistic]]:
        """Each period's size, distance and difference: of the values or of the faults, whichever is larger."""
        sizes, distances = self._values.measure(self.sums.counts[:, _VALUES:])
        fault_sizes, fault_distances = self._faults.measure(_by_fault(self.sums.counts))
        before, shares = shares_of(self._faults.total), shares_of(_by_fault(self.sums.counts))
        for at, (difference, lead) in enumerate(self._described()):
            if sizes[at] >= fault_sizes[at] and before[-1] and shares[at, -1]:
                yield sizes[at], distances[at], difference, lead
            else:
                k = _furthest((shares[at] - before)[:_VALUES])
                lead = Statistic(f"share {_FAULTS[k]}", before[k], shares[:, k])
                example = next(iter(dict(self.sums.commonest(at))), None) if _FAULTS[k] == "text" else None
                yield fault_sizes[at], fault_distances[at], lead.at(at, _FAULTS[k], example), lead

    @abstractmethod
    def _clean(self, column: pl.Series) -> Any:
        """The column in the type that is counted."""

    @abstractmethod
    def _bin(self, values: Any) -> Ints: ...

    @abstractmethod
    def _noted(self, values: Any, bins: Ints, period: Ints) -> tuple[Floats, Words]:
        """The `extras` and the `words` of these rows."""

    @abstractmethod
    def _described(self) -> Iterator[tuple[Difference, Statistic]]:
        """The main difference of each period's values from the reference's, and the figure that shows it."""


class Numbers(Feature):
    """Binned at the reference's deciles, with bins beyond both its ends, and one for each decile's own value.

    The last keep a mass of zeros apart from the values just above. Bins go by single precision, so that a number
    stays in its bin when it is written as text.
    """

    def __init__(self, reference: pl.Series, block: Ints) -> None:
        values, _ = self._clean(reference)
        finite = np.isfinite(_single(values))
        known = values[finite] if finite.any() else np.zeros(1)
        deciles = _single(np.quantile(known, np.linspace(0, 1, 11), method="nearest"))
        self._edges = np.unique([deciles, np.nextafter(deciles, np.float32("inf"))])
        self._mean, self._spread = float(known.mean()), float(known.std())
        super().__init__(reference, block, len(self._edges) + 1)

    def _clean(self, column: pl.Series) -> tuple[Floats, pl.Series | None]:
        """The numbers, and any text that stands in their place."""
        numbers = as_numbers(column)
        return numbers.to_numpy(), None if column.dtype.is_numeric() else as_text(column).set(
            numbers.is_not_null(), None
        )

    def _bin(self, values: tuple[Floats, pl.Series | None]) -> Ints:
        single, words = _single(values[0]), values[1]
        passed = (single >= self._edges[:, None]).view(np.uint8)  # several times faster than a search among so few
        bins: Ints = passed.sum(axis=0, dtype=np.uint8, initial=_VALUES)
        if len(faulty := np.flatnonzero(~np.isfinite(single))):
            bins[faulty] = np.where(np.isnan(single[faulty]), _FAULTS.index("missing"), _FAULTS.index("infinite"))
        if words is not None:
            bins[words.is_not_null().to_numpy()] = _FAULTS.index("text")
        return bins

    def _noted(self, values: tuple[Floats, pl.Series | None], bins: Ints, period: Ints) -> tuple[Floats, Words]:
        numbers, words = values
        offset, starts = np.where(bins >= _VALUES, numbers - self._mean, 0), _runs(period)
        sums: Any = [np.bincount(period[starts], np.add.reduceat(each, starts)) for each in (offset, offset**2)]
        return np.column_stack(sums), {} if words is None else _words(words, period)

    def symptoms(self) -> Iterator[Symptom]:
        yield from super().symptoms()
        found = [difference for difference, _ in self._described()]
        stuck, values = np.array([each.kind == "stuck" for each in found]), np.array([each.now for each in found])
        yield Symptom("constant", stuck & self.moved, self._mean, values)
        mean, spread = (each.values for each in self._statistics())
        factor = spread / self._spread
        expected, jump = factor * self._mean, abs(np.log(factor))
        alike = abs(mean - expected) < jump / ABRUPT * np.maximum(abs(expected), spread)
        scaled = alike & ~stuck & (jump > np.log(_SCALED))
        closer = mean / self._mean if abs(self._mean) > self._spread else factor
        yield Symptom("units", scaled & self.moved, self._mean, mean, factor=closer)

    def _statistics(self) -> tuple[Statistic, Statistic]:
        shifts, squares = self.sums.extras.T / self.sums.counts[:, _VALUES:].sum(axis=1)
        spread = Statistic("standard deviation", self._spread, np.sqrt(np.maximum(squares - shifts**2, 0)))
        return Statistic("mean", self._mean, self._mean + shifts), spread

    def _described(self) -> Iterator[tuple[Difference, Statistic]]:
        mean, spread = self._statistics()
        outside = shares_of(self.sums.counts[:, _VALUES:])[:, [0, -1]].sum(axis=1)
        for at, shift in enumerate(np.abs(mean.values - self._mean)):
            lead = spread if self._spread and abs(spread.values[at] - self._spread) > shift else mean
            if self._spread and spread.values[at] <= _ROUNDING * max(self._spread, shift):
                stuck_at = float(mean.values[at]) if abs(mean.values[at]) > _ROUNDING * shift else 0.0
                yield Difference("stuck", self._mean, stuck_at), lead
            else:
                kind: Kind = "spread" if lead is spread else "mean" if self._spread or not outside[at] else "unstuck"
                yield lead.at(at, kind, outside=outside[at]), lead


class Categories(Feature):
    """A bin for each category that is common in the reference, and a few that all the others share."""

    def __init__(self, reference: pl.Series, block: Ints) -> None:
        counted = self._clean(reference).drop_nulls().alias("value").value_counts().sort("value")
        common = pl.col("count") >= max(_OWN_BIN[0] * len(reference), _OWN_BIN[1])
        self._common = pl.Enum(counted.filter(common)["value"])
        self._in_reference = dict(zip(counted["value"], shares_of(counted["count"].to_numpy()), strict=True))
        self._seen = counted["value"]
        self._seen_once = int((counted["count"] == 1).sum()) / len(reference)  # the chance of a new one (Good, Turing)
        super().__init__(reference, block, _SHARED_BINS + len(self._common.categories))

    def _clean(self, column: pl.Series) -> pl.Series:
        return as_text(column)

    def _bin(self, values: pl.Series) -> Ints:
        own = values.cast(self._common, strict=False).to_physical()
        if own.null_count() == 0:
            return own.to_numpy().astype(np.int16) + (_VALUES + _SHARED_BINS)
        places = own.to_numpy() + (_VALUES + _SHARED_BINS)
        bins: Ints = np.nan_to_num(places, nan=_FAULTS.index("missing")).astype(np.int16)
        if len(other := (own.is_null() & values.is_not_null()).arg_true().to_numpy()):
            bins[other] = values[other].hash().to_numpy() % _SHARED_BINS + _VALUES
        return bins

    def _noted(self, values: pl.Series, bins: Ints, period: Ints) -> tuple[Floats, Words]:
        shared, new = np.flatnonzero((bins >= _VALUES) & (bins < _VALUES + _SHARED_BINS)), np.zeros(period.max() + 1)
        if len(shared) == 0:
            return new[:, None], {}
        rare, period = values[shared], period[shared]
        new += np.bincount(period, ~rare.is_in(self._seen.implode()).to_numpy(), len(new))
        return new[:, None], _words(rare, period)

    def symptoms(self) -> Iterator[Symptom]:
        yield from super().symptoms()
        new = self.sums.extras[:, 0] / self.rows
        examples = tuple(value for value, _ in self.sums.commonest() if value not in self._in_reference)[:3]
        if self._seen_once < 0.5:  # or most values are new as a rule, as headlines are
            yield Symptom("new_values", self._surged(self._seen_once, new), self._seen_once, new, examples)
        shares = shares_of(self.sums.counts[:, _VALUES:])[:, _SHARED_BINS:]
        if len(alone := np.flatnonzero((shares == 1).any(axis=0))) == 1:
            value, share = self._common.categories[int(alone[0])], shares[:, alone[0]]
            yield Symptom("constant", (share == 1) & self.moved, self._in_reference[value], share, (value,))

    def _described(self) -> Iterator[tuple[Difference, Statistic]]:
        counts = self.sums.counts[:, _VALUES:]
        before, shares, rows = shares_of(self._values.total), shares_of(counts), counts.sum(axis=1)
        own = zip(self._common.categories, before[_SHARED_BINS:], shares.T[_SHARED_BINS:], strict=True)
        known: dict[str | None, Statistic] = {value: _share(value, *figures) for value, *figures in own}
        known[None] = _share(None, before[:_SHARED_BINS].sum(), shares[:, :_SHARED_BINS].sum(axis=1))
        values, gains = list(known), np.column_stack([share.values - share.reference for share in known.values()])
        for at, gain in enumerate(gains):
            value = values[_furthest(gain)]
            for other, count in self.sums.commonest(at)[:1]:
                if count / rows[at] - self._in_reference.get(other, 0) > np.abs(gain).max() / 2:
                    value = other
            if value is not None and value not in known:
                found = np.array([self.sums.words.get(period, {}).get(value, 0) for period in range(len(rows))])
                known[value] = _share(value, self._in_reference.get(value, 0), found / rows)
            yield known[value].at(at, "category", value), known[value]


class Movements:
    """Follows each column of a frame of the reference. `order` is `order_of` its rows; by default that of the frame."""

    def __init__(self, reference: pl.DataFrame, order: Ints | None = None) -> None:
        order = np.arange(len(reference)) if order is None else order
        block = order * min(_BLOCKS, len(order)) // max(1, len(order))
        self.features = [kind(column, block) for column in reference if (kind := kind_of(column, order))]

    def add(self, frame: pl.DataFrame | None, period: Ints) -> None:
        """Count more rows, each towards the period of this number. A column that they lack is missing in them."""
        for feature in self.features:
            column = None if frame is None else frame.get_column(feature.name, default=None)
            if column is None or column.dtype.is_nested():
                column = pl.repeat(None, len(period), eager=True)
            feature.add(column, period)

    def ranked(self) -> defaultdict[int, tuple[Movement, ...]]:
        """For each period's number, every column's movement, the largest first."""
        periods = zip(*(feature.movements() for feature in self.features), strict=True)
        return defaultdict(tuple, enumerate(tuple(sorted(found, key=lambda each: -each.size)) for found in periods))


def kind_of(reference: pl.Series, order: Ints) -> type[Numbers | Categories] | None:
    """None for dates, years and counters, which always move, and for lists, which have no bins."""
    if reference.dtype.is_numeric():
        return None if is_a_clock(reference, order) else Numbers
    if reference.dtype == pl.String and _spells_quantities(as_text(reference).drop_nulls().unique()):
        return Numbers
    return Categories if reference.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Boolean, pl.Null) else None


def is_free_text(column: pl.Series) -> bool:
    """Whether its values are mostly phrases that occur once, as tweets are."""
    some = column.head(10_000).drop_nulls() if column.dtype == pl.String else pl.Series(dtype=pl.String)
    return 2 * int((some.is_unique() & some.str.contains(r"\s|.{40}")).sum()) > len(some)


def _spells_quantities(values: pl.Series) -> bool:
    """Whether they are too many for categories, and text only for their commas or a few words, unlike a code."""
    fewest = max(1 / _OWN_BIN[0], _MOSTLY * len(values))
    if len(values) <= fewest or values.cast(pl.Float64, strict=False).count() == len(values):
        return False
    return as_numbers(values).count() > fewest


def _share(value: str | None, before: float, now: Floats) -> Statistic:
    return Statistic(f"share of {'rare and new values' if value is None else repr(value[:60])}", before, now)


def _furthest(gains: Floats) -> int:
    """Of a rise and an equal fall, the rise."""
    return int(np.argmax(np.abs(gains) + _ROUNDING * gains))


def _tabulate(row: Ints, column: Ints, columns: int) -> Floats:
    counts = np.bincount(row * columns + column, minlength=(int(row.max()) + 1) * columns)
    return counts.reshape(-1, columns).astype(float)


def _added(table: Floats, more: Floats, rows: Ints) -> Floats:
    """With another table added to these rows, for which it grows."""
    if (lacking := rows.max(initial=-1) + 1 - len(table)) > 0:
        table = np.concatenate([table.reshape(-1, more.shape[1]), np.zeros((lacking, more.shape[1]))])
    if len(rows):
        table[rows] += more
    return table


def _runs(period: Ints) -> Ints:
    """Where each run of one period starts. Most logs have few, and summing a run is quick."""
    return np.concatenate([[0], np.flatnonzero(period[1:] != period[:-1]) + 1])


def _words(values: pl.Series, period: Ints) -> Words:
    """The rows of the commonest values in each period."""
    if not values.count():
        return {}
    counted = pl.DataFrame({"period": period, "value": values}).drop_nulls().group_by(pl.all()).len()
    most = counted.sort("len", "value", descending=[True, False]).group_by("period").agg(pl.all().head(_WORDS))
    return {at: dict(zip(words, rows, strict=True)) for at, words, rows in most.iter_rows()}


def _by_fault(counts: Floats) -> Floats:
    """With all usable values in one last bin."""
    return np.column_stack([counts[:, :_VALUES], counts[:, _VALUES:].sum(axis=1)])


def _single(values: Floats) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        return values.astype(np.float32)
