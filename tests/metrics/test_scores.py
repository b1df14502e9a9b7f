"""Cost, log loss, the Brier score and ECE through the verbs."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics as theirs

import leery
from leery import InputError, Predictions
from tests.twins import by_scikit_learn

pytestmark = pytest.mark.filterwarnings("ignore::leery.LeeryWarning")
COSTS = {"fn": 50, "fp": 1}


def rows_of(seed, count, *, shift=0.0, labelled=1.0):
    """A calibrated binary model, unless positives are `shift` log-odds commoner than it says."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(-1, 2, count)
    labels = np.where(rng.random(count) < labelled, rng.random(count) < expit(logits + shift), -1)
    ids, features = count * seed + np.arange(count), {"shop": rng.choice(["a", "b"], count)}
    return Predictions.from_probs(expit(logits), labels, ids=ids, features=features)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_probabilities_of_0_and_1_lose_what_scikit_learn_says(dtype):
    probs, labels = np.array([0, 1, 0, 1, 0.3, 0.8] * 20, dtype), [0, 1, 1, 0, 0, 1] * 20
    rows = Predictions.from_probs(probs, labels)
    found, match = leery.estimate(rows, rows).measured.metrics, leery.compare(rows, rows, metric="log_loss")
    for figure in (found["log_loss"], match.champion):
        assert figure.value == pytest.approx(theirs.log_loss(labels, probs), abs=1e-6)
    assert found["brier"].value == pytest.approx(theirs.brier_score_loss(labels, probs), abs=1e-6)


def test_costs_are_the_rule_of_a_trend_and_of_its_segments(tmp_path):
    log = Predictions.concat([rows_of(1, 4000), rows_of(2, 4000, shift=1.5)])
    found = leery.trend(rows_of(0, 4000), log, every=4000, by=["shop", "predicted", "label"], costs=COSTS, margin=2)
    last = log[4000:]
    paid = np.where(last.correct, 0, np.where(last.label_index == 1, 50, 1))
    assert (found.metric, [period.state for period in found.periods]) == ("cost", ["steady", "hurt"])
    assert found.periods[1].metrics["cost"].value == pytest.approx(paid.mean())
    shop = next(each for each in found.periods[1].segments if each.value == "a")
    assert shop.state == "hurt"
    assert shop.metrics["cost"].value == pytest.approx(paid[last.features["shop"].to_numpy() == "a"].mean())
    leery.save_report(found, tmp_path / "page.html")


def test_a_trends_trial_of_a_repair_aims_at_the_costs():
    rng = np.random.default_rng(0)
    probs = rng.beta(0.3, 3, 5000)
    rows = leery.Predictions.from_probs(probs, rng.random(5000) < np.r_[probs[:3000], 2 * probs[3000:]])
    found = leery.trend(rows[:3000], rows[3000:], every=1000, costs={"fn": 50, "fp": 1})
    remedies, missed = found.pressing.remedies, (rows.labels > rows.predicted)[3000:].mean()
    assert (remedies.metric, remedies.raw) == ("cost", pytest.approx(50 * missed, rel=0.01))
    assert remedies.repaired < remedies.raw / 4 and "would have taken mean cost from" in found.summary.advice


def test_costs_outlast_a_monitor_and_judge_an_audit(tmp_path):
    reference, worse, costs = rows_of(0, 4000), rows_of(1, 4000, shift=1.5), np.array([[0, 1], [50, 0]])
    leery.Monitor(reference, costs=costs).save(tmp_path / "state")
    monitor = leery.Monitor.load(tmp_path / "state")
    monitor.update(worse)
    assert monitor.state == "hurt" and monitor.labelled.metrics["cost"].low > 5
    damage = leery.audit(reference, shifted={"worse": worse}, costs=costs).shifted["worse"]
    assert (damage.state, damage.judgement.limit.metric, damage.lost < 1) == ("hurt", "cost", True)


def test_what_a_metric_lacks_is_said():
    rows = rows_of(0, 500)
    with pytest.raises(InputError, match="say what errors cost"):
        leery.estimate(rows, rows, metric="cost")
    winners = Predictions.from_top([0.9, 0.8, 0.7] * 40, list("abc") * 40, list("abc") * 39 + list("cab"))
    with pytest.raises(InputError, match="a log of winners lacks"):
        leery.estimate(winners, winners, metric="log_loss")


def test_outputs_alone_never_give_ece():
    log = Predictions.concat([rows_of(1, 1000), rows_of(2, 1000, labelled=0)])
    first, second = leery.trend(rows_of(0, 3000), log, every=1000, metric="ece").periods
    assert first.metrics["ece"].value < 0.05 and first.from_outputs["ece"].value is None
    assert (second.metrics["ece"].value, second.state) == (None, "unknown")
    assert "Outputs alone cannot tell ECE" in second.judgement.reason


@pytest.mark.parametrize(("every", "labelled"), [(60, 1), (1000, 0.02)])
def test_the_noise_in_ece_is_no_harm_and_a_real_gap_is(every, labelled):
    def states(shift):
        log = rows_of(1, 40 * every, shift=shift, labelled=labelled)
        return [period.state for period in leery.trend(rows_of(0, 4000), log, every=every, metric="ece").periods]

    assert "hurt" not in states(0)
    assert np.isin(states(3), ["hurt", "at_risk"]).mean() > 0.8


@pytest.mark.parametrize("name", ["log_loss", "brier", "ece", "average_precision"])
def test_a_repair_is_measured_by_its_probabilities(name):
    reference, first, second = rows_of(0, 2000), rows_of(1, 600, shift=2), rows_of(2, 600, shift=2)
    reference, first, second = (rows.with_columns(features=None) for rows in (reference, first, second))
    repair = leery.Repair(reference, metric=name)
    repair.update(first)
    repair = leery.Repair.from_bytes(repair.to_bytes())
    raw, fixed = (by_scikit_learn(name, rows.probs, second.label_index) for rows in (second, repair.apply(second)))
    replay = leery.repair(reference, Predictions.concat([first, second]), every=600, metric=name)
    effect = replay.record.periods[1].effect
    assert (effect.raw, effect.repaired) == pytest.approx((raw, fixed), abs=1e-5)
    assert (effect.gain.low > 0) == (name != "average_precision")  # a shift changes no ranking
