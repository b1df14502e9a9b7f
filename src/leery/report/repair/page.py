"""A replayed repair as a page."""

from typing import Any

import altair as alt

from leery.repairing import RepairRecord, Replay
from leery.report import style
from leery.report.about import About
from leery.report.page import render
from leery.report.repair.sentences import TONES, in_percent, title
from leery.report.repair.text import HEADINGS, cells
from leery.report.style import Chart

_LINES = {"without repair": style.ORANGE, "with repair": style.BLUE}


def charts(replay: Replay) -> dict[str, Chart]:
    record, name = replay.record, title(replay.record.metric).removeprefix("the ")
    if not any(period.effect for period in record.periods):
        return {}
    reading = f"Both lines are from each {record.unit}'s own labels. Dashes show the reference, without repair."
    return {
        "metric": Chart(f"{name[0].upper()}{name[1:]} by {record.unit}", reading, lambda: _metric(record)),
        "gain": Chart("What the repair gained", "Above zero is better. Bars are 90% ranges.", lambda: _gain(record)),
    }


def html(replay: Replay, about: About | None = None) -> str:
    context = {"record": replay.record, "tone": TONES[replay.record.verdict], "headings": HEADINGS, "cells": cells}
    return render("repair/page.html", about=about, charts=charts(replay), **context)


def _metric(record: RepairRecord) -> Any:
    effects = [period.effect for period in record.periods]
    values = [[each and each.raw for each in effects], [each and each.repaired for each in effects]]
    rows = _by_period(record, **dict(zip(_LINES, values, strict=True))).transform_fold(list(_LINES))
    y = alt.Y("value:Q", title=None, scale=alt.Scale(zero=False), axis=_axis(record))
    tips = ["period:N", *(alt.Tooltip(f"{name}:Q", format=".3f") for name in _LINES)]
    lines = rows.mark_line(point={"size": 14}).encode(y=y, color=style.colours("key", _LINES), tooltip=tips)
    usual = style.table(value=[record.reference]).mark_rule(color=style.MUTED, strokeDash=[5, 4]).encode(y=y)
    return (usual + lines).properties(width=2 * style.WIDTH, height=style.HEIGHT + 50)


def _gain(record: RepairRecord) -> Any:
    gains = [period.effect and period.effect.gain for period in record.periods]
    ends = {end: [each and getattr(each, end) for each in gains] for end in ("value", "low", "high")}
    rows = _by_period(record, **ends).encode(
        tooltip=["period:N", *(alt.Tooltip(f"{end}:Q", format=".3f") for end in ends)]
    )
    y = alt.Y("value:Q", title=None, axis=_axis(record, "+"))
    bars = rows.mark_rule(color=style.BLUE, opacity=0.45, strokeWidth=2).encode(y="low:Q", y2="high:Q")
    zero = style.table(value=[0]).mark_rule(color=style.MUTED).encode(y=y)
    dots = rows.mark_circle(color=style.BLUE, opacity=1, size=24).encode(y=y)
    return (zero + bars + dots).properties(width=2 * style.WIDTH, height=style.HEIGHT - 40)


def _by_period(record: RepairRecord, **columns: Any) -> Any:
    names = [period.name for period in record.periods]
    axis = alt.Axis(labelAngle=0, ticks=False, labelPadding=6)
    x = alt.X("period:O", title=None, scale=alt.Scale(type="point", domain=names), axis=axis)
    return style.table(period=names, **columns).encode(x=x)


def _axis(record: RepairRecord, sign: str = "") -> Any:
    return alt.Axis(format=sign + ("~%" if in_percent(record.metric) else "~r"), tickCount=5, minExtent=40)
