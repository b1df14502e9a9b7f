"""Counting a log's rows into periods, one piece at a time."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from leery.config import ModelConfig
from leery.errors import InputError, warn
from leery.estimation import Counts, Estimator, Performance
from leery.labels import LabelCounts, Strays
from leery.periods.columns import commonest, groups, with_spelling
from leery.periods.cuts import BySpan, Cut, Slot, cut_for
from leery.periods.logs import Extent, Log, are_dates, midnights, times_of
from leery.predictions import Predictions
from leery.predictions.pieces import each_once, report_strays
from leery.predictions.repeats import fingerprints
from leery.stats.arrays import Ints

_MOST_PERIODS = 20_000  # two years of hours; more is a mistake, such as a column of ids


@dataclass(frozen=True, kw_only=True)
class LabelNotes:
    """How many labels were corrected, matched no row, or were no answer; and how many name each new class."""

    corrected: int = 0
    unmatched: int = 0
    no_answer: int = 0
    new_classes: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Start:
    """What a walk must know of the log before it: its `rows`, those `read` with the skipped, and if all were dates."""

    rows: int = 0
    read: int = 0
    dated: bool = True


@dataclass
class Walked:
    """What a walk has met. The periods are in the order of their numbers.

    Attributes:
        last_row: its fingerprint, by which a log without times shows that it has moved on.
        hours: those that have rows, counted from 1970.
    """

    periods: list[tuple[int | str, Extent]] = field(default_factory=list)
    left_out: int = 0
    repeated_rows: int = 0
    last_row: int = 0
    hours: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    new_classes: dict[str, int] = field(default_factory=dict)
    no_answers: dict[str, int] = field(default_factory=dict)
    sound: bool = False


class Periods:
    """Gives each row of a log its period. Periods are numbered as they first appear, and put in order at the end.

    Attributes:
        joined: what became of the labels that lie apart.
    """

    def __init__(self, log: Log, reference: Predictions, config: ModelConfig, cut: Cut | None = None) -> None:
        self.zone, self._reference = zone_of(config), reference
        self.cut, self._log = (cut, log) if cut else cut_for(log, config.every, self.zone)
        self.left_out = self.repeated_rows = self.last_row = 0
        self.joined, self._strays, self.hours = LabelCounts(), Strays(), Walked().hours
        self._numbers: dict[Any, int] = {}
        self._extents: dict[Any, Extent] = {}

    def walk(self) -> Iterator[tuple[Predictions, Ints, Ints]]:
        """Each piece's rows that belong to a period, with their periods' numbers and their places in the source.

        Their features are spelt as the reference's are.
        """
        yield from self.walk_from(Start())
        self.report()

    def walk_from(self, start: Start) -> Iterator[tuple[Predictions, Ints, Ints]]:
        """The same for a part of a log, which leaves the `report` to the whole."""
        offset, read, dated, theirs = start.rows, start.read, start.dated, pl.DataFrame(self._reference.features)
        for piece in each_once(self._log, self._reference, "the log", self._strays):
            self.repeated_rows += piece.duplicates
            self.joined += piece.label_counts or LabelCounts()
            places = read + np.delete(np.arange(len(piece) + len(piece.skipped)), piece.skipped)
            dated = dated and are_dates(times := times_of(piece))  # a bare date is that day in any zone
            rows = piece.with_columns(time=midnights(times, self.zone)) if dated and piece.time is not None else piece
            if len(rows):
                self.last_row = int(fingerprints(rows.spec, rows.columns, slice(-1, None), np.zeros(1, np.int64))[0])
                rows = with_spelling(rows, theirs)
                numbers = self._number(self.cut.keys(rows, offset), rows)
                kept = numbers >= 0
                self.left_out += int(np.count_nonzero(~kept))
                if kept.any():
                    yield (rows, numbers, places) if kept.all() else (rows[kept], numbers[kept], places[kept])
            offset, read = offset + len(piece), read + len(piece) + len(piece.skipped)

    @property
    def walked(self) -> Walked:
        periods = list(self._extents.items())
        return Walked(periods, self.left_out, self.repeated_rows, self.last_row, self.hours, **vars(self._strays))

    def include(self, later: Walked) -> Ints:
        """Take in another walk. Returns the number that each of its periods has here."""
        self.left_out, self.repeated_rows = self.left_out + later.left_out, self.repeated_rows + later.repeated_rows
        self.last_row, self.hours = later.last_row or self.last_row, np.union1d(self.hours, later.hours)
        self._strays.new_classes.update(later.new_classes)
        self._strays.no_answers.update(later.no_answers)
        self._strays.sound |= later.sound
        return np.array([self._extend(*period) for period in later.periods], dtype=np.int64)

    @property
    def labels(self) -> LabelNotes:
        return LabelNotes(
            corrected=self.joined.corrected,
            unmatched=self.joined.unmatched,
            no_answer=self.joined.no_answer + self._strays.no_answers.total(),
            new_classes=dict(commonest(self._strays.new_classes)),
        )

    @property
    def extent(self) -> Extent:
        return sum(self._extents.values(), Extent())

    def in_order(self) -> list[Slot]:
        """Oldest first."""
        return [replace(slot, number=self._numbers.get(slot.key, -1)) for slot in self.cut.slots(self._extents)]

    def _number(self, keys: pl.Series, rows: Predictions) -> Ints:
        numbers, times = np.full(len(keys), -1), times_of(rows)
        self.hours = np.union1d(self.hours, times[~np.isnat(times)].astype("datetime64[h]").view(np.int64))
        for key, positions in groups(keys):
            if key is not None:
                numbers[positions] = self._extend(key, Extent.of(times[positions]))
        return numbers

    def _extend(self, key: int | str, extent: Extent) -> int:
        """Give a period more rows. Returns its number."""
        self._extents[key] = self._extents[key] + extent if key in self._extents else extent
        if len(self._extents) > _MOST_PERIODS:
            raise InputError(f"every={self.cut.every!r} makes over {_MOST_PERIODS:,} periods; choose longer ones")
        return self._numbers.setdefault(key, len(self._numbers))

    def report(self) -> None:
        """Refuse, or warn of, what only the whole log shows."""
        report_strays(self._strays, self._reference, "the log")
        lack = "time" if isinstance(self.cut, BySpan) else f"value in {self.cut.every!r}"
        if not self._numbers and self.left_out:
            raise InputError(
                f"every is {self.cut.every!r}, but no row of the log has a {lack}; "
                "name the times with --column time=NAME, or let every be a number of rows"
            )
        if not self._numbers:
            raise InputError("the log has no rows")
        if self.left_out:
            warn(f"{self.left_out:,} rows have no {lack}, so they are in no period")


def zone_of(config: ModelConfig) -> tzinfo:
    return UTC if config.zone is None else ZoneInfo(config.zone)


def bare(rows: Predictions, places: Ints, features: Collection[str] = ()) -> Predictions:
    """All that a `Tally` needs, with the `features` that its estimator reads.

    Labels speak for the stretch that they cover, which without times goes by places.
    """
    when = places.astype("datetime64[us]") if rows.time is None else rows.time
    kept = [column for column in pl.DataFrame(rows.features) if column.name in features]
    return rows.with_columns(features=pl.DataFrame(kept) if kept else None, embeddings=None, ids=None, time=when)


class Tally:
    """What an estimator needs to know of some rows, for each period that has any."""

    def __init__(self, estimator: Estimator) -> None:
        self.estimator = estimator
        self.counts: dict[int, Counts] = {}

    def add(self, rows: Predictions, period: Ints) -> None:
        """Count more rows, each towards the period of this number."""
        for number, positions in groups(pl.Series(period)):
            self.include({number: self.estimator.count(rows[positions])})

    def include(self, more: Mapping[int, Counts], numbers: Ints | None = None) -> None:
        """Add another tally's counts. If it numbers its periods otherwise, `numbers` has what each is called here."""
        for theirs, counts in more.items():
            number = theirs if numbers is None else int(numbers[theirs])
            self.counts[number] = self.counts[number] + counts if number in self.counts else counts

    def assess(self, order: list[int]) -> dict[int, Performance]:
        """Each period's performance, by its number. `order` has the numbers oldest first."""
        numbers = [number for number in order if number in self.counts]
        return dict(zip(numbers, self.estimator.assess([self.counts[number] for number in numbers]), strict=True))
