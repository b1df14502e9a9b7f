import numpy as np
import pytest

from leery import InputError
from leery.guarding.thresholds import threshold_for_accuracy, threshold_for_share


def test_the_share_rejected_is_right_on_average():
    samples = np.random.default_rng(0).random((2000, 59))  # a uniform score's threshold is the share below it
    assert np.mean([threshold_for_share(each, 0.05) for each in samples]) == pytest.approx(3.5 / 60, abs=0.002)


def test_equal_scores_share_their_fate():
    scores = np.repeat([0.0, 1.0, 2.0], [40, 30, 929])
    assert [threshold_for_share(scores, share) for share in (0.01, 0.05, 0.06, 0.99)] == [0, 0.5, 1.5, 1.5]


def true_accuracies(error_at, accuracy, rows, trials=400):
    """Of the thresholds found for uniform scores, with the thresholds; NaN where none is."""
    rng, found = np.random.default_rng(0), []
    for _ in range(trials):
        scores = rng.random(rows)
        try:
            threshold = threshold_for_accuracy(scores, rng.random(rows) >= error_at(scores), accuracy)
            found.append((1 - error_at(np.linspace(threshold, 1, 1000)).mean(), threshold))
        except InputError:
            found.append((np.nan, np.nan))
    return np.transpose(found)


def test_the_accuracy_is_reached_nine_times_in_ten_and_at_little_cost():
    reached, thresholds = true_accuracies(lambda score: 0.4 * (1 - score) ** 4, 0.98, rows=3000)
    assert np.mean(reached < 0.98) <= 0.12
    assert np.isnan(reached).mean() < 0.02
    assert np.nanmedian(thresholds) < 0.36  # knowing the truth, it would be 0.29


def test_an_accuracy_just_out_of_reach_is_seldom_promised():
    reached, _ = true_accuracies(lambda score: np.full_like(score, 0.0505), 0.95, rows=2000)
    assert np.mean(~np.isnan(reached)) <= 0.12


def test_confident_errors_do_not_end_the_search():
    correct = np.ones(5000, bool)
    correct[-4:] = correct[:500] = False
    assert 450 < threshold_for_accuracy(np.arange(5000.0), correct, 0.99) < 500


def test_a_model_that_is_good_enough_loses_no_rows():
    assert threshold_for_accuracy(np.arange(1000.0), np.arange(1000) > 2, 0.95) == 0


def test_what_cannot_be_promised_is_explained():
    with pytest.raises(InputError, match=r"no threshold reaches an accuracy of 99%.*90\.\d\d% of those are right"):
        threshold_for_accuracy(np.arange(1000.0), np.arange(1000) % 10 > 0, 0.99)
    with pytest.raises(InputError, match="at least 368"):
        threshold_for_accuracy(np.arange(300.0), np.ones(300, bool), 0.99)
    with pytest.raises(InputError, match="at least 1,000"):
        threshold_for_share(np.arange(300.0), 0.001)
