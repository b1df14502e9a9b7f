"""How far a period's histogram is from the reference's, beside how much that varies within the reference.

The *distance* is the share of the period's rows that would have to change bins to match the reference (total
variation). The *limit* is the distance that stretches of the reference itself reach, when they are as long as the
period. The *size* is the one divided by the other, so a feature that follows the weather needs a larger change than
one that never varied.
"""

import math
from typing import Any

import numpy as np

from leery.stats.arrays import Floats

_NEGLIGIBLE = 0.05  # added to every limit, or any change at all would count in a period with enough rows


class Variation:
    """How a histogram varies within the reference. `blocks` has its counts for each successive block of rows."""

    def __init__(self, blocks: Floats) -> None:
        self.total = blocks.sum(axis=0)
        self._before = np.vstack([np.zeros_like(self.total), blocks.cumsum(axis=0)])
        self._usual: dict[int, float] = {}

    def measure(self, counts: Floats) -> tuple[Floats, Floats]:
        """The size and the distance of each period, given a row of counts for each. Without rows both are 0."""
        sizes, distances = np.zeros((2, len(counts)))
        rows = counts.sum(axis=1)
        if self.total.any():
            some = rows > 0
            usual = [self._between_stretches(share) for share in rows[some] / self.total.sum()]
            by_chance = self._by_chance(rows[some], self.total.sum())
            distances[some] = _distance(counts[some], self.total)
            sizes[some] = distances[some] / (np.maximum(usual, by_chance) + _NEGLIGIBLE)
        return sizes, distances

    def _between_stretches(self, share: float) -> float:
        """The distance from the rest that 95% of the stretches keep within, or 0 if sampling explains it.

        No stretch is over a third of the reference.
        """
        blocks = len(self._before) - 1
        width = max(1, min(round(share * blocks), blocks // 3))
        if width not in self._usual:
            stretches = self._before[width:] - self._before[:-width]
            usable = stretches[stretches.any(axis=1) & (self.total - stretches).any(axis=1)]
            self._usual[width] = 0
            if len(usable):
                usual, rows = np.quantile(_distance(usable, self.total - usable), 0.95), np.median(usable.sum(axis=1))
                self._usual[width] = float(usual) * (usual > self._by_chance(rows, self.total.sum() - rows))
        return self._usual[width]

    def _by_chance(self, rows: Any, others: float) -> Any:
        """What sampling alone seldom exceeds: the distance's mean, and about three standard deviations."""
        shares = shares_of(self.total)
        return np.sqrt(1 / rows + 1 / others) * (np.sqrt(shares * (1 - shares) / math.tau).sum() + 1)


def shares_of(counts: Floats) -> Floats:
    shares: Floats = counts / counts.sum(axis=-1, keepdims=True)
    return shares


def _distance(one: Floats, other: Floats) -> Any:
    return np.abs(shares_of(one) - shares_of(other)).sum(axis=-1) / 2
