"""The estimate from outputs alone: calibrated confidence, unless the outputs plainly say that calibration has broken.

A population that moves within what the reference covers keeps its calibration. Where no class mix explains the outputs,
two things count against it. Confidence that has risen earns less credit, down to none. And some rows are taken for
guesses: those with outputs that the reference hardly ever had, and those that crowd into a class beyond its usual
share. Lower confidence and guesses are two readings of one damage, so only the worse of them counts. The range widens
with the root of the divergence from the reference.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from leery.estimation.areas import binary, macro
from leery.estimation.cells import BINS
from leery.estimation.counts import Counts
from leery.estimation.landmarks import Match
from leery.estimation.profile import Profile
from leery.estimation.shift import Shift
from leery.metrics import Sums
from leery.metrics.figures import Span, deviation, spanning
from leery.metrics.table import effective_rows, values
from leery.stats.arrays import Floats, Ints, sums
from leery.stats.intervals import wilson


class Weights(NamedTuple):
    """The fitted constants, which `benchmarks/fitting/estimate.py` prints.

    Attributes:
        crowding: how many rows may be guesses for each that is crowded. A guess lands in a crowded class only at times.
        rising: by how much the rate of errors grows, for each unit of risen rank and of unexplained divergence.
        down: how far the range reaches below the figure for each unit of root divergence, in standard deviations
            of one row. `up` is the same, above it.
        one_class: for metrics such as precision, the part of the way to the worst that the counts allow which the
            range reaches for each unit of root divergence.
    """

    crowding: float = 2.5
    rising: float = 7.0
    down: float = 1.3
    up: float = 0.5
    one_class: float = 2.0


WEIGHTS = Weights()
_RISEN_RANK = 0.7  # at this mean rank of confidence, the range allows that every row is sure and wrong
_RARE = 0.1  # a class this rare can go unseen at little cost in accuracy


@dataclass(frozen=True, eq=False)
class Outlook:
    """A target's accuracy within each predicted class, as its outputs suggest.

    Attributes:
        predicted: the rows of each class.
        by_curves: their accuracy by each class's own calibration.
        calibrated: their accuracy if calibration holds.
        accuracy: the best guess, between `low` and `high`. Those two leave out sampling error.
        lowest: stands for `low` in a binary model's other metrics, which turn on one class.
        unseen: whether the low ends allow that a rare positive class is passing for negatives.
    """

    shift: Shift
    match: Match | None
    predicted: Floats
    by_curves: Floats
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
    predicted = sums(counts.cells // BINS, counts.sizes, profile.size)
    shares = predicted / counts.rows
    by_curves, calibrated = _calibrated(profile, counts, predicted)
    usual = profile.usual_accuracy
    more_errors = (1 - calibrated) * weights.rising * max(0.0, shift.rank - 0.5) * shift.unexplained.less(1)
    accuracy = np.maximum(calibrated - more_errors, np.minimum(calibrated, usual))
    guessed, suspect = _guesses(profile, shift, weights.crowding)
    accuracy = np.minimum(accuracy, _with_guesses(profile, np.maximum(accuracy, usual), guessed))
    if match is not None:
        accuracy += match.weight * (match.accuracy - accuracy)

    value, (root, class_root) = float(shares @ accuracy), _root_divergences(shift, match)
    reach = root * deviation(value, profile.accuracy)
    low = with_mean(accuracy, shares, max(0.0, value - weights.down * reach))
    low = np.minimum(low, _with_guesses(profile, calibrated, suspect))
    most = value + weights.up * reach
    if shift.same_classes and shift.departure == 1:  # it may be a recalibration that changed no decision
        most = max(most, wilson(profile.accuracy, 1 / (1 / counts.rows + 1 / profile.rows))[1])
    high = with_mean(accuracy, shares, min(1.0, most))
    if match is not None and match.kind == "sweep":
        low += match.weight * (np.maximum(match.accuracy - match.slack, 0) - low)
        high += match.weight * (np.minimum(match.accuracy + match.slack, 1) - high)

    to_worst = np.minimum(0, _least_possible(profile, shares) - accuracy)
    lowest: Floats = accuracy + min(1.0, weights.one_class * class_root) * to_worst
    if (unseen := _if_unseen(profile, predicted)) is not None:
        low, lowest = np.minimum(low, unseen), np.minimum(lowest, unseen)
    if profile.positive is None:
        lowest, area = low, macro(profile, predicted, (low, accuracy, high), ranked)
    else:
        area = binary(profile, counts, guessed, ranked, match, (weights.down * class_root, weights.up * class_root))
    accuracies = by_curves, calibrated, low, accuracy, high, lowest
    return Outlook(shift, match, predicted, *accuracies, unseen is not None, area)


def spans(profile: Profile, view: Outlook) -> tuple[dict[str, Span | None], dict[str, float]]:
    """Each share with its range, sampling error included, and each metric's effective rows in the target."""
    ends = view.lowest, view.accuracy, view.high
    low, best, high = (Sums(profile.confusion_at(view.predicted, end), profile.positive) for end in ends)
    at_low, at_high = values(low) | {"accuracy": view.overall(view.low)}, values(high)
    found = {name: spanning(at, at_low[name], at_high[name]) for name, at in values(best).items()} | view.ranked
    here, there = effective_rows(best), profile.effective_rows
    both = {name: rows * there[name] / (rows + there[name]) if rows else 0.0 for name, rows in here.items()}
    return {name: span and _for_few(span.with_sampling(both[name]), here[name]) for name, span in found.items()}, here


