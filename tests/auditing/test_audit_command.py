import os
import subprocess
import sys

import numpy as np
import pytest

from leery import Predictions


@pytest.fixture
def files(tmp_path, monkeypatch):
    """A reference, a set on which confidence understates the loss, and one without labels."""
    monkeypatch.chdir(tmp_path)
    labels = np.arange(100) % 2
    for name, confidence, right in (("home", 0.9, 90), ("away", 0.8, 30)):
        predicted = np.where(np.arange(100) < right, labels, 1 - labels)
        rows = Predictions.from_probs(np.where(predicted, confidence, 1 - confidence), labels)
        rows.save(f"{name}.parquet")
    rows.without_labels().save("bare.parquet")
    return tmp_path


def test_the_terminal_shows_a_table_and_names_stay_text(cli, files):
    run = cli("audit", "home.parquet", "--shifted", "[red]:smile:=away.parquet", "-o", "out/page")
    assert run.status == 0
    assert run.out.startswith("understates: ")
    assert ["[red]:smile:", "100", "80.0%", "30.0%", "1.000", "understates"] in [
        line.split() for line in run.out.splitlines()
    ]
    assert (files / "out" / "page").read_text(encoding="utf-8").startswith("<!doctype html>")


@pytest.mark.parametrize(
    ("shifted", "gate", "status"),
    [
        ("away", "blind", 0),
        ("away", "understates", 3),
        ("away", "tracks", 3),
        ("home", "tracks", 0),
        ("bare", "blind", 3),
    ],
)
def test_the_gate(cli, files, shifted, gate, status):
    run = cli("audit", "home.parquet", "--shifted", f"{shifted}.parquet", "--fail-on", gate, "--json")
    assert (run.status, list(run.json["shifted"])) == (status, [shifted])


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["missing.parquet"], "missing.parquet"),
        (["home.parquet", "--shifted", "a=away.parquet", "--shifted", "a=bare.parquet"], "twice"),
        (["home.parquet", "--sweep", "a=away.parquet"], "level"),
        (["home.parquet", "-o", "home.parquet"], "would overwrite"),
        (["home.parquet", "--fail-on", "bad"], "--fail-on"),
        (["home.parquet", "--n-levels", "5"], "--model"),
    ],
)
def test_bad_input_exits_with_two_and_loses_nothing(cli, files, args, message):
    before = (files / "home.parquet").read_bytes()
    run = cli("audit", *args)
    assert (run.status, run.out) == (2, "")
    assert message in run.err
    assert (files / "home.parquet").read_bytes() == before


def test_a_report_that_cannot_be_written_does_not_cost_the_result(cli, files):
    run = cli("audit", "home.parquet", "--shifted", "away.parquet", "--json", "-o", "home.parquet/page.html")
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
    command = [sys.executable, "-m", "leery", "audit", "home.parquet", "--shifted", "夜=away.parquet"]
    run = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True, check=True)
    assert rb"\u591c" in run.stdout
