"""Where labels would settle most: how many a period needs, its share of a budget, and the rows that tell of a class."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from leery.estimation import FEWEST_ROWS, Judgement, Limit, Performance
from leery.stats.arrays import Bools, Floats, Ints
from leery.stats.intervals import Z90

IN_DOUBT = ("at_risk", "unknown")
# Beside a claim of at most 1 for a period whose range reaches the limit. So a period in doubt gets most of the labels,
# and the others still get some. `benchmarks/quality/budgets.py` measures what that saves.
_CLAIM_IN_DOUBT = 4
_LEAST_SHARE = 0.1  # of a label. With less, a period's one label would stand for many times its rows
_MOST_DOUBLINGS = 3  # so that most of a period's labels are still spread over all of it


def labels_to_settle(judgements: Iterable[Judgement], reference_rows: int) -> int:
    """About how many more labels would settle those of the periods that are `at_risk` or `unknown`."""
    needed = sum(_needed(each, reference_rows) for each in judgements if each.state in IN_DOUBT)
    return int(float(f"{math.ceil(needed / 10) * 10:.2g}"))


def _needed(judgement: Judgement, reference_rows: int) -> float:
    """To part the range from the limit, taken to be half a margin away at least, or to double the labels."""
    limit, span, rows, have = judgement.limit, judgement.figure.span, judgement.rows, judgement.labelled_rows
    if limit is None or span is None:
        return 0.0
    distance = max(abs(span.value - limit.floor), limit.margin / 2, limit.scale.step / rows) or 1
    labels = Z90**2 * limit.scale.variance(limit.floor) / distance**2 * reference_rows / limit.rows
    more = max(labels / (1 + labels / rows) - have, have, FEWEST_ROWS)
    return min(more, rows - have) / (1 + judgement.before + judgement.after)


def shares_of(total: int, periods: Sequence[tuple[Performance, Judgement]], limit: Limit, room: Ints) -> Floats:
    """How many of `total` labels each period gets on average, of the `room` that it has.

    Labels with chances displace those without, so a period that has only those gets as many again, or none.
    """
    claims = np.array([_claim(*each, limit) for each in periods])
    plain = np.array([0 if each.drawn == "chance" else each.labelled_rows for each, _ in periods])
    least = np.minimum(np.maximum(plain, _LEAST_SHARE), room)
    while True:
        shares = _filled(total, claims, room)
        short = np.flatnonzero((shares < least) & (room > 0))
        dropped = short[np.argsort(shares[short] / least[short])[: max(1, len(short) // 2)]]
        if not len(short) or room.sum() - room[dropped].sum() < total:
            return shares
        room = np.where(np.isin(np.arange(len(room)), dropped), 0, room)


def _claim(period: Performance, judgement: Judgement, limit: Limit) -> float:
    """It falls with the figure's distance from the limit, in standard errors, but slowly: the outputs may be blind."""
    claim = _CLAIM_IN_DOUBT * (judgement.state in IN_DOUBT) + 1e-9
    if (span := period.metrics[limit.metric].span) is None:
        return claim + 1
    error = (span.value - span.low if span.value > limit.floor else span.high - span.value) / Z90
    return claim + (error**2 / (error**2 + (span.value - limit.floor) ** 2) if error else 0)


def _filled(total: int, claims: Floats, room: Ints) -> Floats:
    """In proportion to the claims, as far as there is room.

    >>> _filled(10, np.array([1.0, 3.0, 4.0]), np.array([9, 9, 2])).tolist()
    [2.0, 6.0, 2.0]
    """
    shares, full = room.astype(np.float64), room == 0
    while not full.all():
        shares[~full] = claims[~full] / claims[~full].sum() * (total - room[full].sum())
        if not (over := shares > room).any():
            break
        shares[over], full = room[over], full | over
    return shares


def towards_class(worth: Floats, named: Bools, right: Floats, mistaken: Floats) -> Floats:
    """The rows' `worth`, raised towards the root of their chance of being of one class, which tells most of its recall.

    It is only ever doubled, so that `estimation.rounds` still knows the draw by its chances.

    Args:
        named: whether each row is predicted to be of that class, and `right`, how likely its prediction is to hold.
        mistaken: how often an error with the row's prediction turns out to be of that class.
    """
    wanted = np.sqrt(np.where(named, right, (1 - right) * mistaken))
    times = np.maximum(wanted / max(wanted.mean(), 1e-12) / (worth / worth.mean()), 1)
    raised: Floats = worth * 2.0 ** np.minimum(np.log2(times).round(), _MOST_DOUBLINGS)
    return raised
