"""Labels and rows as production delivers them: early, late, twice, corrected, or picked for being wrong."""

import copy
from functools import cache

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from leery import InputError, Monitor, Predictions, estimate
from leery.report.timeline import page, text
from leery.stats.intervals import wilson


def served(rows, first=0, *, lead=3.0, seed=0):
    rng = np.random.default_rng([seed, first])
    labels = rng.integers(10, size=rows)
    logits = 3 * (rng.normal(size=(rows, 10)) + lead * np.eye(10)[labels])
    return Predictions.from_logits(logits, labels, ids=first + np.arange(rows))


@cache
def _fresh(**options):
    return Monitor(served(5000, seed=1), **options)


def after(rows, **options):
    monitor = copy.deepcopy(_fresh(**options))
    monitor.update(rows.without_labels())
    return monitor


def counts(receipt):
    return receipt.matched, receipt.corrected, receipt.unknown, receipt.repeated, receipt.conflicting


def wrong(rows):
    return (rows.predicted + 1) % 10


def test_a_receipt_says_what_became_of_each_label_and_a_repeat_changes_nothing():
    monitor = after(served(20_000), label_window=1000)
    ids, labels = [19_000, 19_001, 19_001, 19_002, 19_002, 18_999, 25_000, 19_003], [1, 2, 2, 3, 4, 5, 6, None]
    assert counts(monitor.add_labels(ids, labels)) == (3, 0, 2, 1, 1)
    assert counts(monitor.add_labels(list(map(str, ids)), labels))[:2] == (0, 0)
    assert counts(monitor.add_labels([19_000], [7])) == (0, 1, 0, 0, 0)
    assert counts(monitor.add_labels([], [])) == (0, 0, 0, 0, 0)
    timeline, before = monitor.timeline, monitor.snapshot()
    assert (timeline.labelled_rows, timeline.intake.labels.unmatched) == (3, 2)
    assert "has left the window: 2" in text.summary(timeline) and "has left the window: 2" in page.html(timeline)
    for arguments, message in (
        (([19_010], [1, 2]), "2 labels for 1 ids"),
        (([19_010, 19_011], [1, "other"]), "may be misspelt, no answer or a new class"),
        (([None], [1]), "has no id"),
        (([19_010], [1], [0]), "probability above 0"),
    ):
        with pytest.raises(InputError, match=message):
            monitor.add_labels(*arguments)
    assert monitor.snapshot() == before


def test_text_ids_stay_text():
    ids = ["7", "007", "é", "-7", "9223372036854775807", "99999999999999999999", None, "7 "]
    monitor = after(Predictions.from_logits(served(8).logits, ids=ids))
    assert counts(monitor.add_labels([7, -7, 2**63 - 1, 0], [1] * 4)) == (3, 0, 1, 0, 0)
    assert counts(monitor.add_labels(["007", "é", "e", "99999999999999999999", "7 ", "7"], [1] * 6)) == (4, 0, 1, 1, 0)


def test_labels_that_come_before_their_rows_count_as_if_they_came_with_them():
    rows = served(2000)
    rows = rows.with_labels(rows.ids[1000:1200], wrong(rows[1000:1200]))
    early, together = after(rows[:0]), after(rows[:0])
    assert early.add_labels(rows.ids, rows.labels).unknown == 2000
    early.restore(early.snapshot())
    events = early.update(rows[:1100].without_labels()) + early.update(rows[1100:].without_labels())
    assert events == together.update(rows) and events[0].state == "hurt"
    assert early.timeline.intake.labels.unmatched == 0


@pytest.mark.parametrize("at_a_time", [150, 10])
@pytest.mark.parametrize("alarm_on", ["harm", "change"])
def test_corrected_labels_undo_what_the_wrong_ones_did(at_a_time, alarm_on):
    rows = served(3000)
    some, monitor, never_wrong = rows[::20], after(rows, alarm_on=alarm_on), after(rows, alarm_on=alarm_on)
    monitor.add_labels(some.ids, wrong(some))
    monitor.update(served(3000, 3000).without_labels())
    assert monitor.state == "hurt"
    monitor.restore(monitor.snapshot())
    for first in range(0, 150, at_a_time):
        monitor.add_labels(some.ids[first:][:at_a_time], some.labels[first:][:at_a_time])
    never_wrong.add_labels(some.ids, some.labels)
    never_wrong.update(served(3000, 3000).without_labels())

    timeline = monitor.timeline
    assert (monitor.state, monitor.alarming, "hurt" in timeline.states) == ("steady", False, False)
    assert timeline.harms and all(episode.withdrawn for episode in timeline.harms)
    assert text.past_worst(timeline) is None
    assert monitor.labelled == never_wrong.labelled and timeline.measured == never_wrong.timeline.measured


