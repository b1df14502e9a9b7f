"""Putting scores of different kinds on one scale: how rarely the reference scores as low."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from leery.stats.arrays import Floats

_KNOTS = 65
_ROUNDING = 1e-4  # scores this close, relatively, may differ by float32's rounding alone


@dataclass(frozen=True, eq=False)
class LogRank:
    """The log of the share of the reference that scores lower, interpolated between a few quantiles.

    Below the reference's lowest score it falls on in a straight line, so that far is told from very far.

    >>> rank = LogRank.fit(np.arange(1.0, 1000.0))
    >>> np.exp(rank(np.array([10.0, 500.0]))).round(2).tolist()
    [0.01, 0.5]
    """

    scores: Floats
    log_ranks: Floats

    @classmethod
    def fit(cls, scores: Floats) -> Self:
        """The quantiles are evenly spaced in log-odds, which puts most in the tails. Ties share their middle rank."""
        ordered, rows = np.sort(scores).astype(np.float64), len(scores)
        odds = np.geomspace(1 / rows, rows, _KNOTS)
        knots = ordered[(odds / (1 + odds) * (rows + 1)).round().astype(int).clip(1, rows) - 1]
        slack = _ROUNDING * np.maximum(np.abs(knots), 1e-2)
        distinct = np.diff(knots, prepend=-np.inf) > 2 * slack
        knots, slack = knots[distinct], slack[distinct]
        ranks = (np.searchsorted(ordered, knots - slack) + 1 + np.searchsorted(ordered, knots + slack)) / 2
        # One more knot, just below the lowest, so that lower is rarer even where all of the reference is tied.
        return cls(np.r_[knots[0] - 2 * slack[0], knots], np.log(np.r_[0.5, ranks] / (rows + 1)))

    def __call__(self, scores: Floats) -> Floats:
        below = np.minimum(scores - self.scores[0], 0)
        log_ranks: Floats = np.interp(scores, self.scores, self.log_ranks) + self._slope * below
        return log_ranks

    @cached_property
    def _slope(self) -> float:
        """From the lowest score to the median."""
        median = min(int(np.searchsorted(self.log_ranks, np.log(0.5))), len(self.scores) - 1)
        return float((self.log_ranks[median] - self.log_ranks[0]) / (self.scores[median] - self.scores[0]))
