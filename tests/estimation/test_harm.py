"""The rule for harm: on figures that are set by hand, and on made-up models."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import fisher_exact

from leery import InputError, Predictions, estimate
from leery.estimation import Estimator, HarmRule, Limit, Performance, judge
from leery.estimation.judging import fell_by_chance
from leery.metrics import Figure

LIMIT = Limit(kind="margin", metric="accuracy", usual=0.9, floor=0.85, rows=50_000)


def period(low, value, high, basis, *, rows=5000, own_high=None):
    metrics = {"accuracy": Figure(value, low, high, basis)}
    return Performance(
        rows=rows,
        labelled_rows={"outputs": 0, "both": 1, "labels": rows}[basis],
        metrics=metrics,
        from_outputs=metrics,
        from_labels={"accuracy": Figure(value, low, own_high or high, "labels")} if basis != "outputs" else {},
        effective_rows={"accuracy": rows},
    )


def exact(value, rows):
    return period(value, value, value, "labels", rows=rows)


def states(periods, limits=(LIMIT,), **options):
    return [each.state for each in judge(periods, limits, **options)]


@pytest.mark.parametrize(
    ("figures", "options", "expected"),
    [
        ((0.88, 0.90, 0.92, "outputs"), {}, "steady"),
        ((0.60, 0.89, 0.92, "outputs"), {}, "steady"),  # a wide range alone is no sign of harm
        ((0.80, 0.87, 0.90, "outputs"), {}, "at_risk"),
        ((0.86, 0.87, 0.88, "outputs"), {}, "steady"),  # the range rules out a fall past the margin
        ((0.10, 0.20, 0.30, "outputs"), {}, "at_risk"),  # outputs never prove harm
        ((0.80, 0.87, 0.95, "outputs"), {"rows": 100}, "steady"),  # chance gives as much
        ((0.82, 0.87, 0.91, "both"), {}, "steady"),
        ((0.80, 0.85, 0.90, "both"), {}, "at_risk"),
        ((0.70, 0.77, 0.84, "both"), {}, "hurt"),
        ((0.70, 0.77, 0.84, "both"), {"own_high": 0.97}, "at_risk"),  # the period's own labels do not show it
        ((0.85, 0.85, 0.85, "labels"), {}, "steady"),  # exactly the margin
        ((0.849, 0.849, 0.849, "labels"), {}, "hurt"),
        ((0.84, 0.84, 0.84, "labels"), {"rows": 32}, "unknown"),
        ((0.9, 0.9, 0.9, "labels"), {"rows": 29}, "unknown"),
        ((None, None, None, "labels"), {}, "unknown"),
    ],
)
def test_states(figures, options, expected):
    assert states([period(*figures, **options)]) == [expected]
    assert states([period(*figures, **options)], changed=[True]) == [expected.replace("steady", "changed")]


@pytest.mark.parametrize("options", [{"metric": "auc"}, {"margin": 5}, {"margin": -0.1}, {"margin": float("nan")}])
def test_a_bad_rule_is_refused(options):
    with pytest.raises(InputError, match=r"choose from|give a fall"):
        HarmRule(**options).metric_for("binary")


@pytest.mark.parametrize(("right", "rows"), [(4, 11), (7, 11), (38, 50), (0, 3), (200, 250), (4400, 5000)])
def test_the_test_of_a_fall_is_close_to_fishers(right, rows):
    fisher = fisher_exact([[right, rows - right], [900, 100]], alternative="less").pvalue
    assert fell_by_chance(right / rows, rows, 0.9, 1000) == pytest.approx(fisher, rel=0.5)


def test_a_stub_is_judged_with_the_period_before_it():
    assert states([exact(0.9, 2000), exact(0.5, 2000), exact(2 / 3, 3)]) == ["steady", "hurt", "hurt"]
    assert states([exact(0.5, 2000), exact(0.9, 2000), exact(1.0, 3)]) == ["hurt", "steady", "steady"]
    assert states([exact(0.9, 2000), exact(0.5, 2000), exact(1.0, 3)])[-1] == "hurt"
    assert judge([exact(0.9, 2000), exact(1.0, 3)], [LIMIT])[-1].before == 1


def test_healthy_neighbours_do_not_clear_a_small_period_that_stands_out():
    healthy = [exact(0.9, 2000)] * 20
    assert states([*healthy, exact(0.7, 20)])[-1] == "unknown"
    assert states([*healthy, exact(0.0, 20)])[-1] == "hurt"


def test_thin_periods_add_up_to_harm():
    assert states([exact(0.8, 20)]) == ["unknown"]
    assert set(states([exact(0.8, 20)] * 12)) == {"hurt"}


def test_a_fall_that_one_period_in_many_gives_by_chance_is_not_harm():
    fallen, usual = exact(0.84, 120), exact(0.9, 120)
    assert states([fallen]) == ["hurt"]
    assert "hurt" not in states([fallen] + [usual] * 40) + states([fallen], beside=40)


def binary(rng, rows, *, share=0.5, found=(0.99, 0.99)):
    """`found` is each class's recall. Confidence says nothing."""
    labels = (rng.random(rows) < share).astype(int)
    predicted = np.where(rng.random(rows) < np.take(found, labels), labels, 1 - labels)
    return Predictions.from_probs(np.where(predicted == 1, 0.9, 0.1), labels)


