"""The axis that all of a timeline's charts share: time where the rows allow it, or else row numbers."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

import numpy as np

from leery.monitoring import Episode, Timeline
from leery.stats.arrays import Bools, Floats

_FEWEST_MOMENTS = 5  # with fewer different times, a chart over time would be a few upright lines
_DISORDER = 0.02  # of the whole span: how far back a time may step, as when several workers share a log
_LEAST_GAP = 0.003  # of the whole span, which is about three pixels
_MOSTLY_GAPS = 0.8  # of the whole span: rows that come in several bursts would be squeezed out of sight
_USUAL_PAUSES_IN_A_GAP = 20  # rows that come at random pause so long about once in a million


@dataclass(frozen=True)
class Axis:
    """Where things lie along a timeline, in milliseconds since 1970 if `is_time`, and otherwise in rows.

    Attributes:
        points: the place of each of the timeline's points.
        after_gap: per point, whether the rows stopped for a long while between it and the one before.
    """

    timeline: Timeline
    is_time: bool
    start: float
    points: Floats
    after_gap: Bools

    @classmethod
    def of(cls, timeline: Timeline) -> Self:
        timed = ~np.isnat(timeline.time)
        times = timeline.time[timed].astype(np.int64) / 1000
        by_row = cls(timeline, False, 0, timeline.row.astype(float), np.zeros(len(timed), bool))
        if len(np.unique(times)) < _FEWEST_MOMENTS or timed.mean() < 0.9 or not _in_order(times):
            return by_row
        points = np.interp(timeline.row, timeline.row[timed], np.maximum.accumulate(times))
        start = min(points[0], _milliseconds(timeline.first_time) or points[0])
        pauses = 1000 * np.nan_to_num(timeline.gap)
        usual = np.median(pauses[pauses > 0]) if pauses.any() else 0
        after_gap = pauses > max(_LEAST_GAP * (points[-1] - start), _USUAL_PAUSES_IN_A_GAP * usual)
        if after_gap.sum() >= _FEWEST_MOMENTS and pauses[after_gap].sum() > _MOSTLY_GAPS * (points[-1] - start):
            return by_row
        return cls(timeline, True, start, points, after_gap)

    @property
    def end(self) -> float:
        return float(self.points[-1]) if self.is_time else self.timeline.rows

    @property
    def gaps(self) -> list[tuple[float, float]]:
        before = np.append(self.start, self.points[:-1])
        return list(zip(before[self.after_gap].tolist(), self.points[self.after_gap].tolist(), strict=True))

    def place(self, row: int, time: datetime | None) -> float:
        if not self.is_time:
            return row
        exact = _milliseconds(time)
        place = np.interp(row, self.timeline.row, self.points) if exact is None else exact
        return float(np.clip(place, self.start, self.end))

    def span(self, episode: Episode) -> tuple[float, float]:
        until = self.end if episode.until is None else self.place(episode.until, episode.until_time)
        return self.place(episode.since, episode.since_time), until


def _in_order(times: Floats) -> bool:
    return bool((np.maximum.accumulate(times) - times).max() <= _DISORDER * np.ptp(times))


def _milliseconds(time: datetime | None) -> float | None:
    return None if time is None else time.timestamp() * 1000
