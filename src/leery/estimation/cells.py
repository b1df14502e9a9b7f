"""Cells: all that the estimator reads of a row is its predicted class and a narrow bin of confidence.

A cell is one integer, `class * BINS + bin`. The bins are even in arsinh(log-odds), so each is about 5% wide
wherever confidence is high, and a log of winners serves as well as logits.
"""

import numpy as np

from leery.stats.arrays import Floats, Ints

BINS = 200
_STEP = 0.05
_FIRST = -3.013  # log-odds of −10, and a little, so that no round probability such as 0.5 lies on an edge

LOG_ODDS: Floats = np.sinh(_FIRST + _STEP * (np.arange(BINS) + 0.5))
"""At the middle of each bin. The last bin, from about 500 up, is where a confidence of exactly 1 falls."""
CONFIDENCE: Floats = 1 / (1 + np.exp(-LOG_ODDS))


def bins_of(log_odds: Floats) -> Ints:
    """
    >>> LOG_ODDS[bins_of(np.array([0.0, 3.0]))].round(1)
    array([0., 3.])
    """
    odds = np.clip(log_odds, LOG_ODDS[0], LOG_ODDS[-1]).astype(np.float32)
    place = np.log(odds + np.sqrt(odds * odds + 1))  # arsinh, which NumPy's own takes four times as long for
    place -= _FIRST
    place *= 1 / _STEP
    bins: Ints = place.astype(np.int32)
    return bins


def signed_log_odds(cells: Ints, positive: int) -> Floats:
    """The positive class's log-odds, at the middle of each cell."""
    return np.where(cells // BINS == positive, 1, -1) * LOG_ODDS[cells % BINS]
