"""NumPy's files. Nothing here unpickles."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from tokenize import TokenError

import numpy as np

from leery.errors import InputError
from leery.readers import limits
from leery.readers.formats import objects
from leery.readers.formats.stream import Stream
from leery.readers.formats.table import Anchor, Table


def npy_tables(stream: Stream) -> Iterator[Table]:
    """A file on disk is mapped anew for each piece, so that the pages which have been read are let go."""
    mapped = partial(np.load, mmap_mode="r", allow_pickle=False)
    with _loading():
        array = mapped(stream.path) if stream.path else np.load(io.BytesIO(stream.everything()), allow_pickle=False)
    if array.ndim == 0 or array.size == 0:
        return
    limits.check_classes(array.size // len(array))
    step = max(1, stream.pace.piece_bytes * len(array) // max(1, array.nbytes))
    stream.rows = stream.wanted_from.row
    for start in range(stream.rows, len(array), step):
        stream.anchor = Anchor(start)
        whole = mapped(stream.path) if stream.path else array
        yield objects.array_table(np.array(whole[start : start + step]))


def npz_tables(stream: Stream) -> Iterator[Table]:
    source = stream.path or io.BytesIO(stream.everything())
    with zipfile.ZipFile(source) as archive:
        members = archive.infolist()
        if not all(member.filename.endswith(".npy") for member in members):
            raise InputError(
                "it is a zip archive but no .npz file; save the predictions as Parquet or CSV, or with numpy.savez"
            )
        limits.check_unpacked(sum(m.file_size for m in members), sum(m.compress_size for m in members))
        with _loading():
            arrays = {m.filename[:-4]: np.lib.format.read_array(archive.open(m), allow_pickle=False) for m in members}
    yield objects.columns_table(arrays)


@contextmanager
def _loading() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, SyntaxError, TokenError, MemoryError) as error:
        raise InputError(
            f"it is damaged, or holds pickled objects, which leery never loads ({error}); save it again, with any "
            "text as array.astype(str)"
        ) from None
