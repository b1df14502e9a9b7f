"""`explain`: from a reference and a log to the classes, slices and causes of a fall."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from leery.config import PERIODS, READING, ModelConfig
from leery.errors import InputError, listing
from leery.estimation import Counts, Estimator
from leery.explaining.excerpts import Excerpt
from leery.explaining.explainer import Explainer
from leery.explaining.faults import faults_in, label_faults
from leery.explaining.movements import Movements
from leery.explaining.records import Explanation
from leery.inputs import open_inputs
from leery.periods import Periods, Slot, Tally, bare, columns_named
from leery.periods.columns import shared_features
from leery.predictions.doubts import warn_about_labels
from leery.predictions.ordering import order_of


@ModelConfig.takes(*PERIODS, "ignore", "seed", *READING)
def explain(reference: Any, target: Any, *, period: str | None = None, config: ModelConfig) -> Explanation:
    """Which classes and rows of `target` lost the accuracy, and for what kind of reason.

    Args:
        reference: in-domain predictions with labels, as a path, a data frame or `Predictions`.
        target: the rows in question, with labels for any of them. Every other column that both have is a feature.
        period: explain only the period of this name, as `trend` gives it; or "FIRST..LAST", or "last".
    """
    also = columns_named(config.every)
    reference, log = open_inputs(reference, target, config, features=True, embeddings=True, also=also)
    estimator = Estimator.fit(reference, methods=False)
    warn_about_labels(reference)
    numbering = Periods(log, reference, config)
    pieces = numbering.walk()
    first = next(pieces)
    features = [name for name in shared_features(reference, first[0], config.ignore) if name != numbering.cut.every]
    tally, excerpt = Tally(estimator), Excerpt(config.seed)
    followed = pl.DataFrame(reference.features).drop(*config.ignore, *also, strict=False)
    # A column that the log lacks has gone missing, unless it keeps no features at all.
    movements = Movements(followed if features else pl.DataFrame(), order_of(reference))
    for rows, numbers, places in chain([first], pieces):
        tally.add(bare(rows, places, estimator.features), numbers)
        movements.add(rows.features, numbers)
        excerpt.add(rows, numbers, places)

    slots = numbering.in_order()
    chosen = _named([slot for slot in slots if slot.number >= 0], period)
    counts = Counts.total([tally.counts[slot.number] for slot in chosen])
    if period is not None and excerpt.is_thinned and not isinstance(log, Iterator):
        excerpt = _drawn_anew(Periods(log, reference, config), chosen, config.seed)
    explainer = Explainer(reference, estimator, features, config.seed)
    faults = label_faults(tally, slots) + faults_in(movements, slots)
    return explainer.explain(counts, excerpt, chosen, faults, numbering.labels.new_classes)


def _drawn_anew(numbering: Periods, slots: list[Slot], seed: int) -> Excerpt:
    """From these periods alone, which a sample of a long log has little of."""
    excerpt = Excerpt(seed)
    for rows, numbers, places in numbering.walk():
        if (chosen := np.isin(numbers, [slot.number for slot in slots])).any():
            excerpt.add(rows[chosen], numbers[chosen], places[chosen])
    return excerpt


def _named(slots: list[Slot], period: str | None) -> list[Slot]:
    if period is None:
        return slots
    at = {"last": len(slots) - 1} | {
        name: at for at, slot in enumerate(slots) for name in (slot.name, slot.name.removeprefix("rows "))
    }
    first, _, last = (str(period), "", "") if str(period) in at else str(period).partition("..")
    if first not in at or (last or first) not in at or at[first] > at[last or first]:
        names = listing([slot.name for slot in slots])
        raise InputError(f"period is {period!r}; give one that has rows, or FIRST..LAST, or last. There are {names}")
    return slots[at[first] : at[last or first] + 1]
