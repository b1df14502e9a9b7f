"""From whatever the user points at to tables: the list of formats, and the ways to name files."""

import glob
import io
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from leery.errors import InputError, listing, located
from leery.predictions import Predictions
from leery.readers.formats import arrays, delimited, jsontext, objects, parquet
from leery.readers.formats.stream import WHOLE, Pace, Stream
from leery.readers.formats.table import Table


class Empty(InputError):
    """A source is there, but has nothing in it yet."""


class Format(NamedTuple):
    """Binary formats are known by their first bytes alone. Text is known by its suffix, or else by its look."""

    suffixes: tuple[str, ...]
    opening: re.Pattern[bytes]
    tables: Callable[[Stream], Iterator[Table]]
    text: bool = False


FORMATS = (
    Format((".parquet", ".pq"), re.compile(b"PAR1"), parquet.parquet_tables),
    Format((".npy",), re.compile(b"\x93NUMPY"), arrays.npy_tables),
    Format((".npz",), re.compile(b"PK[\x03\x05]"), arrays.npz_tables),
    Format((".json", ".jsonl", ".ndjson"), re.compile(rb'\s*[\[{]|.*\n\{"'), jsontext.json_tables, text=True),
    Format((".csv", ".tsv"), re.compile(b""), delimited.delimited_tables, text=True),
)
_SUFFIXES = tuple(suffix for each in FORMATS for suffix in each.suffixes)
_DAMAGE = (EOFError, zlib.error, zipfile.BadZipFile, pl.exceptions.PolarsError, pl.exceptions.PanicException)


def tables(
    source: Any, pace: Pace, like: Predictions | None = None, wants: Callable[[str], bool] = lambda name: True
) -> Iterator[Table]:
    """The source's rows in order, none of the tables empty. See `Stream` for `wants`."""
    if isinstance(source, str) and source == "-":
        yield from _file_tables(sys.stdin.buffer, "standard input", pace, wants)
    elif isinstance(source, str | os.PathLike):
        rows = 0
        for path in _files(os.fspath(source)):
            for table in _file_tables(path, str(path), pace, wants):
                yield replace(table, before=rows - table.start)
                rows += table.rows
    elif isinstance(source, io.IOBase):
        file = io.BytesIO(source.read().encode()) if isinstance(source, io.TextIOBase) else source
        yield from _file_tables(file, "the open file", pace, wants)
    elif (table := objects.table_of(source, like)).rows:
        yield table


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


def _files(name: str) -> list[Path]:
    """A file, the shards in a folder, or a pattern's matches; part-2 comes before part-10."""
    if os.path.isdir(name):  # noqa: PTH112 (Path("") would be the current folder)
        found = [path for path in Path(name).rglob("*") if _is_shard(path.relative_to(name))]
        missing = f"the folder has no file ending in {listing(_SUFFIXES, most=20)}; name the files with a pattern"
    elif os.path.lexists(name):
        return [Path(name)]
    else:
        found = [Path(match) for match in glob.glob(os.path.expanduser(name), recursive=True)]  # noqa: PTH111, PTH207
        missing = "there is no such file; check the path"
    if not (files := [path for path in found if path.is_file()]):
        raise (Empty if os.path.isdir(name) else InputError)(f"{name[:500]}: {missing}")  # noqa: PTH112
    return sorted(files, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(30), str(path)))


def _is_shard(path: Path) -> bool:
    hidden = any(part.startswith((".", "_")) for part in path.parts)
    return not hidden and path.name.lower().removesuffix(".gz").endswith(_SUFFIXES)


def _file_tables(source: Any, name: str, pace: Pace, wants: Callable[[str], bool]) -> Iterator[Table]:
    path = source if isinstance(source, Path) else None
    with located(name):
        try:
            with path.open("rb", buffering=1 << 16) if path else nullcontext(source) as file:
                buffered = file if hasattr(file, "peek") else io.BufferedReader(io.BytesIO(file.read()))
                stream = Stream(buffered, pace, path, wants)
                start = 0
                for table in _format_of(stream).tables(stream):
                    if table.rows:
                        yield replace(table, file=name, start=start)
                        start += table.rows
        except OSError as error:
            raise InputError(f"it cannot be read ({error.strerror or error}); check the file") from None
        except _DAMAGE as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"it is damaged or cut short ({cause}); save it again") from None


def _format_of(stream: Stream) -> Format:
    looks = [each for each in FORMATS if each.opening.match(stream.head)]
    named = [each for each in FORMATS if each.text and stream.suffix in each.suffixes]
    return named[0] if named and looks[0].text else looks[0]
