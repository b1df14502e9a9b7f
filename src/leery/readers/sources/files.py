"""Files as a source. A log is known by its rows, so it may grow, be renamed, be packed or be written anew."""

import hashlib
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

from leery.readers.formats import Damaged, file_tables, reading
from leery.readers.formats.stream import Needs, warn_half_written
from leery.readers.formats.table import START, Anchor, Table
from leery.readers.sources.cursor import Batch, Cursor, Mark
from leery.readers.sources.listing import files_in

MOST_GONE = 10_000  # marks of files that are no longer in the source
_TELLING_ROWS = 16  # even of outputs alone, which are often exactly 0 or 1, so many seldom agree by chance
_MOST_STAMPS = _MOST_TRIED = 8
_END_BYTES = 4096
_WRITING_SECONDS = 600


class Files:
    """A file, the shards in a folder, or a pattern's matches.

    A file that was read to its end before costs a look at its size and its two ends. Any other is looked up by its
    first rows, and read on from its mark if the rows just before that are still the same.
    """

    def __init__(self, name: str, needs: Needs) -> None:
        self._files, self._needs, self.seen = files_in(name), needs, 0
        self._marks: list[Mark] = []

    def read(self, cursor: Cursor | None) -> Iterator[Batch]:
        everything = ((table, lambda _: Cursor()) for path in self._files for table in self._tables(path, START))
        rows = 0
        for table, after in everything if cursor is None else self._since(cursor):
            yield replace(table, before=self.seen + rows - table.start), after
            rows += table.rows

    def _tables(self, path: Path, wanted_from: Anchor) -> Iterator[Table]:
        for table in file_tables(path, str(path), self._needs, wanted_from):
            yield table.with_constants(self._files[path])

    def _since(self, cursor: Cursor) -> Iterator[Batch]:
        stamps = {path: _stamp(path) for path in self._files}  # before any is read, since they may be growing
        finished = {stamp: mark.rows for mark in cursor.marks for stamp in mark.stamps}
        present = set(stamps.values())
        self._marks = [mark for mark in cursor.marks if present.isdisjoint(mark.stamps)][-MOST_GONE:]
        self._marks += [mark for mark in cursor.marks if not present.isdisjoint(mark.stamps)]
        for path, stamp in stamps.items():
            try:
                self.seen += finished.get(stamp, 0)
                yield from () if stamp in finished else self._new_in(path, stamp, cursor)
            except Damaged:
                if len(stamps) == 1 or time.time() - path.stat().st_mtime > _WRITING_SECONDS:
                    raise
                warn_half_written(f"{path} is cut short")

    def _new_in(self, path: Path, stamp: str, cursor: Cursor) -> Iterator[Batch]:
        """The rows of one file that no mark covers. Its own mark becomes the last, and is kept up to date."""
        head, tables = _peeked(self._tables(path, START), _TELLING_ROWS)
        if not head:
            return
        known, recent, tables = self._carried_on(path, head) or (None, [], tables)
        others, columns = [mark for mark in self._marks if mark is not known], self._needs.known_by(head[0])
        stamps = known.stamps[1 - _MOST_STAMPS :] if known else ()
        self.seen += known.rows if known else 0

        def marks_after(last: list[Table], *, ends: bool) -> list[Mark]:
            rows, first = _end(last[-1]), _between(head, 0, _end(last[-1]))
            digests = _digest(first, columns), _digest(last, columns)
            return [*others, Mark(rows, columns, *digests, last[0].anchor, stamps + (stamp,) * ends)]

        def after(before: list[Table], table: Table, ends: bool, count: int) -> Cursor:
            last = _just_before([*before, table], table.start + count)
            return replace(cursor, marks=tuple(marks_after(last, ends=ends and count == table.rows)))

        for table, following in pairwise(chain(tables, [None])):
            assert table is not None
            yield table, partial(after, recent, table, following is None)
            recent = _just_before([*recent, table], _end(table))
            self._marks = marks_after(recent, ends=False)
        self._marks = marks_after(recent, ends=True)

    def _carried_on(self, path: Path, head: list[Table]) -> tuple[Mark, list[Table], Iterator[Table]] | None:
        """The mark that a file goes on from, the rows just before it, and the tables after it."""
        ways = {(mark.columns, min(mark.rows, _TELLING_ROWS)) for mark in self._marks}
        firsts = {_digest(_between(head, 0, rows), columns) for columns, rows in ways}
        alike = [mark for mark in self._marks if mark.first in firsts][-_MOST_TRIED:]
        for mark in sorted(alike, key=lambda mark: -mark.rows):
            for anchor in dict.fromkeys([mark.anchor, START]):  # in a file that was written anew, rows have moved
                last, tables = _peeked(self._tables(path, anchor), mark.rows)
                if last and _end(last[-1]) == mark.rows and _digest(last, mark.columns) == mark.last:
                    return mark, last, (part for table in tables for part in _between([table], mark.rows, _end(table)))
        return None


def _peeked(tables: Iterator[Table], row: int) -> tuple[list[Table], Iterator[Table]]:
    """The telling rows just before a row, and the tables again from the first that has any of those."""
    taken = []
    for table in tables:
        taken += [table] * (_end(table) > row - _TELLING_ROWS)
        if _end(table) >= row:
            break
    return _just_before(taken, row), chain(iter(taken), tables)


def _just_before(tables: Iterable[Table], row: int) -> list[Table]:
    return _between(tables, row - _TELLING_ROWS, row)


def _between(tables: Iterable[Table], start: int, stop: int) -> list[Table]:
    """Their parts from one row of the file up to another."""
    inside = (table for table in tables if max(start, table.start) < min(stop, _end(table)))
    return [table.part(max(0, start - table.start), stop - table.start) for table in inside]


def _end(table: Table) -> int:
    return table.start + table.rows


def _digest(tables: list[Table], columns: tuple[str, ...]) -> str:
    values = [[_plain(cell) for table in tables for cell in table[name].to_list()] for name in columns]
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:16]


def _plain(cell: Any) -> Any:
    """The same for the same value, whichever type the rows around it gave its column."""
    if isinstance(cell, dict):
        return sorted((str(key), plain) for key, item in cell.items() if (plain := _plain(item)) != "") or ""
    if isinstance(cell, list):
        return [_plain(item) for item in cell]
    with suppress(ValueError, TypeError, OverflowError):
        return float(cell)
    return "" if cell is None else str(cell).strip()


def _stamp(path: Path) -> str:
    with reading(str(path)), path.open("rb") as file:
        start, size = file.read(_END_BYTES), file.seek(0, 2)
        file.seek(max(0, size - _END_BYTES))
        return hashlib.sha256(b"%d %b%b" % (size, start, file.read(_END_BYTES))).hexdigest()[:16]
