"""Python values as Polars columns, and the values that are nested inside a column's cells."""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from decimal import Decimal
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from leery.labels.convert import to_array

_TYPES = {
    frozenset([str]): pl.String,
    frozenset([bool]): pl.Boolean,
    frozenset([int]): pl.Int64,
    frozenset([float]): pl.Float64,
    frozenset([int, float]): pl.Float64,
}
_TELLING_ROWS = 20
_DEPTH = 4
_STEP = re.compile(r"[^.\[\]]+")


def column_of(values: Any) -> pl.Series:
    """Values of one type get that type, and even lists of numbers become an array. Others stay Python objects.

    >>> [column_of(values).dtype for values in ([1, None], [[1.5, 2]], [[1.5, "a"]])]
    [Int64, Array(Float64, shape=(2,)), Object]
    """
    if isinstance(values, pl.Series):
        return values.alias("")
    nullable = hasattr(getattr(values, "dtype", None), "na_value")  # NumPy would round pandas' integers with gaps
    if hasattr(values, "__array__") and not (nullable and values.dtype.kind in "iu"):
        array = to_array(values, "a column")
        array = array[:, 0] if array.ndim == 3 and array.shape[1] == 1 else array
        if array.dtype.kind == "M" and array.ndim == 1:
            return pl.Series(array.astype("datetime64[us]"))
        if array.dtype.kind in "biuf" and array.ndim <= 2 and array.size:
            wide = np.float32 if array.dtype.char == "e" else array.dtype.newbyteorder("=")
            return pl.Series(np.array(array, dtype=wide, order="C", copy=array.ndim == 1 or None))
        values = array.tolist()
    values = values if isinstance(values, list) else list(values)
    types = set(map(type, values))
    if not types <= {type(None), str, bool, int, float, list, dict} or {str, float} <= types:
        values = [_plain(value) for value in values]
        types = set(map(type, values))
    with suppress(ValueError, TypeError, OverflowError):
        if dtype := _TYPES.get(frozenset(types - {type(None)})):
            return pl.Series(values, dtype=dtype)
        if types == {list} and len(set(map(len, values))) == 1 and values[0]:
            if isinstance(values[0][0], float):
                return pl.Series(np.fromiter(chain.from_iterable(values), float).reshape(len(values), -1))
            if isinstance(values[0][0], int | list) and (array := np.array(values)).dtype.kind in "iuf":
                return column_of(array) if array.shape[1:-1] in ((), (1,)) else pl.Series(values, dtype=pl.Object)
    return pl.Series(values, dtype=pl.Object)


def _plain(value: Any) -> Any:
    """As JSON would have it. NaN and its like are how pandas marks a missing value."""
    if hasattr(value, "tolist") and not isinstance(value, np.datetime64):
        value = to_array(value, "a row").tolist()
    if value is None or isinstance(value, str | int | list | dict):
        return value
    if isinstance(value, tuple):
        return list(value)
    if str(value) in ("nan", "NaT", "<NA>"):
        return None
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, float | Decimal):
        return float(value)
    return value.isoformat() if isinstance(value, date) else str(value)


def encodable(text: str) -> str:
    """Without the halves of characters that JSON lets in and Polars does not."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def inside(column: pl.Series, path: str) -> pl.Series:
    """What each cell has at a path of keys and positions.

    >>> inside(pl.Series(['{"a": [{"b": 1}]}', "{}"]), ".a[0].b").to_list()
    [1, None]
    """
    steps = _STEP.findall(path)
    while steps and isinstance(column.dtype, pl.Struct) and steps[0] in column.struct.fields:
        column = column.struct.field(steps.pop(0))
    if not steps:
        return column
    cells = column.to_list()
    for step in steps:
        cells = [_item(decoded(cell), step) for cell in cells]
    return column_of(cells)


def paths_in(column: pl.Series, name: str) -> list[str]:
    """The path of every value in the records that a column's first cells hold. A list of one is looked into."""

    def walk(cell: Any, path: str, depth: int) -> Iterator[str]:
        cell = decoded(cell)
        if isinstance(cell, list) and len(cell) == 1 and isinstance(cell[0], dict):
            cell, path = cell[0], f"{path}[0]"
        for key, item in cell.items() if isinstance(cell, dict) and depth else ():
            if isinstance(key, str) and _STEP.fullmatch(key) and key.isprintable():
                yield f"{path}.{key}"
                yield from walk(item, f"{path}.{key}", depth - 1)

    if column.dtype not in (pl.String, pl.Object, pl.Struct, pl.List):
        return []
    cells = column.head(_TELLING_ROWS).to_list()
    return list(dict.fromkeys(path for cell in cells for path in walk(cell, name, _DEPTH)))


def _item(cell: Any, step: str) -> Any:
    if isinstance(cell, list) and step.removeprefix("-").isdecimal():
        return cell[int(step)] if -len(cell) <= int(step) < len(cell) else None
    return cell.get(step) if isinstance(cell, dict) else None


def decoded(cell: Any) -> Any:
    """A cell's list or record, also if it is text: JSON, or the same with Python's quotes, as pandas writes it.

    >>> decoded("[{'token': 'No', 'bytes': None}]"), decoded("[sic")
    ([{'token': 'No', 'bytes': None}], '[sic')
    """
    if isinstance(cell, str) and (text := cell.strip()).startswith(("[", "{")):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                return parse(text)
    return cell
