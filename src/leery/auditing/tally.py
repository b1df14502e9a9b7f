"""The counts behind one set's figures: how sure it was, and how often right in each class."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from leery.auditing.shares import Measured, Shares
from leery.auditing.standing_in import StandIns
from leery.auditing.weighting import Weighting
from leery.predictions import Predictions
from leery.predictions.labels import FOREIGN
from leery.stats.arrays import Bools, Ints, Range
from leery.stats.intervals import standard_error


@dataclass(frozen=True)
class Tally:
    """A set's figures as they would be with every row labelled.

    `labels` and `recall` go by label: first each class, then each label that is no class. `labels` is a plain count.
    """

    confidence: Measured
    labels: Ints
    right: Shares
    recall: Shares
    weighting: Weighting
    stand_ins: StandIns | None

    @classmethod
    def of(cls, rows: Predictions, reference: Predictions | None = None) -> Self:
        """Given a `reference`, its rows stand in for those that no label speaks for."""
        weighting, labelled = Weighting.of(rows), rows.labelled
        label, weights = _label_numbers(rows)[labelled], weighting.weights[labelled]
        hits = rows.correct[labelled].astype(np.float64)
        labels, stand_ins = np.bincount(label, minlength=len(rows.classes)), None
        if weighting.uncovered.any() and reference is not None and reference.labelled.any():
            stand_ins = StandIns.of(reference, rows, weighting)
            label, hits = np.append(label, stand_ins.label), np.append(hits, stand_ins.hits())
            weights = np.append(weights, stand_ins.weights)

        right, recall = Shares.of(hits, weights), Shares.by_group(label, hits, weights, len(labels))
        if stand_ins:
            worth = 1 / (1 + (weighting.uncovered.mean() * stand_ins.error_of_move() / right.mean.error) ** 2)
            right, recall = right.discounted(worth), recall.discounted(worth)
        confidence = Measured(float(rows.confidence.mean()), standard_error(rows.confidence))
        return cls(confidence, labels, right, recall, weighting, stand_ins)

    @property
    def labelled(self) -> int:
        return int(self.labels.sum())

    @property
    def uncovered(self) -> float:
        """The share of the rows that no label speaks for."""
        return float(self.weighting.uncovered.mean())

    @property
    def accuracy(self) -> Measured:
        """There must be some labels."""
        return self.right.mean

    @property
    def seen(self) -> Bools:
        """Which labels have a recall."""
        seen: Bools = (self.labels > 0) & (self.recall.rows > 0)
        return seen

    def balanced_accuracy(self, classes: Ints | None = None) -> Measured:
        """Mean recall over the given classes, or over all the labels that occur."""
        return self.recall[np.flatnonzero(self.seen) if classes is None else classes].mean

    @property
    def accuracy_range(self) -> Range:
        """If the labelled rows are unlike the reference's, it allows for anything in the uncovered rows."""
        low, high = self.right.range
        if self.stand_ins and self.stand_ins.differ:
            least, most = ((1 - self.uncovered) * end for end in self.stand_ins.found.range)
            return min(low, least), max(high, min(1.0, most + self.uncovered))
        return low, high


def _label_numbers(rows: Predictions) -> Ints:
    """`label_index`, with a number past the classes for each label that is no class."""
    foreign = rows.label_index == FOREIGN
    if not foreign.any():
        return rows.label_index
    names = rows[foreign].labels  # None for a set that is declared foreign
    numbers = rows.label_index.copy()
    numbers[foreign] = len(rows.classes) + (0 if names is None else np.unique(names, return_inverse=True)[1])
    return numbers
