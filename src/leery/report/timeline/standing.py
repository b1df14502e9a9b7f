"""A served model in a few words, for the overview and the notices."""

from datetime import timedelta

import numpy as np

from leery.estimation import HARMED, STATES
from leery.monitoring import Timeline
from leery.report.numbers import figure
from leery.report.project.standing import Spark, Standing
from leery.report.timeline import text

SECONDS_OF_SILENCE = 900  # at the least, as on the live page and in the rule LeerySilent
_MOST_DRAWN = 60


def standing_of(
    name: str, timeline: Timeline, *, silence: float | None, silent_after_days: float | None = None
) -> Standing:
    """`silence` is the seconds since its last row. By default it counts from twice a pause that it has often had."""
    state, usual_pause = timeline.state, np.sort([0, 0, 0, *timeline.gap])[-3]
    episodes = timeline.harms if state in HARMED else timeline.changes
    since = [text.moment(it.since_time) if it.since_time else f"row {it.since:,}" for it in episodes if it.end is None]
    allowed = 86_400 * silent_after_days if silent_after_days else max(SECONDS_OF_SILENCE, 2 * usual_pause)
    quiet = timedelta(seconds=silence) if silence and silence > allowed else None
    return Standing(
        name=name,
        state=state,
        headline=_headline(timeline),
        since="".join(since),
        advice=text.advice(timeline) or "",
        silence=f"No row has come for {text.duration(quiet)}." if quiet else "",
        spark=_spark(timeline) if timeline.limits and len(timeline.row) else None,
    )


def _headline(timeline: Timeline) -> str:
    """The reason for harm may be older than the labels that the chart ends on."""
    if timeline.rows == timeline.skipped:
        return text.headline(timeline)
    if timeline.state == "hurt" and timeline.measured:
        limit, latest = timeline.limits[0], timeline.measured[-1]
        found = latest.metrics.get(limit.metric)
        if found and found.value is not None and limit.fall(found.value) < limit.margin:
            value = f"{text.metric_name(limit.metric)} is {figure(limit.metric, found.value)}"
            return f"{timeline.reason} On the latest {latest.labels:,}, {value}, which does not yet show a recovery."
    return timeline.reason


def _spark(timeline: Timeline) -> Spark:
    """Each stretch at its worst point, and then the present state. Labels that show harm are drawn, and not outputs."""
    limit = timeline.limits[0]
    metric, figures = limit.metric, timeline.estimates[limit.metric].copy()
    for group in timeline.measured:
        if found := group.metrics.get(metric):
            first, last = timeline.row.searchsorted([group.first_row, group.last_row])
            hurt = first + np.flatnonzero(timeline.states[first : last + 1] == "hurt")
            figures[hurt] = found.value, found.low, found.high
    severity = np.array([STATES.index(state) if state != "unknown" else -1 for state in timeline.states])
    stretches = np.array_split(np.arange(len(figures)), min(len(figures), _MOST_DRAWN))
    points = [max(stretch[::-1], key=lambda point: severity[point]) for stretch in stretches[:-1]] + [-1]
    states = [*timeline.states[points[:-1]].tolist(), timeline.state]
    drawn = [None if np.isnan(each).any() else each.tolist() for each in figures[points]]
    return Spark(
        metric=metric,
        values=tuple(each and each[0] for each in drawn),
        states=tuple(states),
        usual=limit.usual,
        floor=limit.floor,
        ranges=tuple(each and (each[1], each[2]) for each in drawn),
    )