@pytest.mark.filterwarnings("ignore:the labels show")
def test_by_default_doubled_errors_are_harm_and_a_margin_replaces_the_rule():
    rng = np.random.default_rng(0)
    reference, target = binary(rng, 5000), binary(rng, 5000, found=(0.96, 0.96))
    guess = estimate(reference, target)
    assert (guess.state, guess.judgement.limit.kind) == ("hurt", "errors")
    assert estimate(reference, target, margin=0.05).state == estimate(reference, target, metric="accuracy").state
    assert estimate(reference, target, margin=0.05).state == "steady"
    assert estimate(reference, binary(rng, 5000, found=(0.985, 0.985))).state == "steady"


@pytest.mark.parametrize("labelled", [1, 0.2])
def test_a_rare_class_that_is_never_found_is_harm_and_an_unchanged_model_is_not_accused(labelled):
    rng = np.random.default_rng(0)

    def judged(found):
        estimator = Estimator.fit(binary(rng, 4000, share=0.04, found=(0.998, 0.1)), methods=False)
        periods = [binary(rng, 400, share=0.04, found=found) for _ in range(30)]
        kept = [np.where(rng.random(400) < labelled, rows.label_index, -1) for rows in periods]
        counts = [
            estimator.count(Predictions.from_probs(rows.probs, each)) for rows, each in zip(periods, kept, strict=True)
        ]
        assert estimator.commonest.name == "0"
        return judge(estimator.assess(counts), HarmRule().limits(estimator))

    dead = judged((1, 0))
    assert {(each.state, each.limit.of_class) for each in dead} == {("hurt", "1")}
    assert sum(any(each.state == "hurt" for each in judged((0.998, 0.1))) for _ in range(10)) <= 1


def test_one_class_of_many_that_loses_its_recall_is_harm_under_a_steady_total(model):
    mix = [0.03] + [0.97 / 9] * 9
    reference, target = model(8000, mix=mix), model(8000, mix=mix, favour=-3)
    guess = estimate(reference, target)
    assert reference.correct.mean() - target.correct.mean() < 0.03
    assert (guess.state, guess.judgement.limit.of_class) == ("hurt", "0")
    assert "the recall of '0'" in guess.judgement.reason and guess.commonest is None


def test_a_reference_whose_labels_are_no_sample_of_it_judges_nothing(model):
    rows = model(5000)
    unsure = np.where(rows.confidence < np.quantile(rows.confidence, 0.1), rows.label_index, -1)
    reference = Predictions.from_logits(rows.logits, unsure)
    assert estimate(reference, model(2000, signal=0.7)).state == "unknown"
    with pytest.raises(InputError, match="no label speaks for"):
        estimate(reference, rows, margin=0.05)


def test_a_reference_whose_labels_have_chances_is_weighted_back(model):
    rows = model(20_000, margin=2)
    chance = np.where(rows.confidence < np.median(rows.confidence), 0.3, 0.05)
    labels = np.where(np.random.default_rng(0).random(20_000) < chance, rows.label_index, -1)
    reference = Predictions.from_logits(rows.logits, labels, chance=chance)
    assert reference.correct[reference.labelled].mean() < rows.correct.mean() - 0.1
    assert estimate(reference, rows[:500]).reference_accuracy == pytest.approx(rows.correct.mean(), abs=0.02)


def test_one_slip_is_no_harm_to_a_reference_without_errors():
    rng = np.random.default_rng(0)
    target = binary(rng, 2000, found=(1, 1))
    slipped = Predictions.from_probs(target.probs, np.r_[1 - target.label_index[0], target.label_index[1:]])
    assert estimate(binary(rng, 2000, found=(1, 1)), slipped).state == "steady"


def test_a_metric_that_is_under_the_margin_can_still_be_lost():
    rng = np.random.default_rng(0)
    reference, dead = binary(rng, 20_000, found=(1, 0.04)), binary(rng, 5000, found=(1, 0))
    assert estimate(reference, dead, metric="recall").state == "hurt"


def test_a_class_whose_fall_may_be_chance_is_not_steady():
    def rows(found):
        labels = np.r_[np.ones(20, int), np.zeros(2000, int)]
        return Predictions.from_probs(np.where(np.arange(2020) < found, 0.9, 0.1), labels)

    guess = estimate(rows(12), rows(4))
    assert guess.state != "steady" and estimate(rows(12), rows(10)).state == "steady"


def test_harm_that_only_labels_showed_lasts_until_labels_come_again():
    usual = period(0.88, 0.9, 0.92, "outputs")
    unseen = replace(exact(0.5, 2000), from_outputs=usual.metrics)
    assert states([unseen, usual, usual, exact(0.9, 2000), usual]) == ["hurt", "at_risk", "at_risk", "steady", "steady"]
    assert states([exact(0.5, 2000), usual]) == ["hurt", "steady"]  # these outputs showed it, and show its end


def test_a_class_recall_from_outputs_has_their_whole_doubt(model):
    estimator, target = Estimator.fit(model(5000, classes=2, margin=2)), model(5000, classes=2, margin=2, signal=0.4)
    (found,) = estimator.assess([estimator.count(target.without_labels())])
    assert found.recall_of(1) == found.metrics["recall"]
    assert found.recall_of(0).low < target.correct[target.label_index == 0].mean() < found.recall_of(0).value - 0.05


def test_a_stub_is_not_convicted_by_a_collapse_that_its_nearest_neighbours_have_left_behind():
    assert states([exact(0.9, 40), exact(0.2, 40), exact(0.9, 40), exact(0.9, 40), exact(0.75, 4)])[-1] not in (
        "hurt",
        "at_risk",
    )
