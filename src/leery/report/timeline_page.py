"""A monitor's timeline as a page: three charts over the same rows, and a table of episodes."""

from functools import partial
from typing import Any

import altair as alt
import numpy as np

from leery.monitoring import Timeline
from leery.monitoring.records import WINDOW
from leery.report import timeline_text
from leery.report.page import render
from leery.report.style import BLUE, GREEN, INK, MUTED, ORANGE, PURPLE, RED, Chart, table

_WIDTH = 980
_SHADES = {"confidence": RED, "spread": ORANGE, "classes": BLUE}
_SHADING = 0.15
_AXIS_WIDTH = 58  # the same for all charts, so that their rows line up


def html(timeline: Timeline) -> str:
    return render("timeline.html", timeline=timeline, charts=charts(timeline), text=timeline_text)


def charts(timeline: Timeline) -> dict[str, Chart]:
    """`trailing` and `evidence` once there are rows, and `accuracy` once an episode has an estimate."""
    found = {}
    if len(timeline.row):
        found["trailing"] = Chart(
            "Confidence, and the episodes",
            f"The line is the study's alarm: the mean confidence of the last {WINDOW} rows. The dashed one is the "
            "reference's mean. Shading is an episode, which may leave the line as it was.",
            partial(_trailing, timeline),
        )
        found["evidence"] = Chart(
            "Evidence of a change",
            "An episode starts when this reaches the top. It keeps returning there while the change lasts.",
            partial(_evidence, timeline),
        )
    if any(episode.estimate for episode in timeline.episodes):
        found["accuracy"] = Chart(
            "Estimated accuracy in each episode",
            "Without labels, with a 90% range that is empirical under shift. The dashed line is the reference's.",
            partial(_accuracy, timeline),
        )
    return found


def _trailing(timeline: Timeline) -> Any:
    y = _y("trailing", alt.Scale(zero=False, padding=8), format=".4~%")
    points = table(
        row=timeline.row,
        time=np.char.replace(np.datetime_as_string(timeline.time, "s"), "NaT", "").tolist(),
        trailing=timeline.trailing.tolist(),
        low=timeline.trailing_low.tolist(),
        high=timeline.trailing_high.tolist(),
    ).encode(_rows(timeline))
    tooltip = [alt.Tooltip("row:Q", format=","), alt.Tooltip("trailing:Q", format=".2%", title="confidence")]
    if not np.isnat(timeline.time).all():
        tooltip.append(alt.Tooltip("time:N", title="time (UTC)"))
    return alt.layer(
        *_episodes(timeline),
        points.mark_area(color=PURPLE, opacity=0.25).encode(y.field("low"), alt.Y2("high:Q")),
        _level(timeline.reference_confidence, y),
        points.mark_line(color=PURPLE, strokeWidth=1.4).encode(y, tooltip=tooltip),
    ).properties(width=_WIDTH, height=220)


def _evidence(timeline: Timeline) -> Any:
    """Drawn as the budget at which each point would have been an alarm."""
    budget = timeline.false_alarm_every
    scale, ticks = alt.Scale(type="log", domain=[1, budget], nice=False), [10**power for power in range(10)]
    y = _y("worth", scale, values=ticks, labelExpr="'1 in ' + replace(format(datum.value, '~s'), 'G', 'B')")
    worth = np.maximum(timeline.evidence * budget, 1).round(1).tolist()
    line = table(row=timeline.row, worth=worth).mark_line(color=INK, strokeWidth=1).encode(_rows(timeline), y)
    return alt.layer(*_episodes(timeline, legend=False), line).properties(width=_WIDTH, height=120)


def _accuracy(timeline: Timeline) -> Any:
    known = [(episode, episode.estimate) for episode in timeline.episodes if episode.estimate]
    y = _y("accuracy", alt.Scale(domain=[0, 1]), format="%")
    shares = [alt.Tooltip(f"{name}:Q", format=".1%") for name in ("accuracy", "low", "high")]
    spans = table(
        episode=[episode.number for episode, _ in known],
        row=[episode.since for episode, _ in known],
        until=[episode.until or timeline.rows for episode, _ in known],
        accuracy=[guess.accuracy for _, guess in known],
        low=[guess.low for _, guess in known],
        high=[guess.high for _, guess in known],
    ).encode(_rows(timeline), alt.X2("until:Q"), tooltip=["episode:Q", *shares])
    return alt.layer(
        spans.mark_rect(color=GREEN, fillOpacity=0.25, stroke=GREEN, strokeOpacity=0.4).encode(
            y.field("low"), alt.Y2("high:Q")
        ),
        spans.mark_rule(color=GREEN, strokeWidth=3, strokeCap="square").encode(y),
        _level(known[0][1].reference_accuracy, y),
    ).properties(width=_WIDTH, height=150)


def _episodes(timeline: Timeline, *, legend: bool = True) -> list[Any]:
    """Shading from each onset to its return. The outline keeps a short episode visible in a long stream."""
    episodes = timeline.episodes
    if not episodes:
        return []
    palette = {signal: shade for signal, shade in _SHADES.items() if any(each.signal == signal for each in episodes)}
    scale = alt.Scale(domain=list(palette), range=list(palette.values()))
    spans = table(
        episode=[episode.number for episode in episodes],
        row=[episode.since for episode in episodes],
        until=[episode.until or timeline.rows for episode in episodes],
        signal=[episode.signal for episode in episodes],
        detail=[episode.detail for episode in episodes],
    )
    return [
        spans.mark_rect(fillOpacity=_SHADING, stroke=MUTED, strokeOpacity=0.5, strokeWidth=0.7).encode(
            _rows(timeline),
            alt.X2("until:Q"),
            alt.Fill(
                "signal:N", scale=scale, legend=alt.Legend(symbolType="square", symbolOpacity=0.4) if legend else None
            ),
            tooltip=["episode:Q", "detail:N"],
        )
    ]


def _rows(timeline: Timeline) -> alt.X:
    scale = alt.Scale(domain=[0, timeline.rows], nice=False)
    return alt.X("row:Q", title="row", scale=scale, axis=alt.Axis(tickCount=8, grid=False, format=",d"))


def _y(field: str, scale: alt.Scale, **axis: Any) -> alt.Y:
    axis |= {"minExtent": _AXIS_WIDTH, "maxExtent": _AXIS_WIDTH}
    return alt.Y(field=field, type="quantitative", title=None, scale=scale, axis=alt.Axis(tickCount=5, **axis))


def _level(value: float, y: alt.Y) -> Any:
    return table(level=[value]).mark_rule(color=MUTED, strokeDash=[5, 4]).encode(y.field("level"))
