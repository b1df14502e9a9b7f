"""What a model was given, which may ride along with its outputs: features and embeddings."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from leery.errors import InputError
from leery.labels.convert import to_array, to_floats
from leery.stats.arrays import Floats

if TYPE_CHECKING:
    import polars as pl


def to_embeddings(values: Any) -> Floats:
    """Rows × width in float32. A column of lists serves as well as a table."""
    array = to_array(values, "embeddings")
    if array.dtype == object and array.ndim == 1:
        array = to_array(array.tolist(), "embeddings")
    if array.ndim != 2 or array.shape[1] == 0:
        raise InputError(f"embeddings has shape {array.shape}; give one vector per row, as rows × width")
    with np.errstate(over="ignore"):
        return to_floats(array, "embeddings").astype(np.float32, copy=False)


def to_features(values: Any) -> "pl.DataFrame | None":
    """A Polars frame, from any data frame, a dictionary of columns, records or an array. None if it has no columns."""
    import polars as pl

    try:
        if isinstance(values, pl.DataFrame):
            frame = values
        elif isinstance(values, Mapping):
            frame = pl.DataFrame({str(name): column for name, column in values.items()}, strict=False)
        elif hasattr(values, "columns") or (isinstance(values, list) and values and isinstance(values[0], Mapping)):
            frame = pl.DataFrame(values, infer_schema_length=None)
        else:
            frame = pl.DataFrame(to_array(values, "features").copy(), orient="row")
    except (pl.exceptions.PolarsError, TypeError, ValueError, ImportError) as error:
        raise InputError(f"features is not a table ({error}); give a data frame with one row per prediction") from None
    if objects := [name for name, dtype in frame.schema.items() if dtype == pl.Object]:
        raise InputError(f"the feature {objects[0]!r} holds Python objects; give numbers, text or categories")
    return frame if frame.width else None
