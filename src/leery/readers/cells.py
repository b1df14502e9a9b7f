"""Columns as numbers, lists of numbers or class names. A cell that is no number becomes NaN."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from leery.predictions.classes import name_of
from leery.predictions.convert import to_array
from leery.predictions.labels import Labels
from leery.readers import limits
from leery.readers.table import Column
from leery.stats.arrays import Floats

SAMPLE_ROWS = 1000
_NUMBER = re.compile(r"\s*[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?\s*%?\s*")
_WHOLE_WITH_COMMA = re.compile(r"^(-?\d+),00?$")
_ITEM = r"[^\s,;\[\]]+"  # of a list as JSON, Python or NumPy prints it
MISSING = frozenset(["NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", r"\N"])
_NOT_NUMBERS = (ValueError, TypeError, OverflowError, RuntimeError)


def is_number(text: str) -> bool:
    return len(text) < 400 and _NUMBER.fullmatch(text) is not None


def as_list(column: Column) -> list[Any]:
    return column.to_list() if isinstance(column, pl.Series) else list(column)


def first_values(column: Column, count: int = 20) -> list[Any]:
    """The first few values that are not missing."""
    if isinstance(column, pl.Series):
        return column.drop_nulls().head(count).to_list()
    values = []
    for value in column:
        if value is not None:
            values.append(value)
            if len(values) == count:
                break
    return values


def numbers(column: Column) -> Floats:
    """One number per row.

    >>> numbers(["0.5", " 0,25", "75%", "n/a", None]).tolist()
    [0.5, 0.25, 0.75, nan, nan]
    """
    if isinstance(column, pl.Series):
        if column.dtype.is_numeric():
            return (column if column.dtype == pl.Float32 else column.cast(pl.Float64)).to_numpy()
        if column.dtype == pl.String:
            return _from_text(column)
    elif (array := _as_floats(column)) is not None and array.ndim == 1:
        return array
    scalars = [value.item() if getattr(value, "ndim", None) == 0 else value for value in as_list(column)]
    return _from_text(pl.Series([_printable(value) for value in scalars], dtype=pl.String))


def side_by_side(columns: list[Column]) -> Floats:
    """rows × columns."""
    series = [column for column in columns if isinstance(column, pl.Series)]
    if len(series) == len(columns):
        types = {column.dtype for column in series}
        if types == {pl.String}:
            return numbers(pl.concat(series)).reshape(len(series), -1).T
        if len(types) == 1 and series[0].dtype in (pl.Float32, pl.Float64):
            return pl.DataFrame(series).to_numpy(order="c", writable=True)
    return np.column_stack([numbers(column) for column in columns])


def has_fractions(column: Column) -> bool:
    values = numbers(column[:SAMPLE_ROWS])
    return bool((values != np.round(values))[np.isfinite(values)].any())


def is_numeric(column: Column) -> bool:
    """Whether most of the first values are numbers."""
    values = first_values(column)
    return 2 * int(np.count_nonzero(~np.isnan(numbers(values)))) > len(values)


def holds_lists(column: Column) -> bool:
    """Whether its cells are lists of numbers, be they written as text."""
    for value in first_values(column):
        if isinstance(value, str):
            value = re.findall(_ITEM, value[:400]) if value.lstrip().startswith("[") else None
        items = _items(value)
        if items is not None and not np.isnan(numbers(items[:4])).all():
            return True
    return False


def lists(column: Column, width: int | None) -> tuple[Floats, dict[int, str]]:
    """rows × width from a list in each cell, and the fault of each row whose list has another length.

    By default the width is the commonest length.
    """
    if isinstance(column, list) and all(isinstance(value, str) for value in first_values(column)):
        column = pl.Series([value if isinstance(value, str) else None for value in column], dtype=pl.String)
    if isinstance(column, pl.Series) and column.dtype == pl.String:
        closed = column.str.strip_chars().str.ends_with("]")
        column = column.set(~closed.fill_null(False), None).str.extract_all(_ITEM)
    matrix = _even_lists(column)
    if matrix is not None and width in (None, matrix.shape[1]):
        limits.check_classes(matrix.shape[1])
        return matrix, {}

    rows = [_items(value) or [] for value in as_list(column)]
    lengths = Counter(len(row) for row in rows if row)
    width = width or max(lengths, key=lengths.__getitem__, default=1)
    limits.check_cells(len(rows), width)
    fits = np.array([len(row) == width for row in rows])
    matrix = np.full((len(rows), width), np.nan)
    matrix[fits] = numbers([value for row in rows if len(row) == width for value in row]).reshape(-1, width)
    problem = "has {} scores where {} are expected; mend or drop that row"
    return matrix, {row: problem.format(len(rows[row]), width) for row in np.flatnonzero(~fits).tolist()}


def names(column: Column, what: str = "labels") -> Labels:
    """One class name per row."""
    if isinstance(column, pl.Series) and column.dtype in (pl.String, pl.Categorical, pl.Enum):
        text = column.cast(pl.String).fill_null("")
        distinct = text.unique(maintain_order=True)
        codes = text.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.int32)
        return Labels.join([Labels(codes, tuple(name_of(_WHOLE_WITH_COMMA.sub(r"\1", name)) for name in distinct))])
    if isinstance(column, pl.Series):
        column = column.to_numpy() if column.dtype.is_numeric() else column.to_list()
    return Labels.of(column, what=what)


def without_missing(labels: Labels, classes: Iterable[str]) -> Labels:
    """With NA and its like taken as empty, unless a class has that name."""
    missing = MISSING.intersection(labels.names).difference(classes)
    return labels.renamed(lambda name: "" if name in missing else name) if missing else labels


def _items(value: Any) -> list[Any] | None:
    """A cell's list, less any batch dimension of one. None if it holds no list."""
    if getattr(value, "ndim", 0) > 0:
        value = to_array(value, "a row").tolist()
    if not isinstance(value, list | tuple):
        return None
    return list(value[0] if len(value) == 1 and isinstance(value[0], list) else value)


def _even_lists(column: Column) -> Floats | None:
    """The quick way, for lists that are all of one length."""
    if not isinstance(column, pl.Series):
        array = _as_floats(column)
        array = array[:, 0] if array is not None and array.ndim == 3 and array.shape[1] == 1 else array
        return array if array is not None and array.ndim == 2 and array.shape[1] else None
    if not isinstance(column.dtype, pl.List | pl.Array) or column.dtype.inner.is_nested() or column.null_count():
        return None
    lengths = column.list.len() if isinstance(column.dtype, pl.List) else column.arr.len()
    if lengths.n_unique() != 1 or lengths[0] == 0:
        return None
    return numbers(column.explode()).reshape(len(column), -1)


def _as_floats(values: Any) -> Floats | None:
    if isinstance(values, np.ndarray) and values.dtype.kind not in "iub":
        return values if values.dtype.kind == "f" else None
    try:
        return np.array(values, dtype=np.float64)
    except _NOT_NUMBERS:
        return None


def _printable(value: Any) -> str | None:
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    return None if isinstance(value, list | tuple | dict) else str(value)


def _from_text(text: pl.Series) -> Floats:
    values = text.cast(pl.Float64, strict=False)
    if values.null_count() > text.null_count():
        text = text.str.replace_many([",", "−"], [".", "-"]).str.strip_chars()
        percent = text.str.ends_with("%").cast(pl.Float64)
        values = text.str.strip_suffix("%").str.strip_chars().cast(pl.Float64, strict=False) / (1 + 99 * percent)
    return values.to_numpy()
