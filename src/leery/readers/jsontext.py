"""JSON and JSON Lines. A line holds one prediction, or a batch of them."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import polars as pl

from leery.errors import InputError
from leery.readers import objects
from leery.readers.stream import Stream
from leery.readers.table import Table

_MANY_LINES = 1000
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
        if (frame := _parse_alike(block)) is not None:
            yield Table.of_frame(frame, lines=range(first, first + frame.height), same_columns=False)
        else:
            lines = [_parse(text, number) for number, text in enumerate(block.split(b"\n"), first) if text.strip()]
            if lines and lines[-1].fault and stream.half_written(block):
                return
            yield from _tables(lines)
        first += block.count(b"\n")


def _is_document(stream: Stream) -> bool:
    """Whether it is one value to be read whole, and not a value on each line."""
    opening, _, rest = (part.strip() for part in stream.head.lstrip().partition(b"\n"))
    if stream.suffix in (".jsonl", ".ndjson"):
        return opening == b"["
    if stream.suffix == ".json" and not rest:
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


def _parse_alike(block: bytes) -> pl.DataFrame | None:
    """The quick way, for many flat records with the same keys. None if they are not, or if any is faulty."""
    rows = block.count(b"\n")
    if rows < _MANY_LINES or block.count(b"{") != rows or _NESTED_LIST.search(block):
        return None
    first = _parse(block[: block.index(b"\n")], 0).value
    last = _parse(block[block.rindex(b"\n", 0, -1) :], 0).value
    if not (isinstance(first, dict) and isinstance(last, dict)) or first.keys() != last.keys():
        return None
    if objects.is_batch(first) or any(key != key.strip() for key in first):
        return None
    try:
        frame = pl.read_ndjson(block, infer_schema_length=None)
    except pl.exceptions.PolarsError:
        return None
    return frame if frame.height == rows else None


def _parse(text: bytes, number: int) -> _Line:
    try:
        return _Line(number, json.loads(text.decode()), None)
    except ValueError as error:
        fault = f"is not JSON ({getattr(error, 'msg', error)})"
    except RecursionError:
        fault = _TOO_DEEP
    return _Line(number, None, f"{fault}; mend or drop that row")


def _tables(lines: list[_Line]) -> Iterator[Table]:
    for batches, group in groupby(lines, key=lambda line: objects.is_batch(line.value)):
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
