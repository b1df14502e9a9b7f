"""Regressors, multi-label models, and a classifier's metrics that are no share."""

import copy
import gzip
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn import metrics

import leery
from leery import InputError, Monitor, Predictions
from leery.report.timeline import text
from leery.report.timeline.page import charts

FIXTURES = Path(__file__).parents[1] / "fixtures"
TAGS = ["oil", "gold", "wheat"]


def values(first, rows, *, harm=0.0, shift=0.0, bias=0.0, unit=1.0):
    """Errors have a long tail, and grow with the prediction and with a feature."""
    rng = np.random.default_rng(first)
    predicted, windy = np.exp(rng.normal(3 + shift, 0.5, rows)), rng.random(rows) < 0.3
    size = predicted / 10 * (1 + windy)
    labels = predicted - bias + size * (1 + harm) * rng.standard_t(3, rows)
    columns = (unit * each for each in (predicted, labels, predicted - 2 * size, predicted + 2 * size))
    return Predictions.from_values(*columns, ids=first + np.arange(rows), features=pl.DataFrame({"windy": windy}))


def tags(first, rows, *, harm=0.0, shift=0.0):
    rng = np.random.default_rng(first)
    probs = expit(rng.normal(-1, 4 / (1 + 4 * shift), (rows, 3)))
    truth = (rng.random(probs.shape) < probs) ^ (rng.random(probs.shape) < harm / 6)
    return Predictions.from_tags(probs, truth, classes=TAGS, ids=first + np.arange(rows))


def kinds(events):
    return [(event.kind, event.state) for event in events]


def late(monitor, rows):
    return monitor.add_labels(rows.ids, rows.labels)


@pytest.fixture(params=[values, tags])
def model(request):
    return request.param


def test_harder_rows_put_the_model_at_risk_until_they_stop(model):
    monitor = Monitor(model(0, 3000))
    assert monitor.update(model(3000, 3000).without_labels()) == [] and monitor.state == "steady"
    start, *_ = monitor.update(model(6000, 1000, shift=0.7).without_labels())
    signal, name = ("predictions", "mae") if model is values else ("confidence", "micro_f1")
    assert (start.state, start.signal, start.reason.judgement.limit.metric) == ("at_risk", signal, name)
    assert 2990 < start.since <= start.row < 3400 and start.estimate.accuracy is None
    assert kinds(monitor.update(model(7000, 2000).without_labels()))[-1] == ("end", "steady")


def test_late_labels_show_harm_and_a_correction_withdraws_it(model):
    monitor, wrong, right = Monitor(model(0, 3000)), model(3000, 2000, harm=2), model(3000, 2000)
    assert monitor.update(wrong.without_labels()) == []
    receipt = late(monitor, wrong[::8])
    assert (receipt.matched, kinds(receipt)[0]) == (250, ("start", "hurt"))
    assert late(monitor, wrong[::8]).repeated == 250
    assert late(monitor, right[::8]).corrected > 100
    assert monitor.state == "steady" and monitor.timeline.harms[0].withdrawn
    (name,), group = {monitor.timeline.metric}, monitor.timeline.measured[0]
    own = leery.estimate(model(0, 3000), right[group.first_row : group.last_row + 1 : 8])
    assert group.metrics[name].value == pytest.approx(own.measured.metrics[name].value)


def test_with_every_label_the_figures_are_scikit_learns(model):
    monitor, rows = Monitor(model(0, 2000)), model(2000, 1000)
    monitor.update(rows)
    truth, ours, found = rows.label_values, rows.predicted_values, monitor.performance.metrics
    if model is values:
        expected = {"mae": metrics.mean_absolute_error(truth, ours), "r2": metrics.r2_score(truth, ours)}
    else:
        expected = {"micro_f1": metrics.f1_score(truth, ours, average="micro")}
    assert {name: found[name].value for name in expected} == pytest.approx(expected)


