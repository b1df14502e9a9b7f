"""`Sidecar`: a monitor whose every acknowledged post survives a crash, and counts once.

A snapshot of the monitor is too large to write for each row. So each accepted post goes into a
journal, in one transaction with its events and its key, and now and then a checkpoint takes the
journal's place. The monitor is deterministic: the checkpoint and the journal bring it back exactly.
"""

import json
import sqlite3
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from leery.errors import InputError, located
from leery.monitoring import Event, Monitor
from leery.predictions import Predictions
from leery.readers import Schema
from leery.service.clock import Clock
from leery.service.journal import Entry
from leery.service.posts import LateLabels, Parser, Post, Rebaseline
from leery.service.status import Status
from leery.service.store import Checkpoint, Record, Store

JOURNAL_BODIES = 200
JOURNAL_BYTES = 1 << 20
LATEST_ROWS = 10_000  # stay in the journal, so that a rebaseline can take them
_LATEST_SCORES = 4_000_000  # 32 MB, which is fewer rows of a model with hundreds of classes
_ROWS_TO_READ_LIKE = 1000


class KeyReused(InputError):
    """An idempotency key came back with another body."""


@dataclass(frozen=True)
class Receipt:
    """The answer to a post. If `repeated`, it was given before and nothing has been counted again."""

    answer: Record
    repeated: bool