def loss_spans(profile: Profile, counts: Counts, view: Outlook) -> dict[str, Span]:
    """The same for each loss."""
    by_cell = loss_by_cell(profile, view, counts.cells, counts.sizes, cell_accuracy(profile, view, counts.cells))
    shares, rows = counts.sizes / counts.rows, 1 / (1 / counts.rows + 1 / profile.rows)
    return {name: Span(*ends @ shares).with_sampling(rows, profile.scale(name)) for name, ends in by_cell.items()}


def loss_by_cell(profile: Profile, view: Outlook, cells: Ints, rows: Any, accuracy: Floats) -> dict[str, Floats]:
    """For each loss: the least, the likely and the most that a row loses in each cell, whose `rows` are so accurate.

    A sure error loses far more than an unsure one. Errors are likely to lie where calibration puts them, however many
    there are, and at worst the further ones lie anywhere.
    """
    classes, calibrated = cells // BINS, profile.calibrated[cells]
    now, usual = (sums(classes, rows * (1 - each), profile.size) for each in (accuracy, calibrated))
    likely = np.maximum(0, 1 - (1 - calibrated) * (now / np.maximum(usual, 1e-12))[classes])
    lowest = np.minimum(view.low, view.lowest)
    best, worst = (scaled(likely, view.accuracy[classes], end[classes]) for end in (view.high, lowest))
    ends = np.array([best, likely, worst])
    return {name: profile.scoring.expected(name, cells, ends) for name in profile.scoring.dispersion}


def cell_accuracy(profile: Profile, view: Outlook, cells: Ints) -> Floats:
    """Calibrated confidence, scaled within each class so that its mean is the outlook's."""
    classes = cells // BINS
    return scaled(profile.calibrated[cells], view.by_curves[classes], view.accuracy[classes])


def with_mean(shares: Floats, weights: Floats, mean: float) -> Floats:
    """Shares, scaled towards 0 or towards 1 until they have this mean."""
    return scaled(shares, float(weights @ shares / weights.sum()), mean)


def scaled(shares: Floats, mean: Floats | float, wanted: Floats | float) -> Floats:
    down = shares * wanted / np.maximum(mean, 1e-12)
    up = 1 - (1 - shares) * (1 - wanted) / np.maximum(1 - mean, 1e-12)
    moved: Floats = np.where(wanted < mean, down, up).clip(0, 1)
    return moved


def _calibrated(profile: Profile, counts: Counts, predicted: Floats) -> tuple[Floats, Floats]:
    """Accuracy by class from each class's own curve; and the same, with its mean drawn to that of the pooled curve.

    A class's own curve has the reference's class mix built in, and misleads once that changes. So the pooled one counts
    for more, the more classes there are to mix: for half with two even classes, and hardly at all with a rare positive.
    """
    classes, right = counts.cells // BINS, counts.sizes * profile.calibrated[counts.cells]
    by_curves = sums(classes, right, profile.size) / np.maximum(predicted, 1)
    pooled = counts.sizes @ (profile.pooled[counts.cells % BINS] * (classes < profile.classes))
    mean = (profile.luck * right.sum() + (1 - profile.luck) * pooled) / counts.rows
    return by_curves, with_mean(by_curves, predicted, float(mean))


def _guesses(profile: Profile, shift: Shift, crowding: float) -> tuple[float, float]:
    """The share of rows that are taken for guesses, and the share that the range allows for.

    With two classes, any crowding could be a new class mix, so it counts only with many. A little is common in healthy
    streams, so the figure counts it only as far as it, or the divergence, is extreme. Uncovered rows count unless they
    may just be recalibrated, and less as confidence falls, since calibration then doubts them already. A model that is
    sure and wrong can look just like a recalibrated one, so the range doubts all confidence that has risen.
    """
    many = max(0.0, 1 - 2 * profile.luck)
    crowded = crowding * many * shift.crowded * shift.departure
    extreme = many * min(1.0, max(shift.crowded, shift.unexplained.less(1)))
    uncovered = 0.0 if shift.same_classes else shift.uncovered * min(1.0, 2 * shift.rank)
    risen = shift.departure * (shift.rank - 0.5) / (_RISEN_RANK - 0.5)
    return min(1.0, max(uncovered, crowded * extreme)), min(1.0, max(shift.uncovered, crowded, risen))


def _with_guesses(profile: Profile, accuracy: Floats, share: float) -> Floats:
    """A guess is right as often as its class occurs."""
    return accuracy - share * np.maximum(accuracy - profile.class_mix, 0)


def _least_possible(profile: Profile, shares: Floats) -> Floats:
    """If the class mix is as it was, the counts alone bound each predicted class's accuracy (Fréchet)."""
    return np.maximum(0, 1 - (1 - profile.class_mix) / np.maximum(shares, 1e-12))


def _root_divergences(shift: Shift, match: Match | None) -> tuple[float, float]:
    """Of all rows, and as a mean over classes. What a new class mix plainly explains does not count."""
    explained = match.weight if match is not None and match.kind == "class_mix" else 0.0
    pairs = (shift.total.less(1), shift.unexplained.less(1)), (shift.total_by_class, shift.unexplained_by_class)
    whole, by_class = (math.sqrt((1 - explained) * total + explained * left) for total, left in pairs)
    return whole, by_class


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
