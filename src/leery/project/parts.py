"""What is made of one part of a log, such as a file. Each can be read by itself, in this process or on a worker."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from leery.errors import InputError
from leery.explaining.excerpts import Excerpt, Kept
from leery.labels import NO_ID, Labels
from leery.labels.keys import keys_of, search
from leery.periods import Periods
from leery.periods.cuts import Cut
from leery.periods.logs import Survey, are_dates, times_of
from leery.periods.tallies import Start, Walked
from leery.predictions import Predictions
from leery.predictions.joining import Met
from leery.predictions.repeats import fingerprints, marks_of, repeated
from leery.project.store import as_array, software
from leery.readers import Part
from leery.readers.formats import Damaged
from leery.readers.formats.stream import WHOLE, warn_half_written
from leery.readers.joinkey import ids_in
from leery.readers.joins import ById
from leery.readers.reader import Pass
from leery.stats.arrays import Floats, Ints
from leery.trending.counting import Counted, Sums

NONE: Ints = np.empty(0, np.int64)
_NO_ENDS = 2**63 - 1, -(2**63)


class Entangled(Exception):
    """The parts of this log cannot be counted apart. The message says why."""


@dataclass(frozen=True)
class Outline:
    """What one look at a part shows, whatever comes before it and whatever labels lie apart.

    Attributes:
        rows: without those that it has `twice`, or that were `skipped`. Some are `labelled` in the log itself.
        dated: whether no row has a time of day.
        placed: whether some row lacks an id or a time, so that its place in the log stands in for them.
        keys: the least and the greatest of its ids' keys. `times` has the same of its times.
        cut_short: whether it was still being written, so that none of it counts.
    """

    rows: int = 0
    twice: int = 0
    skipped: int = 0
    labelled: int = 0
    dated: bool = True
    placed: bool = False
    keys: tuple[int, int] = _NO_ENDS
    times: tuple[int, int] = _NO_ENDS
    cut_short: bool = False


@dataclass(frozen=True)
class Prints:
    """The sorted fingerprints of a part's rows, with a mark for each one's own label if any has one."""

    prints: Ints
    marks: Ints


@dataclass(frozen=True)
class Summed:
    """The sums of one or more parts. `periods` has the keys of each one's, in the order of its own numbers."""

    walked: Walked
    sums: Sums
    met: Met
    periods: list[list[int | str]]


@dataclass(frozen=True)
class Drawn:
    """A part's share of the excerpt, with each row's `chance` of being in it. Places count from the part's start."""

    chance: Floats
    rows: Ints
    others: tuple[Ints, Ints, Floats]

    @classmethod
    def of(cls, kept: Kept, chance: Floats) -> Self:
        return cls(chance, as_array(kept.rows.to_bytes(features=True)), (kept.period, kept.place, kept.key))

    def kept(self) -> Kept:
        return Kept(Predictions.from_bytes(self.rows.tobytes()), *self.others)


@dataclass(frozen=True)
class Task:
    """A part, with the `labels` that are for its rows, and the fingerprints of those that earlier parts have too."""

    part: Part
    labels: ById | None
    repeats: Ints


