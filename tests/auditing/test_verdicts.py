import numpy as np
import pytest

import leery
from leery import InputError, Predictions, Sweep


def rows(confidence, accuracy, count=2000, noise=None):
    """Two balanced classes, with this mean confidence and accuracy."""
    labels = np.arange(count) % 2
    right = np.arange(count) < round(accuracy * count)
    claims = np.full(count, confidence) + (0 if noise is None else noise.uniform(-0.1, 0.1, count))
    return Predictions.from_top(claims, np.where(right, labels, 1 - labels), labels, classes=[0, 1])


def swept(confidence, accuracy, **options):
    sweep = Sweep(
        np.linspace(0, 1, len(confidence)), [rows(c, a, **options) for c, a in zip(confidence, accuracy, strict=True)]
    )
    return leery.audit(sweep.at(0), sweeps={"s": sweep}).sweeps["s"]


@pytest.mark.parametrize(
    ("usual", "target", "verdict"),
    [
        ((0.9, 0.9), (0.9, 0.86), "harmless"),
        ((0.9, 0.9), (0.5, 0.95), "harmless"),
        ((0.9, 0.95), (0.9, 0.90), "harmless"),
        ((0.9, 0.95), (0.9, 0.899), "blind"),
        ((0.99, 0.99), (0.99, 0.96), "blind"),
        ((0.99, 0.99), (0.99, 0.981), "harmless"),
        ((0.99, 0.99), (0.99, 0.97), "blind"),
        ((0.99, 0.99), (0.97, 0.97), "tracks"),
        ((0.99, 1.0), (0.99, 0.9995), "harmless"),
        ((0.9, 0.9), (0.7, 0.5), "tracks"),
        ((0.9, 0.9), (0.701, 0.5), "understates"),
        ((0.9, 0.9), (0.88, 0.5), "understates"),
        ((0.9, 0.9), (0.881, 0.5), "blind"),
        ((0.7, 0.7), (0.93, 0.1), "blind"),
        ((0.948, 0.755), (0.868, 0.168), "understates"),  # the study's five tables
        ((0.884, 0.781), (0.792, 0.509), "understates"),
        ((0.962, 0.896), (0.873, 0.074), "understates"),
        ((0.959, 0.850), (0.863, 0.113), "understates"),
        ((0.982, 0.948), (0.845, 0.128), "understates"),
    ],
)
def test_the_rule(usual, target, verdict):
    assert leery.audit(rows(*usual), shifted={"s": rows(*target)}).verdict == verdict


def test_too_few_labels_are_unknown_and_never_hide_a_verdict():
    parts = {"few": rows(0.9, 0.1, count=29), "none": rows(0.9, 0.1).without_labels()}
    assert leery.audit(rows(0.9, 0.9), shifted=parts).verdict == "unknown"
    result = leery.audit(rows(0.9, 0.9), shifted=parts | {"enough": rows(0.9, 0.1, count=30), "fine": rows(0.9, 0.9)})
    assert (result.verdict, result.decided_by) == ("blind", "enough")
    assert [part.verdict for part in result.shifted.values()] == ["unknown", "unknown", "blind", "harmless"]
    assert leery.audit(rows(0.9, 0.9).without_labels(), shifted={"s": rows(0.9, 0.1)}).verdict == "unknown"
    assert leery.audit(rows(0.9, 0.9)).verdict == "unknown"


def test_the_reason_says_when_the_interval_reaches_another_verdict():
    close, clear = (leery.audit(rows(0.9, 0.9), shifted={"s": rows(0.9, 0.84, count)}) for count in (100, 100_000))
    assert "could also be harmless" in close.shifted["s"].reason
    assert "could also" not in leery.audit(rows(0.9, 0.9), shifted={"s": rows(0.9, 0.2)}).shifted["s"].reason
    assert close.verdict == clear.verdict == "blind"


def test_a_fraud_model_that_stops_finding_fraud_is_not_harmless():
    fraud = np.arange(5000) < 100
    usual = Predictions.from_probs(np.where(fraud & (np.arange(5000) < 50), 0.3, 0.01), fraud, threshold=0.2)
    result = leery.audit(usual, shifted={"new": Predictions.from_probs(np.full(5000, 0.01), fraud)}).shifted["new"]
    assert (result.accuracy, result.lost, result.verdict) == (0.98, 0.25, "blind")
    assert (result.weakest[0], result.recall["1"].recall) == ("1", 0)
    assert "balanced accuracy falls by 25.0 points" in result.reason


def test_nine_positives_are_enough_to_show_a_collapse_and_no_less():
    def finding(found):
        return Predictions.from_probs(np.where(np.arange(500) < found, 0.99, 0.01), np.arange(500) < 9)

    result = leery.audit(finding(7), shifted={"none": finding(0), "most": finding(5)}).shifted
    assert (result["none"].verdict, result["most"].verdict) == ("blind", "harmless")
    assert "leaves out the recall of one class" in result["most"].reason


@pytest.mark.parametrize("count", [3000, 5000])
def test_a_thousand_classes_with_few_rows_each_are_not_blind_by_chance(count):
    def draw(seed):
        rng = np.random.default_rng(seed)
        labels = rng.integers(1000, size=count)
        predicted = np.where(rng.random(count) < 0.7, labels, (labels + 1) % 1000)
        return Predictions.from_top(np.full(count, 0.7), predicted, labels, classes=range(1000))

    assert leery.audit(draw(0), shifted={str(seed): draw(seed) for seed in range(1, 9)}).verdict == "harmless"


