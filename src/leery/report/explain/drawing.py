"""The charts of an explanation, as Vega-Lite."""

from collections.abc import Sequence
from typing import Any

from leery.explaining import Change, Explanation, Group
from leery.metrics import METRICS
from leery.report import style
from leery.report.explain.sentences import name_of
from leery.report.style import Chart

_MOST_CLASSES, _ROW = 10, 26  # and the height of each one's row, in pixels


def classes(why: Explanation, figure: str, title: str) -> Chart:
    """One `figure` of each class, then and now."""
    shown = why.classes[:_MOST_CLASSES]
    changes: list[Change] = [getattr(each, figure) for each in shown]
    columns = {end: [getattr(each.now, end) for each in changes] for end in ("low", "high")}
    columns |= {when: [getattr(each, when).value for each in changes] for when in ("then", "now")}

    def at(field: str) -> dict[str, Any]:
        return {"field": field, "type": "quantitative"} | style.share_axis(None)

    def dots(when: str, colour: str) -> dict[str, Any]:
        mark = {"type": "point", "filled": when == "now", "size": 70, "opacity": 1, "color": colour}
        return {"mark": mark, "encoding": {"x": at(when)}}

    line = {"mark": {"type": "rule", "color": style.BLUE}, "encoding": {"x": at("low"), "x2": {"field": "high"}}}
    tips = [{"field": "class"}, *({"field": field, "format": ".1%"} for field in ("then", "now", "low", "high"))]
    names = [each.name for each in shown]
    spec = style.data(**{"class": names}, **columns) | {
        "width": style.WIDTH,
        "height": _ROW * len(shown),
        "encoding": {"y": {"field": "class", "type": "nominal", "sort": names, "title": None}, "tooltip": tips},
        "layer": [line, dots("then", style.MUTED), dots("now", style.BLUE)],
    }
    return Chart(title, "A ring is the reference. A dot is now, with its 90% range.", lambda: spec)


def causes(why: Explanation) -> Chart:
    points, metric = {"field": "points", "type": "quantitative"}, METRICS[why.metric]
    unit, title = (100, f"Points of {metric.title} lost") if metric.percent else (1, f"Cost in {metric.title}")
    names = [name_of(each).capitalize() for each in why.causes]
    spec = style.data(cause=names, points=[unit * each.fall for each in why.causes]) | {
        "width": style.WIDTH,
        "height": _ROW * len(names),
        "mark": {"type": "bar", "color": style.ORANGE},
        "encoding": {
            "y": {"field": "cause", "type": "nominal", "sort": None, "title": None, "axis": {"labelLimit": 180}},
            "x": points | {"title": title},
            "tooltip": [{"field": "cause"}, points | {"format": ".3~r"}],
        },
    }
    return Chart(
        "The parts of the change", "They add up to the whole. One below 0 made up for the others.", lambda: spec
    )


def groups(found: Sequence[Group]) -> Chart:
    """Each group's share of each period's rows."""
    rows = [(f"group {at}", *each) for at, group in enumerate(found, 1) for each in group.by_period.items()]
    names, periods, shares = zip(*rows, strict=True)
    palette = dict(zip(dict.fromkeys(names), style.SERIES, strict=False))
    share, scale = {"field": "share", "type": "quantitative"}, {"domain": list(palette), "range": [*palette.values()]}
    spec = style.data(group=names, period=periods, share=shares) | {
        "width": style.WIDTH,
        "height": style.HEIGHT,
        "mark": "bar",
        "encoding": {
            "x": {"field": "period", "type": "ordinal", "sort": None, "title": None, "axis": {"labelAngle": 0}},
            "y": share | {"title": None, "axis": {"format": "%", "tickCount": 5}},
            "color": {"field": "group", "type": "nominal", "scale": scale, "legend": style.legend_for(palette)},
            "tooltip": [{"field": "group"}, {"field": "period"}, share | {"format": ".1%"}],
        },
    }
    return Chart("Groups of unfamiliar rows", "Each group's share of the period's rows.", lambda: spec)
