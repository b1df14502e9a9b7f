"""The three ways to cut a log into periods: by rows, by the calendar, or by a column.

Each has `every`, the option that asks for it, and `unit`, what a period is called. `keys` gives the period of each row,
or null, where `offset` rows of the log came before. `slots` puts in order, oldest first, the keys that were seen.
"""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache
from itertools import pairwise
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from leery.errors import InputError, warn
from leery.estimation import FEWEST_ROWS
from leery.periods.columns import as_text, column_of
from leery.periods.logs import Extent, Log, Survey, skimmed, times_of
from leery.predictions import Predictions
from leery.stats.arrays import Ints

_SPAN = re.compile(r"([1-9][0-9]{0,2})(s|m|h|d|w|mo|q|y)")
_UNITS = {  # what each is called, about how many seconds it lasts, and how a period that starts with it is named
    "s": ("second", 1, "%Y-%m-%d %H:%M:%S"),
    "m": ("minute", 60, "%Y-%m-%d %H:%M"),
    "h": ("hour", 3600, "%Y-%m-%d %H:%M"),
    "d": ("day", 86_400, "%Y-%m-%d"),
    "w": ("week", 7 * 86_400, "%Y-%m-%d"),
    "mo": ("month", 30 * 86_400, "%Y-%m"),
    "q": ("quarter", 91 * 86_400, "%Y-%m"),
    "y": ("year", 365 * 86_400, "%Y"),
}
_USUAL_SPANS = ("1s", "10s", "1m", "5m", "15m", "1h", "3h", "6h", "1d", "3d", "1w", "2w", "1mo", "1q", "1y")
_MOST_CHOSEN = 60  # periods, where leery chooses: about what one chart shows well
_FEWEST_CHOSEN = 250  # rows in a period, where leery chooses: with fewer, sampling error alone exceeds the usual margin
_FEWEST_FOR_LABELS = 12  # periods; a want of labels does not press for fewer, since the outputs still tell something
_LONGEST_GAP = 100  # empty periods; a longer gap is reported as one, or a stray date in 1970 would make thousands
_NUMBERED = re.compile(r"\D*(\d+|\d{4}(\D+\d+)+)\D*")  # one number, or several that begin with a year


@dataclass(frozen=True)
class Slot:
    """Where a period lies. `key` is what its rows have in common. `number` is -1 if it has none."""

    key: Any
    name: str
    start: datetime | None
    end: datetime | None
    number: int = -1


