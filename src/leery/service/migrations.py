"""The steps that bring the sidecar's database from each older format to the next."""

import json
import sqlite3
from typing import NamedTuple

from leery.errors import InputError
from leery.monitoring import Monitor
from leery.predictions import Predictions
from leery.service.journal import Entry
from leery.service.posts import Parser


class OldState(NamedTuple):
    """A database inside a transaction, with the reference and the new monitor that it is being opened for."""

    database: sqlite3.Connection
    reference: Predictions
    monitor: Monitor


def parse_the_journal(state: OldState) -> OldState:
    """Format 1 kept bodies as they were sent. They are read one last time, with the flags that they came under."""
    database = state.database
    entries, own_times = _parsed_entries(state)
    for statement in (
        "DROP TABLE journal",
        "CREATE TABLE journal (id INTEGER PRIMARY KEY AUTOINCREMENT, received_at REAL, until_row INT, content BLOB)",
        "ALTER TABLE checkpoint RENAME TO old",
        """CREATE TABLE checkpoint (
            id INTEGER PRIMARY KEY, monitor BLOB, options TEXT, last_row_at REAL, schema TEXT, own_times INT, covers INT
        )""",
        f"INSERT INTO checkpoint SELECT id, monitor, options, last_row_at, NULL, {own_times:d}, 0 FROM old",
        "DROP TABLE old",
    ):
        database.execute(statement)
    database.executemany("INSERT INTO journal VALUES (NULL, ?, ?, ?)", entries)
    return state


def _parsed_entries(state: OldState) -> tuple[list[Entry], bool]:
    """The journal, and whether the checkpoint's rows carried times."""
    database, reference, monitor = state
    if (checkpoint := database.execute("SELECT monitor, options FROM checkpoint").fetchone()) is None:
        return [], False
    monitor.restore(checkpoint[0])
    parser, until_row, entries = Parser(reference, json.loads(checkpoint[1])), monitor.rows, []
    for received_at, body in database.execute("SELECT received_at, body FROM journal ORDER BY id"):
        try:
            rows = parser.rows(body)
        except InputError as error:
            raise InputError(
                f"its journal holds a post that this leery cannot read ({error}); start the leery that wrote it "
                "on this state once more, and stop that with Ctrl-C or SIGTERM, which empties the journal"
            ) from None
        until_row += len(rows) + len(rows.skipped)
        entries.append(Entry.of_rows(rows, received_at, until_row))
    return entries, monitor.timeline.last_time is not None
