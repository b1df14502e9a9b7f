"""A logged prediction that disagrees with the scores beside it shows a rule that leery has not been told."""

import numpy as np

from leery.predictions import Predictions
from leery.predictions.labels import Labels
from leery.stats.arrays import Bools, Floats


def disagreeing(rows: Predictions, logged: Labels) -> tuple[Bools, tuple[float, float] | None]:
    """The rows whose logged class is not the one decided on, and the range of thresholds that would explain it.

    A tie may go either way, and so may a score that is exactly at the threshold.
    """
    index = logged.spelt_as(rows.classes, positions=True).index_in(rows.classes)
    differ: Bools = (index >= 0) & (index != rows.predicted_index)
    if rows.scores is None or not differ.any():
        return np.zeros(len(rows), dtype=bool), None
    if rows.positive is None:
        (at,) = differ.nonzero()
        differ[at] = rows.scores[at, index[at]] != rows.scores[at, rows.predicted_index[at]]
        return differ, None

    positive = rows.classes.index(rows.positive)
    probs: Floats = np.asarray(rows.probs)[:, positive]
    differ &= np.abs(probs - (rows.threshold or 0.5)) > 1e-7
    low, high = probs[index == 1 - positive].max(initial=0), probs[index == positive].min(initial=1)
    return differ, (float(low), float(high)) if low <= high else None


def plainest_between(low: float, high: float) -> float:
    """The threshold with the fewest decimals that lies above `low` and no higher than `high`.

    >>> plainest_between(0.2987, 0.3012)
    0.3
    """
    rounded = (round((low + high) / 2, decimals) for decimals in range(1, 16))
    return next((value for value in rounded if low < value <= high and value < 1), high)
