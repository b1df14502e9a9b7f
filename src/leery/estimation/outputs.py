"""The estimate from outputs alone: calibrated confidence, discounted as far as calibration seems to have broken.

A population that moves within what the reference covers keeps its calibration, and so does a new class mix. Three
things count against it. Rows at a confidence that the reference hardly ever had are taken for guesses. So are rows
that crowd into a class beyond its usual share, if no class mix explains them. And confidence that rises, in a way
that no class mix explains, multiplies the rate of errors. The range widens with the root of the divergence from the
reference, and allows that every row whose confidence is uncovered, or has risen, is a guess.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leery.estimation.areas import binary, macro
from leery.estimation.cells import BINS
from leery.estimation.counts import Counts
from leery.estimation.landmarks import Match
from leery.estimation.profile import Profile
from leery.estimation.shift import PLAIN, Shift
from leery.metrics import Sums
from leery.metrics.figures import Span, deviation, spanning
from leery.metrics.table import effective_rows, values
from leery.stats.arrays import Floats, Ints, sums


class Weights(NamedTuple):
    """The fitted constants, which `benchmarks/fitting/estimate.py` prints.

    Attributes:
        crowding: how many rows are guesses for each that is crowded. A guess lands in a crowded class only at times.
        rising: by how much the rate of errors grows, for each unit of risen rank and of unexplained divergence.
        down: how far the range reaches below the figure for each unit of root divergence, in standard deviations
            of one row. `up` is the same, above it.
        many: how much wider the range is for a model with many classes.
        one_class: for metrics such as precision, the part of the way to the worst that the counts allow which the
            range reaches for each unit of root divergence.
    """

    crowding: float = 2.6
    rising: float = 7.1
    down: float = 0.96
    up: float = 0.3
    many: float = 0.96
    one_class: float = 1.5


WEIGHTS = Weights()
_TOP_RANK = 0.9  # where the highest band begins: a mean rank above it says that nearly every row has risen
_RARE = 0.1  # a class this rare can go unseen at little cost in accuracy


@dataclass(frozen=True, eq=False)
class Outlook:
    """A target's accuracy within each predicted class, as its outputs suggest.

    Attributes:
        predicted: the rows of each class.
        calibrated: their accuracy if calibration holds.
        accuracy: the best guess, between `low` and `high`. Those two leave out sampling error.
        lowest: stands for `low` in a binary model's other metrics, which turn on one class.
        unseen: whether the low ends allow that a rare positive class is passing for negatives.
    """

    shift: Shift
    match: Match | None
    predicted: Floats
    calibrated: Floats
    low: Floats
    accuracy: Floats
    high: Floats
    lowest: Floats
    unseen: bool
    ranked: dict[str, Span]

    def overall(self, accuracy: Floats) -> float:
        return float(self.predicted @ accuracy / self.predicted.sum())


def outlook(
    profile: Profile,
    counts: Counts,
    shift: Shift,
    match: Match | None,
    ranked: Mapping[str, float],
    weights: Weights = WEIGHTS,
) -> Outlook:
    """`ranked` has the reference's values of the metrics that rank rows."""
    classes = counts.cells // BINS
    predicted = sums(classes, counts.sizes, profile.size)
    calibrated = sums(classes, counts.sizes * profile.calibrated[counts.cells], profile.size) / np.maximum(predicted, 1)
    accuracy, guessed = _best_guess(profile, calibrated, shift, weights)
    if match is not None:
        accuracy += match.weight * (match.accuracy - accuracy)

    shares, root = predicted / counts.rows, _root_divergence(shift, match)
    value = float(shares @ accuracy)
    reach = root * (1 + weights.many * _many_classes(profile)) * deviation(value, profile.accuracy)
    low = with_mean(accuracy, shares, max(0.0, value - weights.down * reach))
    low = np.minimum(low, _with_guesses(profile, calibrated, _suspect(shift, match)))
    high = with_mean(accuracy, shares, min(1.0, value + weights.up * reach))
    if match is not None:
        low, high = _allowing_for(match, low, accuracy, high)

    to_worst = np.minimum(0, _least_possible(profile, shares) - accuracy)
    lowest: Floats = accuracy + min(1.0, weights.one_class * root) * to_worst
    if (unseen := _if_unseen(profile, predicted)) is not None:
        low, lowest = np.minimum(low, unseen), np.minimum(lowest, unseen)
    if profile.positive is None:
        lowest, area = low, macro(profile, predicted, (low, accuracy, high), ranked)
    else:
        area = binary(profile, counts, guessed, ranked, match, (weights.down * root, weights.up * root))
    return Outlook(shift, match, predicted, calibrated, low, accuracy, high, lowest, unseen is not None, area)


def spans(profile: Profile, view: Outlook) -> tuple[dict[str, Span | None], dict[str, float]]:
    """Each metric with its range, sampling error included, and each one's effective rows in the target."""
    ends = view.lowest, view.accuracy, view.high
    low, best, high = (Sums(profile.confusion_at(view.predicted, end), profile.positive) for end in ends)
    at_low, at_high = values(low) | {"accuracy": view.overall(view.low)}, values(high)
    found = {name: spanning(at, at_low[name], at_high[name]) for name, at in values(best).items()} | view.ranked
    here, there = effective_rows(best), profile.effective_rows
    both = {name: rows * there[name] / (rows + there[name]) if rows else 0.0 for name, rows in here.items()}
    return {name: span and _for_few(span.with_sampling(both[name]), here[name]) for name, span in found.items()}, here


