"""Joining two models' rows, where each wins, and the command."""

import numpy as np
import polars as pl
import pytest

import leery
from leery import InputError, Predictions


def sure_of(answers, classes, labels=None, **options):
    probs = 0.1 / len(classes) + 0.9 * (np.array(answers)[:, None] == np.array(classes))
    return Predictions.from_probs(probs, labels, classes=classes, **options)


def test_rows_and_classes_are_joined_by_name():
    old = sure_of(
        ["cat", "cat", "dog", "dog", "cat"], ["cat", "dog"], ["cat", "eel", "dog", None, "cat"], ids=[1, 2, 3, 4, 5]
    )
    new = sure_of(
        ["cat", "cat", "eel", "cat", "dog", "dog"], ["eel", "dog", "cat"], ["cat", *[None] * 5], ids=list("432189")
    )
    match = leery.compare(old, new)
    assert (match.rows, match.only_champion, match.only_challenger, match.labelled_rows) == (4, 1, 2, 4)
    assert (match.only_champion_classes, match.only_challenger_classes) == ((), ("eel",))
    assert (match.difference, match.champion.value) == (0.25, 0.5)
    assert match.to_frame().select("id", "outcome").rows() == [(3, "broken"), (2, "fixed"), (4, "fixed")]
    assert {part.name: part.difference.value for part in match.classes} == {"dog": -1, "cat": 1, "eel": 1}


def test_each_model_keeps_its_own_threshold_and_a_lone_score_takes_the_other_s_names():
    scores = np.array([0.2, 0.4, 0.6])
    old = Predictions.from_probs(np.column_stack([scores, 1 - scores]), ["no", "yes", "yes"], classes=["yes", "no"])
    match = leery.compare(old, Predictions.from_probs(scores, threshold=0.3), metric="recall")
    assert (match.champion.value, match.challenger.value) == (0.5, 1)


def test_a_log_of_winners_has_no_ranking():
    old = Predictions.from_top([0.9, 0.8, 0.7], ["a", "b", "b"], ["a", "a", "x"])
    new = sure_of(["a", "a", "a"], ["b", "a"])
    assert leery.compare(old, new).difference == pytest.approx(1 / 3)
    with pytest.raises(InputError, match="needs every class's score"):
        leery.compare(old, new, metric="roc_auc")


@pytest.mark.parametrize(
    ("theirs", "message"),
    [
        ({"ids": [7, 8]}, "no row in common"),
        ({"ids": [1, 1]}, "id 1 on two different rows"),
        ({"ids": [1, None]}, "rows without an id"),
        ({}, "rows without an id"),
        ({"ids": [1, 2], "classes": ["x", "y"]}, "no class in common"),
    ],
)
def test_rows_that_cannot_be_paired_are_refused(theirs, message):
    probs = [[0.9, 0.1], [0.2, 0.8]]
    with pytest.raises(InputError, match=message):
        leery.compare(
            Predictions.from_probs(probs, classes=["a", "b"], ids=[1, 2]), Predictions.from_probs(probs, **theirs)
        )


def test_labels_in_conflict_are_reported():
    with pytest.warns(leery.LeeryWarning, match="1 rows have one label"):
        assert leery.compare(sure_of([0, 1], [0, 1], [0, 1]), sure_of([0, 0], [0, 1], [0, 0])).difference == -0.5


@pytest.fixture
def files(models, tmp_path, monkeypatch):
    """A better challenger, which fails in the shop <b>."""
    monkeypatch.chdir(tmp_path)
    pair = models(3000, gain=1.5)
    shop = np.where(pair.ids % 15 == 0, "<b>", np.where(pair.ids % 2, "north", "south"))
    pair.new[shop == "<b>"] = pair.new[shop == "<b>", ::-1]
    ids = [f"r{each}" for each in pair.ids]
    time = np.datetime64("2026-01-01", "us") + pair.ids * np.timedelta64(1, "h")
    pl.DataFrame({"id": ids, "time": time, "shop": shop, "prob": pair.old[:, 1]}).write_csv("old.csv")
    pl.DataFrame({"id": ids, "prob": pair.new[:, 1]}).reverse().write_parquet("new.parquet")
    pl.DataFrame({"id": ids, "label": pair.truth}).write_csv("truth.csv")
    return pair


