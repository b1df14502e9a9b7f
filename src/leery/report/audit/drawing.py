"""The audit's charts."""

from functools import partial
from typing import Any

import altair as alt

from leery.auditing.results import Audit, Figures, ReferenceResult, ShiftedResult, SweepResult
from leery.auditing.views import Histogram, Trace
from leery.report.style import (
    BLUE,
    GREEN,
    HEIGHT,
    INK,
    MUTED,
    ORANGE,
    PAPER,
    PURPLE,
    SERIES,
    WIDTH,
    Chart,
    colours,
    share_axis,
    spread_axis,
    table,
)
from leery.stats.arrays import Range

_SETS = {"reference": BLUE, "shifted": ORANGE}
_LINES = {"confidence": PURPLE, "accuracy": INK}
_SHADES = {"shifted rows": ORANGE, "rebound": "#e0525b", "plateau": "#d9b50d"}
_SHADING = 0.16
_JOINED_FROM = 10
_LOG_ODDS = "log(clamp(datum.value, 0.001, 0.99999) / (1 - clamp(datum.value, 0.001, 0.99999)))"


def overview(result: Audit) -> Chart:
    return Chart(
        "Accuracy against confidence",
        "Each line follows a sweep away from home; diamonds are real sets. On the dashed diagonal confidence is "
        "honest, and the lower right corner is sure and wrong.",
        partial(_overview, result),
    )


def density(name: str, shifted: ShiftedResult) -> Chart:
    return Chart(
        f"Confidence at home and on {name}",
        f"Drawn at temperature {shifted.density.temperature:g}. Where the two shapes overlap, no cut on confidence "
        "can tell the rows apart.",
        partial(_histogram, shifted.density.linear, share_axis),
        partial(_histogram, shifted.density.log_odds, spread_axis),
    )


def stream(name: str, shifted: ShiftedResult) -> Chart:
    draw = partial(_trace, shifted.stream.trace, "row", {"shifted rows": shifted.stream.away})
    return Chart(
        f"A stream that switches to {name}",
        f"Means of the last {shifted.stream.trace.window} rows. A fair confidence would dip as far as accuracy does.",
        partial(draw, spread=False),
        partial(draw, spread=True),
    )


def sweep(name: str, swept: SweepResult) -> Chart:
    draw = partial(_trace, swept.trace, "level", {"rebound": swept.rebounds, "plateau": swept.plateaus})
    return Chart(
        f"Along the sweep {name}",
        f"Means of the last {swept.trace.window:,} rows, from untouched inputs to fully degraded ones. The gap "
        "between the lines is the damage that confidence hides.",
        partial(draw, spread=False),
        partial(draw, spread=True),
    )


def recall(name: str, reference: ReferenceResult, shifted: ShiftedResult) -> Chart:
    some = "" if len(shifted.weakest) == len(shifted.recall) else f" These {len(shifted.weakest)} lost most."
    return Chart(
        f"Recall per class on {name}",
        f"The share of each class that the model finds, with 90% intervals.{some}",
        partial(_recall, reference, shifted),
    )


def reliability(name: str, figures: Figures) -> Chart:
    return Chart(
        f"Reliability on {name}",
        f"Below the diagonal is overconfident. Size shows rows; the line joins bins of {_JOINED_FROM} or more.",
        partial(_reliability, figures),
    )


def _overview(result: Audit) -> Any:
    position = alt.X("confidence:Q", **share_axis("mean confidence")), alt.Y("accuracy:Q", **share_axis("accuracy"))
    figures = [alt.Tooltip(f"{field}:Q", format=".1%") for field in ("confidence", "accuracy")]
    palette = {name: SERIES[i % len(SERIES)] for i, name in enumerate(result.sweeps)}
    paths = [
        table(name=[name] * len(s.levels), level=s.levels, confidence=s.confidence, accuracy=s.accuracy)
        .mark_line(strokeWidth=1.6, point={"size": 14})
        .encode(*position, colours("name", palette), order="level:Q", tooltip=["name:N", "level:Q", *figures])
        for name, s in result.sweeps.items()
    ]
    sets: list[tuple[str, Figures]] = [("reference", result.reference), *result.shifted.items()]
    real = table(
        name=[name for name, _ in sets],
        confidence=[part.confidence for _, part in sets],
        accuracy=[part.accuracy for _, part in sets],
        colour=[INK] + [ORANGE] * len(result.shifted),
    ).encode(*position, tooltip=["name:N", *figures])
    diamonds = real.mark_point(shape="diamond", size=150, opacity=1, stroke=PAPER).encode(
        alt.Fill("colour:N", scale=None)
    )
    names = real.mark_text(align="right", dx=-10, dy=-7, fontWeight=600, color=INK, limit=140).encode(text="name:N")
    return alt.layer(_diagonal(), *paths, diamonds, names).properties(width=WIDTH, height=330)


