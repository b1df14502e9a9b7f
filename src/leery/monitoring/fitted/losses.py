"""A loss for each labelled row, whose mean is above 0 when a metric is past its floor.

The reference's right answers are turned into errors until the metric is at the floor, and a row's loss is how much
one more such row would then worsen it. That is exact for a ratio of counts, since A / B is below a floor exactly when
the mean of floor × B − A is above 0. For other metrics, such as macro averages, it holds to first order.
"""

import math
from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from leery.estimation import Limit
from leery.estimation.cells import BINS, signed_log_odds
from leery.estimation.profile import Profile
from leery.metrics import METRICS, Confusion, Ranking, Sums
from leery.stats.arrays import Floats

_RAREST = 0.25  # of an even share: in a macro average, one row of a rarer class would outweigh all the others
_MOST_LOG_LOSS = 7.0  # that of one in a thousand. A bet must survive the worst row, so more would slow them all
_STEPS = 1 << 20  # in which the share of right answers that are lost is sought

Fall = Callable[[Floats], float]
"""How far a metric is past its floor on a table of counts."""


@dataclass(frozen=True)
class Losses:
    """The loss of a row is `right[cell]`, or else `wrong[cell] + missed[label]`. The two differ by at most 1.

    Attributes:
        missed: its last entry is for a label that is no class.
        expected: by cell, if the reference's calibration holds.
        usual: the mean of `expected` on the reference, and `scatter` its standard deviation.
        scale: what the losses were divided by.
        size: if losses have a sign, so that harm is a mean that is further than this from 0 either way; else 0.
    """

    right: Floats
    wrong: Floats
    missed: Floats
    expected: Floats
    usual: float
    scatter: float
    scale: float
    size: float = 0.0

    @classmethod
    def of(cls, limit: Limit, profile: Profile) -> "Losses":
        """For a limit on a metric of the table, and the reference that it was set by."""
        predicted = np.arange(len(profile.calibrated)) // BINS
        missed: Floats = np.zeros(profile.size)
        if limit.metric in profile.scoring.usual:
            right, wrong = _by_loss(limit, profile)
        elif METRICS[limit.metric].ranks and profile.positive is not None:
            right, wrong = _by_rank(limit, profile, profile.positive)
        else:
            right, wrong, missed = _by_class(limit, profile)
            right, wrong = right[predicted], wrong[predicted]

        labels, shares = profile.class_mix, profile.table.ravel() / profile.rows
        others = (labels @ missed - labels * missed) / np.maximum(1 - labels, 1e-9)  # what an error misses, on average
        if_wrong = wrong + others[predicted]
        scale = float(np.abs(if_wrong - right).max()) or 1.0
        expected = (profile.calibrated * right + (1 - profile.calibrated) * if_wrong) / scale
        usual = float(shares @ expected)
        scatter = math.sqrt(shares @ (expected - usual) ** 2)
        size = limit.floor / scale if limit.metric == "ece" else 0.0
        return cls(right / scale, wrong / scale, missed / scale, expected, usual, scatter, scale, size)


def _by_loss(limit: Limit, profile: Profile) -> tuple[Floats, Floats]:
    """For each cell: by how much a right row, and a wrong one, loses more than the floor.

    ECE is followed by the mean of confidence less being right, which has a sign and is never further from 0 than it.
    """
    right, wrong = profile.scoring.if_right_and_wrong(limit.metric, np.arange(len(profile.calibrated)))
    if limit.metric == "ece":
        return right, wrong
    if limit.metric != "log_loss":
        return right - limit.floor, wrong - limit.floor
    right, wrong = np.minimum([right, wrong], _MOST_LOG_LOSS)
    usual = np.where(profile.predicted == profile.label, right[profile.cell], wrong[profile.cell]) @ profile.count
    floor = usual / profile.rows + limit.margin
    return right - floor, wrong - floor


def _by_class(limit: Limit, profile: Profile) -> tuple[Floats, Floats, Floats]:
    """For each class: the loss of a hit, of a wrong prediction of it, and of a miss."""
    predicted, right, actual = profile.confusion
    rows = np.maximum(predicted, actual)
    occurs = rows > 0
    even = _RAREST * profile.rows / np.count_nonzero(occurs) if profile.positive is None else 0
    weight = np.maximum(even / np.maximum(rows, 1), 1)

    def fall(counts: Floats) -> float:
        return _past(limit, Sums(Confusion(*counts), profile.positive))

    def losing(share: float) -> Floats:
        return np.multiply(profile.confusion_at(predicted, (1 - share) * right / np.maximum(predicted, 1e-9)), weight)

    table = _at_the_floor(fall, losing)
    losses = np.zeros((3, profile.size))
    for each, row in zip(losses, [(1, 1, 1), (1, 0, 0), (0, 0, 1)], strict=True):
        each[occurs] = [_one_more(fall, table, row, at, table[0].sum()) for at in np.flatnonzero(occurs).tolist()]
        each[~occurs] = min(each[occurs], key=abs)
    return losses[0] + fall(table), losses[1] + fall(table), losses[2]


def _by_rank(limit: Limit, profile: Profile, positive: int) -> tuple[Floats, Floats]:
    """For each cell of a binary model: the loss of a right row, and of a wrong one."""
    cells = np.arange(len(profile.calibrated))
    flagged, rows = cells // BINS == positive, profile.table.ravel()
    scores, place = np.unique(signed_log_odds(cells, positive), return_inverse=True)

    def fall(counts: Floats) -> float:
        return _past(limit, Sums(profile.confusion, positive, (Ranking(*counts),)))

    def losing(share: float) -> Floats:
        right = (1 - share) * profile.calibrated
        positives = rows * np.where(flagged, right, 1 - right)
        return np.array([np.bincount(place, positives), np.bincount(place, rows - positives)])

    table = _at_the_floor(fall, losing)
    if_positive, if_negative = (
        np.array([_one_more(fall, table, row, at, profile.rows) for at in range(len(scores))])[place] + fall(table)
        for row in [(1, 0), (0, 1)]
    )
    return np.where(flagged, if_positive, if_negative), np.where(flagged, if_negative, if_positive)


def _past(limit: Limit, sums: Sums) -> float:
    metric = METRICS[limit.metric]
    return 0.0 if (value := metric.value(sums)) is None else metric.fall(limit.floor, value)


def _at_the_floor(fall: Fall, losing: Callable[[float], Floats]) -> Floats:
    """The table of counts, once just enough right answers are lost to bring the metric to its floor."""
    return losing(bisect(range(_STEPS - 1), 0.0, key=lambda step: fall(losing(step / _STEPS))) / _STEPS)


def _one_more(fall: Fall, table: Floats, row: tuple[int, ...], column: int, rows: float) -> float:
    """What adding a row's counts to one column does to the metric, times the number of rows."""
    more = table.copy()
    more[:, column] += row
    return (fall(more) - fall(table)) * (rows + 1)
