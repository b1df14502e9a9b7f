"""The charts of one shifted set or sweep."""

from functools import partial
from typing import Any

import altair as alt
import numpy as np
from scipy.special import logit

from leery.auditing.results import Figures, ReferenceResult, ShiftedResult, SweepResult
from leery.auditing.views import STREAM_WINDOW, WIDEST_LOG_ODDS, Histogram, Stream, Views
from leery.report.numbers import percent
from leery.report.style import (
    BLUE,
    GREEN,
    HEIGHT,
    INK,
    MUTED,
    OLIVE,
    ORANGE,
    PURPLE,
    RED,
    WIDTH,
    Chart,
    colours,
    legend_for,
    share_axis,
    spread_axis,
    table,
)
from leery.stats.arrays import Floats, Range

_SETS = {"reference": BLUE, "shifted": ORANGE}
_LINES = {"confidence": PURPLE, "accuracy": INK}
_SHADES = {"shifted rows": ORANGE, "rebound": RED, "plateau": OLIVE}
_SHADING = 0.16
_JOINED_FROM = 10
_SATURATED = 0.5  # with this share of a set's rows in the last bin, even bins show little shape


def density(name: str, reference: ReferenceResult, shifted: ShiftedResult, views: Views) -> Chart:
    linear, spread = views.linear, views.log_odds
    return Chart(
        f"Confidence in the reference and on {name}",
        f"As the model gives it, with means of {percent(reference.confidence)} and {percent(shifted.confidence)}. "
        "Where the two shapes overlap, no cut on confidence can tell the rows apart. "
        "The last bar includes all that is surer still.",
        partial(_histogram, linear, share_axis("confidence")),
        partial(_histogram, spread, spread_axis("confidence", spread.edges[0], spread.edges[-1])),
        spread_first=bool(max(linear.reference[-1], linear.shifted[-1]) > _SATURATED),
    )


def stream(name: str, series: Stream) -> Chart:
    gaps = " Accuracy is left out where no random sample of labels shows it." * bool(np.isnan(series.accuracy).any())
    return Chart(
        f"A stream that switches to {name}",
        f"Means of the last {STREAM_WINDOW} rows, which scatter around each set's own figures.{gaps}",
        partial(_stream, series, spread=False),
        partial(_stream, series, spread=True),
    )


def sweep(name: str, swept: SweepResult) -> Chart:
    marked = "" if swept.worst_level is None else f" The dashed line marks level {swept.worst_level:.2f}."
    return Chart(
        f"Along the sweep {name}",
        f"Each level's own figures, with 90% intervals, as the inputs are degraded.{marked}",
        partial(_sweep, swept, spread=False),
        partial(_sweep, swept, spread=True),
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
        f"Of the labelled rows. Below the diagonal is overconfident. Size shows rows; "
        f"the line joins bins of {_JOINED_FROM} or more.",
        partial(_reliability, figures),
    )


def _histogram(bins: Histogram, axis: dict[str, Any]) -> Any:
    return (
        table(start=bins.edges[:-1], end=bins.edges[1:], reference=bins.reference, shifted=bins.shifted)
        .transform_fold(list(_SETS), as_=["set", "share"])
        .mark_rect(opacity=0.6)
        .encode(
            alt.X("start:Q", **axis),
            alt.X2("end:Q"),
            alt.Y("share:Q", title="share of rows", axis=alt.Axis(format="%", tickCount=4)),
            colours("set", _SETS),
            y2=alt.datum(0),
            tooltip=["set:N", alt.Tooltip("share:Q", format=".1%")],
        )
        .properties(width=WIDTH, height=HEIGHT)
    )


def _stream(series: Stream, *, spread: bool) -> Any:
    lines = _lines("row", series.row, series.confidence, series.accuracy, spread=spread)
    return alt.layer(*_shades("row", {"shifted rows": series.shifted_runs}), lines).properties(
        width=WIDTH, height=HEIGHT
    )


def _sweep(swept: SweepResult, *, spread: bool) -> Any:
    levels, accuracy = np.array(swept.levels), np.array(swept.accuracy, dtype=np.float64)
    layers = _shades("level", {"rebound": swept.rebounds, "plateau": swept.plateaus})
    if not spread:
        layers += [_band(levels, swept.confidence_range, PURPLE), _band(levels, swept.accuracy_range, INK)]
    if swept.worst_level is not None:
        layers.append(table(position=[swept.worst_level]).mark_rule(color=MUTED, strokeDash=[3, 3]).encode(_x("level")))
    lines = _lines("level", levels, np.array(swept.confidence), accuracy, spread=spread, point={"size": 14})
    return alt.layer(*layers, lines).properties(width=WIDTH, height=HEIGHT)


def _lines(along: str, position: Floats, confidence: Floats, accuracy: Floats, *, spread: bool, **mark: Any) -> Any:
    """Confidence and accuracy. Spread out, it is confidence alone, since an accuracy of 100% has no log-odds."""
    tooltip = [alt.Tooltip("position:Q", title=along), "line:N", alt.Tooltip("value:Q", format=".1%")]
    if spread:
        height = np.clip(logit(confidence), -WIDEST_LOG_ODDS, WIDEST_LOG_ODDS)
        points = table(position=position, confidence=confidence, height=height)
        drawn, y = {"confidence": PURPLE}, alt.Y("height:Q", **spread_axis(None, height.min(), height.max()))
    else:
        points = table(position=position, confidence=confidence, accuracy=accuracy)
        drawn, y = _LINES, alt.Y("value:Q", **share_axis(None))
    lines = points.transform_fold(list(drawn), as_=["line", "value"]).mark_line(strokeWidth=1.8, **mark)
    return lines.encode(_x(along), y, colours("line", drawn), tooltip=tooltip)


def _band(levels: Floats, ranges: tuple[Range | None, ...], colour: str) -> Any:
    low, high = np.array([interval or (np.nan, np.nan) for interval in ranges]).T
    band = table(position=levels, low=low, high=high).mark_area(color=colour, opacity=_SHADING)
    return band.encode(_x("level"), alt.Y("low:Q", **share_axis(None)), alt.Y2("high:Q"))


def _shades(along: str, stretches: dict[str, tuple[Range, ...]]) -> list[Any]:
    palette = {kind: _SHADES[kind] for kind, where in stretches.items() if where}
    scale = alt.Scale(domain=list(palette), range=list(palette.values()))
    fill = alt.Fill("kind:N", scale=scale, legend=legend_for(palette, symbolOpacity=2 * _SHADING, columns=1))
    return [
        table(kind=[kind] * len(where), position=[start for start, _ in where], end=[end for _, end in where])
        .mark_rect(opacity=_SHADING)
        .encode(_x(along), alt.X2("end:Q"), fill)
        for kind, where in stretches.items()
        if where
    ]


def _x(along: str) -> alt.X:
    return alt.X("position:Q", title=along, scale=alt.Scale(nice=False), axis=alt.Axis(tickCount=6, grid=False))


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
    layers = [diagonal()]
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


def diagonal(start: float = 0) -> Any:
    line = table(confidence=[start, 1], accuracy=[start, 1]).mark_line(color=MUTED, strokeDash=[4, 4], strokeWidth=1)
    return line.encode(x="confidence:Q", y="accuracy:Q")
