"""A table's columns as features: how they are found, and what type each has."""

from collections.abc import Iterable
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from leery.readers import cells
from leery.readers.formats.table import Table
from leery.readers.keywords import keyword

FeatureType: TypeAlias = Literal["number", "boolean", "text", "other"]
_TRUTH = {"true": True, "false": False, "1": True, "0": False, "1.0": True, "0.0": False}
_NO_QUANTITY = r"^[-+]?0\d|^\d{19,}$"  # 007 is a code


def fields_of(table: Table) -> dict[str, pl.Series]:
    """Those of a record called features, where `Predictions.save` and many logs keep them."""
    if isinstance(table["features"].dtype, pl.Struct):
        return table["features"].struct.unnest().to_dict()
    paths = table.paths if "features" in table.names else ()
    return {path.removeprefix("features."): table[path] for path in paths if path.startswith("features.")}


def found_in(table: Table, names: Iterable[str]) -> dict[str, pl.Series]:
    """The column of each name, or else one that differs only in case and punctuation, if there is either."""
    fields, found = fields_of(table), {}
    alike = {keyword(name): name for name in reversed([*fields, *table.names])}
    for name in names:
        if (own := name if name in fields or table.has(name) else alike.get(keyword(name))) is not None:
            column = fields[own] if own in fields else table[own]
            found[name] = tidied(column, table) if column.dtype == pl.String and table.header is None else column
    return found


def type_of(column: pl.Series, *, typed: bool = True) -> FeatureType | None:
    """What a feature's values are, if there are any. Text from a format without types may all be numbers."""
    if column.null_count() == len(column):
        return None
    if column.dtype == pl.String and not typed:
        text = _given(column).drop_nulls()
        if not text.str.contains(_NO_QUANTITY).any() and not np.isnan(cells.numbers(text)).any():
            return "number"
        return "boolean" if text.str.to_lowercase().is_in(["true", "false"]).all() else "text"
    if column.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Object):
        return "text"
    return "number" if column.dtype.is_numeric() else "boolean" if column.dtype == pl.Boolean else "other"


def as_type(column: pl.Series, wanted: FeatureType | None) -> pl.Series:
    """If a value is of no such type the column stays text, and loses nothing."""
    if column.dtype != pl.Object and (wanted in (None, "other") or type_of(column) in (None, wanted)):
        return column.cast(pl.Null) if column.dtype == pl.String and wanted in ("number", "boolean") else column
    if wanted not in ("number", "boolean"):
        return cells.as_text(column)
    text = _given(cells.as_text(column))
    if wanted == "boolean":
        values = text.str.to_lowercase().replace_strict(_TRUTH, default=None, return_dtype=pl.Boolean)
    elif (values := text.cast(pl.Int64, strict=False)).null_count() > text.null_count():
        values = pl.Series(cells.numbers(text), nan_to_null=True)
    return values if values.null_count() == text.null_count() else text


def tidied(text: pl.Series, table: Table) -> pl.Series:
    """With accents on their letters, and without the marks between thousands unless they stand elsewhere too."""
    text = text.str.normalize("NFC") if (text.str.len_bytes() > text.str.len_chars()).any() else text
    if table.typed:
        return text
    marks, point = ("[. '’\u00a0\u202f]", ",") if table.decimal_comma else ("[, '’\u00a0\u202f]", "[.]")
    text = text.str.strip_chars()
    marked = text.filter(text.str.contains(marks))
    grouped = marked.str.contains(rf"^[-+−]?[1-9]\d{{0,2}}({marks}\d{{3}})+({point}\d*)?$")
    return text.str.replace_all(marks, "") if len(marked) and grouped.all() else text


def _given(text: pl.Series) -> pl.Series:
    return text.str.strip_chars().replace([*cells.MISSING, ""], None)
