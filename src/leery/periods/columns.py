"""Users' columns: one spelling for each value, and the rows that share it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from leery.errors import InputError, listing, warn
from leery.predictions import Predictions
from leery.stats.arrays import Ints

_THOUSANDS = r"^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$"
_TRUTH = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}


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


def as_numbers(column: pl.Series) -> pl.Series:
    """Null where a value is no number.

    >>> as_numbers(pl.Series(["1,200.5", " 7", "1,2", "error", "-inf"])).to_list()
    [1200.5, 7.0, None, None, -inf]
    """
    if not column.dtype.is_numeric():
        text = column.cast(pl.String).str.strip_chars()
        column = text.str.replace_all(",", "", literal=True).zip_with(text.str.contains(_THOUSANDS), text)
    return column.cast(pl.Float64, strict=False)


def spelt_like(column: pl.Series, reference: pl.Series) -> pl.Series:
    """With true and false, or 1 and 0, as the reference writes them.

    >>> spelt_like(pl.Series([1.0, 0.0, 2.0]), pl.Series([True])).to_list()
    ['true', 'false', '2']
    """
    if column.dtype == reference.dtype or column.dtype.is_nested():
        return column
    if reference.dtype == pl.Boolean:
        spelling = {text: str(truth).lower() for text, truth in _TRUTH.items()}
    elif reference.dtype.is_numeric() and not column.dtype.is_numeric():
        spelling = {text: str(int(truth)) for text, truth in _TRUTH.items()}
    else:
        return column
    text = as_text(column)
    return text.str.to_lowercase().replace_strict(spelling, default=text)


def with_spelling(rows: Predictions, reference: pl.DataFrame) -> Predictions:
    """With features spelt as the reference's are."""
    if rows.features is None or rows.features.schema == reference.schema:
        return rows
    shared = [spelt_like(each, reference[each.name]) for each in rows.features if each.name in reference]
    return rows.with_columns(features=rows.features.with_columns(shared))


def shared_features(reference: Predictions, rows: Predictions, ignored: Sequence[str]) -> list[str]:
    ours, theirs = ([] if each.features is None else each.features.columns for each in (reference, rows))
    if unknown := [name for name in ignored if name not in ours + theirs]:
        raise InputError(f"ignore names {listing(unknown)}, which is no feature; there are {listing(ours) or 'none'}")
    if lost := [name for name in ours if name not in theirs and name not in ignored]:
        warn(f"the log lacks the reference's features {listing(lost)}, so their movement is not measured")
    return [name for name in ours if name in theirs and name not in ignored]


def commonest(counted: Mapping[str, int]) -> list[tuple[str, int]]:
    """Ties go by the alphabet, so that it does not matter which came first."""
    return sorted(counted.items(), key=lambda each: (-each[1], each[0]))


def groups(keys: pl.Series) -> Iterator[tuple[Any, Ints]]:
    """Each key with the positions that have it, in order of first appearance."""
    if keys.dtype.is_integer() and not keys.has_nulls() and keys.min() == keys.max() is not None:  # as is usual
        yield keys[0], np.arange(len(keys))
        return
    grouped = keys.alias("key").to_frame().with_row_index("at").group_by("key", maintain_order=True).agg("at")
    for key, positions in zip(grouped["key"], grouped["at"], strict=True):
        yield key, positions.to_numpy()
