"""When rows arrived. Someone on call needs times, and many servers post rows that carry none."""

import time
from copy import copy
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from leery.monitoring import Episode, Event, Monitor
from leery.predictions import Predictions

_Timed = TypeVar("_Timed", Event, Episode)


@dataclass
class Clock:
    """Gives rows the time of their arrival, for the live page, until one carries a time of its own.

    Attributes:
        last_row_at: when the last new and usable row arrived, in seconds since 1970.
        own_times: whether any row has carried a time.
    """

    last_row_at: float | None = None
    own_times: bool = False

    @property
    def silence(self) -> float | None:
        """Seconds since the last row."""
        return None if self.last_row_at is None else max(0, time.time() - self.last_row_at)

    def watch(
        self, monitor: Monitor, rows: Predictions, received_at: float, *, repeats: bool = False
    ) -> tuple[Predictions, list[Event]]:
        """`monitor.watch(rows)`. If the monitor refuses them, the clock also stays as it was."""
        own_times = self.own_times or rows.time is not None
        arrived = None if own_times else np.datetime64(round(received_at * 1e6), "us")
        new, events = monitor.watch(rows, arrived=arrived, repeats=repeats)
        if len(new):
            self.last_row_at, self.own_times = received_at, own_times
        return new, events

    def as_posted(self, record: _Timed) -> _Timed:
        """Without times of arrival, so that it depends on the posts alone."""
        if not self.own_times:
            record = copy(record)  # `replace` would write its sentence anew
            vars(record).update({name: None for name in vars(record) if name.endswith("time")})
        return record
