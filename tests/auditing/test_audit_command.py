import os
import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pytest

from leery import Predictions


@pytest.fixture
def files(tmp_path, monkeypatch):
    """A reference, a set on which confidence understates the loss, and one without labels."""
    monkeypatch.chdir(tmp_path)
    labels = np.arange(100) % 2
    for name, confidence, right in (("day", 0.9, 90), ("dusk", 0.8, 30)):
        predicted = np.where(np.arange(100) < right, labels, 1 - labels)
        rows = Predictions.from_probs(np.where(predicted, confidence, 1 - confidence), labels)
        rows.save(f"{name}.parquet")
    rows.without_labels().save("bare.parquet")
    return tmp_path


def test_the_terminal_shows_a_table_and_names_stay_text(cli, files):
    run = cli("audit", "day.parquet", "--shifted", "[red]:smile:=dusk.parquet", "-o", "out/page")
    assert run.status == 0
    assert run.out.startswith("understates: ")
    assert ["[red]:smile:", "100", "80.0%", "30.0%", "1.000", "understates"] in [
        line.split() for line in run.out.splitlines()
    ]
    assert (files / "out" / "page").read_text(encoding="utf-8").startswith("<!doctype html>")


@pytest.mark.parametrize(
    ("shifted", "gate", "status"),
    [
        ("dusk", "blind", 0),
        ("dusk", "understates", 3),
        ("dusk", "tracks", 3),
        ("day", "tracks", 0),
        ("bare", "blind", 3),
    ],
)
def test_the_gate(cli, files, shifted, gate, status):
    run = cli("audit", "day.parquet", "--shifted", f"{shifted}.parquet", "--fail-on", gate, "--json")
    assert (run.status, list(run.json["shifted"])) == (status, [shifted])


@pytest.mark.parametrize(
    ("shifted", "most", "status", "said"),
    [
        ("dusk", 0.59, 3, "dusk loses 60.0 points of accuracy, and 59 are allowed"),
        ("dusk", 0.6, 0, ""),
        ("day", 0, 0, ""),
        ("bare", 0.5, 3, "to tell what is lost on bare"),
    ],
)
def test_the_gate_on_the_loss(cli, files, shifted, most, status, said):
    run = cli("audit", "day.parquet", "--shifted", f"{shifted}.parquet", "--max-loss", most)
    assert (run.status, "The gate fails" in run.err) == (status, status == 3)
    assert said in run.err


def test_the_page_names_its_model_files_and_date(cli, files):
    days = [f"{datetime.now(UTC):%Y-%m-%d}"]
    cli("audit", "day.parquet", "--shifted", "night=dusk.parquet", "--name", "fraud <v7>", "-o", "page.html")
    days.append(f"{datetime.now(UTC):%Y-%m-%d}")
    top = (files / "page.html").read_text(encoding="utf-8").split('<div id="about">')[1].split("<header")[0]
    assert all(words in top for words in ("fraud &lt;v7&gt;", "day.parquet", "night <samp>dusk.parquet"))
    assert any(day in top for day in days)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["missing.parquet"], "missing.parquet"),
        (["day.parquet", "--shifted", "a=dusk.parquet", "--shifted", "a=bare.parquet"], "twice"),
        (["day.parquet", "--sweep", "a=dusk.parquet"], "level"),
        (["day.parquet", "-o", "day.parquet"], "would overwrite"),
        (["missing.parquet", "-o", "report.pdf"], "not a .pdf file"),
        (["missing.parquet", "--shifted", "dusk.parquet", "--max-loss", "5"], "such as 0.05"),
        (["missing.parquet", "--shifted", "dusk.parquet", "--max-loss", "nan"], "such as 0.05"),
        (["day.parquet", "--max-loss", "0.1"], "add --shifted"),
        (["day.parquet", "--fail-on", "bad"], "--fail-on"),
        (["day.parquet", "--n-levels", "5"], "--model"),
    ],
)
def test_bad_input_exits_with_two_and_loses_nothing(cli, files, args, message):
    before = (files / "day.parquet").read_bytes()
    run = cli("audit", *args)
    assert (run.status, run.out) == (2, "")
    assert message in run.err
    assert (files / "day.parquet").read_bytes() == before


def test_a_report_that_cannot_be_written_does_not_cost_the_result(cli, files):
    run = cli("audit", "day.parquet", "--shifted", "dusk.parquet", "--json", "-o", "day.parquet/page.html")
    assert (run.status, run.json["verdict"]) == (2, "understates")
    assert "cannot write" in run.err


def test_the_demo_audits_the_recorded_run(cli, tmp_path, check_schema):
    run = cli("demo", "-o", tmp_path / "demo.html", "--json")
    check_schema(run.json, "audit")
    assert run.json["reference"]["accuracy"] > 0.98
    assert len(run.json["shifted"]) == 2
    assert {len(sweep["levels"]) for sweep in run.json["sweeps"].values()} == {40}
    assert (tmp_path / "demo.html").stat().st_size < 3_000_000


def test_importing_leery_and_its_command_loads_nothing_heavy():
    code = "import sys, leery, leery.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"numpy", "numba", "scipy", "polars", "altair", "torch"}.isdisjoint(loaded)


def test_a_name_outside_the_terminals_encoding_is_no_crash(files):
    command = [sys.executable, "-m", "leery", "audit", "day.parquet", "--shifted", "夜=dusk.parquet"]
    run = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True, check=True)
    assert rb"\u591c" in run.stdout
