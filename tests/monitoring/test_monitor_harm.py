"""Harm: what the outputs point to, what labels show, and accepting a new normal."""

import copy
from dataclasses import asdict
from datetime import timedelta
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn import metrics as sklearn_metrics

from leery import InputError, LeeryWarning, Monitor, Predictions
from leery.estimation import ClassEstimator
from leery.metrics import metrics_of

SKEWED = [0.55] + [0.05] * 9


class Model:
    """A ten-class model whose rows have running ids, a minute apart."""

    def __init__(self, seed=0):
        self.rng, self.served = np.random.default_rng(seed), 0

    def __call__(self, rows, *, foreign=0.0, relabelled=0.0, mix=None):
        """`foreign` rows are guesses that favour one class. `relabelled` ones only have another right answer."""
        labels = self.rng.choice(10, size=rows, p=mix)
        logits = self.rng.normal(size=(rows, 10))
        noise = self.rng.random(rows) < foreign
        logits[np.arange(rows), labels] += np.where(noise, 0, 3)
        logits[noise, 0] += 2
        logits *= np.where(noise, 1, 3)[:, None]
        labels = np.where(self.rng.random(rows) < relabelled, (labels + 1) % 10, labels)
        ids, self.served = np.arange(self.served, self.served + rows), self.served + rows
        return Predictions.from_logits(logits, labels, ids=ids, time=60 * ids)


@cache
def _fresh(**options):
    return Monitor(Model(1)(5000), **options)


def fresh(**options):
    return copy.deepcopy(_fresh(**{"alarm_on": "harm"} | options))


@pytest.fixture
def model():
    return Model()


def kinds(events):
    return [event.kind for event in events]


def label(monitor, rows):
    return monitor.add_labels(rows.ids, rows.labels)


@pytest.mark.parametrize("alarm_on", ["change", "harm"])
def test_the_state_is_the_same_in_either_mode_and_only_harm_pages(model, alarm_on):
    monitor, seen = fresh(alarm_on=alarm_on), []
    for rows in (model(500), model(2000, mix=SKEWED), model(500, foreign=1), model(1000)):
        seen.append((kinds(monitor.update(rows.without_labels())), monitor.state))
    events, states = zip(*seen, strict=True)
    assert states == ("steady", "changed", "at_risk", "steady")
    assert events == (([], [], ["start"], ["end"]) if alarm_on == "harm" else ([], ["start"], [], ["end"]))

    timeline = monitor.timeline
    (change,), (harm,) = timeline.changes, timeline.harms
    assert timeline.episodes == (harm if alarm_on == "harm" else change,)
    assert change.worst == harm.worst == "at_risk" and not harm.like_chance and not change.like_chance
    assert abs(harm.since - 2500) <= 32 and harm.start < 2700 and abs(harm.until - 3000) <= 32
    assert (
        harm.duration == timedelta(minutes=harm.until - harm.since) and harm.since_time.timestamp() == 60 * harm.since
    )
    assert harm.fall > 0.3 and harm.metrics["accuracy"].value < 0.6
    at = np.searchsorted(timeline.row, [400, 2400, 2900, 3900])
    assert timeline.states[at].tolist() == list(states)
    assert (timeline.estimates["accuracy"][at, 0] < 0.6).tolist() == [False, False, True, False]


def test_the_line_follows_the_labels_that_ended_an_episode_back_to_their_first_row(model):
    monitor, rows = fresh(), Predictions.concat([model(2000), model(2000, relabelled=0.5), model(8000)])
    monitor.update(rows.without_labels().with_labels(rows.ids[::20], rows.labels[::20]))
    timeline = monitor.timeline
    (harm,), accuracy = timeline.harms, timeline.estimates["accuracy"][:, 0]
    waiting = (timeline.row > harm.until + 32) & (timeline.row < harm.end)
    assert waiting.sum() > 10 and (timeline.states[waiting] == "hurt").all() and (accuracy[waiting] > 0.85).all()
    assert accuracy[timeline.row.searchsorted(harm.start)] < 0.75


def test_events_of_either_mode_have_a_state(model, check_schema):
    rows = model(300, foreign=1)
    (change,), (harm, *_) = fresh(alarm_on="change").update(rows), fresh().update(rows)
    assert change.to_dict()["state"] == "changed" and harm.to_dict()["state"] == harm.state
    check_schema(change.to_dict(), "event")
    check_schema(harm.to_dict(), "event")


