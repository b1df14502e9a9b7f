"""Repairs of regressors and multi-label models, in worlds where the right answer is known."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.metrics import f1_score, mean_absolute_error

import leery
from leery import InputError, LeeryWarning, Predictions, Repair
from leery.repairing import remedies
from leery.repairing.aims import Aim, Decided

FIXTURES = Path(__file__).parents[1] / "fixtures" / "repair-2"
TAGS = ["oil", "gold", "grain"]


def values(rng, size, truth=lambda predicted, x: predicted, noise=1.0, features=False):
    predicted, x = rng.normal(20, 5, size), rng.normal(size=size)
    labels = truth(predicted, x) + noise * rng.standard_t(4, size)
    return Predictions.from_values(predicted, labels, features={"x": x} if features else None)


def tagged(rng, size, shift=0.0):
    """The first tag is likelier than the model says by a `shift` in log-odds."""
    odds = rng.normal(-1, 2, (size, 3))
    return Predictions.from_tags(
        expit(odds), rng.random((size, 3)) < expit(odds + np.array([shift, 0, 0])), classes=TAGS
    )


def error(rows):
    return np.abs(rows.predicted - rows.labels).mean()


def held(rows):
    return ((rows.low <= rows.labels) & (rows.labels <= rows.high)).mean()


def taught(reference, stretches, **options):
    repair = Repair(reference, **options)
    for rows in stretches:
        repair.update(rows)
    return repair


@pytest.mark.parametrize(
    ("truth", "features"),
    [
        (lambda predicted, x: predicted + 6, False),
        (lambda predicted, x: 1.6 * predicted - 12, False),
        (lambda predicted, x: predicted + 4 * x, True),
    ],
    ids=["bias", "scale", "feature"],
)
def test_a_regressors_drift_is_won_back_almost_whole(truth, features):
    rng = np.random.default_rng(0)
    stretches = (values(rng, 50, truth, features=features) for _ in range(5))
    repair, rows = taught(values(rng, 400, features=features), stretches), values(rng, 3000, truth, features=features)
    assert repair.active and error(rows) > 2.5 and error(repair.apply(rows)) < 1.25  # the noise alone gives 1


def test_a_sudden_doubling_is_mended_after_one_stretch():
    rng, truth = np.random.default_rng(12), lambda predicted, x: 2.1 * predicted  # nearly that of pounds
    repair = taught(values(rng, 400), [*(values(rng, 50) for _ in range(3)), values(rng, 50, truth)])
    assert error(repair.apply(values(rng, 1000, truth))) < 1.25


@pytest.mark.parametrize("faulty", [100, 30], ids=["all", "the last few"])
def test_labels_in_other_units_are_passed_over_until_they_are_corrected(faulty):
    rng, ids = np.random.default_rng(13), np.arange(100)
    repair, rows = taught(values(rng, 400), [values(rng, 50)]), values(rng, 100)
    wrong = Predictions.from_values(rows.predicted, rows.labels * np.where(ids < 100 - faulty, 1, 1000), ids=ids)
    for each in (wrong, wrong[-1:], wrong):
        repair = Repair.from_bytes(repair.to_bytes())
        with pytest.warns(LeeryWarning, match="other units .about 1,000 times"):
            repair.update(each)
    assert repair.labels == 50 and not repair.active
    repair.update(Predictions.from_values(rows.predicted, rows.labels, ids=ids))
    assert repair.labels == 150 and repair.effect.raw < 1.25


def test_a_replay_is_not_scored_on_labels_in_other_units():
    rng = np.random.default_rng(14)
    rows = values(rng, 500)
    log = Predictions.from_values(rows.predicted, rows.labels * np.repeat([1, 1, 1000, 1000, 1], 100))
    with pytest.warns(LeeryWarning, match="about 1,000 times"):
        record = leery.repair(values(rng, 400), log, every=100).record
    assert [each.labelled_rows for each in record.periods] == [100, 100, 0, 0, 100]
    assert record.effect.raw < 1.25 and not record.active


def test_a_sound_regressor_keeps_its_predictions_and_gets_an_interval_at_once():
    rng = np.random.default_rng(1)
    repair, rows = Repair(values(rng, 1000), coverage=0.8), values(rng, 3000)
    assert held(repair.apply(rows)) == pytest.approx(0.8, abs=0.04)
    for _ in range(8):
        repair.update(values(rng, 50))
        assert np.array_equal(repair.apply(rows).predicted, rows.predicted)


def test_a_wild_label_misleads_neither_the_predictions_nor_the_interval():
    rng, truth = np.random.default_rng(2), lambda predicted, x: predicted + 6
    stretches = [values(rng, 50, truth) for _ in range(5)]
    stretches[-2] = Predictions.from_values(stretches[-2].predicted, np.r_[1e9, stretches[-2].labels[1:]])
    fixed = taught(values(rng, 400), stretches).apply(values(rng, 3000, truth))
    assert error(fixed) < 1.25 and (fixed.high - fixed.low).mean() < 7


def test_the_metric_chooses_between_the_median_and_the_mean():
    rng = np.random.default_rng(3)
    rows = [Predictions.from_values(p := rng.normal(size=200), p + 3 + 4 * rng.exponential(size=200)) for _ in range(5)]
    shifts = [
        taught(rows[0], rows[1:], metric=metric).apply(Predictions.from_values([0])).predicted[0]
        for metric in (None, "rmse")
    ]
    assert shifts == pytest.approx([3 + 4 * np.log(2), 3 + 4], abs=0.45)


def test_the_interval_keeps_its_coverage_while_the_errors_keep_growing():
    rng = np.random.default_rng(4)
    repair, found = Repair(values(rng, 400)), []
    fixed = Repair.from_bytes(repair.to_bytes())
    for period in range(20):
        rows = values(rng, 1000, noise=1.15**period)
        found.append((held(repair.apply(rows)), held(fixed.apply(rows))))
        repair.update(rows[:50])
    adaptive, unchanged = np.mean(found[8:], axis=0)
    assert 0.85 < adaptive < 0.92 and unchanged < 0.4


def test_the_interval_is_wider_where_errors_are_larger_and_stays_above_zero_as_labels_do():
    rng = np.random.default_rng(5)
    predicted = rng.uniform(1, 100, 1000)
    fixed = Repair(Predictions.from_values(predicted, predicted * rng.lognormal(0, 0.3, 1000))).apply(
        {"prediction": [0.5, 10, 90]}
    )
    assert fixed.low[0] == 0 and fixed.high[2] - fixed.low[2] > 4 * (fixed.high[1] - fixed.low[1])


@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_units_do_not_matter(factor):
    rng = np.random.default_rng(6)
    sets = [values(rng, 100, lambda predicted, x, by=by: predicted + by) for by in (0, 5, 5, 5)]
    scaled = [Predictions.from_values(each.predicted * factor, each.labels * factor) for each in sets]
    plain, other = (taught(each[0], each[1:3]).apply(each[3]) for each in (sets, scaled))
    np.testing.assert_allclose(np.c_[other.predicted, other.low] / factor, np.c_[plain.predicted, plain.low], rtol=1e-5)


def test_a_constant_model_and_a_reference_without_labels():
    repair = Repair(Predictions.from_values(np.zeros(50)))
    assert repair.apply(Predictions.from_values([0])).low is None
    for _ in range(3):
        repair.update(Predictions.from_values(np.zeros(40), np.full(40, 7)))
    assert repair.apply(Predictions.from_values([0])).predicted == pytest.approx([7], abs=0.3)
    assert len(repair.apply(Predictions.from_values([]))) == 0


def test_labels_on_the_highest_predictions_alone_teach_nothing():
    rng = np.random.default_rng(7)
    repair, rows = Repair(values(rng, 400)), values(rng, 2000, lambda predicted, x: predicted + 6)
    with pytest.warns(LeeryWarning, match="not drawn at random"):
        repair.update(Predictions.from_values(rows.predicted, np.where(rows.predicted > 26, rows.labels, np.nan)))
    assert repair.labels == 0


def test_the_tag_that_drifted_is_corrected_and_the_others_are_left():
    rng = np.random.default_rng(8)
    repair, rows = taught(tagged(rng, 400), (tagged(rng, 100, 2.5) for _ in range(4))), tagged(rng, 3000, 2.5)
    fixed = repair.apply(rows)
    assert repair.tags == ("oil",) and np.array_equal(fixed.probs[:, 1:], rows.probs[:, 1:])
    truth = expit(np.log(rows.probs[:, 0] / (1 - rows.probs[:, 0])) + 2.5)
    assert np.abs(fixed.probs[:, 0] - truth).mean() < 0.3 * np.abs(rows.probs[:, 0] - truth).mean()
    before, after = (f1_score(rows.label_values[:, 0], each.predicted_values[:, 0]) for each in (rows, fixed))
    assert after > before + 0.15 and np.array_equal(fixed.predicted_values, fixed.probs >= 0.5)


def test_a_sound_multilabel_model_is_left_alone():
    rng = np.random.default_rng(9)
    repair, rows = taught(tagged(rng, 400), (tagged(rng, 60) for _ in range(5))), tagged(rng, 100)
    assert not repair.active and np.array_equal(repair.apply(rows).probs, rows.probs)


@pytest.mark.parametrize("make", [values, tagged])
def test_the_gains_range_holds_the_true_gain_nine_times_in_ten(make):
    rng = np.random.default_rng(10)
    rows = make(rng, 20_000)
    other = rows.predicted + rng.normal(size=20_000) if make is values else rows.probs > 0.3
    every, aim = Decided(rows.label_values, other, rows.predicted_values, np.ones(20_000)), Aim.of(rows.task)
    score = (
        (lambda *pair: -mean_absolute_error(*pair))
        if make is values
        else (lambda *pair: f1_score(*pair, average="micro"))
    )
    true = score(every.labels, every.repaired) - score(every.labels, every.raw)
    assert aim.gain(every) == pytest.approx(true)
    gains = (aim.effect(Decided(*(each[at : at + 100] for each in every))).gain for at in range(0, 20_000, 100))
    assert 0.85 <= np.mean([gain.low <= true <= gain.high for gain in gains]) <= 0.96


@pytest.mark.parametrize(
    ("make", "options", "words"),
    [
        (values, {"costs": {"fn": 5}}, "regressor"),
        (values, {"metric": "accuracy"}, "is a metric of a classifier"),
        (values, {"metric": "coverage"}, "cannot aim at it"),
        (tagged, {"coverage": 0.8}, "coverage has no meaning for a multi-label model"),
    ],
)
def test_an_aim_that_is_not_the_tasks_is_refused(make, options, words):
    with pytest.raises(InputError, match=words):
        Repair(make(np.random.default_rng(0), 50), **options)


def drifting(kind, size=100, stretches=4):
    """A reference, and then some stretches that have drifted."""
    rng = np.random.default_rng(11)
    if kind == "multilabel":
        return [tagged(rng, size, 3 * bool(at)) for at in range(stretches + 1)]
    return [values(rng, size, lambda p, x, at=at: p + 5 * x * bool(at), features=True) for at in range(stretches + 1)]


def outputs(rows):
    return rows.probs if rows.kind == "tags" else np.c_[rows.predicted, rows.low, rows.high]


@pytest.mark.parametrize("kind", ["regression", "multilabel"])
class TestBothTasks:
    def test_a_saved_repair_carries_on_and_rows_that_come_again_count_once(self, kind):
        reference, *stretches = (
            rows.with_columns(ids=pl.Series(np.arange(100) + 100 * at)) for at, rows in enumerate(drifting(kind))
        )
        repair = taught(reference, stretches[:2])
        copy = Repair.from_bytes(repair.to_bytes())
        copy.update(stretches[1])
        for each in (repair, copy):
            each.update(stretches[2])
        assert copy.labels == 300 and np.array_equal(
            outputs(copy.apply(stretches[3])), outputs(repair.apply(stretches[3]))
        )

    def test_format_2_gives_what_it_gave(self, kind):
        fixed = Repair.load(FIXTURES / f"{kind}.repair").apply(drifting(kind)[-1][:5])
        np.testing.assert_allclose(
            outputs(fixed), json.loads((FIXTURES / "expected.json").read_text())[kind], rtol=1e-4
        )

    def test_remedies_have_a_gain_and_no_guard(self, kind):
        reference, *periods = drifting(kind)
        found = remedies(reference, periods, [np.ones(100)] * 4, [False, False, True, True])
        assert found.gain.low > 0 and found.rejected is None

    def test_the_command_tells_the_truth_and_its_table_reads_back(self, kind, cli, check_schema, tmp_path):
        reference, *stretches = drifting(kind)
        log = Predictions.concat(stretches)
        reference.save(tmp_path / "reference.parquet")
        log.save(tmp_path / "log.parquet")
        files = [tmp_path / name for name in ("reference.parquet", "log.parquet", "fixed.csv", "repair.html")]
        record = cli("repair", *files[:2], "--every", "100", "--json", "--table", files[2], "-o", files[3]).json
        check_schema(record, "repair")
        fixed = leery.read(files[2], task=kind, labels={"label": log.labels})
        if kind == "regression":
            assert (record["effect"]["repaired"], record["interval"]["held"]) == pytest.approx(
                (error(fixed), held(fixed))
            )
            assert "Predicted against actual" in files[3].read_text()
        else:
            assert record["effect"]["repaired"] == pytest.approx(
                f1_score(log.label_values, fixed.predicted_values, average="micro")
            )
            assert [tag["name"] for tag in record["tags"] if tag["active"]] == ["oil"]
        assert (record["task"], record["effect"]["gain"]["low"] > 0) == (kind, True)


def test_a_repair_that_wins_back_little_of_a_huge_loss_helps_only_partly():
    rng = np.random.default_rng(15)
    rows = values(rng, 600, lambda predicted, x: predicted + 6)
    log = Predictions.from_values(rows.predicted, np.r_[rows.labels[:-1], 1e6])
    record = leery.repair(values(rng, 400), log, every=100).record
    assert record.recent.gain.low > 0 and record.verdict == "partly"
