"""Whether a target's lower confidence is the reference's at a higher temperature, which changes no decision."""

import math
from typing import NamedTuple

import numpy as np

from leery.estimation.cells import BINS, LOG_ODDS, bins_of
from leery.predictions import Predictions
from leery.stats.arrays import Floats

_KNOTS = np.arange(7) / 2  # log₂ of the temperatures at which the reference is worked out
_BETWEEN = np.arange(49) / 16  # and of those that are tried, about 4% apart
_QUANTILES = (np.arange(400) + 0.5) / 400
_MOST_ROWS, _MOST_VALUES = 10_000, 1_000_000
_TILTS = -np.sinh(np.linspace(0, 3, 61)) / 2  # how fast a harder population thins out, by log-odds
_CHANCE = 1.36  # Kolmogorov and Smirnov's distance exceeds this, over the root of the rows, one time in twenty
_GRID = 0.02  # and the steps between temperatures add up to this


class Fit(NamedTuple):
    """Of the temperature that suits a target best.

    Attributes:
        distance: Kolmogorov and Smirnov's, and `by_chance` is the most that chance would make it.
        evidence: its log-likelihood over that of a harder population, which would be as unsure and less accurate.
    """

    distance: float
    by_chance: float
    evidence: float


def tempered(reference: Predictions) -> Floats:
    """Quantiles of its log-odds at each of a few temperatures."""
    most = min(_MOST_ROWS, _MOST_VALUES // len(reference.classes))
    rows = reference[:: math.ceil(len(reference) / max(most, 1))]
    if len(rows.classes) > 2 and (logits := rows.scalable) is not None:
        own = np.arange(len(rows)), rows.predicted_index
        gaps = (logits - logits[own][:, None]).astype(np.float32)
        gaps[own] = -np.inf
        odds = [-np.log(np.exp(gaps / np.float32(2**knot)).sum(axis=1).clip(1e-37)) for knot in _KNOTS]
    else:
        odds = [*rows.log_odds / 2 ** _KNOTS[:, None]]
    return np.sort(odds).astype(np.float64)[:, (_QUANTILES * len(rows)).astype(int)].round(4)


def at_temperatures(quantiles: Floats) -> Floats:
    """Cumulative shares by bin at every temperature, from those of `tempered`."""
    blend = np.array([np.interp(_BETWEEN, _KNOTS, one) for one in np.eye(len(_KNOTS))]).T
    bins = bins_of(np.sinh(blend @ np.arcsinh(quantiles)))
    return np.array([np.bincount(row, minlength=BINS).cumsum() / len(row) for row in bins])


def fit(family: Floats, usual: Floats, target: Floats, rows: float) -> Fit:
    """`family` is from `at_temperatures`. The reference has `usual` shares by bin, and the `target` cumulative ones."""
    harder = (usual * np.exp(np.outer(_TILTS, np.minimum(LOG_ODDS, 30)))).cumsum(axis=1)
    edges = np.unique(np.searchsorted(target, np.arange(1, 10) / 10))

    def likelihood(candidates: Floats) -> float:
        seen, expected = (np.diff(each[..., edges], prepend=0, append=1) for each in (target, candidates))
        return rows * float((np.log(np.maximum(expected, 0.5 / rows)) @ seen).max())

    evidence = likelihood(family) - likelihood(harder / np.maximum(harder[:, -1:], 1e-300))
    return Fit(float(abs(family - target).max(axis=1).min()), _CHANCE / math.sqrt(rows) + _GRID, evidence)
