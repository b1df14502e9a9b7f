"""The monitor goes by the one rule and the one table of metrics, and by default alarms on harm."""

import gzip
import logging
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import leery
from leery import LeeryWarning, Monitor, Predictions
from leery.metrics import METRICS, Metric

RELEASE = Path(__file__).parents[1] / "fixtures" / "71e9a7f"


def sure(rng, rows, *, errors=0.01, lost=None):
    """Ten classes, of which the last is rare. The outputs do not show its errors, nor that it has `lost` a class."""
    predicted = rng.choice(10, size=rows, p=[0.11] * 9 + [0.01])
    labels = np.where(rng.random(rows) < errors, (predicted + 1) % 9, predicted)
    labels = np.where(rng.random(rows) < (lost or 0), 9, labels)
    return Predictions.from_logits(rng.normal(size=(rows, 10)) + 8 * np.eye(10)[predicted], labels)


@pytest.mark.filterwarnings("ignore:the labels show")
@pytest.mark.parametrize(
    ("reference", "stream", "state", "kind"),
    [
        ({}, {}, "steady", None),
        ({}, {"errors": 0.04}, "hurt", "errors"),
        ({"errors": 0.2}, {"errors": 0.23}, "steady", None),
        ({"errors": 0.2}, {"errors": 0.3}, "hurt", "margin"),
        ({"errors": 0.2}, {"errors": 0.2, "lost": 0.03}, "hurt", "class"),
    ],
)
def test_each_limit_of_the_default_rule_gives_the_state_and_figure_of_the_other_verbs(reference, stream, state, kind):
    rng = np.random.default_rng(0)
    reference, rows = sure(rng, 10_000, **reference), sure(rng, 6000, **stream)
    monitor = Monitor(reference)
    events = monitor.update(rows)
    assert monitor.state == leery.estimate(reference, rows).state == state
    assert leery.trend(reference, rows, every=6000).periods[0].state == state
    assert [event.reason.judgement.limit.kind for event in events[:1]] == [kind] * bool(kind)
    latest = leery.estimate(reference, rows[-1000:]).measured.metrics
    decided = [name for name in latest if not METRICS[name].scored and name != "ece"]  # a monitor keeps no scores
    assert all(monitor.performance.metrics[name] == latest[name] for name in decided)
    if kind in ("errors", "class"):
        assert Monitor(reference, margin=0.05).update(rows) == []


def test_a_model_that_never_flags_is_hurt_and_the_unchanged_one_is_not_accused(shared):
    folder = shared / "streams" / "bird-strikes"
    reference = leery.read(folder / "reference.parquet")
    rows = leery.read(folder / "log.parquet", like=reference, labels=folder / "labels.parquet")
    for log in (rows, rows.without_labels()):
        assert Monitor(reference).update(log) == []
    dead = Predictions.from_probs(np.minimum(rows.probs[:, 1], 0.49), rows.label_index, classes=rows.classes)
    for log, state in ((dead, "hurt"), (dead.without_labels(), "at_risk")):
        monitor = Monitor(reference)
        monitor.update(log)
        assert monitor.state == state and "recall" in monitor.reason and monitor.timeline.commonest


def test_a_model_that_seldom_flags_is_at_risk_once_it_never_does():
    rng = np.random.default_rng(0)

    def draw(rows, most=np.inf):
        logits = rng.normal(-4, 1.5, rows)
        return Predictions.from_logits(np.minimum(logits, most), (rng.random(rows) < expit(logits)).astype(int))

    monitor = Monitor(draw(10_000))
    assert monitor.update(draw(50_000).without_labels()) == []
    assert [event.state for event in monitor.update(draw(9000, most=-0.01).without_labels())] == ["at_risk"]
    assert monitor.update(draw(9000).without_labels())[-1].kind == "end"


def test_a_metric_that_has_become_undefined_is_unknown():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, 3000)
    monitor = Monitor(
        Predictions.from_logits(logits, (rng.random(3000) < expit(logits)).astype(int)), metric="precision"
    )
    monitor.update(Predictions.from_logits(-np.abs(logits[:1000])))
    assert monitor.state == "unknown" and "undefined" in monitor.reason


