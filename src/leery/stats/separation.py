"""How well a score tells in-domain rows from foreign ones. Every function takes both sides sorted."""

import math

import numpy as np

from leery.stats.arrays import Floats, Range
from leery.stats.intervals import around, standard_error

KEPT = 0.95


def auroc(home: Floats, away: Floats) -> float:
    """The chance that an in-domain row outscores a foreign one, with ties counted as half.

    >>> auroc(np.array([2.0, 3.0]), np.array([1.0, 2.0]))
    0.875
    """
    return 1 - float(_share_below(home, away).mean())


def auroc_range(home: Floats, away: Floats) -> Range:
    """Its 90% interval, by the method of DeLong et al. (1988)."""
    beaten, beating = _share_below(away, home), _share_below(home, away)
    return around(1 - float(beating.mean()), math.hypot(standard_error(beaten), standard_error(beating)))


def let_through(home: Floats, away: Floats) -> float:
    """The share of foreign rows that pass the strictest cut that keeps 95% of in-domain rows."""
    cut = home[len(home) - math.ceil(KEPT * len(home) - 1e-9)]
    return 1 - int(np.searchsorted(away, cut)) / len(away)


def _share_below(among: Floats, values: Floats) -> Floats:
    """For each value, the share of `among` that it beats."""
    below = np.searchsorted(among, values, "left")
    tied = among[np.minimum(below, len(among) - 1)] == values
    doubled = 2 * below
    doubled[tied] = below[tied] + np.searchsorted(among, values[tied], "right")
    return doubled / (2 * len(among))
