"""Python objects as tables: arrays, frames, records, and decoded JSON. A string here is never a path.

JSON does not show whether a value is one row or many, so the names of its keys have to.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from leery.errors import InputError, listing
from leery.labels.convert import to_array
from leery.predictions import Predictions
from leery.predictions.checks import SLACK
from leery.readers import cells, limits, rankings
from leery.readers.formats import replies
from leery.readers.formats.table import NAMELESS, Table, column_names
from leery.readers.keywords import CLASS_LISTS, NAMES, families, is_embedding, is_key, keyword, role_of
from leery.readers.values import column_of

_ONE_PER_ROW = ("label", "predicted", "confidence")
_SAID_ONCE = (*NAMES["time"], "random", "chance", "labelledat", "labeledat", "updatedat")  # for all rows of a batch
_TELLING_ROWS = 20
_OR_TAGS = ", or for one row's tags say --task multilabel"
_NOT_A_TABLE = "give an array, a data frame, a list of rows or a dict of columns"


def table_of(source: Any, like: Predictions | None = None, *, tagged: bool = False) -> Table:
    """One table from any object. `like` tells one row of scores from a column of them. See `Needs` for `tagged`."""
    if isinstance(source, Mapping):
        return rows_table([dict(source)]) if _lists_its_tags(source, tagged) else _dict_table(source, like)
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return Table.of(source.lazy().collect())
    if hasattr(source, "label_ids") and hasattr(source, "predictions"):  # from Trainer.predict
        logits = source.predictions[0] if isinstance(source.predictions, tuple) else source.predictions
        return columns_table({"logits": logits, "labels": source.label_ids})
    if hasattr(source, "toarray"):  # a sparse matrix, as scikit-learn has for tags
        return array_table(source.toarray())
    if hasattr(source, "iloc") and source.ndim == 2:  # a frame of pandas
        return _table(source.columns, [column for _, column in source.items()], len(source))
    if isinstance(source, str | bytes) or not isinstance(source, Iterable) or getattr(source, "ndim", 1) == 0:
        raise InputError(f"a {type(source).__name__} is no table of predictions; {_NOT_A_TABLE}")
    rows = source if isinstance(source, list | pl.Series) else _sequence(source)
    if _is_one_row(rows, like):
        return rows_table([rows])
    return _records_table(rows) if isinstance(rows, list) else array_table(rows)


def array_table(array: Any) -> Table:
    if isinstance(array, np.ndarray) and array.dtype.names:
        return columns_table({name: array[name] for name in array.dtype.names})
    return _table([NAMELESS], [array], len(array))


def rows_table(rows: list[Any]) -> Table:
    """From one item per prediction: records, whose keys become columns, or else lists of scores."""
    records = [row if isinstance(row, dict) else {NAMELESS: row} for row in rows]
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    limits.check_cells(len(rows), len(keys))
    return _table(keys, [[record.get(key) for record in records] for key in keys], len(rows))


def columns_table(source: Mapping[Any, Any]) -> Table:
    """From a dict of columns. Values that are not columns, such as a model's name, are passed over."""
    columns = {str(name): value for name, value in source.items() if _is_list(value)}
    classes = _pop_classes(columns)
    if not columns:
        raise InputError(f"it has no column of scores among {listing(source) or 'its keys'}; {_NOT_A_TABLE}")
    known = {name: len(column) for name, column in columns.items() if role_of(name) or keyword(name) == "ids"}
    lengths = known or {name: len(column) for name, column in columns.items()}
    rows = max(lengths.values())
    if min(lengths.values()) < rows:
        counts = ", ".join(f"{count:,} in {name[:60]!r}" for name, count in list(lengths.items())[:5])
        raise InputError(f"its columns differ in length ({counts}); give one value per row in each{_OR_TAGS}")
    columns = {name: column for name, column in columns.items() if len(column) == rows}
    if rows == 1:  # an id beside a batch of one is that row's
        columns |= {str(name): [value] for name, value in source.items() if is_key(str(name)) and not _is_list(value)}
    return _table(columns, columns.values(), rows, classes)


def _table(titles: Iterable[Any], columns: Iterable[Any], rows: int, classes: list[Any] | None = None) -> Table:
    return Table(dict(zip(column_names(titles), map(column_of, columns), strict=True)), rows, classes=classes)


def _records_table(rows: list[Any]) -> Table:
    """`rows_table`, where an item may be a server's reply about several inputs."""
    if any(map(replies.rows_in, rows[:_TELLING_ROWS])):
        rows = [row for item in rows for row in replies.rows_in(item) or [item]]
    return rows_table(rows)


def is_batch(value: Any, tagged: bool = False) -> bool:
    """Whether a line of JSON holds several predictions.

    >>> [is_batch(line) for line in ([1, 2], [[1, 2]], {"logits": [1, 2], "label": 0}, {"logits": [[1, 2]]})]
    [False, True, False, True]
    """
    if isinstance(value, list):
        return bool(value) and isinstance(value[0], list | dict) and not rankings.is_ranking(value)
    if not isinstance(value, dict) or _marked_as_one(value) or _lists_its_tags(value, tagged):
        return False
    for name, item in value.items():
        role = role_of(name)
        if isinstance(item, list) and item and (role or len(value) == 1):
            flat = not isinstance(item[0], list | dict)
            # Labels beside a record are those of the scores inside it, which `batches` will find.
            beside = role == "label" and dict in (kinds := [*map(type, value.values())]) and kinds.count(list) == 1
            if role in _ONE_PER_ROW and not beside if flat else is_batch(item):
                return True
    return False


