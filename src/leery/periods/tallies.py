"""Counting a log's rows into periods, one piece at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from leery.config import ModelConfig
from leery.errors import InputError, warn
from leery.estimation import Counts, Estimator, Performance
from leery.labels import LabelCounts, Strays
from leery.periods.columns import groups, with_spelling
from leery.periods.cuts import BySpan, Slot, cut_for
from leery.periods.logs import Extent, Log, are_dates, midnights, times_of
from leery.predictions import Predictions, aligned
from leery.stats.arrays import Ints

_MOST_PERIODS = 20_000  # two years of hours; more is a mistake, such as a column of ids


@dataclass(frozen=True, kw_only=True)
class LabelNotes:
    """How many labels were corrected, matched no row, or were no answer; and how many name each new class."""

    corrected: int = 0
    unmatched: int = 0
    no_answer: int = 0
    new_classes: dict[str, int] = field(default_factory=dict)


class Periods:
    """Gives each row of a log its period. Periods are numbered as they first appear, and put in order at the end."""

    def __init__(self, log: Log, reference: Predictions, config: ModelConfig) -> None:
        self.zone = UTC if config.zone is None else ZoneInfo(config.zone)
        self.cut, log = cut_for(log, config.every, self.zone)
        self.left_out = self.repeated_rows = 0
        self._joined, self._strays = LabelCounts(), Strays()
        self._pieces = aligned(log, reference, "the log", strays=self._strays)
        self._theirs = pl.DataFrame(reference.features)
        self._numbers: dict[Any, int] = {}
        self._extents: dict[Any, Extent] = {}

    def walk(self) -> Iterator[tuple[Predictions, Ints, Ints]]:
        """Each piece's rows that belong to a period, with their periods' numbers and their places in the source.

        Their features are spelt as the reference's are.
        """
        offset, read, dated = 0, 0, True
        for piece in self._pieces:
            self.repeated_rows += piece.duplicates
            self._joined += piece.label_counts or LabelCounts()
            places = read + np.delete(np.arange(len(piece) + len(piece.skipped)), piece.skipped)
            dated = dated and are_dates(times := times_of(piece))  # a bare date is that day in any zone
            rows = piece.with_columns(time=midnights(times, self.zone)) if dated and piece.time is not None else piece
            if len(rows):
                rows = with_spelling(rows, self._theirs)
                numbers = self._number(self.cut.keys(rows, offset), rows)
                kept = numbers >= 0
                self.left_out += int(np.count_nonzero(~kept))
                if kept.any():
                    yield (rows, numbers, places) if kept.all() else (rows[kept], numbers[kept], places[kept])
            offset, read = offset + len(piece), read + len(piece) + len(piece.skipped)
        self._report_left_out()

    @property
    def labels(self) -> LabelNotes:
        return LabelNotes(
            corrected=self._joined.corrected,
            unmatched=self._joined.unmatched,
            no_answer=self._joined.no_answer + self._strays.no_answers.total(),
            new_classes=dict(self._strays.new_classes.most_common()),
        )

    @property
    def extent(self) -> Extent:
        return sum(self._extents.values(), Extent())

    def in_order(self) -> list[Slot]:
        """Oldest first."""
        return [replace(slot, number=self._numbers.get(slot.key, -1)) for slot in self.cut.slots(self._extents)]

    def _number(self, keys: pl.Series, rows: Predictions) -> Ints:
        numbers, times = np.full(len(keys), -1), times_of(rows)
        for key, positions in groups(keys):
            if key is not None:
                numbers[positions] = self._numbers.setdefault(key, len(self._numbers))
                self._extents[key] = self._extents.get(key, Extent()) + Extent.of(times[positions])
            if len(self._numbers) > _MOST_PERIODS:
                raise InputError(f"every={self.cut.every!r} makes over {_MOST_PERIODS:,} periods; choose longer ones")
        return numbers

    def _report_left_out(self) -> None:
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


def bare(rows: Predictions, places: Ints) -> Predictions:
    """All that a `Tally` needs. Labels speak for the stretch that they cover, which without times goes by places."""
    when = places.astype("datetime64[us]") if rows.time is None else rows.time
    return rows.with_columns(features=None, embeddings=None, ids=None, time=when)


class Tally:
    """What an estimator needs to know of some rows, for each period that has any."""

    def __init__(self, estimator: Estimator) -> None:
        self.estimator = estimator
        self.counts: dict[int, Counts] = {}

    def add(self, rows: Predictions, period: Ints) -> None:
        """Count more rows, each towards the period of this number."""
        for number, positions in groups(pl.Series(period)):
            self.include(number, self.estimator.count(rows[positions]))

    def include(self, number: int, counts: Counts) -> None:
        self.counts[number] = self.counts[number] + counts if number in self.counts else counts

    def assess(self, order: list[int]) -> dict[int, Performance]:
        """Each period's performance, by its number. `order` has the numbers oldest first."""
        numbers = [number for number in order if number in self.counts]
        return dict(zip(numbers, self.estimator.assess([self.counts[number] for number in numbers]), strict=True))
