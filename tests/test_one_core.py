"""Every verb stands on one estimator, one rule and one table of metrics."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as theirs

import leery
from leery import Predictions
from leery.metrics import METRICS, Metric

pytestmark = pytest.mark.filterwarnings("ignore::leery.LeeryWarning")
ROWS = 1000  # as many as a monitor's `performance` looks at


def rows_of(rng, count, classes, margin, *, flipped=0.0, labelled=1.0, first=0):
    truth = rng.integers(classes, size=count)
    logits = margin * (rng.normal(size=(count, classes)) + margin * np.eye(classes)[truth])
    truth = np.where(rng.random(count) < flipped, (truth + 1) % classes, truth)
    labels = np.where(rng.random(count) < labelled, truth, -1)
    return Predictions.from_logits(logits.astype(np.float32), labels, ids=first + np.arange(count))


def figures(metrics, names):
    return np.array([metrics[name].span for name in names])


@settings(max_examples=25)
@given(
    seed=st.integers(0, 999),
    classes=st.sampled_from([2, 5]),
    margin=st.sampled_from([2, 4]),
    flipped=st.sampled_from([0, 0.03, 0.06, 0.3]),
    labelled=st.sampled_from([0.05, 0.3, 1]),
    rule=st.sampled_from([{}, {"margin": 0.02}, {"metric": "f1"}]),
)
def test_the_same_rows_get_the_same_figures_and_state_from_every_verb(seed, classes, margin, flipped, labelled, rule):
    rng = np.random.default_rng(seed)
    reference = rows_of(rng, 3000, classes, margin)
    rows = rows_of(rng, ROWS, classes, margin, flipped=flipped, labelled=labelled, first=3000)
    guess = leery.estimate(reference, rows, **rule)
    (period,) = leery.trend(reference, rows, every=ROWS, **rule).periods
    shifted = leery.audit(reference, shifted={"rows": rows}, **rule).shifted["rows"]
    monitor = leery.Monitor(reference, **rule)
    monitor.update(rows)

    names = [name for name, figure in guess.measured.metrics.items() if figure.span]
    for other in (period, shifted):
        assert figures(other.metrics, names) == pytest.approx(figures(guess.measured.metrics, names))
        assert other.state == guess.state
    decided = [name for name in names if not METRICS[name].scored and name != "ece"]  # a monitor keeps no scores
    if monitor.performance.rows == ROWS:  # unless it has seen a change, and begun anew from there
        assert figures(monitor.performance.metrics, decided) == pytest.approx(figures(guess.measured.metrics, decided))
    # A monitor looks after every label, and so asks for more of them. Until then it is `unknown`, and never steady.
    if flipped in (0, 0.3) and labelled == 1:
        assert monitor.state == guess.state
    elif guess.state == "hurt":
        assert monitor.state in ("unknown", "at_risk", "hurt")


def _average_precision(ranking):
    hits, flagged = ranking.positives[::-1].cumsum(), (ranking.positives + ranking.negatives)[::-1].cumsum()
    return float(ranking.positives[::-1] @ (hits / np.maximum(flagged, 1e-12)) / hits[-1])


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        (
            Metric.share(
                "jaccard",
                "the Jaccard index",
                lambda s: (s.counted.right, s.counted.predicted + s.counted.actual - s.counted.right),
            ),
            lambda rows: theirs.jaccard_score(rows.label_index, rows.predicted_index),
        ),
        (
            Metric(
                "error_rate",
                "the error rate",
                lambda s: 1 - s.confusion.right.sum() / max(s.confusion.predicted.sum(), 1),
                higher_is_better=False,
            ),
            lambda rows: theirs.zero_one_loss(rows.label_index, rows.predicted_index),
        ),
        (
            Metric.ranking("mean_precision", "mean precision", _average_precision),
            lambda rows: theirs.average_precision_score(rows.label_index, rows.logits[:, 1] - rows.logits[:, 0]),
        ),
    ],
    ids=lambda each: getattr(each, "name", ""),
)
def test_one_entry_in_the_table_gives_every_verb_and_page_a_metric(entry, expected, monkeypatch, tmp_path):
    monkeypatch.setitem(METRICS, entry.name, entry)
    rng, rule = np.random.default_rng(0), {"metric": entry.name}
    reference, rows = rows_of(rng, 3000, 2, 2), rows_of(rng, ROWS, 2, 2, flipped=0.3, first=3000)
    guess, trend = leery.estimate(reference, rows, **rule), leery.trend(reference, rows, every=ROWS, **rule)
    audit, monitor = leery.audit(reference, shifted={"rows": rows}, **rule), leery.Monitor(reference, **rule)
    monitor.update(rows)
    monitor.save(tmp_path / "state")

    for found in (guess.measured, trend.periods[0], audit.shifted["rows"]):
        assert found.metrics[entry.name].value == pytest.approx(expected(rows))
    assert trend.to_frame()[entry.name][0] == pytest.approx(expected(rows))
    assert {guess.state, trend.state, audit.shifted["rows"].state, leery.Monitor.load(tmp_path / "state").state} == {
        "hurt"
    }
    assert leery.estimate(reference, rows_of(rng, ROWS, 2, 2), **rule).state == "steady"
    for result in (trend, audit, monitor.timeline):
        leery.save_report(result, tmp_path / "page.html")
        assert entry.title[1:] in (tmp_path / "page.html").read_text()
