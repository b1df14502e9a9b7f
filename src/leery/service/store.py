"""The sidecar's SQLite file: a checkpoint, a journal of the posts since, and a bounded past of events and keys."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from leery.config import AlarmOn
from leery.errors import InputError
from leery.monitoring import Event
from leery.service.answers import Receipt
from leery.service.clock import Clock
from leery.storage import codec

FILE = "leery.sqlite"
VERSION = 3
EVENTS_KEPT = 10_000
KEYS_KEPT = 250_000

_PART = 1 << 16  # bytes of a snapshot. The whole may be far over SQLite's limit on one value, which is 10⁹.
_APPLICATION = int.from_bytes(b"leer")
_SETTINGS = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;  -- on macOS, a plain sync leaves the data in the drive's cache
    PRAGMA cache_size = -256;  -- in kB. The system caches the file anyway, and one process may hold many states.
    PRAGMA secure_delete = OFF;
    PRAGMA journal_size_limit = 8388608;
"""
_TABLES = f"""
    BEGIN;
    CREATE TABLE checkpoint (id INTEGER PRIMARY KEY, record TEXT, covers INT);
    CREATE TABLE snapshot (id INTEGER PRIMARY KEY, part BLOB);
    CREATE TABLE journal (
        id INTEGER PRIMARY KEY AUTOINCREMENT, received_at REAL, until_row INT, content BLOB, unseen BLOB
    );
    CREATE TABLE events (id INTEGER PRIMARY KEY, event TEXT);
    CREATE TABLE keys (id INTEGER PRIMARY KEY, key BLOB UNIQUE, digest BLOB, answer TEXT, since INT, events INT);
    CREATE TABLE repair (id INTEGER PRIMARY KEY, content BLOB);
    CREATE INDEX places ON journal (until_row);
    PRAGMA application_id = {_APPLICATION};
    PRAGMA user_version = {VERSION};
    COMMIT;
"""


@dataclass(frozen=True)
class Checkpoint:
    """What the sidecar holds beside its monitor: the reading flags, the schema inferred under them, and the mode."""

    options: dict[str, Any]
    schema: dict[str, Any] | None
    alarm_on: AlarmOn
    clock: Clock


class Entry(NamedTuple):
    """An accepted post, parsed so that no later reader can take it differently.

    Attributes:
        until_row: the stream's length after a batch of predictions, and None for labels.
        unseen: if some of its rows had come before, the others, or b"" for none. A rebaseline takes only these.
    """

    received_at: float
    until_row: int | None
    content: bytes
    unseen: bytes | None = None


