"""The metrics that rank rows, such as ROC AUC, from outputs alone."""

from collections.abc import Mapping
from statistics import NormalDist

import numpy as np

from leery.estimation.cells import BINS, signed_log_odds
from leery.estimation.counts import Counts
from leery.estimation.landmarks import Match
from leery.estimation.profile import Profile
from leery.metrics import METRICS, Confusion, Ranking, Span, Sums
from leery.metrics.figures import deviation
from leery.stats.arrays import Floats, Range

_NORMAL = NormalDist()


def binary(
    profile: Profile, counts: Counts, guessed: float, usual: Mapping[str, float], match: Match | None, reach: Range
) -> dict[str, Span]:
    """What calibrated confidence expects, in which guesses rank at random. `usual` has the reference's values."""
    assert profile.positive is not None
    right = profile.calibrated[counts.cells]
    share: Floats = np.where(counts.cells // BINS == profile.positive, right, 1 - right)
    scores = signed_log_odds(counts.cells, profile.positive)
    expected = Ranking.of(scores, share * counts.sizes, (1 - share) * counts.sizes)
    if not expected.pairs:
        return {}
    calibrated, at_random = (Sums(profile.confusion, profile.positive, (each,)) for each in (expected, expected.tied))
    found = {}
    for name, before in usual.items():
        value, worst = (METRICS[name].value(each) or 0.0 for each in (calibrated, at_random))
        value += guessed * (worst - value)
        if match is not None and name in match.ranked:
            value += match.weight * (match.ranked[name] - value)
        spread = deviation(value, before)
        found[name] = Span(value - reach[0] * spread, value, value + reach[1] * spread).ordered()
    return found


def macro(profile: Profile, predicted: Floats, ends: tuple[Floats, ...], usual: Mapping[str, float]) -> dict[str, Span]:
    """Cells do not hold every class's score, so the reference's lead over chance is scaled as a binormal model's is."""
    then = _separation(profile.confusion)
    if then <= 0 or not usual:
        return {}
    scales = [_separation(profile.confusion_at(predicted, end)) / then for end in ends]
    share = 1 / np.count_nonzero(profile.class_mix)
    at_random = Sums(profile.confusion, None, (Ranking(np.array([share]), np.array([1 - share])),))
    found = {}
    for name, before in usual.items():
        worst = _probit(METRICS[name].value(at_random) or 0.0)
        found[name] = Span(*(_NORMAL.cdf(worst + scale * (_probit(before) - worst)) for scale in scales)).ordered()
    return found


def _separation(confusion: Confusion) -> float:
    """Signal detection's d′, from the mean rates of true and of false positives."""
    predicted, right, actual = confusion.among(confusion.actual > 0)
    false = (predicted - right) / np.maximum(actual.sum() - actual, 1e-12)
    return _probit(float((right / actual).mean())) - _probit(float(false.mean()))


def _probit(share: float) -> float:
    return _NORMAL.inv_cdf(min(max(share, 1e-6), 1 - 1e-6))
