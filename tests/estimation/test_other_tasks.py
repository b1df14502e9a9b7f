"""Regressors and multi-label models: the estimator, and `estimate`."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as scikit

import leery
from leery import Predictions
from leery.estimation import Counts, Estimate, Estimator, HarmRule
from leery.storage import Format, archive

FIXTURES = Path(__file__).parents[1] / "fixtures"
KEPT = Format("counts")
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::leery.LeeryWarning")


def values(rows, seed=0, *, noisy=0.2, spread=1.0, centre=100.0, convert=lambda labels: labels):
    """Errors are four times as large in the `noisy` share of the rows, which a feature tells."""
    rng = np.random.default_rng(seed)
    predicted, kind = rng.normal(centre, 20, rows), np.where(rng.random(rows) < noisy, "noisy", "calm")
    labels = predicted + spread * rng.standard_t(4, rows) * np.where(kind == "noisy", 4, 1)
    features = {"kind": kind, "nothing": rng.random(rows)}
    return Predictions.from_values(
        predicted, convert(labels), predicted - 3, predicted + 3, features=features, ids=np.arange(rows)
    )


def tags(rows, seed=0, *, sure=3.0, flipped=0.0):
    """Calibrated, but for the share of tag c's labels that are `flipped`."""
    rng = np.random.default_rng(seed)
    probs = 1 / (1 + np.exp(-rng.normal(-1, sure, (rows, 3))))
    truth = rng.random(probs.shape) < probs
    truth[:, 2] ^= rng.random(rows) < flipped
    return Predictions.from_tags(probs, truth, classes=["a", "b", "c"], threshold=[0.5, 0.3, 0.5], ids=np.arange(rows))


def some(rows, picks, chance=None, **options):
    return rows.without_labels().with_labels(rows.ids[picks], rows[picks].labels, chance, **options)


def main(rows):
    if rows.kind == "values":
        return "mae", scikit.mean_absolute_error(rows.label_values, rows.predicted_values)
    return "micro_f1", scikit.f1_score(rows.label_values, rows.predicted_values, average="micro")


@pytest.mark.parametrize("centre", [100, 1e9])
def test_with_every_label_a_regressors_figures_are_scikit_learns(centre):
    target = values(700, 1, spread=2, centre=centre)
    found, both = leery.estimate(values(500, centre=centre), target), (target.label_values, target.predicted_values)
    assert {name: each.value for name, each in found.measured.metrics.items()} == pytest.approx(
        {
            "mae": scikit.mean_absolute_error(*both),
            "rmse": scikit.root_mean_squared_error(*both),
            "bias": np.mean(both[1] - both[0]),
            "r2": scikit.r2_score(*both),
            "coverage": np.mean(abs(both[1] - both[0]) <= 3),
        },
        abs=1e-9,
    )
    assert (found.state, found.accuracy, found.units) == ("hurt", None, ())


def test_with_every_label_the_tags_figures_are_scikit_learns():
    target = tags(700, 1, flipped=0.4)
    found, both = leery.estimate(tags(500), target), (target.label_values, target.predicted_values)
    wanted = [scikit.f1_score(*both, average=each) for each in ("micro", "macro")] + [scikit.hamming_loss(*both)]
    assert [each.value for each in found.measured.metrics.values()] == pytest.approx(wanted)
    by_tag = [[each.value for each in tag.metrics.values()] for tag in sorted(found.tags, key=lambda tag: tag.name)]
    assert np.transpose(by_tag) == pytest.approx(np.array(scikit.precision_recall_fscore_support(*both)[:3]))
    assert (found.state, found.tags[0].name) == ("hurt", "c")


@pytest.mark.parametrize(("make", "shift"), [(values, {"noisy": 0.8}), (tags, {"sure": 1.0})])
def test_outputs_alone_show_a_move_to_harder_rows(make, shift):
    target = make(4000, 1, **shift)
    found, (name, truth) = leery.estimate(make(4000), target.without_labels()), main(target)
    assert found.metrics[name].value == pytest.approx(truth, rel=0.08)
    assert (found.state, leery.estimate(make(4000), make(4000, 2).without_labels()).state) == ("at_risk", "steady")


