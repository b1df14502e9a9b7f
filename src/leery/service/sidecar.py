"""`Sidecar`: a monitor whose every acknowledged post survives a crash, and counts once.

A snapshot of the monitor is too large to write for each row. So each accepted post goes into a
journal, in one transaction with its events and its key, and now and then a checkpoint takes the
journal's place. The monitor is deterministic: the checkpoint and the journal bring it back exactly.
"""

import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from leery.errors import InputError, located
from leery.labels import Delivery
from leery.monitoring import Event, Monitor
from leery.predictions import Predictions
from leery.readers import Schema
from leery.repairing import Repair
from leery.service import migrations
from leery.service.answers import LabelsReceipt, RebaselineReceipt, Receipt, RowsReceipt, Status
from leery.service.clock import Clock
from leery.service.learner import Learner
from leery.service.posts import Parser, Post, Rebaseline
from leery.service.store import Checkpoint, Entry, Store
from leery.storage import codec

JOURNAL_BODIES = 200
JOURNAL_BYTES = 1 << 20
LATEST_ROWS = 10_000  # stay in the journal, so that a rebaseline can take them
_LATEST_SCORES = 4_000_000  # 32 MB, which is fewer rows of a model with hundreds of classes
_ROWS_TO_READ_LIKE = 1000

Reply: TypeAlias = Receipt | dict[str, Any]
"""A post's receipt, or for a retry the JSON of the one that it got before."""


class KeyReused(InputError):
    """An idempotency key came back with another body."""


