"""Where rows come from. `source_of` says which `Source` a name stands for."""

import io
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from leery.errors import InputError, located
from leery.predictions import Predictions
from leery.readers.formats import file_tables, objects
from leery.readers.formats.stream import WHOLE, Needs, Pace
from leery.readers.formats.table import Table
from leery.readers.sources.cursor import Cursor, Empty, Source
from leery.readers.sources.delta import Delta
from leery.readers.sources.files import Files
from leery.readers.sources.listing import is_delta

__all__ = ["Cursor", "Empty", "Source", "lies_on_disk", "read_table", "source_of", "tables"]


def source_of(name: str | os.PathLike[str], needs: Needs) -> Source:
    kind = Delta if is_delta(Path(name)) else Files
    return kind(os.fspath(name), needs)


def tables(source: Any, needs: Needs | Pace, like: Predictions | None = None) -> Iterator[Table]:
    """All the rows of a named source, a pipe, an open file or an object, in order. None of the tables is empty."""
    needs = Needs(needs) if isinstance(needs, Pace) else needs
    if isinstance(source, str) and source == "-":
        yield from file_tables(sys.stdin.buffer, "standard input", needs)
    elif isinstance(source, str | os.PathLike):
        yield from (table for table, _ in source_of(source, needs).read(None))
    elif isinstance(source, io.IOBase):
        file = io.BytesIO(source.read().encode()) if isinstance(source, io.TextIOBase) else source
        yield from file_tables(file, "the open file", needs)
    elif (table := objects.table_of(source, like)).rows:
        yield needs.prepared(table)


def read_table(source: str | os.PathLike[str]) -> pl.DataFrame:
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
        raise InputError(f"{source}: a column mixes kinds of value ({error}); give each column one kind") from None
    raise InputError(f"{source}: it has no rows")


def lies_on_disk(source: Any) -> bool:
    """Whether a source names files that are there to be read, so that reading ahead never waits for a writer."""
    if not isinstance(source, str | os.PathLike) or source == "-":
        return False
    return os.path.isfile(source) or os.path.isdir(source) or not os.path.exists(source)  # noqa: PTH110, PTH112, PTH113
