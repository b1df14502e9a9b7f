"""A log as pieces of bounded size, and what one look through them shows."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from leery.errors import InputError
from leery.predictions import Predictions

Log: TypeAlias = Predictions | Iterable[Predictions]
Times: TypeAlias = NDArray[np.datetime64]


@dataclass(frozen=True)
class Rereadable:
    """A log that is read anew whenever it is walked. `skim` gives the same rows at less cost: times are enough."""

    read: Callable[[], Iterator[Predictions]]
    skim: Callable[[], Iterator[Predictions]]

    def __iter__(self) -> Iterator[Predictions]:
        return self.read()


def pieces_of(log: Log) -> Iterator[Predictions]:
    """The log's rows in order. A piece may be empty, when all its rows were skipped."""
    for part in [log] if isinstance(log, Predictions) or not isinstance(log, Iterable) else log:
        if not isinstance(part, Predictions):
            raise InputError("the log must be Predictions, or pieces of them; get these from leery.read or read_pieces")
        yield part


def times_of(rows: Predictions) -> Times:
    """When each row was predicted; NaT where the log does not say."""
    return np.full(len(rows), "NaT", "datetime64[us]") if rows.time is None else rows.time


def times_in(log: Log) -> Iterator[Times]:
    """The times of each piece."""
    return map(times_of, log.skim() if isinstance(log, Rereadable) else pieces_of(log))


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