def _dict_table(source: Mapping[Any, Any], like: Predictions | None) -> Table:
    """A dict is one record, or columns, or a wrapping around records, or a frame as pandas writes it in JSON."""
    if (rows := replies.rows_in(source)) is not None:
        return rows_table(rows)
    values = list(source.values())
    if source.keys() >= {"columns", "data"} and isinstance(source["columns"], list):
        return _split_table(source["columns"], source["data"])
    if values and all(isinstance(value, dict) and value and value.keys() == values[0].keys() for value in values):
        if _are_row_numbers(values[0]):
            return columns_table({name: [column[row] for row in values[0]] for name, column in source.items()})
        if _are_row_numbers(source):
            return rows_table(values)

    lists = {str(name): value for name, value in source.items() if _is_list(value)}
    classes = _pop_classes(lists)
    if _is_record(source, lists, like):
        return replace(rows_table([dict(source)]), classes=classes)
    only: Any = next(iter(lists.values()), None)
    table = _records_table(only) if len(lists) == 1 and _holds_records(only) else columns_table(source)
    once = {str(name): value for name, value in source.items() if keyword(str(name)) in _SAID_ONCE}
    return table.with_constants(
        {name: column_of([value]) for name, value in once.items() if isinstance(value, str | int | float)}
    )


def _are_row_numbers(keys: Iterable[Any]) -> bool:
    return all(str(key).isdecimal() for key in keys)


def _is_record(source: Mapping[Any, Any], lists: dict[str, Any], like: Predictions | None) -> bool:
    if not lists or _marked_as_one(source):
        return bool(source)
    roles = {name: role_of(name) for name in lists}
    if any(role in _ONE_PER_ROW and not _holds_records(lists[name]) for name, role in roles.items()):
        return False
    scores = [name for name, role in roles.items() if role == "scores"]
    numbers = [str(name) for name, value in source.items() if isinstance(value, float)]
    if not scores and (families(numbers) or "scores" in map(role_of, numbers)):  # its score is no list
        return not any(_is_list(next(iter(value), None)) or _holds_records(value) for value in lists.values())
    scores = scores or [name for name in lists if not is_embedding(name)]
    return len(scores) == 1 and "ids" not in lists and _is_one_row(lists[scores[0]], like)


def _marked_as_one(record: Mapping[Any, Any]) -> bool:
    """Whether it has a single label, class or confidence, or is a zero-shot pipeline's or an LLM's reply."""
    choices = record.get("choices")
    if str(record.get("object")) == "response" or (
        isinstance(choices, list) and choices and isinstance(choices[0], dict)
    ):
        return True
    return "sequence" in record or any(
        role_of(str(name)) in _ONE_PER_ROW and value is not None and not _is_list(value)
        for name, value in record.items()
    )


def _lists_its_tags(record: Mapping[Any, Any], tagged: bool) -> bool:
    """Whether it is one row with a list of tags. Unless that is expected, only a float for each of several shows it."""
    roles = {str(name): role_of(str(name)) for name, value in record.items() if _is_list(value)}
    if "label" not in roles.values() and "predicted" not in roles.values():
        return False
    if not tagged:
        floats = [str(name) for name, value in record.items() if isinstance(value, float)]
        return "scores" not in roles.values() and any(says and len(group) > 1 for says, group in families(floats))
    nested = any(role and isinstance(next(iter(record[name]), None), list | dict) for name, role in roles.items())
    names = [str(name) for name in record if keyword(str(name)) not in ("prob", "score")]  # those are a binary model's
    told = families(names) or any(is_key(name) or role_of(name) == "scores" for name in names)
    return bool(told) and not (nested or families([*roles]) or any(map(is_key, roles)))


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
    if like.kind == "tags":
        return len(like.classes) > 1
    if len(like.classes) > 2 or len(values) != 2:
        return len(like.classes) > 2
    if like.kind == "logits":
        return bool(like.scores[: cells.SAMPLE_ROWS, 0].any())  # a model with one logit has a column of zeros
    if abs(cells.numbers(values).sum() - 1) <= SLACK:
        raise InputError("two probabilities that sum to 1 could be one row or two; write [[a, b]] or [[a], [b]]")
    return False


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range | pl.Series) or getattr(value, "ndim", 0) > 0


def _pop_classes(lists: dict[str, Any]) -> list[Any] | None:
    """Take out the list that names the classes of all the rows."""
    flat = [name for name in lists if keyword(name) in CLASS_LISTS and not _is_list(next(iter(lists[name]), None))]
    return next((list(lists.pop(name)) for name in flat), None)


def _sequence(values: Any) -> Any:
    if not hasattr(values, "__array__"):
        return list(values)
    array = to_array(values, "a column")
    return array.tolist() if array.dtype == object else array
