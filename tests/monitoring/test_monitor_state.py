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
    labels = (in_domain + rng.gumbel(size=in_domain.shape)).argmax(axis=1)
    fresh = Monitor(build(kinds[0], in_domain, labels=labels), alarm_on="change")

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
    assert 512 <= len(timeline.row) <= 1024 and len(monitor.snapshot()) < 500_000

    trailing = trailing_mean(np.tile(stream.confidence, 215), 100)
    assert timeline.row[-1] == len(trailing) - 1
    assert timeline.trailing[1:] == pytest.approx(trailing[timeline.row[1:]], rel=1e-6)
    lowest = np.minimum.reduceat(trailing, timeline.row[1:-1] + 1)
    assert timeline.trailing_low[2:] == pytest.approx(lowest, rel=1e-6)


def with_header(state, **changes):
    arrays, file = dict(np.load(io.BytesIO(state), allow_pickle=False)), io.BytesIO()
    header = json.loads(arrays["leery"].tobytes()) | changes
    np.savez(file, **arrays | {"leery": np.frombuffer(json.dumps(header).encode(), np.uint8)})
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
        (with_header(good, format=5), "format 5.*upgrade"),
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
    with pytest.raises(InputError, match=r"margin 0\.02, not None"):
        Monitor(wave(0, 600, 4)).restore(monitor.snapshot())


@pytest.mark.parametrize("version", [2, 3])
def test_a_state_of_a_later_format_continues_as_it_did(tmp_path, version):
    (tmp_path / "state").write_bytes(gzip.decompress(FIXTURE.with_name(f"monitor-{version}.state.gz").read_bytes()))
    monitor = Monitor.load(tmp_path / "state")
    timeline = monitor.timeline
    assert (monitor.rows, monitor.state, timeline.labelled_rows, timeline.rebaselines[0].row) == (500, "hurt", 100, 200)
    assert (timeline.metric, timeline.changes[0].rebaselined, "embeddings" in monitor.signals) == ("f1", True, True)
    assert "labels show harm" in timeline.harms[0].detail
    receipt = monitor.add_labels(["r1000", "r1250", "r5000"], [(wave(1000, 1001, 3).predicted[0] + 1) % 3, 0, 0])
    assert (receipt.repeated, receipt.matched, receipt.unknown) == (1, 1, 1)
    assert monitor.update(tagged(1300, 3000, 3))[-1].kind == "end"


def tagged(start, stop, scale):
    rows = wave(start, stop, scale)
    vectors = np.cos(np.arange(start, stop)[:, None] ** 2 * np.sqrt([7, 11, 13, 17]))
    ids = [f"r{row}" for row in range(start, stop)]
    return Predictions.from_logits(rows.logits, rows.labels, time=rows.time, ids=ids, embeddings=vectors)


def eventful_monitor():
    """What the fixtures of formats 2 and 3 were saved from."""
    monitor = Monitor(tagged(0, 600, 6), alarm_on="harm", metric="f1", label_window=1000)
    monitor.update(tagged(600, 800, 3).without_labels())
    monitor.rebaseline(tagged(3000, 3600, 3))
    rows = tagged(1000, 1300, 3)
    monitor.update(rows.without_labels())
    monitor.add_labels(rows.ids[:100], (rows.predicted[:100] + 1) % 3)
    return monitor
