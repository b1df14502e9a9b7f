"""What a monitor can tell of its stream when asked. Nothing here changes it."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np

from leery.estimation import FEWEST_ROWS, HARMED, STATES, Counts, Estimate, Estimator, Performance
from leery.estimation.selection import Selection
from leery.labels import UNLABELLED
from leery.metrics import Figure
from leery.monitoring.episodes.events import Intake, Reason
from leery.monitoring.episodes.history import Moment
from leery.monitoring.episodes.timeline import Timeline
from leery.monitoring.fitted.yardstick import LossYardstick, Yardstick
from leery.monitoring.records import NO_TIME, Records, as_time
from leery.monitoring.tracking import Tracker
from leery.stats.arrays import Floats

_LATEST = 1000  # rows, or labels


def reason(tracker: Tracker) -> Reason:
    """The state. It is `unknown`, and not `steady`, before there are rows and while labels lean towards harm."""
    harms, standing, yardstick = tracker.harms, tracker.harms.standing, tracker.yardstick
    if standing.state == "steady" and tracker.history.steps < FEWEST_ROWS:
        return Reason(state="unknown", cause="few_rows")
    if standing.state in HARMED or yardstick is None or not harms.labels.leaning:
        return standing.reason
    first, stop = _latest_labelled(tracker, max(standing.calm_from, tracker.position.baseline_from))
    if tracker.last_judged[0] != (asked := (first, stop, tracker.window.edits)):
        tracker.last_judged = asked, _doubt(yardstick, tracker.window.between(first, stop))
    return tracker.last_judged[1] or standing.reason


def _doubt(yardstick: Yardstick, rows: Records) -> Reason | None:
    """Why these rows of the window cannot be called fine, if `leery.estimate` would not call them so."""
    found = yardstick.with_labels(rows)
    if found.gaps and found.gaps.chance_conflict:
        return Reason(state="unknown", cause="chance_conflict")
    judgement = yardstick.judge(found)
    return Reason(state="unknown", judgement=judgement) if judgement.harmed else None


def timeline(tracker: Tracker, intake: Intake) -> Timeline:
    calibration, history, position, harms = tracker.calibration, tracker.history, tracker.position, tracker.harms
    reference, config, points, (clock,) = calibration.reference, calibration.config, history.outline(), history.clock
    pace, budget = history.seconds_per_row() or reference.seconds_per_row, config.false_alarm_every
    states, figures = harms.verdicts.by_point(len(points), history.steps_per_point)
    by_metric = figures.swapaxes(0, 1).astype(np.float64)
    changes, harmful, yardstick = tracker.changes.to_date(), harms.episodes.to_date(), tracker.yardstick
    now = reason(tracker)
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
        state=now.state,
        reason=now.text,
        states=np.array(STATES)[states],
        estimates=dict(zip(harms.verdicts.metrics, by_metric, strict=True)) if yardstick else {},
        measured=tracker.tallies.measured(history.row_of, yardstick) if yardstick else (),
        labelled_rows=tracker.tallies.total,
        intake=intake,
        false_alarm_every=budget,
        false_alarm_interval=None if pace is None else timedelta(days=min(pace * budget / 86_400, timedelta.max.days)),
        tolerance=config.tolerance,
        alarm_on="harm" if tracker.on_harm else "change",
        limits=yardstick.limits if yardstick else (),
        signals=calibration.named_signals,
        reference_rows=len(reference.keys),
        reference_mean=float(reference.confidence.mean()),
        reference_metrics=dict(yardstick.estimator.reference.metrics) if yardstick else {},
        commonest=yardstick.estimator.commonest if yardstick else None,
        task=reference.task,
        rebaselines=tuple(Moment(row, as_time(time)) for row, time in position.rebaselines),
        **_details(tracker),
    )


def _details(tracker: Tracker) -> dict[str, Any]:
    """What the labels show of a regressor or of each tag, by the names of a timeline's fields."""
    yardstick, window, steps = tracker.yardstick, tracker.window, tracker.history.steps
    if not isinstance(yardstick, LossYardstick) or not window.active:
        return {}
    known = window.at(window.labelled(max(tracker.position.baseline_from, window.oldest(steps)), steps))
    if not len(known := known[~known["aside"]]):
        return {}
    estimator, latest = yardstick.estimator, yardstick.count(known[-_LATEST:])
    units = estimator.units_within(yardstick.count(known)) if tracker.calibration.reference.unit else ()
    return {"points": estimator.points(latest), "tags": estimator.by_tag(latest), "units": units}


