"""Can a temperature that follows the trailing confidence recalibrate a real shifted set?

The study thinks not, without trying. Here the map from confidence to temperature is learnt on the
sweeps, and tried on each real set.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from leery.auditing.reference import best_fit
from leery.auditing.results import Recalibration
from leery.auditing.views import STREAM_WINDOW
from leery.estimation import FEWEST_ROWS
from leery.predictions import Predictions, Sweep
from leery.stats.arrays import Floats
from leery.stats.calibration import reliability
from leery.stats.softmax import confidence_at
from leery.stats.temperature import COLDEST, HOTTEST
from leery.stats.trailing import trailing_mean

CALIBRATED = 0.05
"""Steering works if it brings ECE this near to that of the best single temperature."""

_SEARCHED_VALUES, _FEWEST_SEARCHED_ROWS = 200_000, 2_000


@dataclass(frozen=True)
class Steering:
    """log τ as a function of mean confidence that never rises."""

    confidence: Floats
    log_temperature: Floats

    @classmethod
    def fitted_on(cls, sweeps: Iterable[Sweep]) -> Self | None:
        """From the best temperature at every level. None unless two levels have one."""
        points = [
            (rows.confidence.mean(), np.log(fit.temperature))
            for sweep in sweeps
            for rows in sweep.predictions
            # A level with no errors asks for τ = 0, which says nothing about any other.
            if rows.labelled.sum() >= FEWEST_ROWS and (fit := best_fit(rows)) and fit.temperature > COLDEST
        ]
        if len(points) < 2:
            return None
        from scipy.optimize import isotonic_regression

        confidence, group, counts = np.unique([point[0] for point in points], return_inverse=True, return_counts=True)
        means = np.bincount(group, [point[1] for point in points]) / counts
        return cls(confidence, isotonic_regression(means, weights=counts, increasing=False).x)

    def temperatures(self, confidence: Floats) -> Floats:
        """One for each row of a stream."""
        return np.exp(np.interp(trailing_mean(confidence, STREAM_WINDOW), self.confidence, self.log_temperature))


def recalibration(
    shifted: Predictions, in_domain: float | None, steering: Steering | None, rng: np.random.Generator
) -> Recalibration | None:
    """None for a set that lacks labels, or some classes' scores."""
    if shifted.scalable is None or shifted.labelled.sum() < FEWEST_ROWS:
        return None
    by_temperature = {
        temperature: _ece(shifted, temperature)
        for temperature in (1.0, in_domain, _search(shifted, rng))
        if temperature is not None
    }
    best_temperature = min(by_temperature, key=by_temperature.__getitem__)
    best, fixed = by_temperature[best_temperature], by_temperature[in_domain or 1.0]
    steered = _ece(shifted, steering.temperatures(shifted.confidence)) if steering else None
    return Recalibration(
        unscaled=by_temperature[1.0],
        in_domain=None if in_domain is None else fixed,
        steered=steered,
        best=best,
        best_temperature=best_temperature,
        steering_works=None if steered is None else steered <= best + CALIBRATED,
    )


def _ece(rows: Predictions, temperature: float | Floats) -> float:
    assert rows.scalable is not None
    confidence = confidence_at(rows.scalable, rows.predicted_index, temperature)
    return reliability(confidence[rows.labelled], rows.correct[rows.labelled]).ece


def _search(rows: Predictions, rng: np.random.Generator) -> float:
    """The temperature of least ECE on a sample. ECE is not convex, so this narrows a grid."""
    size = max(_FEWEST_SEARCHED_ROWS, _SEARCHED_VALUES // len(rows.classes))
    sample = rows[rng.permutation(np.flatnonzero(rows.labelled))[:size]]
    low, high = COLDEST, HOTTEST
    for _ in range(3):
        grid = np.geomspace(low, high, 13)
        best = int(np.argmin([_ece(sample, temperature) for temperature in grid]))
        low, high = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    return float(grid[best])
