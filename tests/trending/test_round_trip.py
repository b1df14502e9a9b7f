"""From `leery sample` to a labeller's tool and back. The exports in the fixtures were written by Label Studio 1.23."""

import io
import json
import shlex
from pathlib import Path
from xml.etree import ElementTree

import polars as pl
import pytest

import leery
from leery import InputError
from leery.readers import read_labels

EXPORTS = Path(__file__).parents[1] / "fixtures" / "label-studio"
ID = pl.col("id")
FILES = "reference.csv", "log.csv"


@pytest.fixture
def log(traffic, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    traffic(3000, seed=1).write_csv("reference.csv")
    log = traffic(2000).with_columns(text="=row " + ID.cast(str), random=ID % 2 == 0, request_id=ID + 1)
    log.drop("label").write_csv("log.csv")
    return log


def labelled(cli, *options):
    run = cli("trend", *FILES, "--every", 1000, "--json", *options)
    assert run.status == 0, run.err
    return [(period["labelled_rows"], period["metrics"]["accuracy"]["value"]) for period in run.json["periods"]]


def annotation(choice, name="label", **more):
    return {"result": [{"from_name": name, "type": "choices", "value": {"choices": choice.split()}}], **more}


@pytest.mark.parametrize("name", ["export.json", "export.min.json", "export.csv"])
def test_each_export_gives_the_votes_winner(name):
    """r2 was skipped, r3 has two votes against a later one, r4 is a tie, r5 was skipped once, and r6 never opened."""
    log = {"id": ["007", "r2", "r3", "r4", "r5", "r6"], "predicted": ["cat", "dog"] * 3}
    rows = leery.read(log | {"confidence": [0.8, 0.7, 0.6, 0.9, 0.55, 0.65]}, labels=EXPORTS / name)
    assert rows.labels.tolist() == ["cat", None, "dog", "a & b", "dog", None]
    assert rows.chance[rows.labelled] == pytest.approx([0.0123456789012, 0.03, 0.04, 0.05])
    assert rows.label_counts.no_answer == (name == "export.json")  # the others leave skipped tasks out


def test_an_export_that_a_spreadsheet_has_touched():
    header, _, lines = (EXPORTS / "export.csv").read_text().partition("\n")
    retitled = read_labels(f"{header.replace('_', ' ').title()}\n{lines}".encode())
    assert retitled.to_plain() == read_labels(EXPORTS / "export.csv").to_plain()
    with pytest.raises(InputError, match="'chance' has '#REF!'"):
        read_labels(f"{header}\n{lines.replace('0.05', '#REF!')}".encode())


def test_an_export_of_tasks_from_elsewhere():
    def read(*annotations):
        tasks = [{"id": 1, "data": {"id": 70, "label": "old"}, "annotations": annotations}]
        found = read_labels(json.dumps(tasks).encode())
        return [(key, label) for key, label in zip(found.ids, found.labels.to_list(), strict=True) if label]

    first, second = ({"completed_by": 1, "updated_at": f"2026-01-0{day}T00:00:00Z"} for day in (1, 2))
    assert read(annotation("a", "topic")) == [(70, "a")]
    assert read(annotation("b", **second), annotation("a", **first), annotation("a", **first)) == [(70, "b")]
    assert read(annotation("a", ground_truth=True), annotation("b", completed_by=2)) == [(70, "a")]
    with pytest.raises(InputError, match="one class"):
        read(annotation("a b"))
    with pytest.raises(InputError, match="one class"):
        read_labels(b'annotation_id,annotator,lead_time,id,choice\n1,1,2,7,"{""choices"": [""a"", ""b""]}"\n')


def test_kept_columns_are_shown_and_mean_nothing_on_the_way_back(cli, log):
    options = "--total", 80, "--every", 1000, "--keep", "text,random", "--keep", "request_id", "--blind"
    assert cli("sample", *FILES, *options).status == 0
    todo = pl.read_csv("todo.csv")
    assert todo.columns == ["id", "period", "text", "input_random", "input_request_id", "chance", "label"]
    assert todo["text"].to_list() == [f"'=row {each}" for each in todo["id"]]
    todo = todo.with_columns(label=log["label"][todo["id"]])
    todo.select("id", "chance", "label").write_csv("plain.csv")
    todo.write_csv("todo.csv", separator=";", decimal_comma=True, include_bom=True, line_terminator="\r\n")
    assert labelled(cli, "--labels", "todo.csv") == labelled(cli, "--labels", "plain.csv")
    todo.with_columns(id=pl.int_range(1, 81)).write_csv("renumbered.csv")
    assert "count its lines" in cli("trend", *FILES, "--labels", "renumbered.csv").err
    assert "--keep" in cli("sample", *FILES, "--total", 5, "--keep", "txet").err


def test_tasks_come_back_and_a_second_round_builds_on_them(cli, log):
    assert cli("sample", *FILES, "--total", 60, "--every", 1000, "--keep", "text", "-o", "tasks.json").status == 0
    tasks, config = json.loads(Path("tasks.json").read_text()), ElementTree.parse("tasks.xml")
    assert [each.get("value") for each in config.iter("Choice")] == ["0", "1", "new_class"]
    assert {each.get("value")[1:] for each in config.iter("Text")} == set(tasks[0]["data"]) - {"period", "chance"}
    for number, task in enumerate(tasks):
        task |= {"id": number, "annotations": [annotation(str(log["label"][int(task["data"]["row_id"])]))]}
    Path("tasks.json").write_text(json.dumps(tasks))
    assert cli("sample", *FILES, "--total", 5, "-o", "tasks.json").status == 2

    Path("todo.csv").write_text("id,label\n1,1\n")
    run = cli("sample", *FILES, "--total", 40, "--every", 1000, "--labels", "tasks.json")
    todo = pl.read_csv("todo-2.csv")
    todo.with_columns(label=log["label"][todo["id"]]).write_csv("todo-2.csv")
    advised = cli(*shlex.split(run.err.partition("Then run: leery")[2]), "--json")
    assert sum(period["labelled_rows"] for period in advised.json["periods"]) == 100


def test_options_for_a_labels_file_leave_the_other_files_alone(cli, log):
    log.select("id", "label").head(300).write_csv("plain.csv")
    log.select(ticket="id", answer="label", x="label", by=pl.lit("me")).head(300).write_csv("export.csv")
    expected, export = labelled(cli, "--labels", "plain.csv"), ("--labels", "export.csv")
    assert labelled(cli, *export, "--column", "id=ticket", "--column", "label=answer") == expected
    assert labelled(cli, *export, "--column", "labels:id=ticket", "--column", "labels:label=x") == expected
    for option in ("label=anwser", "labels:label=anwser"):
        assert "no column 'anwser'" in cli("trend", *FILES, *export, "--column", option).err


def test_a_shuffled_index_is_not_taken_in_order():
    log, labels = {"prob": [0.9, 0.2, 0.7, 0.4]}, ",label\n3,0\n0,1\n1,0\n2,1\n"
    with pytest.raises(InputError, match="labels:id=Unnamed: 0"):
        leery.read(log, labels=io.StringIO(labels))
    assert leery.read(log, labels=io.StringIO(labels), columns={"labels:id": "Unnamed: 0"}).correct.all()


def test_a_dated_correction_beats_the_undated_original_in_its_file():
    labels = io.StringIO("id,label,updated_at\n1,1,2026-03-15\n1,0,\n2,0,\n")
    assert leery.read({"id": [1, 2], "prob": [0.9, 0.2]}, labels=labels).labels.tolist() == [1, 0]
