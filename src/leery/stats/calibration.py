"""Does 90% confident mean right nine times in ten?"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from leery.stats.arrays import Floats, Ints, Range
from leery.stats.intervals import around

BINS = 15
_EDGES = np.linspace(0, 1, BINS + 1)[1:-1]


@dataclass(frozen=True)
class Reliability:
    """A reliability diagram: the rows, mean confidence and accuracy of each bin that has any rows."""

    ece: float
    ece_range: Range
    rows: tuple[int, ...]
    confidence: tuple[float, ...]
    accuracy: tuple[float, ...]


def isotonic(values: Floats, weights: Floats) -> Floats:
    """The nearest values that never fall, by pooling adjacent violators. SciPy's takes half a second to import.

    >>> isotonic(np.array([1.0, 4.0, 0.0]), np.array([1.0, 3.0, 1.0]))
    array([1., 3., 3.])
    """
    pools: list[tuple[float, float, int]] = []
    for mean, weight in zip(values.tolist(), weights.tolist(), strict=True):
        size = 1
        while pools and pools[-1][0] > mean:
            before, more, longer = pools.pop()
            mean, weight, size = (mean * weight + before * more) / (weight + more), weight + more, size + longer
        pools.append((mean, weight, size))
    return np.repeat([pool[0] for pool in pools], [pool[2] for pool in pools])


def bins_of(confidence: Floats) -> Ints:
    return np.searchsorted(_EDGES, confidence)


def reliability(confidence: ArrayLike, correct: ArrayLike) -> Reliability:
    """Top-label calibration in 15 bins of equal width, each closed at its top (Guo et al. 2017).

    ECE reads high on few rows, since noise in a bin counts as miscalibration.

    >>> reliability([1.0, 1.0], [True, False]).ece
    0.5
    """
    claimed, right = np.asarray(confidence, dtype=np.float64), np.asarray(correct, dtype=np.float64)
    bins = bins_of(claimed)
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
