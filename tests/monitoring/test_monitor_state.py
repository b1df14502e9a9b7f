"""However a stream is cut up, put down or picked up, the outcome is the same."""

import copy
import gzip
import io
import json
from dataclasses import asdict
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leery import InputError, Monitor, Predictions
from leery.stats.trailing import trailing_mean

FIXTURE = Path(__file__).parents[1] / "fixtures" / "monitor-1.state"
ROWS = 7000


def build(kind, logits, time=None, labels=None):
    options = {"time": time, "skip_bad": True}
    if kind == "logits":
        return Predictions.from_logits(logits, labels, **options)
    probs = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    if kind == "probs":
        return Predictions.from_probs(probs, labels, **options)
    return Predictions.from_top(probs.max(axis=1), probs.argmax(axis=1), labels, **options)


@cache
def scenario(kinds):
    """A fresh monitor, a way to cut the stream, and the same monitor after all of it, with its events."""
    rng = np.random.default_rng(0)
    in_domain, live = rng.normal(size=(2000, 5)) * 3, rng.normal(size=(ROWS, 5)) * 3
    in_domain[:, 4] -= 30  # so a log of winners has a class that its reference lacks
    live[:6000, 4] -= 30
    live[300:500] /= 4
    live[1000:5500] *= 2  # outlasts the recent rows
    live[rng.integers(ROWS, size=40)] = np.nan
    fresh = Monitor(build(kinds[0], in_domain, labels=(in_domain + rng.gumbel(size=in_domain.shape)).argmax(axis=1)))

    def piece(start, stop):
        return build(kinds[1], live[start:stop], np.arange(start, stop))

    whole = copy.deepcopy(fresh)
    return fresh, piece, whole, whole.update(piece(0, ROWS))


def assert_same(monitor, other):
    np.testing.assert_equal(asdict(monitor.timeline), asdict(other.timeline))


KINDS = [("logits", "logits"), ("probs", "probs"), ("top", "top"), ("logits", "top")]


@pytest.mark.parametrize("kinds", KINDS)
@settings(max_examples=3)
@given(cuts=st.lists(st.integers(0, ROWS), max_size=8))
def test_any_split_with_saving_between_gives_the_same_events(tmp_path_factory, kinds, cuts):
    fresh, piece, whole, expected = scenario(kinds)
    path, monitor, events = tmp_path_factory.mktemp("state") / "monitor", copy.deepcopy(fresh), []
    for start, stop in zip([0, *sorted(cuts)], [*sorted(cuts), ROWS], strict=True):
        events += monitor.update(piece(start, stop))
        monitor.timeline  # noqa: B018 - looking must change nothing
        monitor.save(path)
        monitor = Monitor.load(path)
    assert [event.kind for event in expected] == ["start", "end", "start", "end", "start"]
    assert events == expected
    assert_same(monitor, whole)


@pytest.mark.parametrize("kinds", KINDS)
def test_single_rows_give_the_same_events(kinds):
    fresh, piece, _, expected = scenario(kinds)
    monitor = copy.deepcopy(fresh)
    assert [event for row in range(1100) for event in monitor.update(piece(row, row + 1))] == expected[:3]


def test_a_snapshot_continues_on_a_monitor_of_the_same_reference_only(traffic):
    reference, stream = traffic(2000, labelled=True), traffic.interrupted()
    first, second = Monitor(reference), Monitor(reference)
    first.update(stream[:800])
    second.restore(first.snapshot())
    assert second.alarming and second.update(stream[800:]) == first.update(stream[800:])
    with pytest.raises(InputError, match="another reference"):
        Monitor(reference[1:]).restore(first.snapshot())
    with pytest.raises(InputError, match="false_alarm_every 100000, not 500"):
        Monitor(reference, false_alarm_every=500).restore(first.snapshot())


