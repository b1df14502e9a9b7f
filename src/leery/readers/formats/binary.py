"""Parquet and NumPy's files. Nothing here unpickles."""

import io
import zipfile
from collections.abc import Iterator
from tokenize import TokenError
from typing import Any

import numpy as np
import polars as pl

from leery.errors import InputError
from leery.predictions.saving import METADATA_KEY, Header
from leery.readers import limits
from leery.readers.formats import objects
from leery.readers.formats.stores import scanning
from leery.readers.formats.stream import Needs, Stream
from leery.readers.formats.table import Anchor, Table

_BATCH_ROWS = 1 << 14


def parquet_tables(stream: Stream) -> Iterator[Table]:
    if stream.stored:
        source = scanning(str(stream.stored), stream.stored.store)
    else:
        source = scanning(stream.everything() if stream.path is None else stream.path.resolve(), None)
    scan = pl.scan_parquet(**source, glob=False, hive_partitioning=False)
    noted = pl.read_parquet_metadata(**source).get(METADATA_KEY)
    header = None if noted is None else Header.parse(noted)
    row = stream.rows = stream.wanted_from.row
    for frame in in_pieces(scan.slice(row), stream.needs):
        stream.anchor = Anchor(row) if row == stream.rows else stream.anchor  # unless rows were split in several
        yield Table.of(frame, header=header)
        row += frame.height


def in_pieces(scan: pl.LazyFrame, needs: Needs) -> Iterator[pl.DataFrame]:
    """Only the columns that are wanted by then, and only the row groups that may have some of the span.

    Each look at a scan decodes a whole page of every column, so pieces are put together from the batches of one look.
    """
    scan = scan.select(pl.selectors.by_name(list(filter(needs.wants, scan.collect_schema()))))
    held, step, done = pl.DataFrame(schema=scan.collect_schema()), _BATCH_ROWS, 0
    if needs.span or any(dtype.is_nested() for dtype in held.dtypes):
        sample = scan.head(16).collect()
        scan = _in_span(scan, sample, needs)
        step = min(step, needs.pace.rows_in_a_piece(sample.height, sample.estimated_size()))
    for batch in scan.collect_batches(chunk_size=step):
        held = held.vstack(batch) if held.height else batch
        rows = needs.pace.rows_in_a_piece(held.height, held.estimated_size())
        while held.height >= rows:
            yield held.head(rows)
            held, done = held.slice(rows), done + rows
            if not all(map(needs.wants, held.columns)):
                yield from filter(len, in_pieces(scan.slice(done), needs))
                return
    if held.height or not done:
        yield held


def _in_span(scan: pl.LazyFrame, sample: pl.DataFrame, needs: Needs) -> pl.LazyFrame:
    time = needs.column_for(Table.of(sample), "time") if needs.span and sample.height else None
    if time in sample.columns and sample.schema[time] in (pl.Date, pl.Datetime):
        column, (since, after) = pl.selectors.by_name(time).as_expr(), needs.span.days
        low, high = (pl.lit(day).cast(sample.schema[time]) for day in (since, after))
        scan = scan.filter(column >= low) if since else scan
        scan = scan.filter(column < high) if after else scan
    return scan


def npy_tables(stream: Stream) -> Iterator[Table]:
    """A file on disk is mapped anew for each piece, so that the pages which have been read are let go."""
    array = _loaded(stream.path, "r") if stream.path else _loaded(io.BytesIO(stream.everything()))
    if array.ndim == 0 or array.size == 0:
        return
    limits.check_classes(array.size // len(array))
    step, stream.rows = stream.needs.pace.rows_in_a_piece(len(array), array.nbytes), stream.wanted_from.row
    for start in range(stream.rows, len(array), step):
        stream.anchor, whole = Anchor(start), _loaded(stream.path, "r") if stream.path else array
        yield objects.array_table(np.array(whole[start : start + step]))


def npz_tables(stream: Stream) -> Iterator[Table]:
    with zipfile.ZipFile(stream.path or io.BytesIO(stream.everything())) as archive:
        members = archive.infolist()
        if not all(member.filename.endswith(".npy") for member in members):
            raise InputError("it is a zip archive but no .npz file; save it as Parquet or CSV, or with numpy.savez")
        limits.check_unpacked(sum(m.file_size for m in members), sum(m.compress_size for m in members))
        yield objects.columns_table({each.filename[:-4]: _loaded(archive.open(each)) for each in members})


def _loaded(source: Any, mmap_mode: Any = None) -> Any:
    try:
        return np.load(source, mmap_mode, allow_pickle=False)
    except (ValueError, SyntaxError, TokenError, MemoryError) as error:
        raise InputError(
            f"it is damaged, or holds pickled objects, which leery never loads ({error}); save it again, with any "
            "text as array.astype(str)"
        ) from None
