"""Which column says when a prediction was made. One called `time` may as well say how long it took."""

import re
from typing import Any

import numpy as np
import polars as pl

from leery.errors import warn
from leery.readers import cells, times
from leery.readers.schema.view import View

_EARLIEST = np.datetime64("1980")  # a smaller count of seconds is no date of a prediction
_TELLING_ROWS = 20
_HINT = re.compile(r"time|date|stamp|created|[_ ]at$|(?-i:[a-z]At$)", re.I)


def time_fields(view: View, name: str, scores: tuple[str, ...]) -> dict[str, Any]:
    """Those of a `Schema`. `name` is the likeliest column by its name, and stands unless another is better."""
    table, settled = (
        view.table,
        view.chosen("time") or view.table.header or view.table[name].null_count() == view.table.rows,
    )
    if not settled and not _holds_dates(view, name):
        others = [each for each in (*view.named("time"), *filter(_HINT.search, view.free)) if each not in scores]
        better = next((each for each in others if _holds_dates(view, each)), None)
        if (
            better
            and _holds_clocks(table[name])
            and not cells.as_text(table[better].head(_TELLING_ROWS)).str.contains(":").any()
        ):
            return {"time": better, "clock": name, "day_first": times.day_first(table[better])}
        name = better or name
    column = table[name]
    if view.options.time_format is None and times.counts_days(column):
        return _left_out(name, column, "could count days or seconds")
    if not (settled or view.options.time_format or _holds_dates(view, name)) and _holds_durations(column):
        return _left_out(name, column, "look like durations")
    return {"time": name, "day_first": times.day_first(column)}


def _holds_dates(view: View, name: str) -> bool:
    top = view.table[name].drop_nulls().head(_TELLING_ROWS)
    readings = (times.parsed(top, view.options.time_format, order) for order in (True, False))
    return cells.is_plain(top) and any((each >= _EARLIEST).any() for each in readings)


def _holds_clocks(column: pl.Series) -> bool:
    return cells.as_text(column.head(_TELLING_ROWS)).str.contains(r"^\s*\d\d?:\d\d").any()


def _holds_durations(column: pl.Series) -> bool:
    """Seconds since the log began would mostly rise, or mostly fall."""
    steps = np.diff(cells.numbers(column.head(cells.SAMPLE_ROWS)))
    return bool(min(np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)) > max(_TELLING_ROWS, len(steps)) / 4)


def _left_out(name: str, column: pl.Series, doubt: str) -> dict[str, Any]:
    warn(
        f"column {name!r} has times such as '{cells.first_values(column)[0]}' that {doubt}, so they are left out; "
        "write them like 2026-01-31T09:30:00Z, name another column with --column time=NAME, or say --time-format %s"
    )
    return {"time": None}
