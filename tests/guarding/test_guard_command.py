"""`leery guard`."""

import numpy as np
import polars as pl
import pytest

from leery.guarding import Guard


@pytest.fixture(autouse=True)
def files(draw, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    draw(1000).save("reference.parquet")
    draw(200, 1, blind=15).save("blind.parquet")


def write_csv(rows, path, **columns):
    rows.features.with_columns(prob=rows.probs[:, 1], label=rows.labels, **columns).write_csv(path)


def test_it_says_what_is_rejected_and_why(cli):
    run = cli("guard", "reference.parquet", "blind.parquet")
    said = " ".join(run.out.split())
    assert run.status == 0
    assert "rejects 100.0% of the target's rows, against 5.0% of in-domain rows" in said
    assert "in the embeddings" in said and "Errors caught" in said
    assert "outputs alone" in cli("guard", "reference.parquet", "--without", "embeddings").out


def test_the_json_and_the_table_hold_what_python_gives(cli, draw, check_schema):
    rows = draw(300, 2)
    rows.save("rows.parquet")
    record = cli("guard", "reference.parquet", "rows.parquet", "--reject", 0.1, "--table", "t.parquet", "--json").json
    check_schema(record, "guard")
    decisions = Guard(draw(1000), reject=0.1).check(rows)
    assert pl.read_parquet("t.parquet").drop("row").equals(decisions.to_frame())
    assert record["target"]["rejected"] == pytest.approx(np.mean(~decisions.accepted))
    assert record["target"]["accepted_accuracy"] == pytest.approx(rows.correct[decisions.accepted].mean())
    assert record["target"]["errors_caught"] == pytest.approx(np.mean(~decisions.accepted[~rows.correct]))


def test_a_saved_guard_takes_the_references_place(cli, check_schema):
    fitted = cli("guard", "reference.parquet", "blind.parquet", "--accuracy", 0.95, "--save", "saved", "--json").json
    assert cli("guard", "saved", "blind.parquet", "--json").json == fitted
    check_schema(alone := cli("guard", "saved", "--json").json, "guard")
    assert (alone["accuracy"], alone["target"]) == (0.95, None)
    assert "at least 95% right" in " ".join(cli("guard", "saved").out.split())


def test_without_rows_the_table_is_the_references_held_out(cli):
    cli("guard", "reference.parquet", "--table", "t.csv")
    assert pl.read_csv("t.csv")["accepted"].sum() == 950


def test_features_are_read_when_asked_for_and_as_the_reference_had_them(cli, loans):
    write_csv(loans(1000), "loans.csv")
    write_csv(loans(200, 1, branch=pl.lit("007")), "one-branch.csv")
    write_csv(loans(200, 1, children=pl.lit(15)), "broken.csv")
    assert cli("guard", "loans.csv", "--json").json["features"] == []
    assert cli("guard", "loans.csv", "--feature", "owner", "--feature", "income", "--json").json["features"] == [
        "owner",
        "income",
    ]
    cli("guard", "loans.csv", "--all-features", "--save", "loans.guard")
    assert cli("guard", "loans.guard", "one-branch.csv", "--json").json["target"]["rejected"] < 0.1
    assert cli("guard", "loans.guard", "broken.csv", "--json").json["target"]["unfamiliar"] > 190


def test_users_text_stays_text(cli, draw):
    classes = ["=1+1", "007", "[bold]"]
    draw(300, classes=classes).with_columns(embeddings=None).save("named.parquet")
    draw(3, ids=["007", "=HYPERLINK(1)", "1e3"], classes=classes).save("rows.parquet")
    for table in ("t.csv", "t.parquet"):
        assert cli("guard", "named.parquet", "rows.parquet", "--table", table).status == 0
    assert pl.read_parquet("t.parquet")["id"].to_list() == ["007", "=HYPERLINK(1)", "1e3"]
    written = pl.read_csv("t.csv", infer_schema=False)
    assert written["id"].to_list() == ["007", "'=HYPERLINK(1)", "1e3"]
    assert written.columns[-3:] == ["prob_=1+1", "prob_007", "prob_[bold]"]
    assert not written["predicted"].str.starts_with("=").any()


def test_row_numbers_count_the_rows_that_were_skipped(cli, loans):
    write_csv(loans(300), "loans.csv")
    pl.DataFrame({"prob": [0.9, np.nan, 0.5, 0.1]}).write_csv("gaps.csv")
    cli("guard", "loans.csv", "gaps.csv", "--skip-bad", "--table", "t.csv")
    assert pl.read_csv("t.csv").select("row", "accepted").rows() == [(0, True), (2, False), (3, True)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("reference.parquet --accuracy 0.9999", "it takes at least"),
        ("reference.parquet --reject 0.1 --accuracy 0.9", "give one of them"),
        ("reference.parquet --table t.xlsx", ".csv or .parquet"),
        ("reference.parquet --save reference.parquet", "overwrite an input"),
        ("reference.parquet blind.parquet --table blind.parquet", "overwrite an input"),
        ("reference.parquet --save t.csv --table t.csv", "its own file"),
        ("saved blind.parquet --reject 0.1", "already fitted"),
        ("saved --table t.csv", "name the rows"),
        ("saved narrow.parquet", "narrow.parquet: the embeddings have 5 dimensions"),
        ("cut blind.parquet", "the guard is damaged"),
    ],
)
def test_bad_input_gets_a_message(cli, draw, tmp_path, arguments, message):
    Guard(draw(100)).save("saved")
    (tmp_path / "cut").write_bytes((tmp_path / "saved").read_bytes()[:500])
    draw(5, width=5).save("narrow.parquet")
    run = cli("guard", *arguments.split())
    assert (run.status, run.out) == (2, "")
    assert message in run.err
    assert not (tmp_path / "t.csv").exists()
