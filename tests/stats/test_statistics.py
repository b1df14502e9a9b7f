import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats
from scipy.optimize import isotonic_regression
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_auc_score, roc_curve

from leery.stats.calibration import isotonic, reliability
from leery.stats.intervals import wilson
from leery.stats.scores import SCORES, compute_scores
from leery.stats.separation import auroc, auroc_range, let_through
from leery.stats.softmax import confidence_at
from leery.stats.temperature import COLDEST, HOTTEST, fit_temperature
from leery.stats.trailing import trailing_mean

seeds = st.integers(0, 2**32 - 1)


def model(seed, rows=2000, classes=5, temperature=2.0):
    rng = np.random.default_rng(seed)
    logits = rng.normal(0, 4, (rows, classes))
    return logits, (logits / temperature + rng.gumbel(size=logits.shape)).argmax(axis=1)


def nll(logits, labels, temperature):
    return -special.log_softmax(logits / temperature, axis=1)[np.arange(len(labels)), labels].mean()


@given(seeds, st.sampled_from([2, 3, 10, 1000, 3000]), st.sampled_from([0.01, 1, 30, 1e4]))
def test_confidence_agrees_with_scipy(seed, classes, scale):
    rng = np.random.default_rng(seed)
    logits, chosen = rng.normal(0, scale, (7, classes)), rng.integers(classes, size=7).astype(np.int32)
    temperature = rng.uniform(0.5, 3, 7)
    expected = special.softmax(logits / temperature[:, None], axis=1)[np.arange(7), chosen]
    np.testing.assert_allclose(confidence_at(logits, chosen, temperature), expected, rtol=1e-9, atol=1e-290)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("true", [0.3, 1.5, 20.0])
def test_temperature_agrees_with_scipy(dtype, true):
    logits, labels = model(0, temperature=true)
    found = optimize.minimize_scalar(lambda t: nll(logits, labels, t), bounds=(0.05, 99), options={"xatol": 1e-8})
    fit = fit_temperature(logits.astype(dtype), labels)
    assert fit.temperature == pytest.approx(found.x, rel=1e-5)
    assert (fit.nll_before, fit.nll_after) == pytest.approx((nll(logits, labels, 1), found.fun))
    assert not fit.at_bound


def test_temperature_scales_with_the_logits():
    logits, labels = model(1)
    assert fit_temperature(3 * logits, labels).temperature == pytest.approx(
        3 * fit_temperature(logits, labels).temperature
    )


@given(seeds, st.integers(1, 40), st.sampled_from([1e-3, 1, 100, 1e5]))
def test_no_temperature_beats_the_fit(seed, rows, scale):
    logits, labels = model(seed, rows)
    fit = fit_temperature(logits * scale, labels)
    others = [nll(logits * scale, labels, t) for t in (1, *np.geomspace(COLDEST, HOTTEST, 30))]
    assert nll(logits * scale, labels, fit.temperature) <= min(others) * (1 + 1e-9) + 1e-9


def test_temperature_says_when_it_hits_a_bound():
    logits, _ = model(2)
    perfect, perverse = fit_temperature(logits, logits.argmax(1)), fit_temperature(logits, logits.argmin(1))
    assert (perfect.temperature, perfect.at_bound) == (COLDEST, True)
    assert (perverse.temperature, perverse.at_bound) == (HOTTEST, True)


def test_intervals_hold_nine_times_in_ten():
    true_auroc, held = stats.norm.cdf(1 / np.sqrt(2)), []
    for seed in range(400):
        rng = np.random.default_rng(seed)
        ranges = (
            auroc_range(np.sort(rng.normal(1, 1, 300)), np.sort(rng.normal(0, 1, 150))),
            fit_temperature(*model(seed, rows=500)).temperature_range,
            reliability(np.full(400, 0.9), rng.random(400) < 0.6).ece_range,
        )
        held.append([low <= truth <= high for (low, high), truth in zip(ranges, (true_auroc, 2, 0.3), strict=True)])
    np.testing.assert_allclose(np.mean(held, axis=0), 0.9, atol=0.04)


