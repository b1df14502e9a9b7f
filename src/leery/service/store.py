"""The sidecar's SQLite file: a checkpoint, the bodies accepted since, and a bounded past of events and keys."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from leery.errors import InputError

FORMAT = 1
FILE = "leery.sqlite"
EVENTS_KEPT = 10_000
KEYS_KEPT = 250_000

_APPLICATION = int.from_bytes(b"leer")
_SETTINGS = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA secure_delete = OFF;
    PRAGMA journal_size_limit = 8388608;
"""
_TABLES = f"""
    BEGIN;
    CREATE TABLE checkpoint (id INTEGER PRIMARY KEY, monitor BLOB, recent BLOB, options TEXT, last_row_at REAL);
    CREATE TABLE journal (id INTEGER PRIMARY KEY, received_at REAL, body BLOB);
    CREATE TABLE events (id INTEGER PRIMARY KEY, event TEXT);
    CREATE TABLE keys (id INTEGER PRIMARY KEY, key BLOB UNIQUE, digest BLOB, answer TEXT, since INT, events INT);
    PRAGMA application_id = {_APPLICATION};
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""

Record = dict[str, Any]


@dataclass(frozen=True)
class Checkpoint:
    """All that the sidecar holds in memory. `options` is the JSON of those that the journal's bodies are read with."""

    monitor: bytes
    recent: bytes
    options: str
    last_row_at: float | None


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
        if not is_new and (version := self._value("PRAGMA user_version")) != FORMAT:
            raise InputError(f"the state has format {version}, and this leery reads format {FORMAT}; upgrade leery")
        self._db.executescript(_SETTINGS + _TABLES if is_new else _SETTINGS)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """What is written inside is on disk by the end, or else none of it is."""
        self._db.execute("BEGIN")
        with self._db:
            yield

    def close(self) -> None:
        self._db.close()

    def checkpoint(self) -> Checkpoint | None:
        row = self._db.execute("SELECT monitor, recent, options, last_row_at FROM checkpoint").fetchone()
        return None if row is None else Checkpoint(*row)

    def set_checkpoint(self, checkpoint: Checkpoint) -> None:
        """Replace the checkpoint, and drop the journal that it makes needless."""
        self._db.execute("REPLACE INTO checkpoint VALUES (1, ?, ?, ?, ?)", astuple(checkpoint))
        self._db.execute("DELETE FROM journal")

    def journal(self) -> list[tuple[float, bytes]]:
        """When each body since the checkpoint was received, and the body."""
        return self._db.execute("SELECT received_at, body FROM journal ORDER BY id").fetchall()

    def add_to_journal(self, entries: list[tuple[float, bytes]]) -> None:
        self._db.executemany("INSERT INTO journal VALUES (NULL, ?, ?)", entries)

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
