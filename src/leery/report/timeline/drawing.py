"""A timeline's charts, one above the other on one axis: the model's metrics, its confidence, and the evidence.

They are written as plain Vega-Lite, since the live page asks for them every few seconds and Altair is slow to build.
"""

from functools import partial
from typing import Any, TypeAlias

import numpy as np

from leery.metrics import METRICS
from leery.monitoring import WINDOW, Timeline
from leery.report.estimate.drawing import error_charts
from leery.report.style import INK, MUTED, PAPER, PURPLE, RED, STATES, Chart, data, legend_for
from leery.report.timeline import text
from leery.report.timeline.axis import Axis
from leery.stats.arrays import Floats

Spec: TypeAlias = dict[str, Any]

_WIDTH, _LEADING_HEIGHT = 930, 220
_STRETCH = {"field": "stretch", "type": "nominal"}
_AXIS_WIDTH = 58  # the same for all charts, so that they line up
_SHADES = {"changed": STATES["changed"], "at risk": STATES["at_risk"], "hurt": STATES["hurt"], "no rows": MUTED}
_LEVELS = {"regression": "Prediction", "multilabel": "Confidence in the least sure tag"}
_MOST_NUMBERS = 10  # of episodes across the chart, which is as many as fit on a phone
_TICKS = {
    **dict.fromkeys(["hours", "minutes"], "%H:%M"),
    **dict.fromkeys(["date", "week"], "%b %-d"),
    **dict.fromkeys(["month", "quarter"], "%b"),
    "seconds": "%H:%M:%S",
    "milliseconds": "%H:%M:%S.%L",
}


def charts(timeline: Timeline) -> dict[str, Chart]:
    """`trailing` and `evidence` once there are rows. Metrics come first, once there is an episode or a label."""
    if not len(timeline.row):
        return {}
    axis = Axis.of(timeline)
    found: dict[str, Chart] = {}
    eventful = timeline.changes or timeline.harms or timeline.measured
    for name in text.metrics_shown(timeline) if eventful else []:
        title = text.metric_title(name, timeline.positive)
        found[name] = Chart(title, _reading(timeline, name), partial(_metric, axis, name, leads=not found))
    found["trailing"] = Chart(
        _LEVELS.get(timeline.task.kind, "Confidence"),
        f"The mean of the last {WINDOW} rows, which an episode may leave as it was. {_dashes(timeline)}",
        partial(_trailing, axis, leads=not found),
    )
    found["evidence"] = Chart(
        "Evidence of a change",
        "Unchanged traffic reaches each height at most about once in that many rows. At the top, a change is declared.",
        partial(_evidence, axis),
    )
    return found | (error_charts(timeline.points, when="latest labels") if timeline.points else {})


def _reading(timeline: Timeline, name: str) -> str:
    words = "The line is the monitor's estimate, and the band is its 90% range."
    if any(name in group.metrics for group in timeline.measured):
        words += " Each dot is what a group of labels showed."
    beyond = "Outside" if METRICS[name].signed else "Below" if METRICS[name].higher_is_better else "Above"
    return f"{words} {_dashes(timeline)}" + f" {beyond} the red ones is harm." * bool(_floors(timeline, name))


def _floors(timeline: Timeline, name: str) -> list[float]:
    """Of the limit that a metric's chart is about, if there is one."""
    limits = (
        limit for limit in timeline.limits if limit.metric == name and limit.of_class in (None, timeline.positive)
    )
    floors = [limit.scale.clip(limit.floor) for limit in limits][:1]
    return floors + [-floor for floor in floors if METRICS[name].signed]


def _dashes(timeline: Timeline) -> str:
    if timeline.rebaselines:
        return "Upright dots mark a rebaseline, and the grey dashes are the present reference."
    return "The grey dashes are the reference."


def _metric(axis: Axis, name: str, *, leads: bool) -> Spec:
    timeline, y = axis.timeline, _y({"zero": False}, format="%" if METRICS[name].percent else ",~r")
    usual = timeline.reference_metrics[name].value or 0.0
    layers = [
        *_curve(axis, y, name, *timeline.estimates[name].T),
        _level(usual, y),
        *(_level(floor, y, RED) for floor in _floors(timeline, name)),
        *_measurements(axis, y, name),
    ]
    return _shaded(axis, layers, height=130, leads=leads)


