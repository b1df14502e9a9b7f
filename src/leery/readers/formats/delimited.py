"""CSV and its kin, as programs and spreadsheets write them. Every cell is read as text."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import polars as pl

from leery.errors import InputError
from leery.predictions.checks import in_unit_range
from leery.predictions.classes import is_integer, name_of
from leery.readers import limits
from leery.readers.cells import MISSING, is_number, numbers
from leery.readers.formats.stream import Stream, count_of, warn_half_written
from leery.readers.formats.table import Table, column_names
from leery.readers.keywords import families, role_of

_SEPARATORS = "\t;|, "  # of two that fit equally well, the earlier wins
_SAMPLE_ROWS = 50
_BLANK_LINES = 10_000
_QUOTED = r'(?:[^"]++|"")*+'
_LINE_END = r"(?:\r\n?|\n|\Z)"
_NOT_UTF8 = "is not UTF-8 text; save the file as UTF-8"
_OPEN_QUOTE = "has a quotation mark that is not closed properly; mend or drop that row"


class _Record(NamedTuple):
    """The cells of text[start:stop], or what is wrong with them. If `open_ended`, a quoted cell may yet be closed."""

    start: int
    stop: int
    line: int
    cells: list[str]
    fault: str | None = None
    open_ended: bool = False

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
    start: int


def delimited_tables(stream: Stream) -> Iterator[Table]:
    dialect, held, line = None, b"", 1
    for block, last in _with_end(stream):
        text = held + block
        if dialect is None:
            if (dialect := _find_dialect(text, last=last)) is None:
                held = text
                continue
            text, line = text[dialect.start :], line + len(text[: dialect.start].splitlines())
        table, held = _parse(text, dialect, line, last=last and not stream.pace.live)
        line += count_of(b"\n", text) - held.count(b"\n")
        yield replace(table, titled=dialect.titled, typed=False)
    if dialect and held:
        warn_half_written("the last row ends inside a quoted cell")


def _with_end(stream: Stream) -> Iterator[tuple[bytes, bool]]:
    """Each block, with whether it is the last. A last line without an end goes with the last block."""
    for block in stream.blocks():
        if block.endswith(b"\n"):
            yield block, False
        elif not stream.half_written(block):
            yield block + b"\n", True
            return
    yield b"", True


def _find_dialect(text: bytes, *, last: bool) -> _Dialect | None:
    """The separator and the header. None if the rows have yet to begin."""
    opening = text[:1000].partition(b"\n")[0]
    if b"\0" in opening or opening.decode(errors="replace").startswith("\ufffd"):
        raise InputError("it is neither UTF-8 text, Parquet, .npy nor .npz; save it as one of them")
    samples = {separator: _sample(text, separator) for separator in _SEPARATORS}
    separator = max(samples, key=lambda separator: _fit(samples[separator], separator))
    if not _fit(samples[separator], separator):
        separator = ","
    records = samples[separator]
    if not records and count_of(b"\n", text) > _BLANK_LINES:
        raise InputError(f"it begins with over {_BLANK_LINES:,} blank lines, which is the limit; remove them")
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
    if not titled and at and 2 * len(above.filled) >= width and not text.startswith(b"#", above.start):
        first, titled = above, True  # decimal commas may have cut its rows' cells in two; the rows will say so
    if titled:
        titles = [first.filled[0].removeprefix("# "), *first.filled[1:]] if first.filled else []
        return _Dialect(separator, column_names(titles), True, first.stop)
    return _Dialect(separator, column_names(range(len(first.filled))), False, first.start)


def _sample(text: bytes, separator: str) -> list[_Record]:
    """The first records that are not blank."""
    records = islice(_records(text, separator), _BLANK_LINES)
    wanted = (record for record in records if record.fault or record.filled)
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

    >>> [_is_header(cells, [["0.2", "0.8"]]) for cells in (["a", "b"], ["0", "1"], ["1.1", "1.10"], ["0.3", "0.7"])]
    [True, True, True, False]
    """
    numerals = [cell.strip() for cell in cells if is_number(cell)]
    names = [name_of(numeral) for numeral in numerals]
    if not all(map(is_integer, names)):
        return _names_decimal_classes(cells, below)
    if len(numerals) < len(cells):
        return True
    if len(set(names)) < len(names):
        return False
    if len(names) > 2 and names == [str(position) for position in range(len(names))]:
        return True
    whole_below = [is_integer(cell.strip()) for row in below for cell in row]
    could_be_probs = set(names) <= {"0", "1"}
    return all(map(is_integer, numerals)) and not (any(whole_below) if could_be_probs else below and all(whole_below))


