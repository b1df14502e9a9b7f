"""The stretch of time that is wanted, and how a source can pass over what lies outside it."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl

from leery.readers import cells, times
from leery.readers.keywords import role_of
from leery.stats.arrays import Bools

EPOCH, DAY = date(1970, 1, 1), timedelta(days=1)
_DAY_KEYS = ("date", "dt", "ds", "day", "event_date", "partition_date", "log_date", "prediction_date")


@dataclass(frozen=True)
class Span:
    """From `since` up to but not including `until`, in UTC. It is false if it has neither."""

    since: datetime | None = None
    until: datetime | None = None

    def __bool__(self) -> bool:
        return bool(self.since or self.until)

    def holds(self, when: times.Times) -> Bools:
        return (when >= np.datetime64(self.since or datetime.min)) & (when < np.datetime64(self.until or datetime.max))

    @property
    def days(self) -> tuple[date | None, date | None]:
        """The first day that may have such times, in any zone, and the one after the last."""
        return self.since and self.since.date() - DAY, self.until and self.until.date() + 2 * DAY

    def may_hold(self, keys: Mapping[str, object]) -> bool:
        """Whether a partition with these keys may have any of it."""
        (first, after), day = self.days, day_of(keys)
        return day is None or (first or date.min) <= day < (after or date.max)


def day_of(keys: Mapping[str, object]) -> date | None:
    """The day that a partition is for.

    >>> day_of({"dt": "2026-01-31"}) == day_of({"year": 2026, "month": "01", "day": 31}) == date(2026, 1, 31)
    True
    """
    text = {name.lower(): str(value) for name, value in keys.items()}
    in_parts = "-".join(text.get(name, "").zfill(2) for name in ("year", "month", "day"))
    for spelt in (*filter(None, map(text.get, _DAY_KEYS)), in_parts):
        with suppress(ValueError):
            return date.fromisoformat(spelt[:10])  # the hour may follow
    return None


def date_for(keys: Mapping[str, object], names: Iterable[str]) -> dict[str, date]:
    """A column `date` for a partition such as dt=2026-01-31, unless one of the columns is the time already."""
    day = day_of(keys)
    return {"date": day} if day and not any(role_of(name) == "time" for name in (*keys, *names)) else {}


def day_length(column: pl.Series) -> int | None:
    """What a day counts in a column of times since 1970, or 0 for dates and ISO text. None if they do not sort."""
    column = column.drop_nulls()
    if column.dtype in (pl.Date, pl.Datetime):
        return 0
    if column.dtype == pl.String:
        return 0 if len(column) and column.str.contains(r"^\d{4}-\d\d-\d\d").all() else None
    counts = cells.numbers(column) if column.dtype.is_numeric() and len(column) else np.zeros(1)
    scales = (1, 10**3, 10**6, 10**9)
    return next((86_400 * scale for scale in scales if ((5e8 * scale < counts) & (counts < 5e9 * scale)).all()), None)


def start_of(day: date, length: int) -> str | int:
    """As a column with this `day_length` has it."""
    return (day - EPOCH).days * length if length else day.isoformat()
