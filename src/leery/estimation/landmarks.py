"""Landmarks: shifted outputs whose accuracy is known, and which a target may turn out to resemble.

They are the reference with another class mix or at a higher temperature, and the levels of any sweeps. The study shows
that equal confidence does not mean equal accuracy, so the whole distribution of confidence must agree, and the shares
of predicted classes too.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from leery.estimation import temperatures
from leery.estimation.cells import BINS
from leery.estimation.counts import Counts
from leery.estimation.profile import Profile, accuracy_by_class
from leery.estimation.shift import Shift
from leery.metrics import Confusion
from leery.stats.arrays import Floats, sums

# Each pair is a ramp: at the first figure a target is wholly taken for a landmark, and at the second not at all.
_ALIKE = (0.12, 0.24)  # the distance to the landmark, as a share of the distance to the reference
_MIX_ALIKE = (0.04, 0.1)  # the share of the divergence that the class mix may have left unexplained
_LIKE_CHANCE = (1.0, 1.5)  # the distance to a temperature, over what chance gives
_SAME_SHARES = (0.01, 0.025)  # of the rows have changed class beyond chance, which no temperature does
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
        return cls(sweep, level, counts.rows, ranked, _cumulative(counts), shares, accuracy_by_class(confusion))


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


def nearest(
    profile: Profile,
    ranked: dict[str, float],
    levels: Sequence[Level],
    warmer: Floats | None,
    counts: Counts,
    shift: Shift,
) -> Match | None:
    """The landmark that the target is most like, if it is much more like that than like the reference.

    `warmer` is the reference `at_temperatures`.
    """
    if not shift.significant:
        return None
    matches, left = [], shift.unexplained
    if weight := _ramp((max(left.value, 0) + left.error) / shift.total.value, _MIX_ALIKE):
        mass = profile.count * shift.class_mix[profile.label] / profile.class_mix[profile.label]
        confusion = Confusion.of(profile.predicted, profile.label, profile.size, mass)
        matches.append(Match("class_mix", weight, accuracy_by_class(confusion), ranked))
    if warmer is not None and shift.same_classes and shift.rank < 0.5:
        matches.append(Match("temperature", _as_recalibrated(profile, warmer, counts), profile.usual_accuracy, ranked))
    if levels:
        matches.append(_among_levels(profile, levels, counts))
    return max((match for match in matches if match.weight > 0), key=lambda match: match.weight, default=None)


def _as_recalibrated(profile: Profile, warmer: Floats, counts: Counts) -> float:
    """A model that has begun to guess can look much the same, and to miss that would be the worse fault."""
    bins, usual = _cumulative(counts), profile.table.sum(axis=0) / profile.rows
    distance, by_chance, evidence = temperatures.fit(warmer, usual, bins, 1 / (1 / counts.rows + 1 / profile.rows))
    alike = _ramp(distance / (float(abs(bins - usual.cumsum()).max()) + 1e-9), _ALIKE)
    shares = sums(counts.cells // BINS, counts.sizes / counts.rows, profile.size)
    alike *= _ramp(_apart(shares, counts.rows, profile.confusion.predicted / profile.rows, profile.rows), _SAME_SHARES)
    return alike * _ramp(distance / by_chance, _LIKE_CHANCE) * _ramp(evidence, _EVIDENCE)


def _among_levels(profile: Profile, levels: Sequence[Level], counts: Counts) -> Match:
    """A target usually lies between levels, so the nearest few are averaged, by inverse distance."""
    bins, shares = _cumulative(counts), sums(counts.cells // BINS, counts.sizes / counts.rows, profile.size)

    def distance(other_bins: Floats, other_shares: Floats, rows: float) -> float:
        return float(np.abs(other_bins - bins).max()) + _apart(shares, counts.rows, other_shares, rows)

    usual = profile.table.sum(axis=0).cumsum() / profile.rows, profile.confusion.predicted / profile.rows
    distances = np.array([distance(each.bins, each.shares, each.rows) for each in levels]) + 1 / counts.rows
    level, weights = levels[int(distances.argmin())], (distances.min() / distances) ** 4
    accuracy = np.average([each.accuracy for each in levels], axis=0, weights=weights)
    spread = np.average([(shares @ (each.accuracy - accuracy)) ** 2 for each in levels], weights=weights)
    slack = 2 * math.sqrt(spread + 0.25 / level.rows) + distances.min() / 2
    weight = _ramp(distances.min() / (distance(*usual, profile.rows) + 1e-9), _ALIKE)
    return Match("sweep", weight, accuracy, level.ranked, level, slack)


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
