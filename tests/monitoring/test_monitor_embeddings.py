"""The `embeddings` signal: a change that the logits do not show."""

import numpy as np
import pytest

from leery import InputError, LeeryWarning, Monitor, Predictions

CENTRES = np.random.default_rng(0).normal(size=(10, 24)) * 2


def embedded(traffic, rows, *, strange=0.0):
    logits, _ = traffic.logits(rows)
    vectors = CENTRES[logits.argmax(axis=1)] + traffic.rng.normal(size=(rows, 24)) * (1 + strange)
    return Predictions.from_logits(logits, embeddings=vectors)


@pytest.mark.parametrize("signals", [None, ["embeddings"]])
def test_unfamiliar_inputs_with_the_usual_outputs_are_one_episode(traffic, tmp_path, signals):
    reference = embedded(traffic, 2000)
    stream = Predictions.concat([embedded(traffic, 500), embedded(traffic, 700, strange=0.5), embedded(traffic, 800)])
    monitor = Monitor(reference, signals=signals)
    (start,) = monitor.update(stream[:900])
    monitor.save(tmp_path / "state")
    (end,) = monitor.update(stream[900:])
    assert (start.signal, end.signal, end.direction) == (
        "embeddings",
        "embeddings",
        "down",
    ) and "unfamiliar" in end.detail
    assert 500 <= start.row < 540 and abs(end.since - 1200) <= 15
    assert Monitor.load(tmp_path / "state").update(stream[900:]) == [end]
    assert Monitor(reference, signals=["confidence", "spread", "classes"]).update(stream) == []


def test_the_budget_holds_with_embeddings(traffic):
    starts = 0
    for _ in range(6):
        monitor = Monitor(embedded(traffic, 1000), false_alarm_every=1000)
        starts += sum(event.kind == "start" for event in monitor.update(embedded(traffic, 8000)))
    assert 0.1 < starts / 48 < 1.25


def test_a_stream_without_embeddings_is_watched_as_if_the_reference_had_none(traffic):
    reference, stream = embedded(traffic, 2000), traffic.interrupted()
    monitor = Monitor(reference)
    assert monitor.update(stream) == Monitor(reference.with_columns(embeddings=None)).update(stream)
    assert "embeddings" not in monitor.signals

    monitor = Monitor(reference)
    monitor.update(embedded(traffic, 100))
    before = monitor.snapshot()
    with pytest.raises(InputError, match="24"):
        monitor.update(Predictions.from_logits(stream.logits, embeddings=np.ones((2000, 5))))
    assert monitor.snapshot() == before
    with pytest.raises(InputError, match="made with embeddings"):
        Monitor(reference.with_columns(embeddings=None)).restore(before)
    with pytest.warns(LeeryWarning, match="no embeddings"):
        assert len(monitor.update(stream)) == 2
    with pytest.raises(InputError, match="'embeddings' needs"):
        Monitor(reference, signals=["embeddings"]).update(stream)
