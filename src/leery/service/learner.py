"""`Learner`: keeps a repair up with the labels that the monitor has taken."""

import asyncio
import time
from collections.abc import Callable, Iterator
from dataclasses import astuple
from typing import Any

import numpy as np

from leery.labels import Labels
from leery.labels.convert import to_ids
from leery.monitoring import Monitor
from leery.predictions import Predictions
from leery.repairing import Repair
from leery.repairing.memory import AT_ONCE, spaced
from leery.repairing.repairer import can_be_repaired
from leery.service.store import Store
from leery.stats.arrays import Ints
from leery.storage import codec

# Fewer new labels than this wait for so many seconds after a fit, or a trickle of them would keep a core busy.
_WORTH_A_FIT, _PAUSE = 25, 2.0
_MARKS_A_ROW = 1 << 20  # more than any classes, and enough to tell two numbers or sets of tags apart by their hashes


class Learner:
    """Labels cost it nothing as they arrive. At each checkpoint it takes the new and the corrected ones from the
    monitor, with their rows from the journal, which keeps the last `window`. It is fitted only when it is asked.
    """

    def __init__(self, repair: Repair, window: int) -> None:
        self.repair, self.window, self._blank = repair, window, repair.to_bytes()
        self._taken: Ints = np.empty(0, np.int64)
        self._fitted_on, self._fitted_at, self._fitting = 0, -np.inf, asyncio.Lock()

    def restore(self, stored: bytes | None, monitor: Monitor) -> None:
        """To the checkpoint that the monitor is at. A repair for other costs or another metric is dropped."""
        blank, kept = Repair.from_bytes(self._blank), Repair.from_bytes(stored or self._blank)
        carries_on = stored is not None and codec.dumps(astuple(kept.aim)) == codec.dumps(astuple(blank.aim))
        self.repair = kept if carries_on else blank
        self._taken = _marks(monitor.kept_labels()[0]) if carries_on else np.empty(0, np.int64)
        self._fitted_on = -_WORTH_A_FIT

    def catch_up(self, monitor: Monitor, store: Store) -> None:
        """Within a checkpoint's transaction."""
        known, weights, representative = monitor.kept_labels()
        places, marks = known["row"], _marks(known)
        if not len(news := np.flatnonzero(~np.isin(marks, self._taken))):
            return
        corrected = np.isin(places[news], self._taken // _MARKS_A_ROW)
        new = news[~corrected]
        if (known["chance"][new] == 1).all():  # complaints alone would mislead it
            new = new[:0]
        elif not representative:  # these wait, since the rest of their sample may be on its way
            new, marks = new[:0], np.delete(marks, new)
        news, self._taken = np.union1d(news[corrected], new[spaced(len(new), AT_ONCE)]), marks
        if found := list(self._outputs(places[news], store)):
            rows, task = Predictions.concat(found), self.repair.like.task
            news = news[np.isin(places[news], np.asarray(rows.ids))]
            if task.kind == "classification":
                codes = np.where(known["label"][news] < 0, len(task.classes), known["label"][news])
                labels = Labels(codes, (*task.classes, "a new class"))
            else:
                labels = task.labels_of(known["truth"][news])
            rows = rows.with_columns(labels=labels, time=places[news].astype("datetime64[us]"))
            self.repair.remember(*self.repair.screened(rows, weights[news]))
            store.set_repair(self.repair.to_bytes())

    async def current(self, monitor: Monitor, checkpoint: Callable[[], None]) -> Repair:
        """The repair, fitted anew if that is due. A fit takes a tenth of a second, so it has a thread."""
        async with self._fitting:
            rested = time.monotonic() > self._fitted_at + _PAUSE
            if monitor.label_changes - self._fitted_on >= (1 if rested else _WORTH_A_FIT):
                checkpoint()
                self._fitted_on = monitor.label_changes
                await asyncio.to_thread(self.repair.refit)
                self._fitted_at = time.monotonic()
        return self.repair

    def _outputs(self, places: Ints, store: Store) -> Iterator[Predictions]:
        """Those of these rows that the journal has, batch by batch, with their places as their ids."""
        while len(places) and (batch := store.batch_with(int(places[0]))):
            until_row, rows = batch[0], Predictions.from_bytes(batch[1])
            own = np.delete(np.arange(until_row - len(rows) - len(rows.skipped), until_row), rows.skipped)
            if can_be_repaired(rows) and (wanted := np.isin(own, places)).any():
                yield _bare(rows[wanted].aligned_to(self.repair.like), own[wanted])
            places = places[places >= until_row]


def _marks(known: np.ndarray) -> Ints:
    """One number for each row and its label."""
    marks: Ints = known["row"] * _MARKS_A_ROW + np.maximum(known["label"], -1) % _MARKS_A_ROW
    return marks


def _bare(rows: Predictions, ids: Ints) -> Predictions:
    """The outputs alone, and of one kind, whichever kinds were posted."""
    if rows.kind == "values":
        return Predictions.from_values(rows.predicted_values, ids=ids)
    if rows.kind == "tags":
        return rows.with_columns(ids=to_ids(ids), labels=None, chance=None, time=None, embeddings=None)
    rule: dict[str, Any] = {"classes": rows.classes, "threshold": rows.threshold, "positive": rows.positive}
    return Predictions.from_probs(rows.probs, ids=ids, predicted=np.array(rows.classes)[rows.predicted_index], **rule)
