"""Files as a source. A log is known by its rows, so it may grow, be renamed, be packed or be written anew."""

import hashlib
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from leery.errors import hidden
from leery.readers.formats import Damaged, file_tables, reading
from leery.readers.formats.span import Span, date_for
from leery.readers.formats.stores import Stored
from leery.readers.formats.stream import Needs, suffix_of, warn_half_written
from leery.readers.formats.table import START, Anchor, Table
from leery.readers.sources.cursor import Batch, Cursor, Mark, Part, digest, prints_of
from leery.readers.sources.listing import File, Keys, written
from leery.readers.sources.marks import (
    TELLING_ROWS,
    beginning_as,
    between,
    digest_of,
    end_of,
    ends_as,
    from_row,
    just_before,
    past_shards,
    peeked,
    unless_seen,
)
from leery.readers.sources.stretches import stretches_of

MOST_GONE = 10_000  # marks of files that are no longer in the source
_MOST_STAMPS = 8
_END_BYTES = 4096
_WRITING_SECONDS = 600
_GROWING_SECONDS = 2 * 86_400  # a day's file, and the night after it


class Files:
    """A file, the shards in a folder, or a pattern's matches.

    A file that was read to its end before costs a look at its size and its two ends. Any other is looked up by its
    first rows, and read on from its mark if the rows just before that are still the same. Shards that were joined
    into one file are passed over in the same way, one after another.
    """

    def __init__(self, files: Mapping[Any, Keys], needs: Needs) -> None:
        self._files = {file: keys for file, keys in files.items() if needs.span.may_hold(_values(keys))}
        self._needs, self.seen = needs, 0
        self._marks: list[Mark] = []
        self._gone: set[Mark] = set()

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
        self._gone = set(self._marks)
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
        head, tables = peeked(self._tables(path, START), TELLING_ROWS)
        if not head:
            return
        known, recent, tables = self._carried_on(path, head) or (None, [], tables)
        others, columns = [mark for mark in self._marks if mark is not known], self._needs.known_by(head[0])
        stamps = known.stamps[1 - _MOST_STAMPS :] if known else ()
        shards = [mark for mark in others if mark in self._gone or mark.rows >= TELLING_ROWS]
        recent, tables, shards = past_shards(shards, recent, tables)
        self.seen += end_of(recent[-1]) if recent else 0
        time = self._needs.column_for(head[0], "time")
        if not self._needs.column_for(head[0], "id"):  # or else the monitor knows a row by that
            earlier = set(cursor.marks) if time else self._gone  # without times, the same inputs may have come again
            tables = unless_seen([mark for mark in shards if mark in earlier], tables, time)

        def marks_after(last: list[Table], *, ends: bool) -> list[Mark]:
            rows, first = end_of(last[-1]), between(head, 0, end_of(last[-1]))
            digests = digest_of(first, columns), digest_of(last, columns)
            prints = np.concatenate([prints_of(table, columns, time) for table in last]).tolist()
            return [*others, Mark(rows, columns, *digests, last[0].anchor, stamps + (stamp,) * ends, tuple(prints))]

        def after(before: list[Table], table: Table, ends: bool, count: int) -> Cursor:
            last = just_before([*before, table], table.start + count)
            return replace(cursor, marks=tuple(marks_after(last, ends=ends and count == table.rows)))

        try:
            for table, following in pairwise(chain(tables, [None])):
                assert table is not None
                yield table, partial(after, recent, table, following is None)
                recent = just_before([*recent, table], end_of(table))
        except Damaged:
            self._marks = marks_after(recent, ends=False) if recent else self._marks
            raise
        self._marks = marks_after(recent, ends=True)

    def _carried_on(self, path: File, head: list[Table]) -> tuple[Mark, list[Table], Iterator[Table]] | None:
        """The mark that a file goes on from, the rows just before it, and the tables after it."""
        for mark in beginning_as(self._marks, head, 0):
            for anchor in dict.fromkeys([mark.anchor, START]):  # in a file that was written anew, rows have moved
                last, tables = peeked(self._tables(path, anchor), mark.rows)
                if ends_as(mark, last, mark.rows):
                    return mark, last, from_row(tables, mark.rows)
        return None


def _tables_of(file: File, keys: Keys, needs: Needs, start: Anchor, stop: int = sys.maxsize) -> Iterator[Table]:
    for table in file_tables(file, hidden(str(file)), needs, start, stop):
        day = date_for(_values(keys), table.names) if keys else {}
        yield table.with_constants(keys | {name: pl.Series([each]) for name, each in day.items()})


def _part_tables(file: File, keys: Keys, start: Anchor, stop: int, live: bool, needs: Needs) -> Iterator[Table]:
    return _tables_of(file, keys, replace(needs, pace=replace(needs.pace, live=live)), start, stop)


def _values(keys: Keys) -> dict[str, object]:
    return {name: each.item() for name, each in keys.items()}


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
