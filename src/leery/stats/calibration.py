"""Does 90% confident mean right nine times in ten?"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from leery.stats.arrays import Range
from leery.stats.intervals import around

BINS = 15


@dataclass(frozen=True)
class Reliability:
    """A reliability diagram: the rows, mean confidence and accuracy of each bin that has any rows."""

    ece: float
    ece_range: Range
    rows: tuple[int, ...]
    confidence: tuple[float, ...]
    accuracy: tuple[float, ...]


def reliability(confidence: ArrayLike, correct: ArrayLike) -> Reliability:
    """Top-label calibration in 15 bins of equal width, each closed at its top (Guo et al. 2017).

    ECE reads high on few rows, since noise in a bin counts as miscalibration.

    >>> reliability([1.0, 1.0], [True, False]).ece
    0.5
    """
    claimed, right = np.asarray(confidence, dtype=np.float64), np.asarray(correct, dtype=np.float64)
    bins = np.searchsorted(np.linspace(0, 1, BINS + 1)[1:-1], claimed)
    rows = np.bincount(bins)
    used = rows > 0
    claims, hits = np.bincount(bins, claimed)[used], np.bincount(bins, right)[used]

    # ECE is the mean of each row's gap, signed by its bin, so it has a mean's standard error.
    ece = float(np.abs(claims - hits).sum() / len(claimed))
    variance = max(0.0, float(np.mean(np.square(claimed - right))) - ece**2)
    return Reliability(
        ece=ece,
        ece_range=around(ece, (variance / len(claimed)) ** 0.5),
        rows=tuple(rows[used].tolist()),
        confidence=tuple((claims / rows[used]).tolist()),
        accuracy=tuple((hits / rows[used]).tolist()),
    )
