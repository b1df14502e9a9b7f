"""Times, however they are spelt. No figure depends on them, so unclear ones are left out, with a warning."""

import warnings
from datetime import date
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
    "%d-%b-%Y", "%d-%b-%y", "%a, %d %b %Y", "%Y%m%d",
)
# fmt: on
_OTHER_ORDER = {"%d/%m/%Y": "%m/%d/%Y", "%d-%m-%Y": "%m-%d-%Y", "%d/%m/%y": "%m/%d/%y"}
_MOST_SPELLINGS = 8
_MICROSECONDS = pl.Datetime("us")


class Clock:
    """Reads one source's times, remembering how it spells them."""

    def __init__(self, time_format: str | None) -> None:
        self._given = time_format
        self._spellings: list[str] = []
        self._warned = False

    def times(self, column: Column, name: str) -> NDArray[np.datetime64]:
        """UTC times, NaT where they are missing or unclear. No zone means UTC."""
        series = _as_series(column)
        if series.dtype == pl.Date or isinstance(series.dtype, pl.Datetime):
            return series.cast(_MICROSECONDS).to_numpy()
        if series.dtype.is_float() or (series.dtype.is_integer() and self._given is None and not _dashless(series)):
            return _since_1970(cells.numbers(series))
        text = series.cast(pl.String).str.strip_chars().str.replace(r" ?(UTC|GMT)$", "").replace("", None)
        if self._given is None and cells.is_numeric(text) and not _dashless(text):
            return _since_1970(cells.numbers(text))
        return self._parsed(text, name).to_numpy()

    def _parsed(self, text: pl.Series, name: str) -> pl.Series:
        times = pl.Series([None], dtype=_MICROSECONDS).new_from_index(0, len(text))
        for spelling in [self._given] if self._given else self._spellings:
            times = times.fill_null(_parse(text, spelling))
        unread = text.filter(times.is_null()).drop_nulls()
        for _ in range(0 if self._given else _MOST_SPELLINGS):
            if unread.is_empty():
                break
            if spelling := self._spelling_of(unread):
                self._spellings.append(spelling)
                times = times.fill_null(_parse(text, spelling))
            unread = unread.filter(_parse(unread, spelling).is_null()) if spelling else unread[1:]
        unread = text.filter(times.is_null()).drop_nulls()
        if len(unread) and not self._warned:
            self._warned = True
            warnings.warn(
                f"column {name!r} has times such as {unread[0][:60]!r} that are unreadable or could mean two dates, "
                "so they are left out; say how they are written, as in --time-format '%d/%m/%Y %H:%M'",
                LeeryWarning,
                stacklevel=2,
            )
        return times

    def _spelling_of(self, text: pl.Series) -> str | None:
        """The format of the first time. Day and month in either order need another time to settle it."""
        for day in (*_DATES, *_OTHER_ORDER):
            for clock in _CLOCKS:
                orders = [day + clock, _OTHER_ORDER[day] + clock] if day in _OTHER_ORDER else [day + clock]
                if any(_parse(text[:1], spelling).null_count() == 0 for spelling in orders):
                    return self._settled(orders, text)
        return None

    def _settled(self, orders: list[str], text: pl.Series) -> str | None:
        if len(orders) == 1:
            return orders[0]
        day_first, month_first = (_parse(text, spelling).is_not_null() for spelling in orders)
        shown = [(day_first & ~month_first).any(), (month_first & ~day_first).any()]
        known = [spelling[:3] for spelling in self._spellings]
        chosen = [order for order, seen in zip(orders, shown, strict=True) if seen or order[:3] in known]
        return chosen[0] if len(chosen) == 1 else None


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
    return np.round(counts * scale).astype("datetime64[us]")
