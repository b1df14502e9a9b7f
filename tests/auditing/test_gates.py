"""What the headline says, and when a gate fails."""

import numpy as np
import pytest
from scipy.special import expit

import leery
from leery import InputError, Predictions, Sweep


def rows(confidence, accuracy, count=2000):
    labels = np.arange(count) % 2
    right = np.arange(count) < round(accuracy * count)
    return Predictions.from_top(np.full(count, confidence), np.where(right, labels, 1 - labels), labels)


def rare(rng, count=2000):
    """A calibrated model of a class that 2% of the rows belong to."""
    positive = rng.random(count) < 0.02
    return Predictions.from_probs(expit(3 * rng.normal(3 * positive) - 4.5 + np.log(0.02 / 0.98)), positive)


def test_an_unchanged_model_of_a_rare_class_is_not_accused():
    rng = np.random.default_rng(0)
    audits = [leery.audit(rare(rng), shifted={"s": rare(rng)}) for _ in range(60)]
    assert sum(result.fails("understates") for result in audits) <= 3
    objections = [each for result in audits for each in result.objections(max_loss=0.05)]
    assert sum(each.sure for each in objections) <= 3
    assert len(objections) >= 5
    assert all("that may be noise" in each.reason for each in objections if not each.sure)


def test_harm_that_may_be_noise_is_no_accusation_and_no_pass():
    result = leery.audit(rows(0.9, 0.9), shifted={"few": rows(0.9, 0.84, 50)})
    needed = result.shifted["few"].rows_needed
    assert (result.verdict, result.proven) == ("blind", False)
    assert result.headline.startswith("There are too few rows")
    assert [each.cause for each in result.objections("blind", max_loss=0.05)] == ["noise", "noise"]
    assert result.failures("blind") == [
        f"the verdict may be blind on few, but that may be noise: about {needed:,} labelled rows in each set would do"
    ]


def test_a_verdict_whose_range_reaches_the_gate_does_not_pass():
    few, many = (leery.audit(rows(0.9, 0.9), shifted={"s": rows(0.68, 0.5, count)}) for count in (100, 10_000))
    assert (few.verdict, few.proven, many.verdict, many.fails("understates")) == ("tracks", True, "tracks", False)
    assert few.failures("understates") == [
        "the verdict may be understates on s, but that may be noise: label more rows"
    ]


@pytest.mark.parametrize("gate", [{"gate": "blind"}, {"gate": "unknown"}, {"max_loss": 0.5}])
def test_one_set_that_cannot_be_judged_is_enough_not_to_pass(gate):
    fine = {"fine": rows(0.9, 0.9)}
    assert not leery.audit(rows(0.9, 0.9), shifted=fine).fails(**gate)
    assert leery.audit(rows(0.9, 0.9)).fails(**gate)
    for other in (rows(0.9, 0.9).without_labels(), rows(0.9, 0.9, 20)):
        (failure,) = leery.audit(rows(0.9, 0.9), shifted=fine | {"other": other}).objections(**gate)
        assert (failure.cause, failure.part.name) == ("labels", "other")


def test_nor_does_a_sweep_pass_on_the_levels_that_happen_to_have_labels():
    sweep = Sweep([0, 0.1, 1], [rows(0.9, 0.9), rows(0.9, 0.9), rows(0.9, 0.1).without_labels()])
    result = leery.audit(rows(0.9, 0.9), sweeps={"s": sweep})
    assert (result.verdict, result.fails("blind")) == ("harmless", True)


def test_the_rows_that_would_do_narrow_the_interval_to_a_harmless_loss():
    needed = leery.audit(rows(0.9, 0.7, 40), shifted={"s": rows(0.9, 0.6, 40)}).shifted["s"].rows_needed
    assert needed == pytest.approx((0.7 * 0.3 + 0.6 * 0.4) * (1.645 / 0.05) ** 2, rel=0.05)
    again = leery.audit(rows(0.9, 0.7, needed), shifted={"s": rows(0.9, 0.6, needed)}).shifted["s"]
    assert again.lost_range[1] - again.lost == pytest.approx(0.05, abs=0.0015)


def test_a_sure_loss_decides_before_a_worse_one_that_may_be_noise():
    result = leery.audit(rows(0.9, 0.9), shifted={"few": rows(0.9, 0.83, 100), "many": rows(0.8, 0.4)})
    assert (result.shifted["few"].verdict, result.verdict, result.decided_by) == ("blind", "understates", "many")
    assert [(each.part.name, each.sure) for each in result.objections("understates")] == [
        ("many", True),
        ("few", False),
    ]
    assert "On few, accuracy falls from 90.0% to 83.0%, but there are too few rows" in result.headline


