"""JSON and JSON Lines. A line holds one prediction, or a batch of them."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from leery.errors import InputError
from leery.readers.formats import objects, replies
from leery.readers.formats.stream import Stream, count_of
from leery.readers.formats.table import Table

_MANY_LINES = 200
_TELLING_LINES = 100
_NESTED_LIST = re.compile(rb"\[[^\[\]]*+\[")
_TOO_DEEP = "is nested too deeply to be predictions"


class _Line(NamedTuple):
    number: int
    value: Any
    fault: str | None


def json_tables(stream: Stream) -> Iterator[Table]:
    if _is_document(stream):
        yield _document_table(stream.everything())
        return
    first = 1
    for block in stream.blocks():
        rows = count_of(b"\n", block)
        if (frame := _parse_alike(block, rows)) is not None:
            yield Table.of(frame, lines=range(first, first + rows))
        else:
            lines = [_parse(text, number) for number, text in enumerate(block.split(b"\n"), first) if text.strip()]
            if lines and lines[-1].fault and stream.half_written(block):
                return
            yield from _tables(lines)
        first += rows


def _is_document(stream: Stream) -> bool:
    """Whether it is one value to be read whole, and not a value on each line."""
    opening, _, rest = (part.strip() for part in stream.head.lstrip().partition(b"\n"))
    if stream.suffix in (".jsonl", ".ndjson"):
        return opening == b"["
    if stream.suffix == ".json" and opening and not rest:
        return not (stream.pace.live and b"\n" in stream.head)
    unfinished = opening.startswith((b"[", b"{")) and opening.endswith((b"[", b"{", b","))
    return opening in (b"[", b"{") or (unfinished and (stream.suffix == ".json" or not stream.pace.live))


def _document_table(text: bytes) -> Table:
    try:
        return objects.table_of(json.loads(text))
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, character {error.colno}"
        raise InputError(f"{place} is not JSON ({error.msg}); mend it, or name JSON Lines .jsonl") from None
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise InputError(f"it {_TOO_DEEP}; give a list of rows") from None


def _parse_alike(block: bytes, rows: int) -> pl.DataFrame | None:
    """The quick way, for many records that are built alike. None if they are not, or if any is faulty.

    Polars takes the keys from the first lines and passes over any others in silence, so the keys are counted.
    """
    if rows < _MANY_LINES:
        return None
    opening = block[: block.index(b"\n")]
    first = _parse(opening, 0).value
    if not isinstance(first, dict) or objects.is_batch(first) or replies.rows_in(first) is not None:
        return None
    if any(key != key.strip() for key in first):
        return None
    keys, usual = _colons(block), _colons(opening)
    with suppress(pl.exceptions.PolarsError):
        if keys == rows * usual or count_of(b"{", block) == rows:  # nested records may each have keys of their own
            frame = pl.read_ndjson(block, infer_schema_length=_TELLING_LINES)
            unread = _unexplained(keys, block, frame) - rows * _unexplained(usual, opening, frame.head(1))
            if frame.height == rows and not unread:
                return frame
    with suppress(pl.exceptions.PolarsError):
        if count_of(b"{", block) == rows and not _NESTED_LIST.search(block):
            frame = pl.read_ndjson(block, infer_schema_length=None)
            return frame if frame.height == rows else None
    return None


def _colons(text: bytes) -> int:
    """Those that may end a key. In times and addresses they follow a digit or a letter."""
    array = np.frombuffer(text, np.uint8)
    return int(np.count_nonzero((array[1:] == ord(":")) & (array[:-1] <= ord('"'))))


def _unexplained(colons: int, text: bytes, frame: pl.DataFrame) -> int:
    """The colons that lead neither to one of the frame's values nor to a null."""
    left = colons - _fields_in(frame.to_struct())
    return left and left - text.count(b"null")


def _fields_in(column: pl.Series) -> int:
    if isinstance(column.dtype, pl.Struct):
        return sum(len(each) - each.null_count() + _fields_in(each) for each in column.drop_nulls().struct.unnest())
    return _fields_in(column.explode()) if isinstance(column.dtype, pl.List) and column.dtype.inner.is_nested() else 0


def _parse(text: bytes, number: int) -> _Line:
    try:
        return _Line(number, json.loads(text.decode()), None)
    except ValueError as error:
        fault = f"is not JSON ({getattr(error, 'msg', error)})"
    except RecursionError:
        fault = _TOO_DEEP
    return _Line(number, None, f"{fault}; mend or drop that row")


def _tables(lines: list[_Line]) -> Iterator[Table]:
    rows = [line._replace(value=row) for line in lines for row in replies.rows_in(line.value) or [line.value]]
    for batches, group in groupby(rows, key=lambda line: objects.is_batch(line.value)):
        run = list(group)
        if batches:
            for line in run:
                yield _batch_table(line)
        else:
            faults = {row: line.fault for row, line in enumerate(run) if line.fault}
            table = objects.rows_table([line.value for line in run])
            yield replace(table, faults=faults, lines=[line.number for line in run])


def _batch_table(line: _Line) -> Table:
    try:
        table = objects.table_of(line.value)
    except InputError as error:
        return Table({}, 1, faults={0: f"is a faulty batch: {error}"}, lines=[line.number])
    return replace(table, lines=[line.number] * table.rows)
