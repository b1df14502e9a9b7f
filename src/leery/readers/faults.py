"""A complaint about a row of an array, put in terms of the user's file."""

import reprlib
from collections.abc import Mapping

from leery.errors import InputError
from leery.predictions.checks import RowError
from leery.readers.formats.table import NAMELESS, Table
from leery.readers.schema import Schema


class BadRow(InputError):
    """A row of a table cannot be used, though those before it can."""

    row = 0


def bad_row(table: Table, row: int, problem: str, column: str | None = None) -> BadRow:
    place = table.place(row) if column in (None, NAMELESS) else f"{table.place(row)}, column {column!r},"
    error = BadRow(f"{place} {problem}".replace("mend or drop that row", "mend that row, or use --skip-bad"))
    error.row = row
    return error


def in_file(error: RowError, table: Table, schema: Schema, faults: Mapping[int, str]) -> BadRow:
    """`faults` tell why some rows are NaN, which is all that `error` knows of them."""
    if error.what == "embeddings" and error.row not in table.faults:
        problem = "is no whole vector of numbers; mend or drop that row. To go without, say --column embedding="
        return bad_row(table, error.row, problem, schema.embedding[0])
    if error.row in faults:
        return bad_row(table, error.row, faults[error.row])
    column, problem = _column_at_fault(error, schema), error.problem.replace("from_logits", "--outputs logits")
    if column is not None and problem.startswith("is nan"):
        (cell,) = table[column].slice(error.row, 1).to_list()
        shown = "empty" if cell is None else reprlib.repr(cell).replace("nan", "NaN")
        problem = f"is {shown}, where numbers are expected; mend or drop that row"
    return bad_row(table, error.row, problem, column)


def _column_at_fault(error: RowError, schema: Schema) -> str | None:
    if schema.shape == "columns" and len(schema.scores) > 1:
        return (
            None if error.column is None else schema.scores[(schema.order or range(len(schema.scores)))[error.column]]
        )
    return schema.scores[0 if error.what == "predicted" else -1]
