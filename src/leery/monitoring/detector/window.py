"""The latest rows, kept with their ids so that labels can still find them."""

from bisect import bisect_left
from typing import Any, NamedTuple

import numpy as np

from leery.errors import warn
from leery.labels import NO_ID, UNLABELLED
from leery.monitoring.fitted.yardstick import Yardstick
from leery.monitoring.records import CHUNK, READING, Records, common, layout
from leery.predictions.task import Task
from leery.stats.arrays import Floats, Ints
from leery.stats.compiled import inner, jit

_HORIZON = 64  # rows over which the traffic's expected loss is averaged
_MOST_BYTES = 1 << 28  # for a model with so many tags that its rows would take more
_NO_INTS, _NO_LABELS, _NO_FLOATS = np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0)

ROW = np.dtype(
    [
        ("id", "i8"),
        ("row", "i8"),
        ("time", "i8"),
        ("log_odds", "f4"),
        ("cell", "i4"),  # the estimator's
        ("adjustment", "f4"),  # the expected loss of the rows around this one, less its own
        ("chance", "f4"),
        ("key", "i4"),
        ("label", "i4"),
        ("closed", "?"),  # whether it lay in an episode of harm that is over
        ("aside", "?"),  # whether its label speaks for no other row
    ]
)
_EXTENT = np.dtype([("first", "i8"), ("usual", "f8")])  # the step at which it opened, and the traffic's expected loss


class Tags(NamedTuple):
    """What came with some rows besides the model's outputs. Each is None if there was none.

    `labels` are keys. The `truth` is the same labels as numbers or as tags, for a model that is no classifier.
    """

    ids: Ints | None = None
    labels: Ints | None = None
    chance: Floats | None = None
    truth: Floats | None = None


