"""CSV and its kin, as programs and spreadsheets write them. Every cell is read as text."""

import csv
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import polars as pl

from leery.errors import InputError
from leery.predictions.classes import is_integer, name_of
from leery.readers import limits
from leery.readers.cells import is_number
from leery.readers.keywords import families, role_of
from leery.readers.stream import Stream
from leery.readers.table import Table, column_names

_SEPARATORS = "\t;|, "  # of two that fit equally well, the earlier wins
_SAMPLE_ROWS = 50
_SAMPLE_LINES = 10_000
_NOT_UTF8 = "is not UTF-8 text; save the file as UTF-8"
_OPEN_QUOTE = "has a quotation mark that is not closed properly; mend or drop that row"


class _Record(NamedTuple):
    """The cells of lines[start:stop], or what is wrong with them."""

    start: int
    stop: int
    cells: list[str]
    fault: str | None = None

    @property
    def filled(self) -> list[str]:
        """The cells, less any blank ones at the end."""
        count = len(self.cells)
        while count and not self.cells[count - 1].strip():
            count -= 1
        return self.cells[:count]


@dataclass(frozen=True)
class _Dialect:
    separator: str
    names: list[str]
    titled: bool
    lines_above: int


def delimited_tables(stream: Stream) -> Iterator[Table]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
    dialect, held, line = None, b"", 1
    for block, last in _with_end(stream):
        text = held + block
        if text.isspace():
            line += text.count(b"\n")
            continue
        if dialect is None:
            lines = text.splitlines(keepends=True)
            dialect = _find_dialect(lines[:_SAMPLE_LINES], last=last or len(lines) > _SAMPLE_LINES)
            if dialect is None and len(lines) > _SAMPLE_LINES:
                raise InputError(f"it begins with over {_SAMPLE_LINES:,} blank lines, which is the limit; remove them")
            if dialect is None:
                held = text
                continue
            text, line = b"".join(lines[dialect.lines_above :]), line + dialect.lines_above
        table, held = _parse(text, dialect, line, last=last)
        line += text.count(b"\n") - held.count(b"\n")
        yield replace(table, titled=dialect.titled)


def _with_end(stream: Stream) -> Iterator[tuple[bytes, bool]]:
    """Each block, with whether it is the last. A last line without an end goes with the last block."""
    for block in stream.blocks():
        if block.endswith(b"\n"):
            yield block, False
        elif not stream.half_written(block):
            yield block + b"\n", True
            return
    yield b"", True


def _find_dialect(lines: list[bytes], *, last: bool) -> _Dialect | None:
    """The separator and the header. None if the rows have yet to begin."""
    if lines and (b"\0" in lines[0] or lines[0].decode(errors="replace").startswith("\ufffd")):
        raise InputError("it is neither UTF-8 text, Parquet, .npy nor .npz; save it as one of them")
    samples = {separator: _sample(lines, separator) for separator in _SEPARATORS}
    separator = max(samples, key=lambda separator: _fit(samples[separator], separator))
    if not _fit(samples[separator], separator):
        separator = ","
    records = samples[separator]
    if not records:
        return None

    width = _usual_width(records)
    at = next(i for i, record in enumerate(records) if len(record.filled) >= width)
    if at + 1 < len(records) and _has_keywords(records[at + 1]) and not _has_keywords(records[at]):
        at += 1  # a title with as many commas as the header
    first, below = records[at], [record.filled for record in records[at + 1 :]]
    if first.fault == _NOT_UTF8 or any(record.fault == _NOT_UTF8 for record in records[:at]):
        raise InputError(f"the top of the file {_NOT_UTF8}")
    titled = _is_header(first.filled, below)
    body = below if titled else [first.filled]
    begun = any(is_number(cell) or cell.startswith(("[", "{")) for cells in body for cell in cells)
    if not (begun or last or len(records) == _SAMPLE_ROWS):
        return None
    above = records[at - 1]
    if not titled and at and 2 * len(above.filled) >= width and not lines[above.start].startswith(b"#"):
        first, titled = above, True  # decimal commas may have cut its rows' cells in two; the rows will say so
    if titled:
        titles = [first.filled[0].removeprefix("# "), *first.filled[1:]] if first.filled else []
        return _Dialect(separator, column_names(titles), True, first.stop)
    return _Dialect(separator, column_names(range(len(first.filled))), False, first.start)


def _sample(lines: list[bytes], separator: str) -> list[_Record]:
    """The first records that are not blank."""
    wanted = (record for record in _records(lines, separator) if record.fault or record.filled)
    return list(islice(wanted, _SAMPLE_ROWS))


def _fit(records: list[_Record], separator: str) -> float:
    """The share of records that this separator cuts into the usual number of cells, if that is several."""
    widths = Counter(len(record.cells) for record in records)
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    if width < 2 or (separator == " " and not all(map(is_number, records[-1].filled))):
        return 0
    return widths[width] / len(records)


