"""Labels sharpen the estimate, however few they are and however they were picked."""

import numpy as np
import pytest

from leery import LeeryWarning, Predictions, estimate
from leery.estimation import Counts, Estimator, HarmRule, judge
from leery.estimation import counts as counting
from leery.metrics import METRICS, metrics_of
from tests import twins

pytestmark = pytest.mark.filterwarnings("ignore:the labels show")


def keeping(rows, chosen, chance=None):
    """The same rows, with the labels of the chosen ones alone."""
    labels = np.where(np.isin(np.arange(len(rows)), chosen), rows.label_index, -1)
    return Predictions.from_scores(rows.scores, labels, kind=rows.kind, threshold=rows.threshold, chance=chance)


def spoilt(rows, among):
    """The same outputs, but wrong wherever `among` is true."""
    labels = np.where(among, (rows.predicted_index + 1) % len(rows.classes), rows.label_index)
    return Predictions.from_logits(rows.logits, labels)


def by_scikit_learn(rows):
    known = rows.probs, rows.label_index, rows.predicted_index
    return {name: twins.by_scikit_learn(name, *known) for name in metrics_of("binary")}


@pytest.mark.parametrize("options", [{"classes": 2}, {"classes": 2, "threshold": 0.2}, {"classes": 7, "favour": 1}])
@pytest.mark.parametrize("tied", [False, True])
def test_with_every_row_labelled_the_figures_are_scikit_learns(model, options, tied):
    def rows(count, signal):
        made = model(count, margin=1.5, signal=signal, **options)
        votes = np.random.default_rng(0).multinomial(8, made.probs) / 8
        return Predictions.from_probs(votes, made.labels, threshold=made.threshold) if tied else made

    reference, target = rows(900, 1), rows(700, 0.6)
    costs = twins.costs_for(options["classes"])
    estimator = Estimator.fit(reference, costs=costs)
    in_pieces = Counts.total([estimator.count(target[start : start + 150]) for start in range(0, 700, 150)])
    for found, truth in [
        (estimate(reference, target, costs=costs).measured.metrics, by_scikit_learn(target)),
        (estimator.assess([in_pieces])[0].metrics, by_scikit_learn(target)),
        (estimator.reference.metrics, by_scikit_learn(reference)),
    ]:
        assert {name: found[name].value for name in metrics_of("binary")} == pytest.approx(truth, abs=1e-12)
    exact = estimator.assess([in_pieces])[0].metrics.values()
    assert all(each.low == each.value == each.high and each.basis == "labels" for each in exact)


@pytest.mark.parametrize("classes", [2, 5])
def test_without_labels_every_metric_is_near_the_truth_in_a_harder_population(model, classes):
    reference, pool = model(20_000, classes=classes, margin=1.7), model(30_000, classes=classes, margin=1.7)
    target = pool[np.random.default_rng(1).random(len(pool)) < 1.25 - pool.confidence]
    estimator, truth = Estimator.fit(reference, costs=twins.costs_for(classes)), by_scikit_learn(target)
    found = estimator.assess([estimator.count(target.without_labels())])[0].metrics
    assert estimator.reference.metrics["accuracy"].value - truth["accuracy"] > 0.04
    assert found["ece"].value is None and truth.pop("ece")
    for name, value in truth.items():
        assert found[name].value == pytest.approx(value, abs=0.1 * value if METRICS[name].relative else 0.02)
    assert all(found[name].low <= truth[name] <= found[name].high for name in truth)


def test_labels_that_contradict_the_outputs_win_and_are_warned_of(model):
    reference, rows = model(3000), model(3000)
    target = keeping(spoilt(rows, np.arange(3000) % 6 > 0), np.arange(0, 2940, 49))
    with pytest.warns(LeeryWarning, match="the labels show an accuracy of 1"):
        guess = estimate(reference, target)
    assert guess.measured.disagrees and guess.measured.low < 0.15 < guess.measured.high < 0.3
    assert guess.accuracy == estimate(reference, rows.without_labels()).accuracy > 0.85
    assert not estimate(reference, keeping(rows, np.arange(0, 2940, 49))).measured.disagrees


@pytest.mark.parametrize("classes", [2, 6])
def test_pooled_labels_beat_the_labels_alone_and_their_ranges_hold(model, classes):
    rng, options = np.random.default_rng(0), {"classes": classes, "margin": 2}
    estimator = Estimator.fit(model(5000, **options), costs=twins.costs_for(classes))
    periods = [spoilt(model(800, **options), rng.random(800) < 0.1 + 0.06 * np.sin(t / 6)) for t in range(60)]
    found = estimator.assess([estimator.count(keeping(period, np.arange(0, 800, 16))) for period in periods])
    truth = [by_scikit_learn(period) for period in periods]
    for name in metrics_of("binary"):
        holds = [
            each.metrics[name].low <= t[name] <= each.metrics[name].high for each, t in zip(found, truth, strict=True)
        ]
        assert np.mean(holds) >= 0.85, name
    accuracy = np.array([each["accuracy"] for each in truth])
    error = np.abs([each.metrics["accuracy"].value for each in found] - accuracy).mean()
    assert error < 0.65 * np.abs([period.correct[::16].mean() for period in periods] - accuracy).mean()


def test_a_rankings_range_allows_that_a_period_has_few_positives():
    rng = np.random.default_rng(0)
    reference, *periods = (
        Predictions.from_probs(probs, 1 * (rng.random(len(probs)) < probs))
        for probs in (rng.beta(0.3, 8, rows) for rows in (4000, *[300] * 40))
    )
    estimator = Estimator.fit(reference, methods=False)
    found = estimator.assess([estimator.count(keeping(rows, rng.permutation(300)[:50])) for rows in periods])
    truth = (twins.by_scikit_learn("average_precision", rows.probs, rows.label_index) for rows in periods)
    figures = (each.metrics["average_precision"] for each in found)
    assert np.mean([each.low <= value <= each.high for each, value in zip(figures, truth, strict=True)]) >= 0.85


