"""What a monitor can tell of its stream when asked. Nothing here changes it."""

from dataclasses import replace
from datetime import timedelta

import numpy as np

from leery.estimation import FEWEST_ROWS, METRICS, Estimate, Performance
from leery.metrics import Figure
from leery.monitoring.episodes.events import STATES
from leery.monitoring.episodes.history import Moment
from leery.monitoring.episodes.timeline import Measured, Timeline
from leery.monitoring.records import NO_TIME, Records, as_time
from leery.monitoring.tracking import Tracker
from leery.predictions.labels import UNLABELLED
from leery.stats.intervals import wilson

_LATEST = 1000  # rows, or labels


def timeline(tracker: Tracker) -> Timeline:
    calibration, history, position, harms = tracker.calibration, tracker.history, tracker.position, tracker.harms
    reference, settings, points, (clock,) = (
        calibration.reference,
        calibration.settings,
        history.outline(),
        history.clock,
    )
    pace, budget = history.seconds_per_row() or reference.seconds_per_row, settings.false_alarm_every
    states, figures = harms.verdicts.by_point(len(points), history.steps_per_point)
    changes, harmful, yardstick = tracker.changes.to_date(), harms.episodes.to_date(), tracker.yardstick
    return Timeline(
        rows=position.rows,
        skipped=position.skipped,
        episodes=harmful if tracker.on_harm else changes,
        changes=changes,
        harms=harmful,
        row=points["row"],
        time=points["time"].astype("datetime64[us]"),
        start_time=points["start_time"].astype("datetime64[us]"),
        gap=points["gap"] / 1e6,
        first_time=None if clock["latest"] == NO_TIME else as_time(clock["earliest"]),
        last_time=as_time(clock["latest"]),
        trailing=points["mean"],
        trailing_low=points["low"],
        trailing_high=points["high"],
        evidence=np.minimum(points["wealth"] / budget, 1),
        state=harms.standing.state,
        reason=harms.standing.reason,
        states=np.array(STATES)[states],
        estimates=dict(zip(METRICS, figures.swapaxes(0, 1).astype(np.float64), strict=True)) if yardstick else {},
        measured=Measured.from_tallies(tracker.tallies.parts),
        labelled_rows=int(tracker.tallies.parts["labels"].sum()),
        false_alarm_every=budget,
        false_alarm_interval=None if pace is None else timedelta(days=min(pace * budget / 86_400, timedelta.max.days)),
        tolerance=settings.tolerance,
        alarm_on=settings.alarm_on,
        metric=settings.metric,
        margin=settings.margin,
        signals=calibration.signals,
        reference_rows=len(reference.keys),
        reference_confidence=float(reference.confidence.mean()),
        reference_metrics=dict(yardstick.estimator.reference_metrics) if yardstick else {},
        positive=reference.form.positive,
        rebaselines=tuple(Moment(row, as_time(time)) for row, time in position.rebaselines),
    )


def latest(tracker: Tracker, rows: int) -> tuple[float | None, Estimate | None]:
    readings = tracker.history.between(tracker.history.steps - rows, tracker.history.steps)
    if len(readings) == 0:
        return None, None
    return float(readings["confidence"].mean()), tracker.yardstick.estimate(readings) if tracker.yardstick else None


def performance(tracker: Tracker) -> Performance | None:
    steps, yardstick = tracker.history.steps, tracker.yardstick
    first = max(steps - _LATEST, tracker.position.baseline_from)
    if tracker.harms.stretches.active:  # labels from one side of a change say nothing of the other
        first = max(first, min(tracker.harms.stretches.first, steps - FEWEST_ROWS))
    if yardstick is None or first == steps:
        return None
    rows = _kept_since(tracker, first)
    if (rows["label"] != UNLABELLED).any():
        return yardstick.with_labels(rows)
    return yardstick.from_outputs(tracker.history.between(first, steps))


def labelled(tracker: Tracker) -> Performance | None:
    rows = _kept_since(tracker, tracker.position.baseline_from)
    places = np.flatnonzero(rows["label"] != UNLABELLED)[-_LATEST:]
    if tracker.yardstick is None or len(places) == 0:
        return None
    found = tracker.yardstick.with_labels(rows[places[0] : places[-1] + 1])
    if found.labelled_rows < found.rows:
        return found
    # The figures are exact for these rows, but the rows stand for the traffic around them.
    sampled = {name: _as_sample(metric, found.effective_rows[name]) for name, metric in found.metrics.items()}
    return replace(found, metrics=sampled, from_labels=sampled)


def _as_sample(metric: Figure, rows: float) -> Figure:
    return metric if metric.value is None or not rows else Figure(metric.value, *wilson(metric.value, rows), "labels")


def _kept_since(tracker: Tracker, first: int) -> Records:
    window, steps = tracker.window, tracker.history.steps
    return window.between(max(first, window.oldest(steps)), steps) if window.active else window.rows
