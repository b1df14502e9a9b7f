"""Users' columns as keys: one spelling for each value, and the rows that share it."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from leery.errors import InputError, listing
from leery.predictions import Predictions
from leery.stats.arrays import Ints


def column_of(rows: Predictions, name: str, option: str) -> pl.Series:
    """The feature that an option names."""
    if rows.features is None:
        raise InputError(f"{option} names the column {name!r}, but the log has no features; read it with features=True")
    if name not in rows.features.columns:
        raise InputError(f"{option} names {name!r}, which the log lacks; it has {listing(rows.features.columns)}")
    column = rows.features[name]
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration, pl.Object):
        raise InputError(f"{option} names {name!r}, of type {column.dtype}; choose a column of text, numbers or dates")
    return column


def as_text(column: pl.Series) -> pl.Series:
    """Values spelt alike whichever type a file gave them. Empty text and NaN are missing.

    >>> as_text(pl.Series([7.0, 7.5, float("nan")])).to_list(), as_text(pl.Series(["007", ""])).to_list()
    (['7', '7.5', None], ['007', None])
    """
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    text = column.cast(pl.String)
    return text.replace("", None) if (text == "").any() else text


def groups(keys: pl.Series) -> Iterator[tuple[Any, Ints]]:
    """Each key with the positions that have it, in order of first appearance."""
    grouped = keys.alias("key").to_frame().with_row_index("at").group_by("key", maintain_order=True).agg("at")
    for key, positions in zip(grouped["key"], grouped["at"], strict=True):
        yield key, positions.to_numpy()
