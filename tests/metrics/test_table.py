"""The metrics of regressors and of multi-label models, and harm on scales that are no share."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as theirs

from leery import InputError
from leery.estimation import HarmRule, Performance, judge, pooling
from leery.estimation.judging import _discoveries
from leery.metrics import METRICS, SHARE, Figure, Scale, Span, metrics_of
from leery.metrics.terms import tag_terms, value_terms
from leery.stats.intervals import wilson


def values_of(task, terms):
    return {name: metric.of(terms.sum(axis=0)) for name, metric in metrics_of(task).items()}


@pytest.mark.parametrize("offset", [0, 1e9])
def test_a_regressors_metrics_are_scikit_learns(offset):
    rng = np.random.default_rng(0)
    labels = offset + rng.lognormal(size=500)
    said = labels + rng.normal(0.2, 0.5, 500)
    assert values_of("regression", value_terms(said, labels, said - 1, said + 0.5, centre=offset)) == pytest.approx(
        {
            "mae": theirs.mean_absolute_error(labels, said),
            "rmse": theirs.root_mean_squared_error(labels, said),
            "bias": np.mean(said - labels),
            "r2": theirs.r2_score(labels, said),
            "coverage": np.mean((said - 1 <= labels) & (labels <= said + 0.5)),
        },
        abs=1e-9,
    )


def test_the_metrics_of_tags_are_scikit_learns_also_with_a_tag_that_never_occurs():
    flagged, truth = np.random.default_rng(0).random((2, 300, 4)) < [0.5, 0.1, 0.02, 0]
    assert values_of("multilabel", tag_terms(flagged, truth)) == pytest.approx(
        {
            "micro_f1": theirs.f1_score(truth, flagged, average="micro"),
            "macro_f1": theirs.f1_score(truth, flagged, average="macro", zero_division=0),
            "hamming": theirs.hamming_loss(truth, flagged),
        }
    )


def test_what_is_undefined_has_no_value():
    found = values_of("regression", value_terms(np.arange(7.0), np.full(7, 0.1)))
    assert found["r2"] is None and found["coverage"] is None
    none = np.zeros((5, 2), bool)
    assert values_of("multilabel", tag_terms(none, none)) == {"micro_f1": None, "macro_f1": None, "hamming": 0}


@pytest.mark.parametrize("name", [*metrics_of("regression"), *metrics_of("multilabel")])
def test_a_rows_variance_is_the_jackknifes(name):
    rng, metric = np.random.default_rng(0), METRICS[name]
    labels = rng.normal(size=1000)
    said = labels + rng.normal(size=1000)
    tags = tag_terms(*rng.random((2, 1000, 3)) < 0.3)
    terms = tags if "multilabel" in metric.tasks else value_terms(said, labels, said - 1, said + 1)
    without = [metric.of(terms.sum(axis=0) - row) for row in terms]
    assert metric.variance(terms) == pytest.approx(np.var(without) * 999**2, rel=0.03)


@pytest.mark.parametrize("share", [0, 0.03, 0.5, 1])
def test_a_shares_interval_is_wilsons(share):
    assert SHARE.interval(share, 40) == pytest.approx(wilson(share, 40), abs=1e-14)


@pytest.mark.parametrize("ends", [(0, 2), (0, math.inf), (-math.inf, 1), (-math.inf, math.inf)])
def test_each_end_of_an_interval_is_as_far_from_the_value_as_its_own_noise_allows(ends):
    scale = Scale(*ends).fitted(0.3, variance=2)
    assert scale.variance(0.3) == pytest.approx(2)
    for end in scale.interval(0.3, 25):
        assert abs(end - 0.3) == pytest.approx(stats.norm.ppf(0.95) * math.sqrt(scale.variance(end) / 25))
    assert scale.divergence(0.3, 0.301) == pytest.approx(0.001**2 / 4, rel=0.01)


def labelled(errors, labels):
    terms, figures, dispersion = value_terms(labels + errors, labels), {}, {}
    for name, metric in metrics_of("regression").items():
        if (value := metric.of(terms.sum(axis=0))) is not None:
            figures[name] = Figure(value, value, value, "labels")
            dispersion[name] = metric.scale.fitted(value, metric.variance(terms)).dispersion
    counts = {"rows": len(terms), "labelled_rows": len(terms), "effective_rows": dict.fromkeys(figures, len(terms))}
    return Performance(metrics=figures, from_outputs=figures, from_labels=figures, dispersion=dispersion, **counts)


def judged(rule, changes, unit=1.0):
    rng = np.random.default_rng(0)
    reference, *periods = (
        labelled(unit * (times * rng.standard_t(5, rows) + plus), unit * rng.normal(0, 4, rows))
        for rows, (times, plus) in [(5000, (1, 0)), *((1000, each) for each in changes)]
    )
    task = SimpleNamespace(name="regression")
    return judge(periods, rule.limits(SimpleNamespace(task=task, reference=reference, unspoken_share=0)))


@pytest.mark.parametrize("unit", [1e-15, 1, 1e9])
@pytest.mark.parametrize("metric", [None, "rmse", "r2"])
def test_harm_to_a_regressor_is_the_same_in_any_units(metric, unit):
    found = judged(HarmRule(metric), [(1, 0), (0.5, 0), (1.5, 0), (30, 0), (1.03, 0)], unit)
    assert [each.state for each in found] == ["steady", "steady", "hurt", "hurt", "steady"]
    if metric is None:
        assert found[0].limit.floor / found[0].limit.usual == pytest.approx(1.25)


def test_bias_is_harm_on_either_side_and_a_margin_is_in_its_units():
    found = judged(HarmRule("bias", margin=2), [(1, 0), (1, 3), (1, -3), (1, -1.5)])
    assert [each.state for each in found] == ["steady", "hurt", "hurt", "steady"]
    assert [each.figure.value for each in found] == pytest.approx([0, 3, -3, -1.5], abs=0.15)


def test_pooling_is_the_same_in_any_units():
    def pooled(unit):
        readings = [pooling.Reading(10 * unit, 0, each * unit, 50) for each in (14, 17, 13, 16, 90)]
        scale = METRICS["mae"].scale.fitted(10 * unit, 200 * unit**2)
        return np.array(pooling.pooled(readings, ordered=True, scale=scale)) / unit

    assert pooled(1e-6) == pytest.approx(pooled(1e6))
    assert Span(*pooled(1)[-1]).low > 60


def test_a_metric_of_another_task_names_the_right_ones():
    with pytest.raises(InputError, match=r"mae is a metric of a regressor.*accuracy.*give --task regression"):
        HarmRule("mae").metric_for("binary")
    with pytest.raises(InputError, match=r"choose from micro_f1, macro_f1, hamming"):
        HarmRule("f1").metric_for("multilabel")


def test_discoveries_are_benjamini_and_hochbergs():
    for p_values in np.random.default_rng(0).random((50, 12)) ** 4:
        assert _discoveries(p_values.tolist()) == (stats.false_discovery_control(p_values) <= 0.05).tolist()