def test_any_split_with_a_save_between_gives_the_same_events(model, tmp_path):
    parts = model(3000, 300), model(4000, 600, shift=0.7), model(5000, 700), model(6000, 600, harm=2)
    rows, monitor = Predictions.concat(parts), Monitor(model(0, 2000), label_window=1000)
    events, split = copy.deepcopy(monitor).update(rows), []
    for part in np.split(np.arange(len(rows)), [1, 2, 350, 351, 1000, 1700]):
        split += monitor.update(rows[part])
        monitor.save(tmp_path / "state")
        monitor = Monitor.load(tmp_path / "state")
    assert len(events) > 2 and [event.to_dict() for event in split] == [event.to_dict() for event in events]


def test_the_budget_holds_for_a_long_tail_just_within_the_margin():
    monitor = Monitor(values(0, 20_000), false_alarm_every=5000)
    events = monitor.update(values(20_000, 100_000, harm=0.2))
    assert sum(event.kind == "start" for event in events) <= 20 and monitor.timeline.changes[-1].number <= 25


def test_harm_in_one_row_of_fifty_is_found():
    rows = values(3000, 5000)
    labels = rows.label_values + 150 * (np.arange(5000) % 50 == 0)
    assert kinds(Monitor(values(0, 3000)).update(rows.with_labels(rows.ids, labels)))[0] == ("start", "hurt")


@pytest.mark.parametrize(
    ("metric", "change"),
    [("bias", {"bias": 4}), ("bias", {"bias": -4}), *((name, {"harm": 2}) for name in ("rmse", "r2", "coverage"))],
)
def test_each_of_a_regressors_metrics_can_be_the_limit(metric, change):
    monitor = Monitor(values(0, 4000), metric=metric)
    assert monitor.update(values(4000, 3000)) == []
    assert kinds(monitor.update(values(7000, 1500, **change)))[0] == ("start", "hurt")


@pytest.mark.parametrize("unit", [1e-9, 1e12])
def test_a_regressors_units_make_no_difference(unit):
    def events(unit):
        rows = values(3000, 500, shift=0.3, harm=1, unit=unit)
        return [(event.kind, event.row) for event in Monitor(values(0, 2000, unit=unit)).update(rows)]

    assert events(unit) == events(1) != []


def test_labels_in_other_units_are_named_as_a_fault():
    monitor, rows = Monitor(values(0, 2000)), values(2000, 300)
    monitor.update(rows.with_labels(rows.ids, 100 * rows.label_values))
    assert monitor.state == "hurt" and "other units (about 100 times" in text.summary(monitor.timeline)


def test_intervals_are_watched_while_the_rows_have_them():
    monitor, rows = Monitor(values(0, 3000), alarm_on="change"), values(3000, 300)
    wider = Predictions.from_values(rows.predicted, None, 2 * rows.low - rows.high, rows.high)
    (other := copy.deepcopy(monitor)).update(wider)
    assert "The intervals' mean width is up" in other.timeline.episodes[0].detail
    assert monitor.update(Predictions.from_values(rows.predicted)) == [] and monitor.signals == ("predictions",)


def test_a_tag_that_vanishes_is_named():
    probs = tags(3000, 1000).probs.copy()
    probs[:, 1] = 0.001
    monitor = Monitor(tags(0, 3000).without_labels(), signals=["tags"])
    monitor.update(Predictions.from_tags(probs, classes=TAGS))
    assert "The mix of tags changed" in (detail := monitor.timeline.episodes[0].detail) and "'gold' went" in detail


def test_what_has_no_meaning_for_a_task_is_refused(model):
    with pytest.raises(InputError, match=r"'classes' has no meaning for a (regressor|multi-label model); choose"):
        Monitor(model(0, 1000), signals=["classes"])
    unlabelled = Monitor(model(0, 1000).without_labels())
    unlabelled.update(model(1000, 50))
    with pytest.raises(InputError, match="made without labels in the reference"):
        Monitor(model(0, 1000)).restore(unlabelled.snapshot())
    unlabelled.rebaseline(model(2000, 1000))
    unlabelled.update(model(3000, 500, harm=3))
    assert unlabelled.state == "hurt"