def test_outputs_alone_show_intervals_that_have_become_too_narrow():
    reference, rows = values(3000), values(1000, 1)
    for reach, state in ((3, "steady"), (0.5, "at_risk")):
        ends = rows.predicted - reach, rows.predicted + reach
        target = Predictions.from_values(rows.predicted, None, *ends, features=rows.features)
        guess = leery.estimate(reference, target, metric="coverage")
        truth = np.mean(abs(rows.predicted - rows.labels) <= reach)
        assert (guess.metrics["coverage"].value, guess.state) == (pytest.approx(truth, abs=0.06), state)


def test_features_that_tell_nothing_of_the_errors_earn_no_trust():
    noise = pl.DataFrame(np.random.default_rng(5).random((1500, 40)))
    reference = values(1500, noisy=0).with_columns(features=noise)
    found = leery.estimate(reference, reference.with_columns(features=noise / 10).without_labels())
    assert found.signs.trust < 0.15
    assert found.metrics["mae"].value == pytest.approx(main(reference)[1], rel=0.05)


def test_a_feature_that_the_rows_lack_counts_as_usual():
    reference = values(3000)
    found = leery.estimate(reference, values(3000, 1).with_columns(features=None).without_labels())
    assert found.metrics["mae"].value == pytest.approx(main(reference)[1], rel=0.1)


@pytest.mark.parametrize(
    ("make", "shift"), [(values, {"spread": 1.6}), (values, {"spread": 30}), (tags, {"flipped": 0.3})]
)
def test_a_few_labels_beat_the_labels_alone_and_their_ranges_hold(make, shift):
    estimator, periods = Estimator.fit(make(3000)), [make(400, seed, **shift) for seed in range(1, 41)]
    labelled = [some(rows, slice(0, None, 8)) for rows in periods]
    name, truth = main(periods[0])[0], np.array([main(rows)[1] for rows in periods])
    low, value, high = np.array(
        [each.metrics[name].span for each in estimator.assess([*map(estimator.count, labelled)])]
    ).T
    alone = np.array([main(rows[::8])[1] for rows in periods])
    assert abs(value - truth).mean() < 0.75 * abs(alone - truth).mean()
    assert ((low <= truth) & (truth <= high)).mean() >= 0.85
    assert np.mean((high - low) / truth) < 0.5


def test_labels_of_one_kind_of_row_or_from_complaints_are_not_taken_for_a_sample():
    reference, target = values(3000), values(3000, 1)
    worst = abs(target.label_values - target.predicted_values).argsort()[-150:]
    complaints = leery.estimate(reference, some(target, worst, random=False))
    noisy = leery.estimate(reference, some(target, np.flatnonzero(target.features["kind"] == "noisy")[:200]))
    for found in (complaints, noisy):
        assert found.measured.metrics["mae"].value == pytest.approx(main(target)[1], rel=0.1)
        assert found.state == "steady"
    assert "outputs are unlike the labelled rows" in noisy.measured.unspoken


def test_labels_of_a_stretch_speak_for_the_rest_with_a_range_that_reaches_back():
    target = values(3000, 1, spread=3)
    found = leery.estimate(values(3000), some(target, slice(400))).measured.metrics["mae"]
    assert found.value == pytest.approx(main(target)[1], rel=0.15) and found.low < 0.6 * found.value


def test_a_reference_is_weighted_by_its_labels_chances():
    whole = values(8000)
    chance = np.where(whole.features["kind"] == "noisy", 0.8, 0.1)
    picks = np.flatnonzero(np.random.default_rng(1).random(len(whole)) < chance)
    usual = Estimator.fit(some(whole, picks, chance[picks])).reference.metrics["mae"]
    errors = abs(whole.label_values - whole.predicted_values)[picks]
    assert usual.value == pytest.approx(np.average(errors, weights=1 / chance[picks]), rel=0.02)


@pytest.mark.parametrize("make", [values, tags])
def test_neither_pieces_nor_storing_change_anything(make, check_schema):
    estimator, target = Estimator.fit(make(1000)), some(make(900, 1), slice(0, None, 9))
    whole, again = estimator.estimate(target, rule=HarmRule()), Estimator.from_bytes(estimator.to_bytes())
    parts = [again.count(target[at], np.arange(900)[at]) for at in (slice(1), slice(1, 5), slice(5, None))]
    (found,) = again.assess(
        [Counts.total([archive.unpack(Counts, archive.pack(each, KEPT), KEPT, remedy="") for each in parts])]
    )
    for name, figure in whole.measured.metrics.items():
        assert found.metrics[name].span == pytest.approx(figure.span)
    check_schema(whole.to_dict(), "estimate")
    assert Estimate.from_dict(whole.to_dict()) == whole


