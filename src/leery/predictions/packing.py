"""Predictions as bytes, for a journal that takes one row at a time: a line of JSON, then the arrays' own bytes.

An archive's zip file would cost more than all the rest of a one-row post.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from leery.errors import InputError
from leery.labels import Labels, Numbers
from leery.labels.convert import to_ids
from leery.predictions.building import Built
from leery.predictions.columns import Columns
from leery.predictions.spec import Spec
from leery.stats.arrays import Ints
from leery.storage import Format, codec

FORMAT = Format("the packed rows", 2, migrations={1: dict})  # version 2 may hold numbers, tags or features


@dataclass(frozen=True)
class _Header:
    """`arrays` has the type and the shape of each array that follows, in order."""

    format: int
    spec: Spec
    arrays: dict[str, tuple[str, tuple[int, ...]]]
    label_names: tuple[str, ...] = ()
    ids: list[int | str | None] | None = None


def pack(spec: Spec, columns: Columns, skipped: Ints) -> bytes:
    """Everything, bit for bit. Features are in Arrow's format."""
    labels, ids = columns.labels, None if columns.ids is None else columns.ids.to_list()
    arrays = {name: column for name, column in columns.present() if isinstance(column, np.ndarray)}
    arrays |= {"skipped": skipped} | ({} if labels is None else {"labels": labels.codes})
    if columns.features is not None:
        arrays["features"] = np.frombuffer(columns.features.write_ipc_stream(None).getvalue(), np.uint8)
    shapes = {name: (array.dtype.str, array.shape) for name, array in arrays.items()}
    header = _Header(FORMAT.version, spec, shapes, () if labels is None else labels.names, ids)
    return b"".join([codec.dumps(header), b"\n", *(array.tobytes() for array in arrays.values())])


def unpack(data: bytes) -> Built:
    """The inverse of `pack`."""
    line, _, body = data.partition(b"\n")
    try:
        fields = codec.loads(dict[str, Any], line)
        header = codec.from_plain(_Header, FORMAT.upgraded(fields, fields["format"]))
        if header.ids is not None or "features" in header.arrays:
            import polars as pl  # which a guard that serves can do without
        found: dict[str, Any] = {"ids": None if header.ids is None else to_ids(pl.Series(header.ids))}
        start = 0
        for name, (dtype, shape) in header.arrays.items():
            found[name] = np.frombuffer(body, dtype, math.prod(shape), start).reshape(shape).copy()
            start += found[name].nbytes
        if "labels" in found:
            found["labels"] = (Numbers if header.spec.kind == "values" else Labels)(found["labels"], header.label_names)
        if "features" in found:
            found["features"] = pl.read_ipc_stream(found["features"].tobytes())
        skipped = found.pop("skipped")
        return header.spec, Columns(**found), skipped
    except InputError:
        raise
    except (ValueError, TypeError, KeyError):
        raise InputError("the packed rows are damaged") from None
