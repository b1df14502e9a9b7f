"""What metrics are computed from. Rows may be weighted or merely expected, so no sum need be whole."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from leery.stats.arrays import Bools, Floats, Ints, sums

_PRESENT = 0.5  # a class is taken to occur if at least half a row of it is expected


class Confusion(NamedTuple):
    """For each class: the rows predicted as it, those of them that are right, and the rows that belong to it."""

    predicted: Floats
    right: Floats
    actual: Floats

    @classmethod
    def of(cls, predicted: Ints, labels: Ints, size: int, weights: Floats | Ints | None = None) -> Self:
        hit = predicted == labels
        right = sums(labels[hit], None if weights is None else weights[hit], size)
        return cls(sums(predicted, weights, size), right, sums(labels, weights, size))

    def plus(self, other: "Confusion") -> "Confusion":
        return Confusion(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))

    def among(self, classes: Bools) -> "Confusion":
        return Confusion(*(each[classes] for each in self))


class Ranking(NamedTuple):
    """One class against the rest: at each distinct score, lowest first, the rows of that class and of the others.

    In a weighted sample, `unseen` is how many other rows a positive at each score stands for.
    """

    positives: Floats
    negatives: Floats
    unseen: Floats | float = 0.0

    @classmethod
    def of(cls, scores: Floats, positives: Floats, negatives: Floats) -> Self:
        """Each score stands for some weight of positives and of negatives."""
        distinct, place = np.unique(scores, return_inverse=True)
        return cls(sums(place, positives, len(distinct)), sums(place, negatives, len(distinct)))

    @property
    def pairs(self) -> float:
        return float(self.positives.sum()) * float(self.negatives.sum())

    @property
    def tied(self) -> "Ranking":
        """The same rows, if all had one score."""
        return Ranking(self.positives.sum(keepdims=True), self.negatives.sum(keepdims=True))


@dataclass(frozen=True, eq=False)
class Sums:
    """All that a metric may read of a set of a classifier's rows.

    Attributes:
        positive: the position of a binary model's positive class.
        rankings: of the positive class, or else of each class, where it and others occur. Empty without scores.
        losses: the total of each loss that is known, by its metric's name.
        gaps: as `gaps_by_bin` gives them, if they are known.
    """

    confusion: Confusion
    positive: int | None
    rankings: tuple[Ranking, ...] = ()
    losses: dict[str, float] = field(default_factory=dict)
    gaps: Floats | None = None

    @property
    def task(self) -> str:
        return "multiclass" if self.positive is None else "binary"

    @property
    def rows(self) -> float:
        return float(self.confusion.predicted.sum())

    @cached_property
    def occurring(self) -> Confusion:
        """The classes that some row belongs to."""
        return self.confusion.among(self.confusion.actual >= _PRESENT)

    @cached_property
    def counted(self) -> Confusion:
        """The classes that scikit-learn averages over: the positive one, or else each that is predicted or occurs."""
        predicted, right, actual = self.confusion
        counted = (actual >= _PRESENT) | (predicted > 0)
        if self.positive is not None:
            counted &= np.arange(len(counted)) == self.positive
        return Confusion(predicted, right, actual * (actual >= _PRESENT)).among(counted)


def rankings(scores: Floats, labels: Ints, weights: Floats, positive: int | None) -> tuple[Ranking, ...]:
    """Of labelled rows. A binary model's `scores` have one column, which is its positive class's."""
    columns = {positive: 0} if positive is not None else {k: k for k in np.unique(labels) if k < scores.shape[1]}
    found = (_against_the_rest(scores[:, at], labels == k, weights) for k, at in columns.items())
    return tuple(ranking for ranking in found if ranking.pairs > 0)


def _against_the_rest(scores: Floats, own: Bools, weights: Floats) -> Ranking:
    if (weights != 1).any():
        distinct, place = np.unique(scores, return_inverse=True)
        hits, misses, squares = (
            sums(place, weights * each, len(distinct)) for each in (own, ~own, own * (weights - 1))
        )
        return Ranking(hits, misses, np.maximum(squares, 0) / np.maximum(hits, 1))
    distinct, rows = np.unique(scores, return_counts=True)  # twice as quick, since a plain sort keeps no order
    positives = sums(np.searchsorted(distinct, np.sort(scores[own])), None, len(distinct))
    return Ranking(positives, rows - positives)
