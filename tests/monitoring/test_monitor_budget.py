"""The false-alarm budget: the bets' arithmetic, then counts on traffic of many kinds."""

import warnings

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import expit

from leery import InputError, LeeryWarning, Monitor, Predictions
from leery.monitoring.fitted.dependence import redundancy


def log(score, predicted):
    return Predictions.from_top(expit(score), predicted)


def independent(rng, rows):
    return log(rng.normal(size=rows), rng.integers(10, size=rows))


def heavy_ties(rng, rows):
    return Predictions.from_top(np.minimum(1, rng.integers(3, 20, rows) / 10), rng.integers(3, size=rows))


def logits(rng, rows):
    return Predictions.from_logits(rng.standard_normal((rows, 4), np.float32) * np.float32(3))


def rare_positive(rng, rows):
    return Predictions.from_logits(rng.normal(-4.5, 2, rows))


def long_tail(rng, rows):
    return log(rng.normal(size=rows), rng.zipf(1.2, rows) % 10_000)


def geometric_repeats(rng, rows):
    return logits(rng, rows)[np.cumsum(rng.random(rows) < 0.1)]


def few_repeats(rng, rows):
    return logits(rng, rows)[np.cumsum(rng.random(rows) < 0.95) % rows]


def interleaved_repeats(rng, rows):
    return logits(rng, rows)[np.arange(rows) // 10 + rng.integers(5, size=rows)]


def wandering(rng, rows):
    return log(lfilter([0.3], [1, -0.95], rng.normal(size=rows)), rng.integers(10, size=rows))


def runs_of_a_class(rng, rows):
    return log(rng.normal(size=rows), rng.integers(10, size=rows)[np.cumsum(rng.random(rows) < 0.1)])


def false_alarms(draw, reference_rows, *, references, rows, budget):
    """As a multiple of the budget."""
    rng = np.random.default_rng(0)
    stream, starts = draw(rng, rows * references), 0
    for first in range(0, len(stream), rows):
        monitor = Monitor(draw(rng, reference_rows), false_alarm_every=budget)
        starts += sum(event.kind == "start" for event in monitor.update(stream[first : first + rows]))
    return starts * budget / len(stream)


@pytest.mark.parametrize("draw", [independent, heavy_ties, logits, rare_positive, long_tail])
def test_independent_rows_keep_the_budget_without_wasting_it(draw):
    assert 0.1 < false_alarms(draw, 1000, references=20, rows=25_000, budget=5000) < 1.25


def test_the_lowest_budget_is_kept():
    assert 0.1 < false_alarms(logits, 1000, references=4, rows=2500, budget=100) < 1.25


@pytest.mark.parametrize("draw", [geometric_repeats, few_repeats, interleaved_repeats, wandering, runs_of_a_class])
@pytest.mark.filterwarnings("ignore:the reference is too small")
def test_bursts_keep_the_budget_and_a_shift_still_shows(draw):
    assert false_alarms(draw, 20_000, references=4, rows=100_000, budget=10_000) < 1.25
    rng = np.random.default_rng(1)
    monitor, rows = Monitor(draw(rng, 20_000)), draw(rng, 6000)
    assert monitor.update(rows[rows.confidence < np.quantile(rows.confidence, 0.25)])[0].direction == "down"


def test_redundancy_is_that_of_theory():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=60_000)
    assert redundancy(noise) == 1
    assert redundancy(lfilter([1], [1, -0.8], noise)) == pytest.approx(1.8 / 0.2, rel=0.2)
    assert redundancy(noise[np.cumsum(rng.random(60_000) < 0.1)]) == pytest.approx(19, rel=0.2)


