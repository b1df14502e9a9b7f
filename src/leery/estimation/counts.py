"""`Counts`: what the estimator keeps of a set of rows. They add, so a log of any length can be read in pieces."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from leery.stats.arrays import Floats, Ints

_MOST_SCORES = 4_000_000  # 32 MB. Past this, ROC AUC is taken on every second labelled row, then every fourth, ...


@dataclass(frozen=True, eq=False)
class Labelled:
    """Rows that have labels. `chance` is NaN where it is not known, and `scores` rank the rows for each class."""

    cells: Ints
    labels: Ints
    chance: Floats
    scores: Floats | None = None

    def __len__(self) -> int:
        return len(self.cells)

    def every(self, step: int) -> "Labelled":
        if step == 1:
            return self
        scores = None if self.scores is None else self.scores[::step].copy()
        return Labelled(self.cells[::step].copy(), self.labels[::step].copy(), self.chance[::step].copy(), scores)

    @classmethod
    def join(cls, parts: Sequence["Labelled"]) -> "Labelled":
        parts = [part for part in parts if len(part)] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        scores = [part.scores for part in parts if part.scores is not None]
        return cls(
            np.concatenate([part.cells for part in parts]),
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.chance for part in parts]),
            np.concatenate(scores) if len(scores) == len(parts) else None,
        )


NO_LABELS = Labelled(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.float32))


@dataclass(frozen=True, eq=False)
class Counts:
    """How many rows fell in each cell, and the labels that some of them have.

    Attributes:
        cells: those that have rows, in order.
        sizes: the rows in each, labelled or not.
        labelled: every labelled row, without scores.
        scored: one in `step` of the labelled rows, with scores.
    """

    cells: Ints
    sizes: Ints
    labelled: Labelled = NO_LABELS
    scored: Labelled = NO_LABELS
    step: int = 1

    @classmethod
    def of(cls, cells: Ints, labelled: Labelled = NO_LABELS) -> "Counts":
        sizes = np.bincount(cells)
        used = np.flatnonzero(sizes)
        bare = Labelled(labelled.cells, labelled.labels, labelled.chance)
        return cls(used, sizes[used], bare, labelled)._thinned()

    @classmethod
    def total(cls, parts: Sequence["Counts"]) -> "Counts":
        if not parts:
            return cls.of(NO_LABELS.cells)
        cells, places = np.unique(np.concatenate([part.cells for part in parts]), return_inverse=True)
        sizes = np.bincount(places, np.concatenate([part.sizes for part in parts]), len(cells)).astype(np.int64)
        step = max(part.step for part in parts)
        scored = Labelled.join([part.scored.every(step // part.step) for part in parts])
        return cls(cells, sizes, Labelled.join([part.labelled for part in parts]), scored, step)._thinned()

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
        return type(self)(self.cells, self.sizes, self.labelled, self.scored.every(2), 2 * self.step)._thinned()
