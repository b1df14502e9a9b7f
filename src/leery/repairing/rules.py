"""`Rule`: from probabilities to the decisions that suit an aim."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from leery.estimation import FEWEST_ROWS
from leery.repairing.aims import Aim, Decided
from leery.stats.arrays import Floats, Ints

_TILTS = np.linspace(-7, 7, 57)  # in log-odds, so a binary model's threshold may lie from 0.001 to 0.999
_SMOOTHING = np.array([1, 2, 3, 2, 1]) / 9  # so that no single row's luck picks the tilt


@dataclass(frozen=True, eq=False)
class Rule:
    """Decides on the class for which `probs @ payoffs` is highest."""

    payoffs: np.ndarray

    @classmethod
    def fit(cls, aim: Aim, probs: Floats, labels: Ints, own: Ints, weights: Floats) -> Self | None:
        """Bayes' rule, if it plainly beats the rows' `own` decisions; or a tilted one, if that plainly does better yet.

        The tilt is towards the positive class, or else towards the rare ones, and so also makes up for probabilities
        that are too high or too low. It is tried on the half of the rows that it was not chosen on.
        """
        if len(labels) < FEWEST_ROWS:
            return None
        classes = len(aim.task.classes)
        payoffs = np.eye(classes) if aim.costs is None else -aim.costs
        if aim.task.positive is None:
            towards = -np.log(np.bincount(labels, weights, classes) / weights.mean() + 1) / 4
        else:
            towards = np.eye(2)[aim.task.positive]
        tilted = np.exp(np.multiply.outer(_TILTS, towards - towards.mean()))
        decisions = np.array([cls(tilt[:, None] * payoffs)(probs) for tilt in tilted])

        def best(rows: slice) -> int:
            values = [aim.sign * aim.value(labels[rows], each[rows], weights[rows]) for each in decisions]
            smooth = np.convolve(np.pad(values, len(_SMOOTHING) // 2, "edge"), _SMOOTHING, "valid")
            return int(np.nan_to_num(smooth - 1e-9 * np.abs(_TILTS), nan=-np.inf).argmax())

        crossed, even, odd = np.empty_like(own), slice(0, None, 2), slice(1, None, 2)
        crossed[even], crossed[odd] = decisions[best(odd), even], decisions[best(even), odd]
        rule, level = None, len(_TILTS) // 2
        for tilt, held_out in ((level, decisions[level]), (best(slice(None)), crossed)):
            if (effect := aim.effect(Decided(labels, own, held_out, weights))) and effect.gain.low > 0:
                rule, own = cls(tilted[tilt, :, None] * payoffs), held_out
        return rule

    def __call__(self, probs: Floats) -> Ints:
        decisions: Ints = (probs @ self.payoffs).argmax(axis=1).astype(np.int32)
        return decisions

    def threshold(self, positive: int) -> float:
        """The probability above which a binary model decides on its positive class."""
        lead = self.payoffs[:, positive] - self.payoffs[:, 1 - positive]
        return float(lead[1 - positive] / (lead[1 - positive] - lead[positive]))
