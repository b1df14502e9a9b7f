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


def skimmed(log: Log, *, labels: bool = False) -> Iterator[Predictions]:
    """Its pieces, read at the least cost, without the rows that were delivered again."""
    return map(SeenRows().unseen, log.skim(labels=labels) if isinstance(log, Rereadable) else log)


@dataclass(frozen=True)
class Extent:
    """How many rows there are, their earliest and latest times, and whether all have times that never go back."""

    rows: int = 0
    first: datetime | None = None
    last: datetime | None = None
    timed: bool = True
    in_order: bool = True

    @classmethod
    def of(cls, times: Times) -> Self:
        known = times[~np.isnat(times)]
        if not len(known):
            return cls(len(times), timed=not len(times))
        first, last = (end.astype("datetime64[us]").item().replace(tzinfo=UTC) for end in (known.min(), known.max()))
        return cls(len(times), first, last, len(known) == len(times), not (known[1:] < known[:-1]).any())

    def __add__(self, later: "Extent") -> "Extent":
        ends = [end for end in (self.first, self.last, later.first, later.last) if end]
        in_order = self.in_order and later.in_order and not (self.last and later.first and later.first < self.last)
        first, last = min(ends, default=None), max(ends, default=None)
        return Extent(self.rows + later.rows, first, last, self.timed and later.timed, in_order)


@dataclass(frozen=True)
class Survey:
    """The extent of a log's rows, that of the `labelled` ones, and the places of the first and the last of those."""

    whole: Extent = Extent()
    labelled: Extent = Extent()
    ends: tuple[int, ...] = ()

    @classmethod
    def of(cls, log: Log, *, labels: bool) -> "Survey":
        """Read the log through once."""
        found = Survey()
        for piece in skimmed(log, labels=labels):
            times, known = times_of(piece), np.flatnonzero(piece.labelled)
            found += Survey(Extent.of(times), Extent.of(times[known]), (*known[:1].tolist(), *known[-1:].tolist()))
        return found

    def __add__(self, later: "Survey") -> "Survey":
        ends = (*self.ends, *(self.whole.rows + place for place in later.ends))
        return Survey(self.whole + later.whole, self.labelled + later.labelled, ends[:1] + ends[-1:])

    @property
    def is_shuffled(self) -> bool:
        """Whether all rows have times, and are not in their order."""
        return self.whole.timed and not self.whole.in_order

    @property
    def labels(self) -> float:
        """How many the log would have, were it all labelled as densely as from its first label to its last."""
        whole, labelled = self.whole, self.labelled
        if whole.first and whole.last and labelled.first and labelled.last and labelled.last > labelled.first:
            return labelled.rows * ((whole.last - whole.first) / (labelled.last - labelled.first))
        return labelled.rows * whole.rows / (self.ends[1] - self.ends[0] + 1) if self.ends else 0