@pytest.mark.parametrize("seed", range(3))
def test_an_incident_that_eases_or_worsens_says_so_and_gets_no_all_clear(seed):
    model, monitor = Model(seed), fresh()
    assert kinds(monitor.update(model(1500, foreign=1).without_labels())) == ["start"]
    assert monitor.episode.course is None
    assert set(kinds(monitor.update(model(3000, foreign=0.3).without_labels()))) == {"ease"}
    assert (monitor.state, monitor.episode.course, monitor.timeline.changes[-1].course) == (
        "at_risk",
        "easing",
        "easing",
    )
    assert kinds(monitor.update(model(1000, foreign=1).without_labels())) == ["worsen"]
    assert monitor.episode.course == "worsening"


def test_harm_is_not_called_off_on_the_few_rows_that_end_a_change(model):
    monitor = fresh()
    parts = model(1000, foreign=1), model(100), model(1000, foreign=0.3)
    events = monitor.update(Predictions.concat(parts).without_labels())
    assert len(monitor.timeline.changes) == 2 and "end" not in kinds(events)


def test_errors_that_come_in_bursts_keep_the_budget():
    def bursts(rows, seed):
        return Model(seed)(rows)[np.cumsum(np.random.default_rng(seed).random(rows) < 0.1)].with_columns(ids=None)

    monitor = Monitor(bursts(30_000, 1), alarm_on="harm")
    assert kinds(monitor.update(bursts(50_000, 2))).count("start") <= 1


def test_without_labels_in_the_reference_an_episode_has_a_course_by_its_size(model):
    monitor = Monitor(Model(1)(5000).without_labels())
    monitor.update(model(2000, foreign=0.3))
    assert (monitor.state, monitor.episode.course) == ("changed", None) and 0.1 < monitor.episode.size < 0.3
    monitor.update(model(1000, foreign=1))
    assert (monitor.state, monitor.episode.course) == ("changed", "worsening") and monitor.episode.size > 0.5
    with pytest.raises(InputError, match="reference has no labels"):
        monitor.add_labels([1], [1])
    with pytest.raises(InputError, match="reference's labels, and it has none"):
        Monitor(model(1000).without_labels(), alarm_on="harm")


def test_late_labels_show_harm_that_the_outputs_hide_and_then_its_end(model):
    monitor, drifted, mended = fresh(), model(3000, relabelled=0.3), model(3000)
    assert monitor.update(drifted.without_labels()) == [] and monitor.state == "steady"
    (start,) = label(monitor, drifted[::20])
    assert (start.kind, start.state, start.signal, start.row, monitor.state) == (
        "start",
        "hurt",
        "labels",
        2999,
        "hurt",
    )
    assert monitor.labelled.from_labels["accuracy"].value == pytest.approx(drifted[::20].correct.mean(), abs=0.04)

    assert monitor.update(mended.without_labels()) == [] and monitor.state == "hurt"
    assert kinds(label(monitor, mended[::5])) == ["end"] and monitor.state == "steady"
    assert label(monitor, drifted) == []  # more labels on an incident that is over
    assert sum(group.labels for group in monitor.timeline.measured) == monitor.timeline.labelled_rows == 3600


def test_labels_that_come_with_the_rows_count_and_raise_no_event_of_change(model):
    rows = Predictions.concat([model(1000), model(1000, relabelled=0.3)]).with_columns(ids=None)
    quiet = fresh(alarm_on="change")
    assert quiet.update(rows) == [] and (quiet.state, quiet.alarming) == ("hurt", False)
    (start,) = fresh().update(rows)
    assert 1000 < start.row < 1150 and abs(start.since - 1000) < 100


def test_labels_confirm_or_overrule_the_outputs(model):
    monitor, noise = fresh(), model(1000, foreign=1)
    monitor.update(noise.without_labels())
    doubting = copy.deepcopy(monitor)
    assert [(event.kind, event.state) for event in label(monitor, noise[-30:])] == [("worsen", "hurt")]
    accuracy = monitor.labelled.from_labels["accuracy"]
    assert accuracy.low < accuracy.value == pytest.approx(noise[-30:].correct.mean())
    assert accuracy.high > accuracy.value + 0.05
    assert doubting.episode.estimate.rows == 320  # not only the rows that raised it
    assert kinds(monitor.update(model(1000).without_labels())) == ["end"]  # the cause is gone, and no label disagrees

    assert kinds(doubting.add_labels(noise.ids, noise.predicted)) == ["end"] and doubting.state == "changed"
    assert doubting.update(model(5000, foreign=1).without_labels()) == [] and doubting.state == "changed"