@pytest.mark.parametrize(("hits", "rows"), [(0, 5), (3, 10), (990, 1000), (40, 40)])
def test_wilson_agrees_with_scipy(hits, rows):
    assert wilson(hits / rows, rows) == pytest.approx(stats.binomtest(hits, rows).proportion_ci(0.9, "wilson"))


@given(seeds, st.integers(1, 200), st.integers(1, 200), st.sampled_from([0, 1, 8]))
def test_separation_agrees_with_sklearn_with_and_without_ties(seed, usual_rows, shifted_rows, decimals):
    rng = np.random.default_rng(seed)
    in_domain, shifted = (
        np.sort(rng.normal(1, 1, usual_rows).round(decimals)),
        np.sort(rng.normal(0, 1, shifted_rows).round(decimals)),
    )
    truth, score = np.repeat([1, 0], [usual_rows, shifted_rows]), np.concatenate([in_domain, shifted])
    passed, kept, _ = roc_curve(truth, score, drop_intermediate=False)
    assert auroc(in_domain, shifted) == pytest.approx(roc_auc_score(truth, score))
    assert let_through(in_domain, shifted) == pytest.approx(passed[np.argmax(kept >= 0.95)])


def test_reliability_agrees_with_sklearn_on_bin_edges():
    rng = np.random.default_rng(0)
    confidence = rng.integers(0, 51, 5000) / 50
    correct = rng.random(5000) < confidence**2
    accuracy, claimed = calibration_curve(correct, confidence, n_bins=15)
    curve = reliability(confidence, correct)
    np.testing.assert_allclose([curve.accuracy, curve.confidence], [accuracy, claimed])
    assert curve.ece == pytest.approx(np.average(np.abs(accuracy - claimed), weights=curve.rows))


def test_sums_stay_accurate_at_ten_million_rows():
    confidence, correct = np.full(10_000_000, 0.9, np.float32), np.arange(10_000_000) % 5 > 0
    assert reliability(confidence, correct).ece == pytest.approx(0.1, abs=1e-7)
    assert trailing_mean(confidence, 100)[-1] == pytest.approx(0.9, abs=1e-7)


@pytest.mark.parametrize("classes", [2, 10, 300])
def test_scores_follow_their_definitions(classes):
    logits = np.random.default_rng(0).normal(0, 2, (400, classes))
    probs = special.softmax(logits, axis=1)
    top = np.sort(probs, axis=1)[:, ::-1][:, :100]
    expected = {
        "margin": top[:, 0] - top[:, 1] - 1,
        "entropy": -stats.entropy(probs, axis=1),
        "max_logit": logits.max(axis=1),
        "energy": special.logsumexp(logits, axis=1),
        "gen": -np.sum(top**0.1 * (1 - top) ** 0.1, axis=1),
    }
    from_probs = [name for name, score in SCORES.items() if score.needs != "logits"]
    for found in (compute_scores(logits, list(SCORES), logits=True), compute_scores(probs, from_probs, logits=False)):
        for name, values in found.items():
            np.testing.assert_allclose(values, expected[name], atol=1e-9, err_msg=name)


@pytest.mark.parametrize("name", SCORES)
def test_every_score_rises_with_certainty_even_where_confidence_rounds_to_one(name):
    logits = np.array([[gap, 0.0, -np.inf] for gap in (0.1, 2, 50, 60, 200)])
    assert (np.diff(compute_scores(logits, [name], logits=True)[name]) > 0).all()


@given(seeds, st.integers(1, 60), st.integers(1, 80))
def test_trailing_mean_is_the_mean_of_the_last_rows(seed, rows, window):
    values = np.random.default_rng(seed).random(rows)
    expected = [values[max(0, i + 1 - window) : i + 1].mean() for i in range(rows)]
    np.testing.assert_allclose(trailing_mean(values, window), expected)


@pytest.mark.parametrize("seed", range(5))
def test_isotonic_is_scipys(seed):
    values, weights = np.random.default_rng(seed).random((2, 1 + 40 * seed))
    np.testing.assert_allclose(isotonic(values, weights), isotonic_regression(values, weights=weights).x)
