"""Isotonic regression on a few hundred bins. SciPy's takes longer to import than a whole `trend` spends fitting."""

import numpy as np

from leery.stats.arrays import Floats


def isotonic(sums: Floats, weights: Floats) -> Floats:
    """The rising curve nearest to `sums / weights`, by the max-min formula over the means of all runs.

    >>> isotonic(np.array([1.0, 0.0, 2.0]), np.array([1.0, 1.0, 2.0]))
    array([0.5, 0.5, 1. ])
    """
    runs = np.triu(np.ones((len(sums), len(sums)), dtype=bool))  # from bin i to bin j
    totals, sizes = ((runs * each).cumsum(axis=1) for each in (sums, weights))
    means = np.divide(totals, sizes, out=np.full(runs.shape, -np.inf), where=runs)
    least_onwards = np.minimum.accumulate(means[:, ::-1], axis=1)[:, ::-1]
    curve: Floats = least_onwards.max(axis=0)
    return curve