class Sidecar:
    """Takes over `monitor`, which is new and built on `reference`, and carries on from the state in `folder`.

    `options` are the reading flags. It is for one thread only.

    Attributes:
        parser: what turns bodies into posts for `accept`.
    """

    def __init__(self, monitor: Monitor, reference: Predictions, folder: Path, options: Mapping[str, Any]) -> None:
        if reference.embeddings is None:  # so there is nothing to compare a post's with
            options = {**options, "columns": {"embedding": None} | (options.get("columns") or {})}
        self.parser = Parser(reference[:_ROWS_TO_READ_LIKE], options)
        self._monitor, self._options = monitor, json.dumps(options)
        self._latest_rows = min(LATEST_ROWS, _LATEST_SCORES // len(reference.classes))
        self._blank = Checkpoint(monitor.snapshot(), self._options)
        self._matches_disk = False
        self._status: Status | None = None
        # So that no request waits for the compiler. `_recover` undoes it.
        monitor.update(_as_if_posted(reference[:100]))
        with located(folder):
            self._store = Store(folder)
            try:
                self._start(reference)
            except BaseException:
                self._store.close()
                raise

    def accept(self, posts: Sequence[Post]) -> list[Receipt | InputError]:
        """Take the posts in order, and return once they are on disk. One may be refused without the others.

        If the disk fails, this raises `sqlite3.Error`, and memory goes back to what the disk holds.
        """
        if not self._matches_disk:
            self._recover()
        self._matches_disk, self._status = False, None
        outcomes: list[Receipt | InputError] = []
        with self._store.transaction():
            for post in posts:
                try:
                    outcomes.append(self._accept_once(post))
                except InputError as refusal:
                    outcomes.append(refusal)
            if self._journal_cost > self._checkpoint_cost:
                self._write_checkpoint()
        self._matches_disk = True
        return outcomes

    def status(self) -> Status:
        if not self._matches_disk:
            self._recover()
        if self._status is None:
            self._status = Status.of(self._monitor, self._clock)
        return self._status

    def events(self, *, after: int, limit: int) -> dict[int, Record]:
        """See `Store.events`."""
        return self._store.events(after=after, limit=limit)

    def close(self) -> None:
        """Write a checkpoint if the disk allows, so that the next start has nothing to replay."""
        if self._matches_disk and self._journal_cost:
            with suppress(sqlite3.OperationalError), self._store.transaction():
                self._write_checkpoint()
        self._store.close()

    def _start(self, reference: Predictions) -> None:
        """All in one transaction, so that a state that is refused stays as it was, in its old format."""
        try:
            with self._store.transaction():
                self._store.upgrade(reference, self._monitor)
                self._recover()
                stored = self._store.checkpoint()
                if stored is None or stored.options != self._options:
                    self._write_checkpoint()
        except sqlite3.Error as error:
            raise InputError(f"cannot use the state ({error}); free some space, or give another folder") from None

    def _recover(self) -> None:
        checkpoint = self._store.checkpoint() or self._blank
        self._monitor.restore(checkpoint.monitor)
        self._clock = Clock(checkpoint.last_row_at, bool(checkpoint.own_times))
        schema = checkpoint.schema if checkpoint.options == self._options else None
        self.parser = replace(self.parser, schema=None if schema is None else Schema.from_dict(json.loads(schema)))
        self._start_journal(checkpoint)
        for entry in self._store.journal():
            if entry.until_row is None:
                self._monitor.add_labels(**vars(entry.labels()))
            else:
                self._clock.watch(self._monitor, entry.rows(), entry.received_at)
            self._journal_cost += _cost(entry)
        self._matches_disk = True

    def _accept_once(self, post: Post) -> Receipt:
        if post.key is None:
            return Receipt(self._answer(post), repeated=False)
        if (earlier := self._store.answer_to(post.key_digest)) is None:
            answer = self._answer(post)
            self._store.add_answer(post.key_digest, post.digest, answer)
            return Receipt(answer, repeated=False)
        if earlier[0] == post.digest:
            return Receipt(earlier[1], repeated=True)
        if isinstance(post.content, InputError):
            raise post.content
        raise KeyReused("this Idempotency-Key came before with another body; give each post a key of its own")

    def _answer(self, post: Post) -> Record:
        match post.content:
            case InputError() as refusal:
                raise refusal
            case LateLabels() as labels:
                counts, raised = self._add_labels(labels)
            case Rebaseline() as request:
                counts, raised = self._rebaseline(request)
            case rows:
                counts, raised = self._watch(rows, post.schema)
        events = [self._clock.as_posted(event.to_dict()) for event in raised]
        for event in events:
            self._store.add_event(event)
        monitor = self._monitor
        return counts | {"rows": monitor.rows, "alarming": monitor.alarming, "state": monitor.state, "events": events}

    def _watch(self, rows: Predictions, schema: Schema | None) -> tuple[Record, list[Event]]:
        received_at = time.time()
        events = self._clock.watch(self._monitor, rows, received_at)
        self._add_to_journal(Entry.of_rows(rows, received_at, self._monitor.rows))
        if schema not in (None, self.parser.schema):
            self.parser = replace(self.parser, schema=schema)
            self._write_checkpoint()
        return {"accepted": len(rows), "skipped": len(rows.skipped)}, events

    def _add_labels(self, labels: LateLabels) -> tuple[Record, list[Event]]:
        receipt = self._monitor.add_labels(**vars(labels))
        self._add_to_journal(Entry.of_labels(labels, time.time()))
        return {name: getattr(receipt, name) for name in ("matched", "unknown", "repeated", "conflicting")}, receipt

    def _rebaseline(self, request: Rebaseline) -> tuple[Record, list[Event]]:
        rows = self._latest(request.last) if request.rows is None else request.rows
        events = self._monitor.rebaseline(rows)
        self._write_checkpoint()
        return {"reference_rows": len(rows), "labelled_rows": int(rows.labelled.sum())}, events

    def _latest(self, count: int | None) -> Predictions:
        """The last `count` rows, or else those of the open change, as far as they are kept."""
        if count is None:
            if self._monitor.state == "hurt":
                raise InputError('labels show that this change does harm; to accept it anyway, send {"last": ROWS}')
            changes = self._monitor.timeline.changes
            if not changes or changes[-1].end is not None:
                raise InputError('no change is open; send the rows of the new normal, or {"last": ROWS}')
            count = min(self._monitor.rows - changes[-1].since, self._latest_rows)
        parts = [entry.rows() for entry in self._store.predictions_from(self._monitor.rows - count)]
        kept = min(sum(len(part) + len(part.skipped) for part in parts), self._latest_rows)
        if count > kept:
            raise InputError(f"only the last {kept:,} rows are kept; ask for no more than that, or send the rows")
        return Predictions.concat(parts)[-count:]

    def _add_to_journal(self, entry: Entry) -> None:
        self._store.add_to_journal(entry)
        self._journal_cost += _cost(entry)

    def _write_checkpoint(self) -> None:
        schema, clock = self.parser.schema, self._clock
        kept = None if schema is None else json.dumps(schema.to_dict())
        checkpoint = Checkpoint(self._monitor.snapshot(), self._options, clock.last_row_at, kept, clock.own_times)
        self._store.set_checkpoint(checkpoint, keep_from=self._monitor.rows - self._latest_rows)
        self._start_journal(checkpoint)

    def _start_journal(self, checkpoint: Checkpoint) -> None:
        """A large checkpoint is written less often, so that checkpoints never take most of the time."""
        self._journal_cost, self._checkpoint_cost = 0, max(JOURNAL_BYTES, 2 * len(checkpoint.monitor))


def _cost(entry: Entry) -> int:
    """Of replaying it, in bytes. Even the smallest takes some time."""
    return max(len(entry.content), JOURNAL_BYTES // JOURNAL_BODIES)


def _as_if_posted(rows: Predictions) -> Predictions:
    """JSON's numbers are float64, and each type has compiled loops of its own."""
    if rows.kind == "top":
        return rows
    return Predictions.from_scores(np.array(rows.scores, np.float64), kind=rows.kind, classes=rows.classes)
