"""`Timeline`: all that a monitor knows of a stream's past, as a frozen record for the pages to draw."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from leery.config import AlarmOn, Signal
from leery.estimation import Commonest, Limit, State
from leery.estimation.details import Points, TagFigures
from leery.estimation.units import Units
from leery.metrics import Figure
from leery.monitoring.episodes.events import Episode, Intake
from leery.monitoring.episodes.history import Moment
from leery.monitoring.episodes.tallies import Measured
from leery.predictions.task import Task
from leery.stats.arrays import Floats, Ints
from leery.words import Drawn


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
        trailing: per point, the mean confidence of the last 100 rows: the study's alarm; or a regressor's mean
            prediction. NaN before there are 100. `trailing_low` and `trailing_high` are its range over the stretch,
            and `reference_mean` is the reference's.
        evidence: per point, the most that the monitor's bets were worth, as a share of the alarm's bar.
        states: per point, the monitor's worst state.
        estimates: by metric, points × (value, low, high): what the outputs pointed to at that worst moment or, while
            `hurt`, what the labels of those rows showed. While the outputs are like the reference's, so are these.
            Empty if the reference has no labels.
        measured: the metrics on the labelled rows, in at most 64 groups.
        points: a regressor's predictions and labels, and `tags` a multi-label model's figures by tag, on the latest
            1,000 labels.
        units: where a regressor's labels in the window look to be in other units than the reference's.
        false_alarm_interval: the budget as a time, at the stream's mean pace or else the reference's.
        limits: of the rule for harm, the main one first. Empty if the reference has no labels.
        commonest: set if the reference is no more accurate than always answering its commonest class.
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
    reference_mean: float
    alarm_on: AlarmOn
    limits: tuple[Limit, ...]
    state: State
    reason: str
    changes: tuple[Episode, ...]
    harms: tuple[Episode, ...]
    first_time: datetime | None
    last_time: datetime | None
    start_time: NDArray[np.datetime64]
    gap: Floats
    states: NDArray[np.str_]
    estimates: dict[str, Floats]
    measured: tuple[Measured, ...]
    labelled_rows: int
    intake: Intake
    reference_metrics: dict[str, Figure]
    commonest: Commonest | None
    task: Task
    rebaselines: tuple[Moment, ...]
    points: Points | None = None
    tags: tuple[TagFigures, ...] = ()
    units: tuple[Units, ...] = ()

    @property
    def reference_confidence(self) -> float | None:
        """The mean. A regressor has none."""
        return None if self.task.kind == "regression" else self.reference_mean

    @property
    def positive(self) -> str | None:
        """A binary model's positive class."""
        return None if self.task.positive is None else self.task.classes[self.task.positive]

    @property
    def metric(self) -> str | None:
        """The name of the main limit's metric."""
        return self.limits[0].metric if self.limits else None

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
