"""`Learner`: keeps a repair up with the labels that the monitor has taken."""

import asyncio
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from leery.labels import Labels
from leery.monitoring import Monitor
from leery.predictions import Predictions
from leery.repairing import Repair
from leery.repairing.memory import AT_ONCE, spaced
from leery.service.store import Store
from leery.stats.arrays import Floats, Ints
from leery.storage import codec

# Fewer new labels than this wait for so many seconds after a fit, or a trickle of them would keep a core busy.
_WORTH_A_FIT, _PAUSE = 25, 2.0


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
        carries_on = stored is not None and codec.dumps(kept.aim) == codec.dumps(blank.aim)
        self.repair = kept if carries_on else blank
        self._taken = self._marks(monitor.kept_labels()[0]) if carries_on else np.empty(0, np.int64)
        self._fitted_on = -_WORTH_A_FIT

    def catch_up(self, monitor: Monitor, store: Store) -> None:
        """Within a checkpoint's transaction."""
        known, weights, representative = monitor.kept_labels()
        places, labels, marks = known["row"], known["label"], self._marks(known)
        if not len(news := np.flatnonzero(~np.isin(marks, self._taken))):
            return
        corrected = np.isin(places[news], self._taken // (len(self.repair.like.classes) + 1))
        new = news[~corrected]
        if (known["chance"][new] == 1).all():  # complaints alone would mislead it
            new = new[:0]
        elif not representative:  # these wait, since the rest of their sample may be on its way
            new, marks = new[:0], np.delete(marks, new)
        news, self._taken = np.union1d(news[corrected], new[spaced(len(new), AT_ONCE)]), marks
        if found := list(self._outputs(places[news], store)):
            kept, probs, decisions = map(np.concatenate, zip(*found, strict=True))
            news, like = news[np.isin(places[news], kept)], self.repair.like
            rule: dict[str, Any] = {"classes": like.classes, "threshold": like.threshold, "positive": like.positive}
            rows = Predictions.from_probs(probs, ids=kept, predicted=np.array(like.classes)[decisions], **rule)
            named = Labels(np.where(labels[news] < 0, len(like.classes), labels[news]), (*like.classes, "a new class"))
            self.repair.remember(rows.with_columns(labels=named, time=kept.astype("datetime64[us]")), weights[news])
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

    def _marks(self, known: np.ndarray) -> Ints:
        """One number for each row and its label."""
        marks: Ints = known["row"] * (len(self.repair.like.classes) + 1) + np.maximum(known["label"] + 1, 0)
        return marks

    def _outputs(self, places: Ints, store: Store) -> Iterator[tuple[Ints, Floats, Ints]]:
        """The places, probabilities and decisions of those of these rows that the journal has, batch by batch."""
        while len(places) and (batch := store.batch_with(int(places[0]))):
            until_row, rows = batch[0], Predictions.from_bytes(batch[1])
            own = np.delete(np.arange(until_row - len(rows) - len(rows.skipped), until_row), rows.skipped)
            if rows.spec.complete and (wanted := np.isin(own, places)).any():
                rows = rows[wanted].aligned_to(self.repair.like)
                yield own[wanted], np.asarray(rows.probs), rows.predicted_index
            places = places[places >= until_row]
