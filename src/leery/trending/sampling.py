"""`sample`: the rows most worth labelling, drawn so that their labels give an unbiased estimate."""

from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from leery.config import PERIODS, READING, ModelConfig
from leery.errors import InputError, warn
from leery.estimation import Estimator
from leery.inputs import open_inputs
from leery.periods.cuts import columns_named
from leery.periods.tallies import Periods
from leery.predictions import Predictions
from leery.stats.arrays import Floats, Ints

_STRATUM_PICKS = 10  # from each band of confidence; the best of 1, 5, 10 and 25 on the development streams


@ModelConfig.takes(*PERIODS, "seed", *READING)
def sample(reference: Any, log: Any, *, rows: int, last: int | None = None, config: ModelConfig) -> pl.DataFrame:
    """Pick rows to label: `rows` in each period, from those that have no label yet.

    A row's chance follows how much its label would tell, and the picks are spread evenly over the predicted classes,
    the confidences and the log. With `label` filled in, the result is a labels file.

    Args:
        reference: with `log`, as in `trend`.
        last: pick from only so many of the latest periods.

    Returns:
        The columns id, period, predicted, confidence, chance and label. If the log has no ids, `id` is the row's
        position from 0. Within a period the order is random, so the first few rows are a sample too.
    """
    for name, count in {"rows": rows, "last": 1 if last is None else last}.items():
        if not isinstance(count, Integral) or count < 1:
            raise InputError(f"{name} is {count!r}; give a whole number from 1 up")
    reference, log = open_inputs(reference, log, config, also=columns_named(config.every))
    estimator, periods = Estimator.fit(reference, methods=False), Periods(log, reference, config)
    candidates = pl.concat([_candidates(*piece, estimator) for piece in periods.walk()], how="vertical_relaxed")
    if nameless := candidates["id"].null_count():
        warn(f"{nameless:,} rows have no id, so they cannot be picked, and the labels will not speak for them")
    candidates = candidates.drop_nulls("id")
    rng = np.random.default_rng([config.seed, len(candidates)])  # a later round must not repeat this one's offsets
    by_period = candidates.partition_by("period", as_dict=True)
    slots = [slot for slot in periods.in_order() if slot.number >= 0][-(last or 0) :]
    picks = [
        _picked(by_period.get((slot.number,), candidates.clear()), rows, rng).with_columns(period=pl.lit(slot.name))
        for slot in slots
    ]
    columns = "id", "period", pl.col("predicted").cast(pl.String), "confidence", "chance"
    return pl.concat(picks).select(*columns, label=pl.lit(None, pl.String))


def chances(worth: Floats, picks: int) -> Floats:
    """Probabilities that add up to `picks`, and are in proportion to `worth` as far as 1 allows.

    >>> chances(np.array([1.0, 3.0, 20.0]), 2).tolist()
    [0.25, 0.75, 1.0]
    """
    if picks >= len(worth):
        return np.ones(len(worth))
    falling = np.sort(worth)[::-1]
    scale = (picks - np.arange(picks)) / falling[::-1].cumsum()[::-1][:picks]  # if the first 0, 1, ... rows are certain
    chance: Floats = np.minimum(1, worth * scale[np.argmax(scale * falling[:picks] <= 1)])
    return chance


def systematic(chance: Floats, rng: np.random.Generator) -> Ints:
    """Lay the chances end to end, and pick the rows under a comb of unit spacing with a random start (Madow 1949)."""
    ends = chance.cumsum()
    teeth = rng.random() + np.arange(round(chance.sum()))
    return np.unique(np.minimum(ends.searchsorted(teeth, side="right"), len(chance) - 1))


def _candidates(rows: Predictions, period: Ints, places: Ints, estimator: Estimator) -> pl.DataFrame:
    table = {
        "id": places if rows.columns.ids is None else rows.columns.ids,
        "period": period.astype(np.int32),
        "predicted": pl.Series(rows.classes, dtype=pl.Categorical).gather(rows.predicted_index),
        "confidence": rows.confidence,
        "worth": estimator.label_value(rows).astype(np.float64),
    }
    return pl.DataFrame(table).filter(~rows.labelled)


def _picked(candidates: pl.DataFrame, picks: int, rng: np.random.Generator) -> pl.DataFrame:
    """Rows that come close together often go wrong together, so within a stratum they are taken in the log's order."""
    ranked = candidates.with_row_index("place").sort("predicted", "confidence", maintain_order=True)
    chance = chances(ranked["worth"].to_numpy(), picks)
    ranked = ranked.with_columns(chance=chance, stratum=chance.cumsum() // _STRATUM_PICKS)
    ranked = ranked.sort("predicted", "stratum", "place")
    return ranked[rng.permutation(systematic(ranked["chance"].to_numpy(), rng))]
