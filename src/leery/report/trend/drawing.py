"""A trend's charts, which all have one step along x for each period.

They are plain Vega-Lite, since building them in Altair would take longer than the whole analysis.
"""

import json
from itertools import compress
from typing import Any, TypeAlias

from leery.estimation import Limit
from leery.metrics import METRICS, Figure
from leery.report.estimate.sentences import subject
from leery.report.explain.movements import number, share
from leery.report.numbers import about, figure
from leery.report.style import (
    BLUE,
    HEIGHT,
    INK,
    MUTED,
    PURPLE,
    RED,
    RULE,
    SLATE,
    STATES,
    WIDTH,
    Chart,
    data,
    legend_for,
)
from leery.report.trend.wording import capitalised
from leery.trending import Trend
from leery.trending.records import Lead

Spec: TypeAlias = dict[str, Any]

_FEW_LABELS = 20  # with fewer, their own figure may be anywhere, and must not set the scale
_NO_FIGURE = Figure(None, None, None, "labels")
_SMALL = {"width": WIDTH, "height": HEIGHT - 70}
_LARGE = {"width": 2 * WIDTH, "height": HEIGHT + 50}


def judged(trend: Trend, limit: Limit) -> Chart:
    """What a limit is about, with all that bears on it."""
    periods, main = trend.periods, limit.of_class is None
    measured = all(period.labelled_rows == period.rows for period in periods)
    reading = "Every row has a label, so the line is exact." if measured else "The band is the 90% range."
    if main and any(0 < period.labelled_rows < period.rows for period in periods):
        reading += " Rings show what the labelled rows alone say."
    if main and any(period.labelled_rows for period in periods):
        reading += " The dotted line is what the outputs alone say."
    if any(each is not None for each in _pooled(trend, limit)):
        reading += f" Diamonds show a thin {trend.unit} taken with its neighbours, as it was judged."
    if trend.mislabelled(periods):
        reading += f" A {trend.unit} whose labels are in other units has no figure."
    if trend.limits[1:]:
        reading += f" A {trend.unit} that passed another limit has no dot and no shade."
    return Chart(f"{capitalised(subject(limit))} by {trend.unit}", reading, lambda: _judged(trend, limit))


def other_metric(trend: Trend, metric: str) -> Chart:
    usual, title = trend.reference.metrics[metric].value, METRICS[metric].title
    columns = _figures(trend, metric, [period.metrics[metric] for period in trend.periods])
    dots = _layer("circle", color=INK, opacity=1, size=_dot(trend, 12))
    layers = [*_band(), _level(usual), _line(), dots, _hover("state", title)]
    y = _metric_axis(metric, [usual, *columns["low"], *columns["high"]])
    reading = f"Dashes show the reference, at {figure(metric, usual)}."
    return Chart(capitalised(title), reading, lambda: _by_period(trend, columns, y, layers))


def feature(trend: Trend, lead: Lead) -> Chart:
    """The figure that the summary speaks of."""
    values = [None if period.too_small else value for period, value in zip(trend.periods, lead.values, strict=True)]
    shares = lead.statistic.startswith("share")
    words = ["" if value is None else share(value) if shares else number(value) for value in values]
    dots = _layer("circle", color=PURPLE, opacity=1, size=_dot(trend, 16))
    layers = [_level(lead.reference), _line(), dots, _hover("figure")]
    axis = {"tickCount": 4, "format": "~%" if shares else ",~r"}
    y = {"scale": {"zero": False, "nice": True, "padding": 5}, "axis": axis}
    reading = f"Dashes show the reference, at {share(lead.reference) if shares else number(lead.reference)}."
    columns: dict[str, list[Any]] = {"value": values, "figure": words}
    return Chart(f"{lead.feature}: {lead.statistic}", reading, lambda: _by_period(trend, columns, y, layers))


def volume(trend: Trend) -> Chart:
    columns = {"rows": [p.rows for p in trend.periods], "labelled": [p.labelled_rows for p in trend.periods]}
    bars = [
        _columns({"y": _number(field), "y2": {"datum": 0}}, color=colour)
        for field, colour in (("rows", RULE), ("labelled", BLUE))
    ]
    y, layers = {"axis": {"tickCount": 4, "format": "~s"}}, [*bars, _hover("rows", "labelled")]
    return Chart("Rows", "The blue part has labels.", lambda: _by_period(trend, columns, y, layers))


