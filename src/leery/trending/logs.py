"""A log's times, and what one look through them shows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from leery.inputs import Rereadable
from leery.predictions import Predictions, SeenRows

Log: TypeAlias = Iterable[Predictions]
Times: TypeAlias = NDArray[np.datetime64]


def times_of(rows: Predictions) -> Times:
    """When each row was predicted; NaT where the log does not say."""
    return np.full(len(rows), "NaT", "datetime64[us]") if rows.time is None else rows.time


def are_dates(times: Times) -> bool:
    """Whether none has a time of day."""
    return not (times > times.astype("datetime64[D]")).any()


def midnights(dates: Times, zone: tzinfo) -> Times:
    """When each of these days begins on the zone's clocks."""
    days, day = np.unique(dates.astype("datetime64[us]"), return_inverse=True)
    starts = [each and each - zone.utcoffset(each) for each in days.tolist()]
    return np.array(starts, "datetime64[us]")[day]


def times_in(log: Log) -> Iterator[Times]:
    """The times of each piece, without the rows that were delivered again."""
    return map(times_of, map(SeenRows().unseen, log.skim() if isinstance(log, Rereadable) else log))


@dataclass(frozen=True)
class Extent:
    """How many rows there are, and their earliest and latest times."""

    rows: int = 0
    first: datetime | None = None
    last: datetime | None = None

    @classmethod
    def of(cls, times: Times) -> Self:
        known = times[~np.isnat(times)]
        if not len(known):
            return cls(len(times))
        first, last = (end.astype("datetime64[us]").item().replace(tzinfo=UTC) for end in (known.min(), known.max()))
        return cls(len(times), first, last)

    def __add__(self, other: "Extent") -> "Extent":
        ends = [end for end in (self.first, self.last, other.first, other.last) if end]
        return Extent(self.rows + other.rows, min(ends, default=None), max(ends, default=None))


@dataclass(frozen=True)
class Survey:
    """A whole log's extent, whether every row has a time, and whether those times never go back."""

    extent: Extent
    timed: bool
    in_order: bool


def survey(log: Log) -> Survey:
    """Read the log through once."""
    extent, timed, in_order = Extent(), True, True
    for times in times_in(log):
        more = Extent.of(times)
        timed &= not np.isnat(times).any()
        in_order &= not (times[1:] < times[:-1]).any() and not (extent.last and more.first and more.first < extent.last)
        extent += more
    return Survey(extent, timed, in_order)
