"""Where to cut held-out scores: to reject a share of the rows, or to reach an accuracy on the rest.

A row is accepted if its score is at least the threshold. Rows with equal scores share their fate.
"""

import math

import numpy as np

from leery.errors import InputError
from leery.stats.arrays import Bools, Floats, Ints

ASSURANCE = 0.9
_STARTS = 4


def threshold_for_share(scores: Floats, reject: float) -> float:
    """The threshold that comes nearest to rejecting this share of fresh rows.

    >>> threshold_for_share(np.arange(19.0), 0.1)
    1.5
    """
    if reject * (len(scores) + 1) < 1:
        raise InputError(
            f"the reference has {len(scores):,} rows, too few to tell where the lowest {_percent(reject)} begin; "
            f"give at least {math.ceil(1 / reject):,}, or reject more"
        )
    rejected, thresholds = _cuts(np.sort(scores))
    return float(thresholds[np.abs(rejected - reject * (len(scores) + 1)).argmin()])


def threshold_for_accuracy(scores: Floats, correct: Bools, accuracy: float) -> float:
    """The lowest threshold above which fresh rows reach this accuracy, with 90% assurance.

    The threshold is lowered for as long as a binomial test shows that the accuracy is reached. Stopping at the first
    failure is what keeps the assurance (Angelopoulos et al. 2021, "Learn then Test"). One early error would end that
    walk, so it starts afresh at a few places. They share the 10% risk, and a walk that reaches the next start hands
    its share on (Wiens 2003).
    """
    from scipy.special import bdtr

    risk = (1 - ASSURANCE) / _STARTS
    fewest = math.ceil(math.log(risk) / math.log(accuracy))  # with no error among them
    if len(scores) < fewest:
        raise InputError(
            f"the reference has {len(scores):,} labelled rows, and it takes at least {fewest:,} to show an accuracy "
            f"of {_percent(accuracy)}; label more, or ask for less"
        )
    order = np.argsort(scores)
    rejected, thresholds = _cuts(scores[order])
    accepted, thresholds = len(scores) - rejected[::-1], thresholds[::-1]  # from the strictest down
    errors = np.cumsum(~correct[order][::-1])[accepted - 1]
    p_values = bdtr(errors, accepted, 1 - accuracy)

    starts = np.searchsorted(accepted, np.geomspace(fewest, len(scores), _STARTS, endpoint=False).round())
    best, level = None, 0.0
    for walk in np.split(np.arange(len(accepted)), starts)[1:]:
        level += risk
        passed = walk[np.logical_and.accumulate(p_values[walk] <= level)]
        best = passed[-1] if len(passed) else best
        level = level if len(passed) == len(walk) else 0.0
    if best is None:
        top = starts[0] + np.argmin((errors / accepted)[starts[0] :])
        raise InputError(
            f"no threshold reaches an accuracy of {_percent(accuracy)} with {ASSURANCE:.0%} assurance: at best, "
            f"{accepted[top]:,} of the reference's {len(scores):,} labelled rows are accepted, and "
            f"{1 - errors[top] / accepted[top]:.2%} of those are right; ask for less, or label more rows"
        )
    return float(thresholds[best])


def _cuts(ordered: Floats) -> tuple[Ints, Floats]:
    """Every way to cut rising scores and accept some: how many it rejects, and its threshold."""
    (last,) = np.diff(ordered).nonzero()
    between = np.maximum((ordered[last] + ordered[last + 1]) / 2, np.nextafter(ordered[last], np.inf))
    return np.r_[0, last + 1], np.r_[ordered[0], between]


def _percent(share: float) -> str:
    return f"{100 * share:g}%"