def test_one_bad_period_is_not_pooled_away(model):
    estimator, periods = Estimator.fit(model(5000)), [model(800) for _ in range(30)]
    periods[12] = spoilt(periods[12], np.arange(800) % 2 == 0)
    found = estimator.assess([estimator.count(keeping(period, np.arange(0, 800, 15))) for period in periods])
    assert found[12].metrics["accuracy"].value == pytest.approx(periods[12].correct.mean(), abs=0.08)
    states = [each.state for each in judge(found, HarmRule().limits(estimator))]
    assert states[12] == "hurt" and states.count("steady") >= 28


def test_a_period_whose_labels_are_late_borrows_only_what_its_neighbours_plainly_show(model):
    estimator = Estimator.fit(model(5000))
    for share, basis, state in [(0, "outputs", "steady"), (0.25, "both", "at_risk")]:
        periods = [spoilt(model(800), np.arange(800) % 100 < 100 * share) for _ in range(8)]
        labelled = [keeping(period, np.arange(0, 800 if t < 7 else 0, 4)) for t, period in enumerate(periods)]
        last = estimator.assess([estimator.count(period) for period in labelled])[-1]
        assert last.metrics["accuracy"].value == pytest.approx(periods[-1].correct.mean(), abs=0.05)
        assert last.metrics["accuracy"].basis == basis
        assert judge([last], HarmRule().limits(estimator))[0].state == state


def test_labels_on_the_least_confident_tenth_speak_for_that_tenth(model):
    reference, target = model(5000), model(5000)
    guess = estimate(reference, keeping(target, np.argsort(target.confidence)[:500]))
    assert guess.true_accuracy < 0.6
    assert guess.measured.accuracy == pytest.approx(target.correct.mean(), abs=0.015)
    assert guess.measured.unspoken_share == pytest.approx(0.9, abs=0.1)
    assert "with a confidence from" in guess.measured.unspoken


def test_labels_on_flagged_rows_say_nothing_of_the_rest(model):
    options = {"classes": 2, "margin": 2, "mix": [0.8, 0.2]}
    reference, target = model(5000, **options), model(5000, **options)
    target = spoilt(target, (target.predicted_index == 1) & (np.arange(5000) % 2 == 0))
    measured = estimate(reference, keeping(target, np.flatnonzero(target.predicted_index == 1)[::3])).measured
    assert measured.accuracy == pytest.approx(target.correct.mean(), abs=0.02)
    assert measured.metrics["precision"].value == pytest.approx(by_scikit_learn(target)["precision"], abs=0.05)
    assert "those predicted as '0'" in measured.unspoken


@pytest.mark.parametrize("given", [True, False])
def test_labels_picked_by_confidence_are_weighted_back(model, given):
    reference, rows = model(5000, classes=2, margin=2), model(20_000, classes=2, margin=2)
    sure = rows.confidence > np.median(rows.confidence)
    target, chance = spoilt(rows, sure & (np.arange(20_000) % 2 == 0)), np.where(sure, 0.02, 0.2)
    picked = np.flatnonzero(np.random.default_rng(0).random(20_000) < chance)
    guess = estimate(reference, keeping(target, picked, chance if given else None))
    assert guess.true_accuracy - target.correct.mean() > 0.05
    assert guess.measured.accuracy == pytest.approx(target.correct.mean(), abs=0.03)
    assert guess.measured.unspoken is None


def test_a_chance_undoes_selection_on_what_the_outputs_do_not_show(model):
    reference, target = model(5000, margin=2), model(20_000, margin=2)
    chance = np.where(target.correct, 0.03, 0.15)  # as when complaints are looked into
    picked = np.flatnonzero(np.random.default_rng(0).random(20_000) < chance)
    with_chance, without = (estimate(reference, keeping(target, picked, each)).measured for each in (chance, None))
    assert with_chance.accuracy == pytest.approx(target.correct.mean(), abs=0.025)
    assert without.accuracy < target.correct.mean() - 0.15


def test_pieces_give_the_answer_of_the_whole(model):
    reference, target = model(2000), keeping(model(3000, signal=0.7), np.arange(0, 3000, 7))
    whole, pieces = estimate(reference, target), estimate(reference, (target[i : i + 700] for i in range(0, 3000, 700)))
    assert (pieces.accuracy, pieces.low, pieces.measured) == (whole.accuracy, whole.low, whole.measured)
    assert pieces.methods == pytest.approx(whole.methods)


def test_the_scores_kept_for_roc_auc_are_bounded(model, monkeypatch):
    monkeypatch.setattr(counting, "_MOST_SCORES", 20_000)
    estimator, target = Estimator.fit(model(1000, margin=2)), model(10_000, margin=2)
    counts = Counts.total([])
    for start in range(0, 10_000, 1000):
        counts += estimator.count(target[start : start + 1000])
    found, truth = estimator.assess([counts])[0].metrics, by_scikit_learn(target)
    assert counts.scored.scores.size <= 20_000 and found["f1"].value == pytest.approx(truth["f1"])
    assert found["roc_auc"].value == pytest.approx(truth["roc_auc"], abs=0.01)


def test_misspelt_labels_are_warned_of_and_count_as_errors(model):
    target = model(500)
    with pytest.warns(LeeryWarning, match=r"labels that are no class \('three'\)"):
        guess = estimate(model(500), target.relabelled({3: "three"}))
    assert guess.measured.accuracy == pytest.approx((target.correct & (target.label_index != 3)).mean())
