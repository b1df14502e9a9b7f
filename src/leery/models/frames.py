"""Giving a model its data frame as it was when the model was fitted."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

from leery.errors import InputError

_MISSING = {"", "#N/A", "<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"}  # as pandas reads a CSV
_TRUTH = {"false": 0.0, "true": 1.0}
ANY_TEXT = ""  # stands for the name of every column of text that is not listed


@dataclass(frozen=True)
class Categorical:
    """A column that the model treats as categories.

    Attributes:
        known: the categories that it was fitted on, if it says.
        typed: whether it needs pandas' category type.
    """

    known: Sequence[Any] = ()
    typed: bool = False

    def respelt(self, values: Sequence[Any]) -> list[Any]:
        """Each value as the known category that means the same, since a file or a sweep may have changed its type.

        >>> Categorical(["007", "NA", True]).respelt([7.0, "NA", "true", "n/a", None, 8.0])
        ['007', 'NA', True, nan, nan, 8]
        """
        known = set(self.known)
        by_meaning = {_meaning(category): category for category in self.known}

        def category(value: Any) -> Any:
            if isinstance(value, str) and value in known:
                return value
            if value is None or value != value or (known and value in _MISSING):
                return math.nan
            plain = int(value) if isinstance(value, float) and value.is_integer() else value
            return by_meaning.get(_meaning(value), plain)

        categories = {value: category(value) for value in set(values)}
        return [categories[value] for value in values]


def _meaning(value: Any) -> Any:
    try:
        return float(_TRUTH.get(str(value).lower(), value))
    except (TypeError, ValueError):
        return value


@dataclass(frozen=True)
class Layout:
    """The frame that a model was fitted on, as far as the model records it.

    Attributes:
        columns: their names, in order. Empty if it was not fitted on a frame.
        polars: whether it shows signs of having been fitted on Polars. No library records that outright.
    """

    columns: Sequence[str] = ()
    categorical: Mapping[str, Categorical] = field(default_factory=dict)
    polars: bool = False

    def forms_of(self, batch: Any) -> Iterator[Any]:
        """The batch as the model most likely wants it, and then as it may want it instead."""
        if not (self.columns and hasattr(batch, "columns")):
            yield batch
            return
        frame = in_order(batch, self.columns)
        was_pandas = hasattr(frame, "iloc")
        if was_pandas or (not self.polars and find_spec("pandas")):
            yield self._in_pandas(frame)
            if not was_pandas and any(kind.typed for kind in self.categorical.values()):
                return  # XGBoost would take plain numbers for the positions of its categories
        yield frame

    def _in_pandas(self, frame: Any) -> Any:
        import pandas as pd

        was_pandas = hasattr(frame, "iloc")
        made = frame.copy() if was_pandas else pd.DataFrame({each.name: _series(each) for each in frame})
        for name, column in list(made.items()):
            kind = self.categorical.get(name, self.categorical.get(ANY_TEXT) if column.dtype.kind == "O" else None)
            if kind is None:
                continue
            if was_pandas and (column.dtype == "category" or not (kind.typed or column.dtype.kind == "f")):
                continue  # the user's own, which no sweep has touched
            values = kind.respelt(values_of(column))
            made[name] = _typed(name, values, kind) if kind.typed else pd.Series(values, made.index, _dtype(kind))
        return made


def in_order(frame: Any, names: Sequence[str]) -> Any:
    """The named columns, if the frame has them all. LightGBM and ONNX store "my column" as "my_column"."""
    spelling = {_word(name): name for name in frame.columns}
    found = [name if name in frame.columns else spelling.get(_word(name)) for name in names]
    if None in found:
        return frame  # the model says what it lacks, if it minds
    renamed = dict(zip(found, names, strict=True))
    return frame[found].rename(columns=renamed) if hasattr(frame, "iloc") else frame[found].rename(renamed)


def values_of(column: Any) -> list[Any]:
    """A column of either library as plain values, with None or NaN for what is missing."""
    return list(column.to_numpy(object, na_value=None) if hasattr(column, "iloc") else column)


def _word(name: Any) -> str:
    return re.sub(r"\W", "_", str(name))


def _series(column: Any) -> Any:
    """A Polars column in pandas, where what is missing is NaN."""
    import pandas as pd

    series = pd.Series(column.to_numpy())
    return series.where(series.notna(), math.nan) if series.dtype == object else series


def _dtype(kind: Categorical) -> type | None:
    """Objects where the categories are text, so that a batch with none of them does not turn into numbers."""
    return object if any(isinstance(category, str) for category in kind.known) else None


def _typed(name: str, values: list[Any], kind: Categorical) -> Any:
    import pandas as pd

    if not kind.known:
        raise InputError(
            f"the model does not say which categories its column {name!r} had; give a pandas frame with the category "
            "types that it was fitted on (XGBoost says from version 3.1 on, with pyarrow installed)"
        )
    return pd.Categorical(values, list(dict.fromkeys([*kind.known, *(value for value in values if value == value)])))
