"""Where rows come from. `source_of` says which `Source` a name stands for."""

import io
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from leery.errors import InputError, located
from leery.locations import DATABASES, Location
from leery.predictions import Predictions
from leery.readers.formats import file_tables, objects, reading
from leery.readers.formats.stores import CLOUDS, Store
from leery.readers.formats.stream import WHOLE, Needs, Pace
from leery.readers.formats.table import Table
from leery.readers.sources.cursor import Cursor, Empty, Part, Source
from leery.readers.sources.delta import Delta
from leery.readers.sources.files import Files
from leery.readers.sources.listing import DELTA_LOG, files_in, is_delta, is_pattern, stored_at
from leery.readers.sources.query import Query

__all__ = ["Cursor", "Empty", "Part", "Source", "lies_on_disk", "name_of", "read_table", "source_of", "tables"]


def source_of(source: Any, needs: Needs) -> Source:
    if (location := Location.of(source)) is None:
        raise InputError(f"a {type(source).__name__} is no place to read from; give a path, a URI or a query")
    scheme, address = location.scheme, location.address
    if scheme in DATABASES:
        return Query(location, needs)
    if location.query is not None or scheme not in ("", *CLOUDS):
        known = ", ".join(f"{each}://" for each in (*DATABASES, *(() if location.query else CLOUDS)))
        raise InputError(f"{location}: leery cannot read from there; begin the URI with one of {known}")
    if address.endswith(".toml"):
        raise InputError(f"{location} holds no rows; only run, serve, trend, sample, explain and repair take a project")
    if not scheme:
        return Delta(address, needs) if is_delta(Path(address)) else Files(files_in(address), needs)
    with reading(str(location)):
        store = Store(address)
        if not is_pattern(store.key) and store.files(f"{store.key.rstrip('/')}/{DELTA_LOG}/".lstrip("/")):
            return Delta(address, needs, store)
        return Files(stored_at(store), needs)


def name_of(source: Any) -> str:
    """For messages. It is empty for an object."""
    name = str(source if isinstance(source, Part) else Location.of(source) or "")
    return "standard input" if name == "-" else name


def tables(source: Any, needs: Needs | Pace, like: Predictions | None = None) -> Iterator[Table]:
    """All the rows of a named source, a pipe, an open file or an object, in order. None of the tables is empty."""
    needs = Needs(needs) if isinstance(needs, Pace) else needs
    if isinstance(source, str) and source == "-":
        yield from file_tables(sys.stdin.buffer, "standard input", needs)
    elif isinstance(source, Part):
        yield from source.tables(needs)
    elif Location.of(source):
        yield from (table for table, _ in source_of(source, needs).read(None))
    elif isinstance(source, io.IOBase):
        file = io.BytesIO(source.read().encode()) if isinstance(source, io.TextIOBase) else source
        yield from file_tables(file, "the open file", needs)
    elif (table := objects.table_of(source, like, tagged=needs.tagged)).rows:
        yield needs.prepared(table)


def read_table(source: Any) -> pl.DataFrame:
    """Any table as it is, uninterpreted. The cells of a CSV file are all text."""
    frames = []
    try:
        for table in tables(source, WHOLE):
            with located(table.file):
                table.refuse_faults()
            columns = {
                name: each.to_list() if each.dtype == pl.Object else each for name, each in table.columns.items()
            }
            frames.append(pl.DataFrame(columns, strict=False))
        if frames:
            return pl.concat(frames, how="diagonal_relaxed")
    except (TypeError, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"{name_of(source)}: a column mixes kinds of value ({error}); give each column one kind"
        ) from None
    raise InputError(f"{name_of(source)}: it has no rows")


def lies_on_disk(source: Any) -> bool:
    """Whether a source is there to be read again, on some disk, so that reading ahead never waits for a writer."""
    if (location := Location.of(source)) is None or location.uri == "-":
        return isinstance(source, Part)
    path = location.path
    return not path or os.path.isfile(path) or os.path.isdir(path) or not os.path.exists(path)  # noqa: PTH110, PTH112, PTH113
