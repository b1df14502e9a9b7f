"""A loss for each labelled row, whose mean is above 0 when the metric has fallen by more than the margin.

Accuracy, precision, recall and F1 are ratios of counts, and a ratio A / B is below a floor exactly when the mean of
floor × B − A is above 0. Macro averages and ROC AUC have no such form, and are taken to first order at the reference.
"""

from dataclasses import dataclass

import numpy as np

from leery.stats.arrays import Floats, Ints

_RAREST = 0.25  # of an even share: in a macro average, one row of a rarer class would outweigh all the others


@dataclass(frozen=True)
class Losses:
    """The loss of a row is `right[cell]`, or else `wrong[cell] + missed[label]`. The two differ by at most 1.

    Attributes:
        missed: its last entry is for a label that is no class.
        expected: by cell, if the reference's calibration holds.
        usual: the mean of `expected` on the reference.
        scale: what the losses were divided by.
    """

    right: Floats
    wrong: Floats
    missed: Floats
    expected: Floats
    usual: float
    scale: float


@dataclass(frozen=True)
class Cells:
    """The estimator's cells: the class predicted in each, its accuracy, and its share of the reference."""

    predicted: Ints
    accuracy: Floats
    shares: Floats


def for_metric(metric: str, floor: float, margin: float, cells: Cells, labels: Floats, positive: int | None) -> Losses:
    """`labels` is each class's share of the reference's labels, and `floor` the metric's value less the margin."""
    right: Floats = np.full(len(cells.shares), floor - 1)  # these three are accuracy's
    wrong: Floats = np.full(len(cells.shares), floor)
    missed: Floats = np.zeros(len(labels))
    if metric == "roc_auc" and positive is not None:
        right, wrong = _by_rank(floor + margin, margin, cells, labels, positive)
    elif metric != "accuracy":
        right, wrong, missed = _by_class(metric, margin, cells, labels, positive)

    others = (labels @ missed - labels * missed) / np.maximum(1 - labels, 1e-9)  # what an error misses, on average
    if_wrong = wrong + others[cells.predicted]
    expected = cells.accuracy * right + (1 - cells.accuracy) * if_wrong
    scale = float(np.abs(if_wrong - right).max()) or 1.0
    usual = float(cells.shares @ expected)
    return Losses(right / scale, wrong / scale, missed / scale, expected / scale, usual / scale, scale)


def _by_class(
    metric: str, margin: float, cells: Cells, labels: Floats, positive: int | None
) -> tuple[Floats, Floats, Floats]:
    """Each class has a ratio: its hits over its predictions, over its labels, or over the mean of the two.

    Among many classes, ROC AUC is followed through that of the decisions, which moves half as far as recall.
    """
    predictions = np.bincount(cells.predicted, cells.shares, len(labels))
    hits = np.bincount(cells.predicted, cells.shares * cells.accuracy, len(labels))
    part = {"precision": 1.0, "f1": 0.5}.get(metric, 0.0)  # of the predictions in the denominator
    whole = np.maximum(part * predictions + (1 - part) * labels, 1e-9)
    floor = hits / whole - margin * (2 if metric == "roc_auc" else 1)
    if positive is None or metric == "balanced_accuracy":
        classes = np.count_nonzero(labels)
        weight = (labels > 0) / (classes * np.maximum(whole, 0 if classes == 2 else _RAREST / classes))
    else:
        weight = (np.arange(len(labels)) == positive) / whole
    right, wrong = weight * (floor - 1), weight * floor * part
    return right[cells.predicted], wrong[cells.predicted], weight * floor * (1 - part)


def _by_rank(auc: float, margin: float, cells: Cells, labels: Floats, positive: int) -> tuple[Floats, Floats]:
    """A row adds to the AUC the share of the reference's other class that it is ranked rightly against."""
    flagged = cells.predicted == positive
    scores, place = np.unique(np.where(flagged, cells.accuracy, 1 - cells.accuracy), return_inverse=True)
    mass = np.bincount(place, cells.shares)

    def share_below(among: Floats) -> Floats:
        below: Floats = ((np.cumsum(among) - among / 2) / max(among.sum(), 1e-9))[place]
        return below

    prevalence = min(max(labels[positive], 1e-9), 1 - 1e-9)
    if_positive = (auc - margin / 2 - share_below(mass * (1 - scores))) / prevalence
    if_negative = (auc - margin / 2 - 1 + share_below(mass * scores)) / (1 - prevalence)
    return np.where(flagged, if_positive, if_negative), np.where(flagged, if_negative, if_positive)