def test_a_metric_that_is_added_to_the_table_is_bet_on_and_old_states_still_open(monkeypatch, tmp_path):
    rng = np.random.default_rng(0)
    reference, rows = sure(rng, 3000, errors=0.1), sure(rng, 1000, errors=0.4)
    before = Monitor(reference)
    before.update(rows)
    before.save(tmp_path / "state")

    def error_rate(sums):
        return (
            1 - sums.confusion.right.sum() / sums.confusion.predicted.sum() if sums.confusion.predicted.any() else None
        )

    table = {"errors": Metric("errors", "error rate", error_rate, higher_is_better=False), **METRICS}
    for name in reversed(list(METRICS)):  # backwards, since they are put back in the opposite order
        monkeypatch.delitem(METRICS, name)
    for name in reversed(table):
        monkeypatch.setitem(METRICS, name, table[name])
    estimates = Monitor.load(tmp_path / "state").timeline.estimates
    np.testing.assert_equal(estimates["accuracy"], before.timeline.estimates["accuracy"])
    assert np.isnan(estimates["errors"]).all()
    assert [event.state for event in Monitor(reference, metric="errors").update(rows)] == ["hurt"]
    assert Monitor(reference, metric="errors").update(sure(rng, 3000, errors=0.1)) == []


def test_harm_is_the_default_where_it_can_be_judged_and_a_state_keeps_its_mode(traffic, caplog):
    reference = traffic(2000, labelled=True)
    with caplog.at_level(logging.INFO, "leery"):
        assert Monitor(reference.without_labels()).alarm_on == "change" and "watching for change" in caplog.text
    for named, expected in ((None, "change"), ("harm", "harm")):
        monitor = Monitor(reference, alarm_on=named)
        assert monitor.alarm_on == "harm"
        monitor.restore(Monitor(reference, alarm_on="change").snapshot())
        assert monitor.alarm_on == expected


@pytest.mark.parametrize("mode", ["change", "harm"])
def test_a_state_of_the_last_release_opens_whole_and_counts_no_row_twice(cli, tmp_path, mode):
    state, log = tmp_path / "state", tmp_path / "log.csv"
    state.write_bytes(gzip.decompress((RELEASE / f"watch-{mode}.state.gz").read_bytes()))
    (start, *_), timeline = pl.read_ndjson(RELEASE / f"watch-{mode}.jsonl").to_dicts(), Monitor.load(state).timeline
    assert (timeline.rows, timeline.labelled_rows, timeline.state, timeline.alarm_on) == (800, 267, "hurt", mode)
    assert (timeline.episodes[0].start, timeline.episodes[0].since) == (start["row"], start["since"])
    assert "labels show harm" in timeline.reason and "labels show harm" in timeline.harms[0].detail

    later = (RELEASE / "log-later.csv").read_text().partition("\n")[2]
    for more, rows in (("", 800), (later, 1100), (later, 1100)):
        log.write_text((RELEASE / "log.csv").read_text() + more)
        run = cli("watch", RELEASE / "reference.csv", log, "--state", state, "--late-labels", RELEASE / "labels.csv")
        timeline = Monitor.load(state).timeline
        assert (run.status, timeline.rows, timeline.labelled_rows, timeline.alarm_on) == (0, rows, 267, mode)


def test_frames_and_paths_are_watched_as_predictions_are(tmp_path):
    reference, log = RELEASE / "reference.csv", RELEASE / "log.csv"
    expected = Monitor(leery.read(reference), alarm_on="change").update(leery.read(log))
    for opened in (str, pl.read_csv):
        assert Monitor(opened(reference), alarm_on="change").update(opened(log)) == expected != []
    Monitor(reference, alarm_on="change").save(tmp_path / "state")
    assert Monitor.load(tmp_path / "state").update(log) == expected


@pytest.mark.parametrize("by", ["label_index", "predicted_index", "confidence", "score"])
def test_a_sorted_reference_gives_what_a_shuffled_one_does(by):
    rng = np.random.default_rng(0)

    def draw(rows, mean):
        logits = rng.normal(mean, 1.5, rows).round(2)
        return Predictions.from_logits(logits, (rng.random(rows) < expit(logits)).astype(int))

    reference, rows = draw(4000, -3), Predictions.concat([draw(2000, -3), draw(1000, -1), draw(1000, -3)])
    order = np.argsort(reference.probs[:, 1] if by == "score" else getattr(reference, by), kind="stable")
    with pytest.warns(LeeryWarning, match="sorted by"):
        monitor = Monitor(reference[order])
    ours, theirs = (
        [(event.kind, event.row, event.state, event.detail) for event in each.update(rows)]
        for each in (monitor, Monitor(reference))
    )
    assert ours == theirs != []
