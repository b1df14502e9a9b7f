"""The figure and its range, on shifts whose truth is known."""

import numpy as np
import pytest

import leery
from leery import Predictions, Sweep, estimate
from leery.estimation import Estimator, outputs
from leery.estimation.outputs import WEIGHTS, Weights

pytestmark = pytest.mark.filterwarnings("ignore:the labels show")


def holds(guess):
    return guess.low <= guess.true_accuracy <= guess.high


def width(guess):
    return guess.high - guess.low


@pytest.mark.parametrize(("classes", "margin"), [(2, 1.5), (10, 2.5), (100, 3.5)])
def test_in_domain_the_range_is_narrow_and_holds_nine_times_in_ten(model, classes, margin):
    def trial():
        reference, target = model(3000, classes=classes, margin=margin), model(1000, classes=classes, margin=margin)
        return Estimator.fit(reference).estimate(target, methods=False)

    guesses = [trial() for _ in range(80)]
    assert np.mean([holds(guess) for guess in guesses]) >= 0.85
    assert np.mean([width(guess) for guess in guesses]) < 0.07


def test_a_new_class_mix_is_followed_and_not_taken_for_a_shift(model):
    def rows(count, mix):
        easy, hard = model(count, mix=mix, signal=1.3), model(count, mix=mix, signal=0.6)
        return Predictions.concat([easy[easy.label_index < 5], hard[hard.label_index >= 5]])

    guess = estimate(rows(6000, None), rows(1000, [0.02] * 5 + [0.5, 0.25, 0.05, 0.05, 0.05]))
    assert guess.reference_accuracy - guess.true_accuracy > 0.1
    assert guess.accuracy == pytest.approx(guess.true_accuracy, abs=0.04)
    assert guess.departure == 0
    assert "class mix" in guess.reason


@pytest.mark.parametrize("scale", [2, 5, 1000])
@pytest.mark.parametrize("classes", [10, 1000])
def test_the_range_allows_that_raised_confidence_is_at_chance(model, scale, classes):
    """These outputs are a recalibration's to the last digit, so only the range and the labels can tell."""
    reference, sure = model(2000, classes=classes, margin=4.5), model(1000, classes=classes, margin=4.5, scale=scale)
    guess = estimate(reference, Predictions.from_logits(sure.logits, sure.label_index[::-1]))
    assert guess.methods["average_confidence"] > 0.9
    assert guess.low < 1 / classes + 0.01
    assert "higher" in guess.reason


@pytest.mark.parametrize(("classes", "margin"), [(2, 2.0), (10, 3.0)])
@pytest.mark.parametrize("scale", [0.3, 0.5, 2])
def test_a_recalibration_that_changes_no_decision_is_no_harm(model, classes, margin, scale):
    options = {"classes": classes, "margin": margin}
    guess = estimate(model(6000, **options), model(3000, scale=scale, **options))
    assert guess.departure == 1
    assert holds(guess)
    assert guess.accuracy == pytest.approx(guess.true_accuracy, abs=0.02)
    assert guess.state == "changed" and ("recalibrated" in guess.reason) == (scale < 1)


def test_lower_confidence_with_other_shares_of_the_classes_is_no_recalibration(model):
    reference, target = model(6000, classes=2, margin=2), model(3000, classes=2, margin=2, scale=0.5, mix=[0.56, 0.44])
    guess = estimate(reference, target)
    assert guess.signs.assumed == "moved" and guess.accuracy < guess.reference_accuracy - 0.02


@pytest.mark.parametrize(("classes", "margin"), [(2, 2.0), (4, 2.5), (10, 3.0)])
@pytest.mark.parametrize("signal", [0, 0.5])
def test_a_signal_that_fades_evenly_lowers_the_figure(model, classes, margin, signal):
    estimator = Estimator.fit(model(4000, classes=classes, margin=margin))
    for rows in (300, 1000, 4000):
        guess = estimator.estimate(model(rows, classes=classes, margin=margin, signal=signal), methods=False)
        assert guess.accuracy < guess.reference_accuracy - 0.05


def test_the_range_holds_and_the_figure_falls_as_the_signal_fades(model):
    estimator = Estimator.fit(model(4000))
    guesses = [estimator.estimate(model(1000, signal=signal, favour=1 - signal)) for signal in (1, 0.7, 0.4, 0)]
    assert all(map(holds, guesses))
    assert np.all(np.diff([guess.accuracy for guess in guesses]) < 0)
    assert width(guesses[0]) < width(guesses[1]) / 4


def test_a_partly_foreign_target_keeps_credit_for_its_in_domain_rows(model):
    target = Predictions.concat([model(1400), model(600, signal=0, favour=1.5)])
    guess = estimate(model(5000), target)
    assert guess.true_accuracy < guess.accuracy < guess.reference_accuracy - 0.04
    assert guess.low > 0.4
    assert holds(guess)


