"""JSON and JSON Lines. A line holds one prediction, or a batch of them."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl

from leery.errors import InputError
from leery.readers.formats import objects, replies
from leery.readers.formats.stream import Stream, warn_half_written
from leery.readers.formats.table import Table

_MANY_LINES = 200
_QUICK_DEPTH = 16  # Polars takes minutes over hundreds of levels
_NULL = re.compile(rb'":(?<!\\":) ?null')
_TOO_DEEP = "is nested too deeply to be predictions"


class _Line(NamedTuple):
    number: int
    value: Any
    fault: str | None


def json_tables(stream: Stream) -> Iterator[Table]:
    tagged = stream.needs.tagged
    if _is_document(stream):
        yield _document_table(stream.everything(), tagged)
        return
    stream.skip_ahead()
    for block, numbers in stream.blocks():
        if (
            len(numbers) >= _MANY_LINES
            and (frame := _parse_alike(block, tagged)) is not None
            and len(frame) == len(numbers)
        ):
            yield Table.of(frame, lines=numbers)
            continue
        written = enumerate(block.split(b"\n"), numbers.start)
        lines = [_parse(text, number) for number, text in written if text.strip()]
        if stream.ended and stream.live and lines and lines[0].fault:
            warn_half_written("the last line has no line end")
        else:
            yield from _tables(lines, tagged)


def _is_document(stream: Stream) -> bool:
    """Whether it is one value to be read whole, and not a value on each line."""
    opening, _, rest = (part.strip() for part in stream.head.lstrip().partition(b"\n"))
    if stream.suffix in (".jsonl", ".ndjson"):
        return opening == b"["
    if stream.suffix == ".json" and opening and not rest:
        return not (stream.live and b"\n" in stream.head)
    unfinished = opening.startswith((b"[", b"{")) and opening.endswith((b"[", b"{", b","))
    return opening in (b"[", b"{") or (unfinished and (stream.suffix == ".json" or not stream.live))


def _document_table(text: bytes, tagged: bool) -> Table:
    try:
        return objects.table_of(json.loads(text), tagged=tagged)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, character {error.colno}"
        raise InputError(f"{place} is not JSON ({error.msg}); mend it, or name JSON Lines .jsonl") from None
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise InputError(f"it {_TOO_DEEP}; give a list of rows") from None


def _parse_alike(block: bytes, tagged: bool) -> pl.DataFrame | None:
    """The quick way, for many records that are built alike. None if they are not, or if any is faulty.

    Polars takes the keys from the first lines and passes over any others in silence, so the values are counted.
    """
    first = _parse(block[: block.index(b"\n")], 0).value
    if not isinstance(first, dict) or objects.is_batch(first, tagged) or replies.rows_in(first) is not None:
        return None
    text = np.frombuffer(block, np.uint8)
    opens, closes = (np.flatnonzero(text | 32 == ord(brace)) for brace in "{}")  # and so [ and ] too
    if len(deep := opens[_QUICK_DEPTH:]) > len(closes) or (deep < closes[: len(deep)]).any():
        return None
    try:
        frame = pl.read_ndjson(block)
    except (pl.exceptions.PolarsError, ValueError):
        return None
    colons = np.flatnonzero(text == ord(":"))
    keys = np.count_nonzero((text[colons - 1] == ord('"')) & (text[colons - 2] != ord("\\")))
    unread = keys - sum(map(_values_in, frame))
    complete = not unread or unread == len(_NULL.findall(block))
    return frame if complete and all(name == name.strip() for name in frame.columns) else None


def _values_in(column: pl.Series) -> int:
    """How many of its cells are not null, with the fields of the records in them."""
    count = column.count()
    while isinstance(column.dtype, pl.List) and column.dtype.inner.is_nested():
        column = column.explode()
    return count + (sum(map(_values_in, column.struct.unnest())) if isinstance(column.dtype, pl.Struct) else 0)


def _parse(text: bytes, number: int) -> _Line:
    try:
        try:
            return _Line(number, msgspec.json.decode(text), None)
        except ValueError:  # Python writes NaN, which is no JSON
            return _Line(number, json.loads(text.decode()), None)
    except ValueError as error:
        fault = f"is not JSON ({getattr(error, 'msg', error)})"
    except RecursionError:
        fault = _TOO_DEEP
    return _Line(number, None, f"{fault}; mend or drop that row")


def _tables(lines: list[_Line], tagged: bool) -> Iterator[Table]:
    rows = [_Line(at, row, fault) for at, value, fault in lines for row in replies.rows_in(value) or [value]]
    for batches, group in groupby(rows, key=lambda line: objects.is_batch(line.value, tagged)):
        run = list(group)
        if batches:
            yield from map(_batch_table, run)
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
