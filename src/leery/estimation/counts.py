"""`Counts`: what the estimator keeps of a set of rows. They add, so a log of any length can be read in pieces."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from leery.estimation.stretches import When
from leery.stats.arrays import Floats, Ints

_MOST_SCORES = 20_000_000  # 160 MB. Past this, rankings are taken on every second labelled row, then every fourth, ...


@dataclass(frozen=True, eq=False)
class Labelled:
    """Rows that have labels. `chance` is NaN where it is not known, and `scores` rank the rows for each class.

    `terms` has any other numbers that the estimator keeps of each.
    """

    cells: Ints
    labels: Ints
    chance: Floats
    times: Ints
    scores: Floats | None = None
    terms: Floats | None = None

    def __len__(self) -> int:
        return len(self.cells)

    def every(self, step: int) -> "Labelled":
        if step == 1:
            return self
        scores = None if self.scores is None else self.scores[::step].copy()
        cells, labels, chance, times = (each[::step].copy() for each in self._columns)
        return Labelled(cells, labels, chance, times, scores)

    @classmethod
    def join(cls, parts: Sequence["Labelled"]) -> "Labelled":
        parts = [part for part in parts if len(part)] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        cells, labels, chance, times = map(np.concatenate, zip(*(part._columns for part in parts), strict=True))
        return cls(cells, labels, chance, times, *map(_joined, zip(*((p.scores, p.terms) for p in parts), strict=True)))

    @property
    def _columns(self) -> tuple[Any, ...]:
        return self.cells, self.labels, self.chance, self.times


def _joined(parts: Sequence[Any]) -> Floats | None:
    return None if any(part is None for part in parts) else np.concatenate(parts)


NO_LABELS = Labelled(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.float32), np.empty(0, np.int64))


@dataclass(frozen=True, eq=False)
class Counts:
    """How many rows fell in each cell, and the labels that some of them have.

    Attributes:
        cells: those that have rows, in order.
        sizes: the rows in each, labelled or not.
        when: how the rows are spread over time.
        labelled: every labelled row, without scores.
        scored: one in `step` of the labelled rows, with scores.
        totals: for other tasks than classifying, three rows of terms: those expected of the unlabelled rows, those
            expected of the labelled ones, and those that these have.
    """

    cells: Ints
    sizes: Ints
    when: When
    labelled: Labelled = NO_LABELS
    scored: Labelled = NO_LABELS
    step: int = 1
    totals: Floats | None = None

    @classmethod
    def of(cls, cells: Ints, times: Ints = NO_LABELS.times, labelled: Labelled = NO_LABELS) -> "Counts":
        """Rows that have no labels, and to which no others will be added, need no `times`."""
        sizes = np.bincount(cells)
        used = np.flatnonzero(sizes)
        return cls(
            used, sizes[used], When.of(times), replace(labelled, scores=None), replace(labelled, terms=None)
        )._thinned()

    @classmethod
    def total(cls, parts: Sequence["Counts"]) -> "Counts":
        if not parts:
            return cls.of(NO_LABELS.cells)
        cells, places = np.unique(np.concatenate([part.cells for part in parts]), return_inverse=True)
        sizes = np.bincount(places, np.concatenate([part.sizes for part in parts]), len(cells)).astype(np.int64)
        step = max(part.step for part in parts)
        scored = Labelled.join([part.scored.every(step // part.step) for part in parts])
        when, labelled = When.total([part.when for part in parts]), Labelled.join([part.labelled for part in parts])
        totals = [part.totals for part in parts if part.totals is not None]
        return cls(cells, sizes, when, labelled, scored, step, np.sum(totals, axis=0) if totals else None)._thinned()

    def __add__(self, other: "Counts") -> "Counts":
        return Counts.total([self, other])

    @property
    def rows(self) -> int:
        return int(self.sizes.sum())

    @property
    def labelled_rows(self) -> int:
        return len(self.labelled)

    def _thinned(self) -> Self:
        if self.scored.scores is None or self.scored.scores.size <= _MOST_SCORES:
            return self
        return replace(self, scored=self.scored.every(2), step=2 * self.step)._thinned()


def chances_of(chance: Floats | None, known: Any) -> Floats:
    return np.full(np.count_nonzero(known), np.nan, np.float32) if chance is None else chance[known].astype(np.float32)


def times_of(when: Any, rows: int) -> Ints:
    times: Ints = np.arange(rows) if when is None else np.asarray(when).astype(np.int64)
    return times
