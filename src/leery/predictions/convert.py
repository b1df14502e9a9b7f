"""From the containers that users hold to NumPy arrays."""

from datetime import UTC, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leery.errors import InputError
from leery.stats.arrays import Floats

_COPIED_BYTES = 1 << 23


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
        if (np.abs(array) > 1e11).any():
            raise InputError("time has numbers too large to be seconds since 1970; give seconds or datetimes")
        return np.round(array.astype(np.float64) * 1e6).astype("datetime64[us]")
    if array.dtype.kind == "M":
        return array.astype("datetime64[us]")
    return np.array([_utc(value, row) for row, value in enumerate(array.tolist())], dtype="datetime64[us]")


def _utc(value: Any, row: int) -> datetime | None:
    if value is None or value == "" or value != value:
        return None
    try:
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(str(value))
    except ValueError:
        raise InputError(f"time in row {row} is {value!r}; write it like 2026-01-31T09:30:00Z") from None
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
