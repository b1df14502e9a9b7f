"""The bounded past of a stream: its latest rows in full, and all of it in outline."""

from datetime import datetime
from typing import Any, NamedTuple, Self

import numpy as np

from leery.monitoring.records import NO_TIME, READING, RECENT_ROWS, Records, as_time, common
from leery.stats.compiled import jit

WINDOW = 100  # of the study's trailing mean
_MOST_POINTS = 1024

POINT = np.dtype(
    [
        ("row", "i8"),  # its last, and that row's time
        ("time", "i8"),
        ("mean", "f4"),  # the trailing mean's last value, and its range
        ("low", "f4"),
        ("high", "f4"),
        ("wealth", "f4"),  # at its greatest
        ("start_time", "i8"),
        ("gap", "i8"),  # the longest pause before any of its rows
    ]
)
"""A stretch of the timeline."""

_CLOCK = np.dtype(
    [
        ("steps", "i8"),
        ("doublings", "i8"),  # a point covers 2 ** doublings steps
        ("window_sum", "f8"),
        ("first_timed_row", "i8"),
        ("earliest", "i8"),
        ("last_timed_row", "i8"),
        ("latest", "i8"),
    ]
)


class Moment(NamedTuple):
    """A row of the stream, and its time."""

    row: int
    time: datetime | None

    @classmethod
    def of(cls, record: np.void) -> Self:
        return cls(int(record["row"]), as_time(record["time"]))


class History:
    """The points behind a `Timeline`, and the latest readings, from which episodes are explained."""

    def __init__(self, layout: np.dtype[Any]) -> None:
        self.clock = np.zeros(1, _CLOCK)
        self.clock["latest"] = NO_TIME
        self.recent = np.zeros(RECENT_ROWS, layout)
        self.points = np.zeros(_MOST_POINTS, POINT)

    @property
    def steps(self) -> int:
        return int(self.clock["steps"][0])

    @property
    def now(self) -> Moment:
        """The latest row. Before the first, row −1."""
        return Moment.of(self.recent[(self.steps - 1) % RECENT_ROWS]) if self.steps else Moment(-1, None)

    @property
    def next(self) -> Moment:
        """The row to come, at the time of the latest."""
        return Moment(self.now.row + 1, self.now.time)

    def add(self, readings: Records) -> None:
        if readings.itemsize > READING.itemsize:
            steps = self.steps + np.arange(len(readings))[-RECENT_ROWS:]
            self.recent["outputs"][steps % RECENT_ROWS] = readings["outputs"][-RECENT_ROWS:]
        readings, recent = common(readings, READING), common(self.recent, READING)
        while (used := _remember(readings, self.clock, recent, self.points)) < len(readings):
            readings = readings[used:]
            _halve(self.points)
            self.clock["doublings"] += 1

    def between(self, first: int, stop: int) -> Records:
        """The readings of those steps from `first` up to `stop` that are still kept."""
        return self.recent.take(np.arange(max(first, self.steps - RECENT_ROWS, 0), stop) % RECENT_ROWS)

    def share_of(self, key: int) -> float:
        """Of the readings that are kept, those of this class."""
        keys = self.recent["key"][: self.steps]
        return np.count_nonzero(keys == key) / max(len(keys), 1)

    @property
    def steps_per_point(self) -> int:
        return 1 << int(self.clock["doublings"][0])

    def outline(self) -> Records:
        """A copy of the points in use."""
        return self.points[: (self.steps - 1) // self.steps_per_point + 1].copy()

    def row_of(self, step: int) -> int:
        """Exactly, unless rows were skipped in the step's point. A step to come has the latest row."""
        step, span = min(step, self.steps - 1), self.steps_per_point
        return int(self.points["row"][step // span]) - (min(step | span - 1, self.steps - 1) - step)

    def seconds_per_row(self) -> float | None:
        """None until two rows have had different times."""
        (clock,) = self.clock
        if clock["latest"] == NO_TIME or clock["latest"] == clock["earliest"]:
            return None
        return float((clock["latest"] - clock["earliest"]) / 1e6 / (clock["last_timed_row"] - clock["first_timed_row"]))


@jit()
def _remember(readings: Records, clocks: Records, recent: Records, points: Records) -> int:
    """Add readings to the ring of `recent` ones and to the timeline, until its `points` are full. Returns how many."""
    clock, ring, used = clocks[0], RECENT_ROWS - 1, 0
    while used < len(readings) and clock.steps >> clock.doublings < len(points):
        step, span = clock.steps, 1 << clock.doublings
        point, own = points[step // span], readings[used : used + span - step % span]
        if step % span == 0:
            point.low, point.high, point.wealth, point.start_time, point.gap = np.nan, np.nan, 0.0, own[0].time, 0

        window_sum, mean, low, high, wealth = clock.window_sum, point.mean, point.low, point.high, point.wealth
        for i in range(len(own)):
            reading = own[i]
            window_sum += reading.confidence - recent[np.uintp((step + i - WINDOW) & ring)].confidence
            recent[np.uintp((step + i) & ring)] = reading
            mean = np.float32(window_sum * (1 / WINDOW) if step + i + 1 >= WINDOW else np.nan)
            low, high = low if low <= mean else mean, high if high >= mean else mean  # NaN gives way
            wealth = reading.wealth if reading.wealth > wealth else wealth
            if reading.time != NO_TIME:
                if clock.latest == NO_TIME:
                    clock.first_timed_row, clock.earliest, clock.latest = reading.row, reading.time, reading.time
                clock.last_timed_row, point.gap = reading.row, max(point.gap, reading.time - clock.latest)
                clock.earliest, clock.latest = min(clock.earliest, reading.time), max(clock.latest, reading.time)

        point.row, point.time = own[-1].row, own[-1].time
        point.mean, point.low, point.high, point.wealth = mean, low, high, wealth
        clock.steps, clock.window_sum, used = step + len(own), window_sum, used + len(own)
    return used


def _halve(points: Records) -> None:
    """Merge the points in pairs, into the first half."""
    first, merged = points[::2], points[1::2].copy()
    for name, merge in {"low": np.fmin, "high": np.fmax, "wealth": np.maximum, "gap": np.maximum}.items():
        merged[name] = merge(first[name], merged[name])
    merged["start_time"] = first["start_time"]
    points[: len(merged)] = merged
