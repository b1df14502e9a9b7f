"""Writing a table for other programs to read: CSV or Parquet, by the file's suffix."""

from os import PathLike
from pathlib import Path

import polars as pl
import polars.selectors as cs

from leery.errors import InputError
from leery.storage import replacing

_FORMULA = r"^'*\s*[=+\-@]"  # with any apostrophes before it, so that taking one off always gives the text back
_NUMBER = r"^[+-]?[0-9]+(\.[0-9]+)?$"


def check_table_path(path: str | PathLike[str]) -> None:
    """Refuse a path whose suffix names no format. Commands call this before they start work."""
    if Path(path).suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"cannot tell what to write to {path}; end its name with .csv or .parquet")


def save_table(table: pl.DataFrame, path: str | PathLike[str]) -> None:
    """Write a table whole or not at all.

    Parquet keeps every value as it is. CSV has all text in quotes, and an apostrophe before any text that a
    spreadsheet would run as a formula.
    """
    check_table_path(path)
    with replacing(path) as file:
        if Path(path).suffix.lower() == ".parquet":
            table.write_parquet(file)
        else:
            _for_spreadsheets(table).write_csv(file, quote_style="non_numeric")


def _for_spreadsheets(table: pl.DataFrame) -> pl.DataFrame:
    text = (cs.string() | cs.categorical() | cs.enum()).cast(pl.String)
    table = table.with_columns(cs.by_dtype(pl.List(pl.String)).list.join("; ").replace("", "none"))  # tags
    safe = table.with_columns(_defused(text).name.keep())
    safe.columns = pl.select(_defused(pl.lit(pl.Series(table.columns)))).to_series().to_list()
    return safe


def _defused(text: pl.Expr) -> pl.Expr:
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return pl.when(is_formula).then("'" + text).otherwise(text)
