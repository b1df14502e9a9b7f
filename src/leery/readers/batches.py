"""Rows that each hold a whole batch's scores, as a log of requests has them."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from leery.readers import cells, rankings
from leery.readers.formats.table import NAMELESS, Table
from leery.readers.keywords import CLASS_LISTS, NAMES, OUTPUTS, keyword, last_key, role_of
from leery.readers.schema import View
from leery.readers.values import column_of, decoded


def unbatched(view: View) -> Table:
    """With a row for each prediction.

    A list beside the scores that has an item for each, such as their labels, is shared out. Other values are
    repeated, except for a request's id, which would not tell its rows apart.
    """
    table = view.table
    named = [name for name in (view.options.columns or {}).values() if isinstance(name, str) and name]
    if not named and not any(column.dtype in (pl.Object, pl.Struct, pl.List) for column in table.columns.values()):
        return table
    top = table.part(0, 20)
    chosen = replace(view, table=top, lenient=True).chosen("scores")
    likely = (
        name
        for name in (*top.names, *top.paths)
        if role_of(key := last_key(name)) == "scores" or keyword(key) in OUTPUTS
    )
    found = [name for name in chosen or likely if name != NAMELESS and any(map(_size, cells.first_values(top[name])))]
    if not found:
        return table
    sizes = [_size(cell) or 1 for cell in table[found[0]].to_list()]
    columns = {}
    for name in dict.fromkeys([*table.names, *found, *filter(table.has, named)]):
        parts = (
            _shared_out(name, cell, size, scores=name in found)
            for cell, size in zip(table[name].to_list(), sizes, strict=True)
        )
        columns[name] = column_of([item for part in parts for item in part])
    rows, starts = np.repeat(np.arange(table.rows), sizes), np.cumsum([0, *sizes])
    faults = {int(starts[row]): fault for row, fault in table.faults.items()}
    lines = None if table.lines is None else np.asarray(table.lines)[rows].tolist()
    return replace(table, columns=columns, rows=len(rows), faults=faults, lines=lines)


def _size(cell: Any) -> int:
    """How many predictions a cell holds, if it is a list of their lists or rankings."""
    batch = decoded(cell)
    first = batch[0] if isinstance(batch, list) and batch else None
    several = isinstance(first, list) and first and (isinstance(first[0], int | float) or rankings.is_entry(first))
    return len(batch) if several else 0


def _shared_out(name: str, cell: Any, size: int, *, scores: bool) -> list[Any]:
    key = keyword(last_key(name))
    if _size(cell) if scores else isinstance(cell, list) and len(cell) == size and key not in CLASS_LISTS:
        return list(decoded(cell))
    return [None if size > 1 and key in NAMES["id"] else cell] * size