def test_a_correction_can_show_harm_and_a_small_one_does_not_unsay_it():
    rows = served(3000)
    some, monitor = rows[::20], after(rows)
    assert monitor.add_labels(some.ids, some.predicted) == []
    assert [event.state for event in monitor.add_labels(some.ids, wrong(some))] == ["hurt"]
    assert monitor.add_labels(some.ids[:2], some.predicted[:2]) == [] and monitor.state == "hurt"


def test_an_episode_that_is_over_is_withdrawn_too_and_one_that_the_outputs_raised_goes_on():
    rows = served(6000)
    some, monitor = rows[:3000:20], after(rows)
    monitor.add_labels(some.ids, wrong(some))
    assert monitor.add_labels(rows.ids[3000:], rows.labels[3000:])[-1].kind == "end"
    assert monitor.add_labels(some.ids, some.labels) == [] and monitor.timeline.harms[0].withdrawn

    noise = served(1000, lead=0)
    monitor = after(noise)
    monitor.add_labels(noise.ids[:60], wrong(noise[:60]))
    (ease,) = monitor.add_labels(noise.ids[:60], noise.predicted[:60])[:1]
    assert (ease.kind, ease.state, monitor.timeline.harms[0].worst) == ("ease", "at_risk", "at_risk")


def test_the_later_label_is_the_one_with_the_later_time():
    monitor = after(served(100))
    monitor.add_labels([5], [1], labelled_at=["2026-03-02"])
    assert counts(monitor.add_labels([5], [2], labelled_at=["2026-03-01"])) == (0, 0, 0, 0, 1)


def test_rows_that_come_twice_count_once_and_may_bring_their_labels():
    rows = Predictions.concat([served(500), served(500, 500, lead=0)])
    once, twice = after(rows[:0]), after(rows[:600])
    events = once.update(rows.without_labels())
    twice.restore(twice.snapshot())
    assert twice.update(rows[:600].without_labels()) + twice.update(rows[400:].without_labels()) == events[1:]
    assert (twice.rows, twice.timeline.intake.repeated_rows) == (1000, 800)
    twice.update(rows)
    assert (twice.rows, twice.timeline.labelled_rows, twice.state) == (1000, 1000, "hurt")


def test_unsure_is_no_error_and_a_new_class_is_named():
    rows = served(1000)
    monitor = after(rows)
    with pytest.raises(InputError, match=r"no label .* is one of the classes"):
        monitor.add_labels([400], ["eel"])
    receipt = monitor.add_labels(rows.ids[:301], ["unsure", "skip"] * 150 + [rows.labels[300]])
    assert (receipt.no_answer, receipt.matched, monitor.state) == (300, 1, "steady")
    assert monitor.add_labels([400], ["eel"]).new_class == 1
    assert monitor.timeline.intake.new_classes == {"eel": 1}


def test_complaints_raise_no_harm_once_they_are_marked_and_a_census_still_does():
    rows = served(10_000)
    complaints, marked, unmarked = rows[~rows.correct], after(rows), after(rows)
    assert marked.add_labels(complaints.ids, complaints.labels, random=False) == [] and marked.state == "steady"
    assert (marked.timeline.labelled_rows, marked.timeline.measured) == (len(complaints), ())

    unmarked.add_labels(complaints.ids, complaints.labels)
    assert unmarked.state == "hurt"
    unmarked.add_labels(complaints.ids, complaints.labels, random=False)
    assert unmarked.state == "steady"

    census = after(rows)
    assert census.add_labels(rows.ids[:500], wrong(rows[:500]), np.ones(500))[0].state == "hurt"


def test_harm_at_the_end_of_a_large_late_delivery_is_found():
    rows = served(30_000)
    monitor, last = after(rows), np.arange(30_000) >= 29_000
    events = monitor.add_labels(rows.ids, np.where(last & (rows.ids % 3 == 0), wrong(rows), rows.labels))
    assert [event.state for event in events] == ["hurt"] and abs(events[0].since - 29_000) < 100


def test_labels_that_have_stopped_do_not_excuse_the_outputs_for_ever():
    noise = served(1000, lead=0)
    monitor = after(noise, label_window=2000)
    assert monitor.add_labels(noise.ids, noise.predicted)[-1].kind == "end"
    assert monitor.update(served(1500, 1000, lead=0).without_labels()) == []
    assert [event.state for event in monitor.update(served(8000, 2500, lead=0).without_labels())] == ["at_risk"]