def _histogram(bins: Histogram, axis: Any) -> Any:
    return (
        table(start=bins.edges[:-1], end=bins.edges[1:], reference=bins.home, shifted=bins.away)
        .transform_fold(list(_SETS), as_=["set", "share"])
        .mark_rect(opacity=0.6)
        .encode(
            alt.X("start:Q", **axis("confidence")),
            alt.X2("end:Q"),
            alt.Y("share:Q", title="share of rows", axis=alt.Axis(format="%", tickCount=4)),
            colours("set", _SETS),
            y2=alt.datum(0),
            tooltip=["set:N", alt.Tooltip("share:Q", format=".1%")],
        )
        .properties(width=WIDTH, height=HEIGHT)
    )


def _trace(trace: Trace, along: str, shaded: dict[str, tuple[Range, ...]], *, spread: bool) -> Any:
    x = alt.X("position:Q", title=along, scale=alt.Scale(nice=False), axis=alt.Axis(tickCount=6, grid=False))
    drawn = {"confidence": _LINES["confidence"]} if spread else _LINES  # an accuracy of 100% has no log-odds
    lines = (
        table(position=trace.position, confidence=trace.confidence, accuracy=trace.accuracy)
        .transform_fold(list(drawn), as_=["line", "value"])
        .transform_calculate(height=_LOG_ODDS if spread else "datum.value")
        .mark_line(strokeWidth=1.8)
        .encode(
            x,
            alt.Y("height:Q", **(spread_axis if spread else share_axis)(None)),
            colours("line", drawn),
            tooltip=[alt.Tooltip("position:Q", title=along), "line:N", alt.Tooltip("value:Q", format=".2%")],
        )
    )
    palette = {kind: _SHADES[kind] for kind, stretches in shaded.items() if stretches}
    legend = alt.Legend(symbolOpacity=2 * _SHADING)
    fill = alt.Fill("kind:N", scale=alt.Scale(domain=list(palette), range=list(palette.values())), legend=legend)
    shades = [
        table(kind=[kind] * len(where), position=[start for start, _ in where], end=[end for _, end in where])
        .mark_rect(opacity=_SHADING)
        .encode(x, alt.X2("end:Q"), fill)
        for kind, where in shaded.items()
        if where
    ]
    return alt.layer(*shades, lines).properties(width=WIDTH, height=HEIGHT)


def _recall(reference: ReferenceResult, shifted: ShiftedResult) -> Any:
    y = alt.Y("name:N", title=None, scale=alt.Scale(domain=list(shifted.weakest)), axis=alt.Axis(grid=True))
    layers = []
    for which, figures in zip(_SETS, (reference, shifted), strict=True):
        found = [figures.recall[name] for name in shifted.weakest]
        base = table(
            name=shifted.weakest,
            set=[which] * len(found),
            rows=[one.rows for one in found],
            recall=[one.recall for one in found],
            low=[one.recall_range[0] for one in found],
            high=[one.recall_range[1] for one in found],
        ).encode(y, colours("set", _SETS), tooltip=["name:N", "set:N", alt.Tooltip("recall:Q", format=".1%"), "rows:Q"])
        layers.append(base.mark_rule(strokeWidth=2).encode(alt.X("low:Q", **share_axis("recall")), alt.X2("high:Q")))
        layers.append(base.mark_circle(size=55, opacity=1).encode(alt.X("recall:Q", **share_axis("recall"))))
    return alt.layer(*layers).properties(width=WIDTH, height=max(70, 19 * len(shifted.weakest)))


def _reliability(figures: Figures) -> Any:
    stages = {"as given": figures.reliability, "at the reference's temperature": figures.scaled}
    curves = {f"{stage} (ECE {curve.ece:.3f})": curve for stage, curve in stages.items() if curve}
    colour = colours("stage", dict(zip(curves, (PURPLE, GREEN), strict=False)))
    size = alt.Size("rows:Q", legend=None, scale=alt.Scale(type="sqrt", range=[8, 220]))
    layers = [_diagonal()]
    for stage, curve in curves.items():
        base = table(
            stage=[stage] * len(curve.rows), rows=curve.rows, confidence=curve.confidence, accuracy=curve.accuracy
        ).encode(
            alt.X("confidence:Q", **share_axis("confidence")), alt.Y("accuracy:Q", **share_axis("accuracy")), colour
        )
        tooltip = ["rows:Q", alt.Tooltip("confidence:Q", format=".1%"), alt.Tooltip("accuracy:Q", format=".1%")]
        line = base.transform_filter(f"datum.rows >= {_JOINED_FROM}").mark_line(strokeWidth=1.2)
        layers += [line, base.mark_circle(opacity=0.8).encode(size, tooltip=tooltip)]
    return alt.layer(*layers).properties(width=WIDTH, height=HEIGHT)


def _diagonal() -> Any:
    line = table(confidence=[0, 1], accuracy=[0, 1]).mark_line(color=MUTED, strokeDash=[4, 4], strokeWidth=1)
    return line.encode(x="confidence:Q", y="accuracy:Q")
