"""`trend`: from a reference and a log to a state and metrics for each period."""

import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, tzinfo
from itertools import accumulate, chain
from typing import Any

import polars as pl

from leery.config import HARM, PERIODS, READING, ModelConfig
from leery.errors import LeeryWarning, warn
from leery.estimation import Estimator, Limit, judge
from leery.estimation.assessing import no_rows
from leery.explaining import Excerpt, Explainer, faults_in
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
from leery.trending.episodes import Episode, episodes_in
from leery.trending.inquiry import Inquiry
from leery.trending.records import Period, Reference
from leery.trending.results import Trend
from leery.trending.segments import LABEL, PREDICTED, Segments, by_label, judged_together, predicted

_MARKED = 0.05  # of a period's rows, in a group of unfamiliar ones, make it changed; a feature's movement takes as many


@ModelConfig.takes(*PERIODS, "by", "ignore", *HARM, *READING)
def trend(reference: Any, log: Any, *, config: ModelConfig) -> Trend:
    """How the model has done in each period of a log, and where and why it was harmed.

    Args:
        reference: in-domain predictions with labels, as a path, a data frame or `Predictions`.
        log: later predictions in any order, with whatever labels there are. It may also come in pieces, as from
            `read_pieces`. Every other column that both have is a feature.
    """
    with _noted() as noted:
        result = _trend(reference, log, config)
    return replace(result, warnings=tuple(noted)) if noted else result


def _trend(reference: Any, log: Any, config: ModelConfig) -> Trend:
    also = columns_named(config.every, [column for column in config.by if column not in (LABEL, PREDICTED)])
    reference, log = open_inputs(reference, log, config, features=True, embeddings=True, also=also)
    estimator = Estimator.fit(reference, methods=False)
    warn_about_labels(reference)
    limits = config.rule.limits(estimator)
    numbering = Periods(log, reference, config)
    pieces, zone = numbering.walk(), numbering.zone
    first = next(pieces)
    features = [name for name in shared_features(reference, first[0], config.ignore) if name != numbering.cut.every]
    for column in also:
        column_of(first[0], column, "by")  # refuses a column that the log lacks, before any work is done
    counted = _Counted(reference, estimator, features, config)
    for rows, numbers, places in chain([first], pieces):
        counted.add(rows, numbers, places)

    slots = [replace(slot, start=_local(slot.start, zone), end=_local(slot.end, zone)) for slot in numbering.in_order()]
    explainer, faults, groups = Explainer(reference, estimator, features), faults_in(counted.features, slots), None
    if reference.embeddings is not None and first[0].embeddings is None:
        warn("the reference has embeddings and the log has none, so unfamiliar rows are not looked for")
    elif reference.embeddings is not None:
        groups = explainer.groups(counted.excerpt, [slot for slot in slots if slot.number >= 0])
    marked = {name for fault in faults for name in fault.periods}
    marked |= {name for group in groups or () for name, share in group.by_period.items() if share >= _MARKED}
    periods, episodes, limits = counted.judged(slots, limits, marked)
    times = times_of(reference)
    extent = Extent.of(midnights(times, zone) if are_dates(times) else times)
    found = Trend(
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
        faults=faults,
        groups=groups,
        episodes=episodes,
        periods=periods,
    )
    return Inquiry(reference, explainer, counted.whole, counted.features, counted.excerpt, slots).into(found)


class _Counted:
    """All that is kept of a log's rows: counts for the metrics, the movements and the segments, and an excerpt."""

    def __init__(self, reference: Predictions, estimator: Estimator, features: list[str], config: ModelConfig) -> None:
        order, theirs = order_of(reference), pl.DataFrame(reference.features)
        self.whole, self.excerpt, self._config = Tally(estimator), Excerpt(), config
        self.outputs = Movements(_outputs(reference), order)
        self.features = Movements(theirs.select(pl.selectors.by_name(features)), order)
        self.segments = [Segments(column, reference, estimator) for column in config.by if column != LABEL]

    def add(self, rows: Predictions, period: Ints, places: Ints) -> None:
        outputs = bare(rows, places)
        self.whole.add(outputs, period)
        self.outputs.add(_outputs(rows), period)
        self.features.add(rows.features, period)
        self.excerpt.add(rows, period, places)
        for segments in self.segments:
            segments.add(outputs, segments.values_of(rows), period)

    def judged(
        self, slots: list[Slot], limits: Sequence[Limit], marked: Collection[str]
    ) -> tuple[tuple[Period, ...], tuple[Episode, ...], tuple[Limit, ...]]:
        """The periods, the episodes, and the main limit with any other that some period has passed.

        The periods whose names are `marked` have changed, whether or not a feature or an output has moved.
        """
        order, rule = [slot.number for slot in slots], self._config.rule
        assessed, outputs, features = self.whole.assess(order), self.outputs.ranked(), self.features.ranked()
        performances = [assessed.get(number) or no_rows() for number in order]
        followed = [each for column in self.segments for each in column.finish(rule, order)]
        followed += by_label(self.whole, performances, rule, order) if LABEL in self._config.by else ()
        segments, episodes = judged_together(followed, slots)
        moved = (any(each.moved for each in outputs[number] + features[number]) for number in order)
        changed = [slot.name in marked or has_moved for slot, has_moved in zip(slots, moved, strict=True)]
        judgements = judge(performances, limits, changed=changed)
        passed = {limits[0], *(each.limit for each in judgements if each.harmed)}
        shown = tuple(limit for limit in limits if limit in passed)
        starts = list(accumulate((each.rows for each in performances), initial=0))
        periods = tuple(
            Period(
                name=slot.name,
                start_row=starts[at],
                rows=performance.rows,
                start=slot.start,
                end=slot.end,
                labelled_rows=performance.labelled_rows,
                judgement=judgements[at],
                metrics=performance.metrics,
                class_recall={str(limit.of_class): performance.reading(limit)[0] for limit in shown[1:]},
                from_outputs=performance.from_outputs,
                from_labels=performance.from_labels,
                unspoken=performance.unspoken,
                outputs=outputs[slot.number],
                features=features[slot.number],
                segments=tuple(segments[at]),
            )
            for at, (slot, performance) in enumerate(zip(slots, performances, strict=True))
        )
        if conflicts := [each for each in performances if each.gaps and each.gaps.chance_conflict]:
            warn(f"in {len(conflicts):,} of the periods: {conflicts[-1].unspoken}")
        whole = episodes_in(dict(enumerate(periods)), performances, limits[0], slots, self.whole)
        return periods, (*whole, *episodes), shown


@contextmanager
def _noted() -> Iterator[list[str]]:
    """The words of leery's warnings, once the block has ended. All warnings are then given as usual."""
    noted: list[str] = []
    try:
        with warnings.catch_warnings(record=True, action="always", category=LeeryWarning) as caught:
            yield noted
    finally:
        noted += dict.fromkeys(str(each.message) for each in caught if issubclass(each.category, LeeryWarning))
        for each in caught:
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)


def _outputs(rows: Predictions) -> pl.DataFrame:
    return pl.DataFrame({"confidence": rows.confidence, "predicted class": predicted(rows)})


def _local(time: datetime | None, zone: tzinfo) -> datetime | None:
    return time and time.astimezone(zone)
