"""Labels speak for the stretch of time and the kind of rows that they cover, and complaints only for themselves."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leery import LeeryWarning, Predictions, estimate
from leery.estimation import Estimator, HarmRule, judge
from leery.estimation.stretches import When

pytestmark = pytest.mark.filterwarnings("ignore:the labels show")
ROWS = 6000


def labelled(rows, known, *, wrong=False, **options):
    """With the labels of the `known` rows alone, and those that are `wrong` made so."""
    truth = np.where(wrong, (rows.predicted_index + 1) % len(rows.classes), rows.label_index)
    return Predictions.from_logits(rows.logits, np.where(known, truth, -1), **options), np.mean(
        truth == rows.predicted_index
    )


@pytest.mark.parametrize("shuffled", [False, True])
def test_labels_that_stop_speak_for_the_stretch_before(model, shuffled):
    hour = np.random.default_rng(0).permutation(ROWS) if shuffled else np.arange(ROWS)
    early = hour < ROWS / 3
    times = {"time": 1_700_000_000 + 60 * hour} if shuffled else {}
    target, truth = labelled(model(ROWS), early, wrong=early & (hour % 3 == 0), **times)
    guess = estimate(model(5000), target)
    assert guess.true_accuracy < truth - 0.15
    assert guess.measured.low < truth < guess.measured.high
    assert guess.measured.unspoken_share == pytest.approx(2 / 3, abs=0.02) and "a stretch" in guess.measured.unspoken


def test_a_collapse_in_the_labelled_stretch_is_still_harm(model):
    early = np.arange(ROWS) < ROWS / 3
    assert estimate(model(5000), labelled(model(ROWS), early, wrong=early)[0]).state == "hurt"


def test_labels_drawn_at_random_are_seldom_taken_for_a_stretch(model):
    rng, rows, estimator = np.random.default_rng(0), model(2000), Estimator.fit(model(2000), methods=False)
    draws = [estimator.count(labelled(rows, rng.random(2000) < 0.02)[0]) for _ in range(100)]
    assert sum(bool(each.gaps and each.gaps.stretch) for each in estimator.assess(draws)) <= 3


@given(seed=st.integers(0, 999), rows=st.sampled_from([1, 5, 300, 3000]), cuts=st.integers(1, 5))
def test_the_bins_of_time_do_not_depend_on_the_pieces(seed, rows, cuts):
    rng = np.random.default_rng(seed)
    times = rng.integers(-(10 ** rng.integers(1, 15)), 10 ** rng.integers(1, 15), rows)
    times[0] = np.iinfo(np.int64).min if seed % 2 else times[0]  # NaT
    whole, joined = When.of(times), When.total([When.of(part) for part in np.array_split(times, cuts)])
    assert whole.bits == joined.bits and whole.rows.sum() == rows and len(whole.bins) <= 256
    assert (whole.bins.tolist(), whole.rows.tolist()) == (joined.bins.tolist(), joined.rows.tolist())


@pytest.mark.parametrize("classes", [2, 10])
def test_complaints_that_are_declared_are_no_harm(model, classes):
    reference, rows = (model(ROWS, classes=classes, margin=2) for _ in range(2))
    complaints = ~rows.correct & (np.arange(ROWS) % 4 > 0)
    guess = estimate(reference, labelled(rows, complaints, chance=np.ones(ROWS))[0])
    assert guess.state == "steady" and "not drawn at random" in guess.measured.unspoken
    assert guess.measured.accuracy == pytest.approx(rows.correct.mean(), abs=0.02)


def test_more_complaints_than_the_margin_allows_are_harm(model):
    spoilt = np.arange(ROWS) % 3 == 0
    target, truth = labelled(model(ROWS), spoilt, wrong=spoilt, chance=np.ones(ROWS))
    guess = estimate(model(5000), target)
    assert guess.state == "hurt" and truth <= guess.measured.high <= 2 / 3 + 1e-9


def test_complaints_beside_a_random_sample_do_not_bias_it(model):
    rng, rows = np.random.default_rng(0), model(20_000, margin=2)
    complaints, drawn = ~rows.correct & (rng.random(20_000) < 0.5), rng.random(20_000) < 0.05
    for chance in (0.05, np.nan):
        target, truth = labelled(rows, complaints | drawn, chance=np.where(complaints, 1, chance))
        guess = estimate(model(5000, margin=2), target)
        assert guess.state == "steady" and guess.measured.accuracy == pytest.approx(truth, abs=0.025)


def test_a_sample_of_which_only_the_errors_were_filled_in_is_noticed_and_is_not_hurt(model):
    reference, rows = model(5000, margin=2), model(ROWS, margin=2)
    picked = np.random.default_rng(0).random(ROWS) < 0.1
    target, truth = labelled(rows, picked & ~rows.correct, chance=np.full(ROWS, 0.1))
    with pytest.warns(LeeryWarning, match="cannot both be right"):
        guess = estimate(reference, target)
    assert guess.state == "at_risk" and guess.measured.high > truth - 0.03
    assert estimate(reference, labelled(rows, picked, chance=np.full(ROWS, 0.1))[0]).measured.gaps is None


def test_labels_on_another_models_disagreements_convict_nobody_though_they_leave_a_gap_in_time(model):
    reference, rows, rng = model(5000, margin=2), model(20_000, margin=2), np.random.default_rng(0)
    disputed = (rng.random(20_000) < np.where(rows.correct, 0.05, 0.3)) & (np.arange(20_000) > 4000)
    target, truth = labelled(rows, disputed & (rng.random(20_000) < 0.3), chance=np.full(20_000, 0.3))
    with pytest.warns(LeeryWarning, match="cannot both be right"):
        guess = estimate(reference, target)
    assert guess.state != "hurt" and guess.measured.high > truth - 0.03


def test_an_unchanged_model_is_seldom_hurt_in_any_of_many_periods_with_a_few_labels(model):
    rng, options = np.random.default_rng(0), {"classes": 4, "margin": 1.8}
    estimator = Estimator.fit(model(4000, **options), methods=False)

    def accused():
        periods = [labelled(model(500, **options), rng.random(500) < 0.02)[0] for _ in range(40)]
        found = judge(estimator.assess([estimator.count(rows) for rows in periods]), HarmRule().limits(estimator))
        return any(each.state == "hurt" for each in found)

    assert sum(accused() for _ in range(10)) <= 1


def test_the_range_allows_for_a_fall_in_the_kind_of_rows_that_have_no_label(model):
    reference, rows = model(5000, classes=4, margin=2), model(5000, classes=4, margin=2)
    unsure = rows.confidence < np.quantile(rows.confidence, 0.04)
    target, truth = labelled(rows, unsure, wrong=np.arange(5000) % 7 == 0)
    measured = estimate(reference, target).measured
    assert measured.low < truth < reference.correct.mean() - 0.1
    assert estimate(reference, labelled(rows, unsure, wrong=np.arange(5000) % 3 > 0)[0]).state == "at_risk"
    assert estimate(reference, labelled(rows, unsure)[0]).state == "steady"


def test_two_stray_labels_do_not_speak_for_whole_deciles(model):
    reference, rows = model(5000, classes=4, margin=2), model(5000, classes=4, margin=2)
    strays = np.isin(np.arange(5000), np.argsort(rows.confidence)[[3200, 4200]])
    target, truth = labelled(rows, strays | (rows.confidence < np.quantile(rows.confidence, 0.1)), wrong=strays)
    guess = estimate(reference, target)
    assert guess.state == "steady" and guess.measured.accuracy == pytest.approx(truth, abs=0.02)


def test_classes_without_labels_are_named_when_the_others_have_all_theirs(model):
    rows = model(3000, classes=4)
    assert estimate(model(3000, classes=4), labelled(rows, rows.predicted_index < 2)[0]).measured.gaps.classes == (
        "2",
        "3",
    )


def test_the_range_allows_for_a_drift_that_neither_labels_nor_outputs_show(model):
    early = np.arange(30_000) < 6000
    target, truth = labelled(model(30_000), early, wrong=~early & (np.arange(30_000) % 40 == 0))
    guess = estimate(model(30_000), target)
    assert guess.measured.low < truth < guess.low
