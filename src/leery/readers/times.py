"""Times, however they are spelt. How a value is read never depends on the values beside it."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from leery.errors import InputError
from leery.predictions.convert import counted_times
from leery.readers import cells

Times = NDArray[np.datetime64]
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(?:\.(\d+))?(Z|[+-].+|)")
_PARTS = (
    r"^(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?(?<day>.+?)"
    r"(?:[T, ]+(?<clock>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm])?|\d{6})"
    r" ?(?:Z|(?<hours>[+-]\d\d):?(?<minutes>\d\d)?)?)?(?: ?(?:UTC|GMT))?$"
)
# fmt: off
_DAYS = (
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y", "%d %B %Y", "%B %d, %Y", "%B %d %Y", "%d-%b-%Y",
    "%d-%b-%y", "%Y%m%d",
)
# fmt: on
_ORDERS = {True: ("%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y"), False: ("%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y")}
_EITHER_ORDER = re.compile(r"(^|\s)\d\d?[/-]\d\d?[/-]\d\d")
_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p", "%H%M%S")
_SPREADSHEET_DAYS = (36_526, 73_051)  # how a spreadsheet numbers the days from 2000 to 2100
_MICROSECONDS = pl.Datetime("us")


def parsed(column: pl.Series, time_format: str | None, day_first: bool | None) -> Times:
    """UTC times, NaT where they are missing, unreadable, or could be two dates. No zone means UTC.

    >>> parsed(pl.Series(["20260131", "31/01/2026", "01/02/2026", "60"]), None, None).astype("M8[D]")
    array(['2026-01-31', '2026-01-31',        'NaT', '1970-01-01'],
          dtype='datetime64[D]')
    """
    if column.dtype in (pl.Date, pl.Datetime):
        return column.cast(_MICROSECONDS).to_numpy()
    if time_format is not None:  # as strptime takes it: Polars spells fractions otherwise, and wants minutes with hours
        minutes = " %M" if "%H" in time_format and "%M" not in time_format else ""
        return _by_format(_text(column) + " 00" * bool(minutes), time_format.replace(".%f", "%.f") + minutes)
    if column.dtype.is_numeric():
        return counted_times(cells.numbers(column))
    if column.dtype == pl.String and (times := _in_iso(column)) is not None:
        return times
    text = _text(column)
    counted = counted_times(cells.numbers(text))
    if np.count_nonzero(np.isnat(counted)) == text.null_count():
        return counted
    return np.where(np.isnat(counted), _spelt_out(text, day_first).to_numpy(), counted)


def _in_iso(text: pl.Series) -> Times | None:
    """The usual case, at a fraction of the cost. None unless every time is written as the first is."""
    if not (first := _ISO.fullmatch(next(iter(cells.first_values(text, 1)), ""))):
        return None
    gap, digits, zone = first.groups("")
    fixed = f".%{len(digits)}f" if len(digits) in (3, 6, 9) else "%.f" * bool(digits)  # four times as quick as %.f
    for fraction in dict.fromkeys([fixed, "%.f"]):
        spelling = f"%Y-%m-%d{gap}%H:%M:%S{fraction}{zone if zone in ('', 'Z', '+00:00') else '%#z'}"
        if np.count_nonzero(np.isnat(times := _by_format(text, spelling, cache=False))) == text.null_count():
            return times
    return None


def needs_an_order(column: pl.Series) -> bool:
    """Whether it has dates that could have the day or the month first."""
    sample = column if len(column) <= cells.SAMPLE_ROWS else column.gather_every(len(column) // cells.SAMPLE_ROWS)
    return column.dtype == pl.String and any(map(_EITHER_ORDER.search, filter(None, sample.to_list())))


def day_first(column: pl.Series) -> bool | None:
    """Whether the day comes before the month, if some date shows that and none shows the opposite."""
    if not needs_an_order(column):
        return None
    days = _text(column).str.extract(_PARTS).unique()
    first, second = (pl.select(_day(pl.lit(days), _ORDERS[order]).is_not_null()).to_series() for order in _ORDERS)
    shown = bool((first & ~second).any()), bool((second & ~first).any())
    return shown[0] if shown[0] != shown[1] else None


def counts_days(column: pl.Series) -> bool:
    """Whether it begins with a number that could be a spreadsheet's count of days as well as seconds."""
    first = [value for value in map(str, cells.first_values(column, 1)) if cells.is_number(value)]
    return any(_SPREADSHEET_DAYS[0] < count < _SPREADSHEET_DAYS[1] for count in cells.numbers(first))


def _text(column: pl.Series) -> pl.Series:
    text = cells.as_text(column).str.strip_chars()
    return (text.str.strip_suffix(".0") if column.dtype.is_float() else text).replace("", None)


def _by_format(text: pl.Series, spelling: str, *, cache: bool = True) -> Times:
    try:
        times = text.str.to_datetime(spelling, time_unit="us", strict=False, cache=cache).cast(_MICROSECONDS)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"the time format {spelling!r} cannot be used ({error}); mend --time-format") from None
    found = times.to_numpy()
    return np.where(found < np.datetime64("1900"), np.datetime64("NaT"), found)  # %Y would take 24 for the year 24


def _spelt_out(text: pl.Series, day_first: bool | None) -> pl.Series:
    day, clock = pl.col("day"), pl.col("clock").str.replace(",", ".").str.replace(" ?([AaPp])", " $1")
    if day_first is None:
        first, second = (_day(day, spellings) for spellings in _ORDERS.values())
        ordered = pl.when(first.is_null()).then(second).when(second.is_null()).then(first)
    else:
        ordered = _day(day, _ORDERS[day_first])  # type: ignore[assignment]
    time = pl.coalesce(clock.fill_null("0:00").str.to_time(spelling, strict=False) for spelling in _CLOCKS)
    minutes = pl.col("hours").str.head(1) + pl.col("minutes").fill_null("0")
    ahead = pl.duration(hours=pl.col("hours").cast(int).fill_null(0), minutes=minutes.cast(int).fill_null(0))
    moment = pl.coalesce(_day(day, _DAYS), ordered).dt.combine(time) - ahead
    return text.str.extract_groups(_PARTS).struct.unnest().select(moment.cast(_MICROSECONDS)).to_series()


def _day(text: pl.Expr, spellings: tuple[str, ...]) -> pl.Expr:
    dates = (text.str.to_date(spelling, strict=False) for spelling in spellings)
    return pl.coalesce(pl.when(date.dt.year() >= 1900).then(date) for date in dates)