def _usual_width(records: list[_Record]) -> int:
    widths = Counter(len(record.filled) for record in records)
    return max(widths, key=lambda width: (width > 0, widths[width], width))


def _has_keywords(record: _Record) -> bool:
    wordy = not any(map(is_number, record.cells))
    return wordy and (any(map(role_of, record.cells)) or bool(families(record.cells)))


def _is_header(cells: list[str], below: list[list[str]]) -> bool:
    """Whether a first row names the columns. pandas names them 0, 1, 2 when it knows no better.

    >>> [_is_header(cells, [["0.2", "0.8"]]) for cells in (["a", "b"], ["0", "1"], ["0.0", "1.0"], ["0.3", "0.7"])]
    [True, True, False, False]
    """
    numbers = [cell.strip() for cell in cells if is_number(cell)]
    if not all(is_integer(name_of(number)) for number in numbers):
        return False
    if len(numbers) < len(cells):
        return True
    names = [name_of(number) for number in numbers]
    if len(set(names)) < len(names):
        return False
    if len(names) > 2 and names == [str(position) for position in range(len(names))]:
        return True
    whole_below = [is_integer(cell.strip()) for row in below for cell in row]
    could_be_probs = set(names) <= {"0", "1"}
    return all(map(is_integer, numbers)) and not (any(whole_below) if could_be_probs else below and all(whole_below))


def _parse(text: bytes, dialect: _Dialect, line: int, *, last: bool) -> tuple[Table, bytes]:
    """The rows in some lines, and the lines to hold back because a quoted cell goes on past them."""
    if not text or text.isspace():
        return Table({}, 0), b""
    frame = _parse_clean(text, dialect)
    if frame is None:
        return _parse_each(text, dialect, line, last=last)
    one_line_each = frame.height == text.count(b"\n")
    return Table.of_frame(frame, lines=range(line, line + frame.height) if one_line_each else None), b""


def _parse_clean(text: bytes, dialect: _Dialect) -> pl.DataFrame | None:
    """The quick way, for lines that all have the right number of cells. None if some may not."""
    separator = dialect.separator.encode()
    if b'"' in text and (text.count(b'"') % 2 or separator + b' "' in text):
        return None
    schema = dict.fromkeys(dialect.names, pl.String)
    try:
        frame = pl.read_csv(text, has_header=False, separator=dialect.separator, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    final = frame.to_series(-1)
    if final.null_count() or (final.str.strip_chars() == "").any():  # as a blank row or a short one would have
        full = b'"' not in text and text.count(separator) == frame.height * (frame.width - 1)
        if not full or (frame.to_series(0).fill_null("").str.strip_chars() == "").any():
            return None
    return frame


def _parse_each(text: bytes, dialect: _Dialect, line: int, *, last: bool) -> tuple[Table, bytes]:
    lines, width = text.splitlines(keepends=True), len(dialect.names)
    rows: list[list[str]] = []
    numbers, faults, held = [], {}, b""
    # A quotation mark that is still open when whole rows follow it was cut short, and is not waited for.
    final = lines[-1].decode(errors="replace").split(dialect.separator)
    moved_on = len(final) == width and any(map(is_number, final)) and b'"' not in lines[-1]
    for record in _records(lines, dialect.separator, wait=not (last or moved_on)):
        fault = record.fault
        if record.stop > len(lines):
            held = b"".join(lines[record.start :])
            break
        if not (fault or record.filled or lines[record.start].startswith(b'""')):
            continue
        if not fault and not len(record.filled) <= width <= len(record.cells):
            fault = f"has {len(record.cells)} cells where {width} are expected; mend or drop that row"
        if fault:
            faults[len(rows)] = fault
        rows.append([""] * width if fault else record.cells[:width])
        numbers.append(line + record.start)
    frame = pl.DataFrame(rows, schema=dict.fromkeys(dialect.names, pl.String), orient="row")
    return Table.of_frame(frame.select(pl.all().replace("", None)), faults=faults, lines=numbers), held


def _records(lines: list[bytes], separator: str, *, wait: bool = False) -> Iterator[_Record]:
    """Split lines into cells. A faulty record costs one line, however many its quotation mark swallowed.

    With `wait`, a quoted cell that may yet be closed ends in a record that stops past the last line.
    """
    start = 0
    while start < len(lines):
        most = min(len(lines), start + limits.LINES_IN_A_CELL)
        text = (lines[i].decode() for i in range(start, most))
        reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            cells = next(reader)
            record = _Record(start, start + reader.line_num, cells)
        except UnicodeDecodeError:
            record = _Record(start, start + 1, [], _NOT_UTF8)
        except csv.Error as error:
            unfinished = wait and most == len(lines) and "end of data" in str(error)
            record = _Record(start, len(lines) + 1 if unfinished else start + 1, [], _OPEN_QUOTE)
        yield record
        start = record.stop
