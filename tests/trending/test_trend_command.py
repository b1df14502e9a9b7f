"""`leery trend`, `leery sample` and `leery demo --trend`, on files."""

import shlex
from pathlib import Path

import polars as pl
import pytest

ID = pl.col("id")
FILES = "reference.csv", "log.csv"


@pytest.fixture
def log(traffic, tmp_path, monkeypatch):
    """Three days, of which the second is hurt. The files are in the working directory."""
    monkeypatch.chdir(tmp_path)
    traffic(3000, seed=1).write_csv("reference.csv")
    log = traffic.flipped(traffic(3000), ID.is_between(1000, 1999))
    log.drop("label").with_columns(note=pl.lit("only in the log")).write_csv("log.csv")
    log.select("id", "label").reverse().write_csv("labels.csv")
    return log


def states(run):
    return [period["state"] for period in run.json["periods"]]


def test_one_command_gives_json_a_page_and_a_table(cli, log, check_schema):
    options = "--labels", "labels.csv", "--every", "1d", "--by", "region", "-o", "t.html", "--table", "t.csv"
    run = cli("trend", *FILES, *options, "--json")
    check_schema(run.json, "trend")
    assert (run.status, states(run)) == (0, ["steady", "hurt", "steady"])
    assert {feature["name"] for feature in run.json["periods"][0]["features"]} == {"x", "noise", "region"}
    assert pl.read_csv("t.csv")["state"].to_list() == states(run)
    assert all(name in Path("t.html").read_text() for name in (*FILES, "labels.csv"))


def test_the_terminal_has_each_period_and_ends_with_what_to_do(cli, log):
    run = cli("trend", *FILES, "--labels", "labels.csv")
    assert "periods: 6h each" in run.err
    assert run.err.count("log.csv") == 1
    assert run.out.count(" hurt") >= 4
    assert run.out.index("2024-01-03 18:00") < run.out.index("When:") < run.out.index("What to do:")


def test_the_suggested_command_reads_the_files_in_the_same_way_and_keeps_the_labels(cli, log):
    log.select("time", "prob", request=2999 - ID).write_csv("log.csv")
    log.select("label", id=2999 - ID).head(50).write_csv("todo.csv")
    flags = "--column", "id=request", "--threshold", "0.45", "--skip-bad", "--labels", "todo.csv"
    pl.read_csv("reference.csv").select("time", "prob", "label", request="id").write_csv("reference.csv")
    advice = cli("trend", *FILES, *flags, "--every", "1d").out
    command = shlex.split(advice[advice.index("leery sample") :])
    assert cli(*command[1:]).status == 0
    picked = pl.read_csv("todo-2.csv").join(pl.read_csv("log.csv"), left_on="id", right_on="request")
    assert len(picked) == int(command[command.index("--total") + 1])
    assert "2024-01-01, at_risk" in advice
    assert picked["time"].str.starts_with("2024-01-01").mean() > 0.5
    assert (picked["predicted"] == (picked["prob"] >= 0.45)).all()


def test_the_gate(cli, log):
    command = "trend", *FILES, "--labels", "labels.csv", "--fail-on-harm"
    assert cli(*command, "--every", "1d").status == 0
    assert cli(*command, "--every", "1d", "--last", "2").status == 3


@pytest.mark.parametrize("stub", [1, 20, 40, 400])
def test_a_day_that_has_just_begun_does_not_open_the_gate(cli, log, stub):
    log[: 2000 + stub].write_csv("log.csv")
    assert cli("trend", *FILES, "--every", "1d", "--fail-on-harm").status == 3
    log[: 1000 + stub].with_columns(label=pl.col("prob") > 0.5).write_csv("log.csv")
    assert cli("trend", *FILES, "--every", "1d", "--fail-on-harm").status == 0


def test_a_gate_that_cannot_tell_does_not_pass(cli, log):
    log[:12].write_csv("log.csv")
    run = cli("trend", *FILES, "--every", "5", "--fail-on-harm", "--json")
    assert (run.status, run.json["summary"]["state"]) == (4, "unknown")
    assert "too few" in run.err


def test_what_became_of_the_labels_is_shown_everywhere(cli, log):
    labels = log.select("id", pl.col("label").cast(str))
    odd = {"id": [0, 1, 2, 3, 4, 5, 9000, 9001, 9002, 9003], "label": ["skip"] * 2 + ["refund"] * 3 + ["0"] * 5}
    pl.concat([pl.DataFrame({"id": [5], "label": ["1"]}), labels[6:], pl.DataFrame(odd)]).write_csv("labels.csv")
    command = "trend", *FILES, "--labels", "labels.csv", "--every", "1d"
    counts = {"corrected": 1, "unmatched": 4, "no_answer": 2, "new_classes": {"refund": 3}}
    assert cli(*command, "--json").json["labels"] == counts
    words = "1 corrected, 4 matched no row, 2 no answer, 3 of a new class"
    assert words in " ".join(cli(*command, "-o", "t.html").out.split())
    assert words in Path("t.html").read_text()


