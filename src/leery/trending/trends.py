"""`trend`: from a reference and a log to a state and metrics for each period."""

from collections.abc import Iterable, Sequence
from datetime import datetime, tzinfo
from itertools import accumulate, chain
from typing import Any

import polars as pl

from leery.config import HARM, PERIODS, READING, ModelConfig
from leery.errors import warn
from leery.estimation import Estimator, HarmRule, Limit, judge
from leery.estimation.assessing import no_rows
from leery.explaining.movements import Movements
from leery.explaining.variation import order_of
from leery.inputs import open_inputs
from leery.periods.columns import column_of, shared_features
from leery.periods.cuts import Slot, columns_named
from leery.periods.logs import Extent, are_dates, midnights, times_of
from leery.periods.tallies import Periods, Tally, bare
from leery.predictions import Predictions
from leery.predictions.doubts import warn_about_labels
from leery.stats.arrays import Ints
from leery.trending.episodes import episodes_in
from leery.trending.records import Period, Reference
from leery.trending.results import Trend
from leery.trending.segments import Segments, judged_together


@ModelConfig.takes(*PERIODS, "by", "ignore", *HARM, *READING)
def trend(reference: Any, log: Any, *, config: ModelConfig) -> Trend:
    """How the model has done in each period of a log, which features moved, and which segments are hurt.

    Args:
        reference: in-domain predictions with labels, as a path, a data frame or `Predictions`.
        log: later predictions in any order, with whatever labels there are. It may also come in pieces, as from
            `read_pieces`. Every other column that both have is a feature.
    """
    reference, log = open_inputs(reference, log, config, features=True, also=columns_named(config.every, config.by))
    estimator = Estimator.fit(reference, methods=False)
    warn_about_labels(reference)
    limits = config.rule.limits(estimator)
    numbering = Periods(log, reference, config)
    pieces, zone = numbering.walk(), numbering.zone
    first = next(pieces)
    features = [name for name in shared_features(reference, first[0], config.ignore) if name != numbering.cut.every]
    for column in config.by:
        column_of(first[0], column, "by")  # refuses a column that the log lacks, before any work is done
    counted = _Counted(reference, estimator, features, config.by)
    for rows, numbers, places in chain([first], pieces):
        counted.add(rows, numbers, places)

    periods, limits = counted.judged(numbering.in_order(), config.rule, limits, zone)
    times = times_of(reference)
    extent = Extent.of(midnights(times, zone) if are_dates(times) else times)
    return Trend(
        metric=limits[0].metric,
        margin=round(limits[0].margin, 12),
        limits=limits,
        every=numbering.cut.every,
        unit=numbering.cut.unit,
        start=_local(numbering.extent.first, zone),
        end=_local(numbering.extent.last, zone),
        zone=str(zone),
        reference=Reference(
            rows=len(reference),
            start=_local(extent.first, zone),
            end=_local(extent.last, zone),
            metrics=estimator.reference.metrics,
            commonest=estimator.commonest,
        ),
        left_out=numbering.left_out,
        repeated_rows=numbering.repeated_rows,
        labels=numbering.labels,
        episodes=tuple(episodes_in(periods, limits[0])),
        periods=periods,
    )


class _Counted:
    """All that is kept of a log's rows: counts for the metrics, for the movements and for the segments."""

    def __init__(self, reference: Predictions, estimator: Estimator, features: list[str], by: Iterable[str]) -> None:
        order, theirs = order_of(reference), pl.DataFrame(reference.features)
        self.whole = Tally(estimator)
        self.outputs = Movements(_outputs(reference), order)
        self.features = Movements(theirs.select(pl.selectors.by_name(features)), order)
        self.segments = [Segments(column, reference, estimator) for column in by]

    def add(self, rows: Predictions, period: Ints, places: Ints) -> None:
        outputs = bare(rows, places)
        self.whole.add(outputs, period)
        self.outputs.add(_outputs(rows), period)
        self.features.add(rows.features, period)
        for segments in self.segments:
            segments.add(outputs, column_of(rows, segments.column, "by"), period)

    def judged(
        self, slots: list[Slot], rule: HarmRule, limits: Sequence[Limit], zone: tzinfo
    ) -> tuple[tuple[Period, ...], tuple[Limit, ...]]:
        """The periods, and the main limit with any other that some of them have passed."""
        order = [slot.number for slot in slots]
        assessed, segments = self.whole.assess(order), judged_together(self.segments, rule, order)
        outputs, features = self.outputs.ranked(), self.features.ranked()
        performances = [assessed.get(number) or no_rows() for number in order]
        changed = [any(each.moved for each in outputs[number] + features[number]) for number in order]
        judgements = judge(performances, limits, changed=changed)
        passed = {limits[0], *(each.limit for each in judgements if each.harmed)}
        shown = tuple(limit for limit in limits if limit in passed)
        starts = accumulate((each.rows for each in performances), initial=0)
        periods = tuple(
            Period(
                name=slot.name,
                start_row=start_row,
                rows=performance.rows,
                start=_local(slot.start, zone),
                end=_local(slot.end, zone),
                labelled_rows=performance.labelled_rows,
                judgement=judgement,
                metrics=performance.metrics,
                class_recall={str(limit.of_class): performance.reading(limit)[0] for limit in shown[1:]},
                from_outputs=performance.from_outputs,
                from_labels=performance.from_labels,
                unspoken=performance.unspoken,
                outputs=outputs[slot.number],
                features=features[slot.number],
                segments=tuple(segments[slot.number]),
            )
            for slot, performance, judgement, start_row in zip(slots, performances, judgements, starts, strict=False)
        )
        if conflicts := [each for each in performances if each.gaps and each.gaps.chance_conflict]:
            warn(f"in {len(conflicts):,} of the periods: {conflicts[-1].unspoken}")
        return periods, shown


def _outputs(rows: Predictions) -> pl.DataFrame:
    predicted = pl.Series(rows.classes).gather(rows.predicted_index)
    return pl.DataFrame({"confidence": rows.confidence, "predicted class": predicted})


def _local(time: datetime | None, zone: tzinfo) -> datetime | None:
    return time and time.astimezone(zone)
