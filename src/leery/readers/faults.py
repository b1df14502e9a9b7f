"""A complaint about a row of an array, put in terms of the user's file."""

import reprlib
from collections.abc import Mapping

from leery.errors import InputError
from leery.predictions.checks import RowError
from leery.readers import cells
from leery.readers.layouts import Layout
from leery.readers.table import NAMELESS, Table


class BadRow(InputError):
    """A row of a table cannot be used, though those before it can."""

    row = 0


def bad_row(table: Table, row: int, problem: str, column: str | None = None) -> BadRow:
    place = table.place(row) if column in (None, NAMELESS) else f"{table.place(row)}, column {column!r},"
    error = BadRow(f"{place} {problem}".replace("mend or drop that row", "mend that row, or use --skip-bad"))
    error.row = row
    return error


def in_file(error: RowError, table: Table, layout: Layout, faults: Mapping[int, str]) -> BadRow:
    """`faults` tell why some rows are NaN, which is all that `error` knows of them."""
    if error.row in faults:
        return bad_row(table, error.row, faults[error.row])
    column, problem = _column_at_fault(error, layout), error.problem.replace("from_logits", "--outputs logits")
    if column is not None and problem.startswith("is nan"):
        (cell,) = cells.as_list(table[column][error.row : error.row + 1])
        shown = "empty" if cell is None else reprlib.repr(cell.tolist() if hasattr(cell, "tolist") else cell)
        problem = f"is {shown}, where numbers are expected; mend or drop that row"
    return bad_row(table, error.row, problem, column)


def _column_at_fault(error: RowError, layout: Layout) -> str | None:
    if layout.shape == "columns" and len(layout.columns) > 1:
        return None if error.column is None else layout.columns[error.column]
    return layout.columns[0 if error.what == "predicted" else -1]
