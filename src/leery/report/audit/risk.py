"""The risk–coverage curves of the guard and of confidence alone."""

from functools import partial
from typing import Any

import altair as alt

from leery.auditing.guard_results import RiskCoverage
from leery.report.style import GREEN, HEIGHT, PURPLE, WIDTH, Chart, colours, share_axis, table

_SCORES = {"confidence alone": PURPLE, "guard": GREEN}
_THICKNESS = {"expr": "datum.score == 'guard' ? 1.8 : 4"}  # so that both show where they coincide
_READING = "Rows are accepted from the best score down, so the lower line lets fewer errors through."


def in_domain(curves: RiskCoverage) -> Chart:
    return Chart("Risk and coverage in the reference", _READING, partial(_curves, curves))


def mixed(curves: RiskCoverage) -> Chart:
    reading = f"Half the rows are the reference's, and half come evenly from the labelled sets and sweeps. {_READING}"
    return Chart("Risk and coverage when half the rows are shifted", reading, partial(_curves, curves))


def _curves(curves: RiskCoverage) -> Any:
    highest = max(*curves.guard, *curves.confidence, 0.001)
    scale, axis = alt.Scale(domain=[0, highest], nice=True), alt.Axis(format=".2~%", tickCount=4)
    shares = [alt.Tooltip(f"{field}:Q", format=".1%") for field in ("coverage", "risk")]
    return (
        table(coverage=curves.coverage, **dict(zip(_SCORES, (curves.confidence, curves.guard), strict=True)))
        .transform_fold(list(_SCORES), as_=["score", "risk"])
        .mark_line(strokeWidth=_THICKNESS)
        .encode(
            alt.X("coverage:Q", **share_axis("share of rows accepted")),
            alt.Y("risk:Q", title="errors among them", scale=scale, axis=axis),
            colours("score", _SCORES),
            tooltip=["score:N", *shares],
        )
        .properties(width=WIDTH, height=HEIGHT)
    )
