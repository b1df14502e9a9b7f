"""How well a score tells in-domain rows from foreign ones. Every function takes both sides sorted."""

import math

import numpy as np

from leery.stats.arrays import Floats, Range
from leery.stats.compiled import kernels
from leery.stats.intervals import around

KEPT = 0.95


def auroc(home: Floats, away: Floats) -> float:
    """The chance that an in-domain row outscores a foreign one, with ties counted as half.

    >>> auroc(np.array([2.0, 3.0]), np.array([1.0, 2.0]))
    0.875
    """
    return 1 - float(kernels().share_beaten(away, home)[0])


def auroc_range(home: Floats, away: Floats) -> Range:
    """Its 90% interval, by the method of DeLong et al. (1988)."""
    return around(auroc(home, away), math.hypot(_error(home, away), _error(away, home)))


def let_through(home: Floats, away: Floats) -> float:
    """The share of foreign rows that pass the strictest cut that keeps 95% of in-domain rows."""
    cut = home[len(home) - math.ceil(KEPT * len(home) - 1e-9)]
    return 1 - int(np.searchsorted(away, cut)) / len(away)


def _error(values: Floats, among: Floats) -> float:
    """The part of AUROC's standard error that comes from sampling `values`."""
    _, variance = kernels().share_beaten(values, among)
    return math.sqrt(max(variance, 0) / (len(values) - 1)) if len(values) > 1 else 0.5
