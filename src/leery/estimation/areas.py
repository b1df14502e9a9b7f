"""ROC AUC from outputs alone."""

from statistics import NormalDist

import numpy as np

from leery.estimation.cells import BINS, signed_log_odds
from leery.estimation.counts import Counts
from leery.estimation.landmarks import Match
from leery.estimation.metrics import Confusion, area_under_roc
from leery.estimation.profile import Profile
from leery.metrics.figures import Span, deviation
from leery.stats.arrays import Floats, Range

_NORMAL = NormalDist()


def binary_auc(
    profile: Profile, counts: Counts, guessed: float, usual: float | None, match: Match | None, reach: Range
) -> Span | None:
    """The area that calibrated confidence expects, in which guesses rank at random."""
    if usual is None or (positive := profile.positive) is None:
        return None
    right = profile.calibrated[counts.cells]
    share: Floats = np.where(counts.cells // BINS == positive, right, 1 - right)
    calibrated = area_under_roc(
        signed_log_odds(counts.cells, positive), share * counts.sizes, (1 - share) * counts.sizes
    )
    if calibrated is None:
        return None
    value = calibrated + guessed * (0.5 - calibrated)
    if match is not None and match.roc_auc is not None:
        value += match.weight * (match.roc_auc - value)
    spread = deviation(value, usual)
    return Span(value - reach[0] * spread, value, value + reach[1] * spread).ordered()


def macro_auc(profile: Profile, predicted: Floats, ends: tuple[Floats, ...], usual: float | None) -> Span | None:
    """Cells do not hold every class's score, so the reference's area is scaled as a binormal model's would be."""
    then = _separation(profile.confusion)
    if usual is None or then <= 0:
        return None
    scale = _probit(usual) / then
    return Span(*(_NORMAL.cdf(scale * _separation(profile.confusion_at(predicted, end))) for end in ends)).ordered()


def _separation(confusion: Confusion) -> float:
    """Signal detection's d′, from the mean rates of true and of false positives."""
    occurs = confusion.actual > 0
    predicted, right, actual = (each[occurs] for each in confusion)
    false = (predicted - right) / np.maximum(actual.sum() - actual, 1e-12)
    return _probit(float((right / actual).mean())) - _probit(float(false.mean()))


def _probit(share: float) -> float:
    return _NORMAL.inv_cdf(min(max(share, 1e-6), 1 - 1e-6))
