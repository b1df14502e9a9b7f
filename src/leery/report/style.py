"""What all charts share: a record, colours, a theme, and an axis that spreads confidence near 1.

Importing Altair and building a page's charts with it takes about a second. A page that must be quicker writes its
Vega-Lite as plain dicts, and Altair is then never imported.
"""

import math
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import altair as alt

PAPER, INK, MUTED, RULE, GRID = "#ffffff", "#1f2937", "#636b78", "#c9ced6", "#e9ebef"
BLUE, ORANGE, RED, GREEN, PURPLE = "#2563a8", "#d9730d", "#b4232c", "#1a7f55", "#7c4dbd"
TEAL, PINK, OLIVE, SLATE, BROWN = "#0e9db5", "#c2418f", "#8a7a1d", "#64748b", "#8d5a3b"
SERIES = [BLUE, GREEN, PURPLE, TEAL, PINK, OLIVE, SLATE, BROWN]
STATES = {"steady": GREEN, "changed": BLUE, "at_risk": ORANGE, "hurt": RED, "unknown": MUTED}
VERDICTS = {"harmless": GREEN, "tracks": BLUE, "understates": ORANGE, "blind": RED, "unknown": MUTED}

IN_THE_DARK = {
    PAPER: "#1b2029",
    INK: "#e5e8ee",
    MUTED: "#a0a8b6",
    RULE: "#4a5262",
    GRID: "#2c3340",
    BLUE: "#6aa9f0",
    ORANGE: "#f5a04a",
    RED: "#f4777f",
    GREEN: "#4fc593",
    PURPLE: "#b794f0",
    TEAL: "#45c8de",
    PINK: "#ee7fc0",
    OLIVE: "#c9b74a",
    SLATE: "#97a6bc",
    BROWN: "#c9946f",
}
"""What the dark theme's style sheet paints in place of each colour. Saved and printed charts stay light."""

WIDTH, HEIGHT = 430, 210
"""A chart's size in a file. On a page it keeps its height, and takes the width that there is."""

_FONT = "Helvetica, Arial, Liberation Sans, sans-serif"
_TEXT = {"labelColor": MUTED, "titleColor": MUTED, "labelFontSize": 11, "titleFontSize": 11, "titleFontWeight": 400}
_THEME = {
    "font": _FONT,
    "background": PAPER,
    "view": {"stroke": None},
    "title": {"anchor": "start", "color": INK, "fontSize": 14},
    "axis": {**_TEXT, "gridColor": GRID, "domainColor": RULE, "tickColor": RULE, "labelLimit": 130},
    "axisX": {"labelOverlap": True, "labelSeparation": 6, "labelFlush": True},
    "text": {"color": INK},
    "legend": {**_TEXT, "labelColor": INK, "orient": "top", "title": None, "offset": 8},
}
_LETTER, _SYMBOL, _LONGEST_LABEL, _AXIS_ROOM = 6, 26, 230, 50  # in pixels, to lay out legends
_TENFOLD_DOUBTS = [10.0**-power for power in range(1, 7)]
_FINER_DOUBTS = [0.4, 0.3, 0.2, *(step * doubt for doubt in _TENFOLD_DOUBTS for step in (1, 0.5, 0.2))]


@dataclass(frozen=True)
class Chart:
    """A chart, with the line that says how to read it.

    `draw` returns an Altair chart or a Vega-Lite dict: a single or a layered one, since only those can be fitted to a
    page's width. `draw_spread` returns the same with confidence on a log-odds axis, which a page opens with
    if `spread_first`.
    """

    title: str
    reading: str
    draw: Callable[[], Any]
    draw_spread: Callable[[], Any] | None = None
    spread_first: bool = False

    def specs(self) -> dict[str, dict[str, Any]]:
        """Vega-Lite for each variant. The tests validate these, which would triple the time here."""
        variants = {"plain": self.draw, "spread": self.draw_spread}
        with _unvalidated():
            return {name: _themed(_as_dict(draw())) for name, draw in variants.items() if draw}


