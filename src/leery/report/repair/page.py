"""A replayed repair as a page."""

from typing import Any

import altair as alt

from leery.metrics import METRICS
from leery.repairing import RepairRecord, Replay
from leery.report import style
from leery.report.about import About
from leery.report.estimate.drawing import error_charts
from leery.report.page import render
from leery.report.repair.sentences import TONES
from leery.report.repair.text import HEADINGS, cells
from leery.report.style import Chart

_LINES = {"without repair": style.ORANGE, "with repair": style.BLUE}
_INTERVALS = {"fixed on the reference": style.ORANGE, "with repair": style.BLUE}
_MOST_TAGS = 15


def charts(replay: Replay) -> dict[str, Chart]:
    record, name = replay.record, METRICS[replay.record.metric].title
    if not any(period.effect for period in record.periods):
        return {}
    reading = f"Both lines are from each {record.unit}'s own labels. Dashes show the reference, without repair."
    effects = [period.effect for period in record.periods]
    values = [[each and each.raw for each in effects], [each and each.repaired for each in effects]]
    found = {
        "metric": Chart(
            f"{name[0].upper()}{name[1:]} by {record.unit}",
            reading,
            lambda: _lines(record, _LINES, values, record.reference, _axis(record.metric)),
        ),
        "gain": Chart("What the repair gained", "Above zero is better. Bars are 90% ranges.", lambda: _gain(record)),
    }
    if interval := record.interval:
        intervals = [period.interval for period in record.periods]
        held = [[each and each.fixed for each in intervals], [each and each.held for each in intervals]]
        found["interval"] = Chart(
            "Labels that the interval held",
            f"Dashes show the aim, {interval.aim:.0%}. With few labels, a {record.unit} strays from it by chance.",
            lambda: _lines(record, _INTERVALS, held, interval.aim, _axis("coverage")),
        )
    if record.tags:
        shown = f" These are the {_MOST_TAGS} that it changed most." * (len(record.tags) > _MOST_TAGS)
        found["tags"] = Chart("F1 by tag", f"On the recent labels.{shown}", lambda: _tags(record))
    if replay.points:
        found |= error_charts(replay.points[1], replay.points[0], when="with repair", before="without repair")
    return found


def html(replay: Replay, about: About | None = None) -> str:
    context = {"record": replay.record, "tone": TONES[replay.record.verdict], "headings": HEADINGS, "cells": cells}
    return render("repair/page.html", about=about, charts=charts(replay), **context)


def _lines(record: RepairRecord, names: dict[str, str], values: list[Any], dashes: float | None, axis: Any) -> Any:
    rows = _by_period(record, **dict(zip(names, values, strict=True))).transform_fold(list(names))
    y = alt.Y("value:Q", title=None, scale=alt.Scale(zero=False), axis=axis)
    tips = ["period:N", *(alt.Tooltip(f"{name}:Q", format=",.3~r") for name in names)]
    lines = rows.mark_line(point={"size": 14}).encode(y=y, color=style.colours("key", names), tooltip=tips)
    usual = style.table(value=[dashes]).mark_rule(color=style.MUTED, strokeDash=[5, 4]).encode(y=y)
    return (usual + lines).properties(width=2 * style.WIDTH, height=style.HEIGHT + 50)


def _tags(record: RepairRecord) -> Any:
    tags = sorted(record.tags, key=lambda tag: -abs((tag.repaired or 0) - (tag.raw or 0)))[:_MOST_TAGS]
    names, values = [tag.name for tag in tags], [[tag.raw for tag in tags], [tag.repaired for tag in tags]]
    rows = style.table(tag=names, **dict(zip(_LINES, values, strict=True))).transform_fold(list(_LINES))
    x = alt.X("value:Q", title=None, scale=alt.Scale(domain=[0, 1]), axis=alt.Axis(tickCount=5))
    y, side = alt.Y("tag:N", title=None, scale=alt.Scale(domain=names)), alt.YOffset("key:N", sort=list(_LINES))
    tips = ["tag:N", *(alt.Tooltip(f"{name}:Q", format=".3f") for name in _LINES)]
    bars = rows.mark_bar().encode(x=x, y=y, yOffset=side, color=style.colours("key", _LINES), tooltip=tips)
    return bars.properties(width=2 * style.WIDTH, height=26 * len(tags))


def _gain(record: RepairRecord) -> Any:
    gains = [period.effect and period.effect.gain for period in record.periods]
    ends = {end: [each and getattr(each, end) for each in gains] for end in ("value", "low", "high")}
    rows = _by_period(record, **ends).encode(
        tooltip=["period:N", *(alt.Tooltip(f"{end}:Q", format=",.3~r") for end in ends)]
    )
    y = alt.Y("value:Q", title=None, axis=_axis(record.metric, "+"))
    bars = rows.mark_rule(color=style.BLUE, opacity=0.45, strokeWidth=2).encode(y="low:Q", y2="high:Q")
    zero = style.table(value=[0]).mark_rule(color=style.MUTED).encode(y=y)
    dots = rows.mark_circle(color=style.BLUE, opacity=1, size=24).encode(y=y)
    return (zero + bars + dots).properties(width=2 * style.WIDTH, height=style.HEIGHT - 40)


def _by_period(record: RepairRecord, **columns: Any) -> Any:
    names = [period.name for period in record.periods]
    axis = alt.Axis(labelAngle=0, ticks=False, labelPadding=6)
    x = alt.X("period:O", title=None, scale=alt.Scale(type="point", domain=names), axis=axis)
    return style.table(period=names, **columns).encode(x=x)


def _axis(metric: str, sign: str = "") -> Any:
    return alt.Axis(format=sign + ("~%" if METRICS[metric].percent else ",~r"), tickCount=5, minExtent=40)