def test_wandering_traffic_is_judged_even_when_it_has_not_changed_and_repeats_are_not():
    rng = np.random.default_rng(0)

    def traffic(ease):
        return Predictions.from_logits(ease, (rng.random(len(ease)) < expit(ease)).astype(int))

    spells = np.repeat(rng.normal(size=40), 100) + rng.normal(2.5, 1, 4000)
    with pytest.warns(LeeryWarning, match="too small"):
        monitor = Monitor(traffic(spells), metric="accuracy")
    events = monitor.update(traffic(rng.normal(1.5, 1, 1200)).without_labels())
    assert kinds(events) == ["start"] and not monitor.timeline.changes
    assert kinds(monitor.update(traffic(rng.normal(2.8, 1, 2000)).without_labels()))[-1] == "end"

    def repeated(rows):
        return traffic(rng.normal(2.5, 1.4, rows))[np.cumsum(rng.random(rows) < 0.1)]

    assert Monitor(repeated(30_000), alarm_on="harm").update(repeated(50_000).without_labels()) == []


def test_wandering_traffic_is_judged_seldom_and_yet_as_soon_as_it_may_be_harmed(monkeypatch):
    rng, looks, assess = np.random.default_rng(0), [], ClassEstimator.assess
    ease = np.sin(np.arange(40_000) / 50) / 2 + rng.normal(2.5, 1, 40_000)
    rows = Predictions.from_logits(ease, (rng.random(len(ease)) < expit(ease)).astype(int))
    on_change, on_harm = (Monitor(rows, alarm_on=mode, margin=0.05) for mode in ("change", "harm"))
    monkeypatch.setattr(ClassEstimator, "assess", lambda *args: looks.append(1) or assess(*args))

    on_change.update(rows.without_labels())
    assert 5 < len(looks) < 30
    on_harm.restore(on_change.snapshot())
    looks.clear()
    assert on_harm.update(rows[:30_000].without_labels()) == [] and 30_000 / 4096 < len(looks) < 30
    harder = Predictions.from_logits(rng.normal(2.1, 1, 1024))
    in_batches = copy.deepcopy(on_harm)
    events = on_harm.update(harder)
    assert kinds(events)[0] == "start" and not on_harm.timeline.changes
    assert [event for first in range(0, 1024, 50) for event in in_batches.update(harder[first : first + 50])] == events


def test_labelling_only_the_doubtful_rows_raises_no_alarm(model):
    monitor, rows = fresh(), model(40_000)
    doubtful = rows[rows.confidence < np.quantile(rows.confidence, 0.1)]
    monitor.update(rows.without_labels())
    assert doubtful.correct.mean() < 0.6 and label(monitor, doubtful) == []


def test_the_budget_holds_for_a_fall_just_within_the_margin(model):
    monitor = Monitor(Model(1)(50_000), alarm_on="harm", false_alarm_every=5000)
    starts = kinds(monitor.update(model(200_000, relabelled=0.05))).count("start")  # a fall of 0.045
    assert starts <= 200_000 / 5000
    assert "start" in kinds(fresh().update(model(10_000, relabelled=0.1)))


def fraud(rng, rows, *, missed=0.0):
    """A calibrated binary model. A share `missed` of the rows are positives that it takes for plain negatives."""
    logits = rng.normal(-4, 2.5, rows)
    labels = (rng.random(rows) < expit(logits)) | ((logits < -3) & (rng.random(rows) < missed))
    return Predictions.from_logits(logits, labels.astype(int))


@pytest.mark.parametrize("metric", metrics_of("binary"))
def test_missed_positives_hurt_the_metrics_that_they_lower_and_no_others(metric):
    rng = np.random.default_rng(0)
    monitor = Monitor(fraud(rng, 30_000), alarm_on="harm", metric=metric, costs={"fn": 20})
    assert monitor.update(fraud(rng, 20_000)) == []
    monitor.update(fraud(rng, 10_000, missed=0.06))
    assert monitor.state == ("steady" if metric in ("accuracy", "precision", "ece") else "hurt")
    decided = {
        name for name, each in metrics_of("binary").items() if not (each.scored or each.relative or each.needs_labels)
    }
    assert set(monitor.timeline.measured[0].metrics) == decided | ({metric} & {"log_loss", "brier", "cost"})


