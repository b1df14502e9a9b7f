"""90% intervals. They allow for sampling error alone, and take rows to be independent."""

import math

import numpy as np

from leery.stats.arrays import Floats, Range

Z90 = 1.6448536269514722


def standard_error(values: Floats) -> float:
    """Of the mean of values between 0 and 1. One value could have come from anywhere."""
    return float(np.std(values, ddof=1, dtype=np.float64)) / math.sqrt(len(values)) if len(values) > 1 else 0.5


def around(value: float, error: float) -> Range:
    """The normal interval of a figure that lies between 0 and 1."""
    return max(0.0, value - Z90 * error), min(1.0, value + Z90 * error)


def wilson(share: float, rows: float) -> Range:
    """Wilson's interval for a share, which stays honest at 0 and 1.

    >>> [round(end, 3) for end in wilson(1.0, 30)]
    [0.917, 1.0]
    """
    pull = Z90**2 / rows
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return max(0.0, min(share, centre - reach)), min(1.0, max(share, centre + reach))
