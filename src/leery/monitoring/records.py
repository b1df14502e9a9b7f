"""What the monitor takes from each row, which its three parts hand to one another.

A *step* counts the rows that were watched; a *row* counts the skipped ones too.
"""

from datetime import UTC, datetime
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from leery.predictions.task import Task

Records: TypeAlias = NDArray[Any]
Direction: TypeAlias = Literal["down", "up"]

NO_TIME = np.iinfo(np.int64).min  # NaT
CHUNK = 1 << 14  # rows whose readings stay in the processor's cache
RECENT_ROWS = 4096  # whose readings are kept

READING = np.dtype(
    [
        ("row", "i8"),
        ("time", "i8"),  # microseconds since 1970
        ("confidence", "f8"),  # see `fitted.measures` for what these are in each task
        ("log_odds", "f8"),
        ("spread", "f4"),
        ("wealth", "f4"),  # of all the bets, after this row
        ("key", "u4"),  # the predicted class
        ("cell", "u2"),  # see `fitted.ranks`
        ("familiarity", "u2"),  # the bin of its embedding's rank, or 0 if those are not watched
    ]
)
"""What the monitor takes from one row."""


def layout(fields: np.dtype[Any], task: Task, *, truth: bool = False) -> np.dtype[Any]:
    """A classifier's rows need no more than these `fields`. Others also have the estimator's `outputs`, and a label."""
    if task.kind == "classification":
        return fields
    tags = len(task.classes)
    outputs, label = (("f4", (2 * tags,)), ("?", (tags,))) if tags else (("f8", (4,)), "f8")
    return np.dtype([*fields.descr, ("outputs", outputs), *[("truth", label)] * truth])


def common(records: Records, fields: np.dtype[Any]) -> Records:
    """A view of the fields that every task has, so that a loop is not compiled anew for each number of tags."""
    return (
        records
        if records.itemsize == fields.itemsize
        else np.ndarray(len(records), fields, records, 0, records.strides)
    )


def widened(old: Records, layout: np.dtype[Any]) -> Records:
    """Records in another layout, field by field. A field that they lack is 0."""
    if old.dtype == layout:
        return old
    new = np.zeros(len(old), layout)
    for name in set(old.dtype.names or ()) & set(layout.names or ()):
        new[name] = old[name]
    return new


def as_time(microseconds: Any) -> datetime | None:
    """None also for a time beyond the calendar, which must not cost an event."""
    moment = np.datetime64(int(microseconds), "us").item()
    return moment.replace(tzinfo=UTC) if isinstance(moment, datetime) else None
