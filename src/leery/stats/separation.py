"""How well a score tells in-domain rows from foreign ones. Every function takes both sides sorted."""

import math

import numpy as np

from leery.stats.arrays import Floats, Range
from leery.stats.intervals import around

KEPT = 0.95


def auroc(in_domain: Floats, shifted: Floats) -> float:
    """The chance that an in-domain row outscores a foreign one, with ties counted as half.

    >>> auroc(np.array([2.0, 3.0]), np.array([1.0, 2.0]))
    0.875
    """
    from leery.stats import kernels

    return 1 - float(kernels.share_beaten(shifted, in_domain)[0])


def auroc_range(in_domain: Floats, shifted: Floats) -> Range:
    """Its 90% interval, by the method of DeLong et al. (1988)."""
    return around(auroc(in_domain, shifted), math.hypot(_error(in_domain, shifted), _error(shifted, in_domain)))


def let_through(in_domain: Floats, shifted: Floats) -> float:
    """The share of foreign rows that pass the strictest cut that keeps 95% of in-domain rows."""
    cut = in_domain[len(in_domain) - math.ceil(KEPT * len(in_domain) - 1e-9)]
    return 1 - int(np.searchsorted(shifted, cut)) / len(shifted)


def _error(values: Floats, among: Floats) -> float:
    """The part of AUROC's standard error that comes from sampling `values`."""
    from leery.stats import kernels

    _, variance = kernels.share_beaten(values, among)
    return math.sqrt(max(variance, 0) / (len(values) - 1)) if len(values) > 1 else 0.5
