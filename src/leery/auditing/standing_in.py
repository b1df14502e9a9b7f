"""What to suppose of the rows that no label speaks for.

The reference's rows with the same outputs stand in for them. The labelled rows test that: if they surely do worse or
better than their own stand-ins, the odds of being right are moved as far for the rest.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit

from leery.auditing.shares import Measured, Shares
from leery.auditing.weighting import Weighting
from leery.predictions import Predictions
from leery.stats.arrays import Floats, Ints

_NEIGHBOURS = 15  # on each side: enough that one of them being wrong moves little, and few enough to be alike
_SURE = 2.0  # standard errors
_TRIFLE = 0.01  # of accuracy, which on very many rows is beyond noise too


@dataclass(frozen=True)
class StandIns:
    """Weighted rows of the reference, with their labels.

    `found` is the accuracy of the rows that labels speak for, and `expected` the reference's for the same outputs.
    """

    label: Ints
    correct: Floats
    weights: Floats
    found: Shares
    expected: Shares

    @classmethod
    def of(cls, reference: Predictions, rows: Predictions, weighting: Weighting) -> Self:
        known = reference[reference.labelled]
        return cls(
            label=known.label_index,
            correct=known.correct.astype(np.float64),
            weights=matching_weights(known, rows[weighting.uncovered]),
            found=Shares.of(rows.correct, weighting.weights),
            expected=Shares.of(known.correct, matching_weights(known, rows[~weighting.uncovered])),
        )

    @property
    def shortfall(self) -> Measured:
        return self.expected.mean - self.found.mean

    @property
    def differ(self) -> bool:
        """Do the labelled rows surely do worse or better than the reference's?"""
        return abs(self.shortfall.value) > max(_SURE * self.shortfall.error, _TRIFLE)

    def hits(self) -> Floats:
        """How far each stand-in counts as right."""
        if not self.differ:
            return self.correct
        usual = Shares.of(self.correct, self.weights).smoothed
        moved = expit(logit(usual) + logit(self.found.smoothed) - logit(self.expected.smoothed))
        worse, better = self.correct * moved / usual, 1 - (1 - self.correct) * (1 - moved) / (1 - usual)
        hits: Floats = worse if self.shortfall.value > 0 else better
        return hits

    def error_of_move(self) -> float:
        """The standard error of what `hits` adds to the stand-ins' accuracy, which is as unsure as the shortfall."""
        move = float(np.average(self.hits() - self.correct, weights=self.weights))
        return abs(move * self.shortfall.error / self.shortfall.value) if self.differ else 0.0


def matching_weights(reference: Predictions, rows: Predictions) -> Floats:
    """A weight for each row of a labelled reference, with which it stands in for these rows.

    Each row shares a weight of 1 among the reference's rows of its predicted class that are nearest in confidence.
    """
    weights, known, wanted = np.zeros(len(reference)), reference.log_odds, rows.log_odds
    by_confidence = np.argsort(known)
    for predicted in np.unique(rows.predicted_index):
        alike = by_confidence[reference.predicted_index[by_confidence] == predicted]
        alike = alike if len(alike) else by_confidence
        weights[alike] += _shared_out(known[alike], wanted[rows.predicted_index == predicted])
    return weights


def _shared_out(known: Floats, wanted: Floats) -> Floats:
    """How much of the `wanted` values falls to each of the sorted `known` ones."""
    first: Ints = np.maximum(np.searchsorted(known, wanted, "left") - _NEIGHBOURS, 0)
    end: Ints = np.minimum(np.searchsorted(known, wanted, "right") + _NEIGHBOURS, len(known))
    each, places = 1 / (end - first), len(known) + 1
    shares: Floats = np.cumsum(np.bincount(first, each, places) - np.bincount(end, each, places))[:-1]
    return np.where(shares > 1e-9, shares, 0)
