"""CSV and its kin, as programs and spreadsheets write them. Every cell is read as text."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from leery.readers import limits
from leery.readers.cells import is_number
from leery.readers.formats.dialect import Dialect, find_dialect, records_in
from leery.readers.formats.stream import Stream, count_of, warn_half_written
from leery.readers.formats.table import Table


def delimited_tables(stream: Stream) -> Iterator[Table]:
    dialect, held = None, b""
    for block, lines in stream.blocks():
        text, line = _last_lines(block, live=stream.live) if stream.ended else block, lines.start
        if dialect is None:
            if (dialect := find_dialect(text, last=stream.ended)) is None:
                stream.put_back(text)
                continue
            if stream.skip_ahead():
                continue
            text, line = text.split(b"\n", dialect.start)[-1], line + dialect.start
        table, held = _parse(text, dialect, line, last=stream.ended and not stream.live)
        stream.put_back(held)
        table = replace(table, decimal_comma=dialect.decimal_comma, doubtful_mark=dialect.doubtful_mark)
        yield replace(table, titled=dialect.titled, typed=False)
    if held:
        warn_half_written("the last row ends inside a quoted cell")


def _last_lines(text: bytes, *, live: bool) -> bytes:
    """What is left at the end of a file, which is all of one whose lines end as old Macs end them."""
    whole, end, rest = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n").rpartition(b"\n")
    if live and rest.strip():
        warn_half_written("the last line has no line end")
    return whole + end if live or not rest else whole + end + rest + b"\n"


def _parse(text: bytes, dialect: Dialect, line: int, *, last: bool) -> tuple[Table, bytes]:
    """The rows in some lines, and the lines to hold back because a quoted cell goes on past them."""
    if not text or text.isspace():
        return Table({}, 0), b""
    frame = _parse_clean(text, dialect)
    if frame is None:
        return _parse_each(text, dialect, line, last=last)
    one_line_each = frame.height == count_of(b"\n", text)
    return Table.of(frame, lines=range(line, line + frame.height) if one_line_each else None), b""


def _parse_clean(text: bytes, dialect: Dialect) -> pl.DataFrame | None:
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


def _parse_each(text: bytes, dialect: Dialect, line: int, *, last: bool) -> tuple[Table, bytes]:
    """Record by record, since Polars does not say which row it could not read."""
    width, held, written = len(dialect.names), b"", text.split(b"\n")[:-1]
    rows: list[list[str]] = []
    lines, faults = [], {}
    # A quotation mark that is still open when whole rows follow it was cut short, and is not waited for.
    cells = written[-1].decode(errors="replace").split(dialect.separator)
    moved_on = len(cells) == width and any(map(is_number, cells)) and b'"' not in written[-1]
    for record in records_in(written, dialect.separator):
        fault = record.fault
        if record.open_ended and not (last or moved_on) and len(text) < limits.LINE_BYTES // 2:
            held = b"\n".join([*written[record.start :], b""])
            break
        if not (fault or record.filled or written[record.start].startswith(b'""')):
            continue
        if not fault and not len(record.filled) <= width <= len(record.cells):
            fault = f"has {len(record.cells)} cells where {width} are expected; mend or drop that row"
        if fault:
            faults[len(rows)] = fault
        rows.append([""] * width if fault else record.cells[:width])
        lines.append(line + record.start)
    frame = pl.DataFrame(rows, schema=dict.fromkeys(dialect.names, pl.String), orient="row")
    return Table.of(frame.select(pl.all().replace("", None)), faults=faults, lines=lines), held
