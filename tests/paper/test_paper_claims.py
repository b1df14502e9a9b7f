"""Every rule can come out either way."""

import numpy as np
import pytest

from leery import Predictions
from leery.paper import claims

YES, NO, UNTESTABLE = "reproduced", "not reproduced", "not testable at this scale"
EARLY, LATE = [0.9, 0.5, 0.5], [0.9, 0.8, 0.5]


def outcome(claim, *, shift=0.0, **audit):
    def rows(mean, seed):
        confidence = np.random.default_rng(seed).uniform(mean - 0.1, mean + 0.1, 2000)
        return Predictions.from_top(confidence, np.arange(2000) % 2)

    return claim.check(claims.Evidence(audit, rows(0.8, 0), {"real": rows(0.8 + shift, 1)})).outcome


def sweeps(**changed):
    plain = {"levels": [0, 0.5, 1], "confidence": [0.99] * 3, "rebounds": []}
    return {name: plain | changed.get(name, {}) for name in ("noise", "black", "grey", "white")}


@pytest.mark.parametrize(("shifted", "expected"), [(0.7, YES), (0.89, NO), (0.95, NO)])
def test_lower_confidence_must_be_beyond_the_intervals(shifted, expected):
    def part(mean):
        return {"confidence": mean, "confidence_range": [mean - 0.01, mean + 0.01]}

    assert (
        outcome(claims.lower_when_shifted, reference=part(0.9), shifted={"a": part(0.5), "b": part(shifted)})
        == expected
    )


@pytest.mark.parametrize(("shift", "differ", "show"), [(0, NO, NO), (-0.015, YES, NO), (-0.05, YES, YES)])
def test_a_small_shift_changes_the_density_but_hides_in_the_stream(shift, differ, show):
    assert outcome(claims.densities_differ, shift=shift) == differ
    assert outcome(claims.switches_show, shift=shift) == show


@pytest.mark.parametrize(
    ("swept", "rows", "loses_more", "agree"),
    [
        (0.6, 60, YES, NO),
        (0.31, 2000, NO, YES),
        (0.1, 2000, NO, NO),
        (0.35, 60, UNTESTABLE, UNTESTABLE),
        (None, 2000, UNTESTABLE, UNTESTABLE),
    ],
)
def test_matched_claims_allow_for_sampling_error(swept, rows, loses_more, agree):
    match = {"shifted": "real", "sweep": "swap", "confidence": 0.8, "real_accuracy": 0.3, "sweep_accuracy": swept}
    audit = {"matched": [match], "sweeps": {"swap": {"rows": [rows]}}}

    assert outcome(claims.real_loses_more, **audit) == loses_more
    assert outcome(claims.losses_agree, **audit) == agree


@pytest.mark.parametrize(
    ("confidence", "accuracy", "expected"), [(EARLY, LATE, (YES, NO)), (LATE, EARLY, (NO, YES)), (LATE, LATE, (NO, NO))]
)
def test_which_curve_settles_first(confidence, accuracy, expected):
    curves = sweeps(noise={"confidence": confidence, "accuracy": accuracy})
    rules = claims.confidence_settles_first, claims.accuracy_settles_first
    assert tuple(outcome(rule, sweeps=curves) for rule in rules) == expected


@pytest.mark.parametrize(
    ("grey", "noise", "expected"), [([[0.7, 1]], [], (YES, NO)), ([[0.1, 0.3]], [[0.5, 1]], (NO, YES))]
)
def test_rebounds_must_be_where_the_study_saw_them(grey, noise, expected):
    curves = sweeps(grey={"rebounds": grey}, noise={"rebounds": noise})
    assert (
        tuple(outcome(rule, sweeps=curves) for rule in (claims.turns_up_near_grey, claims.turns_up_in_both)) == expected
    )


@pytest.mark.parametrize(("doubtful", "expected"), [("noise", (NO, YES)), ("white", (YES, NO))])
def test_certainty_is_read_at_the_last_level(doubtful, expected):
    curves = sweeps(**{doubtful: {"confidence": LATE}})
    rules = claims.certain_on_noise, claims.certain_on_constants
    assert tuple(outcome(rule, sweeps=curves) for rule in rules) == expected


@pytest.mark.parametrize(("gap", "expected"), [(0.02, YES), (0.1, NO)])
def test_both_foreign_sets_must_agree(gap, expected):
    shifted = {"a": {"confidence": 0.8, "accuracy": 0.1}, "b": {"confidence": 0.8 + gap, "accuracy": 0.1 + gap}}
    assert outcome(claims.same_confidence_when_shifted, shifted=shifted) == expected
    assert outcome(claims.chance_when_shifted, shifted=shifted) == expected


@pytest.mark.parametrize(("accuracy", "expected"), [(None, YES), (0.5, NO)])
def test_one_crossing_is_enough_for_a_matched_table(accuracy, expected):
    matched = [{"sweep_accuracy": None}, {"sweep_accuracy": accuracy}]
    assert outcome(claims.never_matched, sweeps=sweeps(), matched=matched) == expected
