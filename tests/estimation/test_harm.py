"""The rule for harm, on figures that are set by hand."""

import pytest

from leery import InputError
from leery.estimation import HarmRule, Performance
from leery.metrics import Figure

REFERENCE = {"accuracy": Figure(0.9, 0.89, 0.91, "labels")}


def state(low, value, high, basis, *, rows=5000, own_high=None, changed=False):
    metrics = {"accuracy": Figure(value, low, high, basis)}
    own = {"accuracy": Figure(value, low, own_high or high, "labels")} if basis != "outputs" else {}
    performance = Performance(
        rows=rows,
        labelled_rows=len(own),
        metrics=metrics,
        from_outputs=metrics,
        from_labels=own,
        effective_rows={"accuracy": rows},
        reason="",
    )
    return HarmRule().judge(performance, REFERENCE, changed=changed).state


@pytest.mark.parametrize(
    ("figures", "options", "expected"),
    [
        ((0.88, 0.90, 0.92, "outputs"), {}, "steady"),
        ((0.60, 0.89, 0.92, "outputs"), {"changed": True}, "changed"),  # a wide range alone is no sign of harm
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
        ((0.1, 0.1, 0.1, "labels"), {"rows": 29}, "unknown"),
        ((None, None, None, "labels"), {}, "unknown"),
    ],
)
def test_states(figures, options, expected):
    assert state(*figures, **options) == expected


@pytest.mark.parametrize("options", [{"metric": "auc"}, {"margin": 5}, {"margin": -0.1}, {"margin": float("nan")}])
def test_a_bad_rule_is_refused(options):
    with pytest.raises(InputError, match=r"choose from|give a fall"):
        HarmRule(**options)
