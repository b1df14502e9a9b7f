"""`Profile`: the labelled reference boiled down to counts, and what they say about any other row."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from leery.estimation.cells import BINS, CONFIDENCE, bins_of
from leery.estimation.scoring import Scoring
from leery.metrics import METRICS, SHARE, Confusion, Scale, Sums
from leery.metrics.table import effective_rows
from leery.stats.arrays import Floats, Ints, sums
from leery.stats.calibration import isotonic

_BORROWED_ROWS = 10  # of the curve for all classes, added to each class's own, so that a rare class has one too


@dataclass(frozen=True, eq=False)
class Profile:
    """How many reference rows had each combination of `cell` and `label`.

    Two more classes follow the reference's own: one for any that it never named, and one for a label that is none of
    the target's classes either. So tables by class have `classes + 2` entries.

    Attributes:
        coarse: for a profile that knows only wider bins, the cell that stands for each cell; otherwise None.
    """

    classes: int
    positive: int | None
    cell: Ints
    label: Ints
    count: Floats
    coarse: Ints | None = None
    scoring: Scoring = field(default_factory=Scoring)

    @classmethod
    def of(cls, cells: Ints, labels: Ints, classes: int, positive: int | None, weights: Floats | None = None) -> Self:
        seen, place = np.unique(cells.astype(np.int64) * classes + labels, return_inverse=True)
        return cls(classes, positive, seen // classes, seen % classes, sums(place, weights, len(seen)))

    def cells_of(self, log_odds: Floats, predicted: Ints) -> Ints:
        cells = bins_of(log_odds)
        cells += np.minimum(predicted, self.classes).astype(np.int32, copy=False) * BINS
        return cells if self.coarse is None else self.coarse[cells]

    def scale(self, name: str) -> Scale:
        """That of a loss, or else a share's."""
        dispersion = self.scoring.dispersion.get(name)
        return SHARE if dispersion is None else replace(METRICS[name].scale, dispersion=dispersion)

    @property
    def size(self) -> int:
        """The length of a table by class."""
        return self.classes + 2

    @cached_property
    def rows(self) -> float:
        return float(self.count.sum())

    @cached_property
    def predicted(self) -> Ints:
        return self.cell // BINS

    @cached_property
    def confusion(self) -> Confusion:
        return Confusion.of(self.predicted, self.label, self.size, self.count)

    @cached_property
    def effective_rows(self) -> dict[str, float]:
        return effective_rows(Sums(self.confusion, self.positive))

    @cached_property
    def accuracy(self) -> float:
        return float(self.confusion.right.sum() / self.rows)

    @cached_property
    def class_mix(self) -> Floats:
        """The share of each label."""
        return self.confusion.actual / self.rows

    @cached_property
    def table(self) -> Floats:
        """The rows in each cell, as classes × bins."""
        return self._by_cell(self.count)

    @cached_property
    def usual_accuracy(self) -> Floats:
        """Within each predicted class."""
        return accuracy_by_class(self.confusion)

    @cached_property
    def luck(self) -> float:
        """How often the model would be right if its answers were dealt out to the rows at random."""
        return float(self.confusion.predicted @ self.class_mix / self.rows)

    @cached_property
    def pooled(self) -> Floats:
        """Each bin's accuracy: an isotonic fit of correctness on confidence, for all classes together."""
        return _rising(
            sums(self.cell % BINS, self.count * (self.predicted == self.label), BINS), self.table.sum(axis=0)
        )

    @cached_property
    def calibrated(self) -> Floats:
        """Each cell's accuracy: the same fit, within each predicted class."""
        rows, right = self.table, self._by_cell(self.count * (self.predicted == self.label))
        borrowed = _BORROWED_ROWS * rows.sum(axis=0) / self.rows
        curves = np.tile(self.pooled, (self.classes + 1, 1))
        for k in np.unique(self.predicted):
            curves[k] = _rising(right[k] + borrowed * self.pooled, rows[k] + borrowed)
        curves[self.classes] = 0  # a class that the reference never named earns no credit
        return curves.ravel()

    def confusion_at(self, predicted: Floats, accuracy: Floats) -> Confusion:
        """Rows of each predicted class at some accuracy. Their errors belong to classes as the reference's do.

        Each class gets one made-up error more, spread over the others by their shares, in case it had none.
        """
        right = predicted * accuracy
        each = (predicted - right) / (self.confusion.predicted - self.confusion.right + 1)
        source, label, count = self._errors
        as_seen = sums(label, each[source] * count, self.size)
        made_up = each / (1 - self._smooth_mix)
        return Confusion(predicted, right, right + as_seen + self._smooth_mix * (made_up.sum() - made_up))

    def by_class(self, confusion: Confusion, rows: Floats | None = None) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """The recall of each of the reference's classes, and its rows, unless they are worth only so many `rows`."""
        _, right, actual = (each[: self.classes] for each in confusion)
        rows = actual if rows is None else rows[: self.classes]
        return tuple((right / np.maximum(actual, 1e-12)).tolist()), tuple(rows.tolist())

    @cached_property
    def _errors(self) -> tuple[Ints, Ints, Floats]:
        wrong = self.predicted != self.label
        pairs, place = np.unique(self.predicted[wrong] * self.size + self.label[wrong], return_inverse=True)
        return pairs // self.size, pairs % self.size, sums(place, self.count[wrong], len(pairs))

    @cached_property
    def _smooth_mix(self) -> Floats:
        counts = self.confusion.actual + (np.arange(self.size) < max(2, self.classes))
        mix: Floats = counts / counts.sum()
        return mix

    def _by_cell(self, weights: Floats) -> Floats:
        return sums(self.cell, weights, (self.classes + 1) * BINS).reshape(-1, BINS)


def accuracy_by_class(confusion: Confusion) -> Floats:
    """Within each predicted class; for a class that has no rows, the overall one."""
    overall = np.full(len(confusion.right), confusion.right.sum() / confusion.predicted.sum())
    accuracy: Floats = np.divide(confusion.right, confusion.predicted, out=overall, where=confusion.predicted > 0)
    return accuracy


def _rising(right: Floats, rows: Floats) -> Floats:
    """Accuracy by bin, never falling. Below the bins that have rows, it is no more than the model's own confidence."""
    used = np.flatnonzero(rows)
    rising = isotonic(right[used] / rows[used], rows[used])
    curve: Floats = np.interp(np.arange(BINS), used, rising)
    below = slice(used[0])
    curve[below] = np.minimum(curve[below], CONFIDENCE[below])
    return curve