def test_a_new_class_mix_with_lower_confidence_is_not_damage_twice_over(model):
    pool = model(6000, margin=2.5, mix=[0.25, 0.15] + [0.075] * 8)
    guess = estimate(model(6000, margin=2.5), pool[pool.confidence < np.quantile(pool.confidence, 0.6)])
    assert guess.signs.crowded > 0.1 and guess.reference_accuracy - guess.true_accuracy > 0.1
    assert guess.accuracy == pytest.approx(guess.true_accuracy, abs=0.04)


def test_the_pooled_curve_stands_in_for_those_of_classes_whose_shares_have_changed(model):
    mix = np.geomspace(1, 30, 10) / np.geomspace(1, 30, 10).sum()
    estimator, target = Estimator.fit(model(8000, margin=2, mix=mix)), model(8000, margin=2, mix=mix[::-1])
    view = estimator.outlook(estimator.count(target.without_labels()))
    own, drawn = (abs(view.overall(each) - target.correct.mean()) for each in (view.by_curves, view.calibrated))
    assert drawn < own / 2


@pytest.mark.parametrize("classes", [2, 10, 1000])
def test_collapse_onto_one_class_is_chance(model, classes):
    rows = model(500, classes=classes)
    stuck = Predictions.from_logits(np.tile(rows.logits[np.argsort(rows.confidence)[250]], (500, 1)), rows.label_index)
    guess = estimate(model(3000, classes=classes), stuck)
    assert guess.accuracy == pytest.approx(1 / classes, abs=0.05)
    assert holds(guess)


def test_a_trifling_change_stays_trifling_in_a_huge_target(model):
    guess = estimate(model(100_000), model(200_000, scale=1.01, mix=[0.55] + [0.05] * 9))
    assert guess.accuracy == pytest.approx(guess.true_accuracy, abs=0.01)


def test_sweeps_sharpen_only_targets_that_resemble_them(model):
    levels = np.linspace(0, 1, 11)
    sweeps = {"fade": Sweep(levels, [model(1000, signal=1 - level, favour=level) for level in levels])}
    reference, alike, unlike = model(4000), model(1000, signal=0.45, favour=0.55), model(1000, scale=5)

    plain, informed = estimate(reference, alike), estimate(reference, alike, sweeps=sweeps)
    assert holds(informed)
    assert width(informed) < width(plain) / 1.5
    assert abs(informed.accuracy - informed.true_accuracy) < abs(plain.accuracy - plain.true_accuracy) / 2
    assert "'fade'" in informed.reason
    assert estimate(reference, unlike, sweeps=sweeps).accuracy == pytest.approx(estimate(reference, unlike).accuracy)


@pytest.mark.parametrize("prevalence", [0.02, 0.2])
def test_precision_and_recall_follow_the_threshold_and_the_prevalence(model, prevalence):
    def trial():
        reference = model(8000, classes=2, margin=2, mix=[0.98, 0.02], threshold=0.95)
        target = model(3000, classes=2, margin=2, mix=[1 - prevalence, prevalence])
        return estimate(reference, target)

    guesses = [trial() for _ in range(25)]
    for name in ("precision", "recall"):
        best, truth, ends = (
            np.array([guess.metrics[name].value for guess in guesses]),
            np.array([getattr(guess, f"true_{name}") for guess in guesses]),
            np.array([(guess.metrics[name].low, guess.metrics[name].high) for guess in guesses]),
        )
        assert np.abs(best - truth).mean() < 0.07
        assert np.mean((ends[:, 0] <= truth) & (truth <= ends[:, 1])) >= 0.8
        assert np.median(ends[:, 1] - ends[:, 0]) < 0.35


def test_a_model_that_stops_finding_positives_keeps_its_accuracy_and_loses_its_recall(model):
    rare = {"classes": 2, "margin": 2, "mix": [0.98, 0.02]}
    guess = estimate(model(8000, **rare, threshold=0.95), model(3000, **rare, favour=10))
    assert guess.accuracy > 0.95
    assert (guess.metrics["precision"].value, guess.metrics["recall"].value, guess.true_recall) == (None, 0, 0)


@pytest.mark.parametrize(
    ("name", "shifted"), [("fashion-resnet-weak", "mnist"), ("fashion-forest", "mnist"), ("mnist-resnet", "fashion")]
)
def test_real_foreign_sets(shared, name, shifted):
    folder = shared / "predictions" / name
    guess = estimate(leery.read(folder / "in-domain.parquet"), leery.read(folder / f"shifted-{shifted}.parquet"))
    assert holds(guess)
    assert guess.high < guess.reference_accuracy - 0.1
    assert (
        abs(guess.accuracy - guess.true_accuracy) < abs(guess.methods["average_confidence"] - guess.true_accuracy) / 2
    )