def _judged(trend: Trend, limit: Limit) -> Spec:
    metric, periods, floor = limit.metric, trend.periods, limit.scale.clip(limit.floor)
    columns = _figures(trend, metric, [period.figure(limit) for period in periods])
    columns["pooled"] = _pooled(trend, limit)
    columns["here"] = here = [not period.harmed or period.judgement.limit == limit for period in periods]
    why = {"margin": "", "errors": " (twice the errors)", "class": " (half)"}[limit.kind]
    signed = METRICS[metric].signed
    side = "below " if METRICS[metric].higher_is_better else "beyond ±" if signed else "above "
    beyond, floors = f"harm {side}{figure(metric, floor)}{why}", [floor, -floor][: 1 + signed]
    levels = {f"reference {figure(metric, limit.usual)}": MUTED, beyond: RED}
    stroke = _palette("name", levels, symbolType="stroke", symbolDash=[4, 2], symbolSize=200, orient="bottom")
    rules = _layer("rule", strokeDash=[5, 4], encoding={"stroke": stroke}, x=None)
    layers = [*_band(), rules | data(value=[limit.usual, *floors], name=[*levels, *[beyond] * signed])]

    ends = [limit.usual, *floors, *columns["low"], *columns["high"], *columns["pooled"]]
    if limit.of_class is None and any(period.labelled_rows for period in periods):
        outputs = [None if p.too_small else p.from_outputs[metric].value for p in periods]
        labels = [p.from_labels.get(metric, _NO_FIGURE).value if p.labelled_rows < p.rows else None for p in periods]
        labels = [None if trend.mislabelled([p]) else value for value, p in zip(labels, periods, strict=True)]
        columns |= {"outputs": outputs, "labels": labels}
        ends += outputs + [value for value, p in zip(labels, periods, strict=True) if p.labelled_rows >= _FEW_LABELS]
        layers.append(_layer("line", "outputs", color=SLATE, strokeWidth=1.5, strokeDash=[1.5, 3]))
        layers.append(_layer("point", "labels", color=INK, strokeWidth=1, size=_dot(trend, 34), clip=True))

    shown = {period.state for period in compress(periods, here) if not period.too_small}
    states = {state.replace("_", " "): colour for state, colour in STATES.items() if state in shown}
    dots = _layer(
        "circle", opacity=1, size=_dot(trend, 80), encoding={"fill": _palette("state", states, symbolSize=70)}
    )
    diamonds = _layer("point", "pooled", shape="diamond", color=SLATE, filled=True, opacity=1, size=_dot(trend, 50))
    layers += [_line(), diamonds, dots | _only("datum.here"), _hover("state", METRICS[metric].title, "rows")]
    return _by_period(trend, columns, _metric_axis(metric, ends), layers) | _LARGE


def _pooled(trend: Trend, limit: Limit) -> list[float | None]:
    judgements = (None if trend.mislabelled([period]) else period.judgement for period in trend.periods)
    return [j.figure.value if j and j.limit == limit and j.before + j.after else None for j in judgements]


def _figures(trend: Trend, metric: str, figures: list[Figure]) -> dict[str, list[Any]]:
    """Periods that are too small to judge, or in other units, have no figure here: it would stretch the scale."""
    hidden = (period.too_small or trend.mislabelled([period]) for period in trend.periods)
    shown = [_NO_FIGURE if off else each for off, each in zip(hidden, figures, strict=True)]
    gaps = [True, *(each.value is None for each in shown), True]
    return {
        "value": [each.value for each in shown],
        "low": [each.low for each in shown],
        "high": [each.high for each in shown],
        "alone": [before and after for before, after in zip(gaps, gaps[2:], strict=False)],
        "state": [period.state.replace("_", " ") for period in trend.periods],
        "rows": [f"{period.rows:,} ({period.labelled_rows:,} labelled)" for period in trend.periods],
        METRICS[metric].title: [about(metric, each) for each in shown],
    }


