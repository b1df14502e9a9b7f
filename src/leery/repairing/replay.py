"""`repair`: replays a log, repairing each period from the labels of those before it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from leery.config import DECISIONS, PERIODS, READING, ModelConfig
from leery.errors import InputError
from leery.estimation import FEWEST_ROWS
from leery.estimation.details import Points
from leery.estimation.harm import usual_margin
from leery.inputs import open_inputs
from leery.labels import tags
from leery.metrics import metric_named
from leery.metrics.terms import tag_terms
from leery.periods import Periods, Slot, columns_named
from leery.periods.columns import groups, shared_features
from leery.predictions import Predictions
from leery.predictions.doubts import warn_about_labels
from leery.predictions.saving import column_of
from leery.repairing.aims import Decided, Effect
from leery.repairing.memory import labels_of
from leery.repairing.records import Coverage, RepairedPeriod, RepairedTag, RepairRecord, Verdict
from leery.repairing.repairer import Repair, labelled_among
from leery.repairing.vectors import with_shared_inputs
from leery.stats.arrays import Floats, Ints
from leery.stats.intervals import Z90
from leery.storage import codec
from leery.words import Drawn

_FEW_LABELS = 10  # fewer are worth neither a figure of their own nor a new fit
_RECENT_LABELS = 300  # show a gain of three points or so; the recent periods are also at least a quarter of all


@dataclass(frozen=True, eq=False)
class Replay(Drawn):
    """What was found; the `repair` as the last period left it; and the log's `rows`, as they were repaired.

    A regressor has `points`: its recent labels, against its predictions without and with the repair.
    """

    record: RepairRecord
    repair: Repair
    rows: pl.DataFrame
    points: tuple[Points, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """The `record`, as schemas/repair.json describes it."""
        plain: dict[str, Any] = codec.to_plain(self.record)
        return plain


@ModelConfig.takes(*PERIODS, "ignore", *DECISIONS, *READING)
def repair(reference: Any, log: Any, *, config: ModelConfig) -> Replay:
    """What a `Repair` would have won, had it been given each period's labels at that period's end.

    Args:
        reference: in-domain predictions with labels, as a path, a data frame or `Predictions`.
        log: later predictions in any order, with labels for some. Every other column that both have is a feature.
    """
    also = columns_named(config.every)
    reference, log = open_inputs(reference, log, config, features=True, embeddings=True, also=also)
    warn_about_labels(reference)
    numbering = Periods(log, reference, config)
    pieces, numbers, places = zip(*numbering.walk(), strict=True)
    rows, positions = Predictions.concat(pieces), dict(groups(pl.Series(np.concatenate(numbers))))
    features = [name for name in shared_features(reference, rows, config.ignore) if name != numbering.cut.every]
    aims = {name: getattr(config, name) for name in DECISIONS}
    learner = Repair(with_shared_inputs(reference, rows, features), **aims)
    if not (rows.labelled.any() or (learner.aim.stated and rows.task.kind == "classification")):
        raise InputError(
            "the log has no labels, and a repair learns from them; give --labels, which `leery sample` picks"
        )
    number = np.concatenate(numbers)
    if not len(labelled_among(rows[np.isin(number, number[rows.labelled])])[0]):
        rows = rows.without_labels()  # together they show a bias that one period's few may hide

    periods, scored, tables, unlearnt, place = [], [], [], 0, np.concatenate(places)
    unrepaired, intervals = Repair.from_bytes(learner.to_bytes()), []
    for slot in numbering.in_order():
        at = positions.get(slot.number, np.empty(0, np.int64))
        raw = rows[at]
        fixed, (known, weights) = learner.apply(raw), learner.screened(*labelled_among(raw))
        tried = fixed[np.flatnonzero(raw.labelled)[: len(known)]]
        scored.append(Decided(labels_of(known), learner.aim.answers(known), learner.aim.answers(tried), weights))
        intervals.append(_intervals(tried, unrepaired.apply(known), weights))
        tables.append(_table(slot, raw, fixed, place[at]))
        periods.append(_period(slot, tables[-1], learner, scored[-1], intervals[-1]))
        learner.remember(known, weights)
        if (unlearnt := unlearnt + len(known)) >= _FEW_LABELS:
            learner.refit()
            unlearnt = 0
    if unlearnt:
        learner.refit()
    record = _record(learner, periods, scored, np.concatenate(intervals), numbering)
    recent = Decided.join(scored[-record.recent_periods :])
    shown = (recent.raw, recent.repaired) if rows.kind == "values" and len(recent.labels) else ()
    table = pl.concat(tables, how="diagonal_relaxed").sort("row")
    return Replay(record, learner, table, tuple(Points.of(each, recent.labels) for each in shown))


def _period(slot: Slot, table: pl.DataFrame, learner: Repair, scored: Decided, intervals: Floats) -> RepairedPeriod:
    changed, enough = int(table["changed"].sum()), len(scored.labels) >= _FEW_LABELS
    return RepairedPeriod(
        name=slot.name,
        start=slot.start,
        end=slot.end,
        rows=len(table),
        labelled_rows=len(scored.labels),
        active=learner.active,
        changed_rows=changed,
        effect=learner.aim.effect(scored, idle=not changed) if enough else None,
        interval=_coverage(learner, intervals) if enough else None,
    )


def _intervals(fixed: Predictions, unrepaired: Predictions, weights: Floats) -> Floats:
    """For each labelled row that got an interval: the fields of `Coverage` that are means, and its weight."""
    if fixed.low is None or fixed.high is None:
        return np.empty((0, 4))
    labels, low, high = fixed.label_values, unrepaired.low, unrepaired.high
    held = np.full(len(labels), np.nan) if low is None or high is None else (low <= labels) & (labels <= high)
    return np.column_stack([(fixed.low <= labels) & (labels <= fixed.high), fixed.high - fixed.low, held, weights])


def _coverage(learner: Repair, intervals: Floats) -> Coverage | None:
    if not len(intervals):
        return None
    held, width, fixed = np.average(intervals[:, :3], axis=0, weights=intervals[:, 3]).tolist()
    return Coverage(learner.aim.coverage, held, width, None if np.isnan(fixed) else fixed)


def _by_tag(learner: Repair, rows: Decided) -> Iterator[RepairedTag]:
    for at, name in enumerate(learner.like.classes if learner.like.kind == "tags" else ()):
        terms = (tag_terms(each[:, [at]], rows.labels[:, [at]]) for each in (rows.raw, rows.repaired))
        raw, repaired = (metric_named("micro_f1").of(rows.weights @ each) for each in terms)
        yield RepairedTag(name, raw, repaired, name in learner.tags)


def _table(slot: Slot, raw: Predictions, fixed: Predictions, places: Ints) -> pl.DataFrame:
    time = None if raw.time is None else pl.Series(raw.time).dt.replace_time_zone("UTC")
    columns: dict[str, Any] = {
        "row": places,
        "id": raw.columns.ids,
        "time": time,
        "period": pl.Series([slot.name] * len(raw), dtype=pl.String),
    }
    changed = fixed.predicted_values != raw.predicted_values
    if raw.kind == "values":
        columns |= {"prediction": fixed.predicted, "prediction_low": fixed.low, "prediction_high": fixed.high}
    else:
        columns |= {
            f"prob_{name}": each for name, each in zip(raw.classes, np.asarray(fixed.probs, float).T, strict=True)
        }
        given = (
            column_of(tags.from_decisions(fixed.predicted_values, raw.classes), raw.spec) if changed.ndim > 1 else None
        )
        columns["predicted"] = fixed.predicted if given is None else given
    columns["changed"] = changed.any(axis=1) if changed.ndim > 1 else changed
    return pl.DataFrame({name: column for name, column in columns.items() if column is not None})


def _record(
    learner: Repair, periods: list[RepairedPeriod], scored: list[Decided], intervals: Floats, numbering: Periods
) -> RepairRecord:
    labels = np.cumsum([period.labelled_rows for period in reversed(periods)])
    count = min(len(periods), max(len(periods) // 4, int(labels.searchsorted(_RECENT_LABELS)) + 1))
    effect, recent = (
        learner.aim.effect(Decided.join(scored[first:]), idle=not any(each.changed_rows for each in periods[first:]))
        for first in (0, -count)
    )
    latest = Decided.join(scored[-count:])
    task = learner.aim.task
    new = latest.weights @ (latest.labels == len(task.classes)) if task.kind == "classification" else 0
    return RepairRecord(
        verdict=_verdict(learner, effect, recent, periods[-count:]),
        task=task.kind,
        metric=learner.aim.metric,
        reference=learner.reference,
        effect=effect,
        recent=recent,
        recent_periods=count,
        new_class_share=float(new and new / latest.weights.sum()),
        signals=learner.signals,
        active=learner.active,
        threshold=learner.threshold,
        interval=_coverage(learner, intervals),
        tags=tuple(_by_tag(learner, latest)),
        rows=sum(period.rows for period in periods),
        labelled_rows=int(labels[-1]),
        every=numbering.cut.every,
        unit=numbering.cut.unit,
        periods=tuple(periods),
    )


def _verdict(learner: Repair, effect: Effect | None, recent: Effect | None, periods: list[RepairedPeriod]) -> Verdict:
    if effect is None or recent is None or recent.labels < FEWEST_ROWS:
        return "unknown"
    usual = recent.raw if learner.reference is None else learner.reference
    metric = metric_named(learner.aim.metric)
    scale = metric.scale.fitted(usual, recent.error**2 * recent.labels)
    margin, bare = (usual_margin(metric, scale, usual, rows) for rows in (recent.labels, np.inf))
    fall, harm = metric.fall(usual, recent.raw), max(margin, Z90 * recent.error)
    if recent.gain.low > 0 or (effect.gain.low > 0 and recent.gain.value > 0):
        left = fall - recent.gain.value  # however unsure the raw figure is, a repair that helps wins back half
        return "partly" if left > harm or (left > bare and recent.gain.high < fall / 2) else "helps"
    if fall + Z90 * recent.error <= margin:
        return "unknown" if learner.reference is None else "not_needed"
    # One that began late, that is idle for want of labels, or that may yet win back half, has not been shown to fail.
    throughout = all(period.active for period in periods if period.labelled_rows)
    tried = throughout if learner.active else recent.labels >= _RECENT_LABELS
    return "retrain" if tried and fall > harm and recent.gain.high < fall / 2 else "unknown"
