"""The overview: every model on one light page, without scripts."""

from collections.abc import Iterable
from itertools import groupby
from typing import TYPE_CHECKING, Any

from leery.metrics import METRICS
from leery.report.about import About
from leery.report.numbers import figure
from leery.report.page import render
from leery.report.project.sentences import MARKS, count_of
from leery.report.project.standing import Spark, Standing, worst_first
from leery.report.style import Chart

if TYPE_CHECKING:
    from leery.project.runs import Run


def charts(_: "Run") -> dict[str, Chart]:
    """The small charts are part of the page. Each model's trend has charts to save."""
    return {}


def html(result: "Run", _: About | None = None) -> str:
    return overview(result.standings.values())


def overview(standings: Iterable[Standing], *, command: str = "run", refresh: int | None = None) -> str:
    """The page, which loads itself anew every `refresh` seconds if that is given."""
    ranked = worst_first(standings)
    context: dict[str, Any] = {"headline": count_of(ranked), "words": MARKS, "drawing": _drawing}
    return render("project/page.html", standings=ranked, command=command, refresh=refresh, **context)


def _drawing(spark: Spark) -> dict[str, Any]:
    """What the template draws. A period is one unit wide, and the values span a height of 100, from the top down."""
    known = [value for value in spark.values if value is not None]
    levels = {name: value for name, value in (("usual", spark.usual), ("floor", spark.floor)) if value is not None}
    if spark.floor is not None and METRICS[spark.metric].signed:
        levels["floor opposite"] = -spark.floor
    top, bottom = (pick([*known, *levels.values()], default=0) for pick in (max, min))

    def height(value: float) -> str:
        return f"{100 * (top - value) / (top - bottom or 1):.0f}"

    points = [None if value is None else f"{at + 0.5} {height(value)}" for at, value in enumerate(spark.values)]
    runs = [list(filter(None, run)) for has_value, run in groupby(points, bool) if has_value]
    figures = {"reference": spark.usual, "limit": spark.floor}
    return {
        "line": "".join(f"M{'L'.join(run)}" + "m-.3 0h.6" * (len(run) == 1) for run in runs),  # a dash for a lone one
        "band": "".join(f"M{at} {height(r[0])}h1V{height(r[1])}h-1z" for at, r in enumerate(spark.ranges) if r),
        "levels": {name: height(value) for name, value in levels.items()},
        "title": spark.title or METRICS[spark.metric].title,
        "figures": {name: figure(spark.metric, value) for name, value in figures.items() if value is not None},
    }
