import json

import numpy as np
import polars as pl
import pytest

import leery


def frame(rows, world, seed):
    """`world` gives each row's true probability, from the model's and from its place in the log."""
    rng, place = np.random.default_rng(seed), np.arange(rows)
    prob = rng.beta(0.5, 0.5, rows)
    label = (rng.random(rows) < world(prob, place)).astype(int)
    return pl.DataFrame({"id": place, "prob": prob, "label": label, "week": [f"<w{at // 200:02}>" for at in place]})


def sound(prob, _):
    return prob


def turns(prob, place):
    return np.where(place < 400, prob, 1 - prob)


REFERENCE = frame(1000, sound, 0).drop("week")


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = frame(1600, turns, 1).sample(fraction=1, shuffle=True, seed=0)
    REFERENCE.write_csv("reference.csv")
    log.drop("label").write_csv("log.csv")
    log["id", "label"][::2].write_csv("labels.csv")
    return log, ("repair", "reference.csv", "log.csv", "--labels", "labels.csv", "--every", "week")


def test_the_command_tells_the_truth_and_writes_what_it_used(cli, files, check_schema, tmp_path):
    log, command = files
    run = cli(*command, "--json", "--table", "fixed.parquet", "--save", "model.repair", "-o", "page.html")
    check_schema(found := run.json, "repair")
    fixed = pl.read_parquet("fixed.parquet")
    assert fixed["id"].to_list() == log["id"].to_list() and fixed["period"].to_list() == log["week"].to_list()
    right = (fixed["predicted"] == log["label"]).to_numpy()
    assert found["effect"]["repaired"] == pytest.approx(right[::2].mean(), abs=0.01)
    gain = right.mean() - ((log["prob"] > 0.5) == log["label"]).mean()
    assert 0.2 < found["effect"]["gain"]["low"] < gain < found["effect"]["gain"]["high"]
    assert found["verdict"] == "helps" and [each["changed_rows"] for each in found["periods"][:3]] == [0, 0, 0]
    assert leery.Repair.load("model.repair").apply(pl.DataFrame({"prob": [0.02]})).predicted.tolist() == [1]
    page = (tmp_path / "page.html").read_text()
    assert found["headline"] in page and "<w07>" not in page and "&lt;w07&gt;" in page


def test_costs_as_flags_and_as_a_file(cli, files, tmp_path):
    (tmp_path / "costs.json").write_text(json.dumps([[0, 1], [9, 0]]))
    command = "repair", "reference.csv", "log.csv", "--every", "1000", "--cost"
    runs = [cli(*command, costs, "--json").json for costs in ("fn=9,fp=1", "1:0=9", "costs.json")]
    assert runs[0] == runs[1] == runs[2] and runs[0]["threshold"] == pytest.approx(0.1, abs=0.05)
    assert "above a probability of" in cli(*command, "fn=9").out
    assert "fn=50,fp=1" in cli(*command, "dear").err


def test_mistakes_are_refused_before_the_work(cli, files):
    _, command = files
    assert "has no labels" in cli(*command[:3]).err
    assert "overwrite an input" in cli(*command, "--save", "log.csv").err
    assert "no feature" in cli(*command, "--ignore", "wek").err


@pytest.mark.parametrize(
    ("verdict", "world"),
    [
        ("not_needed", sound),
        ("retrain", lambda prob, _: 0.5),
        ("partly", lambda prob, _: 0.6 - 0.3 * prob),
    ],
)
def test_verdicts(verdict, world):
    assert leery.repair(REFERENCE, frame(2400, world, 2), every=300).record.verdict == verdict


def test_a_repair_that_began_late_has_not_failed():
    log = frame(2400, lambda prob, place: np.where(place < 2000, prob, 1 - prob), 2)
    log = log.with_columns(label=pl.when(pl.col("id") % 2 == 0).then("label"))
    replay = leery.repair(REFERENCE, log, every=300)
    assert replay.record.active and replay.record.recent.raw < 0.6 and replay.record.verdict == "unknown"


def test_a_few_labels_show_neither_that_all_is_well_nor_that_a_repair_fails():
    for wrong_every in (200, 80):  # 80% right, as on the reference, and 50%
        label = (pl.col("prob") > 0.5).xor(pl.col("id") % wrong_every == 0).cast(int)
        log = frame(2400, sound, 2).with_columns(label=pl.when(pl.col("id") % 40 == 0).then(label))
        assert leery.repair(REFERENCE, log, every=300).record.verdict == "unknown"


def test_a_new_class_is_named_as_the_reason_to_retrain():
    log = frame(1200, sound, 3).with_columns(label=pl.when(pl.col("id") % 3 == 0).then(7).otherwise("label"))
    with pytest.warns(leery.LeeryWarning, match="new classes"):
        record = leery.repair(REFERENCE, log, every=300).record
    assert record.verdict == "retrain" and "33.3% of recent rows are of classes" in " ".join(record.summary)


def test_a_period_without_rows_or_labels_and_a_log_with_too_few(tmp_path):
    log = frame(600, sound, 4).with_columns(
        time=pl.datetime(2024, 1, 1 + pl.col("id") // 200 * 2), label=pl.when(pl.col("id") < 5).then("label")
    )
    replay = leery.repair(REFERENCE, log, every="1d")
    assert replay.record.verdict == "unknown" and [each.rows for each in replay.record.periods] == [200, 0, 200, 0, 200]
    leery.save_report(replay, tmp_path / "page.html")
    assert "No day has enough labels" in (tmp_path / "page.html").read_text()
