"""`Sidecar`: a monitor whose every acknowledged batch survives a crash, and counts once.

A snapshot of the monitor is too large to write for each row. So each accepted body goes into a
journal, in one transaction with its events and its key, and now and then a checkpoint replaces
the journal. The monitor is deterministic: the checkpoint and the journal bring it back exactly.
"""

import hashlib
import json
import sqlite3
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import from_json

from leery.errors import InputError, located
from leery.estimation import Estimate, Estimator
from leery.monitoring import Event, Monitor, Timeline
from leery.predictions import Predictions
from leery.readers import read_body
from leery.service.store import Checkpoint, Record, Store

RECENT_ROWS = 1000
JOURNAL_BODIES = 200
JOURNAL_BYTES = 1 << 20

_RECENT = np.dtype([("log_odds", "<f8"), ("confidence", "<f8"), ("predicted", "<i8")])


class NotJson(InputError):
    """The body cannot be decoded."""


class KeyReused(InputError):
    """An idempotency key came back with another body."""


@dataclass(frozen=True)
class Batch:
    """One request: its body as sent, the rows in it, and its idempotency key."""

    body: bytes
    rows: Predictions
    key: str | None


@dataclass(frozen=True)
class Receipt:
    """The answer to a batch. If `repeated`, it was given before and nothing has been counted again."""

    answer: Record
    repeated: bool


@dataclass(frozen=True, kw_only=True)
class Status:
    """How things stand. `confidence` and `estimate` are of the latest `RECENT_ROWS` rows."""

    timeline: Timeline
    confidence: float | None
    estimate: Estimate | None
    last_row_at: float | None


class Sidecar:
    """Takes over `monitor`, which is new and built on `reference`, and carries on from the state in `folder`.

    `options` are those of `read_body`. It is for one thread only.
    """

    def __init__(self, monitor: Monitor, reference: Predictions, folder: Path, options: Mapping[str, Any]) -> None:
        self._monitor, self._reference, self._options = monitor, reference, json.dumps(options)
        self._estimator = Estimator.fit(reference) if reference.labelled.any() else None
        self._blank = Checkpoint(monitor.snapshot(), b"", self._options, None)
        self._matches_disk = False
        self._status: Status | None = None
        self._unsaved: list[tuple[float, bytes]] = []
        # So that no request waits for the compiler. `_recover` undoes it.
        monitor.update(_as_if_posted(reference[:100]))
        with located(folder):
            self._store = Store(folder)
            try:
                self._start()
            except BaseException:
                self._store.close()
                raise

    def read(self, body: bytes, key: str | None = None) -> Batch:
        """Check a request, changing nothing."""
        return Batch(body, self._rows_in(body, self._options), key)

    def accept(self, batches: Sequence[Batch]) -> list[Receipt | InputError]:
        """Watch the batches in order, and return once they are on disk. One may be refused without the others.

        If the disk fails, this raises `sqlite3.Error`, and memory goes back to what the disk holds.
        """
        if not self._matches_disk:
            self._recover()
        self._matches_disk, self._status, self._unsaved = False, None, []
        outcomes: list[Receipt | InputError] = []
        with self._store.transaction():
            for batch in batches:
                try:
                    outcomes.append(self._accept_one(batch))
                except InputError as refusal:
                    outcomes.append(refusal)
            if self._journal_bodies > JOURNAL_BODIES or self._journal_bytes > JOURNAL_BYTES:
                self._write_checkpoint()
            else:
                self._store.add_to_journal(self._unsaved)
        self._matches_disk = True
        return outcomes

    def status(self) -> Status:
        if not self._matches_disk:
            self._recover()
        if self._status is None:
            recent, guess = self._recent, None
            if self._estimator is not None and len(recent):
                guess = self._estimator.estimate_from(recent["log_odds"], recent["predicted"])
            self._status = Status(
                timeline=self._monitor.timeline,
                confidence=float(recent["confidence"].mean()) if len(recent) else None,
                estimate=guess,
                last_row_at=self._last_row_at,
            )
        return self._status

    def events(self, *, after: int, limit: int) -> dict[int, Record]:
        """See `Store.events`."""
        return self._store.events(after=after, limit=limit)

    def close(self) -> None:
        """Leave no journal behind if the disk allows, so that the next start has nothing to read again."""
        if self._matches_disk and self._journal_bodies:
            with suppress(sqlite3.OperationalError), self._store.transaction():
                self._write_checkpoint()
        self._store.close()

    def _start(self) -> None:
        try:
            self._recover()
            stored = self._store.checkpoint()
            if stored is None or stored.options != self._options:
                with self._store.transaction():
                    self._write_checkpoint()
        except sqlite3.Error as error:
            raise InputError(f"cannot use the state ({error}); free some space, or give another folder") from None

    def _recover(self) -> None:
        checkpoint = self._store.checkpoint() or self._blank
        self._monitor.restore(checkpoint.monitor)
        self._recent, self._last_row_at = np.frombuffer(checkpoint.recent, _RECENT), checkpoint.last_row_at
        self._journal_bodies = self._journal_bytes = 0
        for received_at, body in self._store.journal():
            self._watch(Batch(body, self._rows_in(body, checkpoint.options), None), received_at)
        self._matches_disk = True

    def _accept_one(self, batch: Batch) -> Receipt:
        if batch.key is None:
            return Receipt(self._record(batch), repeated=False)
        key, digest = _digest(batch.key.encode()), _digest(batch.body)
        if (earlier := self._store.answer_to(key)) is None:
            answer = self._record(batch)
            self._store.add_answer(key, digest, answer)
            return Receipt(answer, repeated=False)
        if earlier[0] != digest:
            raise KeyReused("this Idempotency-Key came before with another body; give each batch a key of its own")
        return Receipt(earlier[1], repeated=True)

    def _record(self, batch: Batch) -> Record:
        received_at = time.time()
        events = [event.to_dict() for event in self._watch(batch, received_at)]
        self._unsaved.append((received_at, batch.body))
        for event in events:
            self._store.add_event(event)
        counts = {"accepted": len(batch.rows), "skipped": len(batch.rows.skipped), "rows": self._monitor.rows}
        return {**counts, "alarming": self._monitor.alarming, "events": events}

    def _watch(self, batch: Batch, received_at: float) -> list[Event]:
        events = self._monitor.update(batch.rows)
        self._journal_bodies += 1
        self._journal_bytes += len(batch.body)
        if len(rows := batch.rows):
            latest = np.empty(len(rows), _RECENT)
            latest["log_odds"], latest["confidence"] = rows.log_odds, rows.confidence
            latest["predicted"] = rows.predicted_index
            self._recent = np.concatenate([self._recent, latest[-RECENT_ROWS:]])[-RECENT_ROWS:]
            self._last_row_at = received_at
        return events

    def _write_checkpoint(self) -> None:
        checkpoint = Checkpoint(self._monitor.snapshot(), self._recent.tobytes(), self._options, self._last_row_at)
        self._store.set_checkpoint(checkpoint)
        self._journal_bodies = self._journal_bytes = 0

    def _rows_in(self, body: bytes, options: str) -> Predictions:
        try:
            decoded = from_json(body)
        except ValueError as error:
            raise NotJson(f'the body is not JSON ({error}); send something like {{"logits": [[...]]}}') from None
        return read_body(decoded, like=self._reference, **json.loads(options))


def _as_if_posted(rows: Predictions) -> Predictions:
    """JSON's numbers are float64, and each type has compiled loops of its own."""
    if rows.kind == "top":
        return rows
    return Predictions.from_scores(np.array(rows.scores, np.float64), kind=rows.kind, classes=rows.classes)


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:16]