def data(**columns: Iterable[Any]) -> dict[str, Any]:
    """The data and the transform of a Vega-Lite layer over these equal-length columns. NaN becomes a gap."""
    values = {name: [_short(value) for value in column] for name, column in columns.items()}
    return {"data": {"values": [values]}, "transform": [{"flatten": list(values)}]}


def table(**columns: Iterable[Any]) -> "alt.Chart":
    """An Altair chart of the same."""
    import altair as alt

    return alt.Chart(data(**columns)["data"]).transform_flatten(list(columns))


def colours(field: str, palette: dict[str, str], **legend: Any) -> "alt.Color":
    """Colour by a field's value, with a legend in the palette's order."""
    import altair as alt

    scale = alt.Scale(domain=list(palette), range=list(palette.values()))
    return alt.Color(f"{field}:N", scale=scale, legend=legend_for(palette, **legend))


def legend_for(names: Iterable[str], **options: Any) -> Any:
    """A legend with as many of these names side by side as the chart has room for."""
    label = min(_LONGEST_LABEL, _LETTER * max(map(len, names), default=1))
    columns = {"expr": f"max(1, floor((room - {_AXIS_ROOM}) / {label + _SYMBOL}))"}
    return {"columns": columns, "labelLimit": _LONGEST_LABEL, "symbolOpacity": 1} | options


def share_axis(title: str | None) -> dict[str, Any]:
    """Channel options for a figure from 0% to 100%."""
    return {"scale": {"domain": [0, 1]}, "axis": {"format": "%", "tickCount": 5}, "title": title}


def spread_axis(title: str | None, low: float, high: float) -> dict[str, Any]:
    """Channel options for log-odds from `low` to `high`, labelled as the percentages that they stand for."""
    ticks = _ticks_around(_TENFOLD_DOUBTS, low, high)
    if len(ticks) < 4:
        ticks = _ticks_around(_FINER_DOUBTS, low, high)
    label = "format(1 / (1 + exp(-datum.value)), '.5~%')"
    axis = {"values": ticks, "labelExpr": label, "labelOverlap": "greedy", "tickCount": len(ticks) + 1}
    return {"scale": {"domain": [ticks[0], ticks[-1]], "zero": False, "nice": False}, "axis": axis, "title": title}


def _ticks_around(doubts: list[float], low: float, high: float) -> list[float]:
    """Log-odds of round figures, from the last that is below `low` to the first above `high`, and at least three."""
    above_even = [math.log((1 - doubt) / doubt) for doubt in doubts]
    ladder = sorted([0.0, *above_even, *(-tick for tick in above_even)])
    last = min(max(bisect_left(ladder, high), 2), len(ladder) - 1)
    first = max(min(bisect_right(ladder, low) - 1, last - 2), 0)
    return ladder[first : last + 1]


def _unvalidated() -> AbstractContextManager[None]:
    """Keep Altair, if it is in use, from validating each part of a chart as it is made."""
    schemapi = sys.modules.get("altair.utils.schemapi")
    return schemapi.debug_mode(False) if schemapi else nullcontext()


def _as_dict(chart: Any) -> dict[str, Any]:
    spec: dict[str, Any] = chart if isinstance(chart, dict) else chart.to_dict(validate=False)
    return spec


def _themed(spec: dict[str, Any]) -> dict[str, Any]:
    """With the shared look, and `room` for expressions to use: the whole chart's width, which a page sets anew."""
    room = {"name": "room", "value": spec.get("width", WIDTH) + _AXIS_ROOM}
    return spec | {"config": _THEME, "params": [room, *spec.get("params", [])]}


def _short(value: Any) -> Any:
    value = value.item() if hasattr(value, "item") else value
    if isinstance(value, float):
        return round(value, 6 if abs(value) > 1e-3 else 12) if math.isfinite(value) else None
    return value
