"""What the labels have shown over the whole stream, in bounded outline."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from leery.metrics import Confusion, Figure, Sums, metrics_of
from leery.metrics.terms import Errors
from leery.monitoring.detector.window import ROW, row_at
from leery.monitoring.fitted.yardstick import Yardstick
from leery.monitoring.records import Records, common
from leery.predictions.task import Task
from leery.stats.arrays import Ints
from leery.stats.compiled import jit
from leery.stats.intervals import wilson

_PARTS = 64
_FEWEST_LABELS = 30  # in a group; with fewer, its range would fill the chart
_TALLY = np.dtype([(name, "i8") for name in ("labels", "right", "flagged", "positive", "found", "aside")])
"""The labels in one part of the stream. Of a binary model's rows, `found` were both `flagged` and `positive`.

Those that speak for no row but their own are counted `aside`, and nowhere else.
"""


@dataclass(frozen=True)
class Measured:
    """The labelled rows of one part of the stream: the task's metrics, or among many classes the accuracy.

    They are those rows' plain figures, with no correction for how the rows were picked.
    """

    first_row: int
    last_row: int
    labels: int
    metrics: dict[str, Figure]


class Tallies:
    """Counts of the labelled rows in equal parts of the stream, whose length doubles as it grows.

    A metric that is no share of a classifier's rows also has the `totals` of their terms.
    """

    def __init__(self, task: Task) -> None:
        self._task, self.parts, self.doublings = task, np.zeros(_PARTS, _TALLY), np.zeros(1, np.int64)
        terms = {"regression": len(Errors._fields), "multilabel": 1 + 3 * len(task.classes)}.get(task.kind, 2)
        self.totals = np.zeros((_PARTS, terms))

    @property
    def total(self) -> int:
        return int(self.parts["labels"].sum() + self.parts["aside"].sum())

    def add(self, rows: Records, steps: Ints, yardstick: Yardstick, *, times: int = 1) -> None:
        """Count the labels of these rising steps in the window's `rows`. −1 `times` takes them back."""
        while len(steps) and steps[-1] >> self.doublings[0] >= _PARTS:
            for counts in (self.parts.view(np.int64).reshape(_PARTS, -1), self.totals):
                counts[: _PARTS // 2], counts[_PARTS // 2 :] = counts[::2] + counts[1::2], 0
            self.doublings += 1
        positive = self._task.positive
        _count(self.parts, self.doublings[0], common(rows, ROW), steps, -1 if positive is None else positive, times)
        if not yardstick.of_a_share:
            known, (parts, firsts) = rows.take(steps % len(rows)), np.unique(steps >> self.doublings, return_index=True)
            self.totals[parts] += times * np.add.reduceat(yardstick.terms(known) * ~known["aside"][:, None], firsts)

    def measured(self, row_of: Callable[[int], int], yardstick: Yardstick) -> tuple[Measured, ...]:
        """Neighbouring parts are joined until they have enough labels. `row_of` turns a step into a row."""
        length, used, group, found = 1 << int(self.doublings[0]), np.flatnonzero(self.parts["labels"]), [], []
        for part in used.tolist():
            group.append(part)
            if (labels := int(self.parts["labels"][group].sum())) >= _FEWEST_LABELS or part == used[-1]:
                first, last = row_of(group[0] * length), row_of((part + 1) * length - 1)
                figures = self._shares(group) | ({} if yardstick.of_a_share else self._means(group, yardstick))
                found.append(Measured(first, last, labels, figures))
                group = []
        return tuple(found)

    def _shares(self, group: list[int]) -> dict[str, Figure]:
        labels, right, flagged, positive, found, _ = map(sum, zip(*self.parts[group].tolist(), strict=True))
        shares = {"accuracy": (right / labels, float(labels))} if self._task.kind == "classification" else {}
        if self._task.positive is not None:
            counts = [(labels - flagged, flagged), (right - found, found), (labels - positive, positive)]
            sums = Sums(Confusion(*np.array(counts, np.float64)), positive=1)
            known = ((metric, metric.value(sums)) for metric in metrics_of(sums.task).values())
            shares = {metric.name: (value, metric.rows(sums)) for metric, value in known if value is not None}
        return {name: Figure(value, *wilson(value, rows), "labels") for name, (value, rows) in shares.items()}

    def _means(self, group: list[int], yardstick: Yardstick) -> dict[str, Figure]:
        totals, scale = self.totals[group].sum(axis=0), yardstick.estimator.reference.scale
        return {
            name: Figure(value, *scale(name).interval(value, totals[0]), "labels")
            for name, value in (yardstick.values(totals) if totals[0] else {}).items()
            if value is not None
        }


@jit()
def _count(parts: Records, doublings: int, rows: Records, steps: Ints, positive: int, times: int) -> None:
    lap = steps[0] - steps[0] % len(rows)
    for step in steps:
        part, row = parts[step >> doublings], row_at(rows, step, lap)
        if row.aside:
            part.aside += times
            continue
        part.labels += times
        part.right += times * (row.label == row.key)
        part.flagged += times * (row.key == positive)
        part.positive += times * (row.label == positive)
        part.found += times * ((row.label == positive) & (row.key == positive))
