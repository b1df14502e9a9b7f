"""A table's cells as the labels of each task: classes, numbers or tags."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from leery.errors import InputError
from leery.labels import Labels, Numbers, name_of, tags
from leery.labels.names import is_no_answer
from leery.options import TaskKind
from leery.readers import cells, features
from leery.readers.formats.table import Table
from leery.stats.arrays import Floats


def labels_in(table: Table, names: Sequence[str], task: TaskKind, label_map: Mapping[Any, Any] | None) -> Labels:
    """From one column or, for tags, from a column of marks for each. `Task.labels_of` then spells them."""
    column, label_map = table[names[0]], label_map or {}
    if task == "classification":
        return cells.names(column, f"column {names[0]!r}").mapped(label_map)
    if task == "regression":
        return _numbers_in(table, names[0], label_map)
    if names[1:]:
        column = pl.DataFrame({name: _spelt(cells.names(table[name])) for name in names}).to_struct()
    if column.dtype.is_nested():  # as JSON, which Polars writes only for a record
        text = column.to_frame("_").to_struct().struct.json_encode()
        column = text.str.strip_prefix('{"_":').str.strip_suffix("}")
    elif table.typed and column.dtype == pl.String and "" not in label_map:
        column = column.fill_null(tags.NO_LABEL)
    return tags.mapped(tags.written(column) if column.dtype == pl.Object else cells.names(column), label_map)


def quantities(table: Table, name: str) -> Floats:
    """A regressor's numbers, which unlike scores may have marks between their thousands, or be a list of one."""
    column = table[name]
    if cells.holds_lists(column.head(cells.FIRST_ROWS)) and cells.usual_length(column) == 1:
        return cells.lists(column, 1)[0].ravel()
    if column.dtype in (pl.String, pl.Object) and (mark := table.doubtful_mark):
        for row in cells.as_text(column).str.contains(rf"^\W*[1-9]\d{{0,2}}[{mark}]\d{{3}}\s*$").arg_true()[:1]:
            problem = f"is {column[row]!r}, whose {mark!r} may stand before thousands or decimals; write it with no "
            raise table.bad_row(row, f"{problem}mark between thousands, and with two or four decimals", name)
    return cells.numbers(features.tidied(column, table) if column.dtype == pl.String else column)


def holds_marks(column: pl.Series) -> bool:
    """Whether it has nothing but 0 and 1, or words for them."""
    if not cells.is_plain(column):
        return False
    used = cells.without_missing(cells.names(column.head(cells.SAMPLE_ROWS)), ()).used()
    return all(name.casefold() in ("", *tags.MARKS) for name in used)


def _spelt(labels: Labels) -> pl.Series:
    return pl.Series(labels.names, dtype=pl.String).gather(labels.codes)


def _numbers_in(table: Table, name: str, label_map: Mapping[Any, Any]) -> Labels:
    values = np.array(quantities(table, name), dtype=np.float64)
    unread = np.flatnonzero(~np.isfinite(values) & table[name].is_not_null().to_numpy())
    if len(unread):
        words = Labels.of([str(cell) for cell in table[name].gather(unread).to_list()])
        words = cells.without_missing(words.mapped(label_map), ())
        for at in np.flatnonzero(
            words.named(lambda word: not (word == "" or is_no_answer(word) or cells.is_number(word)))
        ):
            word, place = name_of(words.names[words.codes[at]])[:60], table.place(unread[at])
            raise InputError(
                f"{place}, column {name!r}, has the label {word!r}, which is no finite number; mend it, or leave it "
                f"empty with --label-map {f'{word}='!r}. If the model is no regressor, give its own --task"
            )
        values[unread] = Numbers.of(words).values
    return Numbers.of(values).mapped(label_map)