def _names_decimal_classes(cells: list[str], below: list[list[str]]) -> bool:
    """Whether a row such as label,1.1,1.10 is unlike the rows below it, and so no row of scores."""
    columns = [[row[at] for row in below if at < len(row)] for at in range(len(cells))]
    for word, column in zip(map(str.strip, cells), columns, strict=True):
        over_numbers = word.isalpha() and word not in (*MISSING, "inf") and column and all(map(is_number, column))
        if over_numbers or (role_of(word) and word not in column and len(word) > 1):
            return True
    values = numbers([cell for column in columns for cell in column])
    return len(cells) > 1 and bool(below) and bool((numbers(cells) > 1).sum() > 1 and in_unit_range(values).all())


def _parse(text: bytes, dialect: _Dialect, line: int, *, last: bool) -> tuple[Table, bytes]:
    """The rows in some lines, and the lines to hold back because a quoted cell goes on past them."""
    if not text or text.isspace():
        return Table(pl.DataFrame(), 0), b""
    frame = _parse_clean(text, dialect)
    if frame is None:
        return _parse_each(text, dialect, line, last=last)
    one_line_each = frame.height == count_of(b"\n", text)
    return Table(frame, frame.height, lines=range(line, line + frame.height) if one_line_each else None), b""


def _parse_clean(text: bytes, dialect: _Dialect) -> pl.DataFrame | None:
    """The quick way, for lines that all have the right number of cells. None if some may not."""
    separator = dialect.separator.encode()
    if b'"' in text and (count_of(b'"', text) % 2 or separator + b' "' in text):
        return None
    schema = dict.fromkeys(dialect.names, pl.String)
    try:
        frame = pl.read_csv(text, has_header=False, separator=dialect.separator, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    final = frame.to_series(-1)
    if final.null_count() or (final.str.strip_chars() == "").any():  # as a blank row or a short one would have
        full = b'"' not in text and count_of(separator, text) == frame.height * (frame.width - 1)
        if not full or (frame.to_series(0).fill_null("").str.strip_chars() == "").any():
            return None
    return frame


def _parse_each(text: bytes, dialect: _Dialect, line: int, *, last: bool) -> tuple[Table, bytes]:
    """Record by record, since Polars does not say which row it could not read."""
    width, held = len(dialect.names), b""
    rows: list[list[str]] = []
    lines, faults = [], {}
    # A quotation mark that is still open when whole rows follow it was cut short, and is not waited for.
    final = text[text.rfind(b"\n", 0, -1) + 1 :].decode(errors="replace")
    cells = final.split(dialect.separator)
    moved_on = len(cells) == width and any(map(is_number, cells)) and '"' not in final
    for record in _records(text, dialect.separator):
        fault = record.fault
        if record.open_ended and not (last or moved_on) and len(text) - record.start < limits.LINE_BYTES:
            held = text[record.start :]
            break
        if not (fault or record.filled or text.startswith(b'""', record.start)):
            continue
        if not fault and not len(record.filled) <= width <= len(record.cells):
            fault = f"has {len(record.cells)} cells where {width} are expected; mend or drop that row"
        if fault:
            faults[len(rows)] = fault
        rows.append([""] * width if fault else record.cells[:width])
        lines.append(line + record.line)
    frame = pl.DataFrame(rows, schema=dict.fromkeys(dialect.names, pl.String), orient="row")
    return Table(frame.select(pl.all().replace("", None)), len(rows), faults=faults, lines=lines), held


def _records(text: bytes, separator: str) -> Iterator[_Record]:
    """Split text into cells. A faulty record costs one line, however many its quotation mark swallowed."""
    cell = rf' *+(?:"({_QUOTED})" *?|(?!")([^{separator}\r\n]*+))'
    before = f"(?:{cell}[{separator}])*"
    whole, open_ended = (re.compile(f"{before}{end}".encode()) for end in (cell + _LINE_END, rf' *"{_QUOTED}\Z'))
    each_cell = re.compile(f"{cell}[{separator}]")
    start = line = 0
    while start < len(text):
        match = whole.match(text, start)
        stop = (match or re.compile(_LINE_END.encode()).search(text, start)).end()  # type: ignore[union-attr]
        try:
            found = each_cell.findall(text[start:stop].decode().rstrip("\r\n") + separator)
            cells, fault = [plain or quoted.replace('""', '"') for quoted, plain in found], None
        except UnicodeDecodeError:
            cells, fault = [], _NOT_UTF8
        if match:
            yield _Record(start, stop, line, cells, fault)
        else:
            yield _Record(start, stop, line, [], _OPEN_QUOTE, bool(open_ended.match(text, start)))
        start, line = stop, line + max(1, text.count(b"\n", start, stop))
