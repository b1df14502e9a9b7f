"""Landmarks: shifted outputs whose accuracy is known, and which a target may turn out to resemble.

They are the reference with another class mix, the reference at another temperature, and the levels of any sweeps.
The study shows that equal confidence does not mean equal accuracy, so the whole distribution of confidence must
agree, and the shares of the predicted classes too.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from leery.estimation.cells import BINS, LOG_ODDS, bins_of
from leery.estimation.counts import Counts
from leery.estimation.profile import Profile
from leery.estimation.shift import Shift
from leery.metrics import Confusion
from leery.predictions import Predictions
from leery.stats.arrays import Floats, sums
from leery.stats.softmax import as_logits, log_odds_from_logits, odds_against

_KNOTS = np.arange(-3, 3.1, 0.5)  # log₂ of the temperatures at which the reference is worked out
_TEMPERATURES = np.arange(-3, 3.01, 1 / 16)  # and of those in between, about 4% apart
_QUANTILES = (np.arange(400) + 0.5) / 400
_MOST_ROWS, _MOST_VALUES = 10_000, 1_000_000

_TILTS = np.sinh(np.linspace(-3, 3, 121)) / 2  # how fast an easier or a harder population thins out, by log-odds

# Each pair is a ramp: at the first figure a target is wholly taken for a landmark, and at the second not at all.
_ALIKE = (0.12, 0.24)  # the distance to the landmark, as a share of the distance to the reference
_MIX_ALIKE = (0.04, 0.1)  # the share of the divergence that the class mix may have left unexplained
_CHANCE = 1.36  # Kolmogorov and Smirnov's distance exceeds this, over the root of the rows, one time in twenty
_BETWEEN_TEMPERATURES = 0.02  # and the steps between temperatures add up to this
_EVIDENCE = (5.0, 1.0)  # log Bayes factors that Kass and Raftery (1995) call very strong, and barely worth a mention


@dataclass(frozen=True, eq=False)
class Level:
    """One level of one sweep. `bins` is the cumulative share of its rows, and the last two are by predicted class.

    `ranked`, here and below, has the values of the metrics that rank rows.
    """

    sweep: str
    level: float
    rows: int
    ranked: dict[str, float]
    bins: Floats
    shares: Floats
    accuracy: Floats

    @classmethod
    def of(cls, sweep: str, level: float, counts: Counts, confusion: Confusion, ranked: dict[str, float]) -> Self:
        shares = confusion.predicted / counts.rows
        return cls(sweep, level, counts.rows, ranked, _cumulative(counts), shares, _by_class(confusion))


class Match(NamedTuple):
    """How far a target is taken for a landmark, from 0 to 1, and that landmark's accuracy by predicted class.

    For a sweep, `level` is the nearest, and `slack` is how far the accuracy may be from this.
    """

    kind: Literal["class_mix", "temperature", "sweep"]
    weight: float
    accuracy: Floats
    ranked: dict[str, float]
    level: Level | None = None
    slack: float = 0.0


def tempered(reference: Predictions, seed: int) -> Floats:
    """Quantiles of the reference's log-odds at each of a few temperatures."""
    most = min(_MOST_ROWS, _MOST_VALUES // len(reference.classes) + 1)
    if len(reference) > most:
        reference = reference[np.random.default_rng(seed).choice(len(reference), most, replace=False)]
    places = (_QUANTILES * len(reference)).astype(np.int64)
    return np.array([np.sort(_log_odds_at(reference, 2**knot))[places].round(4) for knot in _KNOTS])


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
    """Each array has rows of cumulative shares by bin.

    Attributes:
        usual: the reference's.
        at_temperatures: a row for each temperature.
        at_tilts: a row for each easier or harder population, in which calibration would hold.
    """

    profile: Profile
    usual: Floats
    at_temperatures: Floats | None
    at_tilts: Floats
    levels: Sequence[Level]
    ranked: dict[str, float]

    @classmethod
    def of(cls, profile: Profile, knots: Floats | None, levels: Sequence[Level], ranked: dict[str, float]) -> Self:
        """`knots` are from `tempered`."""
        usual = profile.table.sum(axis=0) / profile.rows
        tilted = usual * np.exp(np.outer(_TILTS, np.minimum(LOG_ODDS, 30)))
        at_tilts = (tilted / tilted.sum(axis=1, keepdims=True)).cumsum(axis=1)
        return cls(profile, usual.cumsum(), None if knots is None else _between(knots), at_tilts, levels, ranked)

    def match(self, counts: Counts, shift: Shift) -> Match | None:
        """The landmark that the target is most like, if it is much more like that than like the reference."""
        if not shift.significant:
            return None
        profile, bins = self.profile, _cumulative(counts)
        shares = sums(counts.cells // BINS, counts.sizes / counts.rows, profile.size)
        classes_apart = _apart(shares, counts.rows, profile.confusion.predicted / profile.rows, profile.rows)
        from_reference = float(np.abs(bins - self.usual).max()) + classes_apart + 1e-9

        matches, left = [], shift.unexplained
        if weight := _ramp((max(left.value, 0) + left.error) / shift.total.value, _MIX_ALIKE):
            matches.append(self._class_mix(weight, shift.class_mix))
        if self.at_temperatures is not None:
            distance = float(np.abs(self.at_temperatures - bins).max(axis=1).min()) + classes_apart
            by_chance = _CHANCE * math.sqrt(1 / counts.rows + 1 / profile.rows) + _BETWEEN_TEMPERATURES
            if weight := _ramp(distance / from_reference, _ALIKE) * _ramp(distance / by_chance, (1, 1.5)):
                matches.append(self._temperature(weight, self.at_temperatures, bins, counts.rows))
        if self.levels:
            matches.append(self._among_levels(bins, shares, counts.rows, from_reference))
        return max((match for match in matches if match.weight > 0), key=lambda match: match.weight, default=None)

    def _class_mix(self, weight: float, mix: Floats) -> Match:
        profile = self.profile
        mass = profile.count * mix[profile.label] / profile.class_mix[profile.label]
        confusion = Confusion.of(profile.predicted, profile.label, profile.size, mass)
        return Match("class_mix", weight, _by_class(confusion), self.ranked)

    def _temperature(self, weight: float, at_temperatures: Floats, bins: Floats, rows: int) -> Match:
        """A model that is guessing can look much like a recalibrated one, and to miss that would be the worse fault.

        So a temperature must also fit clearly better than an easier or a harder population does.
        """
        edges = np.unique(np.searchsorted(bins, np.arange(1, 10) / 10))
        observed = np.diff(bins[edges], prepend=0, append=1)

        def best_fit(family: Floats) -> float:
            expected = np.diff(family[:, edges], axis=1, prepend=0, append=1)
            return float((np.log(np.maximum(expected, 0.5 / self.profile.rows)) @ observed).max())

        evidence = (best_fit(at_temperatures) - best_fit(self.at_tilts)) / (1 / rows + 1 / self.profile.rows)
        weight *= _ramp(evidence, _EVIDENCE)
        return Match("temperature", weight, _by_class(self.profile.confusion), self.ranked)

    def _among_levels(self, bins: Floats, shares: Floats, rows: int, from_reference: float) -> Match:
        """A target usually lies between levels, so the nearest few are averaged, by inverse distance."""
        levels = self.levels
        apart = [np.abs(each.bins - bins).max() + _apart(shares, rows, each.shares, each.rows) for each in levels]
        distances = np.array(apart) + 1 / rows
        nearest, weights = levels[int(distances.argmin())], (distances.min() / distances) ** 4
        accuracy = np.average([each.accuracy for each in levels], axis=0, weights=weights)
        spread = np.average([(shares @ (each.accuracy - accuracy)) ** 2 for each in levels], weights=weights)
        slack = 2 * math.sqrt(spread + 0.25 / nearest.rows) + distances.min() / 2
        weight = _ramp(distances.min() / from_reference, _ALIKE)
        return Match("sweep", weight, accuracy, nearest.ranked, nearest, slack)


def _between(knots: Floats) -> Floats:
    """Cumulative shares by bin at every temperature, with each quantile interpolated between the knots."""
    blend = np.array([np.interp(_TEMPERATURES, _KNOTS, one) for one in np.eye(len(_KNOTS))]).T
    bins = bins_of(np.sinh(blend @ np.arcsinh(knots)))
    return np.array([sums(row, None, BINS).cumsum() / len(_QUANTILES) for row in bins])


def _by_class(confusion: Confusion) -> Floats:
    """Accuracy within each predicted class; for a class that has no rows, the overall one."""
    overall = np.full(len(confusion.right), confusion.right.sum() / confusion.predicted.sum())
    accuracy: Floats = np.divide(confusion.right, confusion.predicted, out=overall, where=confusion.predicted > 0)
    return accuracy


def _ramp(value: float, ends: tuple[float, float]) -> float:
    return min(1.0, max(0.0, (ends[1] - value) / (ends[1] - ends[0])))


def _cumulative(counts: Counts) -> Floats:
    return sums(counts.cells % BINS, counts.sizes / counts.rows, BINS).cumsum()


def _apart(shares: Floats, rows: int, others: Floats, other_rows: float) -> float:
    """The share of rows whose predicted class would have to change, less what chance explains."""
    by_chance = shares * (1 - shares) / rows + others * (1 - others) / other_rows
    excess = max(0.0, float(((shares - others) ** 2 - 2 * by_chance).sum()))
    total = float(((shares - others) ** 2).sum())
    return float(np.abs(shares - others).sum() / 2) * math.sqrt(excess / total) if excess else 0.0