def test_the_state_and_the_timeline_are_bounded(traffic):
    monitor, stream = (
        Monitor(traffic(2000), false_alarm_every=1000),
        traffic.interrupted(before=0, during=50, after=150),
    )
    for _ in range(215):
        monitor.update(stream)
    timeline = monitor.timeline
    assert (len(timeline.episodes), timeline.episode_count) == (200, 215)
    assert 512 <= len(timeline.row) <= 1024 and len(monitor.snapshot()) < 400_000

    trailing = trailing_mean(np.tile(stream.confidence, 215), 100)
    assert timeline.row[-1] == len(trailing) - 1
    assert timeline.trailing[1:] == pytest.approx(trailing[timeline.row[1:]], rel=1e-6)
    lowest = np.minimum.reduceat(trailing, timeline.row[1:-1] + 1)
    assert timeline.trailing_low[2:] == pytest.approx(lowest, rel=1e-6)


def with_header(state, **changes):
    arrays, file = dict(np.load(io.BytesIO(state), allow_pickle=False)), io.BytesIO()
    header = json.loads(arrays["header"].tobytes()) | changes
    np.savez(file, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    return file.getvalue()


def test_bad_states_are_refused(traffic, tmp_path):
    monitor, path = Monitor(traffic(1000)), tmp_path / "state"
    with pytest.raises(InputError, match="cannot read"):
        Monitor.load(path)
    monitor.save(path)
    good, lone_array = path.read_bytes(), io.BytesIO()
    np.save(lone_array, np.zeros(3))
    for state, message in (
        (b"", "damaged"),
        (b"hello", "damaged"),
        (lone_array.getvalue(), "damaged"),
        (good[: len(good) // 2], "damaged"),
        (good[:50_000] + b"rot" + good[50_003:], "damaged"),
        (with_header(good, format=3), "format 3.*upgrade"),
        (monitor.snapshot(), "holds no reference"),
    ):
        path.write_bytes(state)
        with pytest.raises(InputError, match=f"{path}.*{message}"):
            Monitor.load(path)


def wave(start, stop, scale):
    """Rows that depend on no random generator."""
    rows = np.arange(start, stop)
    logits = scale * np.sin(rows[:, None] ** 2 * np.sqrt([2, 3, 5]))
    return Predictions.from_logits(logits, np.where(rows % 9, logits.argmax(axis=1), 0), time=rows)


def test_a_state_of_format_1_continues_as_it_did():
    """It was saved by `Monitor(wave(0, 600, 4))` after `wave(600, 700, 4)` and `wave(700, 800, 1)`."""
    monitor = Monitor.load(FIXTURE)
    assert (monitor.rows, monitor.episode.since, monitor.episode.direction) == (200, 99, "down")
    (end,) = monitor.update(wave(800, 1000, 4))
    assert (end.kind, end.since, end.row, end.time.timestamp()) == ("end", 200, 220, 820)
    assert end.estimate.rows == 101 and end.estimate.reference_accuracy == pytest.approx(wave(0, 600, 4).correct.mean())


@pytest.mark.parametrize("alarm_on", ["change", "harm"])
def test_a_state_of_format_1_takes_the_new_settings_and_late_labels(alarm_on):
    monitor = Monitor(wave(0, 600, 4), alarm_on=alarm_on, margin=0.02)
    monitor.restore(FIXTURE.read_bytes())
    timeline = monitor.timeline
    assert (monitor.state, timeline.changes[0].rows, timeline.states[[50, 150]].tolist()) == (
        "changed",
        101,
        ["steady", "changed"],
    )
    rows = wave(800, 1200, 4)
    monitor.update(Predictions.from_logits(rows.logits, ids=np.arange(400)))
    assert monitor.add_labels(np.arange(400), (rows.predicted + 1) % 3).matched == 400 and monitor.state == "hurt"
    with pytest.raises(InputError, match=r"margin 0\.02, not 0\.05"):
        Monitor(wave(0, 600, 4)).restore(monitor.snapshot())


def test_a_state_of_format_2_continues_as_it_did(tmp_path):
    """It was saved by `format_2_monitor`, when that format was new."""
    (tmp_path / "state").write_bytes(gzip.decompress(FIXTURE.with_name("monitor-2.state.gz").read_bytes()))
    monitor = Monitor.load(tmp_path / "state")
    timeline = monitor.timeline
    assert (monitor.rows, monitor.state, timeline.labelled_rows, timeline.rebaselines[0].row) == (500, "hurt", 100, 200)
    assert (timeline.metric, timeline.changes[0].rebaselined, "embeddings" in monitor.signals) == ("f1", True, True)
    receipt = monitor.add_labels(["r1000", "r1250", "r5000"], [(wave(1000, 1001, 3).predicted[0] + 1) % 3, 0, 0])
    assert (receipt.repeated, receipt.matched, receipt.unknown) == (1, 1, 1)
    assert monitor.update(tagged(1300, 3000, 3))[-1].kind == "end"


def tagged(start, stop, scale):
    rows = wave(start, stop, scale)
    vectors = np.cos(np.arange(start, stop)[:, None] ** 2 * np.sqrt([7, 11, 13, 17]))
    ids = [f"r{row}" for row in range(start, stop)]
    return Predictions.from_logits(rows.logits, rows.labels, time=rows.time, ids=ids, embeddings=vectors)


def format_2_monitor():
    monitor = Monitor(tagged(0, 600, 6), alarm_on="harm", metric="f1", label_window=1000)
    monitor.update(tagged(600, 800, 3).without_labels())
    monitor.rebaseline(tagged(3000, 3600, 3))
    rows = tagged(1000, 1300, 3)
    list(monitor.follow(lambda: [rows.without_labels()]))
    monitor.add_labels(rows.ids[:100], (rows.predicted[:100] + 1) % 3)
    return monitor


def follow(monitor, rows, piece=700):
    def open_log():
        return (build("logits", rows[start : start + piece]) for start in range(0, len(rows), piece))

    return [event for events in monitor.follow(open_log) for event in events]


def test_a_grown_log_carries_on_after_the_rows_already_seen(traffic):
    reference, log = traffic(2000), np.insert(traffic.interrupted().logits, [5, 598, 598, 1000], np.nan, axis=0)
    whole, monitor = Monitor(reference), Monitor(reference)
    events = follow(monitor, log[:600]) + follow(monitor, log[:600], 7) + follow(monitor, log, 450)
    assert len(events) == 2 and events == follow(whole, log)
    assert_same(monitor, whole)


def test_a_log_that_is_not_the_one_seen_is_never_skipped(traffic):
    reference, log = traffic(2000), traffic(1000).logits
    edited = np.r_[log[:999], traffic(500).logits]
    for other in (traffic(1500).logits, traffic(1000).logits, log[:400], edited):
        monitor = Monitor(reference)
        follow(monitor, log)
        follow(monitor, other)
        assert monitor.rows == 1000 + len(other)
        follow(monitor, other)
        assert monitor.rows == 1000 + len(other)


def test_any_of_the_logs_seen_before_is_known_again(traffic):
    monitor, logs = Monitor(traffic(2000)), [traffic(rows).logits for rows in (900, 5, 1500, 16)]
    for log in (*logs, *logs[::-1]):
        follow(monitor, log, 300)
    assert monitor.rows == 2421
    follow(monitor, np.r_[logs[1], logs[0]])  # the short one has grown
    assert monitor.rows == 2421 + 900


def test_logs_with_the_same_outputs_are_told_apart_by_their_ids(traffic):
    monitor, stuck = Monitor(traffic(2000)), np.tile(np.arange(10.0), (50, 1))
    for first in (0, 50, 0):
        list(monitor.follow(lambda first=first: [Predictions.from_logits(stuck, ids=np.arange(50) + first)]))
    assert monitor.rows == 100