@dataclass(frozen=True)
class Job:
    """What all tasks share. `reader` has settled how the log is read."""

    reader: Pass
    counted: Counted
    software: str

    def index(self, task: Task) -> tuple[Outline, Ints, Prints]:
        """With the sorted keys that labels are sought for, which include those of skipped rows."""
        reader, asked, skipped = self._reader(task, bare=True), [NONE], 0
        found = [_identities(self.counted.reference[:0])]
        try:
            for table in task.part.tables(reader.needs(WHOLE)):
                asked += [keys_of(ids_in(table, task.labels.key))] if task.labels else []
                for piece, _ in reader.pieces(table):
                    found.append(_identities(piece))
                    skipped += len(piece.skipped)
        except Damaged:
            if not task.part.is_fresh:
                raise
            warn_half_written(f"{task.part} is cut short")
            return Outline(cut_short=True), NONE, Prints(NONE, NONE)
        keys, times, prints, marks = map(np.concatenate, zip(*found, strict=True))
        named, sought = np.flatnonzero(keys != NO_ID), np.sort(np.concatenate(asked))
        distinct = named[~repeated(prints[named], np.sort(prints[named]))]
        outline = Outline(
            rows=len(keys) - len(named) + len(distinct),
            twice=len(named) - len(distinct),
            skipped=skipped,
            labelled=int(np.count_nonzero(marks)),
            dated=are_dates(times),
            placed=len(named) < len(keys) or bool(np.isnat(times).any()),
            keys=_ends(np.r_[keys[named], sought]),
            times=_ends(times.view(np.int64)),
        )
        prints = prints[distinct]
        return outline, sought, Prints(np.sort(prints), marks[distinct][prints.argsort()] if marks.any() else NONE)

    def survey(self, task: Task) -> tuple[Survey]:
        return (Survey.of(self._pieces(task, bare=True), labels=True),)

    def count(self, task: Task, cut: Cut, start: Start, among: Sequence[float]) -> tuple[Summed, Drawn | None]:
        """See `Excerpt` for `among`."""
        counted, excerpt = self.counted, Excerpt(among=among)
        numbering = Periods(self._pieces(task, bare=False), counted.reference, counted.config, cut)
        counted.clear(excerpt)
        for rows, numbers, places in numbering.walk_from(start):
            counted.add(rows, numbers, places)
        walked, met, drawn = numbering.walked, Met(), None
        if walked.periods:
            kept, _ = excerpt.within(range(len(walked.periods)))
            drawn = Drawn.of(replace(kept, place=kept.place - start.read), excerpt.chance)
        try:
            met = task.labels.met() if task.labels else met
        except InputError as error:
            raise Entangled("some labels may be for other rows") from error
        return Summed(walked, counted.sums, met, [[key for key, _ in walked.periods]]), drawn

    def merged(self, stretches: Sequence[Summed], cut: Cut) -> tuple[Periods, Summed]:
        """Of stretches that follow one another. `counted` then holds their sums."""
        counted = self.counted
        numbering = Periods([], counted.reference, counted.config, cut)
        counted.clear(Excerpt())
        for each in stretches:
            counted.include(each.sums, numbering.include(each.walked))
        periods = [keys for each in stretches for keys in each.periods]
        return numbering, Summed(numbering.walked, counted.sums, Met.total([each.met for each in stretches]), periods)

    def _reader(self, task: Task, *, bare: bool) -> Pass:
        if software() != self.software:
            raise InputError("a worker has another leery or Polars than this machine; install the same on all")
        return self.reader.fork(task.labels, bare=bare)

    def _pieces(self, task: Task, *, bare: bool) -> Iterator[Predictions]:
        reader = self._reader(task, bare=bare)
        for table in task.part.tables(reader.needs(WHOLE)):
            for piece, _ in reader.pieces(table):
                again = np.zeros(len(piece), dtype=bool)
                if len(task.repeats):
                    again[search(task.repeats, _identities(piece)[2])[0]] = True
                yield piece.without_repeats(again)


def _ends(values: Ints) -> tuple[int, int]:
    return (int(values.min()), int(values.max())) if len(values) else _NO_ENDS


def _identities(rows: Predictions) -> tuple[Ints, np.ndarray, Ints, Ints]:
    """Each row's key, time and fingerprint, and a mark for its label, or 0."""
    keys = np.full(len(rows), NO_ID) if rows.columns.ids is None else keys_of(rows.columns.ids)
    marks = marks_of(rows.columns.labels or Labels.missing(len(rows))) * rows.labelled
    return keys, times_of(rows).astype("M8[us]"), fingerprints(rows.spec, rows.columns, slice(None), keys), marks