class LabelWindow:
    """A ring of the last `size` rows. It stays empty until a row comes with an id or a label.

    It grows as it fills. Rows are written up to a chunk ahead of the detectors, so the ring has that much room to
    spare, and whoever reads it says how many `steps` the stream has come.
    """

    def __init__(self, size: int, task: Task) -> None:
        self.extent, self.rows = np.zeros(1, _EXTENT), np.zeros(0, layout(ROW, task, truth=True))
        self.size = min(size, _MOST_BYTES // self.rows.itemsize) if task.kind == "multilabel" else size
        if self.size < size:
            warn(f"with {len(task.classes):,} tags, late labels are taken for the latest {self.size:,} rows only")
        self.edits = 0  # so that what was worked out from the rows can be known to be out of date

    @property
    def active(self) -> bool:
        return len(self.rows) > 0

    def add(self, step: int, readings: Records, tags: Tags, yardstick: Yardstick) -> Ints:
        """Write readings from this step on. Returns the steps of those that have labels."""
        ids = _NO_INTS if tags.ids is None else tags.ids
        labels = _NO_LABELS if tags.labels is None else tags.labels
        chance = _NO_FLOATS if tags.chance is None else tags.chance
        labelled: Ints = step + (labels != UNLABELLED).nonzero()[0]
        if not self.active and (firsts := [*labelled[:1], *step + np.flatnonzero(ids != NO_ID)[:1]]):
            self.extent[0], self.rows = (min(firsts), yardstick.losses.usual), np.zeros(len(readings), self.rows.dtype)
        if self.active:
            if step + len(readings) - self.oldest(step) > len(self.rows):
                self.refill(self.kept(step), step, spare=len(readings))
            cells = yardstick.cells_of(readings)
            expected = yardstick.expected_losses(readings, cells)
            _write(
                common(self.rows, ROW),
                self.extent,
                step,
                common(readings, READING),
                cells,
                expected,
                (ids, labels, chance),
            )
            if "outputs" in (readings.dtype.names or ()):
                steps = np.arange(step, step + len(readings))
                self.write("outputs", steps, readings["outputs"])
                self.write("truth", steps, False if tags.truth is None else tags.truth)
        return labelled

    def oldest(self, steps: int) -> int:
        """The first step that is still kept."""
        return max(int(self.extent["first"][0]), steps - self.size) if self.active else steps

    def step_of(self, row: int, steps: int) -> int:
        """The first kept step whose row is this one or a later one."""
        kept, rows = range(self.oldest(steps), steps), self.rows["row"]
        return kept.start + bisect_left(kept, row, key=lambda step: rows[step % len(rows)])

    def at(self, steps: Ints) -> Records:
        return self.rows.take(steps % len(self.rows))

    def between(self, first: int, stop: int) -> Records:
        """A copy of the rows of these steps, which are still kept."""
        return np.concatenate([_whole(self.rows)[part] for part in self._parts(first, stop)]).view(self.rows.dtype)

    def labelled(self, first: int, stop: int) -> Ints:
        """Those of these steps, which are still kept, that have labels."""
        labels = np.concatenate([self.rows["label"][part] for part in self._parts(first, stop)])
        return first + np.flatnonzero(labels != UNLABELLED)

    def write(self, field: str, steps: Ints, values: Ints | Floats | bool) -> None:
        self.rows[field][steps % len(self.rows)] = values
        self.edits += 1

    def relabel(self, steps: Ints, rows: Records) -> None:
        """Give these steps the labels and the chances of those rows."""
        for field in {"label", "chance", "truth"}.intersection(rows.dtype.names or ()):
            self.write(field, steps, rows[field])

    def close(self, first: int, stop: int, steps: int) -> None:
        """Mark these steps as dealt with, so that late labels for them do not raise again an alarm that is over."""
        if self.active:
            self.write("closed", np.arange(max(first, self.oldest(steps)), stop), True)

    def find(self, ids: Ints, steps: int) -> Ints:
        """For each id, the latest step that has it, or −1."""
        distinct, which = np.unique(ids, return_inverse=True)
        found = np.full(len(distinct), -1)
        if self.active and len(ids):
            _search(common(self.rows, ROW), self.oldest(steps), steps, distinct, found)
        return np.where(ids == NO_ID, -1, found[which])

    def kept(self, steps: int) -> Records:
        """All that is kept, oldest first."""
        return self.between(self.oldest(steps), steps) if self.active else self.rows

    def refill(self, kept: Records, steps: int, *, spare: int = 0) -> None:
        """The inverse of `kept`, once `extent` is as it was."""
        self.rows = np.zeros(min(2 * (len(kept) + spare), self.size + CHUNK), self.rows.dtype)
        _whole(self.rows)[np.arange(self.oldest(steps), steps) % len(self.rows)] = _whole(kept)

    def _parts(self, first: int, stop: int) -> tuple[slice, slice]:
        start = first % len(self.rows)
        end = start + max(stop - first, 0)
        return slice(start, end), slice(0, max(end - len(self.rows), 0))


def _whole(rows: Records) -> Records:
    """As plain bytes, since NumPy would copy records field by field."""
    return rows.view((np.void, rows.itemsize))


@inner()
def row_at(rows: Records, step: int, lap: int) -> Any:
    """`rows[step % len(rows)]` without the division. `lap` is where the ring began on this lap or the one before."""
    return rows[np.uintp(step - lap - len(rows) * (step - lap >= len(rows)))]


@jit()
def _write(
    rows: Records,
    extents: Records,
    step: int,
    readings: Records,
    cells: Ints,
    expected: Floats,
    tags: tuple[Ints, Ints, Floats],
) -> None:
    usual, (ids, labels, chance) = extents[0].usual, tags
    skipped = max(0, extents[0].first - step)  # the rows before the window opened
    slot = (step + skipped) % len(rows)
    for i in range(skipped, len(readings)):
        reading, row, own = readings[i], rows[slot], expected[i]
        slot = slot + 1 if slot + 1 < len(rows) else 0
        usual += (own - usual) * (1 / _HORIZON)
        row.id = ids[i] if len(ids) else NO_ID
        row.row, row.time, row.log_odds = reading.row, reading.time, reading.log_odds
        row.cell, row.adjustment, row.key, row.closed, row.aside = cells[i], usual - own, reading.key, False, False
        row.label, row.chance = labels[i] if len(labels) else UNLABELLED, chance[i] if len(chance) else np.nan
    extents[0].usual = usual


@jit(allocates=True)
def _search(rows: Records, first: int, stop: int, ids: Ints, found: Ints) -> None:
    """Go back from the newest row until all the sorted `ids` are found."""
    missing, slot = len(ids), stop % len(rows)
    for step in range(stop - 1, first - 1, -1):
        slot = slot - 1 if slot else len(rows) - 1
        own = rows[slot].id
        if missing == 0:
            return
        if ids[0] <= own <= ids[-1]:
            place = np.searchsorted(ids, own)
            if ids[place] == own and found[place] < 0:
                found[place], missing = step, missing - 1
