"""A monitor's timeline as a page: three charts over the same rows, and a table of episodes."""

import json
from functools import partial
from typing import Any

import altair as alt
import numpy as np

from leery.monitoring import RECENT_ROWS, WINDOW, Timeline
from leery.report import timeline_text
from leery.report.page import render
from leery.report.style import BLUE, INK, MUTED, ORANGE, PURPLE, RED, Chart, table

_WIDTH = 930
_SHADES = {"confidence": RED, "spread": ORANGE, "classes": BLUE}
_MOST_NUMBERS = 30  # of episodes, across the chart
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
            f"The line is the usual alarm, the mean confidence of the last {WINDOW} rows. Episodes are shaded, "
            "and may leave that line as it was.",
            partial(_trailing, timeline),
        )
        found["evidence"] = Chart(
            "Evidence of a change",
            "Unchanged traffic reaches each height at most about once in that many rows. The top is an alarm.",
            partial(_evidence, timeline),
        )
    if any(episode.estimate for episode in timeline.episodes):
        found["accuracy"] = Chart(
            "Estimated accuracy in each episode",
            f"Without labels, from each episode's latest {RECENT_ROWS:,} rows at most. The box is a 90% range, "
            "which is empirical under shift.",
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
        *_episodes(timeline, _rows(timeline)),
        points.mark_area(color=PURPLE, opacity=0.25).encode(y.field("low"), alt.Y2("high:Q")),
        points.mark_line(color=PURPLE, strokeWidth=1.4).encode(y, tooltip=tooltip),
        *_level(timeline.reference_confidence, y, "reference"),
        *_numbers(timeline),
    ).properties(width=_WIDTH, height=220)


def _evidence(timeline: Timeline) -> Any:
    """Drawn as the budget at which each point would have been an alarm."""
    budget = timeline.false_alarm_every
    scale = alt.Scale(type="log", domain=[10, budget], nice=False)
    ticks = [*(10**power for power in range(1, 9) if 3 * 10**power < budget), budget]
    label = "'1 in ' + replace(format(datum.value, '.2~s'), 'G', 'B')"
    y = _y("worth", scale, values=ticks, labelExpr=label, labelOverlap=False, tickCount=100)
    worth = np.maximum(timeline.evidence * budget, 10).round(1).tolist()
    x = _times(timeline)
    line = table(row=timeline.row, worth=worth).mark_line(color=INK, strokeWidth=1).encode(x, y)
    layers = *_episodes(timeline, x, legend=False), *_level(budget, y, ""), line
    return alt.layer(*layers).properties(width=_WIDTH, height=130)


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
        signal=[episode.signal for episode, _ in known],
    ).encode(_rows(timeline), alt.X2("until:Q"), tooltip=["episode:Q", *shares])
    shade: dict[str, Any] = {"scale": _shades(timeline), "legend": None}
    return alt.layer(
        spans.mark_rect(fillOpacity=0.25, strokeOpacity=0.5, strokeWidth=0.7).encode(
            y.field("low"), alt.Y2("high:Q"), alt.Fill("signal:N", **shade), alt.Stroke("signal:N", **shade)
        ),
        spans.mark_rule(strokeWidth=3, strokeCap="square").encode(y, alt.Stroke("signal:N", **shade)),
        *_level(known[0][1].reference_accuracy, y, "reference"),
    ).properties(width=_WIDTH, height=150)


def _episodes(timeline: Timeline, x: alt.X, *, legend: bool = True) -> list[Any]:
    """Shading from each onset to its return. The outline keeps a short episode visible in a long stream."""
    episodes = timeline.episodes
    if not episodes:
        return []
    key = alt.Legend(symbolType="square", symbolOpacity=0.4, offset=20) if legend else None
    spans = table(
        episode=[episode.number for episode in episodes],
        row=[episode.since for episode in episodes],
        until=[episode.until or timeline.rows for episode in episodes],
        signal=[episode.signal for episode in episodes],
        detail=[episode.detail for episode in episodes],
    )
    return [
        spans.mark_rect(fillOpacity=_SHADING, strokeOpacity=0.5, strokeWidth=0.7).encode(
            x,
            alt.X2("until:Q"),
            alt.Fill("signal:N", scale=_shades(timeline), legend=key),
            alt.Stroke("signal:N", scale=_shades(timeline), legend=None),
            tooltip=["episode:Q", "detail:N"],
        )
    ]


def _shades(timeline: Timeline) -> alt.Scale:
    seen = [signal for signal in _SHADES if any(episode.signal == signal for episode in timeline.episodes)]
    return alt.Scale(domain=seen, range=[_SHADES[signal] for signal in seen])


def _numbers(timeline: Timeline) -> list[Any]:
    """Each episode's number above its middle, as far as there is room."""
    middles: dict[int, float] = {}
    for episode in timeline.episodes:
        middle = (episode.since + (episode.until or timeline.rows)) / 2
        if middle - max(middles.values(), default=-np.inf) > timeline.rows / _MOST_NUMBERS:
            middles[episode.number] = middle
    numbers = table(row=middles.values(), number=middles).mark_text(y=0, dy=-7, color=INK, fontSize=11, fontWeight=600)
    return [numbers.encode(_rows(timeline), text="number:N")] if middles else []


def _rows(timeline: Timeline) -> alt.X:
    return _x(timeline, "row", tickCount=min(8, timeline.rows), format=",d")


def _times(timeline: Timeline) -> alt.X:
    """The same scale as `_rows`, with the times of a few of the points as its labels, if they have any."""
    (timed,) = np.nonzero(~np.isnat(timeline.time))
    if len(timed) == 0:
        return _rows(timeline)
    shown = np.unique(timed[(np.linspace(0.1, 0.9, 5) * len(timed)).astype(int)])
    labels = {
        int(timeline.row[at]): str(np.datetime_as_string(timeline.time[at], "s")).replace("T", " ") for at in shown
    }
    return _x(timeline, "time (UTC)", values=list(labels), labelExpr=f"{json.dumps(labels)}[datum.value]")


def _x(timeline: Timeline, title: str, **axis: Any) -> alt.X:
    scale = alt.Scale(domain=[0, timeline.rows], nice=False)
    return alt.X("row:Q", title=title, scale=scale, axis=alt.Axis(grid=False, labelFlush=True, **axis))


def _y(field: str, scale: alt.Scale, **axis: Any) -> alt.Y:
    axis = {"tickCount": 5, "minExtent": _AXIS_WIDTH, "maxExtent": _AXIS_WIDTH} | axis
    return alt.Y(field=field, type="quantitative", title=None, scale=scale, axis=alt.Axis(**axis))


def _level(value: float, y: alt.Y, name: str) -> list[Any]:
    """A dashed line, named in a margin that is as wide in every chart."""
    level = table(level=[value]).encode(y.field("level"))
    return [
        level.mark_rule(color=MUTED, strokeDash=[5, 4]),
        level.mark_text(text=name, x=_WIDTH, dx=6, align="left", color=MUTED, fontSize=11),
        level.mark_point(x=_WIDTH + _AXIS_WIDTH, opacity=0),
    ]