@pytest.mark.parametrize(("task", "metric", "usual"), [("regression", "mae", 1.34), ("multilabel", "micro_f1", 0.81)])
def test_a_saved_estimator_opens_whole(task, metric, usual):
    estimator = Estimator.from_bytes((FIXTURES / f"estimator-4-{task}.json").read_bytes())
    found = estimator.estimate((values if task == "regression" else tags)(300).without_labels())
    assert found.reference_metrics[metric].value == pytest.approx(usual, abs=0.01)
    assert found.metrics[metric].value == pytest.approx(usual, abs=0.01)


ODD = {
    "one row": Predictions.from_values([1.0], [2.0], ids=[0]),
    "perfect": Predictions.from_values(np.arange(200.0), np.arange(200.0), ids=range(200)),
    "constant": Predictions.from_values(np.zeros(200), np.zeros(200), ids=range(200), features={"x": [None] * 200}),
    "tiny": Predictions.from_values(np.arange(200) * 1e-12, np.arange(200)[::-1] * 1e-12, ids=range(200)),
    "usual": values(200),
}
ODD_TAGS = {
    "one row": tags(1),
    "never": Predictions.from_tags(
        np.zeros((99, 3)), [[]] * 99, classes=["a", "b", "c"], threshold=[0.5, 0.3, 0.5], ids=range(99)
    ),
    "usual": tags(200),
}


@pytest.mark.parametrize("sets", [ODD, ODD_TAGS])
def test_any_rows_give_figures_in_order(sets):
    for reference in sets.values():
        for rows in sets.values():
            for target in (rows, rows.without_labels(), some(rows, slice(1)), some(rows, slice(0, None, 3))):
                found = leery.estimate(reference, target)
                spans = [each.span for each in (found.measured or found).metrics.values() if each.span]
                assert spans and all(np.isfinite(span).all() and span.low <= span.value <= span.high for span in spans)


@pytest.mark.parametrize(("factor", "offset"), [(1000, 0), (100, 0), (0.01, 0), (60, 0), (1.8, 32), (1, 273.15)])
def test_a_change_of_units_is_named(factor, offset):
    target = values(2000, 1, centre=15, convert=lambda labels: labels * factor + offset)
    for rows in (target, some(target, slice(0, None, 50))):
        with pytest.warns(leery.LeeryWarning, match="look to be in other units"):
            (units,) = leery.estimate(values(2000, centre=15), rows).units
        assert (units.factor, units.offset, len(units.span)) == (factor, offset, rows.labelled.sum())


def test_counts_that_are_no_longer_whole_show_a_small_conversion():
    reference = values(2000, spread=20, convert=np.round)
    converted = values(2000, 1, spread=20, convert=lambda labels: labels.round() * 2.20462)
    doubled = values(2000, 1, spread=20, convert=lambda labels: (labels * 2.20462).round())
    assert [each.factor for each in leery.estimate(reference, converted).units] == [2.20462]
    assert leery.estimate(reference, doubled).units == ()


def test_whole_numbers_tell_a_hundredth_from_a_sixtieth():
    target = values(2000, 1, spread=20, convert=lambda labels: (1.4 * labels).round() / 100)
    assert [each.factor for each in leery.estimate(values(2000, spread=20, convert=np.round), target).units] == [0.01]


@pytest.mark.parametrize(
    "convert",
    [
        lambda labels: labels * np.geomspace(1, 8, len(labels)),
        lambda labels: labels * 2.2,
        lambda labels: labels + np.random.default_rng(0).normal(0, 2000, len(labels)),
        lambda labels: np.where(np.arange(len(labels)) % 40, labels, 1e6),
        lambda labels: np.full(len(labels), 9999.0),
    ],
    ids=["growth", "a drift that was not seen", "noise", "wild labels", "one value"],
)
def test_other_harm_is_not_put_down_to_units(convert):
    found = leery.estimate(values(2000), values(2000, 1, convert=convert))
    assert (found.state, found.units) == ("hurt", ())
