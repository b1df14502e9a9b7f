import csv

import polars as pl
import pytest

from leery import InputError
from leery.report.tables import save_table

TEXTS = ["007", "=1+1", "@SUM(A1)", "-x", "\t=1", "'=1", "-1", "it's", 'a,"b"\nc', "", None]


def test_parquet_keeps_every_value(tmp_path):
    table = pl.DataFrame({"=name": TEXTS}).with_columns(number=-1.5)
    save_table(table, tmp_path / "table.PARQUET")
    assert pl.read_parquet(tmp_path / "table.PARQUET").equals(table)


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical])
def test_csv_holds_no_formula_and_changes_nothing_else(tmp_path, kind):
    table = pl.DataFrame({"=name": pl.Series(TEXTS, dtype=kind), "other": "+a"}).with_columns(number=-1.5)
    save_table(table, tmp_path / "table.csv")
    with (tmp_path / "table.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=name", "other", "number"]
    written = ["007", "'=1+1", "'@SUM(A1)", "'-x", "'\t=1", "''=1", "-1", "it's", 'a,"b"\nc', "", ""]
    assert rows == [[text, "'+a", "-1.5"] for text in written]
    assert '"007"' in (tmp_path / "table.csv").read_text()


def test_another_suffix_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.csv or \.parquet"):
        save_table(pl.DataFrame({"a": [1]}), tmp_path / "table.xlsx")
    assert list(tmp_path.iterdir()) == []