def cell_accuracy(profile: Profile, view: Outlook, cells: Ints) -> Floats:
    """Calibrated confidence, scaled within each class so that its mean is the outlook's."""
    classes = cells // BINS
    return scaled(profile.calibrated[cells], view.calibrated[classes], view.accuracy[classes])


def with_mean(shares: Floats, weights: Floats, mean: float) -> Floats:
    """Shares, scaled towards 0 or towards 1 until they have this mean."""
    return scaled(shares, float(weights @ shares / weights.sum()), mean)


def scaled(shares: Floats, mean: Floats | float, wanted: Floats | float) -> Floats:
    down = shares * wanted / np.maximum(mean, 1e-12)
    up = 1 - (1 - shares) * (1 - wanted) / np.maximum(1 - mean, 1e-12)
    moved: Floats = np.where(wanted < mean, down, up).clip(0, 1)
    return moved


def _best_guess(profile: Profile, calibrated: Floats, shift: Shift, weights: Weights) -> tuple[Floats, float]:
    """Accuracy by class, and the share of rows that are taken for guesses.

    With two classes, any crowding could be a new class mix. With many, calibration already doubts odd rows. So the two
    signs share the work.
    """
    many = _many_classes(profile)
    guessed = min(1.0, (1 - many) * shift.uncovered + many**2 * weights.crowding * shift.crowded * _plainness(shift))
    more_errors = (1 - calibrated) * weights.rising * max(0.0, shift.rank - 0.5) * shift.unexplained.less(1)
    discounted = np.maximum(calibrated - more_errors, _with_guesses(profile, calibrated, 1))
    return _with_guesses(profile, discounted, guessed), guessed


def _with_guesses(profile: Profile, accuracy: Floats, share: float) -> Floats:
    """A guess is right as often as its class occurs."""
    return accuracy - share * np.maximum(accuracy - profile.class_mix, 0)


def _many_classes(profile: Profile) -> float:
    """0 if a guess is right at least half of the time, as with two classes, and near 1 if it hardly ever is."""
    return max(0.0, 1 - 2 * float(profile.confusion.predicted @ profile.class_mix) / profile.rows)


def _plainness(shift: Shift) -> float:
    """From 0, where a class mix explains the target, to 1, where none comes near."""
    unexplained = shift.unexplained.less(1)
    return unexplained / (unexplained + PLAIN)


def _suspect(shift: Shift, match: Match | None) -> float:
    """The share of rows that may be guesses. A model that is sure and wrong can look just like a recalibrated one."""
    risen = _plainness(shift) * min(1.0, (shift.rank - 0.5) / (_TOP_RANK - 0.5))
    sharper = match.weight if match is not None and match.kind == "temperature" and shift.rank > 0.5 else 0.0
    return max(shift.uncovered, risen, sharper)


def _allowing_for(match: Match, low: Floats, accuracy: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The range's ends. A sweep's labels narrow them; another landmark that fits in part stretches them towards it."""
    if match.kind == "sweep":
        least, most = np.maximum(match.accuracy - match.slack, 0), np.minimum(match.accuracy + match.slack, 1)
        return low + match.weight * (least - low), high + match.weight * (most - high)
    perhaps = accuracy + math.sqrt(match.weight) * (match.accuracy - accuracy)
    return np.minimum(low, perhaps), np.maximum(high, perhaps)


def _least_possible(profile: Profile, shares: Floats) -> Floats:
    """If the class mix is as it was, the counts alone bound each predicted class's accuracy (Fréchet)."""
    return np.maximum(0, 1 - (1 - profile.class_mix) / np.maximum(shares, 1e-12))


def _root_divergence(shift: Shift, match: Match | None) -> float:
    """What a new class mix plainly explains does not count."""
    explained = match.weight if match is not None and match.kind == "class_mix" else 0.0
    return math.sqrt(shift.total_by_class + explained * (shift.unexplained_by_class - shift.total_by_class))


def _if_unseen(profile: Profile, predicted: Floats) -> Floats | None:
    """Accuracy by class if a rare positive class, now flagged clearly less often, is as common as ever; else None.

    Outputs cannot say whether those positives are gone, or now pass for negatives.
    """
    positive, rows = profile.positive, predicted.sum()
    if positive is None or profile.class_mix[positive] > _RARE:
        return None
    usual_flags, usual_hits, positives = (each[positive] * rows / profile.rows for each in profile.confusion)
    error = np.sqrt(usual_flags * (1 + rows / profile.rows))
    if usual_flags - predicted[positive] <= 2 * error:
        return None
    hits = max(0.0, predicted[positive] - (usual_flags - usual_hits) - error)
    accuracy = np.ones(profile.size)
    accuracy[positive] = hits / max(predicted[positive], 1)
    accuracy[1 - positive] = max(0.0, 1 - (positives - hits) / max(predicted[1 - positive], 1))
    return accuracy


def _for_few(span: Span, rows: float) -> Span:
    """Up to three rows can be foreign without showing it (the rule of three), and each row is a whole step."""
    return Span(span.low * (1 - 3 / max(rows, 3)), span.value, span.high + 1 / max(rows, 1)).ordered()