def test_the_command_takes_late_labels_and_draws_the_tasks_page(model, cli, check_schema, tmp_path):
    rows, files = model(3000, 600, shift=0.7, harm=1), [tmp_path / name for name in ("a.parquet", "b.parquet")]
    model(0, 2000).save(files[0])
    rows.without_labels().save(files[1])
    pl.DataFrame({"id": rows.ids, "label": rows.labels.tolist()}).write_parquet(tmp_path / "labels.parquet")
    options = "--task", rows.task.kind, "--state", tmp_path / "state", "-o", tmp_path / "page.html", "--json"
    first, second = (
        cli("watch", *files, *options, *more) for more in ((), ("--late-labels", tmp_path / "labels.parquet"))
    )
    events = [json.loads(line) for line in (first.out + second.out).splitlines()]
    assert [events[0]["state"], events[-1]["state"]] == ["at_risk", "hurt"]
    check_schema(events[0], "event")
    page, shown = (tmp_path / "page.html").read_text(), charts(Monitor.load(tmp_path / "state").timeline)
    assert ("errors residuals" in shown, "By tag" in page) == (model is values, model is tags)
    assert "ccuracy" not in second.err + "".join(chart.title + chart.reading for chart in shown.values())


def test_a_state_of_format_4_continues_as_it_did(model, tmp_path):
    """Saved with 60 rows of a reference of 300, and 40 of their labels."""
    saved = FIXTURES / f"monitor-4-{model.__name__}.state.gz"
    (tmp_path / "state").write_bytes(gzip.decompress(saved.read_bytes()))
    monitor = Monitor.load(tmp_path / "state")
    receipt = late(monitor, model(300, 60, harm=5))
    again = receipt.repeated + receipt.corrected  # on another processor, a label's last digit may differ
    assert (monitor.rows, monitor.state, again, receipt.matched) == (60, "hurt", 40, 20)
    assert kinds(monitor.update(model(400, 1500)))[-1][0] == "end"


def scored(first, rows, *, truth=1.0, base=0.0):
    rng = np.random.default_rng(first)
    logits = rng.normal(-1, 2, rows)
    labels = (rng.random(rows) < expit(truth * logits + base)).astype(int)
    return Predictions.from_logits(logits, labels, ids=first + np.arange(rows))


@pytest.mark.parametrize(
    ("options", "change"),
    [
        ({"costs": {"fn": 10, "fp": 1}}, {"base": 1.5}),
        *(({"metric": name}, {"truth": 0.2}) for name in ("average_precision", "log_loss", "brier", "ece")),
        ({"metric": "ece"}, {"truth": 9}),
    ],
)
def test_each_of_a_classifiers_losses_can_be_the_limit(options, change):
    monitor = Monitor(scored(0, 5000), **options)
    assert monitor.update(scored(5000, 4000)) == []
    monitor.restore(monitor.snapshot())
    assert kinds(monitor.update(scored(9000, 3000, **change)))[0] == ("start", "hurt")


def test_ece_says_that_outputs_cannot_tell_it():
    monitor = Monitor(scored(0, 2000), metric="ece")
    assert monitor.update(Predictions.from_logits(np.random.default_rng(0).normal(0, 0.5, 500))) == []
    assert monitor.state == "unknown" and "outputs alone cannot tell ECE" in monitor.reason


def test_errors_that_are_no_more_but_dearer_are_harm():
    def rows(first, mistaken_for):
        rng = np.random.default_rng(first)
        logits = rng.normal(size=(3000, 3))
        labels = (logits.argmax(axis=1) + mistaken_for * (rng.random(3000) < 0.1)) % 3
        return Predictions.from_logits(logits, labels)

    monitor = Monitor(rows(0, 1), costs=[[0, 9, 1], [1, 0, 9], [9, 1, 0]])
    assert kinds(monitor.update(rows(1, 2)))[0] == ("start", "hurt")
    assert np.mean([group.metrics["cost"].value for group in monitor.timeline.measured]) == pytest.approx(0.9, abs=0.1)
