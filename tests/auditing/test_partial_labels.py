"""Sets in which only some rows have labels, picked in the ways that people pick them."""

import numpy as np
import pytest
from sklearn import metrics

import leery
from leery import Predictions, Sweep
from leery.auditing.selection import strata
from leery.auditing.standing_in import matching_weights

ROWS = 10_000


def model(seed, size=4.0, temperature=1.0):
    """Logits of this size, that are calibrated at this temperature."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(0, size, (ROWS, 4))
    return Predictions.from_logits(logits, (logits / temperature + rng.gumbel(size=logits.shape)).argmax(axis=1))


def keeping(rows, picked, chance=None):
    return Predictions.from_logits(rows.logits, np.where(picked, rows.labels, -1), chance=chance)


def least_sure(rows, share=0.1):
    return rows.confidence <= np.quantile(rows.confidence, share)


def audited(rows, reference=None):
    return leery.audit(model(0) if reference is None else reference, shifted={"s": rows})


def drawn(chance, seed=0):
    return np.random.default_rng(seed).random(ROWS) < chance


@pytest.mark.parametrize(("size", "verdict"), [(4.0, "harmless"), (1.5, "tracks")])
def test_labelling_the_least_confident_tenth_does_not_make_a_model_blind(size, verdict, check_schema):
    rows = model(1, size)
    result = audited(keeping(rows, least_sure(rows)))
    part = result.shifted["s"]
    assert (result.verdict, audited(rows).verdict) == (verdict, verdict)
    assert part.accuracy == pytest.approx(rows.correct.mean(), abs=0.02)
    assert (part.labelling.basis, part.labelling.uncovered) == ("outputs", pytest.approx(0.9))
    assert "No label speaks for 90% of the rows of s," in result.headline
    assert f"those with a confidence from {100 * rows.confidence[~least_sure(rows)].min():.4g}%" in part.labelling.note
    assert np.isnan(part.stream.accuracy).any()
    check_schema(result.to_dict(), "audit")


def test_nor_does_it_clear_a_model_whose_labelled_rows_have_gone_wrong():
    rows = model(1, temperature=100)
    result = audited(keeping(rows, least_sure(rows)))
    part = result.shifted["s"]
    assert (audited(rows).verdict, result.verdict, result.fails("blind")) == ("blind", "blind", True)
    assert "so these are taken to differ from the reference's by as much" in part.labelling.note
    assert part.accuracy_range[0] < rows.correct.mean() < part.accuracy < 0.75


def test_labelled_rows_that_do_better_than_the_reference_s_lift_the_rest():
    rows = model(1, size=1.5, temperature=0.4)
    part = audited(keeping(rows, least_sure(rows, 0.3))).shifted["s"]
    assert part.accuracy - rows.confidence.mean() > 0.1
    assert part.accuracy_range[0] < rows.correct.mean() < part.accuracy_range[1]


def test_a_shortfall_that_is_barely_beyond_noise_does_not_fail_the_gate():
    rows = model(1, size=2)
    picked = least_sure(rows, 0.02)
    reference, labels = model(0, size=2), rows.labels.copy()
    right = np.flatnonzero(picked & rows.correct)
    labels[right[:32]] = (labels[right[:32]] + 1) % 4
    result = audited(Predictions.from_logits(rows.logits, np.where(picked, labels, -1)), reference)
    assert (result.verdict, result.proven) == ("blind", False)


def test_a_loss_in_the_labelled_rows_alone_can_be_enough():
    rows = model(1, temperature=100)
    assert audited(keeping(rows, least_sure(rows, 0.9))).verdict == "blind"


def test_fewer_alarms_are_no_proof_of_missed_fraud_when_only_the_alarms_are_checked():
    def fraud(seed):
        rng = np.random.default_rng(seed)
        positive = rng.random(50_000) < 0.05
        return Predictions.from_logits(3 * rng.normal(3 * positive) - 7, positive)

    def flagged(rows):
        return Predictions.from_logits(rows.logits, np.where(rows.predicted_index == 1, rows.labels, -1))

    rows = fraud(1)
    found = rows[(rows.predicted_index == 0) | (np.arange(len(rows)) % 4 == 0)]
    part = audited(flagged(found), fraud(0)).shifted["s"]
    assert part.verdict == "unknown"
    assert "a loss that the labelled rows do not show" in part.reason


def test_a_stray_label_does_not_speak_for_thousands_of_rows():
    rows = model(1)
    picked = least_sure(rows)
    picked[np.flatnonzero(~rows.correct & (rows.confidence > 0.9))[:2]] = True
    assert audited(keeping(rows, picked)).shifted["s"].accuracy == pytest.approx(rows.correct.mean(), abs=0.02)


def test_the_predicted_classes_that_nobody_checked_are_named():
    rows = model(1)
    note = audited(keeping(rows, rows.predicted_index < 2)).shifted["s"].labelling.note
    assert "those predicted as '2', '3'. On the other rows" in note


def test_chances_give_scikit_learn_s_weighted_figures():
    rows = model(1)
    chance = np.where(rows.correct, 0.05, 0.5)  # which the outputs alone could not reveal
    picked = drawn(chance)
    part = audited(keeping(rows, picked, chance)).shifted["s"]
    truth, predicted, weights = rows.labels[picked], rows.predicted[picked], {"sample_weight": 1 / chance[picked]}
    assert (part.labelling.basis, part.verdict) == ("chance", "harmless")
    assert part.accuracy == pytest.approx(metrics.accuracy_score(truth, predicted, **weights))
    assert part.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(truth, predicted, **weights))
    recall = metrics.recall_score(truth, predicted, average=None, **weights)
    assert [one.recall for one in part.recall.values()] == pytest.approx(recall)


def test_chances_that_leave_rows_out_are_not_taken_for_the_whole_set():
    rows = model(1)
    part = audited(keeping(rows, least_sure(rows), np.ones(ROWS))).shifted["s"]
    assert (part.verdict, part.labelling.uncovered) == ("harmless", pytest.approx(0.9))


def test_a_leaning_towards_unsure_rows_is_corrected_without_chances():
    rows = model(1, temperature=2)
    picked = drawn(0.03 + 0.8 * (1 - rows.confidence))
    part = audited(keeping(rows, picked)).shifted["s"]
    assert rows.correct[picked].mean() < rows.correct.mean() - 0.1
    assert part.accuracy_range[0] < rows.correct.mean() < part.accuracy_range[1]
    assert part.labelling.uncovered == 0


def test_a_random_sample_is_taken_as_it_is():
    rows = model(1)
    part = audited(keeping(rows, drawn(0.02))).shifted["s"]
    assert (part.labelling.basis, part.accuracy) == ("random", rows.correct[drawn(0.02)].mean())
    assert sum(strata(keeping(rows, drawn(0.02, seed))).any() for seed in range(40)) <= 4


def test_many_classes_do_not_make_a_random_sample_look_picked():
    predicted = np.arange(ROWS) % 1000
    rows = Predictions.from_top(np.full(ROWS, 0.9), predicted, np.where(drawn(0.1), predicted, -1))
    assert not strata(rows).any()


def test_a_reference_whose_labels_leave_rows_out_gives_no_verdict():
    reference = model(0)
    result = audited(model(1), keeping(reference, least_sure(reference)))
    assert result.verdict == "unknown"
    assert "The labels of the reference speak for only some of its rows" in result.shifted["s"].reason


def test_the_levels_of_a_sweep_are_corrected_too():
    levels = [keeping(rows, least_sure(rows)) for rows in (model(1), model(2))]
    assert leery.audit(model(0), sweeps={"s": Sweep([0.5, 1], levels)}).verdict == "harmless"


def test_rows_with_tied_confidence_all_stand_in_alike():
    reference = Predictions.from_top([0.6] * 100 + [1.0] * 1000, ["a"] * 1100, ["a"] * 1100, classes=["a", "b"])
    weights = matching_weights(reference, Predictions.from_top([1.0] * 7, ["a"] * 6 + ["b"], classes=["a", "b"]))
    assert (weights.sum(), weights[:100].sum()) == (pytest.approx(7), pytest.approx(0.1, abs=0.01))
    np.testing.assert_allclose(weights[100:], weights[-1])
