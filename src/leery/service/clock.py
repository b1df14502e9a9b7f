"""When rows arrived. Someone on call needs times, and many servers post rows that carry none."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from leery.monitoring import Event, Monitor
from leery.predictions import Predictions


@dataclass
class Clock:
    """Gives rows the time of their arrival, for the live page, until one carries a time of its own.

    Attributes:
        last_row_at: when the last usable row arrived, in seconds since 1970.
        own_times: whether any row has carried a time.
    """

    last_row_at: float | None = None
    own_times: bool = False

    def watch(self, monitor: Monitor, rows: Predictions, received_at: float) -> list[Event]:
        """`monitor.update(rows)`. If the monitor refuses them, the clock also stays as it was."""
        own_times = self.own_times or (len(rows) > 0 and rows.time is not None)
        if not own_times:
            rows = rows.with_columns(time=np.full(len(rows), round(received_at * 1e6), "datetime64[us]"))
        events = monitor.update(rows)
        if len(rows):
            self.last_row_at, self.own_times = received_at, own_times
        return events

    def as_posted(self, record: dict[str, Any]) -> dict[str, Any]:
        """An event's or an episode's JSON without times of arrival, so that it depends on the posts alone."""
        return record if self.own_times else record | {name: None for name in record if name.endswith("time")}