@dataclass(frozen=True)
class ByRows:
    """So many rows a period. `rank` is each row's place in time, for a log that is not in that order."""

    every: int
    rank: Ints | None = None
    unit = "period"

    def keys(self, rows: Predictions, offset: int) -> pl.Series:
        places = np.arange(offset, offset + len(rows))
        return pl.Series((places if self.rank is None else self.rank[places]) // self.every)

    def slots(self, seen: Mapping[Any, Extent]) -> list[Slot]:
        slots = [
            Slot(key, f"rows {key * self.every:,}–{key * self.every + extent.rows - 1:,}", extent.first, extent.last)
            for key, extent in sorted(seen.items())
        ]
        if any(one.end and after.start and after.start < one.end for one, after in pairwise(slots)):
            warn("the periods are not in order of time, but in that of the log; let every be a span such as 1d")
        return slots


@dataclass(frozen=True)
class BySpan:
    """Spans of the calendar, as the clocks in `zone` show it. A key is its start there, in microseconds."""

    count: int
    letters: str
    zone: tzinfo

    @property
    def every(self) -> str:
        return f"{self.count}{self.letters}"

    @property
    def unit(self) -> str:
        return _UNITS[self.letters][0] if self.count == 1 else "period"

    @property
    def length(self) -> timedelta:
        """Roughly, since months differ."""
        return timedelta(seconds=self.count * _UNITS[self.letters][1])

    def keys(self, rows: Predictions, offset: int) -> pl.Series:
        times = pl.Series(times_of(rows).astype("datetime64[us]"))
        if self.zone is not UTC:
            times = times.dt.replace_time_zone("UTC").dt.convert_time_zone(str(self.zone)).dt.replace_time_zone(None)
        return times.dt.truncate(self.every).to_physical()

    def slots(self, seen: Mapping[Any, Extent]) -> list[Slot]:
        starts = pl.Series(sorted(seen)).cast(pl.Datetime("us"))
        keys, ends = starts.to_list(), starts.dt.offset_by(self.every).to_list()
        slots = []
        for key, end, following in zip(keys, ends, [*keys[1:], ends[-1]], strict=True):
            slots += [self._slot(key, end), *self._gap(end, following)]
        return slots

    def _gap(self, start: datetime, end: datetime) -> list[Slot]:
        if start >= end:
            return []
        if end - start > _LONGEST_GAP * self.length:
            return [self._slot(start, end)]
        edges = pl.datetime_range(start, end, self.every, eager=True).to_list()
        return [self._slot(start, end) for start, end in pairwise(edges) if _is_on_the_clock(start, self.zone)]

    def _slot(self, start: datetime, end: datetime) -> Slot:
        key, name = int(np.datetime64(start, "us").astype(np.int64)), start.strftime(_UNITS[self.letters][2])
        return Slot(key, name, start.replace(tzinfo=self.zone), end.replace(tzinfo=self.zone))


@dataclass(frozen=True)
class ByColumn:
    """A period for each value of a column.

    They go by their rows' times if there are any. Otherwise numbers, dates and numbered names (week 2, week 10) go by
    value, and other text goes in the order of the log.
    """

    every: str
    unit = "period"

    def keys(self, rows: Predictions, offset: int) -> pl.Series:
        if rows.features is None or self.every not in rows.features.columns:
            raise InputError(
                f"every is {self.every!r}, which is no number of rows, no span such as 1h, 1d, 1w or 1mo, "
                "and none of the log's features"
            )
        return as_text(column_of(rows, self.every, "every"))

    def slots(self, seen: Mapping[Any, Extent]) -> list[Slot]:
        keys = list(seen)
        if pl.Series(keys).cast(pl.Float64, strict=False).null_count() == 0:
            keys.sort(key=float)
        elif all(map(_NUMBERED.fullmatch, keys)) and len({re.sub(r"\d", "", key) for key in keys}) == 1:
            keys.sort(key=lambda key: [int(number) for number in re.findall(r"\d+", key)])
        if all(extent.first for extent in seen.values()):
            keys.sort(key=lambda key: seen[key].first or datetime.min)
        return [Slot(key, key, seen[key].first, seen[key].last) for key in keys]


Cut: TypeAlias = ByRows | BySpan | ByColumn


def cut_for(log: Log, every: int | str | None, zone: tzinfo) -> tuple[Cut, Log]:
    """The cut that `every` asks for, and the log to apply it to.

    Choosing a span, or counting rows in order of time, takes a look through the log first. Pieces that come only
    once are kept in memory for the former, and taken in the order that they come for the latter.
    """
    log = list(log) if every is None and isinstance(log, Iterator) else log
    found = cache(lambda: Survey() if isinstance(log, Iterator) else Survey.of(log, labels=every is None))
    cut = cut_by(every, zone, found)
    if isinstance(cut, ByRows) and found().is_shuffled:
        cut = ByRows(cut.every, _rank_in_time(log))
    return cut, log


def cut_by(every: int | str | None, zone: tzinfo, survey: Callable[[], Survey]) -> Cut:
    """The same for a log that is in order. The `survey` is asked for only if `every` is left open."""
    if every is None:
        cut = _chosen(survey(), zone)
        spelt = f"{cut.every:,} rows" if isinstance(cut.every, int) else cut.every
        logging.getLogger("leery").info("periods: %s each; --every chooses others", spelt)
        return cut
    if isinstance(every, str) and (named := ByColumn(every) if names_a_column(every) else _span(every, zone)):
        return named
    if isinstance(every, bool) or not isinstance(every, str | Integral) or not 0 < int(every) < 2**63:
        raise InputError(f"every is {every!r}; give a number of rows from 1 up, a span such as '1w', or a column")
    return ByRows(int(every))


def names_a_column(every: object) -> bool:
    return isinstance(every, str) and not (_SPAN.fullmatch(every) or re.fullmatch(r"-?[0-9]+", every))


def columns_named(every: int | str | None, by: Iterable[str] = ()) -> dict[str, str]:
    """The columns that the log must have, each with the words that begin the error if it does not."""
    named = dict.fromkeys(by, "--by")
    if names_a_column(every):
        named[str(every)] = f"--every {every} is no number of rows and no span such as 1d or 1w, so it names a column"
    return named


def _chosen(survey: Survey, zone: tzinfo) -> Cut:
    """The shortest usual span, or a round number of rows, that gives few enough periods of enough rows and labels."""
    found, labels = survey.whole, survey.labels
    by_labels = max(_FEWEST_FOR_LABELS, labels / FEWEST_ROWS) if labels else _MOST_CHOSEN
    if found.timed and found.first and found.last and found.last > found.first:
        spans = filter(None, (_span(usual, zone) for usual in _USUAL_SPANS))
        counts = {span: (found.last - found.first) / span.length for span in spans}
        if fit := [span for span in counts if counts[span] <= min(_MOST_CHOSEN, found.rows / _FEWEST_CHOSEN)]:
            return next((span for span in fit if counts[span] <= by_labels), fit[-1])
    sizes = (size * 10**power for power in range(18) for size in (_FEWEST_CHOSEN, 500, 1000))
    return ByRows(next(size for size in sizes if found.rows / size <= min(_MOST_CHOSEN, by_labels)))


def _rank_in_time(log: Log) -> Ints:
    order = np.concatenate([times_of(piece) for piece in skimmed(log)]).argsort(kind="stable")
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order))
    return rank


def _span(text: str, zone: tzinfo) -> BySpan | None:
    found = _SPAN.fullmatch(text)
    return found and BySpan(int(found[1]), found[2], zone)


def _is_on_the_clock(local: datetime, zone: tzinfo) -> bool:
    """False in the hour that clocks skip when they go forward."""
    return local.replace(tzinfo=zone).astimezone(UTC).astimezone(zone).replace(tzinfo=None) == local