@pytest.mark.parametrize(
    ("metric", "score"),
    [
        ("accuracy", sklearn_metrics.accuracy_score),
        ("balanced_accuracy", sklearn_metrics.balanced_accuracy_score),
        ("precision", sklearn_metrics.precision_score),
        ("recall", sklearn_metrics.recall_score),
        ("f1", sklearn_metrics.f1_score),
        ("roc_auc", sklearn_metrics.roc_auc_score),
    ],
)
def test_the_mean_loss_is_the_fall_in_the_metric_less_the_margin(metric, score):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, 60_000)
    labels = (rng.random(60_000) < expit(logits)).astype(int)
    flipped = np.where(rng.random(60_000) < 0.2, 1 - labels, labels)
    rows = Predictions.from_logits(logits, labels)
    yardstick = Monitor(rows, metric=metric)._tracker.yardstick
    losses, cells = yardstick.losses, yardstick.estimator.cells_of(rows.log_odds, rows.predicted_index)
    loss = np.where(flipped == rows.predicted_index, losses.right[cells], losses.wrong[cells] + losses.missed[flipped])
    outputs = logits if metric == "roc_auc" else rows.predicted_index
    fall = score(labels, outputs) - score(flipped, outputs)
    assert fall > 0.09 and loss.mean() * losses.scale == pytest.approx(fall - 0.05, abs=0.01)
    assert losses.usual * losses.scale == pytest.approx(-0.05, abs=0.01)


def test_a_metric_that_the_reference_does_not_have_is_refused():
    never_flags = Predictions.from_logits(np.random.default_rng(0).normal(-9, 1, 1000), np.arange(1000) % 100 == 0)
    with pytest.raises(InputError, match="precision is undefined on the reference"):
        Monitor(never_flags, alarm_on="harm", metric="precision")


@pytest.mark.parametrize("metric", ["accuracy", "f1"])
def test_a_log_of_winners_takes_labels_by_name_also_of_classes_new_to_it(model, metric):
    names = np.array(list("abcdefghijk"))

    def log(rows):
        return Predictions.from_top(rows.confidence, names[rows.predicted], names[rows.labels], ids=rows.ids)

    monitor, fine, drifted = Monitor(log(model(3000)), alarm_on="harm", metric=metric), log(model(500)), log(model(500))
    assert monitor.update(fine.without_labels()) + monitor.update(drifted.without_labels()) == []
    assert label(monitor, fine) == []
    assert monitor.add_labels(drifted.ids, np.where(drifted.ids % 2, "k", drifted.labels))[0].state == "hurt"


def test_a_rebaseline_accepts_the_new_normal_and_keeps_the_history(model, tmp_path):
    monitor, normal = fresh(alarm_on="change"), model(3000, mix=SKEWED)
    monitor.update(normal)
    (end,) = monitor.rebaseline(normal)
    assert (end.kind, end.since, monitor.state, monitor.episode) == ("end", 3000, "steady", None)
    assert monitor.update(model(5000, mix=SKEWED)) == [] and monitor.rebaseline(normal) == []
    (episode,), (moment,) = monitor.timeline.episodes, monitor.timeline.rebaselines
    assert episode.rebaselined and moment.row == 3000 and monitor.rows == 8000
    assert monitor.timeline.reference_metrics["accuracy"].value == pytest.approx(normal.correct.mean())

    monitor.save(tmp_path / "state")
    copies = [Monitor.load(tmp_path / "state"), fresh(alarm_on="change"), Monitor(normal)]
    for other in copies[1:]:
        other.restore(monitor.snapshot())
    old_normal = model(500)
    (start,) = monitor.update(old_normal)
    assert start.episode == 2 and all(other.update(old_normal) == [start] for other in copies)


