"""Python objects as tables: arrays, frames, records, and decoded JSON. A string here is never a path."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from leery.errors import InputError, listing
from leery.predictions import Predictions
from leery.predictions.convert import to_array
from leery.readers import rankings
from leery.readers.keywords import CLASS_LISTS, keyword, role_of
from leery.readers.table import NAMELESS, Column, Table, column_names

_NOT_A_TABLE = "give an array, a data frame, a list of rows or a dict of columns"


def table_of(source: Any, like: Predictions | None = None) -> Table:
    """One table from any object. `like` tells one row of scores from a column of them."""
    if isinstance(source, dict):
        return _dict_table(source, like)
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return Table.of_frame(source.lazy().collect())
    if hasattr(source, "label_ids") and hasattr(source, "predictions"):  # from Trainer.predict
        logits = source.predictions[0] if isinstance(source.predictions, tuple) else source.predictions
        return columns_table({"logits": logits, "labels": source.label_ids})
    if hasattr(source, "iloc") and source.ndim == 2:  # a frame of pandas
        columns = [_column(column) for _, column in source.items()]
        return Table(dict(zip(column_names(source.columns), columns, strict=True)), len(source))
    if isinstance(source, Mapping):
        return _dict_table(source, like)
    if isinstance(source, str | bytes) or not isinstance(source, Iterable) or getattr(source, "ndim", 1) == 0:
        raise InputError(f"a {type(source).__name__} is no table of predictions; {_NOT_A_TABLE}")
    rows = _column(source)
    if _is_one_row(rows, like):
        return rows_table([rows])
    return rows_table(rows) if isinstance(rows, list) else array_table(rows)


def array_table(array: Any) -> Table:
    if isinstance(array, np.ndarray) and (array.dtype.names or array.ndim == 0):
        return columns_table({name: array[name] for name in array.dtype.names or ()})
    return Table({NAMELESS: array}, len(array))


def rows_table(rows: list[Any]) -> Table:
    """From one item per prediction: records, whose keys become columns, or else lists of scores."""
    records = [row if isinstance(row, dict) else {NAMELESS: row} for row in rows]
    keys = list(dict.fromkeys(key for record in records for key in record))
    names = column_names(keys)
    return Table({name: [r.get(key) for r in records] for name, key in zip(names, keys, strict=True)}, len(rows))


def columns_table(source: Mapping[Any, Any]) -> Table:
    """From a dict of columns. Values that are not columns, such as a model's name, are passed over."""
    columns = {str(name): _column(value) for name, value in source.items() if _is_list(value)}
    listed = [columns.pop(name) for name in list(columns) if keyword(name) in CLASS_LISTS]
    if not columns:
        raise InputError(f"it has no column of scores among {listing(source) or 'its keys'}; {_NOT_A_TABLE}")
    known = {name: len(column) for name, column in columns.items() if role_of(name)}
    lengths = known or {name: len(column) for name, column in columns.items()}
    rows = max(lengths.values())
    if min(lengths.values()) < rows:
        counts = ", ".join(f"{count:,} in {name[:60]!r}" for name, count in list(lengths.items())[:5])
        raise InputError(f"its columns differ in length ({counts}); give one value per row in each")
    columns = {name: column for name, column in columns.items() if len(column) == rows}
    return Table(columns, rows, classes=list(listed[0]) if listed else None)


def is_batch(value: Any) -> bool:
    """Whether a line of JSON holds several predictions.

    >>> [is_batch(line) for line in ([1, 2], [[1, 2]], {"logits": [1, 2], "label": 0}, {"logits": [[1, 2]]})]
    [False, True, False, True]
    """
    if isinstance(value, list):
        return bool(value) and isinstance(value[0], list | dict) and not rankings.is_ranking(value)
    if not isinstance(value, dict) or "sequence" in value:  # the key marks a zero-shot pipeline's row
        return False
    several = False
    for name, item in value.items():
        role = role_of(str(name))
        if role in ("label", "predicted", "confidence") and item is not None:
            if not _is_list(item):
                return False
            several = several or not isinstance(next(iter(item), None), list | dict)
        if isinstance(item, list) and (role or len(value) == 1):
            several = several or is_batch(item)
    return several


def _dict_table(source: Mapping[Any, Any], like: Predictions | None) -> Table:
    values = list(source.values())
    lists = {name: value for name, value in source.items() if _is_list(value) and keyword(str(name)) not in CLASS_LISTS}
    if source.keys() >= {"columns", "data"} and isinstance(source["columns"], list):  # pandas, orient="split"
        return _split_table(source["columns"], source["data"])
    if len(values) > 1 and all(isinstance(value, dict) and value.keys() == values[0].keys() for value in values):
        return columns_table({name: [column[row] for row in values[0]] for name, column in source.items()})
    if len(lists) == 1 and _holds_records(only := next(iter(lists.values())), like):
        return rows_table(only)
    if source and (not lists or "sequence" in source or all(_is_one_row(v, like) for v in _score_lists(lists))):
        classes = next((value for name, value in source.items() if keyword(str(name)) in CLASS_LISTS), None)
        if not is_batch(dict(source)):
            return replace(rows_table([dict(source)]), classes=classes if isinstance(classes, list) else None)
    return columns_table(source)


def _score_lists(lists: dict[Any, Any]) -> list[Any]:
    return [value for name, value in lists.items() if role_of(str(name)) == "scores"] or list(lists.values())


def _split_table(titles: list[Any], rows: Any) -> Table:
    if not isinstance(rows, list) or any(not isinstance(row, list) or len(row) != len(titles) for row in rows):
        raise InputError("its data are not rows as long as its columns; give one value per column in each row")
    return rows_table([dict(zip(column_names(titles), row, strict=True)) for row in rows])


def _holds_records(value: Any, like: Predictions | None) -> bool:
    """Whether this is the list in a wrapping such as {"predictions": [{...}, {...}]}."""
    if not isinstance(value, list) or not value or not isinstance(value[0], dict) or _is_one_row(value, like):
        return False
    return any(role_of(str(key)) for key in value[0])


def _is_one_row(values: Any, like: Predictions | None) -> bool:
    """Whether a flat list is one prediction's scores, and not one score for each of several."""
    if len(values) == 0:
        return False
    first = next(iter(values))
    if isinstance(first, dict):
        return rankings.is_one_prediction(values, like)
    if like is None or like.kind == "top" or _is_list(first):
        return False
    return len(like.classes) > 2 or len(values) == 2


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range | pl.Series) or getattr(value, "ndim", 0) > 0


def _column(values: Any) -> Column:
    if isinstance(values, list | pl.Series):
        return values
    if not hasattr(values, "__array__"):
        return list(values)
    array = to_array(values, "a column")
    return array.tolist() if array.dtype == object else array
