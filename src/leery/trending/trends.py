"""`trend`: from a reference and a log to a state and metrics for each period."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, tzinfo
from itertools import chain

import numpy as np
import polars as pl

from leery.errors import InputError, LeeryWarning, listing
from leery.estimation import Estimator, HarmRule
from leery.predictions import Predictions
from leery.predictions.doubts import warn_about_labels
from leery.stats.arrays import Ints
from leery.trending.columns import column_of
from leery.trending.features import Movements
from leery.trending.logs import Extent, Log, times_of
from leery.trending.multiplicity import allowing_for_chance
from leery.trending.periods import Slot, cut_for, zone_named
from leery.trending.records import Period, Reference
from leery.trending.results import Trend
from leery.trending.segments import Segments
from leery.trending.summary import summarise
from leery.trending.tallies import Periods, Tally


def trend(
    reference: Predictions,
    log: Log,
    *,
    every: int | str | None = None,
    by: str | Iterable[str] | None = None,
    metric: str = "accuracy",
    margin: float = 0.05,
    zone: str | None = None,
    ignore: str | Iterable[str] | None = None,
) -> Trend:
    """How the model has done in each period of a log, which features moved, and which segments are hurt.

    Args:
        reference: in-domain predictions, with labels.
        log: later predictions in any order, with whatever labels there are. For a log longer than memory, give
            its pieces, as `read_pieces` does, and say `every`.
        every: a number of rows, a calendar span such as "1d", "1w" or "1mo", or a feature's name. By default,
            whatever gives a few dozen periods.
        by: features whose values make segments.
        metric: the one to judge by. A fall of more than `margin` from the reference is harm.
        zone: the time zone that the calendar follows, such as "America/New_York". By default UTC.
        ignore: features whose movement means nothing, such as a batch number.
    """
    rule, clocks = HarmRule(metric=metric, margin=margin), zone_named(zone)
    estimator = Estimator.fit(reference, methods=False)
    warn_about_labels(reference)
    if estimator.reference_metrics[metric].value is None:
        raise InputError(f"the reference has no {metric} to compare with; choose another metric")
    cut, log = cut_for(log, every, clocks)
    numbering = Periods(cut)
    pieces = numbering.walk(log, reference)
    first = next(pieces)
    features = [name for name in _shared_features(reference, first[0], _names(ignore)) if name != cut.every]
    for column in _names(by):
        column_of(first[0], column, "by")  # refuses a column that the log lacks, before any work is done
    counted = _Counted(reference, estimator, features, _names(by))
    for rows, numbers, _ in chain([first], pieces):
        counted.add(rows, numbers)

    periods = counted.judged(numbering.in_order(), rule, clocks)
    extent = Extent.of(times_of(reference))
    start, end = _local(extent.first, clocks), _local(extent.last, clocks)
    basis = Reference(rows=len(reference), start=start, end=end, metrics=estimator.reference_metrics)
    return Trend(
        metric=metric,
        margin=margin,
        every=cut.every,
        unit=cut.unit,
        start=_local(numbering.extent.first, clocks),
        end=_local(numbering.extent.last, clocks),
        zone=str(clocks),
        summary=summarise(periods, basis, rule, cut),
        reference=basis,
        left_out=numbering.left_out,
        periods=periods,
    )


class _Counted:
    """All that is kept of a log's rows: counts for the metrics, for the movements and for the segments."""

    def __init__(self, reference: Predictions, estimator: Estimator, features: list[str], by: list[str]) -> None:
        in_order = reference[np.argsort(times_of(reference), kind="stable")]
        self.whole = Tally(estimator)
        self.outputs = Movements(_outputs(in_order))
        self.features = Movements(pl.DataFrame() if in_order.features is None else in_order.features[features])
        self.segments = [Segments(column, reference[reference.labelled], estimator) for column in by]

    def add(self, rows: Predictions, period: Ints) -> None:
        bare = rows.with_columns(features=None, embeddings=None, ids=None, time=None)
        self.whole.add(bare, period)
        self.outputs.add(_outputs(rows), period)
        self.features.add(rows.features, period)
        for segments in self.segments:
            segments.add(bare, column_of(rows, segments.column, "by"), period)

    def judged(self, slots: list[tuple[int | None, Slot]], rule: HarmRule, clocks: tzinfo) -> tuple[Period, ...]:
        order = [number for number, _ in slots if number is not None]
        performances = self.whole.assess(order)
        segments = [each.judged(rule, order) for each in self.segments]
        outputs, features = self.outputs.ranked(), self.features.ranked()
        periods, start_row = [], 0
        for number, slot in slots:
            start, end = _local(slot.start, clocks), _local(slot.end, clocks)
            period = Period(name=slot.name, start_row=start_row, start=start, end=end)
            if number is not None:
                performance = performances[number]
                changed = any(movement.moved for movement in outputs[number] + features[number])
                judgement = rule.judge(performance, self.whole.estimator.reference_metrics, changed=changed)
                period = replace(
                    period,
                    rows=performance.rows,
                    labelled_rows=performance.labelled_rows,
                    state=judgement.state,
                    reason=judgement.reason,
                    metrics=performance.metrics,
                    from_outputs=performance.from_outputs,
                    from_labels=performance.from_labels,
                    unspoken=performance.unspoken,
                    outputs=outputs[number],
                    features=features[number],
                    segments=allowing_for_chance([each for found in segments for each in found[number]]),
                )
            periods.append(period)
            start_row += period.rows
        return tuple(periods)


def _outputs(rows: Predictions) -> pl.DataFrame:
    predicted = pl.Series(rows.classes).gather(rows.predicted_index)
    return pl.DataFrame({"confidence": rows.confidence, "predicted class": predicted})


def _shared_features(reference: Predictions, rows: Predictions, ignored: list[str]) -> list[str]:
    ours, theirs = ([] if each.features is None else each.features.columns for each in (reference, rows))
    if unknown := [name for name in ignored if name not in ours + theirs]:
        raise InputError(f"ignore names {listing(unknown)}, which is no feature; there are {listing(ours) or 'none'}")
    if lost := [name for name in ours if name not in theirs and name not in ignored]:
        message = f"the log lacks the reference's features {listing(lost)}, so their movement is not measured"
        warnings.warn(message, LeeryWarning, stacklevel=3)
    return [name for name in ours if name in theirs and name not in ignored]


def _names(names: str | Iterable[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names or ()))


def _local(time: datetime | None, clocks: tzinfo) -> datetime | None:
    return time and time.astimezone(clocks)
