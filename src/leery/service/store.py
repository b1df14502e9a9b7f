"""The sidecar's SQLite file: a checkpoint, a journal of the posts since, and a bounded past of events and keys."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from leery.errors import InputError
from leery.monitoring import Monitor
from leery.predictions import Predictions
from leery.service import migrations
from leery.service.journal import Entry
from leery.storage import Format

FORMAT = Format("the state", 2, migrations={1: migrations.parse_the_journal})
FILE = "leery.sqlite"
EVENTS_KEPT = 10_000
KEYS_KEPT = 250_000

_APPLICATION = int.from_bytes(b"leer")
_SETTINGS = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;  -- on macOS, a plain sync leaves the data in the drive's cache
    PRAGMA secure_delete = OFF;
    PRAGMA journal_size_limit = 8388608;
"""
_TABLES = f"""
    BEGIN;
    CREATE TABLE checkpoint (
        id INTEGER PRIMARY KEY, monitor BLOB, options TEXT, last_row_at REAL, schema TEXT, own_times INT, covers INT
    );
    CREATE TABLE journal (id INTEGER PRIMARY KEY AUTOINCREMENT, received_at REAL, until_row INT, content BLOB);
    CREATE TABLE events (id INTEGER PRIMARY KEY, event TEXT);
    CREATE TABLE keys (id INTEGER PRIMARY KEY, key BLOB UNIQUE, digest BLOB, answer TEXT, since INT, events INT);
    PRAGMA application_id = {_APPLICATION};
    PRAGMA user_version = {FORMAT.version};
    COMMIT;
"""

Record = dict[str, Any]


@dataclass(frozen=True)
class Checkpoint:
    """All that the sidecar holds in memory.

    Attributes:
        options: the reading flags, as JSON, and `schema` is what was inferred under them.
        own_times: whether any row has carried a time of its own.
    """

    monitor: bytes
    options: str
    last_row_at: float | None = None
    schema: str | None = None
    own_times: bool = False


class Store:
    """One process's hold on a state folder. The lock is the kernel's, so it ends with the process."""

    def __init__(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(folder / FILE, timeout=0, isolation_level=None)
            try:
                self._claim()
            except BaseException:
                self._db.close()
                raise
        except (OSError, sqlite3.Error) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise InputError("another process is using this state; stop it, or give another folder") from None
            raise InputError(f"cannot keep state here ({error}); give another folder") from None

    def _claim(self) -> None:
        self._db.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT;")
        is_new = self._value("SELECT count(*) FROM sqlite_master") == 0
        if not is_new and self._value("PRAGMA application_id") != _APPLICATION:
            raise InputError(f"{FILE} is some other program's database; give another folder")
        self._db.executescript(_SETTINGS + _TABLES if is_new else _SETTINGS)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """What is written inside is on disk by the end, or else none of it is."""
        self._db.execute("BEGIN")
        with self._db:
            yield

    def upgrade(self, reference: Predictions, monitor: Monitor) -> None:
        """Bring an older file up to this format, and refuse a newer one. Call it inside a transaction."""
        if (found := self._value("PRAGMA user_version")) != FORMAT.version:
            FORMAT.upgraded(migrations.OldState(self._db, reference, monitor), found)
            self._db.execute(f"PRAGMA user_version = {FORMAT.version}")

    def close(self) -> None:
        self._db.close()

    def checkpoint(self) -> Checkpoint | None:
        row = self._db.execute("SELECT monitor, options, last_row_at, schema, own_times FROM checkpoint").fetchone()
        return None if row is None else Checkpoint(*row)

    def set_checkpoint(self, checkpoint: Checkpoint, *, keep_from: int) -> None:
        """Replace the checkpoint. It covers the whole journal, where only the predictions from row `keep_from` stay."""
        columns = "id, monitor, options, last_row_at, schema, own_times, covers"
        covers = "(SELECT coalesce(max(id), 0) FROM journal)"
        self._db.execute(
            f"REPLACE INTO checkpoint ({columns}) VALUES (1, ?, ?, ?, ?, ?, {covers})", astuple(checkpoint)
        )
        self._db.execute("DELETE FROM journal WHERE until_row IS NULL OR until_row <= ?", (keep_from,))

    def journal(self) -> list[Entry]:
        """The posts since the checkpoint, in order."""
        return self._entries("id > (SELECT covers FROM checkpoint)")

    def predictions_from(self, row: int) -> list[Entry]:
        """The batches that are still kept, from the one that holds this row of the stream on."""
        return self._entries("until_row > ?", row)

    def add_to_journal(self, entry: Entry) -> None:
        self._db.execute("INSERT INTO journal VALUES (NULL, ?, ?, ?)", entry)

    def _entries(self, condition: str, *values: int) -> list[Entry]:
        query = f"SELECT received_at, until_row, content FROM journal WHERE {condition} ORDER BY id"
        return [Entry(*row) for row in self._db.execute(query, values)]

    def events(self, *, after: int, limit: int) -> dict[int, Record]:
        """The oldest events that are numbered above `after`, by number. Numbers start at 1."""
        rows = self._db.execute("SELECT id, event FROM events WHERE id > ? ORDER BY id LIMIT ?", (after, limit))
        return {number: json.loads(event) for number, event in rows}

    def _last_event(self) -> int:
        return self._value("SELECT coalesce(max(id), 0) FROM events")

    def add_event(self, event: Record) -> None:
        number = self._db.execute("INSERT INTO events VALUES (NULL, ?)", (json.dumps(event),)).lastrowid
        self._db.execute("DELETE FROM events WHERE id <= ? - ?", (number, EVENTS_KEPT))

    def answer_to(self, key: bytes) -> tuple[bytes, Record] | None:
        """The digest of the body that came with `key`, and the answer that it got."""
        query = "SELECT digest, answer, since, events FROM keys WHERE key = ?"
        if (row := self._db.execute(query, (key,)).fetchone()) is None:
            return None
        digest, answer, after, count = row
        events = [event for number, event in self.events(after=after, limit=count).items() if number <= after + count]
        return digest, json.loads(answer) | {"events": events}

    def add_answer(self, key: bytes, digest: bytes, answer: Record) -> None:
        """The answer's events are the latest that were added, and are not stored a second time."""
        count = len(answer["events"])
        row = key, digest, json.dumps(answer | {"events": None}), self._last_event() - count, count
        number = self._db.execute("INSERT INTO keys VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid
        self._db.execute("DELETE FROM keys WHERE id <= ? - ?", (number, KEYS_KEPT))

    def _value(self, query: str) -> int:
        return int(self._db.execute(query).fetchone()[0])
