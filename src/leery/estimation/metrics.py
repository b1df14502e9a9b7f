"""The six metrics, from counts of rows that may be expected counts, and so need not be whole."""

from typing import NamedTuple, Self

import numpy as np

from leery.estimation.cells import sums
from leery.stats.arrays import Floats, Ints

METRICS = ("accuracy", "balanced_accuracy", "precision", "recall", "f1", "roc_auc")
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

    def metrics(self, positive: int | None) -> dict[str, float | None]:
        """All but ROC AUC, as scikit-learn defines them. Without a `positive` class, they are macro averages.

        >>> Confusion.of(np.array([1, 1, 0, 0]), np.array([1, 0, 0, 0]), 2).metrics(positive=1)["precision"]
        0.5
        """
        return {name: _mean_share(*parts) for name, parts in self._shares(positive).items()}

    def effective_rows(self, positive: int | None) -> dict[str, float]:
        """For each metric, the number of rows at which a plain share would be as noisy as it is."""
        rows = {name: _effective(whole) for name, (_, whole) in self._shares(positive).items()}
        # Against many other classes, only a class's own rows add noise to its area, and not the rest's as well.
        return rows | {"roc_auc": rows["balanced_accuracy"] * (1 if positive is not None else 2)}

    def _shares(self, positive: int | None) -> dict[str, tuple[Floats, Floats]]:
        """Each metric is a mean over classes of some part over some whole."""
        occurs = self.actual >= _PRESENT
        counted = occurs | (self.predicted > 0)
        if positive is not None:
            counted &= np.arange(len(counted)) == positive
        predicted, right, actual = (each[counted] for each in self)
        return {
            "accuracy": (self.right.sum(keepdims=True), self.predicted.sum(keepdims=True)),
            "balanced_accuracy": (self.right[occurs], self.actual[occurs]),
            "precision": (right, predicted),
            "recall": (right, actual * occurs[counted]),
            "f1": (right, (predicted + actual) / 2),
        }


def _mean_share(part: Floats, whole: Floats) -> float | None:
    """A class with nothing to take a share of counts as 0, unless that leaves none."""
    some = whole > 0
    shares = part[some] / whole[some]
    return float(shares.sum() / len(whole)) if len(shares) else None


def _effective(whole: Floats) -> float:
    whole = whole[whole > 0]
    return float(len(whole) ** 2 / (1 / whole).sum()) if len(whole) else 0.0


def area_under_roc(scores: Floats, positives: Floats, negatives: Floats) -> float | None:
    """ROC AUC, where each score stands for some weight of positives and of negatives. Ties count as half.

    >>> area_under_roc(np.array([0.1, 0.5, 0.5]), np.array([0, 1, 0]), np.array([1, 0, 1]))
    0.75
    """
    pairs = float(positives.sum()) * float(negatives.sum())
    if pairs <= 0:
        return None
    distinct, place = np.unique(scores, return_inverse=True)
    above, below = sums(place, positives, len(distinct)), sums(place, negatives, len(distinct))
    return float(above @ (below.cumsum() - below / 2) / pairs)


def roc_auc(scores: Floats, labels: Ints, weights: Floats, positive: int | None) -> float | None:
    """Of the positive class, whose score is the only column; or the mean over classes of each against the rest."""
    columns = {positive: 0} if positive is not None else {k: k for k in np.unique(labels) if k < scores.shape[1]}
    areas = [
        area_under_roc(scores[:, column], weights * (labels == k), weights * (labels != k))
        for k, column in columns.items()
    ]
    known = [area for area in areas if area is not None]
    return float(np.mean(known)) if known else None
