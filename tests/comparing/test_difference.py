"""The difference, its range and the verdict, beside scikit-learn and the truth."""

import itertools

import numpy as np
import polars as pl
import pytest

import leery
from leery.comparing.class_contrasts import ClassContrast
from leery.comparing.comparisons import SURE
from leery.comparing.contrasts import Side
from leery.comparing.weights import samples_of
from leery.metrics import METRICS, Metric, metrics_of
from tests.twins import by_scikit_learn, costs_for


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", metrics_of("binary"))
def test_with_every_label_it_is_exact(models, name, classes):
    pair = models(500, classes)
    match = pair.compare(pair.ids, metric=name, costs=costs_for(classes))
    old, new = (by_scikit_learn(name, probs, pair.truth) for probs in (pair.old, pair.new))
    assert (match.champion.value, match.challenger.value) == pytest.approx((old, new))
    assert match.low == match.difference == match.high == pytest.approx(new - old)
    assert (match.labels_needed, len(match.sample())) == (0, 0)
    assert match.verdict == "better" or name == "ece"  # a stronger signal need not be better calibrated


def test_a_new_entry_of_the_table_works_by_itself(models, monkeypatch):
    errors = Metric("errors", "errors", lambda s: 1 - METRICS["accuracy"].value(s), higher_is_better=False)
    monkeypatch.setitem(METRICS, "errors", errors)
    pair = models()
    picks = pair.compare(metric="errors").sample(150)
    match, usual = pair.compare(picks, metric="errors"), pair.compare(picks)
    assert (match.low, match.high) == pytest.approx((-usual.high, -usual.low), abs=1e-6)
    assert match.verdict == "better"


@pytest.mark.parametrize("name", metrics_of("binary"))
def test_the_influence_is_what_a_changed_label_does(models, name):
    pair = models(1000, 3)
    sides = Side(-1, pair.old.argmax(axis=1), pair.old), Side(1, pair.new.argmax(axis=1), pair.new)
    contrast, labels = (
        ClassContrast(METRICS[name], sides, None, costs_for(3) if name == "cost" else None),
        np.eye(3)[pair.truth],
    )
    influence, moved = contrast.influence(labels), []
    for row in range(40):
        changed = labels.copy()
        changed[row] = [0, 0, 1]
        moved.append(contrast.value(changed) - contrast.value(labels))
    if name in ("average_precision", "ece"):  # one whole label can take either round a corner
        assert np.corrcoef(influence[:40, 2], moved)[0, 1] > 0.9
    else:
        assert influence[:40, 2] == pytest.approx(moved, abs=0.06 * np.abs(moved).max())


def test_without_labels_the_disagreements_bound_it(models):
    pair = models()
    match, share = pair.compare(), np.mean(pair.old.argmax(axis=1) != pair.new.argmax(axis=1))
    assert (match.low, match.high, match.disagreements / match.rows) == pytest.approx((-share, share, share))
    assert (match.verdict, match.basis, match.champion) == ("undecided", "outputs", None)
    assert pair.compare(margin=share + 0.001).verdict == "same"


@pytest.mark.parametrize("name", metrics_of("binary"))
def test_a_model_is_the_same_as_itself(models, name):
    rows = leery.Predictions.from_probs(models(300, 3).old)
    match = leery.compare(rows, rows, metric=name, costs=costs_for(3))
    assert (match.verdict, match.low, match.high, len(match.sample())) == ("same", 0, 0, 0)


@pytest.mark.parametrize("name", metrics_of("binary"))
def test_the_bounds_hold_every_way_to_label_the_last_rows(models, name):
    pair = models(60, seed=3)
    differ = np.flatnonzero(pair.old.argmax(axis=1) != pair.new.argmax(axis=1))
    last = [*differ[:2], *np.setdiff1d(pair.ids, differ)[:2]]
    match = pair.compare(
        pl.DataFrame({"id": np.delete(pair.ids, last), "chance": 1.0}), metric=name, costs=costs_for(2)
    )
    found = []
    for labels in itertools.product([0, 1], repeat=4):
        pair.truth[last] = labels
        found.append(by_scikit_learn(name, pair.new, pair.truth) - by_scikit_learn(name, pair.old, pair.truth))
    assert (match.low, match.high) == pytest.approx((min(found), max(found)), abs=1e-3)