def test_labels_outside_the_classes():
    logits = np.tile([3.0, 0.0], (40, 1))
    usual = Predictions.from_logits(logits, ["cat"] * 40, classes=["cat", "dog"])
    partly = leery.audit(usual, shifted={"s": Predictions.from_logits(logits, ["cat"] * 10 + ["eel"] * 30)}).shifted[
        "s"
    ]
    assert (partly.accuracy, partly.foreign) == (0.25, 30)
    assert "30 of 40 labels are outside" in partly.reason

    strange = Predictions.from_logits(logits, ["kitten"] * 40)
    with pytest.raises(InputError, match=r"shifted set 's': no label .* label map .* wholly foreign"):
        leery.audit(usual, shifted={"s": strange})
    assert leery.audit(usual, shifted={"s": strange.relabelled({"kitten": "cat"})}).shifted["s"].accuracy == 1
    assert leery.audit(usual, shifted={"s": strange.as_foreign()}).shifted["s"].accuracy == 0
    with pytest.raises(InputError, match=r"the reference: 20 labels \('2'"):
        leery.audit(Predictions.from_logits(logits, [1, 2] * 20))


def test_a_sweep_takes_its_worst_level_and_holds_until_the_first_bad_one():
    result = swept([0.9, 0.9, 0.75, 0.8, 0.9, 0.3], [0.9, 0.89, 0.7, 0.4, 0.2, 0.1])
    assert result.verdicts == ("harmless", "harmless", "tracks", "understates", "blind", "tracks")
    assert (result.verdict, result.holds_until, result.worst_level) == ("blind", 0.4, 0.8)
    assert swept([0.9, 0.6], [0.9, 0.6]).holds_until == 1


def test_a_sweep_allows_for_picking_the_worst_of_its_levels():
    few, many = (swept([0.8] * levels, [0.8] * (levels - 1) + [0.71], count=300) for levels in (2, 40))
    assert few.states[-1] == many.states[-1] == "hurt"
    assert (few.rows_needed, many.rows_needed > 300) == (None, True)


def test_a_sweep_s_falls_are_measured_from_its_untouched_level_unless_that_is_harmed_too():
    def lost(untouched):
        sweep = Sweep([0, 1], [rows(0.9, untouched), rows(0.9, 0.5)])
        return leery.audit(rows(0.9, 0.9), sweeps={"s": sweep}).sweeps["s"].lost

    assert (lost(0.88), lost(0.5)) == pytest.approx((0.38, 0.4))


def test_a_sweep_without_level_zero_is_judged_against_the_reference():
    sweep = Sweep([0.5, 1], [rows(0.9, 0.2), rows(0.9, 0.2)])
    result = leery.audit(rows(0.9, 0.9), sweeps={"s": sweep}).sweeps["s"]
    assert (result.verdict, result.holds_until) == ("blind", None)


def test_a_sweep_with_labels_only_where_it_is_untouched_is_unknown():
    sweep = Sweep([0, 1], [rows(0.9, 0.9), rows(0.9, 0.1).without_labels()])
    assert leery.audit(rows(0.9, 0.9), sweeps={"s": sweep}).verdict == "unknown"


def test_a_sweep_without_labels_does_not_cost_the_real_sets_their_verdicts():
    sweep = Sweep([0, 1], [rows(0.9, 0.9).without_labels()] * 2)
    assert leery.audit(rows(0.9, 0.9), shifted={"s": rows(0.9, 0.1)}, sweeps={"s": sweep}).verdict == "blind"


def test_rebounds_are_rises_that_accuracy_does_not_share():
    confidence = [0.9, 0.6, 0.7, 0.8, 0.5, 0.9]
    assert swept(confidence, [0.9, 0.6, 0.5, 0.4, 0.3, 0.1]).rebounds == ((0.2, pytest.approx(0.6)), (0.8, 1))
    assert swept(confidence, confidence).rebounds == ()


def test_noise_makes_no_rebounds_and_a_steady_fall_no_plateaus():
    for seed in range(10):
        noise = np.random.default_rng(seed)
        assert swept([0.8] * 40, np.linspace(0.9, 0.1, 40), count=100, noise=noise).rebounds == ()
        assert swept(np.linspace(0.9, 0.7, 40), np.linspace(0.9, 0.1, 40), noise=noise).plateaus == ()


def test_a_plateau_is_flat_confidence_over_falling_accuracy():
    confidence = [0.9, 0.8, 0.7, 0.7, 0.7, 0.7]
    assert swept(confidence, [0.9, 0.8, 0.7, 0.5, 0.3, 0.1]).plateaus == ((0.4, 1),)
    assert swept(confidence, confidence).plateaus == ()


def test_the_matched_table_shows_every_crossing():
    sweep = Sweep([0, 0.5, 1], [rows(0.9, 0.9), rows(0.5, 0.5), rows(0.9, 0.1)])
    shifted = {"twice": rows(0.8, 0.3), "never": rows(0.4, 0.3), "touches": rows(0.5, 0.3)}
    twice, never, touches = leery.audit(rows(0.9, 0.9), shifted=shifted, sweeps={"s": sweep}).matched
    np.testing.assert_allclose([(c.level, c.accuracy) for c in twice.crossings], [(0.125, 0.8), (0.875, 0.2)])
    assert (twice.real_accuracy, twice.sweep_accuracy) == pytest.approx((0.3, 0.8))
    assert (never.sweep_accuracy, never.crossings) == (None, ())
    assert [(c.level, c.accuracy) for c in touches.crossings] == [(0.5, 0.5)]
