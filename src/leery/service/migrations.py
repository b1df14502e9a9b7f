"""The steps that bring the sidecar's database from each older format to the next."""

import json
from itertools import compress
from typing import NamedTuple

from leery.errors import InputError
from leery.labels import Delivery
from leery.monitoring import Monitor
from leery.predictions import Predictions
from leery.service.clock import Clock
from leery.service.posts import Parser
from leery.service.store import VERSION, Checkpoint, Store
from leery.storage import Format


class OldState(NamedTuple):
    """A store inside a transaction, with the reference and the new monitor that it is being opened for."""

    store: Store
    reference: Predictions
    monitor: Monitor


def upgrade(state: OldState) -> None:
    """Bring an older file up to this format, and refuse a newer one."""
    if (found := state.store.value("PRAGMA user_version")) != VERSION:
        steps = {1: _parse_the_journal, 2: _split_the_checkpoint}
        Format("the state", VERSION, steps).upgraded(state, found)
        state.store.database.execute(f"PRAGMA user_version = {VERSION}")


def _parse_the_journal(state: OldState) -> OldState:
    """Format 1 kept bodies as they were sent. They are read one last time, with the flags that they came under."""
    database, monitor = state.store.database, state.monitor
    bodies = database.execute("SELECT received_at, body FROM journal ORDER BY id").fetchall()
    for statement in (
        "DROP TABLE journal",
        "CREATE TABLE journal (id INTEGER PRIMARY KEY AUTOINCREMENT, received_at REAL, until_row INT, content BLOB)",
        *(f"ALTER TABLE checkpoint ADD {column}" for column in ("schema", "own_times", "covers DEFAULT 0")),
    ):
        database.execute(statement)
    for snapshot, options in database.execute("SELECT monitor, options FROM checkpoint").fetchall():
        monitor.restore(snapshot)
        database.execute("UPDATE checkpoint SET own_times = ?", [monitor.timeline.last_time is not None])
        parser, until_row = Parser(state.reference, json.loads(options)), monitor.rows
        for received_at, body in bodies:
            try:
                rows = parser.rows(body)
            except InputError as error:
                raise InputError(
                    f"its journal holds a post that this leery cannot read ({error}); start the leery that wrote it "
                    "on this state once more, and stop that with Ctrl-C or SIGTERM, which empties the journal"
                ) from None
            until_row += len(rows) + len(rows.skipped)
            database.execute("INSERT INTO journal VALUES (NULL, ?, ?, ?)", (received_at, until_row, rows.to_bytes()))
    return state


def _split_the_checkpoint(state: OldState) -> OldState:
    """Format 2 kept the snapshot in one value, and no repair. The new checkpoint covers the journal.

    Posts count as they were acknowledged: a row that came again was a new row, and a label counted only if its row had
    come and had none.
    """
    store, monitor = state.store, state.monitor
    store.database.execute("ALTER TABLE journal ADD unseen BLOB")
    old = store.database.execute("SELECT monitor, options, schema, last_row_at, own_times FROM checkpoint").fetchall()
    entries = store.journal()
    for statement in (
        "DROP TABLE checkpoint",
        "CREATE TABLE checkpoint (id INTEGER PRIMARY KEY, record TEXT, covers INT)",
        "CREATE TABLE snapshot (id INTEGER PRIMARY KEY, part BLOB)",
        "CREATE TABLE repair (id INTEGER PRIMARY KEY, content BLOB)",
        "CREATE INDEX places ON journal (until_row)",
    ):
        store.database.execute(statement)
    for snapshot, options, schema, last_row_at, own_times in old:
        monitor.restore(snapshot)
        clock = Clock(last_row_at, bool(own_times))
        for entry in entries:
            if entry.until_row is not None:
                clock.watch(monitor, Predictions.from_bytes(entry.content), entry.received_at, repeats=True)
                continue
            posted = json.loads(entry.content)
            counted = monitor.lacks_label(posted["ids"])
            ids, labels, chance = (each and list(compress(each, counted)) for each in posted.values())
            monitor.take_labels(Delivery.of(ids, labels, chance), checked=True)
        checkpoint = Checkpoint(json.loads(options), json.loads(schema or "null"), monitor.alarm_on, clock)
        store.set_checkpoint(checkpoint, monitor.snapshot(), keep_from=0)
    return state
