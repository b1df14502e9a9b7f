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


def survey(log: Log) -> Extent:
    """Read the log through once."""
    return sum(map(Extent.of, times_in(log)), Extent())


def survey_with_labels(log: Log) -> tuple[Extent, float]:
    """With how many labels the log would have, were it all labelled as densely as from its first label to its last."""
    whole, labelled = Extent(), Extent()
    places: list[int] = []  # of the first label and the last
    for piece in map(SeenRows().unseen, log.skim(labels=True) if isinstance(log, Rereadable) else log):
        if len(known := whole.rows + np.flatnonzero(piece.labelled)):
            places = [*(places[:1] or known[:1]), known[-1]]
        whole, labelled = whole + Extent.of(times_of(piece)), labelled + Extent.of(times_of(piece)[piece.labelled])
    if whole.first and whole.last and labelled.first and labelled.last and labelled.last > labelled.first:
        return whole, labelled.rows * ((whole.last - whole.first) / (labelled.last - labelled.first))
    return whole, labelled.rows * whole.rows / (places[1] - places[0] + 1) if places else 0
