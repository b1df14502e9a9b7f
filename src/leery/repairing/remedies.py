"""What a repair and a guard would have done for a stretch of a log, from its labelled rows alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from leery.estimation import FEWEST_ROWS
from leery.metrics import METRICS
from leery.predictions import Predictions
from leery.repairing.aims import Decided, Effect
from leery.repairing.memory import labels_of, spaced
from leery.repairing.repairer import Repair, can_be_repaired
from leery.repairing.vectors import with_shared_inputs
from leery.stats.arrays import Floats

_MOST_FITS = 16  # shorter periods are learnt from together, which only understates the gain
_MOST_LABELS = 4000  # in the judged periods, which put a gain's range within about a point; and in the others


@dataclass(frozen=True)
class Remedies(Effect):
    """The effect that a repair would have had on a `metric`, had each period's been fitted on those before.

    Attributes:
        rejected: the share of rows, least confident first, that a guard would have had to reject for the rest to be as
            accurate as the reference. None if no share would do, or if the metric is not accuracy.
    """

    rejected: float | None
    metric: str = "accuracy"


def remedies(
    reference: Predictions,
    periods: Sequence[Predictions],
    weights: Sequence[Floats],
    judged: Sequence[bool],
    metric: str | None = None,
    costs: Any = None,
) -> Remedies | None:
    """None if the `judged` periods have too few labels, or if the model cannot be repaired.

    Args:
        periods: the labelled rows of each, oldest first, aligned to the reference.
        weights: for each of those rows, how many rows it stands for.
        judged: which periods to tell of.
        metric: what the repair aims at, with any `costs`. One that it cannot aim at gives way to the task's own.
    """
    if sum(map(len, compress(periods, judged))) < FEWEST_ROWS or not all(map(can_be_repaired, [reference, *periods])):
        return None
    used = [at for at in range(np.flatnonzero(judged)[-1] + 1) if len(periods[at])]
    if metric == "coverage" or (metric and METRICS[metric].one_sided):
        metric = None
    shared, scored, sureness = with_shared_inputs(reference, periods[used[0]]), [], []
    repair = Repair(shared, metric=metric, costs=costs if metric == "cost" else None)
    told = [at for at in used if judged[at]]
    fitted = {told[at] for at in spaced(len(told), _MOST_FITS)}
    for at in used:
        some = spaced(len(periods[at]), max(FEWEST_ROWS, _MOST_LABELS // len(told if judged[at] else used)))
        rows, weight = periods[at][some], weights[at][some] * weights[at].sum() / weights[at][some].sum()
        if at in fitted:
            repair.refit()
        if judged[at]:
            raw, repaired = map(repair.aim.answers, (rows, repair.apply(rows)))
            scored.append(Decided(labels_of(rows), raw, repaired, weight))
            sureness += [rows.log_odds] if repair.aim.metric == "accuracy" else []
        repair.remember(rows, weight)
    found = Decided.join(scored)
    if (effect := repair.aim.effect(found)) is None or repair.reference is None:
        return None
    rejected = _rejected(found, np.concatenate(sureness), repair.reference) if sureness else None
    return Remedies(**vars(effect), rejected=rejected, metric=repair.aim.metric)


def _rejected(rows: Decided, sureness: Floats, accuracy: float) -> float | None:
    """Adds up the rows at which a cut would do. The lowest such cut would be a lucky one, where labels are few."""
    tier = np.unique(-sureness, return_inverse=True)[1]  # rows that are equally sure share their fate
    sizes, right = (np.bincount(tier, rows.weights * each) for each in (1, rows.raw == rows.labels))
    enough = right.cumsum() >= accuracy * sizes.cumsum()
    return float(1 - sizes[enough].sum() / sizes.sum()) if np.count_nonzero(enough[tier]) >= FEWEST_ROWS else None
