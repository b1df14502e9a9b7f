"""Sets in which only some rows have labels, picked in the ways that people pick them."""

import numpy as np
import pytest

import leery
from leery import Predictions, Sweep

ROWS = 10_000
GATES = [{"gate": "blind"}, {"gate": "understates"}, {"max_loss": 0.05}]


def model(seed, size=4.0, temperature=1.0, rows=ROWS):
    """Logits of this size, that are calibrated at this temperature."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(0, size, (rows, 4))
    return Predictions.from_logits(logits, (logits / temperature + rng.gumbel(size=logits.shape)).argmax(axis=1))


def keeping(rows, picked, chance=None):
    return Predictions.from_logits(rows.logits, np.where(picked, rows.labels, -1), chance=chance)


def least_sure(rows, share=0.1):
    return rows.confidence <= np.quantile(rows.confidence, share)


def audited(rows, reference=None):
    return leery.audit(model(0) if reference is None else reference, shifted={"s": rows})


def drawn(chance, seed=0):
    return np.random.default_rng(seed).random(ROWS) < chance


def holds(part, rows):
    return part.accuracy_range[0] <= rows.correct.mean() <= part.accuracy_range[1]


def sure_and_wrong(seed):
    """Only the more confident half of the rows has new errors."""
    rows = model(seed, rows=5000)
    spoilt = rows.correct & ~least_sure(rows, 0.5) & (np.arange(5000) % 100 < 27)
    return Predictions.from_logits(rows.logits, (rows.labels + spoilt) % 4)


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("harmed", [lambda seed: model(seed, temperature=1.85, rows=5000), sure_and_wrong])
def test_the_200_least_confident_of_5000_rows_neither_hide_a_loss_nor_pass_a_gate(harmed, seed, check_schema):
    rows = harmed(seed)
    result = audited(keeping(rows, least_sure(rows, 0.04)))
    part = result.shifted["s"]
    assert (part.labelled, rows.correct.mean()) == (200, pytest.approx(0.70, abs=0.015))
    assert holds(part, rows)
    assert all(result.fails(**gate) for gate in GATES)
    check_schema(result.to_dict(), "audit")


@pytest.mark.parametrize(("size", "verdict"), [(4.0, "harmless"), (1.5, "tracks")])
def test_labelling_the_least_confident_tenth_neither_accuses_a_model_nor_clears_it(size, verdict):
    rows = model(1, size)
    result = audited(keeping(rows, least_sure(rows)))
    part = result.shifted["s"]
    assert (result.verdict, audited(rows).verdict) == ("unknown", verdict)
    assert [each.cause for each in result.objections("blind")] == ["labels"]
    assert holds(part, rows)
    assert part.labelling.uncovered == pytest.approx(0.9, abs=0.02)
    assert "% of the rows of s," in result.headline
    assert "label a random sample of those" in part.reason
    assert np.isnan(result.views["s"].stream.accuracy).any()


def test_a_loss_in_the_labelled_rows_alone_can_be_enough():
    rows = model(1, temperature=100)
    result = audited(keeping(rows, least_sure(rows, 0.9)))
    assert (result.verdict, result.proven) == ("blind", True)


def test_a_mild_verdict_on_part_of_the_rows_passes_no_gate():
    rows = model(1, size=1)
    result = audited(keeping(rows, least_sure(rows, 0.8)))
    assert (result.verdict, [each.cause for each in result.objections("blind")]) == ("tracks", ["labels"])


def test_two_stray_labels_do_not_accuse_thousands_of_rows():
    rows = model(1)
    picked = least_sure(rows)
    picked[np.flatnonzero(~rows.correct & (rows.confidence > 0.9))[:2]] = True
    part = audited(keeping(rows, picked)).shifted["s"]
    assert (part.verdict, holds(part, rows)) == ("unknown", True)


def test_fewer_alarms_are_no_proof_of_missed_fraud_when_only_the_alarms_are_checked():
    def fraud(seed):
        rng = np.random.default_rng(seed)
        positive = rng.random(50_000) < 0.05
        return Predictions.from_logits(3 * rng.normal(3 * positive) - 7, positive)

    rows = fraud(1)
    found = rows[(rows.predicted_index == 0) | (np.arange(len(rows)) % 4 == 0)]
    part = audited(keeping(found, found.predicted_index == 1), fraud(0)).shifted["s"]
    assert (part.verdict, part.unjudged) == ("unknown", "unspoken")


def test_chances_correct_labels_that_lean_towards_errors():
    rows = model(1)
    chance = np.where(rows.correct, 0.05, 0.5)  # which the outputs alone could not reveal
    part = audited(keeping(rows, drawn(chance), chance)).shifted["s"]
    assert (part.labelling.basis, part.verdict, holds(part, rows)) == ("chance", "harmless", True)


def test_a_leaning_towards_unsure_rows_is_corrected_without_chances():
    rows = model(1, temperature=2)
    picked = drawn(0.03 + 0.8 * (1 - rows.confidence))
    part = audited(keeping(rows, picked)).shifted["s"]
    assert rows.correct[picked].mean() < rows.correct.mean() - 0.1
    assert (part.labelling.basis, part.labelling.uncovered, holds(part, rows)) == ("outputs", 0, True)


def test_a_random_sample_of_an_unchanged_model_passes():
    result = audited(keeping(model(1), drawn(0.05)))
    assert (result.shifted["s"].labelling.basis, result.verdict) == ("random", "harmless")
    assert not any(result.fails(**gate) for gate in GATES)


def test_a_reference_whose_labels_leave_rows_out_gives_no_verdict():
    reference = model(0)
    result = audited(model(1), keeping(reference, least_sure(reference)))
    assert (result.verdict, result.fails("blind")) == ("unknown", True)
    assert "% of the rows of the reference" in result.headline


def test_a_reference_without_labels_leaves_a_set_its_own_figures():
    part = audited(model(1), model(0).without_labels()).shifted["s"]
    assert (part.verdict, part.state, part.accuracy) == ("unknown", "unknown", pytest.approx(model(1).correct.mean()))


def test_the_levels_of_a_sweep_are_corrected_too():
    levels = [keeping(rows, drawn(0.03 + 0.8 * (1 - rows.confidence))) for rows in (model(1), model(2))]
    assert leery.audit(model(0), sweeps={"s": Sweep([0.5, 1], levels)}).verdict == "harmless"
