"""The bounded past of a stream: its latest rows in full, and all of it in outline."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from leery.monitoring import kernels
from leery.monitoring.events import Episode
from leery.monitoring.records import CLOCK, NO_TIME, POINT, READING, Records
from leery.monitoring.settings import Signal
from leery.stats.arrays import Floats, Ints

RECENT_ROWS = 4096
MOST_EPISODES = 200
_MOST_POINTS = 1024


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Timeline:
    """A whole stream in at most 1,024 points, with its episodes. `leery.save_report` draws it.

    Each point stands for an equal stretch of rows, which doubles as the stream grows.

    Attributes:
        rows: how many the monitor has seen, of which it `skipped` some.
        episodes: the latest 200, oldest first. The last may be open.
        row: per point, the last row of its stretch; `time` is that row's, or NaT.
        trailing: per point, the mean confidence of the last 100 rows: the study's alarm. NaN before
            there are 100. `trailing_low` and `trailing_high` are its range over the stretch.
        evidence: per point, the most that the monitor's bets were worth, as a share of the alarm's bar.
        false_alarm_interval: the budget as a time, at the stream's mean pace or else the reference's.
    """

    rows: int
    skipped: int
    episodes: tuple[Episode, ...]
    row: Ints
    time: NDArray[np.datetime64]
    trailing: Floats
    trailing_low: Floats
    trailing_high: Floats
    evidence: Floats
    false_alarm_every: int
    false_alarm_interval: timedelta | None
    tolerance: float
    signals: tuple[Signal, ...]
    reference_rows: int
    reference_confidence: float

    @property
    def alarming(self) -> bool:
        """Whether the last episode is still open."""
        return bool(self.episodes) and self.episodes[-1].end is None

    @property
    def episode_count(self) -> int:
        """How many there have been, those no longer listed included."""
        return self.episodes[-1].number if self.episodes else 0

    def __repr__(self) -> str:
        return f"<Timeline: {self.rows:,} rows, {self.episode_count:,} episodes>"

    def _repr_html_(self) -> str:
        from leery.report import notebook_html

        return notebook_html(self)


class History:
    """The arrays behind a `Timeline`, and the latest readings, from which episodes are explained."""

    def __init__(self) -> None:
        self.clock = np.zeros(1, CLOCK)
        self.clock["latest"] = NO_TIME
        self.recent = np.zeros(RECENT_ROWS, READING)
        self.points = np.zeros(_MOST_POINTS, POINT)

    @property
    def steps(self) -> int:
        return int(self.clock["steps"][0])

    def add(self, readings: Records) -> None:
        kernels.remember(readings, self.clock, self.recent, self.points)

    def between(self, first: int, stop: int) -> Records:
        """The readings of those steps from `first` up to `stop` that are still kept."""
        return self.recent.take(np.arange(max(first, self.steps - RECENT_ROWS), stop) % RECENT_ROWS)

    def outline(self) -> Records:
        """A copy of the points in use."""
        return self.points[: ((self.steps - 1) >> int(self.clock["doublings"][0])) + 1].copy()

    def seconds_per_row(self) -> float | None:
        """None until two rows have had different times."""
        (clock,) = self.clock
        if clock["latest"] == NO_TIME or clock["latest"] == clock["earliest"]:
            return None
        return float((clock["latest"] - clock["earliest"]) / 1e6 / (clock["last_timed_row"] - clock["first_timed_row"]))


def time_of(reading: np.void) -> datetime | None:
    """None also for a time beyond the calendar, which must not cost the event."""
    moment = np.datetime64(int(reading["time"]), "us").item()
    return moment.replace(tzinfo=UTC) if isinstance(moment, datetime) else None
