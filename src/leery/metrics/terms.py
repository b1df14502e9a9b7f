"""Terms: a few numbers for each labelled row, whose totals are all that a metric of them reads.

A regressor's and a multi-label model's are a matrix, rows × terms, whose first column is 1. Totals add up, and may be
weighted or merely expected.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from leery.stats import calibration
from leery.stats.arrays import Bools, Floats, Ints, sums


class Errors(NamedTuple):
    """A regressor's terms. `signed` is predicted less actual, and `bounded` is 1 for a row that has an interval."""

    rows: Any
    absolute: Any
    squared: Any
    signed: Any
    label: Any
    label_squared: Any
    covered: Any
    bounded: Any


class Tags(NamedTuple):
    """A multi-label model's terms: for each tag, its true positives, false positives and false negatives."""

    rows: Any
    tp: Any
    fp: Any
    fn: Any

    @classmethod
    def of(cls, totals: Floats) -> Self:
        return cls(totals[0], *np.split(totals[1:], 3))


def value_terms(
    predicted: Floats, labels: Floats, low: Floats | None = None, high: Floats | None = None, centre: float = 0.0
) -> Floats:
    """As `Errors` names them. Labels are measured from `centre`, so that R² loses no digits if they are far from 0."""
    labels = np.asarray(labels, np.float64)
    error, label = predicted - labels, labels - centre
    covered = bounded = np.zeros(len(labels), bool)
    if low is not None and high is not None:
        covered, bounded = (low <= labels) & (labels <= high), ~np.isnan(low) & ~np.isnan(high)
    return np.array(Errors(np.ones(len(labels)), abs(error), error**2, error, label, label**2, covered, bounded)).T


def tag_terms(flagged: Bools, truth: Bools | Floats) -> Floats:
    """As `Tags` names them, from two matrices of rows × tags. The `truth` may be probabilities."""
    hits = flagged * np.asarray(truth, np.float64)
    return np.column_stack([np.ones(len(hits)), hits, flagged - hits, truth - hits])


def score_losses(probs: Floats, labels: Ints | None = None, *, binary: bool) -> dict[str, Floats]:
    """A classifier's losses: by row, or without `labels` by row and label. One that is no class has a probability of 0.

    As in scikit-learn, the logarithm stops at the probabilities' precision, and a binary Brier score is halved.
    """
    given, squares = probs, np.einsum("rk,rk->r", probs, probs, dtype=np.float64)[:, None]
    if labels is not None:
        given, squares = probs[np.arange(len(probs)), labels.clip(0, probs.shape[1] - 1)], squares[:, 0]
        given[(labels < 0) | (labels >= probs.shape[1])] = 0
    given, least = given.astype(np.float64), float(np.finfo(probs.dtype).eps)
    return {"log_loss": -np.log(given.clip(least, 1 - least)), "brier": (squares - 2 * given + 1) / (1 + binary)}


def gaps_by_bin(confidence: Floats, right: Any, weights: Any = 1) -> Floats:
    """For each of ECE's bins of confidence: how many more of its rows should have been right than were."""
    return sums(calibration.bins_of(confidence), weights * (confidence - right), calibration.BINS)
