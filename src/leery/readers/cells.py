"""Columns as numbers, lists of numbers, class names or ids. A cell that is no number becomes NaN."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from leery.labels import Labels
from leery.labels.classes import name_of
from leery.labels.convert import to_ids
from leery.readers import limits
from leery.readers.values import encodable
from leery.stats.arrays import Floats

FIRST_ROWS = 20  # show what a column holds
SAMPLE_ROWS = 1000  # show how its values are spread
MISSING = frozenset(["NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", r"\N"])
_FEW_ROWS = 200  # Python is quicker than Polars' queries up to here
_NUMBER = re.compile(r"\s*[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?\s*%?\s*")
_WHOLE = re.compile(
    r"-?\d+,00?|-?\d\.\d+[eE]\+0\d|\d[eE]\+00"
)  # as a spreadsheet or numpy.savetxt writes a whole number
_ITEM = r"[^\s,;\[\]]+"  # of a list as JSON, Python or NumPy prints it
_LIST = r"(?s)^\s*(\[.*\]|[^\[,]*,.*[.,eE].*)\s*$"  # or without its brackets, unless that could be a decimal comma


def is_number(text: str) -> bool:
    return len(text) < 400 and _NUMBER.fullmatch(text) is not None


def first_values(column: pl.Series, count: int = FIRST_ROWS) -> list[Any]:
    """The first few values that are not missing."""
    return (column.drop_nulls() if column.null_count() else column).head(count).to_list()


def first_given(column: pl.Series) -> str | None:
    """The first value that is neither missing nor a word for that, as text."""
    spelt = (str(value).strip() for value in first_values(column, SAMPLE_ROWS))
    return next((text[:60] for text in spelt if text and text not in MISSING), None)


def numbers(column: pl.Series | list[Any]) -> Floats:
    """One number per row.

    >>> numbers(["0.5", " 0,25", "75%", "n/a", None]).tolist()
    [0.5, 0.25, 0.75, nan, nan]
    """
    if isinstance(column, pl.Series):
        if column.dtype.is_numeric():
            return (column if column.dtype == pl.Float32 else column.cast(pl.Float64)).to_numpy()
        if column.dtype == pl.String:
            return _from_text(column)
        return numbers(column.to_list()) if column.dtype == pl.Object else np.full(len(column), np.nan)
    with suppress(ValueError, TypeError, OverflowError):
        if (array := np.array(column, dtype=np.float64)).ndim == 1:
            return array
    return _from_text(as_text(column))


def as_text(column: pl.Series | list[Any]) -> pl.Series:
    """Null where a cell holds a list or a record."""
    if isinstance(column, pl.Series) and column.dtype != pl.Object and is_plain(column):
        return column.cast(pl.String)
    values = column if isinstance(column, list) else column.to_list()
    spelt = [None if value is None or isinstance(value, list | dict) else encodable(str(value)) for value in values]
    return pl.Series(spelt, dtype=pl.String)


def side_by_side(columns: list[pl.Series]) -> Floats:
    """rows × columns."""
    if len({column.dtype for column in columns}) == 1 and columns[0].dtype != pl.Object:
        return numbers(pl.concat(columns)).reshape(len(columns), -1).T
    return np.column_stack([numbers(column) for column in columns])


def has_fractions(column: pl.Series) -> bool:
    values = numbers(column.head(SAMPLE_ROWS))
    return bool((values != np.round(values))[np.isfinite(values)].any())


def is_numeric(column: pl.Series) -> bool:
    """Whether most of the first values are numbers."""
    if column.dtype not in (pl.String, pl.Object):
        return column.dtype.is_numeric()
    values = first_values(column)
    return 2 * int(np.count_nonzero(~np.isnan(numbers(values)))) > len(values)


def is_plain(column: pl.Series) -> bool:
    """Whether its cells hold single values, and no lists, records or bytes."""
    if column.dtype == pl.Object:
        return not any(isinstance(value, list | dict) for value in first_values(column))
    return not column.dtype.is_nested() and column.dtype != pl.Binary


def holds_lists(column: pl.Series, *, bare: bool = False) -> bool:
    """Whether its cells are lists of numbers, be they NaN or written as text. `bare` text needs no brackets."""
    if isinstance(dtype := column.dtype, pl.Array | pl.List) and dtype.inner.is_numeric():
        return column.null_count() < len(column)
    for value in first_values(column):
        if isinstance(value, str) and (value.lstrip().startswith("[") or (bare and re.match(_LIST, value))):
            value = re.findall(_ITEM, value[:400])
        items = (_items(value) or [])[:4]
        if any(item is None or str(item) in MISSING for item in items[:1]) or not np.isnan(numbers(items)).all():
            return True
    return False


def lists(column: pl.Series, width: int | None) -> tuple[Floats, dict[int, str]]:
    """rows × width from a list in each cell, and the fault of each row whose list has another length.

    By default the width is the commonest length.
    """
    dtype = column.dtype
    if dtype == pl.String or (dtype == pl.Object and all(isinstance(value, str) for value in first_values(column))):
        text = as_text(column)
        column = text.set(~text.str.contains(_LIST).fill_null(False), None).str.extract_all(_ITEM)
    elif dtype == pl.Struct and {"type", "values"} <= set(column.struct.fields):  # Spark ML's, if dense
        column = column.struct.field("values") if (column.struct.field("type") == 1).all() else column
    matrix = _even_lists(column)
    if matrix is not None and width in (None, matrix.shape[1]):
        limits.check_classes(matrix.shape[1])
        return matrix, {}

    rows = [_items(value) or [] for value in column.to_list()]
    lengths = Counter(len(row) for row in rows if row)
    width = width or max(lengths, key=lengths.__getitem__, default=1)
    limits.check_cells(len(rows), width)
    fits = np.array([len(row) == width for row in rows])
    matrix = np.full((len(rows), width), np.nan)
    matrix[fits] = numbers([value for row in rows if len(row) == width for value in row]).reshape(-1, width)
    problem = "has {} scores where {} are expected; mend or drop that row"
    return matrix, {row: problem.format(len(rows[row]), width) for row in np.flatnonzero(~fits).tolist()}


def usual_length(column: pl.Series) -> int:
    """Of the lists in its first cells."""
    return column.dtype.size if isinstance(column.dtype, pl.Array) else lists(column.head(FIRST_ROWS), None)[0].shape[1]


def names(column: pl.Series, what: str = "labels") -> Labels:
    """One class name per row."""
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        labels = Labels.of(column.to_list() if len(column) < _FEW_ROWS else column.cast(pl.String))
        return Labels.join([labels.renamed(class_name)])
    numeric = column.dtype.is_numeric() or (column.dtype == pl.Array and column.dtype.inner.is_numeric())  # type: ignore[attr-defined]
    return Labels.of(column.to_numpy() if numeric else column.to_list(), what=what)


def class_name(text: str) -> str:
    """The class that a cell or a header stands for.

    >>> [class_name(text) for text in ("3,0", "1.200e+01", "1.10", "1e+01")]
    ['3', '12', '1.10', '1e+01']
    """
    number = float(text.replace(",", ".")) if _WHOLE.fullmatch(text) else None
    return name_of(number if number is not None and number.is_integer() else text)


def without_missing(labels: Labels, classes: Iterable[str]) -> Labels:
    """With NA and its like taken as empty, unless a class has that name."""
    missing = MISSING.intersection(labels.names).difference(classes)
    return labels.renamed(lambda name: "" if name in missing else name) if missing else labels


def ids(column: pl.Series, *, typed: bool) -> pl.Series:
    """Integers or text. Text from a format without types becomes integers if that loses nothing, as it would of 007."""
    if column.dtype == pl.Binary:
        return to_ids(column)
    if column.dtype.is_integer() or (typed and column.dtype == pl.String):
        return column
    text = as_text(column)
    if column.dtype.is_float() or not typed:
        text = text.str.strip_chars().str.replace(r"^(-?\d+)[.,]0+$|^NaN$", "$1").replace("", None)
    return integers_or_text(text)


def integers_or_text(text: pl.Series) -> pl.Series:
    whole = text.cast(pl.Int64, strict=False)
    return whole if whole.cast(pl.String).equals(text) else text


def _items(value: Any) -> list[Any] | None:
    """A cell's list, less any batch dimension of one. None if it holds no list."""
    if isinstance(value, dict) and value.keys() >= {"type", "values"}:  # a vector of Spark ML, dense or sparse
        with suppress(TypeError, KeyError, ValueError):
            given = {} if value["type"] else dict(zip(value["indices"], value["values"], strict=True))
            size = 0 if value["type"] else min(value["size"], limits.CLASSES + 1)
            return list(value["values"]) if value["type"] else [given.get(i, 0.0) for i in range(size)]
    if not isinstance(value, list):
        return None
    return value[0] if len(value) == 1 and isinstance(value[0], list) else value


def _even_lists(column: pl.Series) -> Floats | None:
    """The quick way, for lists that are all of one length."""
    dtype = column.dtype
    if not isinstance(dtype, pl.List | pl.Array) or dtype.inner.is_nested() or column.null_count():
        return None
    if isinstance(dtype, pl.Array) and dtype.inner.is_float():
        return column.to_numpy()
    lengths = column.list.len() if isinstance(dtype, pl.List) else column.arr.len()
    return numbers(column.explode()).reshape(len(column), -1) if lengths.min() == lengths.max() != 0 else None


def _from_text(text: pl.Series) -> Floats:
    values = text.cast(pl.Float64, strict=False)
    if values.null_count() > text.null_count():
        text = text.str.replace_many([",", "−"], [".", "-"]).str.strip_chars()
        percent = text.str.ends_with("%").cast(pl.Float64)
        values = text.str.strip_suffix("%").str.strip_chars().cast(pl.Float64, strict=False) / (1 + 99 * percent)
    return values.to_numpy()