def latest(tracker: Tracker, rows: int) -> tuple[float | None, Estimate | None]:
    history, yardstick = tracker.history, tracker.yardstick
    kept_from = tracker.position.baseline_from if isinstance(yardstick, LossYardstick) else 0  # by this estimator
    readings = history.between(max(history.steps - rows, kept_from), history.steps)
    if len(readings) == 0:
        return None, None
    confidence = None if tracker.calibration.reference.unit else float(readings["confidence"].mean())
    return confidence, yardstick.estimate(readings) if yardstick else None


def performance(tracker: Tracker) -> Performance | None:
    steps, yardstick = tracker.history.steps, tracker.yardstick
    first = max(steps - _LATEST, tracker.position.baseline_from)
    if tracker.harms.stretches.active:  # labels from one side of a change say nothing of the other
        first = max(first, min(tracker.harms.stretches.first, steps - FEWEST_ROWS))
    if yardstick is None or first == steps:
        return None
    rows = kept_since(tracker, first)
    if (rows["label"] != UNLABELLED).any():
        return yardstick.with_labels(rows)
    return yardstick.from_outputs(tracker.history.between(first, steps))


def labelled(tracker: Tracker) -> Performance | None:
    first, stop = _latest_labelled(tracker, tracker.position.baseline_from)
    if tracker.yardstick is None or first == stop:
        return None
    found = tracker.yardstick.with_labels(tracker.window.between(first, stop))
    reference = tracker.yardstick.estimator.reference

    def as_sample(figures: dict[str, Figure]) -> dict[str, Figure]:
        """These rows stand for the traffic around them, however well they are known themselves."""
        return {
            name: each.with_sampling(found.effective_rows[name], reference.scale(name))
            for name, each in figures.items()
        }

    return replace(found, metrics=as_sample(found.metrics), from_labels=as_sample(found.from_labels))


def episode_counts(tracker: Tracker) -> tuple[Estimator, Counts] | None:
    harms, history, yardstick = tracker.harms, tracker.history, tracker.yardstick
    if yardstick is None or harms.episodes.open is None:
        return None
    if tracker.window.active:
        return yardstick.estimator, yardstick.count(kept_since(tracker, harms.standing.first))
    return yardstick.estimator, yardstick.count_outputs(history.between(harms.standing.first, history.steps))


def _latest_labelled(tracker: Tracker, first: int) -> tuple[int, int]:
    """The steps from this one on among which the latest labels lie."""
    window, steps = tracker.window, tracker.history.steps
    places = window.labelled(max(first, window.oldest(steps)), steps)[-_LATEST:] if window.active else np.empty(0)
    return (int(places[0]), int(places[-1]) + 1) if len(places) else (steps, steps)


def kept_labels(tracker: Tracker) -> tuple[Records, Floats, bool]:
    rows = kept_since(tracker, 0)
    known = rows[rows["label"] != UNLABELLED]
    if tracker.yardstick is None or not len(known):
        return known, np.empty(0), False
    selection = Selection(tracker.yardstick.count(rows))
    return known, 1 + selection.weights, selection.representative


def kept_since(tracker: Tracker, first: int) -> Records:
    """The rows that the window has from this step on."""
    window, steps = tracker.window, tracker.history.steps
    return window.between(max(first, window.oldest(steps)), steps) if window.active else window.rows