def test_a_sweep_whose_harm_may_be_noise_says_so():
    result = leery.audit(rows(0.8, 0.8), sweeps={"s": Sweep([0, 1], [rows(0.8, 0.8, 100), rows(0.8, 0.72, 100)])})
    assert (result.verdict, result.proven, result.fails("tracks")) == ("blind", False, True)
    assert result.headline.startswith("There are too few rows")


def test_harmless_on_few_rows_says_what_it_leaves_open():
    few, many = (leery.audit(rows(0.8, 0.8), shifted={"s": rows(0.8, 0.8, count)}) for count in (40, 2000))
    assert "do not rule out a loss of 12.2 points on s" in few.headline
    assert "rule out" not in many.headline


def test_a_model_that_has_become_random_and_knows_it_fails_on_its_loss():
    result = leery.audit(rows(0.9, 0.9), shifted={"mild": rows(0.85, 0.82), "random": rows(0.5, 0.5)})
    assert (result.verdict, result.fails("understates")) == ("tracks", False)
    assert (result.fails(max_loss=0.39), result.fails(max_loss=0.4)) == (True, False)
    assert "On random, accuracy falls from 90.0% to 50.0%." in result.headline


def test_a_small_loss_surely_fails_a_strict_gate_once_it_is_beyond_noise():
    few, many = (leery.audit(rows(0.8, 0.8, n), shifted={"s": rows(0.8, 0.77, n)}) for n in (200, 20_000))
    assert [result.objections(max_loss=0.01)[0].cause for result in (few, many)] == ["noise", "loss"]


def test_sweeps_do_not_count_towards_the_loss_but_give_their_greatest_in_the_headline():
    sweep = Sweep([0, 0.5, 1], [rows(0.9, 0.9), rows(0.83, 0.8), rows(0.5, 0.5)])
    result = leery.audit(rows(0.9, 0.9), shifted={"s": rows(0.9, 0.9)}, sweeps={"noise": sweep})
    assert not result.fails(max_loss=0.1)
    assert "Under noise at level 1.00, accuracy falls from 90.0% to 50.0%." in result.headline
    with pytest.raises(InputError, match="no gate"):
        result.fails()


def test_a_collapse_of_recall_is_in_the_headline_and_the_terminal(cli, tmp_path):
    fraud = np.where(np.arange(5000) < 100, "fraud", "legit")
    for name, found in (("before", 80), ("after", 0)):
        predicted = np.where(np.arange(5000) < found, "fraud", "legit")
        Predictions.from_top(np.full(5000, 0.99), predicted, fraud).save(tmp_path / name)
    run = cli("audit", tmp_path / "before", "--shifted", tmp_path / "after")
    assert "recall falls from 80.0% to 0.0% for the class fraud" in " ".join(run.out.split()).split("AUROC")[0]


def test_one_lost_class_of_many_is_harm_though_accuracy_holds():
    labels = np.arange(10_000) % 100
    right = np.arange(10_000) >= 1000

    def found(right):
        return Predictions.from_top(np.full(10_000, 0.9), np.where(right, labels, (labels + 1) % 100), labels)

    result = leery.audit(found(right), shifted={"same": found(right), "s": found(right & (labels != 7))})
    assert (result.verdict, result.shifted["same"].verdict) == ("blind", "harmless")
    assert [(one.name, one.before, one.after) for one in result.shifted["s"].recall_losses] == [("7", 0.9, 0)]
    assert result.findings[2] == "On s, recall falls from 90.0% to 0.0% for the class 7."


def test_noise_names_no_class_among_a_thousand():
    rng = np.random.default_rng(0)

    def draw():
        labels = rng.integers(1000, size=30_000)
        return Predictions.from_top(np.full(30_000, 0.7), (labels + (rng.random(30_000) > 0.7)) % 1000, labels)

    assert leery.audit(draw(), sweeps={"s": Sweep([0.5, 1], [draw(), draw()])}).sweeps["s"].recall_losses == ()


def test_the_words_claim_no_more_than_was_found():
    modest = leery.audit(rows(0.95, 0.96), shifted={"s": rows(0.63, 0.89)})
    assert modest.verdict == "tracks"
    assert "do not read the level of confidence as accuracy" in modest.advice
    sweep = Sweep([0, 0.5, 1], [rows(0.9, 0.9), rows(0.9, 0.87), rows(0.9, 0.2)])
    reason = leery.audit(rows(0.9, 0.9), sweeps={"s": sweep}).sweeps["s"].reason
    assert "Of the levels tried, 1.00 is the first at which confidence clearly hides most of a loss." in reason
