"""How the model has done over the whole stream, in bounded outline: by the monitor's verdicts, and by its labels."""

from collections.abc import Mapping, Sequence

import numpy as np

from leery.estimation import STATES, State
from leery.metrics import METRICS, Figure
from leery.monitoring.detector.window import lap_of
from leery.monitoring.records import Records
from leery.stats.arrays import Floats, Ints
from leery.stats.compiled import jit

_MOST_VERDICTS = 768
_PARTS = _MOST_VERDICTS // 4  # when there are too many, each part of the stream keeps its worst and its last
_TALLIES = 64

_COUNTS = ("labels", "right", "flagged", "positive", "found", "aside")
TALLY = np.dtype([(name, "i8") for name in ("first_row", "first_time", "last_row", "last_time", *_COUNTS)])
"""The labels in one part of the stream. Of a binary model's rows, `found` were both `flagged` and `positive`.

Those that speak for no row but their own are counted `aside`, and nowhere else.
"""


class Verdicts:
    """Each verdict holds from its step until the next one's, and has the figures of the `metrics`."""

    def __init__(self) -> None:
        self.metrics = tuple(METRICS)
        figures = ("metrics", "f4", (len(self.metrics), 3))
        self.listed = np.zeros(0, [("step", "i8"), ("state", "u1"), ("fall", "f4"), figures])

    def restore(self, listed: Records, metrics: Sequence[str]) -> None:
        """From verdicts on these metrics, which need not be the table's."""
        self.listed = np.zeros(len(listed), self.listed.dtype)
        self.listed[["step", "state", "fall"]] = listed[["step", "state", "fall"]]
        for at, name in enumerate(self.metrics):
            self.listed["metrics"][:, at] = listed["metrics"][:, metrics.index(name)] if name in metrics else np.nan

    def withdraw(self, first: int, stop: int) -> None:
        """Forget each `hurt` of these steps, so that the verdict before it goes on."""
        step, state = self.listed["step"], self.listed["state"]
        self.listed = self.listed[(state != STATES.index("hurt")) | (step < first) | (step >= stop)]

    def add(self, step: int, state: State, fall: float, metrics: Mapping[str, Figure]) -> None:
        figures = [(m.value, m.low, m.high) if (m := metrics.get(name)) else (np.nan,) * 3 for name in self.metrics]
        verdict = np.array([(step, STATES.index(state), fall, figures)], self.listed.dtype)
        if len(self.listed) and self.listed[-1:].tobytes()[8:] == verdict.tobytes()[8:]:
            return  # the same again, but for the step
        self.listed = np.concatenate([self.listed, verdict])
        if len(self.listed) > _MOST_VERDICTS:
            part = self.listed["step"] * _PARTS // (step + 1)
            last = np.flatnonzero(np.diff(part, append=_PARTS))
            self.listed = self.listed[np.union1d(last, _worst_of_each(self.listed, part))]

    def by_point(self, points: int, steps_per_point: int) -> tuple[Ints, Floats]:
        """The worst verdict that held in each point: its state, as a position in `STATES`, and its metrics."""
        starts = np.arange(points) * steps_per_point
        inherited = self.listed[np.searchsorted(self.listed["step"], starts, side="right") - 1]
        own = np.minimum(self.listed["step"] // steps_per_point, points - 1)
        candidates, point = np.concatenate([inherited, self.listed]), np.append(np.arange(points), own)
        worst = candidates[point >= 0][_worst_of_each(candidates[point >= 0], point[point >= 0])]
        return worst["state"], worst["metrics"]


def _worst_of_each(verdicts: Records, group: Ints) -> Ints:
    order = np.lexsort((verdicts["fall"], verdicts["state"], group))
    worst: Ints = order[np.diff(group[order], append=np.iinfo(np.int64).max) != 0]
    return worst


class Tallies:
    """Counts of the labelled rows in equal parts of the stream, whose length doubles as it grows."""

    def __init__(self) -> None:
        self.parts, self.doublings = np.zeros(_TALLIES, TALLY), np.zeros(1, np.int64)

    def add(self, rows: Records, steps: Ints, positive: int | None, *, times: int = 1) -> None:
        """Count the labels of these steps in the window's `rows`. To take them back, count them −1 `times`."""
        _count(self.parts, self.doublings, rows, steps, -1 if positive is None else positive, times)


@jit()
def _count(parts: Records, doublings: Ints, rows: Records, steps: Ints, positive: int, times: int) -> None:
    lap = 0
    for step in steps:
        while step >> doublings[0] >= len(parts):
            _halve(parts)
            doublings[0] += 1
        lap = lap_of(step, lap, len(rows))
        part, row = parts[np.uintp(step >> doublings[0])], rows[np.uintp(step - lap)]
        if row.aside:
            part.aside += times
            continue
        if part.labels == 0 or row.row < part.first_row:
            part.first_row, part.first_time = row.row, row.time
        if part.labels == 0 or row.row > part.last_row:
            part.last_row, part.last_time = row.row, row.time
        part.labels += times
        part.right += times * (row.label == row.key)
        part.flagged += times * (row.key == positive)
        part.positive += times * (row.label == positive)
        part.found += times * ((row.label == positive) & (row.key == positive))


@jit()
def _halve(parts: Records) -> None:
    """Merge the parts in pairs, into the first half."""
    for i in range(len(parts) // 2):
        first, second = parts[2 * i], parts[2 * i + 1]
        if first.labels:
            second.first_row, second.first_time = first.first_row, first.first_time
        if not second.labels:
            second.last_row, second.last_time = first.last_row, first.last_time
        second.labels += first.labels
        second.right += first.right
        second.flagged += first.flagged
        second.positive += first.positive
        second.found += first.found
        second.aside += first.aside
        parts[i] = second
    parts[len(parts) // 2 :].view(np.int64)[:] = 0
