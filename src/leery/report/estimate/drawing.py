"""A regressor's own charts: predicted against actual, and residuals."""

from typing import Any

import numpy as np

from leery.estimation.details import Points
from leery.report.style import BLUE, HEIGHT, MUTED, SLATE, WIDTH, Chart, data, legend_for

_SHOWN = (0.005, 0.995)  # of the points set the axes, so that a few wild ones do not squeeze the rest


def error_charts(
    now: Points, then: Points | None = None, when: str = "now", before: str = "reference"
) -> dict[str, Chart]:
    """Of the labelled rows that are called `when`, over those that are called `before`."""
    sets = {before: then, when: now} if then else {when: now}
    columns = {
        "rows": np.repeat(list(sets), [len(each.actual) for each in sets.values()]),
        "predicted": np.concatenate([each.predicted for each in sets.values()]),
        "actual": np.concatenate([each.actual for each in sets.values()]),
    }
    columns["predicted less actual"] = columns["predicted"] - columns["actual"]
    some = f"{len(now.actual):,} of the " * (len(now.actual) < now.rows) + f"{now.rows:,} labelled rows"
    return {
        "errors actual": Chart(
            "Predicted against actual",
            f"{some}. On the dashed line the model is right, and above it too low.",
            lambda: _scatter(columns, "actual", slope=1),
        ),
        "errors residuals": Chart(
            "Residuals",
            "Above the dashed line the model is too high. Points that are far out are drawn at the edge.",
            lambda: _scatter(columns, "predicted less actual", slope=0),
        ),
    }


def _scatter(columns: dict[str, Any], y: str, slope: int) -> dict[str, Any]:
    across = np.quantile(columns["predicted"], _SHOWN)
    up = np.r_[np.quantile(columns[y], _SHOWN), slope * across]
    place = {
        channel: {
            "field": field,
            "type": "quantitative",
            "scale": {"domain": [float(ends.min()), float(ends.max())], "clamp": True, "zero": False},
            "axis": {"tickCount": 5, "format": ",~r"},
        }
        for channel, field, ends in (("x", "predicted", across), ("y", y, up))
    }
    names = list(dict.fromkeys(columns["rows"].tolist()))
    colours = {"domain": names, "range": [SLATE, BLUE][-len(names) :]}
    look = {
        "color": {"field": "rows", "scale": colours, "legend": legend_for(names)},
        "opacity": {"field": "rows", "scale": {"domain": names, "range": [0.25, 0.6][-len(names) :]}, "legend": None},
    }
    dots = {"mark": {"type": "circle", "size": 16}, "encoding": place | look}
    line = {"mark": {"type": "line", "color": MUTED, "strokeDash": [5, 4]}, "encoding": place}
    shown = {name: columns[name] for name in ("rows", "predicted", y)}
    layers = [dots | data(**shown), line | data(predicted=across, **{y: slope * across})]
    return {"width": WIDTH, "height": HEIGHT + 50, "layer": layers}
