"""`sample`: the rows most worth labelling, drawn so that their labels give an unbiased estimate."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from leery.config import HARM, PERIODS, READING, ModelConfig
from leery.errors import InputError, warn
from leery.estimation import Estimator, judge
from leery.inputs import open_inputs
from leery.periods import Periods, Tally, bare, columns_named
from leery.periods.columns import column_of
from leery.predictions import Predictions
from leery.sampling.budgets import shares_of
from leery.sampling.drawing import draw, systematic
from leery.sampling.sheets import for_labelling
from leery.stats.arrays import Ints

_INPUT = "input "  # before the name of a kept column, which might otherwise be one of ours


@ModelConfig.takes(*PERIODS, *HARM, "seed", *READING)
def sample(
    reference: Any,
    log: Any,
    *,
    rows: int | None = None,
    total: int | None = None,
    last: int | None = None,
    keep: str | Sequence[str] = (),
    blind: bool = False,
    config: ModelConfig,
) -> pl.DataFrame:
    """Pick rows to label, from those that have no label yet. With `label` filled in, the result is a labels file.

    Args:
        reference: with `log`, as in `trend`.
        rows: how many to pick in each period.
        total: or how many in all. They go to the periods and classes whose state is in doubt.
        last: pick from only so many of the latest periods.
        keep: columns of the log for the labeller to see.
        blind: leave out the model's answer.

    Returns:
        The columns id, period, those kept, predicted, confidence, chance and label. If the log has no ids, `id` is the
        row's position from 0. Within a period the order is random, so the first few rows are a sample too.
    """
    return sample_and_classes(reference, log, config, rows=rows, total=total, last=last, keep=keep, blind=blind)[0]


def sample_and_classes(
    reference: Any,
    log: Any,
    config: ModelConfig,
    *,
    rows: int | None,
    total: int | None,
    last: int | None,
    keep: str | Sequence[str],
    blind: bool,
) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """What `sample` gives, and the classes that a labeller can choose from."""
    _check(rows=rows, total=total, last=last)
    keep = [keep] if isinstance(keep, str) else list(dict.fromkeys(keep or ()))
    reference, log = open_inputs(
        reference, log, config, also=columns_named(config.every) | dict.fromkeys(keep, "--keep")
    )
    estimator, periods = Estimator.fit(reference, methods=False), Periods(log, reference, config)
    tally, pieces = Tally(estimator), []
    for piece, numbers, places in periods.walk():
        pieces.append(_table(piece, numbers, places, estimator, keep))
        if total:
            tally.add(bare(piece, places), numbers)
    table = pl.concat(pieces, how="vertical_relaxed")
    candidates = _candidates(table)
    slots = [slot for slot in periods.in_order() if slot.number >= 0]
    by_period = candidates.partition_by("period", as_dict=True)
    open_rows = [by_period.get((slot.number,), candidates.clear()) for slot in slots]
    first = max(0, len(slots) - (last or len(slots)))

    rng = np.random.default_rng([config.seed, len(candidates)])  # a later round must not repeat this one's offsets
    shares = np.full(len(slots) - first, float(rows or 0))
    if total:
        performances = list(tally.assess([slot.number for slot in slots]).values())
        judgements = judge(performances, config.rule.limits(estimator))
        room = np.array([len(each) for each in open_rows[first:]])
        shares = shares_of(total, judgements[first:], performances[first:], room, len(reference))
    counts = np.floor(shares)
    if (counts < shares).any():
        counts[systematic(shares - counts, rng)] += 1
    picks = pl.concat(
        draw(each, int(count), rng, by=["predicted"], bands="confidence").with_columns(
            period=pl.lit(slot.name), chance=pl.col("chance") * min(1.0, share)
        )
        for slot, each, count, share in zip(slots[first:], open_rows[first:], counts, shares, strict=True)
    )
    picks = picks.with_columns(pl.col("predicted").cast(pl.String))
    inputs = pl.DataFrame({name: picks[_INPUT + name] for name in keep})
    return for_labelling(picks, answers=("predicted", "confidence"), inputs=inputs, blind=blind), reference.classes


def _check(**counts: int | None) -> None:
    if (counts["rows"] is None) == (counts["total"] is None):
        raise InputError("give either --total N (total=) for the whole log, or --rows N (rows=) for each period")
    for name, count in counts.items():
        if count is not None and (not isinstance(count, Integral) or count < 1):
            raise InputError(f"{name} is {count!r}; give a whole number from 1 up")


def _table(rows: Predictions, period: Ints, places: Ints, estimator: Estimator, keep: list[str]) -> pl.DataFrame:
    table = {
        "id": places if rows.columns.ids is None else rows.columns.ids,
        "period": period.astype(np.int32),
        "predicted": pl.Series(rows.classes, dtype=pl.Categorical).gather(rows.predicted_index),
        "confidence": rows.confidence,
        "worth": estimator.label_value(rows),
        "labelled": rows.labelled,
    }
    return pl.DataFrame(table | {_INPUT + name: column_of(rows, name, "keep") for name in keep})


def _candidates(table: pl.DataFrame) -> pl.DataFrame:
    unlabelled = table.filter(~pl.col("labelled"))
    if nameless := unlabelled["id"].null_count():
        warn(f"{nameless:,} rows have no id, so they cannot be picked, and the labels will not speak for them")
    return unlabelled.drop_nulls("id")