def test_the_disagreements_alone_make_accuracy_exact(models):
    pair = models()
    picks = pair.compare().sample(10_000)
    match = pair.compare(picks)
    assert len(picks) == match.disagreements
    assert match.low == match.high == pytest.approx(pair.difference)


def test_chosen_labels_are_worth_more_and_their_range_holds(models):
    pair = models(3000)
    blind, rng = pair.compare(), np.random.default_rng(0)
    chosen = [pair.compare(blind.sample(60, seed=seed)) for seed in range(40)]
    plain = [pair.compare(rng.choice(3000, 60, replace=False)) for _ in range(40)]
    for found in (chosen, plain):
        assert np.mean([each.low <= pair.difference <= each.high for each in found]) >= 0.85
    errors = [np.mean([(each.difference - pair.difference) ** 2 for each in found]) for found in (chosen, plain)]
    assert errors[1] > 4 * errors[0]


def test_the_boundary_allows_for_twenty_looks():
    walks = np.random.default_rng(0).normal(size=(20_000, 20)).cumsum(axis=1) / np.sqrt(np.arange(1, 21))
    assert 0.08 < (np.abs(walks) > SURE).any(axis=1).mean() <= 0.1


def test_the_verdict_waits_for_the_wider_range(models):
    pair = models(gain=0.3)
    blind = pair.compare()
    found = [pair.compare(blind.sample(30, seed=seed), margin=0) for seed in range(12)]
    assert all((each.verdict == "better") == (each.sure_low > 0) for each in found)
    assert any(each.verdict == "undecided" and each.low > 0 for each in found)


def test_the_labels_that_it_asks_for_settle_it_about_half_the_time_or_more(models):
    pair, settled = models(6000, gain=0.15), []
    for seed in range(12):
        first = pair.compare().sample(60, seed=seed)
        if (match := pair.compare(first)).verdict == "undecided":
            assert 20 <= match.labels_needed <= match.disagreements - 60
            settled.append(pair.compare(first, match.sample(match.labels_needed)).verdict != "undecided")
    assert np.mean(settled) >= 0.5 and len(settled) >= 6


def test_rounds_of_any_size_count_as_one_sample(models):
    pair = models(6000)
    first = pair.compare().sample(5)
    second = pair.compare(first).sample(145)
    assert not set(first["id"]) & set(second["id"])
    rounded = [each.with_columns(pl.col("chance").round_sig_figs(8)) for each in (first, second)]
    match, at_once = pair.compare(*rounded), pair.compare(pair.compare().sample(150))
    assert samples_of(match.pair, match.worth)[0].sum() + 150 == pytest.approx(match.disagreements, rel=0.1)
    assert match.high - match.low == pytest.approx(at_once.high - at_once.low, rel=0.2)


def test_a_thin_sample_from_elsewhere_does_not_swamp_its_own(models):
    pair, widths = models(6000), []
    for seed in range(4):
        own = pair.compare().sample(200, seed=seed)
        ids = np.random.default_rng(seed).choice(pair.compare().pair.ids, 100, replace=False)
        thin = pl.DataFrame({"id": np.setdiff1d(ids, own["id"])}).with_columns(chance=100 / 6000)
        matches = pair.compare(own), pair.compare(own.select("id", "chance"), thin)
        widths.append([match.high - match.low for match in matches])
    alone, together = np.mean(widths, axis=0)
    assert together < alone


def test_part_of_a_round_is_a_sample_too(models):
    pair = models(6000)
    match = pair.compare(pair.compare().sample(400).head(150))
    assert match.sure_low < pair.difference < match.sure_high
    assert (match.verdict, match.unspoken) == ("better", 0)


