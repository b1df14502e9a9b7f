"""What a monitor sees, and what it says about it."""

import warnings
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

import leery
from leery import InputError, Monitor, Predictions

SKEWED = [0.55] + [0.05] * 9


def as_top(rows):
    return Predictions.from_top(rows.confidence, rows.predicted)


def as_probs(rows):
    return Predictions.from_probs(rows.probs)


def as_is(rows):
    return rows


@pytest.mark.parametrize("form", [as_is, as_probs, as_top])
@pytest.mark.parametrize(("lead", "direction"), [(0.0, "down"), (6.0, "up")])
def test_a_shift_is_one_episode_with_its_onset_and_return(traffic, form, lead, direction):
    monitor = Monitor(form(traffic(5000)))
    start, end = monitor.update(form(traffic.interrupted(lead=lead)))
    assert (start.kind, start.episode, end.kind, end.episode) == ("start", 1, "end", 1)
    assert 500 <= start.row < 540 and abs(start.since - 500) <= 10
    assert 1200 <= end.row < 1300 and abs(end.since - 1200) <= 15
    assert (end.signal, end.direction) == ("confidence", direction)
    assert not monitor.alarming


@pytest.mark.parametrize("lead", [0.0, 2.6])
def test_a_lasting_shift_stays_one_episode(traffic, lead):
    monitor = Monitor(traffic(5000), false_alarm_every=10_000)
    assert [event.kind for event in monitor.update(traffic(300_000, lead=lead))] == ["start"]
    assert monitor.alarming and monitor.episode.end is None


@pytest.mark.parametrize(("foreign", "within"), [(10_000, 300), (1500, 5000)])
def test_a_few_foreign_rows_among_normal_ones_are_one_episode(traffic, foreign, within):
    mixed = Predictions.concat([traffic(100_000 - foreign), traffic(foreign, scale=0.2)])
    (start,) = Monitor(traffic(5000)).update(mixed[traffic.rng.permutation(100_000)])
    assert start.row < within


def test_one_change_giving_way_to_another_is_not_a_return_to_normal(traffic):
    monitor = Monitor(as_top(traffic(5000)))
    (start,) = monitor.update(as_top(traffic(5000, lead=0)))
    assert monitor.update(as_top(traffic(5000, lead=5.5))) == []
    (end,) = monitor.update(as_top(traffic(200)))
    assert (start.direction, end.direction) == ("down", "up")
    assert "over the latest 4,0" in end.detail


def test_a_false_alarm_does_not_stay_open(traffic):
    monitor = Monitor(traffic(100_000, classes=2), false_alarm_every=10_000)
    monitor.update(traffic(1_500_000, classes=2))
    lengths = [(episode.end or monitor.rows) - episode.start for episode in monitor.timeline.episodes]
    assert len(lengths) > 100 and np.median(lengths) < 300 and max(lengths) < 20_000


def test_the_direction_is_that_of_the_mean_when_the_classes_move_too(traffic):
    def draw(rows, mix, sureness):  # class 0 is much the least confident, even when it grows surer
        logits, labels = traffic.logits(rows, lead=5, mix=mix)
        return Predictions.from_logits(logits * np.where(labels == 0, sureness, 1)[:, None])

    monitor = Monitor(draw(8000, None, 0.1))
    monitor.update(draw(500, np.eye(10)[0], 0.2))
    (episode,) = monitor.timeline.episodes
    assert (episode.signal, episode.direction) == ("confidence", "down")


def test_a_change_in_class_mix_alone_is_named_as_that(traffic):
    def draw(rows, mix):  # class 0 is much the least confident
        logits, labels = traffic.logits(rows, lead=5, mix=mix)
        return Predictions.from_logits(logits * np.where(labels == 0, 0.2, 1)[:, None])

    reference, stream = draw(8000, None), Predictions.concat([draw(2000, SKEWED), draw(500, None)])
    assert stream.confidence[:2000].mean() < reference.confidence.mean() - 0.1
    start, end = Monitor(reference).update(stream)
    assert {(event.signal, event.direction) for event in (start, end)} == {("classes", None)}
    assert "class '0' went from" in end.detail and end.row < 2100
    assert "too few to rule out" in start.detail and "too few" not in end.detail
    assert Monitor(reference, signals=["confidence", "spread"]).update(stream) == []


