"""Predictions as bytes, for a journal that takes one row at a time: a line of JSON, then the arrays' own bytes."""

import json
import math
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leery.errors import InputError
from leery.labels import Labels
from leery.labels.convert import to_ids
from leery.predictions.building import Built
from leery.predictions.columns import Columns
from leery.predictions.spec import Spec
from leery.storage import Format

FORMAT = Format("the packed rows")


def pack(spec: Spec, columns: Columns, skipped: NDArray[Any]) -> bytes:
    """Everything but the features, bit for bit."""
    arrays = {name: column for name, column in columns.present() if isinstance(column, np.ndarray)}
    arrays["skipped"] = skipped
    header: dict[str, Any] = {"format": FORMAT.version, "spec": {f.name: getattr(spec, f.name) for f in fields(spec)}}
    if columns.labels is not None:
        arrays["labels"], header["label_names"] = columns.labels.codes, columns.labels.names
    if columns.ids is not None:
        header["ids"] = columns.ids.to_list()
    header["arrays"] = {name: (array.dtype.str, array.shape) for name, array in arrays.items()}
    return b"".join([json.dumps(header).encode(), b"\n", *(array.tobytes() for array in arrays.values())])


def unpack(data: bytes) -> Built:
    """The inverse of `pack`."""
    line, _, body = data.partition(b"\n")
    try:
        header = json.loads(line)
        header = FORMAT.upgraded(header, header["format"])
        found: dict[str, Any] = {}
        start = 0
        for name, (dtype, shape) in header["arrays"].items():
            found[name] = np.frombuffer(body, dtype, math.prod(shape), start).reshape(shape).copy()
            start += found[name].nbytes
        if "labels" in found:
            found["labels"] = Labels(found["labels"], tuple(header["label_names"]))
        if "ids" in header:
            found["ids"] = to_ids(header["ids"])
        skipped = found.pop("skipped")
        return Built(Spec(**header["spec"] | {"classes": tuple(header["spec"]["classes"])}), Columns(**found), skipped)
    except InputError:
        raise
    except (ValueError, TypeError, KeyError):
        raise InputError("the packed rows are damaged") from None
