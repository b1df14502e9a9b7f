"""The study's trailing mean."""

import numpy as np

from leery.stats.arrays import Bools, Floats


def trailing_mean(values: Floats | Bools, window: int) -> Floats:
    """The mean of each value and the `window` − 1 before it, or of as many as there are.

    >>> trailing_mean(np.array([1.0, 0.0, 0.0, 1.0]), 2)
    array([1. , 0.5, 0. , 0.5])
    """
    sums = np.cumsum(values, dtype=np.float64)
    sums[window:] -= sums[:-window].copy()
    return sums / np.minimum(np.arange(1, len(sums) + 1), window)