@pytest.mark.parametrize("flood", ["tied", "rare", "new"])
def test_a_flood_of_an_odd_class_is_a_change_in_class_mix(traffic, flood):
    def log(predicted):
        confidence = traffic.rng.uniform(0.5, 1, len(predicted))
        return Predictions.from_top(np.where(predicted == "tied", 1, confidence), predicted)

    usual = np.array(["a", "b", "c", "tied"] * 500 + ["rare"] * 3 * (flood == "rare"))
    reference = log(traffic.rng.permutation(usual))
    stream = log(np.r_[[flood] * 500, traffic.rng.choice(usual, 200)])
    assert [event.signal for event in Monitor(reference).update(stream)] == ["classes", "classes"]


def test_a_new_class_is_ranked_among_all_rows(traffic):
    monitor = Monitor(as_top(traffic(3000)), signals=["confidence"])
    for lead, directions in ((3, []), (0, ["down"])):
        events = monitor.update(Predictions.from_top(traffic(500, lead=lead).confidence, ["yak"] * 500))
        assert [event.direction for event in events] == directions


def test_a_class_that_vanishes_is_seen(traffic):
    rows = traffic(1000)
    (start,) = Monitor(traffic(5000)).update(rows[rows.predicted != 7])
    assert start.signal == "classes" and "class '7' went from" in start.detail


def test_spread_is_seen_where_confidence_does_not_move(traffic):
    logits, _ = traffic.logits(500)
    logits[np.arange(500), logits.argmin(axis=1)] -= 20
    (start,) = Monitor(traffic(5000)).update(Predictions.from_logits(logits))
    assert (start.signal, start.direction) == ("spread", "up")
    assert Monitor(traffic(5000), signals=["confidence", "classes"]).update(Predictions.from_logits(logits)) == []


@pytest.mark.parametrize("mask", [-np.inf, -1e9])
def test_masked_classes_do_not_hide_the_spread(traffic, mask):
    def masked(rows, scale):
        return Predictions.from_logits(np.column_stack([traffic.logits(rows)[0] * scale, np.full(rows, mask)]))

    (start,) = Monitor(masked(3000, 1), signals=["spread"]).update(masked(100, 0.5))
    assert start.direction == "down"


def test_an_output_stuck_at_a_usual_value_is_seen(traffic):
    reference = as_top(traffic(3000, classes=2))
    stuck = Predictions.from_top(np.full(200, np.median(reference.confidence)), np.arange(200) % 2)
    assert [event.signal for event in Monitor(reference).update(stuck)] == ["confidence"]


def test_a_reference_of_certainties_sees_the_first_doubts():
    def log(confidence, rows):
        return Predictions.from_top(np.full(rows, confidence), np.arange(rows) % 3)

    monitor = Monitor(log(1.0, 2000))
    assert monitor.update(log(1.0, 100_000)) == []
    (start,) = monitor.update(log(0.9, 50))
    assert (start.signal, start.direction, start.since) == ("confidence", "down", 100_000)


def test_collapse_is_seen_among_ten_thousand_classes(traffic):
    def log(predicted):
        return Predictions.from_top(traffic.rng.random(len(predicted)), predicted)

    reference = log(traffic.rng.integers(10_000, size=5000))
    for name in (reference.predicted[0], 123_456):
        monitor = Monitor(reference)
        assert monitor.update(log(traffic.rng.integers(10_000, size=5000))) == []
        (start,) = monitor.update(log(np.full(30, name)))
        assert start.signal == "classes"


