"""Rows that each hold a whole batch's scores, as a log of requests has them."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from leery.readers import cells, rankings
from leery.readers.formats.replies import shared_out
from leery.readers.formats.table import NAMELESS, Table
from leery.readers.keywords import OUTPUTS, families, keyword, last_key, role_of
from leery.readers.schema import View
from leery.readers.values import column_of, decoded


def unbatched(view: View, usual: tuple[str, ...]) -> Table:
    """With a row for each prediction. `usual` is where earlier tables had their scores."""
    table = view.table
    named = [name for name in (view.options.columns or {}).values() if isinstance(name, str) and name]
    found = [name for name in usual if table.has(name)] or _likely(view, named)
    found = [name for name in found if name != NAMELESS and _holds_batches(table[name])]
    if not found:
        return table
    sizes = [_size(cell) or 1 for cell in table[found[0]].to_list()]
    columns = {}
    for name in dict.fromkeys([*table.names, *found, *filter(table.has, named)]):
        given = zip(table[name].to_list(), sizes, strict=True)
        parts = (
            decoded(cell) if name in found and _size(cell) else shared_out(name, cell, size) for cell, size in given
        )
        columns[name] = column_of([item for part in parts for item in part])
    rows, starts = np.repeat(np.arange(table.rows), sizes), np.cumsum([0, *sizes])
    faults = {int(starts[row]): fault for row, fault in table.faults.items()}
    lines = None if table.lines is None else np.asarray(table.lines)[rows].tolist()
    return replace(table, columns=columns, rows=len(rows), faults=faults, lines=lines)


def _likely(view: View, named: list[str]) -> list[str]:
    """The columns and paths that hold batches of scores. One that is only called an output counts last."""
    if not named and not any(column.dtype in (pl.Object, pl.Struct, pl.List) for column in view.table.columns.values()):
        return []
    top = view.table.part(0, cells.FIRST_ROWS)
    keys = {name: last_key(name) for name in (*top.names, *top.paths)}
    said = [name for name, key in keys.items() if role_of(key) == "scores"]
    said += [name for _, group in families(top.names) for name in group if cells.has_fractions(top[name])]
    outputs = [name for name, key in keys.items() if keyword(key) in OUTPUTS]
    likely = replace(view, table=top, lenient=True).chosen("scores") or said or outputs
    return [name for name in likely if _holds_batches(top[name])]


def _holds_batches(column: pl.Series) -> bool:
    return column.dtype in (pl.Object, pl.String, pl.List) and any(map(_size, cells.first_values(column)))


def _size(cell: Any) -> int:
    """How many predictions a cell holds, if it is a list of their lists or rankings."""
    batch = decoded(cell)
    first = batch[0] if isinstance(batch, list) and batch else None
    several = isinstance(first, list) and first and (isinstance(first[0], int | float) or rankings.is_entry(first))
    return len(batch) if several else 0
