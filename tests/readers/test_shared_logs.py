"""Whole commands on logs as production leaves them. The cases' README says how to read what is expected."""

import json

import pytest

CASES = """batched-replies corrected-labels dates-and-a-zone delivered-twice delta-table export-with-its-own-id
header-case labels-without-the-key no-shared-feature partition-columns path-in-the-log-only renumbered-sample
rotated-log thousands true-or-one uuid-ids which-time"""


@pytest.mark.parametrize("case", CASES.split())
def test_a_log_gives_the_right_result(case, shared, cli, monkeypatch):
    expected = json.loads((shared / "cases" / "logs" / "expected.json").read_text())[case]
    monkeypatch.chdir(shared / "cases" / "logs" / case)
    run = cli(*expected["command"], "--json")
    assert run.status == (2 if expected.get("refused") else expected.get("exit", 0)), run.err
    if "rows" not in expected:
        return
    periods = run.json["periods"]
    assert ([period["rows"] for period in periods], periods[0]["name"]) == (expected["rows"], expected["first_day"])
    assert [period["labelled_rows"] for period in periods] == (expected["rows"] if expected["accuracy"] else [0, 0, 0])
    if expected["accuracy"]:
        accuracies = [period["metrics"]["accuracy"]["value"] for period in periods]
        tie = (case == "delta-table") / 900  # one row of class 0 has exactly 0.5, which the case counts for class 1
        assert sum(accuracies) / len(periods) == pytest.approx(expected["accuracy"] + tie, abs=1e-4)
    for period in periods:
        moved = {feature["name"]: feature["moved"] for feature in period["features"]}
        assert sorted(segment["value"] for segment in period["segments"]) == expected.get("segments", [])
        assert moved.keys() >= set(expected.get("features", ()))
        assert "unmoved" not in expected or moved[expected["unmoved"]] is False
