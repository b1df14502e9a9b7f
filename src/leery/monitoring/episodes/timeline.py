"""`Timeline`: all that a monitor knows of a stream's past, as a frozen record for the pages to draw."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from leery.metrics import Figure
from leery.monitoring.episodes.events import Episode, State
from leery.monitoring.episodes.history import Moment
from leery.monitoring.records import Records, as_time
from leery.monitoring.settings import AlarmOn, Signal
from leery.stats.arrays import Floats, Ints
from leery.stats.intervals import wilson
from leery.words import Drawn

_FEWEST_LABELS = 30  # in a group; with fewer, its range would fill the chart


@dataclass(frozen=True)
class Measured:
    """Accuracy on the labelled rows of one part of the stream, and a binary model's precision and recall.

    They are plain shares of those rows, with no correction for how the rows were picked.
    """

    first_row: int
    last_row: int
    first_time: datetime | None
    last_time: datetime | None
    labels: int
    metrics: dict[str, Figure]

    @classmethod
    def from_tallies(cls, tallies: Records) -> tuple["Measured", ...]:
        """Neighbouring tallies are joined until they have enough labels."""
        return tuple(map(cls._of, _groups(tallies[tallies["labels"] > 0])))

    @classmethod
    def _of(cls, group: Records) -> "Measured":
        labels, right, flagged, positive, found = (
            int(group[name].sum()) for name in ("labels", "right", "flagged", "positive", "found")
        )
        shares = {"accuracy": (right, labels), "precision": (found, flagged), "recall": (found, positive)}
        return cls(
            first_row=int(group["first_row"][0]),
            last_row=int(group["last_row"][-1]),
            first_time=as_time(group["first_time"][0]),
            last_time=as_time(group["last_time"][-1]),
            labels=labels,
            metrics={
                name: Figure(part / whole, *wilson(part / whole, whole), "labels")
                for name, (part, whole) in shares.items()
                if whole
            },
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Timeline(Drawn):
    """A whole stream in at most 1,024 points, with its episodes. `leery.save_report` draws it.

    Each point stands for an equal stretch of rows, which doubles as the stream grows.

    Attributes:
        rows: how many the monitor has seen, of which it `skipped` some.
        changes: the episodes of change, oldest first; the last may be open. Of more than 200, these are
            the latest 100 and the worst of the others.
        harms: likewise, the episodes in which the model was at risk or hurt. Both are kept in either mode.
        episodes: whichever of the two the monitor alarms on.
        row: per point, the last row of its stretch. `time` is that row's and `start_time` its first row's, or NaT.
        gap: per point, the longest pause before any of its rows, in seconds.
        trailing: per point, the mean confidence of the last 100 rows: the study's alarm. NaN before
            there are 100. `trailing_low` and `trailing_high` are its range over the stretch.
        evidence: per point, the most that the monitor's bets were worth, as a share of the alarm's bar.
        states: per point, the monitor's worst state.
        estimates: by metric, points × (value, low, high): what the outputs pointed to at that worst moment. While
            the outputs are like the reference's, so are these. Empty if the reference has no labels.
        measured: the metrics on the labelled rows, in at most 64 groups.
        false_alarm_interval: the budget as a time, at the stream's mean pace or else the reference's.
        rebaselines: the row and time from which each new normal held.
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
    alarm_on: AlarmOn = "change"
    metric: str = "accuracy"
    margin: float = 0.05
    state: State = "steady"
    reason: str = ""
    changes: tuple[Episode, ...] = ()
    harms: tuple[Episode, ...] = ()
    first_time: datetime | None = None
    last_time: datetime | None = None
    start_time: NDArray[np.datetime64] = field(default_factory=lambda: np.empty(0, "datetime64[us]"))
    gap: Floats = field(default_factory=lambda: np.empty(0))
    states: NDArray[np.str_] = field(default_factory=lambda: np.empty(0, str))
    estimates: dict[str, Floats] = field(default_factory=dict)
    measured: tuple[Measured, ...] = ()
    labelled_rows: int = 0
    reference_metrics: dict[str, Figure] = field(default_factory=dict)
    positive: str | None = None
    rebaselines: tuple[Moment, ...] = ()

    @property
    def alarming(self) -> bool:
        """Whether the last episode is still open."""
        return bool(self.episodes) and self.episodes[-1].end is None

    @property
    def episode_count(self) -> int:
        """How many there have been, those no longer listed included."""
        return self.episodes[-1].number if self.episodes else 0

    @property
    def worst(self) -> Episode | None:
        """The most severe episode."""
        return max(self.episodes, key=lambda episode: episode.severity, default=None)

    def __repr__(self) -> str:
        return f"<Timeline: {self.rows:,} rows, {self.episode_count:,} episodes>"


def _groups(tallies: Records) -> Iterator[Records]:
    first = 0
    for stop in range(1, len(tallies) + 1):
        if stop == len(tallies) or tallies["labels"][first:stop].sum() >= _FEWEST_LABELS:
            yield tallies[first:stop]
            first = stop
