"""Which column says when a prediction was made. One called `time` may as well say how long it took."""

import re
from dataclasses import replace

import numpy as np

from leery.errors import warn
from leery.readers import cells, times
from leery.readers.schema.record import Schema
from leery.readers.schema.view import View

_EARLIEST = np.datetime64("1980")  # a smaller count of seconds is no date of a prediction
_SPREADSHEET_DAYS = (36_526, 73_051)  # how a spreadsheet numbers the days from 2000 to 2100
_HINT = re.compile(r"time|date|stamp|created|[_ ]at$|(?-i:[a-z]At$)", re.I)


def with_time(schema: Schema, view: View, name: str) -> Schema:
    """`name` is the likeliest column by its name, and stands unless it holds no dates and another does."""
    table, spelling, clock = view.table, view.options.time_format, None

    def holds_dates(name: str) -> bool:
        top = table[name].drop_nulls().head(cells.FIRST_ROWS)
        readings = (times.parsed(top, spelling, order) for order in (True, False))
        return cells.is_plain(top) and any((each >= _EARLIEST).any() for each in readings)

    def has(name: str, pattern: str) -> bool:
        return cells.as_text(table[name].head(cells.FIRST_ROWS)).str.contains(pattern).any()

    sure = view.chosen("time") or table.header or table[name].null_count() == table.rows or holds_dates(name)
    others = (each for each in (*view.named("time"), *filter(_HINT.search, view.free)) if each not in schema.scores)
    if not sure and (better := next(filter(holds_dates, others), None)):
        clock = name if has(name, r"^\s*\d\d?:\d\d") and not has(better, ":") else None
        name, sure = better, True

    counts = cells.numbers(table[name].drop_nulls().head(cells.SAMPLE_ROWS))
    days = any(_SPREADSHEET_DAYS[0] < count < _SPREADSHEET_DAYS[1] for count in counts[:1])
    steps = np.diff(counts)  # seconds since the log began would mostly rise, or mostly fall
    durations = not sure and min((steps > 0).sum(), (steps < 0).sum()) > max(cells.FIRST_ROWS, len(steps)) / 4
    if spelling is None and (days or durations):
        warn(
            f"column {name!r} has times such as '{cells.first_values(table[name])[0]}' that "
            f"{'could count days or seconds' if days else 'look like durations'}, so they are left out; write them "
            "like 2026-01-31T09:30:00Z, name another column with --column time=NAME, or say --time-format %s"
        )
        return schema
    order = times.day_first(table[name]) if schema.day_first is None else schema.day_first
    return replace(schema, time=name, clock=clock, day_first=order)
