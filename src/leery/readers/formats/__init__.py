"""From the bytes of one file to tables. `FORMATS` lists the kinds of file that leery reads."""

import io
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from leery.errors import InputError, brief, located
from leery.readers.formats import binary, delimited, jsontext
from leery.readers.formats.stores import Stored
from leery.readers.formats.stream import Needs, Stream
from leery.readers.formats.table import START, Anchor, Table


class Damaged(InputError):
    """A file is not what its first bytes promise, perhaps because it is not yet all there."""


class Format(NamedTuple):
    """Binary formats are known by their first bytes alone. Text is known by its suffix, or else by its look."""

    suffixes: tuple[str, ...]
    opening: re.Pattern[bytes]
    tables: Callable[[Stream], Iterator[Table]]
    text: bool = False


FORMATS = (
    Format((".parquet", ".pq"), re.compile(b"PAR1"), binary.parquet_tables),
    Format((".npy",), re.compile(b"\x93NUMPY"), binary.npy_tables),
    Format((".npz",), re.compile(b"PK[\x03\x05]"), binary.npz_tables),
    Format((".json", ".jsonl", ".ndjson"), re.compile(rb'\s*[\[{]|.*\n\{"'), jsontext.json_tables, text=True),
    Format((".csv", ".tsv"), re.compile(b""), delimited.delimited_tables, text=True),
)
_DAMAGE = (
    EOFError,
    UnicodeError,
    zlib.error,
    zipfile.BadZipFile,
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
)


def file_tables(
    source: Any, name: str, needs: Needs, wanted_from: Anchor = START, stop: int = sys.maxsize
) -> Iterator[Table]:
    """The rows of a path, a stored file or an open binary file. None of the tables is empty."""
    path = source if isinstance(source, Path | Stored) else None
    with reading(name), path.open("rb", buffering=1 << 16) if path else nullcontext(source) as file:
        buffered = file if hasattr(file, "peek") else io.BufferedReader(io.BytesIO(file.read()))
        stream = Stream(buffered, path, needs, wanted_from, stop)
        looks = [each for each in FORMATS if each.opening.match(stream.head)]
        named = [each for each in FORMATS if each.text and stream.suffix in each.suffixes]
        for found in (named[0] if named and looks[0].text else looks[0]).tables(stream):
            if found.rows:
                table = needs.prepared(found)
                yield replace(table, file=name, start=stream.rows, anchor=stream.anchor)
                stream.rows += table.rows


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Whatever goes wrong with a file becomes an `InputError` that names it."""
    with located(name):
        try:
            yield
        except OSError as error:
            raise InputError(f"it cannot be read ({brief(error.strerror or error)}); check the file") from None
        except _DAMAGE as error:
            cause = str(error).partition("\n")[0]
            raise Damaged(f"it is damaged or cut short ({cause}); save it again") from None
