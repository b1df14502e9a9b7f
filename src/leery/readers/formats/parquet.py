"""Parquet files."""

from collections.abc import Callable, Iterator

import polars as pl

from leery.predictions.saving import METADATA_KEY, Header
from leery.readers.formats.stream import Pace, Stream
from leery.readers.formats.table import Anchor, Table

_SAMPLE_ROWS = 16


def parquet_tables(stream: Stream) -> Iterator[Table]:
    source = stream.everything() if stream.path is None else stream.path.resolve()
    scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
    noted = pl.read_parquet_metadata(source).get(METADATA_KEY)
    header = None if noted is None else Header.parse(noted)
    row = stream.rows = stream.wanted_from.row
    for frame in in_pieces(scan.slice(row), stream.pace, stream.wants):
        stream.anchor = Anchor(row) if row == stream.rows else stream.anchor  # unless rows were split in several
        yield Table.of(frame, header=header)
        row += frame.height


def in_pieces(scan: pl.LazyFrame, pace: Pace, wants: Callable[[str], bool]) -> Iterator[pl.DataFrame]:
    """The first frame has every column, and the rest only those that are then wanted."""

    def rows_in_a_piece(sample: pl.DataFrame) -> int:
        return max(1, pace.piece_bytes * sample.height // max(1, int(sample.estimated_size())))

    rows = rows_in_a_piece(scan.head(_SAMPLE_ROWS).collect())
    yield (first := scan.head(rows).collect())
    if first.height == rows:
        names = [name for name in first.columns if wants(name)]
        rest = scan.select(pl.selectors.by_name(names)).slice(rows)
        yield from rest.collect_batches(chunk_size=rows_in_a_piece(first[names]))