def test_chances_from_elsewhere_are_honoured(models):
    """Rows that the challenger fixes were picked five times as often, which nothing in the outputs shows."""
    pair = models(8000, gain=0)
    chance = np.where(pair.new.argmax(axis=1) == pair.truth, 0.5, 0.1)
    picks = pl.DataFrame({"id": pair.ids, "chance": chance}).filter(np.random.default_rng(1).random(8000) < chance)
    match = pair.compare(picks)
    assert match.sure_low < pair.difference < match.sure_high
    assert pair.compare(picks["id"].to_numpy()).low > pair.difference + 0.02


def test_random_labels_still_count_after_a_small_round(models):
    pair = models(6000)
    before = pair.compare(pair.ids[::4])
    after = pair.compare(pair.ids[::4], before.sample(10))
    assert after.high - after.low < 1.05 * (before.high - before.low)


def test_complaints_do_not_make_a_winner(models):
    pair = models(gain=0)
    complaints = np.flatnonzero(pair.old.argmax(axis=1) != pair.truth)[::2]
    declared = pair.compare(pl.DataFrame({"id": complaints, "chance": 1.0}))
    with pytest.warns(leery.LeeryWarning, match="taken for complaints"):
        undeclared = pair.compare(complaints)
    for match in (declared, undeclared):
        assert match.verdict == "undecided" and match.low < pair.difference < match.high


@pytest.mark.parametrize("kind", ["flagged", "early"])
def test_labels_speak_only_for_rows_of_their_kind(models, kind):
    """The challenger is perfect on the labelled rows, and always wrong on the others."""
    pair = models(gain=0)
    labelled = pair.old.argmax(axis=1) == 1 if kind == "flagged" else pair.ids < 600
    pair.new = 0.2 + 0.6 * np.eye(2)[np.where(labelled, pair.truth, 1 - pair.truth)]
    match = pair.compare(pair.ids[labelled])
    assert match.verdict == "undecided" and match.low <= pair.difference + 1e-9 < 0
    assert match.unspoken and "No label speaks for" in " ".join(match.summary.findings)


def test_a_sample_for_accuracy_says_nothing_of_the_rows_that_agree(models):
    pair = models()
    match = pair.compare(pair.compare().sample(100), metric="roc_auc")
    assert match.unspoken >= match.rows - match.disagreements
    assert match.champion is None


def test_models_that_are_always_certain_are_doubted_all_the_same(models):
    pair = models()
    pair.old, pair.new = (np.eye(2)[probs.argmax(axis=1)] for probs in (pair.old, pair.new))
    match = pair.compare(pair.compare().sample(100))
    assert match.sure_low < pair.difference < match.sure_high < match.disagreements / match.rows


def test_a_few_labels_that_all_point_one_way_decide_nothing(models):
    pair = models(gain=0)
    picks = pair.compare().sample(40)
    fixed = picks.filter((pair.new.argmax(axis=1) == pair.truth)[picks["id"]]).head(4)
    assert pair.compare(fixed).verdict == "undecided"


def test_no_label_stands_for_very_many_rows(models):
    match = models(classes=3).compare(metric="roc_auc")
    assert match.worth.min() > 0.2 * match.worth.mean()


@pytest.mark.parametrize("name", ["ece", "average_precision"])
def test_each_models_own_figure_has_a_range_and_agrees_with_the_difference(models, name):
    pair = models(2000)
    match = pair.compare(np.random.default_rng(0).choice(2000, 300, replace=False), metric=name)
    assert match.challenger.value - match.champion.value == pytest.approx(match.difference)
    for found, probs in ((match.champion, pair.old), (match.challenger, pair.new)):
        assert found.low < by_scikit_learn(name, probs, pair.truth) < found.high


def test_every_row_bears_on_a_difference_in_ece(models):
    """Both models are too unsure, so their slopes cancel wherever they agree."""
    assert (models(500).compare(metric="ece").worth > 0).all()
