"""What the labels have shown over the whole stream, in bounded outline."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from leery.metrics import Confusion, Figure, Sums, metrics_of
from leery.monitoring.detector.window import row_at
from leery.monitoring.records import Records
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
    """The labelled rows of one part of the stream: a binary model's metrics, or any other's accuracy.

    They are plain shares of those rows, with no correction for how the rows were picked.
    """

    first_row: int
    last_row: int
    labels: int
    metrics: dict[str, Figure]


class Tallies:
    """Counts of the labelled rows in equal parts of the stream, whose length doubles as it grows."""

    def __init__(self) -> None:
        self.parts, self.doublings = np.zeros(_PARTS, _TALLY), np.zeros(1, np.int64)

    @property
    def total(self) -> int:
        return int(self.parts["labels"].sum() + self.parts["aside"].sum())

    def add(self, rows: Records, steps: Ints, positive: int | None, *, times: int = 1) -> None:
        """Count the labels of these rising steps in the window's `rows`. −1 `times` takes them back."""
        while len(steps) and steps[-1] >> self.doublings[0] >= _PARTS:
            counts = self.parts.view(np.int64).reshape(_PARTS, -1)
            counts[: _PARTS // 2], counts[_PARTS // 2 :] = counts[::2] + counts[1::2], 0
            self.doublings += 1
        _count(self.parts, self.doublings[0], rows, steps, -1 if positive is None else positive, times)

    def measured(self, row_of: Callable[[int], int], *, binary: bool) -> tuple[Measured, ...]:
        """Neighbouring parts are joined until they have enough labels. `row_of` turns a step into a row."""
        length, used, group, found = 1 << int(self.doublings[0]), np.flatnonzero(self.parts["labels"]), [], []
        for part in used.tolist():
            group.append(part)
            if (labels := int(self.parts["labels"][group].sum())) >= _FEWEST_LABELS or part == used[-1]:
                first, last = row_of(group[0] * length), row_of((part + 1) * length - 1)
                found.append(Measured(first, last, labels, _figures(self.parts[group], binary)))
                group = []
        return tuple(found)


def _figures(parts: Records, binary: bool) -> dict[str, Figure]:
    labels, right, flagged, positive, found, _ = map(sum, zip(*parts.tolist(), strict=True))
    shares = {"accuracy": (right / labels, float(labels))}
    if binary:
        counts = [(labels - flagged, flagged), (right - found, found), (labels - positive, positive)]
        sums = Sums(Confusion(*np.array(counts, np.float64)), positive=1)
        known = ((metric, metric.value(sums)) for metric in metrics_of(sums.task).values())
        shares = {metric.name: (value, metric.rows(sums)) for metric, value in known if value is not None}
    return {name: Figure(value, *wilson(value, rows), "labels") for name, (value, rows) in shares.items()}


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
