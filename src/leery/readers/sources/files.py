"""Files as a source. A log is known by its rows, so it may grow, be renamed, be packed or be written anew."""

import hashlib
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import polars as pl

from leery.errors import hidden
from leery.readers.formats import Damaged, file_tables, reading
from leery.readers.formats.span import Span, date_for
from leery.readers.formats.stores import Stored
from leery.readers.formats.stream import Needs, suffix_of, warn_half_written
from leery.readers.formats.table import START, Anchor, Table
from leery.readers.sources.cursor import Batch, Cursor, Mark, Part, digest
from leery.readers.sources.listing import File, Keys, written
from leery.readers.sources.stretches import stretches_of

MOST_GONE = 10_000  # marks of files that are no longer in the source
_TELLING_ROWS = 16  # even of outputs alone, which are often exactly 0 or 1, so many seldom agree by chance
_MOST_STAMPS = _MOST_TRIED = 8
_END_BYTES = 4096
_WRITING_SECONDS = 600
_GROWING_SECONDS = 2 * 86_400  # a day's file, and the night after it


class Files:
    """A file, the shards in a folder, or a pattern's matches.

    A file that was read to its end before costs a look at its size and its two ends. Any other is looked up by its
    first rows, and read on from its mark if the rows just before that are still the same.
    """

    def __init__(self, files: Mapping[Any, Keys], needs: Needs) -> None:
        self._files = {file: keys for file, keys in files.items() if needs.span.may_hold(_values(keys))}
        self._needs, self.seen = needs, 0
        self._marks: list[Mark] = []

    def read(self, cursor: Cursor | None) -> Iterator[Batch]:
        everything = ((table, lambda _: Cursor()) for path in self._files for table in self._tables(path, START))
        rows = 0
        for table, after in everything if cursor is None else self._since(cursor):
            yield replace(table, before=self.seen + rows - table.start), after
            rows += table.rows

    def parts(self) -> list[Part]:
        """A part for each file, but several for a long text file that may be growing."""
        parts = []
        for file, keys in self._files.items():
            name, about = hidden(str(file)), [(key, each.dtype, each.item()) for key, each in keys.items()]
            with reading(name):
                age = time.time() - written(file)
                fresh = age < _WRITING_SECONDS and isinstance(file, Path)  # a store shows a file only when it is whole
                growing = isinstance(file, Path) and (len(self._files) == 1 or age < _GROWING_SECONDS)
                stretches = list(stretches_of(file)) if growing else []
                waits = fresh and _may_end_early(file)
                for start, stop, content in stretches or [(START, sys.maxsize, f"{_stamp(file)} {written(file)}")]:
                    live = waits and (not stretches or stop == stretches[-1][1])
                    tables = partial(_part_tables, file, keys, start, stop, live)
                    own = f"{name} (from line {start.line})" if start.byte else name
                    parts.append(Part(own, digest(content, start, about, live), tables, fresh))
        return parts

    def _tables(self, path: File, wanted_from: Anchor) -> Iterator[Table]:
        return _tables_of(path, self._files[path], self._needs, wanted_from)

    def _since(self, cursor: Cursor) -> Iterator[Batch]:
        self._needs = replace(self._needs, span=Span())  # a mark counts all of a file's rows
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
                if len(stamps) == 1 or time.time() - written(path) > _WRITING_SECONDS:
                    raise
                warn_half_written(f"{path} is cut short")

    def _new_in(self, path: File, stamp: str, cursor: Cursor) -> Iterator[Batch]:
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

    def _carried_on(self, path: File, head: list[Table]) -> tuple[Mark, list[Table], Iterator[Table]] | None:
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


def _tables_of(file: File, keys: Keys, needs: Needs, start: Anchor, stop: int = sys.maxsize) -> Iterator[Table]:
    for table in file_tables(file, hidden(str(file)), needs, start, stop):
        day = date_for(_values(keys), table.names) if keys else {}
        yield table.with_constants(keys | {name: pl.Series([each]) for name, each in day.items()})


def _part_tables(file: File, keys: Keys, start: Anchor, stop: int, live: bool, needs: Needs) -> Iterator[Table]:
    return _tables_of(file, keys, replace(needs, pace=replace(needs.pace, live=live)), start, stop)


def _values(keys: Keys) -> dict[str, object]:
    return {name: each.item() for name, each in keys.items()}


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
    return digest([[_plain(cell) for table in tables for cell in table[name].to_list()] for name in columns])


def _plain(cell: Any) -> Any:
    """The same for the same value, whichever type the rows around it gave its column."""
    if isinstance(cell, dict):
        return sorted((str(key), plain) for key, item in cell.items() if (plain := _plain(item)) != "") or ""
    if isinstance(cell, list):
        return [_plain(item) for item in cell]
    with suppress(ValueError, TypeError, OverflowError):
        return float(cell)
    return "" if cell is None else str(cell).strip()


def _may_end_early(path: File) -> bool:
    """Whether a text file's last line has no line end."""
    if suffix_of(path) in (".parquet", ".pq", ".npy", ".npz", ".json"):
        return False
    with path.open("rb", buffering=1 << 16) as file:
        file.seek(max(0, file.seek(0, 2) - 1))
        return file.read(1) != b"\n"


def _stamp(path: File) -> str:
    if isinstance(path, Stored):
        return digest(path.size, path.tag)
    with reading(str(path)), path.open("rb") as file:
        start, size = file.read(_END_BYTES), file.seek(0, 2)
        file.seek(max(0, size - _END_BYTES))
        return hashlib.sha256(b"%d %b%b" % (size, start, file.read(_END_BYTES))).hexdigest()[:16]
