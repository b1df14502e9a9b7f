"""Parquet files."""

from collections.abc import Iterator

import polars as pl

from leery.predictions.saving import METADATA_KEY, Header
from leery.readers.formats.stream import Stream
from leery.readers.formats.table import Table

_SAMPLE_ROWS = 16


def parquet_tables(stream: Stream) -> Iterator[Table]:
    """The first table has every column, and the rest only those that are then wanted."""
    source = stream.everything() if stream.path is None else stream.path.resolve()
    scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
    noted = pl.read_parquet_metadata(source).get(METADATA_KEY)
    header = None if noted is None else Header.parse(noted)

    def rows_in_a_piece(sample: pl.DataFrame) -> int:
        return max(1, stream.pace.piece_bytes * sample.height // max(1, int(sample.estimated_size())))

    rows = rows_in_a_piece(scan.head(_SAMPLE_ROWS).collect())
    first = scan.head(rows).collect()
    yield Table.of(first, header=header)
    if first.height == rows:
        names = [name for name in first.columns if stream.wants(name)]
        rest = scan.select(pl.selectors.by_name(names)).slice(rows)
        for frame in rest.collect_batches(chunk_size=rows_in_a_piece(first[names])):
            yield Table.of(frame, header=header)