def test_classes_that_the_reference_lacks_are_expected_at_their_true_rate(traffic):
    predicted = traffic.rng.integers(10_000, size=5000)
    reference = Monitor(Predictions.from_top(traffic.rng.random(5000), predicted))._tracker.calibration.reference
    known = len(set(predicted))
    assert reference.class_counts.sum() == pytest.approx(5000)
    assert reference.class_counts[known:].sum() / 5000 == pytest.approx(1 - known / 10_000, abs=0.03)


def test_ten_thousand_logits_are_watched(traffic):
    def draw(rows, scale):
        return Predictions.from_logits(traffic.rng.standard_normal((rows, 10_000), np.float32) * np.float32(scale))

    monitor = Monitor(draw(600, 4))
    assert monitor.update(draw(300, 4)) == []
    assert [event.direction for event in monitor.update(draw(50, 2))] == ["down"]


def test_rare_positives_that_stop_coming_are_seen(traffic):
    def fraud(rows, share):
        return Predictions.from_logits(
            traffic.rng.normal(size=rows) + np.where(traffic.rng.random(rows) < share, 4, -5)
        )

    (start,) = Monitor(fraud(20_000, 0.02)).update(fraud(3000, 0))
    assert start.signal == "classes"


def test_tolerance_ignores_small_changes_and_not_large_ones(traffic):
    reference = traffic(20_000)
    wandering = Predictions.concat([traffic(97_000), traffic(3000, lead=0, scale=0.3)])[
        traffic.rng.permutation(100_000)
    ]
    assert Monitor(reference).update(wandering)
    tolerant = Monitor(reference, tolerance=0.04)
    assert tolerant.update(wandering) == []
    assert [event.kind for event in tolerant.update(traffic.interrupted())] == ["start", "end"]


def test_episodes_have_estimates_only_if_the_reference_has_labels(traffic):
    reference, shifted = traffic(5000, labelled=True), traffic(1000, labelled=True, mix=SKEWED)
    stream = Predictions.concat([shifted, traffic(500, labelled=True)])
    start, end = Monitor(reference, alarm_on="change").update(stream)
    assert end.estimate.accuracy == leery.estimate(reference, stream[start.since : end.since]).accuracy
    assert end.estimate.low <= shifted.correct.mean() <= end.estimate.high
    assert start.estimate.rows == start.row - start.since + 1
    assert Monitor(reference, alarm_on="change").update(stream.without_labels()) == [start, end]
    assert [event.estimate for event in Monitor(reference.without_labels()).update(stream)] == [None, None]


def test_events_carry_times_and_the_budget_becomes_a_time(traffic, check_schema):
    stream = traffic.interrupted()
    monitor = Monitor(traffic(3000, labelled=True))
    assert monitor.timeline.false_alarm_interval is None
    events = monitor.update(Predictions.from_logits(stream.logits, time=2.0 * np.arange(len(stream))))
    assert [event.time for event in events] == [datetime.fromtimestamp(2 * event.row, UTC) for event in events]
    assert monitor.timeline.false_alarm_interval == timedelta(seconds=200_000)
    for event in events:
        check_schema(event.to_dict(), "event")
        check_schema(event.to_dict()["estimate"], "estimate")


def test_skipped_rows_are_counted_so_that_events_point_into_the_source(traffic):
    reference, stream = traffic(3000), traffic.interrupted()
    clean = Monitor(reference).update(stream)
    monitor, logits = Monitor(reference), np.insert(stream.logits, [0, 10, 10, 900], np.nan, axis=0)
    with pytest.raises(InputError, match="row 0"):
        monitor.update(Predictions.from_logits(logits))
    events = monitor.update(Predictions.from_logits(logits, skip_bad=True))
    assert [(event.row, event.since) for event in events] == [
        (event.row + shift, event.since + shift) for event, shift in zip(clean, (3, 4), strict=True)
    ]
    assert (monitor.rows, monitor.skipped) == (2004, 4)