@pytest.mark.filterwarnings("ignore::leery.LeeryWarning")
@pytest.mark.parametrize("draw", [logits, heavy_ties, long_tail])
@pytest.mark.parametrize(("budget", "tolerance"), [(100, 0), (10**9, 0), (10**5, 0.05)])
def test_no_bet_is_favourable_within_the_tolerance(draw, budget, tolerance):
    monitor = Monitor(draw(np.random.default_rng(0), 1000), false_alarm_every=budget, tolerance=tolerance)
    bets = monitor._tracker.calibration.bets
    for table in (bets.ranks, bets.by_column(0)["key"], bets.by_column(2)["key"]):
        best_case = table.shares @ table.payoff + tolerance * np.ptp(table.payoff, axis=0)
        assert best_case.max() <= 1 + 1e-9


def test_a_burst_pays_on_average_what_one_row_would():
    table = Monitor(geometric_repeats(np.random.default_rng(0), 20_000))._tracker.calibration.bets.ranks
    repeat, payoff, lengths = 1 - 2 / (table.redundancy + 1), np.array([0.1, 1, 5]), np.arange(1, 3000)[:, None]
    per_row = table.in_bursts(payoff)
    assert repeat == pytest.approx(0.9, abs=0.03)
    assert ((1 - repeat) * per_row * (repeat * per_row) ** (lengths - 1)).sum(axis=0) == pytest.approx(payoff)


def test_the_compiled_loop_is_the_plain_recursion():
    """Every bet on every class is updated on every row here, and restarted at the bar."""
    rng = np.random.default_rng(0)
    tracker = Monitor(log(rng.normal(size=3000), rng.integers(300, size=3000)))._tracker
    predicted = np.r_[rng.integers(300, size=2000), np.full(20, 7), rng.integers(300, size=1000)]
    stream = log(rng.normal(size=len(predicted)), predicted).aligned_to(tracker.calibration.reference.form)
    readings, bets = tracker.calibration.read(stream, np.arange(len(stream))), tracker.calibration.bets
    assert [event.kind for event in tracker.track(readings)] == ["start", "end"]

    ranks = away = toward = 0
    for reading in readings[: tracker.changes.episodes.listed[0].end]:
        own = (np.arange(len(bets.toward.payoff)) == reading["key"])[:, None]
        ranks = (ranks + bets.ranks.stakes) * bets.ranks.payoff[reading["cell"]]
        away = (away + bets.away.stakes) * bets.away.payoff[reading["key"]]
        toward = (toward + bets.toward.stakes) * np.where(own, bets.toward.payoff, bets.miss)
        wealth = ranks.sum() + away.sum() + toward.sum()
        assert reading["wealth"] == pytest.approx(wealth, rel=1e-3)
        if wealth >= 100_000:
            ranks = away = toward = 0


@pytest.mark.parametrize("classes", [2, 10, 300])
def test_a_reference_sorted_by_class_warns_and_still_works(traffic, classes):
    rows = traffic(6000, labelled=True, classes=classes, lead=4)
    with pytest.warns(LeeryWarning, match="sorted by class"):
        monitor = Monitor(rows[np.argsort(rows.label_index, kind="stable")].without_labels())
    assert monitor.update(traffic(3000, classes=classes, lead=4)) == []
    assert monitor.update(traffic(40, classes=classes, lead=4, mix=np.eye(classes)[0]))


def test_other_doubtful_references_warn(traffic):
    rows = traffic(2000)
    for reference, options, message in (
        (rows[np.argsort(rows.confidence)], {}, "sorted by confidence"),
        (rows[:200], {}, r"too small \(200 rows\)"),
        (rows[np.arange(2000) // 10], {}, "in their bursts are worth"),
        (rows, {"false_alarm_every": 10**9}, "more than the reference .* can support"),
    ):
        with pytest.warns(LeeryWarning, match=message):
            Monitor(reference, **options)
    with pytest.raises(InputError, match="at least 50"):
        Monitor(rows[:49])


@pytest.mark.parametrize("draw", [independent, heavy_ties, logits, rare_positive, long_tail])
def test_a_sound_reference_is_taken_as_independent_without_a_warning(draw):
    with warnings.catch_warnings(action="error"):
        for seed in range(5):
            dependence = Monitor(draw(np.random.default_rng(seed), 1000))._tracker.calibration.dependence
            assert (dependence.ranks, dependence.classes) == (1, 1)
