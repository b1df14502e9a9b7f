"""A comparison as a page."""

import json
from typing import Any

from leery.comparing import Comparison
from leery.metrics import METRICS
from leery.report.about import About
from leery.report.compare.sentences import between, measure_of, name_of, signed, unit_of
from leery.report.compare.tables import Breakdown, breakdowns
from leery.report.estimate.drawing import error_charts
from leery.report.numbers import amount
from leery.report.page import render
from leery.report.style import GREEN, GRID, INK, MUTED, RED, SLATE, WIDTH, Chart, data

_MOST_DRAWN, _ROW = 40, 22


def html(match: Comparison, about: About | None = None) -> str:
    context = {"charts": charts(match), "breakdowns": breakdowns(match), "signed": signed, "between": between}
    return render("compare/page.html", about=about, match=match, name_of=name_of, amount=amount, **context)


def charts(match: Comparison) -> dict[str, Chart]:
    """The difference, then each breakdown's in their order, and then a regressor's errors."""
    reading = "The thick line is the 90% range, and the thin one decides. " * (match.sure_low != match.low)
    reading += "A range that lies within the grey margin means that the models are the same."
    title = f"Challenger minus champion: {measure_of(match.metric)}{unit_of(match.metric).replace(' ', ', ')}"
    found = {"difference": Chart(title, reading, lambda: _whole(match))}
    found |= {f"by {each.heading} {n}": _breakdown(each) for n, each in enumerate(breakdowns(match))}
    if match.points:
        found |= error_charts(match.points["challenger"], match.points["champion"], "challenger", before="champion")
    return found


def _whole(match: Comparison) -> dict[str, Any]:
    value = None if match.basis == "outputs" and match.low != match.high else match.difference
    spec = _ranges(match.metric, [""], [(value, match.low, match.high)], thickness=7)
    scale, colour = _scale(match.metric), _colour(match.metric, match.sure_low, match.sure_high)

    def spanning(low: float, high: float, **mark: Any) -> dict[str, Any]:
        ends = {"x": {"datum": scale * low, "type": "quantitative"}, "x2": {"datum": scale * high}}
        return {"mark": mark, "encoding": ends}

    margin = spanning(-match.margin, match.margin, type="rect", color=GRID, opacity=1)
    sure = spanning(match.sure_low, match.sure_high, type="rule", color=colour, strokeWidth=2)
    sure["encoding"]["y"] = spec["layer"][-1]["encoding"]["y"]
    return spec | {"height": 56, "layer": [margin, sure, *spec["layer"]]}


def _breakdown(shown: Breakdown) -> Chart:
    parts = shown.parts[:_MOST_DRAWN]
    figures = [(part.difference.value, part.difference.low, part.difference.high) for part in parts]
    reading = "Lines are 90% ranges. " * any(low != high for _, low, high in figures)
    reading += "Green: the challenger wins. Red: it loses."
    reading += f" The first {len(parts)} of {len(shown.parts):,} are drawn." * (len(parts) < len(shown.parts))
    names = list(map(name_of, parts))
    return Chart(f"By {shown.heading}: {shown.measure}", reading, lambda: _ranges(shown.metric, names, figures))


def _ranges(metric: str | None, names: list[str], figures: list[Any], thickness: int = 3) -> dict[str, Any]:
    """A dot on a line for each name, beside a rule at 0."""
    columns = {
        end: [None if each[at] is None else _scale(metric) * each[at] for each in figures]
        for at, end in enumerate(("value", "low", "high"))
    }
    colours = [_colour(metric, low, high) for _, low, high in figures]
    axis = {"title": None, "ticks": False, "domain": False, "labelExpr": f"{json.dumps(names)}[datum.value]"}
    x = {"type": "quantitative", "title": None, "axis": {"tickCount": 6}, "scale": {"padding": 12, "nice": False}}
    shared = {"y": {"field": "at", "type": "ordinal", "axis": axis}, "color": {"field": "colour", "scale": None}}
    line = {"x": {"field": "low", **x}, "x2": {"field": "high"}, **shared}
    dot = {"type": "circle", "size": 25 * thickness, "opacity": 1, "stroke": INK, "strokeWidth": 0.5}
    layers = [
        {"mark": {"type": "rule", "color": MUTED}, "encoding": {"x": {"datum": 0, "type": "quantitative"}}},
        {"mark": {"type": "rule", "strokeWidth": thickness}, "encoding": line},
    ]
    if any(value is not None for value in columns["value"]):
        layers.append({"mark": dot, "encoding": {"x": {"field": "value", **x}, **shared}})
    table = data(at=range(len(names)), colour=colours, **columns)
    return {**table, "width": WIDTH, "height": _ROW * len(names), "layer": layers}


def _scale(metric: str | None) -> int:
    return 100 if metric and METRICS[metric].percent else 1


def _colour(metric: str | None, low: float | None, high: float | None) -> str:
    if low is None or high is None or low <= 0 <= high:
        return SLATE
    return GREEN if (low > 0) == (metric is None or METRICS[metric].higher_is_better) else RED