def _by_period(trend: Trend, columns: dict[str, list[Any]], y: Spec, layers: list[Spec]) -> Spec:
    """These layers, over a shade on the periods with harm. The x axis looks each name up by its position."""
    names, by_rows = [period.name for period in trend.periods], isinstance(trend.every, int)
    ticks = [f"{period.start_row:,}" for period in trend.periods] if by_rows else names
    count = {"expr": f"max(2, room / {7 * min(20, max(map(len, ticks))) + 45})"}
    x = {
        "scale": {"domain": [-0.5, len(names) - 0.5], "nice": False, "zero": False},
        "axis": {"labelExpr": f"{json.dumps(ticks)}[datum.value]", "tickCount": count, "tickMinStep": 1, "grid": False},
        "title": "first row of the period" if by_rows else None,
    }
    shades = [STATES[period.state] if period.harmed else None for period in trend.periods]
    harm = _columns({"color": {"field": "shade", "scale": None}}, opacity=0.12) | _only(
        "datum.shade && datum.here !== false"
    )
    spec = data(at=range(len(names)), period=names, shade=shades, **columns)
    spec["transform"] += [{"calculate": "datum.at - 0.5", "as": "left"}, {"calculate": "datum.at + 0.5", "as": "right"}]
    for channel, options in (("x", x), ("y", y | {"title": None})):
        uses = [layer["encoding"][channel] for layer in (harm, *layers) if channel in layer["encoding"]]
        uses[0] |= options  # layers share their scales and axes
    return spec | _SMALL | {"layer": [harm, *layers]}


def _metric_axis(metric: str, values: list[float | None]) -> Spec:
    known = [value for value in values if value is not None]
    entry, least, most = METRICS[metric], min(known), max(known)
    room = max(0.01 * (abs(most) or 1 if entry.relative else 1), 0.06 * (most - least))
    scale = {"domain": [entry.scale.clip(least - room), entry.scale.clip(most + room)], "nice": False}
    return {"scale": scale, "axis": {"tickCount": 4, "format": "~%" if entry.percent else ",.3~r"}}


def _layer(kind: str, y: str = "value", *, x: str | None = "at", encoding: Spec | None = None, **mark: Any) -> Spec:
    place = {"y": _number(y)} | ({"x": _number(x)} if x else {})
    return {"mark": {"type": kind, **mark}, "encoding": place | (encoding or {})}


def _columns(encoding: Spec, **mark: Any) -> Spec:
    """A rectangle as wide as each period."""
    return {"mark": {"type": "rect", **mark}, "encoding": {"x": _number("left"), "x2": {"field": "right"}} | encoding}


def _band() -> list[Spec]:
    """The range as an area, and as a bar in a period that has no neighbour for an area to reach."""
    look: Spec = {"color": BLUE, "opacity": 0.2, "encoding": {"y2": {"field": "high"}}}
    return [_layer("area", "low", **look), _layer("rule", "low", strokeWidth=8, **look) | _only("datum.alone")]


def _line() -> Spec:
    return _layer("line", color=INK, strokeWidth=1.5, strokeJoin="round")


def _level(value: float | None) -> Spec:
    return _layer("rule", x=None, color=MUTED, strokeDash=[5, 4]) | data(value=[value])


def _hover(*fields: str) -> Spec:
    return _columns({"tooltip": [{"field": field} for field in ("period", *fields)]}, opacity=0)


def _dot(trend: Trend, largest: int) -> Spec:
    """The area of a dot that leaves its neighbours room."""
    return {"expr": f"clamp(pow(0.7 * room / {len(trend.periods)}, 2), {largest / 8}, {largest})"}


def _palette(field: str, colours: dict[str, str], **legend: Any) -> Spec:
    scale = {"domain": list(colours), "range": list(colours.values())}
    return {"field": field, "scale": scale, "legend": legend_for(colours, **legend)}


def _number(field: str) -> Spec:
    return {"field": field, "type": "quantitative"}


def _only(condition: str) -> Spec:
    return {"transform": [{"filter": condition}]}
