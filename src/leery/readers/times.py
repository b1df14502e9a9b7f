"""Times, however they are spelt. How a value is read never depends on the values beside it."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime

import numpy as np
import polars as pl
from numpy.typing import NDArray

from leery.errors import InputError
from leery.labels.convert import counted_times
from leery.readers import cells

Times = NDArray[np.datetime64]
_CLOCK = (
    r"(?<hour>\d\d?)(?::(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))?|(?<minute_>\d\d)(?<second_>\d\d))"
    r" ?(?<half>[AaPp][Mm])? ?(?:Z|UTC|GMT)?(?:(?<hours>[+-]\d\d):?(?<minutes>\d\d)?)?(?: ?(?:UTC|GMT))?"
)
_PARTS = rf"^(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?(?<day>.+?)(?:[T, :]+{_CLOCK}| ?UTC| ?GMT)?$"
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(?:\.(\d+))?(Z|[+-].+|)")
_DAY = re.compile(r"(\d{4})(\d\d)(\d\d)|(\d{1,4}|[a-z]+)[-/. ]+(\d\d?|[a-z]+)[-/., ]+(\d{1,4})", re.I)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_AS_IN_POLARS = re.compile(r"(?:[^%]|%[YmdyaAbBz]|%H.?%M(?:.?%S(?:\.%f)?)?|%I:%M(?::%S)? ?%p|%s)+")
_MICROSECONDS = pl.Datetime("us")


def parsed(column: pl.Series, time_format: str | None, day_first: bool | None) -> Times:
    """UTC times, NaT where they are missing, unreadable, or could be two dates. No zone means UTC.

    >>> parsed(pl.Series(["20260131", "31/01/2026", "01/02/2026", "60"]), None, None).astype("M8[D]")
    array(['2026-01-31', '2026-01-31',        'NaT', '1970-01-01'],
          dtype='datetime64[D]')
    """
    if column.dtype in (pl.Date, pl.Datetime):
        return column.cast(_MICROSECONDS).to_numpy()
    if time_format is not None:
        return _by_strptime(_text(column), time_format)
    if column.dtype.is_numeric():
        return counted_times(cells.numbers(column))
    if column.dtype == pl.String and (times := _in_iso(column)) is not None:
        return times
    text = _text(column)
    counted = counted_times(cells.numbers(text))
    return counted if _all_read(counted, text) else np.where(np.isnat(counted), _spelt_out(text, day_first), counted)


def needs_an_order(column: pl.Series) -> bool:
    """Whether it has dates that could have the day or the month first."""
    sample = column.gather_every(1 + len(column) // cells.SAMPLE_ROWS)
    return column.dtype == pl.String and sample.str.contains(r"(^|\s)\d\d?[/-]\d\d?[/-]\d\d").any()


def day_first(column: pl.Series) -> bool | None:
    """Whether the day comes before the month, if some date shows that and none shows the opposite."""
    days = _text(column).str.extract(_PARTS).drop_nulls().unique() if needs_an_order(column) else ()
    shown = {order for day in days for order in (True, False) if _date(day, order) and not _date(day, not order)}
    return shown.pop() if len(shown) == 1 else None


def _text(column: pl.Series) -> pl.Series:
    text = cells.as_text(column).str.strip_chars()
    return (text.str.strip_suffix(".0") if column.dtype.is_float() else text).replace("", None)


def _all_read(times: Times, text: pl.Series) -> bool:
    return bool(np.count_nonzero(np.isnat(times)) == text.null_count())


def _by_polars(text: pl.Series, spelling: str, *, cache: bool = True) -> Times:
    times = text.str.to_datetime(spelling, time_unit="us", strict=False, cache=cache).cast(_MICROSECONDS).to_numpy()
    return np.where(times < np.datetime64("1900"), np.datetime64("NaT"), times)  # %Y would take 24 for the year 24


def _in_iso(text: pl.Series) -> Times | None:
    """The usual case, at a fraction of the cost. None unless every time is written as the first is."""
    if not (first := _ISO.fullmatch(next(iter(cells.first_values(text, 1)), ""))):
        return None
    gap, digits, zone = first.groups("")
    fixed = f".%{len(digits)}f" if len(digits) in (3, 6, 9) else "%.f" * bool(digits)  # four times as quick as %.f
    for fraction in dict.fromkeys([fixed, "%.f"]):
        spelling = f"%Y-%m-%d{gap}%H:%M:%S{fraction}{zone if zone in ('', 'Z', '+00:00') else '%#z'}"
        if _all_read(times := _by_polars(text, spelling, cache=False), text):
            return times
    return None


def _by_strptime(text: pl.Series, time_format: str) -> Times:
    """Polars is far quicker, so it goes first where it means the same by a format. It also knows %s."""
    times: Times = np.full(len(text), np.datetime64("NaT", "us"))
    if _AS_IN_POLARS.fullmatch(time_format):
        with suppress(pl.exceptions.PolarsError):
            times = _by_polars(text, time_format.replace(".%f", "%.f").replace("%z", "%#z"))
    (left,) = (np.isnat(times) & text.is_not_null().to_numpy() & (time_format != "%s")).nonzero()
    found = {value: _moment(value, time_format) for value in text.gather(left).unique()}
    times[left] = text.gather(left).replace_strict(found, default=None, return_dtype=_MICROSECONDS).to_numpy()
    return times


def _moment(text: str, time_format: str) -> datetime | None:
    try:
        moment = datetime.strptime(text, time_format)
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError, re.error) as error:
        if isinstance(error, re.error) or str(error).startswith("stray") or "bad directive" in str(error):
            raise InputError(f"the time format {time_format!r} cannot be used ({error}); mend --time-format") from None
        return None


def _spelt_out(text: pl.Series, day_first: bool | None) -> Times:
    """A log has many times but few days, so only the clock is read row by row."""

    def number(*names: str) -> pl.Expr:
        return pl.coalesce(names).str.replace(",", ".").cast(float).fill_null(0)

    parts = text.str.extract_groups(_PARTS).struct.unnest()
    days = {day: _date(day, day_first) for day in parts["day"].drop_nulls().unique()}
    half, minute, second = pl.col("half").str.to_lowercase(), number("minute", "minute_"), number("second", "second_")
    hour = pl.when(half.is_null()).then(number("hour")).otherwise(number("hour") % 12 + 12 * (half == "pm"))
    ahead = 60 * number("hours") + number("minutes") * (1 - 2 * pl.col("hours").str.starts_with("-").fill_null(False))
    clock = pl.duration(microseconds=(1e6 * (60 * (60 * hour + minute - ahead) + second)).round().cast(int))
    day = pl.col("day").replace_strict(days, default=None, return_dtype=pl.Date).cast(_MICROSECONDS)
    sound = (number("hour") < 24) & (minute < 60) & (second < 61)
    return parts.select(pl.when(sound).then(day + clock)).to_series().to_numpy()


def _date(text: str, day_first: bool | None) -> date | None:
    """A year, a month and a day in any usual order. None if it is no date, or could be two.

    >>> [str(_date(text, None)) for text in ("Feb 1, 2026", "1.2.26", "13/2/2026", "1/2/2026")]
    ['2026-02-01', '2026-02-01', '2026-02-13', 'None']
    """
    if not (match := _DAY.fullmatch(text)):
        return None
    a, b, c = filter(None, match.groups())
    if a.isdecimal() and len(a) == 4:
        readings = [(a, b, c)]
    elif a.isalpha() or b.isalpha() or "." in text:
        readings = [(c, a, b) if a.isalpha() else (c, b, a)]
    else:
        readings = [(c, b, a)] * (day_first is not False) + [(c, a, b)] * (day_first is not True)
    dates = []
    for year, month, day in readings:
        with suppress(ValueError):
            century = 0 if len(year) != 2 else 2000 if int(year) < 69 else 1900  # as strptime has it
            named = month.isalpha() and _MONTHS.index(month[:3].lower()) + 1
            dates.append(date(century + int(year), named or int(month), int(day)))
    return dates[0] if len(dates) == 1 and dates[0].year >= 1900 else None
