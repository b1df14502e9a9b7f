"""Awkward input, and what must hold for any input."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leery import Estimate, InputError, Predictions, Sweep, estimate
from leery.estimation import Estimator, HarmRule, judge
from leery.metrics import METRICS

FIXTURE = Path(__file__).parents[1] / "fixtures" / "estimator-1.json"


def without_truth(guess):
    guess = replace(guess, state=None, judgement=None)
    return replace(guess, measured=None, labelled_rows=0, true_accuracy=None, true_precision=None, true_recall=None)


@st.composite
def any_rows(draw, classes):
    rng, count = np.random.default_rng(draw(st.integers(0, 99))), draw(st.sampled_from([1, 2, 5, 40, 300]))
    logits = rng.normal(size=(count, classes)).round(draw(st.sampled_from([0, 6]))) * draw(st.sampled_from([0, 1, 900]))
    logits[:, 0] -= draw(st.sampled_from([2, 1e4, -1e4]))
    rows = Predictions.from_scores(logits, kind="logits")
    labels = draw(st.sampled_from([rows.predicted, (rows.predicted + 1) % classes, rng.integers(classes, size=count)]))
    if draw(st.booleans()):
        return Predictions.from_probs(rows.probs, labels)
    return Predictions.from_scores(logits, labels, kind="logits")


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning", "ignore::leery.LeeryWarning")
@pytest.mark.parametrize("classes", [2, 3, 30])
@settings(max_examples=20)
@given(data=st.data())
def test_any_rows_give_an_ordered_range_that_labels_do_not_touch(check_schema, classes, data):
    reference, target = data.draw(any_rows(classes)), data.draw(any_rows(classes))
    sweeps = {"any": Sweep([0, 1], [reference, data.draw(any_rows(classes))])} if data.draw(st.booleans()) else None
    guess = estimate(reference, target, sweeps=sweeps)
    check_schema(guess.to_dict(), "estimate")
    assert guess.low <= guess.accuracy <= guess.high
    assert all(each.value is None or each.low <= each.value <= each.high for each in guess.metrics.values())
    assert Estimate.from_dict(json.loads(json.dumps(guess.to_dict()))) == guess

    rebuilt = Estimator.from_bytes(Estimator.fit(reference, sweeps=sweeps).to_bytes())
    assert rebuilt.estimate(target.without_labels()) == without_truth(guess)


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
@pytest.mark.parametrize("classes", [2, 3, 30])
@given(data=st.data())
def test_any_labels_on_any_periods_give_ordered_ranges_and_a_state(classes, data):
    rng, winners_only = np.random.default_rng(data.draw(st.integers(0, 999))), data.draw(st.booleans())

    def logged(rows, share):
        labels = np.where(rng.random(len(rows)) < share, rows.label_index, -1)
        chance = rng.choice([None, 1, 0.3, np.nan])
        extras = {"chance": None if chance is None else np.full(len(rows), chance), "classes": rows.classes}
        if winners_only:
            return Predictions.from_top(rows.confidence, rows.predicted, labels, **extras)
        return Predictions.from_scores(rows.scores, labels, kind=rows.kind, **extras)

    estimator = Estimator.fit(logged(data.draw(any_rows(classes)), 1), methods=False)
    periods = [logged(data.draw(any_rows(classes)), share) for share in rng.choice([0, 0.05, 0.5, 0.97, 1], 3)]
    found = estimator.assess([estimator.count(rows) for rows in (*periods, periods[0][:0])])
    for rows, each in zip(periods, found, strict=False):
        for name, metric in (*each.metrics.items(), *each.from_labels.items()):
            assert metric.value is None or 0 <= metric.low <= metric.value <= metric.high <= METRICS[name].scale.most
        right, open_rows = rows.correct.sum(), (~rows.labelled).sum()
        assert right - 1e-6 <= each.metrics["accuracy"].value * len(rows) <= right + open_rows + 1e-6
    assert judge(found, HarmRule().limits(estimator, strict=False))[-1].state == "unknown"


def test_the_order_of_rows_and_columns_does_not_matter(model):
    reference, target = model(2000), model(500, signal=0.5, favour=1)
    turned = Predictions.from_logits(target.logits[::-1, ::-1], classes=target.classes[::-1])
    first, second = estimate(reference, target), estimate(reference[::-1], turned)
    assert (second.low, second.accuracy, second.high) == pytest.approx((first.low, first.accuracy, first.high))
    assert second.methods == pytest.approx(first.methods, abs=1e-3)


def test_rounding_tied_probabilities_is_no_shift(model):
    def votes(rows, dtype):
        counts = np.random.default_rng(0).multinomial(10, rows.probs)
        return Predictions.from_probs((counts / 10).astype(dtype), rows.labels)

    assert estimate(votes(model(4000, scale=0.4), "float32"), votes(model(2000, scale=0.4), "float64")).departure == 0


def test_the_range_narrows_from_everything_as_rows_come(model):
    reference, target = model(5000, margin=4), model(1000, margin=4)
    guesses = [estimate(reference, target[:rows]) for rows in (1, 10, 1000)]
    assert (guesses[0].low, guesses[0].high) == (0, 1)
    assert "too few" in guesses[0].reason
    assert guesses[1].high - guesses[1].low > 0.4 > 0.03 > guesses[2].high - guesses[2].low


def test_a_reference_without_errors_still_has_doubt(model):
    reference = model(300, margin=9)
    assert reference.correct.all()
    in_domain, shifted = estimate(reference, model(300, margin=9)), estimate(reference, model(300, margin=9, signal=0))
    assert 0.9 < in_domain.low < 0.99 < in_domain.accuracy
    assert shifted.low < shifted.true_accuracy < shifted.high


@pytest.mark.filterwarnings("ignore:the labels show")
def test_classes_that_the_reference_never_saw_earn_no_credit(model):
    rows = model(3000, mix=[0.5, 0.5] + [0] * 8, margin=6)
    assert estimate(rows, model(500, mix=[0] * 8 + [0.5, 0.5], margin=6)).low == 0
    winners = Predictions.from_top(rows.confidence, rows.predicted, rows.labels)
    assert estimate(winners, Predictions.from_top(rows.confidence, ["new"] * 3000)).accuracy < 0.05


def test_unlabelled_rows_count_for_neither_the_reference_nor_the_truth(model):
    reference, target = model(1000), model(400)
    padded = [Predictions.concat([rows, model(200).without_labels()]) for rows in (reference, target)]
    assert estimate(padded[0], target) == estimate(reference, target)
    partly = estimate(reference, padded[1])
    assert (partly.rows, partly.labelled_rows, partly.true_accuracy) == (600, 400, target.correct.mean())


def test_the_headline_needs_only_two_arrays(model):
    estimator, target = Estimator.fit(model(1000)), model(300, signal=0.5).without_labels()
    quick = estimator.estimate_of(estimator.count_cells(estimator.cells_of(target.log_odds, target.predicted_index)))
    assert quick == replace(estimator.estimate(target), methods={}, temperature=None)


def test_bad_input_is_named(model):
    rows = model(100)
    unlabelled = Sweep([0, 1], [rows.without_labels()] * 2)
    for arguments, sweeps, message in [
        ((rows.without_labels(), rows), None, "reference has no labels"),
        ((rows.as_foreign(), rows), None, "reference is declared foreign"),
        ((rows.relabelled({0: "cat"}), rows), None, "the reference: .*'cat'"),
        ((rows, rows[:0]), None, "target has no rows"),
        ((rows, model(100, classes=3)), None, "the target: .*3 columns"),
        ((rows, rows), {"blur": unlabelled}, "'blur': it has no labels"),
        ((rows, rows), [unlabelled], "give a dictionary"),
    ]:
        with pytest.raises(InputError, match=message):
            estimate(*arguments, sweeps=sweeps)


def test_a_saved_estimator_opens_and_a_newer_or_damaged_one_is_refused():
    state = FIXTURE.read_bytes()
    guess = Estimator.from_bytes(state).estimate(Predictions.from_probs([[0.9, 0.1], [0.2, 0.8]] * 50))
    assert guess.accuracy == guess.reference_accuracy == 0.75
    with pytest.raises(InputError, match="upgrade leery"):
        Estimator.from_bytes(state.replace(b'"format": 1', b'"format": 99'))
    with pytest.raises(InputError, match="damaged"):
        Estimator.from_bytes(state[:-9])


@pytest.mark.parametrize("version", [2, 3])
def test_an_estimator_of_a_later_version_opens_whole(version):
    estimator = Estimator.from_bytes(FIXTURE.with_name(f"estimator-{version}.json").read_bytes())
    assert (estimator.task.classes, estimator.reference.metrics["accuracy"].value) == (("no", "yes"), 0.75)
    assert (estimator.ranked["roc_auc"], [level.level for level in estimator.levels]) == (0.75, [0, 1])
    assert Estimator.from_bytes(estimator.to_bytes()).to_bytes() == estimator.to_bytes()
