"""Times, however they are spelt. No figure depends on them, so unclear ones are left out, with a warning."""

import re
import warnings
from datetime import date
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from leery.errors import InputError, LeeryWarning
from leery.readers import cells
from leery.readers.table import Column

# fmt: off
_CLOCKS = (
    "T%H:%M:%S%.f%#z", " %H:%M:%S%.f%#z", "T%H:%M:%S%.f", " %H:%M:%S%.f", "", "T%H:%M%#z", "T%H:%M", " %H:%M",
    " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S%.f %#z", " %H:%M:%S,%3f", "T%H%M%S%#z", "T%H%M%S",
)
_DATES = (
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y", "%d %B %Y", "%B %d, %Y", "%B %d %Y",
    "%d-%b-%Y", "%d-%b-%y", "%Y%m%d",
)
# fmt: on
_OTHER_ORDER = {"%d/%m/%Y": "%m/%d/%Y", "%d-%m-%Y": "%m-%d-%Y", "%d/%m/%y": "%m/%d/%y"}
_SPREADSHEET_DAYS = (36_526, 73_051)  # how a spreadsheet numbers the days from 2000 to 2100
_NEEDLESS = r"^(Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? | ?(UTC|GMT)$"
_MOST_SPELLINGS = 8
_MICROSECONDS = pl.Datetime("us")


class Clock:
    """Reads one source's times, remembering how it spells them."""

    def __init__(self, time_format: str | None) -> None:
        self._given = time_format
        self._spellings: list[str] = []
        self._first_count: float | None = None
        self._warned = False

    def times(self, column: Column, name: str) -> NDArray[np.datetime64]:
        """UTC times, NaT where they are missing or unclear. No zone means UTC."""
        series = _as_series(column)
        if series.dtype == pl.Date or isinstance(series.dtype, pl.Datetime):
            return series.cast(_MICROSECONDS).to_numpy()
        if series.dtype.is_float() or (series.dtype.is_integer() and self._given is None and not _dashless(series)):
            return self._counted(cells.numbers(series), name)
        text = series.cast(pl.String).str.strip_chars().str.replace_all(_NEEDLESS, "").replace("", None)
        if self._given is None and cells.is_numeric(text) and not _dashless(text):
            return self._counted(cells.numbers(text), name)
        return self._parsed(text, name).to_numpy()

    def _counted(self, counts: NDArray[Any], name: str) -> NDArray[np.datetime64]:
        if self._first_count is None and np.isfinite(counts).any():
            self._first_count = float(counts[np.isfinite(counts)][0])
        if self._first_count is not None and _SPREADSHEET_DAYS[0] < self._first_count < _SPREADSHEET_DAYS[1]:
            self._warn(name, f"{self._first_count:g}", "write them like 2026-01-31T09:30:00Z")
            return np.full(len(counts), "NaT", "datetime64[us]")
        return _since_1970(counts)

    def _warn(self, name: str, example: str, remedy: str) -> None:
        if not self._warned:
            self._warned = True
            found = f"column {name!r} has times such as {example!r} that are unreadable or could mean two dates"
            warnings.warn(f"{found}, so they are left out; {remedy}", LeeryWarning, stacklevel=2)

    def _parsed(self, text: pl.Series, name: str) -> pl.Series:
        times = pl.Series([None], dtype=_MICROSECONDS).new_from_index(0, len(text))
        for known in [self._given] if self._given else self._spellings:
            times = times.fill_null(_parse(text, known))
        unread = text.filter(times.is_null()).drop_nulls()
        for _ in range(0 if self._given else _MOST_SPELLINGS):
            if unread.is_empty():
                break
            spelling = self._settled(_spellings_like(unread[0]), unread)
            if spelling is not None and spelling not in self._spellings:
                self._spellings.append(spelling)
                times = times.fill_null(_parse(text, spelling))
            unread = unread[1:]
            unread = unread if spelling is None else unread.filter(_parse(unread, spelling).is_null())
        unread = text.filter(times.is_null()).drop_nulls()
        if len(unread):
            self._warn(name, unread[0][:60], "say how they are written, as in --time-format '%d/%m/%Y %H:%M'")
        return times

    def _settled(self, orders: list[str], text: pl.Series) -> str | None:
        """The one spelling that fits. Day and month in either order need some time that shows which."""
        if len(orders) < 2:
            return orders[0] if orders else None
        day_first, month_first = (_parse(text, spelling).is_not_null() for spelling in orders)
        shown = [(day_first & ~month_first).any(), (month_first & ~day_first).any()]
        known = [spelling[:3] for spelling in self._spellings]
        chosen = [order for order, seen in zip(orders, shown, strict=True) if seen or order[:3] in known]
        return chosen[0] if len(chosen) == 1 else None


def _spellings_like(time: str) -> list[str]:
    """The spelling that a time has the look of; two, if day and month may come in either order."""
    look = re.sub(
        r"\d+", lambda run: "20111111"[: len(run[0])] if len(run[0]) in (4, 8) else "1" * len(run[0]), time[:80]
    )
    return _spellings_of(look) if "1" in look else []


@lru_cache(maxsize=256)
def _spellings_of(time: str) -> list[str]:
    for day, clock in product((*_DATES, *_OTHER_ORDER), _CLOCKS):
        if _parse(pl.Series([time]), day + clock).null_count() == 0:
            return [day + clock, _OTHER_ORDER[day] + clock] if day in _OTHER_ORDER else [day + clock]
    return []


def _parse(text: pl.Series, spelling: str) -> pl.Series:
    try:
        times = text.str.to_datetime(spelling, time_unit="us", strict=False).cast(_MICROSECONDS)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"the time format {spelling!r} cannot be used ({error})") from None
    return times.set(times.dt.year().fill_null(0) < 1900, None)  # %Y would take 24 for the year 24


def _as_series(column: Column) -> pl.Series:
    if isinstance(column, np.ndarray) and column.ndim == 1 and column.dtype.kind in "iufM":
        return pl.Series(column.astype("datetime64[us]") if column.dtype.kind == "M" else column)
    if isinstance(column, pl.Series) and not column.dtype.is_nested():
        return column
    return pl.Series([_spelt(value) for value in cells.as_list(column)], dtype=pl.String)


def _spelt(value: Any) -> str | None:
    if isinstance(value, list | dict | np.ndarray):
        return "[...]"
    if value is None or str(value) in ("nan", "NaT", "<NA>"):
        return None
    return value.isoformat() if isinstance(value, date) else str(value).encode(errors="replace").decode()


def _dashless(values: pl.Series) -> bool:
    """Whether numbers are dates such as 20260131."""
    first = values.drop_nulls().head(20).cast(pl.String)
    return first.str.contains(r"^(19|20)\d\d[01]\d[0-3]\d$").all()


def _since_1970(counts: NDArray[Any]) -> NDArray[np.datetime64]:
    """Seconds, or by their size milliseconds, microseconds or nanoseconds."""
    size = np.abs(counts.astype(np.float64))
    scale = np.select([size < 1e11, size < 1e14, size < 1e17, size < 1e20], [1e6, 1e3, 1, 1e-3], np.nan)
    times: NDArray[np.datetime64] = np.round(counts * scale).astype("datetime64[us]")
    return times
