"""A Delta table as a source. What is new between two versions is the rows of the files added, less those removed."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import polars as pl

from leery.errors import InputError, brief, hidden, require
from leery.readers.formats import reading
from leery.readers.formats.binary import in_pieces
from leery.readers.formats.span import Span, date_for
from leery.readers.formats.stores import Store, may_ask_for_a_role, scanning
from leery.readers.formats.stream import Needs
from leery.readers.formats.table import Table
from leery.readers.sources.cursor import Batch, Cursor, Part, digest

_NOTHING = -1  # the version before the first


class _Position(NamedTuple):
    """All up to version `since` was read, and `done` of the rows from there to `until`: `total` rows in all."""

    since: int = _NOTHING
    until: int = _NOTHING
    done: int = 0
    total: int = 0


class Delta:
    """Compacting the table, deleting rows and filling in labels bring nothing new."""

    def __init__(self, name: str, needs: Needs, store: Store | None = None) -> None:
        require("deltalake", extra="delta", purpose=f"{name} is a Delta table, and reading it")
        self._address, self._name, self._needs, self._store, self.seen = name, hidden(name), needs, store, 0

    def read(self, cursor: Cursor | None) -> Iterator[Batch]:
        if cursor is not None:  # which counts all the rows
            self._needs = replace(self._needs, span=Span())
        with self._opened() as delta:
            yield from self._since(delta, cursor or Cursor())

    def parts(self) -> list[Part]:
        with self._opened() as delta:
            files, table = self._files(delta, delta.version()), (delta.metadata().id, delta.schema().to_json())
        return [
            Part(hidden(path), digest(table, path, deleted), partial(_tables_of, hidden(path), scan))
            for (path, deleted), scan in files.items()
        ]

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        from deltalake import DeltaTable
        from deltalake.exceptions import DeltaError

        more = {"allow_http": "true", "AWS_EC2_METADATA_DISABLED": str(not may_ask_for_a_role()).lower()}
        options = self._store.options | more if self._store else None
        with reading(self._name):
            try:
                yield DeltaTable(self._address, storage_options=options)
            except (DeltaError, FileNotFoundError) as error:
                remedy = "; if it was vacuumed since the last run, start a new state" * bool(self.seen)
                raise InputError(f"the Delta table cannot be read ({brief(error)}){remedy}") from None

    def _since(self, delta: Any, cursor: Cursor) -> Iterator[Batch]:
        name, latest = delta.metadata().id, delta.version()
        since, until, done, total = _Position(*cursor.positions.get(name, ()))
        self.seen = total

        def after(at: _Position, last: int | None, count: int) -> Cursor:
            at = at._replace(done=at.done + count, total=at.total + count)
            at = at._replace(since=at.until, done=0) if count == last else at
            return replace(cursor, positions=cursor.positions | {name: at})

        for old, new, skip in ((since, until, done), (until, latest, 0)):
            row = 0
            for table, following in pairwise(chain(self._between(delta, old, new), [None])):
                assert table is not None
                if row + table.rows > skip:
                    part = replace(table.part(max(0, skip - row), table.rows), file=self._name, start=total)
                    at = _Position(old, new, max(row, skip), total)
                    yield part, partial(after, at, None if following else part.rows)
                    total += part.rows
                row += table.rows

    def _between(self, delta: Any, old: int, new: int) -> Iterator[Table]:
        before, now = (self._files(delta, version) if old != new else {} for version in (old, new))
        added = [scan for file, scan in now.items() if file not in before]
        removed = [scan for file, scan in before.items() if file not in now]
        if added and removed:
            first = self._needs.prepared(Table.of(pl.concat(added, how="diagonal_relaxed").head(1000).collect()))
            added = _less(added, removed, [first.column_of(name) for name in self._needs.known_by(first)])
        frames = (frame for scan in added for frame in in_pieces(scan, self._needs))
        return (self._needs.prepared(Table.of(frame)) for frame in frames if frame.height)

    def _files(self, delta: Any, version: int) -> dict[tuple[str, int], pl.LazyFrame]:
        """The rows of each, the oldest first, by its path and by how many of them are marked as deleted."""
        if version == _NOTHING:
            return {}
        delta.load_as_version(version)
        folder, found = self._address.rstrip("/") if self._store else Path(self._address).resolve(), {}
        names = {
            each.metadata.get("delta.columnMapping.physicalName", each.name): each.name
            for each in delta.schema().fields
        }
        marked = "deletionVectors" in (delta.protocol().reader_features or ())
        vectors = pl.DataFrame(delta.deletion_vectors()).iter_rows() if marked else ()
        kept = {Path(unquote(uri)).name: pl.Series(vector) for uri, vector in vectors}
        for file in pl.DataFrame(delta.get_add_actions(flatten=True)).sort("modification_time", "path").to_dicts():
            keys = {key.removeprefix("partition."): file[key] for key in file if key.startswith("partition.")}
            if not self._needs.span.may_hold(keys):
                continue
            path = unquote(file["path"])
            path, name = path if "://" in path or path[0] == "/" else f"{folder}/{path}", Path(path).name
            scan = pl.scan_parquet(**scanning(path, self._store), glob=False, hive_partitioning=False)
            deleted = (~kept[name]).arg_true() if name in kept else pl.Series(dtype=pl.UInt32)
            scan = scan.filter(~pl.int_range(pl.len()).is_in(deleted.implode())) if len(deleted) else scan
            constants = {key: pl.lit(value) for key, value in (keys | date_for(keys, names.values())).items()}
            found[path, len(deleted)] = scan.with_columns(**constants).rename(names, strict=False)
        return found


def _tables_of(name: str, scan: pl.LazyFrame, needs: Needs) -> Iterator[Table]:
    rows = 0
    with reading(name):
        for table in (needs.prepared(Table.of(frame)) for frame in in_pieces(scan, needs) if frame.height):
            yield replace(table, file=name, start=rows)
            rows += table.rows


def _less(added: list[pl.LazyFrame], removed: list[pl.LazyFrame], columns: list[str]) -> list[pl.LazyFrame]:
    """Rows are compared by some columns, and one that was removed cancels one that was added."""
    marked = [scan.with_columns(_old=old) for old, scans in ((True, removed), (False, added)) for scan in scans]
    row = pl.struct(pl.selectors.by_name(list(dict.fromkeys(columns)))).hash()
    both = pl.concat(marked, how="diagonal_relaxed").select("_old", _row=row).collect(engine="streaming")
    uncancelled = (pl.int_range(pl.len()) >= 2 * pl.col("_old").sum()).over("_row")  # the removed copies come first
    new = both.select(uncancelled.filter(~pl.col("_old"))).to_series().arg_true()
    rows = pl.concat(added, how="diagonal_relaxed").with_row_index("_row")
    return [rows.filter(pl.col("_row").is_in(new.implode())).drop("_row")] if len(new) else []
