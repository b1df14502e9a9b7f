"""`explain` for a regressor and for a multi-label model, on planted changes."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import f1_score, recall_score

import leery

TAGS = ["oil", "gold", "wheat"]


def inputs(rng, rows, north=0.3):
    region = rng.choice(["north", "south", "east"], rows, p=[north, (1 - north) / 2, (1 - north) / 2])
    return pl.DataFrame({"region": region, "hour": rng.integers(24, size=rows)})


def regressor(seed, rows=3000, north=0.3, change=lambda frame, predicted, noise: predicted + noise, labels=None):
    """Its errors have heavy tails, and are three times as large in the north."""
    rng = np.random.default_rng(seed)
    frame, predicted = inputs(rng, rows, north), rng.normal(100, 30, rows)
    noise = rng.standard_t(4, rows) * np.where(frame["region"] == "north", 15, 5)
    truth = np.where(np.arange(rows) % (labels or 1), np.nan, change(frame, predicted, noise))
    return leery.Predictions.from_values(predicted, truth, features=frame)


def tagger(seed, rows=3000, mix=(0.4, 0.3, 0.3), change=lambda frame, truth: truth):
    rng = np.random.default_rng(seed)
    frame, truth = inputs(rng, rows), rng.random((rows, 3)) < mix
    probs = 1 / (1 + np.exp(-(rng.normal(size=truth.shape) + np.where(truth, 1, -1) * [2, 2, 0.5])))
    return leery.Predictions.from_tags(probs, change(frame, truth), classes=TAGS, features=frame)


def late(frame):
    return ((frame["region"] == "south") & (frame["hour"] > 15)).to_numpy()


def overlap(found, rows):
    named, planted = rows.features.select(found.expr).to_series().to_numpy(), late(rows.features)
    return (named & planted).sum() / (named | planted).sum()


def test_a_slice_whose_errors_grew(check_schema):
    target = regressor(1, change=lambda frame, predicted, noise: predicted + noise * np.where(late(frame), 6, 1))
    why = leery.explain(regressor(0), target)
    first, errors = why.slices[0], abs(target.predicted - target.labels)
    assert overlap(first, target) > 0.8
    assert first.now == pytest.approx(errors[target.features.select(first.expr).to_series()].mean())
    assert first.part == pytest.approx(1, abs=0.2)
    assert (why.metric, why.now.value, why.classes) == ("mae", pytest.approx(errors.mean()), ())
    assert why.headline.startswith("Mean absolute error rose from")
    check_schema(why.to_dict(), "explain")


def test_errors_that_double_everywhere_make_no_slice_of_the_rows_that_were_always_hard():
    doubled = (regressor(seed, change=lambda _, predicted, noise: predicted + 2 * noise, labels=3) for seed in range(8))
    assert sum(bool(leery.explain(regressor(9), target).slices) for target in doubled) <= 1


@pytest.mark.parametrize(
    ("cause", "target"),
    [
        ("bias", regressor(1, change=lambda _, predicted, noise: 1.2 * predicted + noise, labels=5)),
        ("input_mix", regressor(1, north=0.8, labels=5)),
        ("same_inputs", regressor(1, change=lambda _, predicted, noise: predicted + 2 * noise, labels=5)),
        ("class_mix", tagger(1, mix=(0.05, 0.05, 0.3))),
        ("same_inputs", tagger(1, change=lambda _, truth: np.roll(truth, 1, axis=0))),
    ],
)
def test_the_planted_cause_is_most_of_the_fall(cause, target):
    why = leery.explain(tagger(0) if target.classes else regressor(0), target)
    assert (why.causes[0].name, why.causes[0].part) == (cause, pytest.approx(1, abs=0.25))
    assert sum(each.fall for each in why.causes) == pytest.approx(why.fall)
    assert why.causes[0].text.startswith("the predictions run too low") == (cause == "bias")


def test_the_tag_and_the_slice_that_went_wrong():
    target = tagger(1, change=lambda frame, truth: truth ^ np.outer(late(frame), [False, True, False]))
    why = leery.explain(tagger(0), target)
    truth, given = target.label_values, target.predicted_values
    assert why.now.value == pytest.approx(f1_score(truth, given, average="micro"))
    assert (why.classes[0].name, why.classes[0].recall_fell) == ("gold", True)
    assert why.classes[0].recall.now.value == pytest.approx(recall_score(truth[:, 1], given[:, 1]))
    assert sum(each.fall for each in why.classes) == pytest.approx(why.fall)
    assert overlap(why.slices[0], target) > 0.8
    assert why.slices[0].part == pytest.approx(1, abs=0.25)


def test_without_labels_it_shows_where_the_predictions_moved():
    rows = regressor(1)
    moved = leery.Predictions.from_values(rows.predicted + 60 * late(rows.features), features=rows.features)
    why = leery.explain(regressor(0), moved)
    assert (why.slices[0].measure, why.causes) == ("prediction", ())
    assert why.slices[0].now - why.slices[0].then == pytest.approx(60, abs=10)


def test_a_regressors_page_has_no_word_of_classes(tmp_path):
    why = leery.explain(regressor(0), regressor(1, change=lambda frame, predicted, _: predicted + 90 * late(frame)))
    leery.save_report(why, tmp_path / "why.html")
    shown = (tmp_path / "why.html").read_text().partition("<header")[2].partition("<footer")[0].lower()
    assert "mean absolute error" in shown
    assert [word for word in ("accuracy", "classes", "confidence", "guard") if word in shown] == []


def test_headlines_that_are_all_new_are_no_fault():
    def news(first, repeats):
        text = [f"headline {max(first + at, first + repeats)}" for at in range(3000)]
        return tagger(first).with_columns(features=pl.DataFrame({"text": text}))

    assert leery.explain(news(0, repeats=200), news(5000, repeats=0)).faults == ()


def test_wrong_tags_that_were_not_expected_show_a_slice_among_many_that_were():
    def rows(seed, harmed):
        rng = np.random.default_rng(seed)
        frame, probs = inputs(rng, 2000), np.c_[np.full(2000, 0.005), rng.uniform(0.4, 0.6, (2000, 5))]
        truth = rng.random(probs.shape) < probs
        truth[:, 0] |= harmed & late(frame) & (rng.random(2000) < 0.8)
        return leery.Predictions.from_tags(probs, truth, classes=list("abcdef"), features=frame)

    target = rows(1, harmed=True)
    assert overlap(leery.explain(rows(0, harmed=False), target).slices[0], target) > 0.95
