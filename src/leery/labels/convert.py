"""From the containers that users hold to the arrays that leery keeps: numbers, times, chances and ids."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from leery.errors import InputError
from leery.stats.arrays import Floats

if TYPE_CHECKING:
    import polars as pl

_COPIED_BYTES = 1 << 23
_EXACT_IN_FLOATS = 2**53


def to_array(values: Any, what: str) -> NDArray[Any]:
    """Any array-like, a torch tensor on any device among them."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        if values.is_floating_point() and values.element_size() < 4:
            values = values.float()  # NumPy has no bfloat16
    try:
        return np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{what} is not one array ({error}); give every row the same length") from None


def to_floats(values: Any, what: str) -> Floats:
    """A C-ordered float32 or float64 array.

    Small arrays are copied, since serving code often reuses its buffer. Large ones are shared
    with the caller, to spare the memory.
    """
    array = values if type(values) is np.ndarray else to_array(values, what)
    if array.dtype.kind in "cmMV":
        raise InputError(f"{what} has type {array.dtype}; give real numbers")
    dtype = np.float32 if array.dtype in (np.float32, np.float16) else np.float64
    copy = True if array.nbytes <= _COPIED_BYTES or not array.flags.writeable else None
    try:
        return np.array(array, dtype=dtype, order="C", copy=copy)
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"{what} holds something that is not a number ({error})") from None


def to_times(values: Any) -> NDArray[np.datetime64]:
    """UTC times, from datetimes, ISO 8601 text or seconds since 1970. No zone means UTC."""
    array = np.atleast_1d(to_array(values, "time"))
    if array.dtype.kind in "iuf":
        if (np.abs(array) >= 1e20).any():
            raise InputError("time has numbers too large to be times since 1970; give seconds or datetimes")
        return counted_times(array)
    if array.dtype.kind == "M":
        return array.astype("datetime64[us]")
    return np.array([_utc(value, row) for row, value in enumerate(array.tolist())], dtype="datetime64[us]")


def counted_times(counts: NDArray[Any]) -> NDArray[np.datetime64]:
    """Seconds since 1970, or by their size milli-, micro- or nanoseconds; but 20260131 is a date.

    >>> counted_times(np.array([86400, 20260131])).astype("datetime64[D]").astype(str).tolist()
    ['1970-01-02', '2026-01-31']
    """
    size = np.abs(counts.astype(np.float64))
    scale = np.select([size < 1e11, size < 1e14, size < 1e17, size < 1e20], [1e6, 1e3, 1, 1e-3], np.nan)
    times: NDArray[np.datetime64] = np.round(counts * scale).astype("datetime64[us]")
    for digits, spelling in ((1e4, "%Y%m%d"), (1e10, "%Y%m%d%H%M%S")):
        if (dashless := (counts >= 1900 * digits) & (counts < 2100 * digits) & (counts == np.floor(counts))).any():
            import polars as pl

            text = pl.Series(counts[dashless].astype(np.int64)).cast(pl.String)
            dates = text.str.to_datetime(spelling, time_unit="us", strict=False).to_numpy()
            times[dashless] = np.where(np.isnat(dates), times[dashless], dates)
    return times


def _utc(value: Any, row: int) -> datetime | None:
    if value is None or value == "" or value != value:
        return None
    try:
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(str(value))
    except ValueError:
        raise InputError(f"time in row {row} is {value!r}; write it like 2026-01-31T09:30:00Z") from None
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def to_chances(values: Any) -> Floats:
    """Each row's probability of having been picked for labelling; NaN where that is not known."""
    chance = np.atleast_1d(to_floats(values, "chance")).astype(np.float64)
    if chance.ndim != 1:
        raise InputError(f"chance has shape {chance.shape}; give one number per row")
    if (wrong := (chance <= 0) | (chance > 1)).any():
        row = int(wrong.argmax())
        raise InputError(f"chance in row {row} is {chance[row]:g}; give a probability above 0 and at most 1")
    return chance


def to_ids(values: Any) -> "pl.Series":
    """64-bit integers if all the ids are whole numbers of that size, and otherwise text. Text stays text.

    >>> [to_ids(ids).to_list() for ids in ([7, 8], [7.0, None], ["007", ""], [7, "a"])]
    [[7, 8], [7, None], ['007', None], ['7', 'a']]
    """
    import polars as pl

    ids = values.alias("id") if isinstance(values, pl.Series) else _as_series(values)
    if ids.dtype.is_nested():
        raise InputError("ids holds lists or records; give one integer or text per row")
    if ids.dtype == pl.Binary:
        ids = _bytes_as_text(ids)
    if ids.dtype.is_float():
        ids = ids.fill_nan(None)
        if ((ids != ids.floor()) | (ids.abs() > _EXACT_IN_FLOATS)).any():
            raise InputError("the ids are floating-point numbers, which may have lost digits; give integers or text")
    if ids.dtype.is_float() or ids.dtype.is_integer() or ids.dtype == pl.Null:
        whole = ids.cast(pl.Int64, strict=False)
        if whole.null_count() == ids.null_count():
            return whole
    text = ids if ids.dtype == pl.String else ids.cast(pl.String)
    return text.replace("", None) if text.min() == "" else text


def _bytes_as_text(ids: "pl.Series") -> "pl.Series":
    """Printable ones as they are, and others in hexadecimal: 16 bytes as a UUID is written."""
    digits = ids.bin.encode("hex")
    printable = digits.str.contains("^(?:[2-7].)*$")
    spelt = digits.str.replace("^(.{8})(.{4})(.{4})(.{4})(.{12})$", "$1-$2-$3-$4-$5")
    return spelt.scatter(printable.arg_true(), ids.filter(printable).cast(str)) if printable.any() else spelt


def _as_series(values: Any) -> "pl.Series":
    import polars as pl

    as_objects = isinstance(values, list | tuple) or hasattr(getattr(values, "dtype", None), "na_value")
    array = np.atleast_1d(np.array(values, dtype=object) if as_objects else to_array(values, "ids"))
    if array.ndim != 1:
        raise InputError(f"ids has shape {array.shape}; give one integer or text per row")
    if array.dtype.kind in "iufUS":
        return pl.Series("id", array.copy())
    if isinstance(next((value for value in array if value is not None), None), bytes):
        return pl.Series("id", [value if isinstance(value, bytes) else None for value in array], dtype=pl.Binary)
    listed = [_id_of(value) for value in array.tolist()]
    if all(value is None or (isinstance(value, int) and abs(value) < 2**63) for value in listed):
        return pl.Series("id", listed, dtype=pl.Int64)
    return pl.Series("id", [None if value is None else str(value) for value in listed], dtype=pl.String)


def _id_of(value: Any) -> int | str | None:
    value = value.item() if hasattr(value, "item") else value
    if isinstance(value, int | str):
        return value
    if isinstance(value, float) and value.is_integer() and abs(value) <= _EXACT_IN_FLOATS:
        return int(value)
    return None if (text := str(value)) in ("None", "nan", "<NA>") else text
