"""The chart that has every set and sweep in it."""

from functools import partial
from typing import Any

import altair as alt
import numpy as np
from scipy.optimize import isotonic_regression

from leery.auditing import Audit
from leery.auditing.results import Figures
from leery.report.audit.drawing import diagonal
from leery.report.style import INK, MUTED, ORANGE, PAPER, SERIES, WIDTH, Chart, colours, share_axis, table
from leery.stats.arrays import Floats

_HEIGHT, _LINE = 330, 15  # in pixels
_ZOOMS = (0.05, 0.1, 0.25, 0.5)  # how much of each axis to show, when all the points are near 100%
_NAME_ROOM, _NAME_GAP = 0.34, 0.05  # as shares of the width


def overview(result: Audit) -> Chart:
    lines = " Each line follows a sweep." * bool(result.sweeps)
    return Chart(
        "Accuracy against confidence",
        f"Diamonds are real sets.{lines} On the dashed diagonal confidence equals accuracy, and the lower right corner "
        "is sure and wrong.",
        partial(_overview, result),
    )


def _overview(result: Audit) -> Any:
    sets: list[tuple[str, Figures]] = [("reference", result.reference)]
    sets += [(name, part) for name, part in result.shifted.items() if part.accuracy is not None]
    confidence, accuracy = np.array([(part.confidence, part.accuracy) for _, part in sets]).T
    leftmost = min([confidence.min(), *(min(sweep.confidence) for sweep in result.sweeps.values())])
    swept = [value for sweep in result.sweeps.values() for value in sweep.accuracy if value is not None]
    span = next((span for span in _ZOOMS if 1 - min([leftmost, *accuracy, *swept]) <= span / 2), 1.0)

    start, height = 1 - span, max(_HEIGHT, _LINE * (len(sets) + 1))
    zoomed: dict[str, Any] = {"scale": {"domain": [start, 1], "zero": False}}
    position = (
        alt.X("confidence:Q", **share_axis("mean confidence") | zoomed),
        alt.Y("accuracy:Q", **share_axis("accuracy") | zoomed),
    )
    figures = [alt.Tooltip(f"{field}:Q", format=".1%") for field in ("confidence", "accuracy")]
    palette = {name: SERIES[i % len(SERIES)] for i, name in enumerate(result.sweeps)}
    paths = [
        table(name=[name] * len(s.levels), level=s.levels, confidence=s.confidence, accuracy=s.accuracy)
        .mark_line(strokeWidth=1.6, point={"size": 14})
        .encode(*position, colours("name", palette), order="level:Q", tooltip=["name:N", "level:Q", *figures])
        for name, s in result.sweeps.items()
    ]
    real = table(
        name=[name for name, _ in sets],
        confidence=confidence,
        accuracy=accuracy,
        colour=[INK] + [ORANGE] * (len(sets) - 1),
        name_x=[max(start + span * _NAME_ROOM, leftmost - span * _NAME_GAP)] * len(sets),
        name_y=start + span * _kept_apart((accuracy - start) / span, _LINE / height),
    ).encode(*position, tooltip=["name:N", *figures])
    leaders = real.mark_rule(color=MUTED, strokeWidth=0.6).encode(alt.X2("name_x:Q"), alt.Y2("name_y:Q"))
    diamonds = real.mark_point(shape="diamond", size=150, opacity=1, stroke=PAPER).encode(
        alt.Fill("colour:N", scale=None)
    )
    room = {"expr": f"{_NAME_ROOM} * (room - 60)"}
    names = real.mark_text(align="right", dx=-3, fontWeight=600, limit=room).encode(
        x="name_x:Q", y="name_y:Q", text="name:N"
    )
    return alt.layer(diagonal(start), *paths, leaders, diamonds, names).properties(width=WIDTH, height=height)


def _kept_apart(heights: Floats, gap: float) -> Floats:
    """The nearest heights between 0 and 1, in the same order, that are `gap` or more from each other.

    >>> _kept_apart(np.array([0.5, 0.5, 1.0]), 0.1).round(2).tolist()
    [0.45, 0.55, 0.95]
    """
    order, steps = np.argsort(heights, kind="stable"), gap * np.arange(len(heights))
    lowered = np.clip(isotonic_regression(heights[order] - steps).x, gap / 2, 1 - gap / 2 - steps[-1])
    apart: Floats = (lowered + steps)[np.argsort(order)]
    return apart
