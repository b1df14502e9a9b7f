"""Landmarks: shifted outputs whose accuracy is known, and which a target may turn out to resemble.

They are the reference at other temperatures, which changes no decision, and the levels of any sweeps. The study
shows that equal confidence does not mean equal accuracy, so the whole distribution of confidence must agree, and
the shares of the predicted classes too.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from leery.estimation.cells import BINS, bins_of, sums
from leery.estimation.counts import Counts
from leery.estimation.metrics import Confusion
from leery.estimation.profile import Profile
from leery.predictions import Predictions
from leery.stats.arrays import Floats
from leery.stats.softmax import as_logits, log_odds_from_logits, odds_against

_KNOTS = np.arange(-3, 3.1, 0.5)  # log₂ of the temperatures at which the reference is worked out
_TEMPERATURES = np.arange(-3, 3.01, 1 / 16)  # and of those in between, about 4% apart
_QUANTILES = (np.arange(200) + 0.5) / 200
_MOST_ROWS, _MOST_VALUES = 10_000, 1_000_000

# A target is taken for a landmark while it is under the first share of its distance from the reference, and not at
# all from the second. A level of a sweep is a small sample, with gaps to its neighbours, so it gets twice the room.
_ALIKE = (0.12, 0.24)
_SWEEP_ROOM = 2


@dataclass(frozen=True, eq=False)
class Level:
    """One level of one sweep. `bins` is the cumulative share of its rows, and the last two are by predicted class."""

    sweep: str
    level: float
    rows: int
    roc_auc: float | None
    bins: Floats
    shares: Floats
    accuracy: Floats

    @classmethod
    def of(cls, sweep: str, level: float, counts: Counts, confusion: Confusion, roc_auc: float | None) -> Self:
        overall = confusion.right.sum() / counts.rows
        accuracy = (confusion.right + overall) / (confusion.predicted + 1)
        return cls(sweep, level, counts.rows, roc_auc, _cumulative(counts), confusion.predicted / counts.rows, accuracy)


class Match(NamedTuple):
    """How far a target is taken for a landmark, from 0 to 1, and that landmark. `level` is None for a temperature."""

    weight: float
    accuracy: Floats
    roc_auc: float | None
    level: Level | None = None
    slack: float = 0.0


def tempered(reference: Predictions, seed: int) -> Floats:
    """Quantiles of the reference's log-odds at each of a few temperatures."""
    most = min(_MOST_ROWS, _MOST_VALUES // len(reference.classes) + 1)
    if len(reference) > most:
        reference = reference[np.random.default_rng(seed).choice(len(reference), most, replace=False)]
    return np.array([np.quantile(_log_odds_at(reference, 2**knot), _QUANTILES, method="nearest") for knot in _KNOTS])


def _log_odds_at(rows: Predictions, temperature: float) -> Floats:
    if rows.scores is not None and rows.spec.complete and len(rows.classes) > 2:
        logits = (rows.scores if rows.kind == "logits" else as_logits(rows.scores)) / temperature
        return log_odds_from_logits(logits, rows.predicted_index, odds_against(logits, rows.predicted_index))
    boundary: Floats | float = 0.0
    if rows.threshold is not None and rows.positive is not None:  # scale about the threshold, so that no row crosses
        sign = np.where(rows.predicted_index == rows.classes.index(rows.positive), 1, -1)
        boundary = sign * math.log(rows.threshold / (1 - rows.threshold))
    return boundary + (rows.log_odds - boundary) / temperature


@dataclass(frozen=True, eq=False)
class Landmarks:
    """`at_temperatures` has a row of cumulative shares by bin for each temperature."""

    profile: Profile
    at_temperatures: Floats
    levels: Sequence[Level]
    roc_auc: float | None

    @classmethod
    def of(cls, profile: Profile, knots: Floats | None, levels: Sequence[Level], roc_auc: float | None) -> Self:
        """`knots` are from `tempered`."""
        if knots is None:
            return cls(profile, np.empty((0, BINS)), levels, roc_auc)
        between = np.sinh([np.interp(_TEMPERATURES, _KNOTS, each) for each in np.arcsinh(knots).T]).T
        shares = np.array([np.bincount(bins, minlength=BINS) for bins in bins_of(between)]) / len(_QUANTILES)
        return cls(profile, shares.cumsum(axis=1), levels, roc_auc)

    def match(self, counts: Counts) -> Match | None:
        """The landmark that the target is most like, if it is much more like that than like the reference."""
        profile, bins = self.profile, _cumulative(counts)
        shares = sums(counts.cells // BINS, counts.sizes / counts.rows, profile.size)
        usual, usual_bins = profile.confusion, profile.table.sum(axis=0).cumsum() / profile.rows
        classes_apart = _apart(shares, counts.rows, usual.predicted / profile.rows, profile.rows)
        from_reference = float(np.abs(bins - usual_bins).max()) + classes_apart + 1e-9

        matches = []
        if len(self.at_temperatures):
            distance = float(np.abs(self.at_temperatures - bins).max(axis=1).min()) + classes_apart
            accuracy = (usual.right + profile.accuracy) / (usual.predicted + 1)
            matches.append(Match(_weight(distance / from_reference), accuracy, self.roc_auc))
        if self.levels:
            matches.append(self._among_levels(bins, shares, counts.rows, from_reference))
        return max((match for match in matches if match.weight > 0), key=lambda match: match.weight, default=None)

    def _among_levels(self, bins: Floats, shares: Floats, rows: int, from_reference: float) -> Match:
        """A target usually lies between levels, so the nearest few are averaged."""
        levels = self.levels
        distances = np.array(
            [
                np.abs(each.bins - bins).max() + _apart(shares, rows, each.shares, each.rows) + 1 / rows
                for each in levels
            ]
        )
        nearest, weights = levels[int(distances.argmin())], (distances.min() / distances) ** 4
        accuracy = np.average([each.accuracy for each in levels], axis=0, weights=weights)
        spread = np.average([(shares @ (each.accuracy - accuracy)) ** 2 for each in levels], weights=weights)
        slack = math.sqrt(spread + 0.25 / nearest.rows) * 2 + distances.min() / 2
        return Match(_weight(distances.min() / from_reference / _SWEEP_ROOM), accuracy, nearest.roc_auc, nearest, slack)


def _weight(ratio: float) -> float:
    return float(np.interp(ratio, _ALIKE, (1, 0)))


def _cumulative(counts: Counts) -> Floats:
    return sums(counts.cells % BINS, counts.sizes / counts.rows, BINS).cumsum()


def _apart(shares: Floats, rows: int, others: Floats, other_rows: int) -> float:
    """The share of rows whose predicted class would have to change, less what chance explains."""
    by_chance = shares * (1 - shares) / rows + others * (1 - others) / other_rows
    excess = max(0.0, float(((shares - others) ** 2 - 2 * by_chance).sum()))
    total = float(((shares - others) ** 2).sum())
    return float(np.abs(shares - others).sum() / 2) * math.sqrt(excess / total) if excess else 0.0
