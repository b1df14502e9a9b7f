"""What all charts share: a record, colours, a theme, and an axis that spreads confidence near 1."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import altair as alt
from altair.utils.schemapi import debug_mode

INK, MUTED, GRID = "#1f2937", "#6b7280", "#e9ebef"
BLUE, ORANGE, RED, GREEN, PURPLE = "#2563a8", "#d9730d", "#b4232c", "#1a7f55", "#7c4dbd"
SERIES = [BLUE, GREEN, PURPLE, "#0e9db5", "#c2418f", "#8a7a1d", "#64748b", "#8d5a3b"]
WIDTH, HEIGHT = 430, 210

_FONT = "Helvetica, Arial, Liberation Sans, sans-serif"
_TEXT = {"labelColor": MUTED, "titleColor": MUTED, "labelFontSize": 11, "titleFontSize": 11, "titleFontWeight": 400}
_THEME = {
    "font": _FONT,
    "background": "white",
    "view": {"stroke": None},
    "title": {"anchor": "start", "color": INK, "fontSize": 14},
    "axis": {**_TEXT, "gridColor": GRID, "domainColor": "#c9ced6", "tickColor": "#c9ced6", "labelLimit": 150},
    "legend": {**_TEXT, "labelColor": INK, "orient": "top", "title": None, "offset": 8},
}
_SPREAD_TICKS = (0.0001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999, 0.9999, 0.99999)


@dataclass(frozen=True)
class Chart:
    """A chart, with the line that says how to read it.

    `draw` returns the Altair chart, and `draw_spread` the same with confidence on a log-odds axis.
    """

    title: str
    reading: str
    draw: Callable[[], Any]
    draw_spread: Callable[[], Any] | None = None

    def specs(self) -> dict[str, dict[str, Any]]:
        """Vega-Lite for each variant. The tests validate these, which would triple the time here."""
        variants = {"plain": self.draw, "spread": self.draw_spread}
        with debug_mode(False):
            return {
                name: draw().to_dict(validate=False) | {"config": _THEME} for name, draw in variants.items() if draw
            }


def table(**columns: Iterable[Any]) -> alt.Chart:
    """A chart of these equal-length columns, stored compactly. NaN becomes a gap."""
    values = {name: [_short(value) for value in column] for name, column in columns.items()}
    return alt.Chart({"values": [values]}).transform_flatten(list(values))


def colours(field: str, palette: dict[str, str], **legend: Any) -> alt.Color:
    """Colour by a field's value, with a legend in the palette's order."""
    scale = alt.Scale(domain=list(palette), range=list(palette.values()))
    return alt.Color(f"{field}:N", scale=scale, legend=alt.Legend(symbolOpacity=1, **legend))


def share_axis(title: str | None) -> dict[str, Any]:
    """Channel options for a figure from 0% to 100%."""
    return {"scale": alt.Scale(domain=[0, 1]), "axis": alt.Axis(format="%", tickCount=5), "title": title}


def spread_axis(title: str | None) -> dict[str, Any]:
    """Channel options for log-odds, labelled as the percentages that they stand for."""
    ticks = [math.log(share / (1 - share)) for share in _SPREAD_TICKS]
    axis = alt.Axis(values=ticks, labelExpr="format(1 / (1 + exp(-datum.value)), '.3~%')", labelOverlap=True)
    return {"scale": alt.Scale(zero=False, nice=False), "axis": axis, "title": title}


def _short(value: Any) -> Any:
    if isinstance(value, float):
        return None if math.isnan(value) else round(float(value), 6)
    return value.item() if hasattr(value, "item") else value
