"""Regressors and multi-label models."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn import metrics as theirs

import leery
from leery import InputError, Predictions

ROWS = 1500
IDS = np.arange(ROWS)


def regressors(unit=1.0):
    """The challenger has less noise and a narrower interval, and is biased the other way."""
    rng = np.random.default_rng(0)
    signal = rng.normal(10, 4, ROWS)
    old, new = signal + rng.normal(0.6, 1.5, ROWS), signal + rng.normal(-0.2, 0.8, ROWS)
    made = (
        Predictions.from_values(unit * said, None, unit * (said - reach), unit * (said + reach), ids=IDS)
        for said, reach in ((old, 4), (new, 2))
    )
    return *made, unit * (signal + rng.standard_t(4, ROWS))


def taggers():
    rng = np.random.default_rng(0)
    logits = rng.normal([0, -2, -3], 2.5, (ROWS, 3))
    noisy = (expit(logits + rng.normal(0, noise, logits.shape)) for noise in (2, 0.7))
    made = (Predictions.from_tags(probs, classes=list("abc"), ids=IDS) for probs in noisy)
    return *made, 1 * (rng.random(logits.shape) < expit(logits))


TWINS = {
    "mae": lambda truth, rows: theirs.mean_absolute_error(truth, rows.predicted_values),
    "rmse": lambda truth, rows: theirs.root_mean_squared_error(truth, rows.predicted_values),
    "bias": lambda truth, rows: abs(np.mean(rows.predicted_values - truth)),
    "r2": lambda truth, rows: theirs.r2_score(truth, rows.predicted_values),
    "coverage": lambda truth, rows: np.mean((rows.low <= truth) & (truth <= rows.high)),
    "micro_f1": lambda truth, rows: theirs.f1_score(truth, rows.predicted_values, average="micro"),
    "macro_f1": lambda truth, rows: theirs.f1_score(truth, rows.predicted_values, average="macro"),
    "hamming": lambda truth, rows: theirs.hamming_loss(truth, rows.predicted_values),
}


def compared(old, new, truth, picks=None, **options):
    ids, chance = (IDS, None) if picks is None else (picks["id"].to_numpy(), picks["chance"])
    return leery.compare(old.with_labels(ids, truth[ids], chance), new, every=ROWS, **options)


@pytest.mark.parametrize("name", TWINS)
def test_every_label_makes_it_exact_and_a_few_give_a_range_that_holds(name):
    old, new, truth = taggers() if name in ("micro_f1", "macro_f1", "hamming") else regressors()
    true = TWINS[name](truth, new) - TWINS[name](truth, old)
    whole, blind = compared(old, new, truth, metric=name), leery.compare(old, new, metric=name, every=ROWS)
    assert whole.low == whole.high == pytest.approx(true)
    assert whole.verdict == ("worse" if name == "coverage" else "better")
    assert blind.verdict == "undecided" and blind.low <= true <= blind.high and blind.champion is None
    found = [compared(old, new, truth, blind.sample(80, seed=seed), metric=name) for seed in range(12)]
    assert np.mean([each.low <= true <= each.high for each in found]) >= 0.75
    assert np.mean([each.high - each.low for each in found]) < 0.75 * (blind.high - blind.low)
    assert {each.verdict for each in found} <= {whole.verdict, "undecided"}


def test_without_labels_the_gap_between_predictions_bounds_the_difference():
    old, new, _ = regressors()
    match, gap = leery.compare(old, new), abs(old.predicted - new.predicted).mean()
    assert (match.metric, match.low, match.high, match.distance) == ("mae", *map(pytest.approx, (-gap, gap, gap)))


@pytest.mark.parametrize("models", [regressors, taggers])
def test_a_model_is_the_same_as_itself(models):
    match = leery.compare(models()[0], models()[0])
    assert (match.verdict, match.low, match.high, len(match.sample())) == ("same", 0, 0, 0)


def test_the_units_do_not_matter():
    picks = leery.compare(*regressors()[:2]).sample(60)
    plain, tiny = (compared(*regressors(unit), picks) for unit in (1, 1e-14))
    assert (tiny.low, tiny.high, tiny.margin) == pytest.approx(
        1e-14 * np.r_[plain.low, plain.high, plain.margin], rel=1e-6, abs=0
    )
    assert compared(*regressors()).margin == pytest.approx(compared(*regressors()).champion.value / 100, rel=0.01)


def test_the_margin_is_a_share_of_the_error_also_where_the_models_agree():
    old, _, truth = regressors()
    match = compared(old, old, truth, leery.compare(*regressors()[:2]).sample(200))
    assert match.margin == pytest.approx(abs(old.predicted - truth).mean() / 100, rel=0.25)


def test_labels_of_one_stretch_do_not_speak_for_the_rest():
    old, new, truth = regressors()
    match = compared(old, new, truth, pl.DataFrame({"id": IDS[:150], "chance": np.nan}))
    assert match.verdict == "undecided" and match.unspoken > ROWS / 2


def test_a_segment_that_gets_much_worse_is_named():
    old, new, truth = regressors()
    shop = np.where(IDS % 10 == 0, "small", "large")
    new = Predictions.from_values(new.predicted + 4 * (shop == "small"), ids=IDS, features={"shop": shop})
    match = compared(old, new, truth, by="shop")
    assert [part.name for part in match.segments["shop"] if part.much_worse] == ["small"]
    assert sum(part.rows for part in match.segments["prediction"]) == ROWS


def test_each_tag_gains_the_rows_that_the_challenger_gets_right():
    old, new, truth = taggers()
    gained = (new.predicted_values == truth).sum(axis=0) - (old.predicted_values == truth).sum(axis=0)
    assert {part.name: part.difference.value for part in compared(old, new, truth).classes} == dict(
        zip("abc", gained, strict=True)
    )


def test_models_of_two_tasks_are_refused():
    with pytest.raises(InputError, match="regress"):
        leery.compare(regressors()[0], taggers()[0])


@pytest.mark.parametrize(("task", "words"), [("regression", "Predicted against actual"), ("multilabel", "By tag")])
def test_the_round_trip_on_the_command_line(cli, tmp_path, task, words):
    *models, truth = regressors() if task == "regression" else taggers()
    files, todo = [tmp_path / "old.csv", tmp_path / "new.csv"], tmp_path / "todo.csv"
    for rows, path in zip(models, files, strict=True):
        outputs = rows.predicted[:, None] if task == "regression" else rows.probs
        names = ["prediction"] if task == "regression" else [f"prob_{tag}" for tag in "abc"]
        pl.DataFrame(outputs, schema=names).with_columns(id=IDS).write_csv(path)
    command = ["compare", *files, "--task", task, "--fail-unless", "better"]
    assert cli(*command, "--sample", 200, "--table", todo).status == 4
    picks = pl.read_csv(todo)
    labels = truth[picks["id"]]
    if task == "multilabel":
        labels = ["; ".join(np.compress(each, list("abc"))) or "none" for each in labels]
    picks.with_columns(label=pl.Series(labels)).write_csv(todo)
    run = cli(*command, "--labels", todo, "--json", "-o", tmp_path / "page.html")
    assert (run.status, run.json["labelled_rows"]) == (0, 200)
    assert words in (tmp_path / "page.html").read_text()
