"""How many labels each period needs before its state is settled, and how a budget is shared between the periods."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from leery.estimation import Judgement, Performance
from leery.stats.arrays import Floats, Ints
from leery.stats.intervals import Z90

_IN_DOUBT = ("at_risk", "unknown")


def labels_to_settle(judgements: Iterable[Judgement], reference_rows: int) -> int:
    """About how many more labels would settle those of the periods that are `at_risk` or `unknown`."""
    needed = sum(_needed(each, reference_rows) for each in judgements if each.state in _IN_DOUBT)
    return int(float(f"{math.ceil(needed / 10) * 10:.2g}"))


def shares_of(
    total: int, judgements: Sequence[Judgement], periods: Sequence[Performance], room: Ints, reference_rows: int
) -> Floats:
    """How many of `total` labels each period gets on average. `room` is how many it can take."""
    claims = np.array([_needed(each, reference_rows) for each in judgements]) + 1e-9
    return _filled(total, claims, room)


def _filled(total: int, claims: Floats, room: Ints) -> Floats:
    shares, full = room.astype(float), room == 0
    while not full.all():
        shares[~full] = claims[~full] / claims[~full].sum() * (total - room[full].sum())
        if not (over := shares > room).any():
            break
        shares[over], full = room[over], full | over
    return shares


def _needed(judgement: Judgement, reference_rows: int) -> float:
    limit, span, periods = judgement.limit, judgement.figure.span, 1 + judgement.before + judgement.after
    if limit is None or span is None:
        return 0.0
    distance = max(abs(span.value - limit.floor), limit.margin / 2, 1e-6)
    labels = Z90**2 * max(span.value * (1 - span.value), 0.01) / distance**2 * reference_rows / limit.rows
    labels /= 1 + labels / judgement.rows
    return (
        min(max(labels - judgement.labelled_rows, judgement.labelled_rows), judgement.rows - judgement.labelled_rows)
        / periods
    )
