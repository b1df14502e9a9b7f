"""Features of a sweep's curves: where confidence turns up, where it stalls, and where it crosses a value."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from leery.auditing.results import Crossing
from leery.estimation.states import MARGIN
from leery.metrics import Span
from leery.stats.arrays import Floats, Range
from leery.stats.intervals import Z90

_SMALLEST_RISE = 0.005
_FLAT = 0.01
_SHORTEST_PLATEAU = 0.2  # of the sweep's length


@dataclass(frozen=True)
class Curve:
    """A figure at each level, with its standard error. Both are NaN where it is unknown."""

    values: Floats
    errors: Floats

    @classmethod
    def of(cls, spans: Iterable[Span | None]) -> Self:
        low, values, high = np.array([span or [np.nan] * 3 for span in spans]).T
        return cls(values, (high - low) / (2 * Z90))

    def rise(self, start: int, end: int, *, beyond: float) -> float:
        """How far it rose between two levels, less that many standard errors."""
        return float(self.values[end] - self.values[start] - beyond * np.hypot(self.errors[start], self.errors[end]))

    def fall(self, start: int, end: int, *, beyond: float) -> float:
        return self.rise(end, start, beyond=beyond)


def rebounds(levels: Floats, confidence: Curve, accuracy: Curve) -> tuple[Range, ...]:
    """From each low of confidence to the next peak, where the rise is beyond noise and accuracy does not share it.

    Any two levels could make a rebound, so the allowance for noise grows with the number of pairs.
    """
    noise = NormalDist().inv_cdf(1 - 0.01 / (len(levels) * (len(levels) - 1) / 2 + 1))
    rises: list[tuple[int, int]] = []
    low, peak = 0, None
    for now in range(1, len(levels)):
        if peak is None:
            if confidence.values[now] <= confidence.values[low]:
                low = now
            elif _clearly(confidence, low, now, noise) and not accuracy.rise(low, now, beyond=2) > 0:
                peak = now
        elif confidence.values[now] > confidence.values[peak] and not accuracy.rise(low, now, beyond=2) > 0:
            peak = now
        elif _clearly(confidence, now, peak, noise):
            rises.append((low, peak))
            low, peak = now, None
    if peak is not None:
        rises.append((low, peak))
    return tuple((float(levels[start]), float(levels[end])) for start, end in rises)


def plateaus(levels: Floats, confidence: Curve, accuracy: Curve) -> tuple[Range, ...]:
    """Stretches of a fifth of the sweep or more where confidence stays flat while accuracy falls by 0.05."""
    travel = float(np.ptp(confidence.values))
    drift = max(_FLAT, travel / 20)
    wobble = max(2 * drift, 4 * float(np.median(confidence.errors)))
    shortest = _SHORTEST_PLATEAU * (levels[-1] - levels[0]) - 1e-9

    stretches = []
    for start in range(len(levels)):
        ahead = confidence.values[start:]
        steady = np.maximum.accumulate(ahead) - np.minimum.accumulate(ahead) <= wobble
        end = start + int(np.flatnonzero(steady & (np.abs(ahead - ahead[0]) <= drift))[-1])
        if levels[end] - levels[start] >= shortest and accuracy.fall(start, end, beyond=2) >= MARGIN:
            stretches.append((float(levels[start]), float(levels[end])))

    kept: list[Range] = []
    for first, last in sorted(stretches, key=lambda stretch: stretch[0] - stretch[1]):
        if all(last <= taken[0] or first >= taken[1] for taken in kept):
            kept.append((first, last))
    return tuple(sorted(kept))


def crossings(levels: Floats, confidence: Floats, accuracy: Floats, target: float) -> tuple[Crossing, ...]:
    """Every place where the line through the sweep's confidences meets `target`.

    >>> crossings(np.array([0.0, 1.0]), np.array([1.0, 0.5]), np.array([1.0, 0.0]), 0.75)
    (Crossing(level=0.5, accuracy=0.5),)
    """
    gap = np.where(np.abs(confidence - target) < 1e-12, 0, confidence - target)
    (before,) = np.nonzero(gap[:-1] * gap[1:] < 0)
    places = np.sort([*np.flatnonzero(gap == 0), *(before + gap[before] / (gap[before] - gap[before + 1]))])
    steps = np.arange(len(levels))
    return tuple(
        Crossing(level=float(level), accuracy=None if np.isnan(right) else float(right))
        for level, right in zip(np.interp(places, steps, levels), np.interp(places, steps, accuracy), strict=True)
    )


def _clearly(confidence: Curve, lower: int, higher: int, noise: float) -> bool:
    rise = confidence.rise(lower, higher, beyond=0)
    return rise >= _SMALLEST_RISE and confidence.rise(lower, higher, beyond=noise) > 0