def _trailing(axis: Axis, *, leads: bool) -> Spec:
    timeline, name = axis.timeline, "prediction" if axis.timeline.task.kind == "regression" else "confidence"
    y = _y({"zero": False, "padding": 8}, format=".4~%" if name == "confidence" else ",~r")
    curve = _curve(axis, y, name, timeline.trailing, timeline.trailing_low, timeline.trailing_high)
    return _shaded(axis, [*curve, _level(timeline.reference_mean, y)], height=150, leads=leads)


def _evidence(axis: Axis) -> Spec:
    """Drawn as the budget at which each point would have been an alarm."""
    budget = axis.timeline.false_alarm_every
    ticks = [*(10**power for power in range(1, 9) if 3 * 10**power < budget), budget]
    label = "'1 in ' + replace(format(datum.value, '.2~s'), 'G', 'B')"
    scale = {"type": "log", "domain": [10, budget], "nice": False}
    y = _y(scale, values=ticks, labelExpr=label, labelOverlap=False, tickCount=100)
    points = _points(axis, value=np.maximum(axis.timeline.evidence * budget, 10).round(1))
    line = _layer({"type": "line", "color": INK, "strokeWidth": 1}, x=_x(axis), y=y, detail=_STRETCH)
    return _shaded(axis, [_level(budget, y), points | line], height=110, leads=False)


def _shaded(axis: Axis, layers: list[Spec], *, height: int, leads: bool) -> Spec:
    """A whole chart. The one that `leads` is taller, and has the legend and the episodes' numbers."""
    layers = [*_shading(axis, legend=leads), *layers, *_rebaselines(axis), *(_numbers(axis) if leads else [])]
    return {"layer": layers, "width": _WIDTH, "height": _LEADING_HEIGHT if leads else height}


def _points(axis: Axis, **columns: Any) -> Spec:
    """Data with a row for each of the timeline's points. A line breaks where `stretch` changes, at each gap."""
    return data(at=axis.points.round(), stretch=np.cumsum(axis.after_gap), **columns)


def _curve(axis: Axis, y: Spec, name: str, value: Floats, low: Floats, high: Floats) -> list[Spec]:
    points = _points(axis, row=axis.timeline.row, value=value, low=low, high=high)
    tooltip = [_tip(name), {"field": "row", "type": "quantitative", "format": ","}]
    if axis.is_time:
        points["transform"].append({"calculate": "utcFormat(datum.at, '%Y-%m-%d %H:%M:%S UTC')", "as": "time"})
        tooltip.append({"field": "time", "type": "nominal"})
    band = _layer({"type": "area", "color": PURPLE, "opacity": 0.2}, y=y | {"field": "low"}, y2={"field": "high"})
    line = _layer({"type": "line", "color": PURPLE, "strokeWidth": 1.4, "strokeCap": "round"}, y=y, tooltip=tooltip)
    return [points | {"layer": [band, line], "encoding": {"x": _x(axis), "detail": _STRETCH}}]