@pytest.mark.parametrize(("ours", "theirs"), [(as_is, as_top), (as_is, as_probs), (as_top, as_is), (as_probs, as_is)])
def test_a_stream_of_another_kind_is_compared_on_what_both_have(traffic, ours, theirs):
    monitor = Monitor(ours(traffic(5000, scale=3)))  # sure enough for many confidences to round to 1
    assert monitor.update(theirs(traffic(10_000, scale=3))) == []
    assert monitor.signals == ("confidence", "classes")
    assert [event.direction for event in monitor.update(theirs(traffic(200)))] == ["down"]
    assert [event.kind for event in monitor.update(ours(traffic(200, scale=3)))] == ["end"]


@pytest.mark.parametrize("switch", [300, 900])
@pytest.mark.parametrize("second", [as_probs, as_top])
def test_a_second_kind_of_rows_warns_once_and_keeps_the_episodes(traffic, tmp_path, switch, second):
    reference, stream = traffic(5000), traffic.interrupted()
    monitor, coarse = Monitor(reference), Monitor(reference)
    events = monitor.update(stream[:switch])
    with pytest.warns(leery.LeeryWarning, match="from here on"):
        events += monitor.update(second(stream[switch:1000]))
    monitor.save(tmp_path / "state")
    with warnings.catch_warnings(action="error"):
        later = monitor.update(stream[1000:])
        assert Monitor.load(tmp_path / "state").update(stream[1000:]) == later
    start, end = events + later
    assert abs(start.since - 500) <= 10 and abs(end.since - 1200) <= 15 and end.row < 1300
    assert (monitor.rows, monitor.signals) == (2000, ("confidence", "classes"))

    coarse.update(second(stream))
    ours, theirs = (each._tracker.history.between(0, 2000)["cell"] for each in (monitor, coarse))
    assert np.mean(ours == theirs) > 0.999


def test_ties_survive_a_change_of_precision(traffic):
    def votes(rows, dtype):
        share = traffic.rng.binomial(50, 0.9, rows) / 50
        return Predictions.from_probs(share.astype(dtype))

    assert Monitor(votes(3000, np.float32)).update(votes(20_000, np.float64)) == []


def test_columns_in_another_order_give_the_same_events(traffic):
    names, stream = list("abcdefghij"), traffic.interrupted()
    reference = Predictions.from_logits(traffic.logits(3000)[0], classes=names)
    forward = Monitor(reference).update(Predictions.from_logits(stream.logits, classes=names))
    backward = Monitor(reference).update(Predictions.from_logits(stream.logits[:, ::-1], classes=names[::-1]))
    assert len(forward) == 2 and forward == backward


def test_a_refused_batch_leaves_the_monitor_as_it_was(traffic):
    monitor = Monitor(traffic(1000), signals=["spread"])
    before = monitor.snapshot()
    for batch, message in (
        (traffic(5, classes=3), "10 classes"),
        (np.zeros((5, 10)), "from_logits"),
        (as_top(traffic(5)), "'spread' needs logits"),
    ):
        with pytest.raises(InputError, match=message):
            monitor.update(batch)
    assert monitor.update(traffic(0)) == []
    assert monitor.snapshot() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"false_alarm_every": 99}, "from 100 to"),
        ({"false_alarm_every": float("nan")}, "from 100 to"),
        ({"false_alarm_every": 2e9}, "from 100 to"),
        ({"tolerance": 5}, "share of the rows"),
        ({"signals": []}, "choose one or more"),
        ({"signals": ["entropy"]}, "'entropy'"),
        ({"seed": -1}, "whole number"),
    ],
)
def test_bad_settings_are_refused(traffic, options, message):
    with pytest.raises(InputError, match=message):
        Monitor(traffic(1000), **options)


def test_a_model_that_grows_surer_abroad_is_caught(shared):
    folder = shared / "predictions" / "fashion-resnet-weak"
    in_domain, shifted = leery.read(folder / "in-domain.parquet"), leery.read(folder / "shifted-mnist.parquet")
    start, end = Monitor(in_domain[:4500], alarm_on="change").update(
        Predictions.concat([in_domain[4500:6000], shifted, in_domain[6000:7000]])
    )
    assert 1500 <= start.row < 1520 and 4500 <= end.row < 4600
    assert (end.signal, end.direction) == ("confidence", "up")
