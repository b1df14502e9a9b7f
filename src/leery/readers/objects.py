"""Python objects as tables: arrays, frames, records, and decoded JSON. A string here is never a path."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from leery.errors import InputError, listing
from leery.predictions import Predictions
from leery.predictions.checks import SLACK
from leery.predictions.convert import to_array
from leery.readers import cells, limits, rankings
from leery.readers.keywords import CLASS_LISTS, keyword, role_of
from leery.readers.table import NAMELESS, Column, Table, column_names

_ONE_PER_ROW = ("label", "predicted", "confidence")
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
    limits.check_cells(len(rows), len(keys))
    columns: dict[str, Column] = {name: [r.get(key) for r in records] for name, key in zip(names, keys, strict=True)}
    return Table(columns, len(rows), same_columns=False)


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
    if not isinstance(value, dict) or _marked_as_one(value):
        return False
    for name, item in value.items():
        role = role_of(name)
        if isinstance(item, list) and item and (role or len(value) == 1):
            flat = not isinstance(item[0], list | dict)
            if role in _ONE_PER_ROW if flat else is_batch(item):
                return True
    return False


def _dict_table(source: Mapping[Any, Any], like: Predictions | None) -> Table:
    """A dict is one record, or columns, or a wrapping around records, or a frame as pandas writes it in JSON."""
    values = list(source.values())
    if source.keys() >= {"columns", "data"} and isinstance(source["columns"], list):
        return _split_table(source["columns"], source["data"])
    if values and all(isinstance(value, dict) and value and value.keys() == values[0].keys() for value in values):
        if _are_row_numbers(values[0]):
            return columns_table({name: [column[row] for row in values[0]] for name, column in source.items()})
        if _are_row_numbers(source):
            return rows_table(values)

    lists = {str(name): value for name, value in source.items() if _is_list(value)}
    classes = [lists.pop(name) for name in list(lists) if keyword(name) in CLASS_LISTS]
    if _is_record(source, lists, like):
        return replace(rows_table([dict(source)]), classes=list(classes[0]) if classes else None)
    if len(lists) == 1 and _holds_records(only := next(iter(lists.values()))):
        return rows_table(only)
    return columns_table(source)


def _are_row_numbers(keys: Iterable[Any]) -> bool:
    return all(str(key).isdecimal() for key in keys)


def _is_record(source: Mapping[Any, Any], lists: dict[str, Any], like: Predictions | None) -> bool:
    if not lists or _marked_as_one(source):
        return bool(source)
    roles = {name: role_of(name) for name in lists}
    if any(role in _ONE_PER_ROW and not _holds_records(lists[name]) for name, role in roles.items()):
        return False
    scores = [name for name, role in roles.items() if role == "scores"] or list(lists)
    return len(scores) == 1 and _is_one_row(lists[scores[0]], like)


def _marked_as_one(record: Mapping[Any, Any]) -> bool:
    """Whether it has a single label, class or confidence, or the key that a zero-shot pipeline gives a row."""
    return "sequence" in record or any(
        role_of(str(name)) in _ONE_PER_ROW and value is not None and not _is_list(value)
        for name, value in record.items()
    )


def _split_table(titles: list[Any], rows: Any) -> Table:
    if not isinstance(rows, list) or any(not isinstance(row, list) or len(row) != len(titles) for row in rows):
        raise InputError("its data are not rows as long as its columns; give one value per column in each row")
    return rows_table([dict(zip(column_names(titles), row, strict=True)) for row in rows])


def _holds_records(value: Any) -> bool:
    """Whether this is the list in a wrapping such as {"predictions": [{...}, {...}]}."""
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, dict) and any(role_of(str(key)) or _is_list(first[key]) for key in first)


def _is_one_row(values: Any, like: Predictions | None) -> bool:
    """Whether a flat list is one prediction's scores, and not one score for each of several."""
    first = next(iter(values), None)
    if isinstance(first, dict):
        return rankings.is_one_prediction(values, like)
    if first is None or _is_list(first) or like is None or like.scores is None:
        return False
    if len(like.classes) > 2 or len(values) != 2:
        return len(like.classes) > 2
    if like.kind == "logits":
        return bool(like.scores[: cells.SAMPLE_ROWS, 0].any())  # a model with one logit has a column of zeros
    if abs(cells.numbers(values).sum() - 1) <= SLACK:
        raise InputError("two probabilities that sum to 1 could be one row or two; write [[a, b]] or [[a], [b]]")
    return False


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range | pl.Series) or getattr(value, "ndim", 0) > 0


def _column(values: Any) -> Column:
    if isinstance(values, list | pl.Series):
        return values
    if not hasattr(values, "__array__"):
        return list(values)
    array = to_array(values, "a column")
    return array.tolist() if array.dtype == object else array