def test_a_rebaseline_without_labels_keeps_the_old_standard(model):
    monitor, worse = fresh(), model(4000, foreign=0.3)
    monitor.update(worse.without_labels())
    usual = monitor.timeline.reference_metrics
    assert kinds(monitor.rebaseline(worse.without_labels())) == ["end"]
    assert monitor.timeline.reference_metrics == usual
    later = model(3000, foreign=0.2)
    assert monitor.update(later.without_labels()) == [] and monitor.state == "changed"
    assert [event.state for event in label(monitor, later[::10])] == ["hurt"]
    before = monitor.snapshot()
    with pytest.raises(InputError, match="at least 50"):
        monitor.rebaseline(worse[:10])
    assert monitor.snapshot() == before


@cache
def eventful():
    model = Model(2)
    parts = [model(300).without_labels().with_columns(ids=None), model(600, mix=SKEWED).without_labels()]
    parts += [model(500, foreign=1).without_labels(), model(700, foreign=0.3), model(900), model(900, relabelled=0.4)]
    return Predictions.concat([*parts, model(1100)])


@settings(max_examples=5, deadline=None)
@given(cuts=st.lists(st.integers(0, 5000), max_size=6))
def test_any_split_with_a_restore_between_gives_the_same_answers(cuts):
    whole, monitor, events = fresh(label_window=1000), fresh(label_window=1000), []
    expected = whole.update(eventful())
    for start, stop in zip([0, *sorted(cuts)], [*sorted(cuts), 5000], strict=True):
        events += monitor.update(eventful()[start:stop])
        monitor.timeline, monitor.performance, monitor.labelled  # noqa: B018 - looking must change nothing
        snapshot, monitor = monitor.snapshot(), fresh(label_window=1000)
        monitor.restore(snapshot)
    assert kinds(expected).count("start") == kinds(expected).count("end") == 2 and events == expected
    np.testing.assert_equal(asdict(monitor.timeline), asdict(whole.timeline))


def test_late_labels_one_by_one_give_what_they_give_at_once(model):
    rows, at_once, singly = model(2000, relabelled=0.4), fresh(), fresh()
    for monitor in (at_once, singly):
        monitor.update(rows.without_labels())
    some = rows[::10]
    expected = label(at_once, some[np.argsort(some.correct)])  # a file's order must not matter
    assert expected and [event for row in range(200) for event in label(singly, some[row])] == expected


def test_past_200_episodes_the_worst_are_kept_and_only_faint_ones_look_like_chance(traffic):
    monitor = Monitor(traffic(5000), false_alarm_every=1000)
    monitor.update(traffic.interrupted(before=0, during=1000, after=300))
    monitor.update(traffic(400_000))
    timeline = monitor.timeline
    assert timeline.episode_count > 200 == len(timeline.episodes) and timeline.worst.number == 1
    assert not timeline.worst.like_chance and np.mean([each.like_chance for each in timeline.episodes]) > 0.9


def test_a_gap_in_time_shows_and_a_newest_first_log_warns(traffic):
    logits, times = traffic.logits(3000)[0], np.arange(3000) + 86_400 * (np.arange(3000) >= 1001)
    monitor = fresh()
    monitor.update(Predictions.from_logits(logits, time=times + traffic.rng.integers(3, size=3000)))
    timeline = monitor.timeline
    assert np.flatnonzero(timeline.gap > 10).tolist() == [250] and timeline.gap[250] == pytest.approx(86_400, abs=4)
    for backwards in (times[::-1], times[::-1] // 500):
        with pytest.warns(LeeryWarning, match="run backwards"):
            fresh().update(Predictions.from_logits(logits, time=backwards))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alarm_on": "both"}, "'change', 'harm'"),
        ({"metric": "mse"}, "metric"),
        ({"margin": -1}, "margin"),
        ({"label_window": 5}, "from 1,000"),
    ],
)
def test_bad_settings_are_refused(model, options, message):
    with pytest.raises(InputError, match=message):
        Monitor(model(1000), **options)


@pytest.mark.parametrize("with_ids", [True, False])
def test_the_counts_of_an_open_episode_are_of_its_rows_and_their_late_labels(model, with_ids):
    monitor, rows = fresh(), Predictions.concat([model(500), model(600, foreign=1)])
    assert monitor.episode_counts is None
    monitor.update(rows.without_labels() if with_ids else rows.without_labels().with_columns(ids=None))
    label(monitor, rows[-20:])
    _, counts = monitor.episode_counts
    assert (counts.rows, counts.labelled_rows) == (1100 - monitor.episode.since, 20 * with_ids)
