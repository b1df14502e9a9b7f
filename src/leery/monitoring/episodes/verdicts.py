"""What the monitor has made of the model over the whole stream, in bounded outline."""

from collections.abc import Mapping, Sequence

import numpy as np

from leery.estimation import STATES, State
from leery.metrics import Figure, metrics_of
from leery.monitoring.records import Records
from leery.stats.arrays import Floats, Ints

_MOST_VERDICTS = 768
_PARTS = _MOST_VERDICTS // 4  # when there are too many, each part of the stream keeps its worst and its last


class Verdicts:
    """Each verdict holds from its step until the next one's, and has the figures of the `metrics`."""

    def __init__(self, task: str) -> None:
        self.metrics = tuple(metrics_of(task))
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

    def revise(self, step: int, fall: float, metrics: Mapping[str, Figure]) -> None:
        """Labels show these figures since this step. A `hurt` that has stood all the while had them too."""
        if self.listed["state"][-1] == STATES.index("hurt"):
            self.add(max(step, int(self.listed["step"][-1])), "hurt", fall, metrics)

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
