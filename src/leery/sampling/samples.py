"""`sample`: the rows most worth labelling, drawn so that their labels give an unbiased estimate."""

from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from leery.config import HARM, PERIODS, READING, ModelConfig
from leery.errors import InputError, warn
from leery.estimation import ClassEstimator, Estimator, Judgement, judge
from leery.estimation.cells import BINS
from leery.inputs import open_inputs
from leery.periods import Periods, Tally, bare, columns_named
from leery.periods.columns import column_of
from leery.predictions import Predictions
from leery.predictions.task import Task
from leery.sampling.budgets import IN_DOUBT, shares_of, towards_class
from leery.sampling.drawing import draw, systematic
from leery.sampling.sheets import for_labelling, tags_as_text
from leery.stats.arrays import Floats, Ints, sums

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
        The columns id, period, those kept, predicted, confidence, chance and label. In place of confidence a regressor
        has `expected_error`, and so has a multi-label model, for its number of wrong tags. If the log has no ids, `id`
        is the row's position from 0. Within a period the order is random, so the first few rows are a sample too.
    """
    return sample_and_task(reference, log, config, rows=rows, total=total, last=last, keep=keep, blind=blind)[0]


def sample_and_task(
    reference: Any,
    log: Any,
    config: ModelConfig,
    *,
    rows: int | None,
    total: int | None,
    last: int | None,
    keep: str | Sequence[str],
    blind: bool,
) -> tuple[pl.DataFrame, Task]:
    """What `sample` gives, and the task, which says what a labeller can answer."""
    _check(rows=rows, total=total, last=last)
    keep = [keep] if isinstance(keep, str) else list(dict.fromkeys(keep or ()))
    also, features = columns_named(config.every) | dict.fromkeys(keep, "--keep"), config.task == "regression"
    reference, log = open_inputs(reference, log, config, features=features, also=also)
    estimator, periods = Estimator.fit(reference, methods=False, costs=config.costs), Periods(log, reference, config)
    tally, pieces, errors = Tally(estimator), [], [_errors(reference)]
    for piece, numbers, places in periods.walk():
        pieces.append(_candidates(piece, numbers, places, estimator, keep))
        if total:
            tally.add(bare(piece, places, estimator.features), numbers)
            errors.append(_errors(piece))
    candidates = pl.concat(pieces, how="vertical_relaxed")
    if nameless := candidates["id"].null_count():
        warn(f"{nameless:,} rows have no id, so they cannot be picked, and the labels will not speak for them")
    candidates = candidates.drop_nulls("id")
    slots, latest = [slot for slot in periods.in_order() if slot.number >= 0], slice(-(last or 0), None)
    by_period = candidates.partition_by("period", as_dict=True)
    pools = [by_period.get((slot.number,), candidates.clear()) for slot in slots[latest]]

    shares = np.full(len(pools), float(rows or 0))
    if total:
        found, limits = list(tally.assess([slot.number for slot in slots]).values()), config.rule.limits(estimator)
        judged = list(zip(found, judge(found, limits), strict=True))[latest]
        shares = shares_of(total, judged, limits[0], np.array([len(pool) for pool in pools]))
        classes, known = [_class_in_doubt(each, estimator) for _, each in judged], np.concatenate(errors, axis=1)
        pools = [_aimed(*each, known) for each in zip(pools, classes, strict=True)]

    classifier = isinstance(estimator, ClassEstimator)
    order = ("predicted", "confidence") if classifier else ("position", "expected_error")
    rng = np.random.default_rng([config.seed, len(candidates)])  # a later round must not repeat this one's offsets
    picks = pl.concat(
        each.with_columns(
            (pl.selectors.categorical() & pl.selectors.by_name("predicted")).cast(pl.String), period=pl.lit(slot.name)
        )
        for slot, each in zip(slots[latest], _drawn(pools, shares, rng, order), strict=True)
    )
    inputs = pl.DataFrame({name: picks[_INPUT + name] for name in keep})
    return for_labelling(picks, answers=("predicted", order[1]), inputs=inputs, blind=blind), reference.task


def _check(**counts: int | None) -> None:
    if (counts["rows"] is None) == (counts["total"] is None):
        raise InputError("give either --total N (total=) for the whole log, or --rows N (rows=) for each period")
    for name, count in counts.items():
        if count is not None and (not isinstance(count, Integral) or count < 1):
            raise InputError(f"{name} is {count!r}; give a whole number from 1 up")


def _candidates(rows: Predictions, period: Ints, places: Ints, estimator: Estimator, keep: list[str]) -> pl.DataFrame:
    table = {
        "id": places if rows.columns.ids is None else rows.columns.ids,
        "period": period.astype(np.int32),
        "position": estimator.cells(rows) // BINS,
        "expected_error": estimator.expected_loss(rows),
        "worth": estimator.label_value(rows),
        **_answers(rows),
    }
    return pl.DataFrame(table | {_INPUT + name: column_of(rows, name, "keep") for name in keep}).filter(~rows.labelled)


def _answers(rows: Predictions) -> dict[str, Any]:
    if rows.task.kind == "regression":
        return {"predicted": rows.predicted_values}
    if rows.task.kind == "multilabel":
        return {"predicted": tags_as_text(rows.predicted_values, rows.classes).cast(pl.Categorical)}
    predicted = pl.Series(rows.classes, dtype=pl.Categorical).gather(rows.predicted_index)
    return {"predicted": predicted, "position": rows.predicted_index.astype(np.int32), "confidence": rows.confidence}


def _errors(rows: Predictions) -> Ints:
    """Two rows: the predicted and the true class of each error that the labels show."""
    if rows.task.kind != "classification":
        return np.empty((2, 0), int)
    both: Ints = np.stack([rows.predicted_index, rows.label_index])
    return both[:, rows.labelled & (both[0] != both[1])]


def _class_in_doubt(judgement: Judgement, estimator: Estimator) -> int | None:
    """The class of a class's limit, or the positive one if the metric rests on few of the rows, as its recall would."""
    if judgement.state not in IN_DOUBT or (limit := judgement.limit) is None:
        return None
    few = 2 * limit.rows < estimator.reference.rows
    return estimator.task.positive if limit.position is None and few else limit.position


def _aimed(pool: pl.DataFrame, at_class: int | None, errors: Ints) -> pl.DataFrame:
    if at_class is None or pool.is_empty():
        return pool
    worth, wrong, predicted = (pool[name].to_numpy() for name in ("worth", "expected_error", "position"))
    of_class, size = errors[1] == at_class, predicted.max() + 1
    usual = (of_class.sum() + 1) / (len(of_class) + 1)  # which counts as one error more for each predicted class
    mistaken = (sums(errors[0], of_class * 1.0, size) + usual) / (sums(errors[0], None, size) + 1)
    return pool.with_columns(worth=towards_class(worth, predicted == at_class, 1 - wrong, mistaken[predicted]))


def _drawn(
    pools: list[pl.DataFrame], shares: Floats, rng: np.random.Generator, order: tuple[str, str]
) -> Iterator[pl.DataFrame]:
    """Shares are rounded up or down at random. One under 1 is its period's chance of having a pick at all."""
    counts = np.floor(shares)
    if (counts < shares).any():
        counts[systematic(shares - counts, rng)] += 1
    for pool, count, share in zip(pools, counts, shares, strict=True):
        picks = draw(pool, int(count), rng, by=order[:1], bands=order[1])
        yield picks.with_columns(pl.col("chance") * min(1.0, share))