def test_positives_that_pass_for_negatives_are_within_the_range():
    rng = np.random.default_rng(0)

    def rows(count, visible):
        fraud = rng.random(count) < 0.02
        lead = 3 * (rng.normal(size=count) + 3 * fraud * (rng.random(count) < visible)) - 8.4
        return Predictions.from_logits(lead, fraud, threshold=0.1)

    guesses = [estimate(rows(20_000, 1), rows(5000, visible)) for visible in (0, 0.3) for _ in range(10)]
    assert np.mean([guess.metrics["recall"].low <= guess.true_recall for guess in guesses]) >= 0.8
    assert np.mean([guess.low <= guess.true_accuracy for guess in guesses]) >= 0.8
    assert "now go unseen" in guesses[0].reason
    assert estimate(rows(20_000, 1), Predictions.from_logits([-9.0] * 10)).metrics["recall"].value is None


def test_a_population_that_narrows_within_the_reference_is_not_damage(model):
    options = {"classes": 2, "margin": 1.5}
    reference, pool = model(20_000, **options), model(20_000, **options)
    lead = pool.logits[:, 1] - pool.logits[:, 0]
    for part in (lead < np.quantile(lead, 0.15), lead > np.quantile(lead, 0.45), np.abs(lead) < 2):
        guess = estimate(reference, pool[part])
        assert guess.accuracy == pytest.approx(guess.true_accuracy, abs=0.05)
        assert holds(guess)


def test_census_rows_of_one_age(shared):
    folder = shared / "streams" / "census"
    reference = leery.read(folder / "reference.parquet")
    log = leery.read(folder / "log.parquet", like=reference, labels=folder / "labels.parquet", features=["AGEP"])
    for youngest, oldest in [(0, 15), (25, 54)]:
        guess = estimate(reference, log[log.features["AGEP"].is_between(youngest, oldest).to_numpy()])
        assert guess.accuracy == pytest.approx(guess.true_accuracy, abs=0.03)
        assert holds(guess)


@pytest.mark.parametrize("rounded_side", [0, 1])
def test_rounding_one_side_is_no_damage(model, rounded_side):
    sides = [model(5000, classes=2, margin=2.5) for _ in range(2)]
    sides[rounded_side] = Predictions.from_probs(sides[rounded_side].probs[:, 1].round(2), sides[rounded_side].labels)
    guess = estimate(*sides)
    assert guess.accuracy == pytest.approx(guess.true_accuracy, abs=0.02)


def test_the_range_of_precision_reaches_0_when_every_flag_may_be_false(model):
    rare = {"classes": 2, "margin": 2, "mix": [0.98, 0.02], "threshold": 0.95}
    reference, negatives = model(20_000, **rare), model(5000, **rare | {"mix": [1, 0]})
    drifted = Predictions.from_logits(negatives.logits + np.array([0, 3]), negatives.labels)
    for target in (negatives, drifted):
        guess = estimate(reference, target)
        assert guess.true_precision == guess.metrics["precision"].low == 0
    assert estimate(reference, model(5000, **rare)).metrics["precision"].low > 0.3


@pytest.mark.parametrize("name", Weights._fields)
def test_every_fitted_weight_earns_its_place(model, name):
    """Each case's range or figure is right with the weight, and wrong without it."""

    def figures(weights):
        counts = estimator.count(target.without_labels())
        seen = estimator.outlook(counts)
        view = outputs.outlook(estimator.profile, counts, seen.shift, seen.match, {}, weights)
        return outputs.spans(estimator.profile, view)[0][metric]

    def better_than_it_looks(rows):
        return Predictions.from_logits(
            rows.logits, np.where(np.arange(len(rows)) % 10 < 7, rows.predicted, rows.labels)
        )

    binary, metric = {"classes": 2, "margin": 1.2}, "precision" if name == "one_class" else "accuracy"
    reference, target = {
        "crowding": lambda: (model(4000), model(2000, signal=0.3, favour=2)),
        "rising": lambda: (model(4000, **binary), model(2000, **binary, signal=0.5, scale=2.5)),
        "down": lambda: (model(4000, **binary), model(2000, **binary, signal=0.65)),
        "up": lambda: (model(4000), better_than_it_looks(model(2000, signal=0.7, favour=1))),
        "one_class": lambda: (model(4000, **binary), model(2000, **binary, signal=0.4)),
    }[name]()
    estimator = Estimator.fit(reference)
    truth = target.correct[target.predicted_index == 1].mean() if name == "one_class" else target.correct.mean()
    with_it, without = figures(WEIGHTS), figures(WEIGHTS._replace(**{name: 0}))
    if name in ("crowding", "rising"):
        assert abs(with_it.value - truth) < abs(without.value - truth) - 0.05
    else:
        assert with_it.low <= truth <= with_it.high and not without.low <= truth <= without.high
