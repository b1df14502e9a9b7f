"""The counts behind one set's figures: how sure it was, and how often right in each class."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from leery.auditing.weighting import Weighting, stand_ins
from leery.predictions import Predictions
from leery.predictions.labels import FOREIGN
from leery.stats.arrays import Bools, Floats, Ints, Range
from leery.stats.intervals import around, standard_error, wilson

_SHORTFALL = 0.01  # of accuracy. On very many rows, a trifle is beyond noise too.


@dataclass(frozen=True)
class Measured:
    """A figure and its standard error."""

    value: float
    error: float

    def __sub__(self, other: "Measured") -> "Measured":
        return Measured(self.value - other.value, math.hypot(self.error, other.error))

    def moved(self, errors: float) -> float:
        return self.value + errors * self.error

    @property
    def range(self) -> Range:
        """The 90% interval of a figure between 0 and 1."""
        return around(self.value, self.error)


@dataclass(frozen=True)
class Shares:
    """Hits out of rows, in some groups. Weighted rows count as the fewer plain ones that they are worth (Kish 1965)."""

    hits: Floats
    rows: Floats

    @classmethod
    def by_group(cls, groups: Ints, hit: Bools, weights: Floats, count: int) -> Self:
        total, squares = np.bincount(groups, weights, count), np.bincount(groups, weights**2, count)
        worth = np.divide(total, squares, out=np.zeros(count), where=squares > 0)
        return cls(worth * np.bincount(groups, weights * hit, count), worth * total)

    @classmethod
    def of(cls, hit: Bools, weights: Floats) -> Self:
        """In a single group."""
        return cls.by_group(np.zeros(len(hit), dtype=np.int64), hit, weights, 1)

    def __getitem__(self, groups: Ints | list[int] | slice) -> "Shares":
        return Shares(self.hits[groups], self.rows[groups])

    @property
    def mean(self) -> Measured:
        """The mean of the groups' shares. Each must have some rows."""
        # Half a hit and half a miss keep the error above zero when all rows agree.
        smoothed = (self.hits + 0.5) / (self.rows + 1)
        error = math.sqrt(np.sum(smoothed * (1 - smoothed) / self.rows)) / len(self.rows)
        return Measured(float(np.mean(self.hits / self.rows)), error)

    @property
    def range(self) -> Range:
        """The 90% interval of a single group's share."""
        return wilson(self.mean.value, float(self.rows[0]))


@dataclass(frozen=True)
class Tally:
    """A set's figures as they would be with every row labelled.

    `labels` and `recall` go by label: first each class, then each label that is no class. `labels` is a plain count.
    Where some rows have no label to speak for them, `like_for_like` has the accuracy of the others, and that of the
    reference's rows with the same outputs.
    """

    confidence: Measured
    labels: Ints
    right: Shares
    recall: Shares
    weighting: Weighting
    like_for_like: tuple[Measured, Measured] | None

    @classmethod
    def of(cls, rows: Predictions, reference: Predictions | None = None) -> Self:
        """Given a `reference`, its rows stand in for those that no label speaks for."""
        weighting, labelled = Weighting.of(rows), rows.labelled
        label, correct, weights = _label_numbers(rows)[labelled], rows.correct[labelled], weighting.weights[labelled]
        labels, like_for_like = np.bincount(label, minlength=len(rows.classes)), None

        if weighting.uncovered.any() and reference is not None and reference.labelled.any():
            known = reference[reference.labelled]
            expected = Shares.of(known.correct, stand_ins(known, rows[~weighting.uncovered]))
            like_for_like = Shares.of(correct, weights).mean, expected.mean
            label, correct = np.append(label, known.label_index), np.append(correct, known.correct)
            weights = np.append(weights, stand_ins(known, rows[weighting.uncovered]))

        confidence = Measured(float(rows.confidence.mean()), standard_error(rows.confidence))
        recall = Shares.by_group(label, correct, weights, len(labels))
        return cls(confidence, labels, Shares.of(correct, weights), recall, weighting, like_for_like)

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
    def shortfall(self) -> Measured:
        """How much less accurate the rows that labels speak for are than the reference's with the same outputs."""
        found, expected = self.like_for_like or (Measured(0, 0), Measured(0, 0))
        return expected - found

    @property
    def falls_short(self) -> bool:
        """Is there surely a shortfall? Then the stand-ins probably flatter the other rows too."""
        return self.shortfall.moved(-2) > 0 and self.shortfall.value >= _SHORTFALL

    @property
    def accuracy_range(self) -> Range:
        """If the labelled rows fall short, it allows for every uncovered row to be wrong."""
        low, high = self.right.range
        if self.like_for_like and self.falls_short:
            low = min(low, (1 - self.uncovered) * self.like_for_like[0].range[0])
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