def _measurements(axis: Axis, y: Spec, name: str) -> list[Spec]:
    groups = [group for group in axis.timeline.measured if name in group.metrics]
    if not groups:
        return []
    columns = data(
        at=[axis.place((group.first_row + group.last_row) // 2, None) for group in groups],
        labels=[group.labels for group in groups],
        **{part: [getattr(group.metrics[name], part) for group in groups] for part in ("value", "low", "high")},
    )
    bars = _layer({"type": "rule", "color": INK, "opacity": 0.6}, y=y | {"field": "low"}, y2={"field": "high"})
    dots = _layer({"type": "circle", "color": INK, "opacity": 1, "size": 22}, y=y)
    tooltip = [_tip(name), {"field": "labels", "type": "quantitative"}]
    return [columns | {"layer": [bars, dots], "encoding": {"x": _x(axis), "tooltip": tooltip}}]


def _shading(axis: Axis, *, legend: bool) -> list[Spec]:
    """Changes, harm over them, and the gaps over both. The outline keeps a short episode visible in a long stream."""
    timeline = axis.timeline
    groups = [
        [(*axis.span(episode), "changed", episode.detail) for episode in timeline.changes],
        [
            (*axis.span(episode), text.state(episode.worst), episode.detail)
            for episode in timeline.harms
            if not episode.withdrawn
        ],
        [(*gap, "no rows", "No rows came.") for gap in axis.gaps],
    ]
    seen = [name for name in _SHADES if any(span[2] == name for spans in groups for span in spans)]
    shade = {
        "field": "shade",
        "type": "nominal",
        "scale": {"domain": seen, "range": [_SHADES[name] for name in seen]},
        "legend": legend_for(seen, symbolType="square", symbolOpacity=0.5, offset=20) if legend else None,
    }
    box = {"x": _x(axis), "x2": {"field": "until"}, "tooltip": {"field": "detail", "type": "nominal"}}
    blank = _layer({"type": "rect", "color": PAPER, "opacity": 0.8}, **box)  # or the colours beneath would mix in
    tinted = {"type": "rect", "fillOpacity": 0.18, "strokeOpacity": 0.5, "strokeWidth": 0.7}
    layers: list[Spec] = []
    for spans in filter(None, groups):
        at, until, shades, details = zip(*spans, strict=True)
        boxes = [blank] * bool(layers) + [_layer(tinted, **box, fill=shade, stroke=shade)]
        layers.append(data(at=at, until=until, shade=shades, detail=details) | {"layer": boxes})
    return layers


def _rebaselines(axis: Axis) -> list[Spec]:
    places = [axis.place(*moment) for moment in axis.timeline.rebaselines]
    rules = _layer({"type": "rule", "color": INK, "strokeDash": [2, 2]}, x=_x(axis))
    return [data(at=places) | rules] if places else []


def _numbers(axis: Axis) -> list[Spec]:
    """Episodes' numbers above their middles, the worst first, as far as there is room."""
    middles: dict[int, float] = {}
    for episode in text.worst_first(each for each in axis.timeline.episodes if not each.withdrawn):
        middle = sum(axis.span(episode)) / 2
        if all(abs(middle - other) > (axis.end - axis.start) / _MOST_NUMBERS for other in middles.values()):
            middles[episode.number] = middle
    mark = {"type": "text", "y": 0, "dy": -7, "fontSize": 11, "fontWeight": 600}
    numbers = _layer(mark, x=_x(axis), text={"field": "number", "type": "nominal"})
    return [data(at=middles.values(), number=middles) | numbers] if middles else []


def _level(value: float, y: Spec, colour: str = MUTED) -> Spec:
    return data(value=[value]) | _layer({"type": "rule", "color": colour, "strokeDash": [5, 4]}, y=y)


def _layer(mark: Spec, **encoding: Any) -> Spec:
    return {"mark": mark, "encoding": encoding}


def _x(axis: Axis) -> Spec:
    ticks = {"grid": False, "tickCount": {"expr": f"min(room / 100, {axis.timeline.rows})"}}
    scale = {"domainMin": axis.start, "domainMax": axis.end, "nice": False}
    if axis.is_time:
        kind = {"type": "temporal", "title": "time (UTC)", "scale": scale | {"type": "utc"}}
    else:
        kind = {"type": "quantitative", "title": "row", "scale": scale}
    return {"field": "at", **kind, "axis": ticks | {"format": _TICKS if axis.is_time else ",d"}}


def _y(scale: Spec, **axis: Any) -> Spec:
    axis = {"tickCount": 5, "minExtent": _AXIS_WIDTH, "maxExtent": _AXIS_WIDTH} | axis
    return {"field": "value", "type": "quantitative", "title": None, "scale": scale, "axis": axis}


def _tip(name: str) -> Spec:
    percent = METRICS[name].percent if name in METRICS else name == "confidence"
    return {"field": "value", "type": "quantitative", "format": ".1%" if percent else ",.3~r", "title": name}