class Sidecar:
    """Takes over `monitor`, which is new and built on `reference`, and carries on from the state in `folder`.

    `options` are the reading flags. It is for one thread only.

    Attributes:
        parser: what turns bodies into posts for `accept`.
    """

    def __init__(
        self,
        monitor: Monitor,
        reference: Predictions,
        folder: Path,
        options: Mapping[str, Any],
        learner: Learner | None = None,
    ) -> None:
        self.learner = learner
        self.parser = Parser(reference[np.arange(len(reference))[:_ROWS_TO_READ_LIKE]], options)  # a copy, not a view
        self._monitor, self._options, self._clock = monitor, _given(options), Clock()
        self._latest_rows = min(LATEST_ROWS, _LATEST_SCORES // (width := len(reference.classes) or 1))
        width += sum(part.shape[1] for part in (reference.embeddings, reference.features) if part is not None)
        self._kept_rows = max(self._latest_rows, min(learner.window, _LATEST_SCORES // width) if learner else 0)
        with located(folder):
            self.store = Store(folder)
            try:
                self._start(reference)
            except BaseException:
                self.store.close()
                raise

    def accept(self, posts: Sequence[Post]) -> list[Reply | InputError]:
        """Take the posts in order, and return once they are on disk. One may be refused without the others.

        If the disk fails, this raises `sqlite3.Error`, and memory goes back to what the disk holds.
        """
        outcomes: list[Reply | InputError] = []
        with self._changing():
            for post in posts:
                try:
                    outcomes.append(self._accept_once(post))
                except InputError as refusal:
                    outcomes.append(refusal)
            if self._journal_cost > self._checkpoint_cost:
                self._write_checkpoint()
        return outcomes

    async def repair(self) -> Repair:
        """With the latest labels, which are on disk before it answers from them."""

        def checkpoint() -> None:
            with self._changing():
                self._write_checkpoint()

        assert self.learner is not None
        return await self.learner.current(self.current()[0], checkpoint)

    def current(self) -> tuple[Monitor, Clock]:
        """As the acknowledged posts have left them. They are to be read, not changed."""
        if not self._matches_disk:
            self._recover()
        return self._monitor, self._clock

    def status(self) -> Status:
        monitor, clock = self.current()
        timeline, (confidence, estimate) = monitor.timeline, monitor.latest()
        performance, labelled = monitor.performance, monitor.labelled
        return Status(
            rows=timeline.rows,
            skipped=timeline.skipped,
            labelled_rows=timeline.labelled_rows,
            state=timeline.state,
            reason=timeline.reason,
            alarming=timeline.alarming,
            episodes=timeline.episode_count,
            episode=clock.as_posted(timeline.episodes[-1]) if timeline.alarming else None,
            confidence=confidence,
            estimate=estimate,
            metrics=performance.metrics if performance else {},
            measured=labelled.from_labels if labelled else {},
            last_row_at=None if clock.last_row_at is None else datetime.fromtimestamp(clock.last_row_at, UTC),
            unmatched_labels=timeline.intake.labels.unmatched,
            intake=timeline.intake,
        )

    def close(self) -> None:
        """Write a checkpoint if the disk allows, so that the next start has nothing to replay."""
        if self._matches_disk and self._journal_cost:
            with suppress(sqlite3.OperationalError), self.store.transaction():
                self._write_checkpoint()
        self.store.close()

    @contextmanager
    def _changing(self) -> Iterator[None]:
        self.current()
        self._matches_disk = False
        with self.store.transaction():
            yield
        self._matches_disk = True

    def _start(self, reference: Predictions) -> None:
        """All in one transaction, so that a state that is refused stays as it was, in its old format."""
        blank = self._checkpoint(), self._monitor.snapshot()
        self._monitor.update(_as_if_posted(reference[:100]))  # so that no request waits for the compiler
        try:
            with self.store.transaction():
                migrations.upgrade(migrations.OldState(self.store, reference, self._monitor))
                if self.store.checkpoint() is None:
                    self.store.set_checkpoint(*blank, keep_from=0)
                stored = self._recover()
                if (_given(stored.options), stored.alarm_on) != (self._options, self._monitor.alarm_on):
                    self._write_checkpoint()
        except sqlite3.Error as error:
            raise InputError(f"cannot use the state ({error}); free some space, or give another folder") from None

    def _recover(self) -> Checkpoint:
        stored, snapshot = self.store.checkpoint(), self.store.snapshot()
        assert stored is not None
        self._monitor.restore(snapshot)
        self._clock = stored.clock
        if self.learner:
            self.learner.restore(self.store.repair(), self._monitor)
        schema = stored.schema if _given(stored.options) == self._options else None
        self.parser = replace(self.parser, schema=None if schema is None else Schema.from_dict(schema))
        self._start_journal(snapshot)
        for entry in self.store.journal():
            if entry.until_row is None:
                self._monitor.take_labels(Delivery.of(**codec.loads(dict, entry.content)), checked=True)
            else:
                self._clock.watch(self._monitor, Predictions.from_bytes(entry.content), entry.received_at)
            self._journal_cost += _cost(entry)
        self._matches_disk = True
        return stored

    def _accept_once(self, post: Post) -> Reply:
        identity = post.identity
        earlier = None if identity is None else self.store.answer_to(identity)
        if earlier and earlier[0] == post.digest:
            return {"format": 1} | earlier[1]
        match post.content:
            case InputError() as refusal:
                raise refusal
            case _ if earlier:
                raise KeyReused("this Idempotency-Key came before with another body; give each post a key of its own")
            case Delivery() as labels:
                receipt: Receipt = self._add_labels(labels, post)
            case Rebaseline() as request:
                receipt = self._rebaseline(request)
            case rows:
                receipt = self._watch(rows, post.schema)
        for event in receipt.events:
            self.store.add_event(event)
        if identity is not None:
            self.store.add_answer(identity, post.digest, receipt)
        return receipt

    def _standing(self, raised: Sequence[Event]) -> dict[str, Any]:
        """The fields that every receipt has."""
        monitor, events = self._monitor, [self._clock.as_posted(event) for event in raised]
        return {"rows": monitor.rows, "alarming": monitor.alarming, "state": monitor.state, "events": events}

    def _watch(self, rows: Predictions, schema: Schema | None) -> RowsReceipt:
        received_at = time.time()
        new, events = self._clock.watch(self._monitor, rows, received_at)
        unseen = None if not new.duplicates else new.to_bytes(features=True) if len(new) + len(new.skipped) else b""
        self._add_to_journal(Entry(received_at, self._monitor.rows, rows.to_bytes(features=True), unseen))
        if schema not in (None, self.parser.schema):
            self.parser = replace(self.parser, schema=schema)
            self._write_checkpoint()
        return RowsReceipt(
            accepted=len(new), skipped=len(new.skipped), repeated=new.duplicates, **self._standing(events)
        )

    def _add_labels(self, labels: Delivery, post: Post) -> LabelsReceipt:
        """A batch that comes again without a key undoes no correction. One label alone may be a change of mind."""
        came_before, outdated = self.store.answer_to(mark := b"labels" + post.digest) is not None, 0
        if came_before and post.key is None:
            stale = self._monitor.would_correct(labels)
            labels, outdated = labels[np.flatnonzero(~stale)], int(stale.sum())
        taken = self._monitor.take_labels(labels)
        taken.conflicting += outdated
        self._add_to_journal(Entry(time.time(), None, codec.dumps(labels.to_plain())))
        receipt = LabelsReceipt(**vars(taken), **self._standing(taken))
        if len(labels) > 1 and not came_before:
            self.store.add_answer(mark, post.digest, receipt)
        return receipt

    def _rebaseline(self, request: Rebaseline) -> RebaselineReceipt:
        rows = self._latest(request.last) if request.rows is None else request.rows
        standing = self._standing(self._monitor.rebaseline(rows))
        self._write_checkpoint()
        return RebaselineReceipt(reference_rows=len(rows), labelled_rows=int(rows.labelled.sum()), **standing)

    def _latest(self, count: int | None) -> Predictions:
        """The last `count` rows, or else those of the open change, as far as they are kept."""
        if count is None:
            if self._monitor.state == "hurt":
                raise InputError('labels show that this change does harm; to accept it anyway, send {"last": ROWS}')
            changes = self._monitor.timeline.changes
            if not changes or changes[-1].end is not None:
                raise InputError('no change is open; send the rows of the new normal, or {"last": ROWS}')
            count = min(self._monitor.rows - changes[-1].since, self._latest_rows)
        parts = list(map(Predictions.from_bytes, self.store.predictions_from(self._monitor.rows - count)))
        kept = min(sum(len(part) + len(part.skipped) for part in parts), self._latest_rows)
        if count > kept:
            raise InputError(f"only the last {kept:,} rows are kept; ask for no more than that, or send the rows")
        return Predictions.concat(parts)[-count:]

    def _add_to_journal(self, entry: Entry) -> None:
        try:
            self.store.add_to_journal(entry)
            self._journal_cost += _cost(entry)
        except (sqlite3.DataError, OverflowError):  # over SQLite's limit on one value, so a checkpoint stands in
            self._write_checkpoint(keep_rows=False)

    def _checkpoint(self) -> Checkpoint:
        schema = None if self.parser.schema is None else self.parser.schema.to_dict()
        return Checkpoint(self._options, schema, self._monitor.alarm_on, self._clock)

    def _write_checkpoint(self, *, keep_rows: bool = True) -> None:
        if self.learner:
            self.learner.catch_up(self._monitor, self.store)
        snapshot, keep_from = self._monitor.snapshot(), self._monitor.rows - self._kept_rows * keep_rows
        self.store.set_checkpoint(self._checkpoint(), snapshot, keep_from=keep_from)
        self._start_journal(snapshot)

    def _start_journal(self, snapshot: bytes) -> None:
        """A large checkpoint is written less often, so that checkpoints never take most of the time."""
        self._journal_cost, self._checkpoint_cost = 0, max(JOURNAL_BYTES, 2 * len(snapshot))


def _given(options: Mapping[str, Any]) -> dict[str, Any]:
    """As JSON, and without the flags that were not given, so that a release may add some."""
    plain = codec.to_plain(options)
    return {name: value for name, value in plain.items() if value not in (None, {}) and value is not False}


def _cost(entry: Entry) -> int:
    """Of replaying it, in bytes. Even the smallest takes some time."""
    return max(len(entry.content), JOURNAL_BYTES // JOURNAL_BODIES)


def _as_if_posted(rows: Predictions) -> Predictions:
    """JSON's numbers are float64, and each type has compiled loops of its own."""
    if rows.kind in ("top", "values", "tags"):
        return rows
    return Predictions.from_scores(np.array(rows.scores, np.float64), kind=rows.kind, classes=rows.classes)