class Store:
    """One process's hold on a state folder. The lock is the kernel's, so it ends with the process.

    Past events and answers come back as plain JSON, since they are given as they were, whichever release wrote them.
    """

    def __init__(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self.database = sqlite3.connect(folder / FILE, timeout=0, isolation_level=None)
            try:
                self._claim()
            except BaseException:
                self.close()
                raise
        except (OSError, sqlite3.Error) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise InputError("another process is using this state; stop it, or give another folder") from None
            raise InputError(f"cannot keep state here ({error}); give another folder") from None

    def _claim(self) -> None:
        self.database.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT;")
        is_new = self.value("SELECT count(*) FROM sqlite_master") == 0
        if not is_new and self.value("PRAGMA application_id") != _APPLICATION:
            raise InputError(f"{FILE} is some other program's database; give another folder")
        self.database.executescript(_SETTINGS + _TABLES if is_new else _SETTINGS)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """What is written inside is on disk by the end, or else none of it is."""
        self.database.execute("BEGIN")
        with self.database:
            yield

    def close(self) -> None:
        self.database.close()

    def value(self, query: str) -> Any:
        """The one that a query gives, or None."""
        return next(self.database.execute(query), [None])[0]

    def checkpoint(self) -> Checkpoint | None:
        record = self.value("SELECT record FROM checkpoint")
        return None if record is None else codec.loads(Checkpoint, record)

    def snapshot(self) -> bytes:
        """The monitor, as it was at the checkpoint."""
        return b"".join(part for (part,) in self.database.execute("SELECT part FROM snapshot ORDER BY id"))

    def set_checkpoint(self, checkpoint: Checkpoint, snapshot: bytes, *, keep_from: int) -> None:
        """Replace the checkpoint. It covers the whole journal, where only the new rows from `keep_from` on stay."""
        covers = self.value("SELECT coalesce(max(id), 0) FROM journal")
        since = self.value("SELECT covers FROM checkpoint") or 0
        parts = ([snapshot[start : start + _PART]] for start in range(0, len(snapshot), _PART))
        self.database.execute("REPLACE INTO checkpoint VALUES (1, ?, ?)", (codec.dumps(checkpoint).decode(), covers))
        self.database.execute("DELETE FROM snapshot")
        self.database.executemany("INSERT INTO snapshot VALUES (NULL, ?)", parts)
        self.database.execute("DELETE FROM journal WHERE until_row <= ?", [keep_from])
        self.database.execute("DELETE FROM journal WHERE id > ? AND (until_row IS NULL OR unseen = x'')", [since])
        self.database.execute(
            "UPDATE journal SET content = unseen, unseen = NULL WHERE id > ? AND unseen NOT NULL", [since]
        )
        for table, kept in (("events", EVENTS_KEPT), ("keys", KEYS_KEPT)):
            self.database.execute(f"DELETE FROM {table} WHERE id <= (SELECT max(id) FROM {table}) - ?", [kept])

    def journal(self) -> list[Entry]:
        """The posts since the checkpoint, in order."""
        query = "SELECT received_at, until_row, content FROM journal WHERE id > (SELECT covers FROM checkpoint)"
        return [Entry(*row) for row in self.database.execute(f"{query} ORDER BY id")]

    def predictions_from(self, row: int) -> list[bytes]:
        """The batches that are still kept, from the one that holds this row of the stream on."""
        query = "SELECT coalesce(unseen, content) FROM journal WHERE until_row > ? ORDER BY id"
        return [content for (content,) in self.database.execute(query, [row]) if content]

    def batch_with(self, row: int) -> tuple[int, bytes] | None:
        """The first kept batch that ends after this row of the stream, with the stream's length at its end."""
        query = "SELECT until_row, coalesce(unseen, content) FROM journal WHERE until_row > ? AND unseen IS NOT x''"
        found: tuple[int, bytes] | None = self.database.execute(f"{query} ORDER BY until_row LIMIT 1", [row]).fetchone()
        return found

    def repair(self) -> bytes | None:
        """The repair, with the labels that the monitor had at the checkpoint."""
        content: bytes | None = self.value("SELECT content FROM repair")
        return content

    def set_repair(self, content: bytes) -> None:
        self.database.execute("REPLACE INTO repair VALUES (1, ?)", [content])

    def add_to_journal(self, entry: Entry) -> None:
        self.database.execute("INSERT INTO journal VALUES (NULL, ?, ?, ?, ?)", entry)

    def events(self, *, after: int, limit: int) -> dict[int, Any]:
        """The oldest events that are numbered above `after`, by number. Numbers start at 1."""
        rows = self.database.execute("SELECT id, event FROM events WHERE id > ? ORDER BY id LIMIT ?", (after, limit))
        return {number: codec.loads(dict, event) for number, event in rows}

    def add_event(self, event: Event) -> None:
        self.database.execute("INSERT INTO events VALUES (NULL, ?)", [codec.dumps(event).decode()])

    def answer_to(self, key: bytes) -> tuple[bytes, dict[str, Any]] | None:
        """The digest of the body that came with `key`, and the answer that it got."""
        query = "SELECT digest, answer, since, events FROM keys WHERE key = ?"
        if (row := self.database.execute(query, (key,)).fetchone()) is None:
            return None
        digest, answer, after, count = row
        events = [event for number, event in self.events(after=after, limit=count).items() if number <= after + count]
        return digest, codec.loads(dict, answer) | {"events": events}

    def add_answer(self, key: bytes, digest: bytes, answer: Receipt) -> None:
        """The answer's events are the latest that were added, and are not stored a second time."""
        row = key, digest, codec.dumps(replace(answer, events=[])).decode(), len(answer.events)
        self.database.execute("INSERT INTO keys SELECT NULL, ?, ?, ?, coalesce(max(id), 0) - ?4, ?4 FROM events", row)
