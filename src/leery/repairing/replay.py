"""`repair`: replays a log, repairing each period from the labels of those before it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from leery.config import DECISIONS, PERIODS, READING, ModelConfig
from leery.errors import InputError
from leery.estimation import FEWEST_ROWS, MARGIN
from leery.inputs import open_inputs
from leery.periods import Periods, Slot, columns_named
from leery.periods.columns import groups, shared_features
from leery.predictions import Predictions
from leery.predictions.doubts import warn_about_labels
from leery.repairing.aims import Decided, Effect
from leery.repairing.memory import labels_of
from leery.repairing.records import RepairedPeriod, RepairRecord, Verdict
from leery.repairing.repairer import Repair, labelled_among
from leery.repairing.vectors import with_shared_inputs
from leery.stats.arrays import Ints
from leery.stats.intervals import Z90
from leery.storage import codec
from leery.words import Drawn

_FEW_LABELS = 10  # fewer are worth neither a figure of their own nor a new fit
_RECENT_LABELS = 300  # show a gain of three points or so; the recent periods are also at least a quarter of all
_COSTLIER = 0.25  # a rise in the mean cost by this share of the reference's is harm


@dataclass(frozen=True, eq=False)
class Replay(Drawn):
    """What was found; the `repair` as the last period left it; and the log's `rows`, as they were repaired."""

    record: RepairRecord
    repair: Repair
    rows: pl.DataFrame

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
    learner = Repair(with_shared_inputs(reference, rows, features), metric=config.metric, costs=config.costs)
    if not (rows.labelled.any() or learner.aim.stated):
        raise InputError(
            "the log has no labels, and a repair learns from them; give --labels, which `leery sample` picks"
        )
    number = np.concatenate(numbers)
    if not len(labelled_among(rows[np.isin(number, number[rows.labelled])])[0]):
        rows = rows.without_labels()  # together they show a bias that one period's few may hide

    periods, scored, tables, unlearnt, place = [], [], [], 0, np.concatenate(places)
    for slot in numbering.in_order():
        at = positions.get(slot.number, np.empty(0, np.int64))
        raw = rows[at]
        fixed, (known, weights) = learner.apply(raw), labelled_among(raw)
        decisions = fixed.predicted_index[raw.labelled][: len(known)]
        scored.append(Decided(labels_of(known), known.predicted_index, decisions, weights))
        periods.append(_period(slot, raw, fixed, learner, scored[-1]))
        tables.append(_table(slot, raw, fixed, place[at]))
        learner.remember(known, weights)
        if (unlearnt := unlearnt + len(known)) >= _FEW_LABELS:
            learner.refit()
            unlearnt = 0
    if unlearnt:
        learner.refit()
    table = pl.concat(tables, how="vertical_relaxed").sort("row")
    return Replay(_record(learner, periods, scored, numbering), learner, table)


def _period(slot: Slot, raw: Predictions, fixed: Predictions, learner: Repair, scored: Decided) -> RepairedPeriod:
    changed = int(np.count_nonzero(raw.predicted_index != fixed.predicted_index))
    return RepairedPeriod(
        name=slot.name,
        start=slot.start,
        end=slot.end,
        rows=len(raw),
        labelled_rows=len(scored.labels),
        active=learner.active,
        changed_rows=changed,
        effect=learner.aim.effect(scored, idle=not changed) if len(scored.labels) >= _FEW_LABELS else None,
    )


def _table(slot: Slot, raw: Predictions, fixed: Predictions, places: Ints) -> pl.DataFrame:
    assert fixed.probs is not None
    time = None if raw.time is None else pl.Series(raw.time).dt.replace_time_zone("UTC")
    columns = {
        "row": places,
        "id": raw.columns.ids,
        "time": time,
        "period": pl.Series([slot.name] * len(raw), dtype=pl.String),
    }
    columns |= {f"prob_{name}": each for name, each in zip(raw.classes, fixed.probs.T.astype(float), strict=True)}
    columns |= {"predicted": fixed.predicted, "changed": fixed.predicted_index != raw.predicted_index}
    return pl.DataFrame({name: column for name, column in columns.items() if column is not None})


def _record(learner: Repair, periods: list[RepairedPeriod], scored: list[Decided], numbering: Periods) -> RepairRecord:
    labels = np.cumsum([period.labelled_rows for period in reversed(periods)])
    count = min(len(periods), max(len(periods) // 4, int(labels.searchsorted(_RECENT_LABELS)) + 1))
    effect, recent = (
        learner.aim.effect(Decided.join(scored[first:]), idle=not any(each.changed_rows for each in periods[first:]))
        for first in (0, -count)
    )
    latest = Decided.join(scored[-count:])
    new = latest.weights @ (latest.labels == len(learner.like.classes))
    return RepairRecord(
        verdict=_verdict(learner, effect, recent, periods[-count:]),
        metric=learner.aim.metric,
        reference=learner.reference,
        effect=effect,
        recent=recent,
        recent_periods=count,
        new_class_share=float(new and new / latest.weights.sum()),
        signals=learner.signals,
        active=learner.active,
        threshold=learner.threshold,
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
    margin = MARGIN if learner.aim.costs is None else _COSTLIER * usual
    fall, harm = learner.aim.sign * (usual - recent.raw), max(margin, Z90 * recent.error)
    if recent.gain.low > 0 or (effect.gain.low > 0 and recent.gain.value > 0):
        return "partly" if fall - recent.gain.value > harm else "helps"
    if fall + Z90 * recent.error <= margin:
        return "unknown" if learner.reference is None else "not_needed"
    # One that began late, that is idle for want of labels, or that may yet win back half, has not been shown to fail.
    throughout = all(period.active for period in periods if period.labelled_rows)
    tried = throughout if learner.active else recent.labels >= _RECENT_LABELS
    return "retrain" if tried and fall > harm and recent.gain.high < fall / 2 else "unknown"