@pytest.mark.parametrize("column", ["batch", "date"])
def test_periods_by_a_column_that_only_the_log_has(cli, log, column):
    log.with_columns(pl.col("time").dt.date().alias(column)).drop("time").write_csv("log.csv")
    run = cli("trend", *FILES, "--every", column, "--json")
    assert [period["name"] for period in run.json["periods"]] == ["2024-01-01", "2024-01-02", "2024-01-03"]


def test_no_row_is_lost_to_a_missing_last_newline(cli, log):
    Path("log.csv").write_text(Path("log.csv").read_text().rstrip())
    assert cli("trend", *FILES, "--every", "3000", "--json").json["periods"][0]["rows"] == 3000


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--every", "weekly"], "span such as"),
        (["--by", "country"], "country"),
        (["--table", "t.xlsx"], ".csv or .parquet"),
        (["--table", "log.csv"], "overwrite an input"),
        (["--labels", "labels.csv", "--table", "labels.csv"], "overwrite an input"),
        (["-o", "t.pdf"], "HTML"),
        (["--last", "2"], "--fail-on-harm"),
    ],
)
def test_bad_options_are_refused_before_any_output(cli, log, options, words):
    run = cli("trend", *FILES, *options)
    assert (run.status, run.out, words in run.err) == (2, "", True)


def test_users_text_stays_text_in_the_table(cli, log):
    log.with_columns(batch=pl.Series(["=1+1", "007", "[red]x"]).gather(log["id"] // 1000)).write_csv("log.csv")
    for table in ("t.csv", "t.parquet"):
        assert "[red]x" in cli("trend", *FILES, "--every", "batch", "--table", table).out
    assert pl.read_csv("t.csv")["period"].to_list() == ["'=1+1", "007", "[red]x"]
    assert pl.read_parquet("t.parquet")["period"].to_list() == ["=1+1", "007", "[red]x"]


@pytest.mark.parametrize("ids", [ID + 500, "-x" + ID.cast(str), ID.cast(str).str.zfill(6), None], ids=range(4))
def test_two_rounds_of_picked_rows_join_back(cli, log, ids):
    (log.drop("id") if ids is None else log.with_columns(id=ids)).drop("label").write_csv("log.csv")
    truth = dict(log.select((ID if ids is None else ids).cast(str).alias("id"), "label").iter_rows())
    Path("done").mkdir()
    for number, labels in enumerate([[], ["--labels", "done/*.csv"]]):
        assert cli("sample", *FILES, "--rows", 60, "--every", "1d", *labels, "-o", f"todo-{number}.csv").status == 0
        todo = pl.read_csv(f"todo-{number}.csv", infer_schema=False)
        todo.with_columns(label=ID.str.strip_prefix("'").replace_strict(truth)).write_csv(f"done/{number}.csv")
    run = cli("trend", *FILES, "--every", "1d", "--labels", "done/*.csv", "--json")
    assert [period["labelled_rows"] for period in run.json["periods"]] == [120] * 3
    assert states(run) == ["steady", "hurt", "steady"]


def test_positions_count_the_rows_that_were_skipped(cli, log):
    log.with_columns(prob=pl.when(ID % 10 > 0).then("prob")).drop("id", "label").write_csv("log.csv")
    cli("sample", *FILES, "--rows", 20, "--every", 3000, "--skip-bad", "-o", "todo.parquet")
    todo = pl.read_parquet("todo.parquet").join(log, on="id")
    assert todo["confidence"].to_list() == pytest.approx((0.5 + (todo["prob"] - 0.5).abs()).to_list())
    assert len(todo) == 20


def test_sample_replaces_a_blank_file_but_never_labels(cli, log):
    command = "sample", *FILES, "--rows", 5, "-o", "todo.csv"
    assert [cli(*command).status, cli(*command).status] == [0, 0]
    pl.read_csv("todo.csv").with_columns(label=pl.when(pl.int_range(pl.len()) == 0).then(1)).write_csv("todo.csv")
    before = Path("todo.csv").read_bytes()
    assert (cli(*command).status, Path("todo.csv").read_bytes()) == (2, before)


def test_the_demo(cli, tmp_path, check_schema):
    run = cli("demo", "--trend", "--json", "-o", tmp_path / "demo.html")
    check_schema(run.json, "trend")
    summer = [period["state"] for period in run.json["periods"] if "2013-06-20" < period["name"] < "2013-07-31"]
    assert "hurt" in summer
    assert "Bureau of Transportation Statistics" in (tmp_path / "demo.html").read_text()
