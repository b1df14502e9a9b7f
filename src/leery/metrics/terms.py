"""Terms: a few numbers for each labelled row, whose totals are all that a metric of them reads.

They are a matrix, rows × terms, whose first column is 1. Totals add up, and may be weighted or merely expected.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from leery.stats.arrays import Bools, Floats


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
    error, label, covered, bounded = predicted - labels, labels - centre, *np.zeros((2, len(labels)))
    if low is not None and high is not None:
        covered, bounded = (low <= labels) & (labels <= high), ~np.isnan(low) & ~np.isnan(high)
    return np.column_stack(Errors(np.ones(len(labels)), abs(error), error**2, error, label, label**2, covered, bounded))


def tag_terms(flagged: Bools, truth: Bools | Floats) -> Floats:
    """As `Tags` names them, from two matrices of rows × tags. The `truth` may be probabilities."""
    hits = flagged * np.asarray(truth, np.float64)
    return np.column_stack([np.ones(len(hits)), hits, flagged - hits, truth - hits])
