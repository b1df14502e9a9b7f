"""Parquet and NumPy files. Nothing here unpickles."""

import io
import math
import zipfile
from collections.abc import Iterator
from tokenize import TokenError
from typing import IO, Any

import numpy as np
import polars as pl
from numpy.lib import format as npy
from numpy.typing import NDArray

from leery.errors import InputError, located
from leery.predictions.saving import METADATA_KEY, Header
from leery.readers import limits, objects
from leery.readers.stream import Stream
from leery.readers.table import Table

_SAMPLE_ROWS = 16


def parquet_tables(stream: Stream) -> Iterator[Table]:
    source = stream.everything() if stream.path is None else stream.path.resolve()
    scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
    noted = pl.read_parquet_metadata(source).get(METADATA_KEY)
    header = None if noted is None else Header.parse(noted)
    sample = scan.head(_SAMPLE_ROWS).collect()
    rows = max(1, stream.pace.piece_bytes * sample.height // max(1, int(sample.estimated_size())))
    for frame in scan.collect_batches(chunk_size=rows):
        yield Table.of_frame(frame, header=header)


def npy_tables(stream: Stream) -> Iterator[Table]:
    return map(objects.array_table, _array_pieces(stream.file, stream.pace.piece_bytes))


def npz_tables(stream: Stream) -> Iterator[Table]:
    arrays = {}
    with zipfile.ZipFile(stream.path or io.BytesIO(stream.everything())) as archive:
        members = archive.infolist()
        if not all(member.filename.endswith(".npy") for member in members):
            raise InputError(
                "it is a zip archive but no .npz file; save the predictions as Parquet or CSV, or with numpy.savez"
            )
        limits.check_unpacked(sum(m.file_size for m in members), sum(m.compress_size for m in members))
        for member in members:
            name = member.filename.removesuffix(".npy")
            with located(f"array {name!r}"), archive.open(member) as file:
                shape, by_column, dtype = _array_header(file)
                arrays[name] = _next_array(file, shape, dtype, by_column=by_column)
    yield objects.columns_table(arrays)


def _array_pieces(file: IO[bytes], piece_bytes: int) -> Iterator[NDArray[Any]]:
    """A .npy file's rows, some at a time."""
    shape, by_column, dtype = _array_header(file)
    if by_column or not shape or 0 in shape:
        yield _next_array(file, shape, dtype, by_column=by_column)
        return
    step = max(1, piece_bytes // max(1, dtype.itemsize * math.prod(shape[1:])))
    for start in range(0, shape[0], step):
        yield _next_array(file, (min(step, shape[0] - start), *shape[1:]), dtype)


def _array_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    try:
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, by_column, dtype = read_header(file)
    except (ValueError, SyntaxError, TokenError) as error:
        raise InputError(f"it is a damaged .npy file ({error}); save it again") from None
    if dtype.hasobject:
        raise InputError(
            "it holds pickled objects, which leery never loads; save numbers, or text as array.astype(str)"
        )
    limits.check_classes(math.prod(shape[1:]))
    return shape, by_column, dtype


def _next_array(file: IO[bytes], shape: tuple[int, ...], dtype: Any, *, by_column: bool = False) -> NDArray[Any]:
    size = math.prod(shape) * dtype.itemsize
    data = bytearray()
    while len(data) < size:  # in steps, since a damaged header can promise any size
        chunk = file.read(min(size - len(data), 1 << 26))
        if not chunk:
            raise InputError("it ends before its last row; save it again")
        data += chunk
    array = np.ndarray(shape, dtype, data, order="F" if by_column else "C")
    return array.astype(dtype.newbyteorder("="), copy=False)