def test_what_is_not_known_is_not_called_steady():
    rows = served(1000)
    assert [after(rows[:count]).state for count in (0, 29, 30)] == ["unknown", "unknown", "steady"]
    monitor, some = after(rows), rows[::25]
    assert monitor.add_labels(some.ids, np.where(np.arange(40) % 3 == 0, wrong(some), some.labels)) == []
    assert (monitor.state, monitor.timeline.state) == ("unknown", "unknown") and "point to harm" in monitor.reason


@pytest.mark.parametrize("labels", [51, 60])
def test_the_range_of_the_latest_labels_is_that_of_a_sample_of_the_traffic(labels):
    rows = served(60, lead=2.0)
    some, monitor = rows[np.linspace(0, 59, labels).round().astype(int)], after(rows)
    monitor.add_labels(some.ids, some.labels)
    low, high = wilson(some.correct.mean(), labels)
    for figure in (monitor.labelled.metrics["accuracy"], monitor.labelled.from_labels["accuracy"]):
        assert figure.high - figure.low == pytest.approx(high - low, rel=0.15)


def test_complaints_that_alone_prove_harm_raise_it_and_can_be_taken_back():
    rows = served(3000)
    some, monitor = rows[np.random.default_rng(0).random(3000) < 0.3], after(rows)
    assert [event.state for event in monitor.add_labels(some.ids, wrong(some), random=False)] == ["hurt"]
    monitor.add_labels(some.ids, some.predicted, random=False)
    assert monitor.state == "steady"


def test_labels_that_contradict_their_chances_are_named():
    rows = served(6000)
    some, monitor = rows[~rows.correct][::3], after(rows)
    monitor.add_labels(some.ids, some.labels, np.full(len(some), 0.5))
    assert monitor.state == "unknown" and "chances" in monitor.reason


@pytest.mark.filterwarnings("ignore:the labels show")
@pytest.mark.parametrize("errors", range(4, 20, 2))
def test_few_labels_are_not_steady_where_one_look_finds_harm_and_a_correction_ends_the_same(errors):
    rows = served(40)
    labels = np.where(np.arange(40) * errors % 40 < errors, wrong(rows), rows.predicted)
    monitor, corrected = after(rows), after(rows)
    corrected.add_labels(rows.ids, wrong(rows))
    for each in (monitor, corrected):
        each.add_labels(rows.ids, labels)
    harmed = estimate(served(5000, seed=1), rows.without_labels().with_labels(rows.ids, labels)).state == "hurt"
    assert (monitor.state != "steady") == (corrected.state != "steady") == harmed


def test_labels_that_are_filled_into_a_watched_log_count(cli, tmp_path):
    def write(rows, name, labels):
        scores = {f"logit_{at}": column for at, column in enumerate(rows.logits.T)}
        pl.DataFrame({"id": rows.ids, **scores, "label": labels}).write_csv(tmp_path / name)
        return tmp_path / name

    reference, rows, state = served(2000, seed=1), served(600), tmp_path / "state"
    command = "watch", write(reference, "reference.csv", reference.labels), tmp_path / "log.csv", "--state", state
    for labels, status, labelled in (([None] * 600, 0, 0), (wrong(rows), 3, 600), (wrong(rows), 3, 600)):
        write(rows, "log.csv", labels)
        assert cli(*command, "--fail-on-alarm").status == status
        assert (Monitor.load(state).rows, Monitor.load(state).timeline.labelled_rows) == (600, labelled)


def test_an_older_row_with_the_same_id_does_not_lend_its_label():
    old, new = served(100), served(100, seed=2)
    monitor = after(Predictions.concat([old, new]))
    monitor.update(old)
    assert monitor.timeline.labelled_rows == 0


@pytest.mark.parametrize("every", [1, 10])
def test_labels_make_the_roc_auc_of_many_classes_hurt_when_it_is(every):
    def watched(rows):
        monitor = after(rows, metric="roc_auc")
        monitor.add_labels(rows.ids[::every], rows.labels[::every])
        return monitor, roc_auc_score(rows.labels, rows.probs, multi_class="ovr")

    rows = served(3000)
    assert watched(rows)[0].state == "steady"
    for share, state in ((0.03, "steady"), (0.3, "hurt")):
        labels = np.where(np.random.default_rng(0).random(3000) < share, (rows.labels + 1) % 10, rows.labels)
        monitor, truth = watched(Predictions.from_logits(rows.logits, labels, ids=rows.ids))
        assert monitor.state == state
        assert monitor.labelled.metrics["roc_auc"].value == pytest.approx(truth, abs=0.03)
    for lead, state in ((2.3, "changed"), (1.2, "hurt")):  # accuracy falls by 0.15 and by 0.5
        monitor, truth = watched(served(3000, lead=lead))
        figure = monitor.labelled.metrics["roc_auc"]
        assert (monitor.state, truth < 0.94) == (state, state == "hurt") and figure.low < truth < figure.high + 0.01
