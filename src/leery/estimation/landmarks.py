"""Levels of the model's own sweeps, as places where its accuracy under shift is known.

The study shows that equal confidence does not mean equal accuracy, so a level counts only where
the target also predicts the same classes as often.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from leery.estimation.headline import Span, sampled
from leery.stats.arrays import Floats

_REACH = 0.12  # the distance at which a level has lost most of its say
_DRIFT = 0.5  # accuracy may differ from a level's by this much per unit of distance
_LEAST_DRIFT = 0.02
_MOST_SAY = 0.9  # a target can look like a level without being one


@dataclass(frozen=True, eq=False)
class Landmark:
    """One level of one sweep: its share of each predicted class and each band, and its accuracy."""

    sweep: str
    level: float
    rows: int
    accuracy: float
    classes: Floats
    bands: Floats

    @classmethod
    def of(cls, sweep: str, level: float, rows: int, accuracy: float, cells: Floats) -> Self:
        return cls(sweep, level, rows, accuracy, cells.sum(axis=1), cells.sum(axis=0))

    def distance(self, cells: Floats, rows: int) -> float:
        """0 for rows that differ from this level by sampling error alone; about 1 for rows with nothing in common."""
        pairs = (self.classes, cells.sum(axis=1)), (self.bands, cells.sum(axis=0))
        squares = [
            ((a - b) ** 2 - a * (1 - a) / self.rows - b * (1 - b) / rows).sum() / (a @ a + b @ b) for a, b in pairs
        ]
        return float(np.sqrt(np.maximum(squares, 0).sum() + 1 / rows))


def sharpen(away: Span, landmarks: Sequence[Landmark], cells: Floats, rows: int) -> tuple[Span, Landmark | None]:
    """Move `away` towards the accuracy of the levels that the target resembles, and name the nearest if it is near."""
    if not landmarks:
        return away, None
    distances = np.array([landmark.distance(cells, rows) for landmark in landmarks])
    nearest = landmarks[int(distances.argmin())]
    say = _MOST_SAY * float(np.exp(-((distances.min() / _REACH) ** 4)))

    weights = (distances.min() / distances) ** 6
    accuracies = np.array([landmark.accuracy for landmark in landmarks])
    best = float(np.average(accuracies, weights=weights))
    disagreement = np.sqrt(np.average((accuracies - best) ** 2, weights=weights))
    margin = _LEAST_DRIFT + _DRIFT * distances.min() + 2 * disagreement
    low, _, high = sampled(best, np.inf, nearest.rows)
    return away.toward(Span(low - margin, best, high + margin), say), nearest if say > 0.25 else None
