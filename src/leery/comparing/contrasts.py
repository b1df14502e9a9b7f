"""`Contrast`: a difference in a metric as a function of the labels, and how much each label moves it.

Labels are a matrix here, with a row for each row, so that one which is not known can be shared out among its likely
values. Each task says what the columns are.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from leery.metrics import Metric
from leery.stats.arrays import Bools, Floats, Ints


def mean_under(labels: Floats, values: Floats) -> Floats:
    """By row: the sum over columns of the one times the other."""
    found: Floats = np.einsum("rk,rk->r", labels, values)
    return found


class Side(NamedTuple):
    """A model's decisions or numbers, its probabilities or intervals, and the sign with which its metric counts."""

    sign: int
    predicted: Any
    scores: Floats

    @property
    def confidence(self) -> Floats:
        """A classifier's."""
        confidence: Floats = self.scores[np.arange(len(self.scores)), self.predicted]
        return confidence


@dataclass(frozen=True, eq=False)
class Contrast(ABC):
    """The sum of some models' signed metrics."""

    metric: Metric
    sides: tuple[Side, ...]

    @property
    def bounded(self) -> bool:
        """Whether its `ends` are sure. A number may be any size, and ECE turns wherever a bin's gap changes sign."""
        return "regression" not in self.metric.tasks and not self.metric.needs_labels

    def among(self, rows: Ints) -> Self:
        return replace(self, sides=tuple(Side(sign, said[rows], scores[rows]) for sign, said, scores in self.sides))

    def alone(self, side: Side) -> Self:
        """One model's own metric."""
        return replace(self, sides=(side._replace(sign=1),))

    @abstractmethod
    def value(self, labels: Floats) -> float:
        """NaN where the metric is undefined."""

    def shown(self, values: Floats) -> Floats:
        """What some values come to. Sums leave a little rounding, which must not pass for a difference."""
        return values.round(12) + 0.0

    def size(self, labels: Floats) -> float:
        """That of which margins are shares: 1, or the first model's loss."""
        is_loss = self.metric.relative and not self.metric.higher_is_better
        return self.alone(self.sides[0]).value(labels) if is_loss else 1.0

    @abstractmethod
    def influence(self, labels: Floats) -> Floats:
        """The value's slopes, about these labels."""

    @abstractmethod
    def surprises(self, influence: Floats, labels: Floats, guess: Floats) -> tuple[Floats, Floats]:
        """By row, to first order: how far its label moves the value from the guess, and the variance of that."""

    def ends(self, labels: Floats, influence: Floats, free: Bools) -> list[float]:
        """The lowest and the highest value that labels for the `free` rows could give."""
        found = [self.value(labels), *(self._extreme(labels, influence, free, sign) for sign in (-1, 1))]
        return [min(found), max(found)]

    def _extreme(self, labels: Floats, influence: Floats, free: Bools, sign: int, rounds: int = 3) -> float:
        """It is exact for a mean over rows, such as accuracy. For other metrics it is searched for, uphill."""
        rows, pushed = np.flatnonzero(free & (mean_under(influence, influence) > 0)), labels.copy()
        pushed[rows] = self._best(sign * influence[rows])
        expected, found = self.value(labels) + np.vdot(pushed - labels, influence), self.value(pushed)
        if rounds > 1 and not (np.isnan(found) or np.isclose(found, expected)):
            further = self._extreme(pushed, self.influence(pushed), free, sign, rounds - 1)
            return sign * max(sign * found, sign * further)
        return float(expected if np.isnan(found) else found)

    def _best(self, influence: Floats) -> Floats:
        """The labels that raise the value most, where a label is one of the columns."""
        best: Floats = np.eye(influence.shape[1])[influence.argmax(axis=1)]
        return best