def test_a_segment_that_gets_much_worse_is_named(files, cli, check_schema):
    flags = "--labels truth.csv --by shop --every 1mo --json --table rows.csv"
    run = cli("compare", "old.csv", "new.parquet", *flags.split())
    check_schema(found := run.json, "compare")
    assert (found["verdict"], found["difference"]) == ("better", pytest.approx(files.difference))
    assert [part["name"] for part in found["segments"]["shop"] if part["much_worse"]] == ["<b>"]
    assert [words.split(" gets")[0] for words in found["summary"]["warnings"]] == ["shop = <b>"]
    assert [part["name"] for part in found["periods"]] == [f"2026-0{month}" for month in range(1, 6)]
    for parts in (found["periods"], found["segments"]["shop"]):
        assert sum(part["rows"] * part["difference"]["value"] for part in parts) == pytest.approx(
            3000 * files.difference
        )
    broken = (files.old.argmax(axis=1) == files.truth) & (files.new.argmax(axis=1) != files.truth)
    assert set(pl.read_csv("rows.csv").filter(outcome="broken")["id"]) == {f"r{each}" for each in files.ids[broken]}


def test_a_class_that_gets_much_worse_is_named_from_a_sample(models):
    pair = models(4000, 5, gain=1.5)
    pair.new[:, 4] /= 1000
    pair.new /= pair.new.sum(axis=1, keepdims=True)
    match = pair.compare(pair.compare().sample(400))
    assert match.verdict == "better"
    assert [part.name for part in match.classes if part.much_worse] == ["4"]


def test_equal_models_have_no_part_that_is_much_worse(models):
    pair = models(3000, 5, gain=0)
    assert pair.compare(pair.ids, every=60).summary.warnings == ()


def test_rounds_of_labels_open_the_gate(files, cli):
    command = ["compare", "old.csv", "new.parquet", "--fail-unless", "better"]
    for name, rows in (("one.csv", 8), ("two.csv", 300)):
        run = cli(*command, "--sample", rows, "--table", name, "--keep", "shop", "--blind")
        assert run.status == 4 and "undecided" in run.out
        todo = pl.read_csv(name)
        assert (todo.columns, len(todo)) == (["id", "shop", "chance", "label"], rows)
        todo.drop("label").join(pl.read_csv("truth.csv"), on="id").write_csv(name)
        command += ["--labels", name]
    run = cli(*command, "--json")
    assert (run.status, run.json["labelled_rows"]) == (0, 308)
    assert cli("compare", "new.parquet", "old.csv", *command[5:], "--fail-unless", "same").status == 3
    assert "has labels in it" in cli("compare", "old.csv", "new.parquet", "--sample", 5, "--table", "one.csv").err


def test_labels_may_be_anywhere(files, cli):
    truth = pl.read_csv("truth.csv").rename({"label": "outcome_"})
    pl.read_parquet("new.parquet").join(truth, on="id").write_parquet("both.parquet")
    for rest in ("both.parquet --column label=outcome_", "new.parquet --labels challenger=truth.csv"):
        assert cli("compare", "old.csv", *rest.split(), "--json").json["high"] == pytest.approx(files.difference)
    assert leery.compare("old.csv", pl.read_parquet("new.parquet"), labels="truth.csv").labelled_rows == 3000
    assert cli("compare", "old.csv", "new.parquet", "--column", "time=nothing").status == 2


def test_the_page(files, browse, tmp_path):
    match = leery.compare("old.csv", "new.parquet", labels="truth.csv", by="shop", keep="shop")
    leery.save_report(match, "page.html")
    with browse((tmp_path / "page.html").as_uri()) as page:
        page.wait_for_function("document.querySelectorAll('svg.marks').length == 4")
        assert page.inner_text("h1") == match.summary.headline
        assert "shop = <b> gets much worse" in page.inner_text("header")
        assert "<b>" in page.inner_text("[aria-label='Newly wrong']")
