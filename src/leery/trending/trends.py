"""`trend`: from a reference and a log to a state and metrics for each period."""

import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, tzinfo
from itertools import accumulate, chain
from typing import Any

import polars as pl

from leery.config import HARM, PERIODS, READING, ModelConfig
from leery.errors import InputError, LeeryWarning, listing, warn
from leery.estimation import Limit, judge
from leery.explaining import Explainer, faults_in
from leery.explaining.faults import label_faults
from leery.inputs import open_log, open_reference
from leery.periods import Periods, Slot
from leery.periods.logs import Extent, Log, are_dates, midnights, times_of
from leery.predictions import Predictions
from leery.predictions.doubts import warn_about_labels
from leery.trending.counting import Counted, columns_for
from leery.trending.episodes import Episode, episodes_in
from leery.trending.inquiry import Inquiry
from leery.trending.records import Period, Reference
from leery.trending.results import Trend
from leery.trending.segments import LABEL, by_label, judged_together

_MARKED = 0.05  # of a period's rows, in a group of unfamiliar ones, make it changed; a feature's movement takes as many


@ModelConfig.takes(*PERIODS, "by", "ignore", *HARM, *READING)
def trend(reference: Any, log: Any, *, config: ModelConfig) -> Trend:
    """How the model has done in each period of a log, and where and why it was harmed.

    Args:
        reference: in-domain predictions with labels, as a path, a data frame or `Predictions`.
        log: later predictions in any order, with whatever labels there are. It may also come in pieces, as from
            `read_pieces`. Every other column that both have is a feature.
    """
    with noted() as warned:
        reference, log = open_for_trend(reference, log, config)
        counted, numbering = counted_whole(reference, log, config)
        result = concluded(counted, numbering)
    return replace(result, warnings=tuple(warned)) if warned else result


def open_for_trend(reference: Any, log: Any, config: ModelConfig) -> tuple[Predictions, Log]:
    """With the columns that periods and segments go by, and the features: those that `config` lists, or else all."""
    reference = open_reference(reference, config, beside={"log": log}, features=True, embeddings=True, labelled=True)
    also, theirs = columns_for(config), pl.DataFrame(reference.features)
    if not isinstance(config.features, bool):
        if unknown := [name for name in config.features if name not in theirs]:
            raise InputError(f"features names {listing(unknown)}, but the reference has {listing(theirs.columns)}")
        kept = [column for column in theirs if column.name in (*config.features, *also)]
        reference = reference.with_columns(features=pl.DataFrame(kept) if kept else None)
    warn_about_labels(reference)
    embeddings = reference.embeddings is not None
    return reference, open_log(log, config, like=reference, features=True, embeddings=embeddings, also=also)


def counted_whole(reference: Predictions, log: Log, config: ModelConfig) -> tuple[Counted, Periods]:
    """In one walk through the log."""
    numbering = Periods(log, reference, config)
    pieces = numbering.walk()
    counted = Counted(reference, (first := next(pieces))[0], config)
    for rows, numbers, places in chain([first], pieces):
        counted.add(rows, numbers, places)
    return counted, numbering


def concluded(counted: Counted, numbering: Periods) -> Trend:
    """From the sums of a whole log."""
    reference, estimator, zone = counted.reference, counted.whole.estimator, numbering.zone
    slots = [replace(slot, start=_local(slot.start, zone), end=_local(slot.end, zone)) for slot in numbering.in_order()]
    explainer = Explainer(reference, estimator, counted.names)
    faults = label_faults(counted.whole, slots) + faults_in(counted.features, slots)
    groups = (
        explainer.groups(counted.excerpt, [slot for slot in slots if slot.number >= 0]) if counted.embedded else None
    )
    marked = {name for fault in faults for name in fault.periods}
    marked |= {name for group in groups or () for name, share in group.by_period.items() if share >= _MARKED}
    periods, episodes, limits = _judged(counted, slots, marked)
    times, logged = times_of(reference), numbering.extent
    extent = Extent.of(midnights(times, zone) if are_dates(times) else times)
    found = Trend(
        task=reference.task.kind,
        metric=limits[0].metric,
        margin=round(limits[0].margin, 12),
        limits=limits,
        every=numbering.cut.every,
        unit=numbering.cut.unit,
        start=_local(logged.first, zone),
        end=_local(logged.last, zone),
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
    kept = counted.whole, counted.features, counted.excerpt
    return Inquiry(reference, explainer, *kept, slots, counted.config.costs).into(found)


def _judged(
    counted: Counted, slots: list[Slot], marked: Collection[str]
) -> tuple[tuple[Period, ...], tuple[Episode, ...], tuple[Limit, ...]]:
    """The periods, the episodes, and the main limit with any other that some period has passed.

    The periods whose names are `marked` have changed, whether or not a feature or an output has moved.
    """
    order, rule, limits = [slot.number for slot in slots], counted.config.rule, counted.limits
    assessed, outputs, features = counted.whole.assess(order), counted.outputs.ranked(), counted.features.ranked()
    performances = [assessed.get(number) or counted.whole.estimator.no_rows for number in order]
    followed = [each for column in counted.segments for each in column.finish(rule, order)]
    followed += by_label(counted.whole, performances, rule, order) if LABEL in counted.config.by else ()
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
    whole = episodes_in(dict(enumerate(periods)), performances, limits[0], slots, counted.whole)
    return periods, (*whole, *episodes), shown


@contextmanager
def noted(*, quiet: bool = False) -> Iterator[list[str]]:
    """The words of leery's warnings, once the block has ended. Unless `quiet`, all warnings are then given as usual."""
    words: list[str] = []
    try:
        with warnings.catch_warnings(record=True, action="always", category=LeeryWarning) as caught:
            yield words
    finally:
        words += dict.fromkeys(str(each.message) for each in caught if issubclass(each.category, LeeryWarning))
        for each in () if quiet else caught:
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)


def _local(time: datetime | None, zone: tzinfo) -> datetime | None:
    return time and time.astimezone(zone)
