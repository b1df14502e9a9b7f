"""Labels and rows as production delivers them: early, late, twice, corrected, or picked for being wrong."""

import copy
from functools import cache

import numpy as np
import pytest

from leery import InputError, Monitor, Predictions
from leery.report.timeline import page, text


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
