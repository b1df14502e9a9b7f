"""The rows to label: their chances are true, and their labels give an unbiased estimate."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import leery
from leery.sampling.drawing import chances, systematic

ID = pl.col("id")


@given(st.lists(st.floats(1e-4, 1), min_size=1, max_size=40), st.integers(1, 45), st.integers(0, 99))
def test_chances_add_up_and_so_many_rows_are_picked(worth, picks, seed):
    worth = np.array(worth)
    chance = chances(worth, picks)
    assert chance.sum() == pytest.approx(min(picks, len(worth)))
    assert ((chance > 0) & (chance <= 1)).all()
    ratios = (chance / worth)[chance < 1]
    assert ratios == pytest.approx(ratios[:1].repeat(len(ratios)))
    picked = systematic(chance, np.random.default_rng(seed))
    assert len(picked) == min(picks, len(worth))
    assert set(np.flatnonzero(chance == 1)) <= set(picked)


def test_a_row_is_picked_as_often_as_its_chance_says():
    rng = np.random.default_rng(0)
    chance = chances(rng.random(30) ** 3 + 0.02, 12)
    picked = np.bincount(np.concatenate([systematic(chance, rng) for _ in range(4000)]))
    assert chance.max() == 1
    assert picked / 4000 == pytest.approx(chance, abs=0.025)


def test_so_many_rows_a_period_of_those_without_a_label(reference, traffic):
    log = traffic(2030).with_columns(ID + 7, label=pl.when(ID % 2 == 0).then("label"))
    todo = leery.sample(reference, traffic.rows(log), rows=40, every="1d")
    assert todo.columns == ["id", "period", "predicted", "confidence", "chance", "label"]
    assert todo["period"].to_list() == ["2024-01-01"] * 40 + ["2024-01-02"] * 40 + ["2024-01-03"] * 15
    rows = todo.join(log, on="id", maintain_order="left")
    assert rows["id"].n_unique() == rows["label"].null_count() == rows["label_right"].null_count() == 95
    assert (rows["predicted"] == (rows["prob"] > 0.5).cast(int).cast(str)).all()
    assert rows["chance"][80:].to_list() == [1] * 15
    assert (1 / rows["chance"][:40]).sum() == pytest.approx(500, rel=0.1)
    assert rows["confidence"][:80].mean() < traffic.rows(log).confidence.mean() - 0.02
    assert (
        leery.sample(reference, traffic.rows(log), rows=40, every="1d", last=1)["period"].to_list()
        == ["2024-01-03"] * 15
    )


def test_the_seed_decides_and_the_pieces_do_not(reference, traffic):
    log = traffic(2000).drop("label", "id")
    todo = leery.sample(reference, traffic.rows(log), rows=20, every=500)
    assert todo.equals(leery.sample(reference, map(traffic.rows, log.iter_slices(300)), rows=20, every=500))
    assert not todo.equals(leery.sample(reference, traffic.rows(log), rows=20, every=500, seed=1))
    assert todo["confidence"].to_list() == traffic.rows(log).confidence[todo["id"]].tolist()


def test_nothing_is_left_to_label(reference, traffic):
    assert leery.sample(reference, traffic.rows(traffic(500)), rows=10).shape == (0, 6)


def test_one_round_or_two_give_an_unbiased_estimate(reference, traffic):
    """The model is wrong most where it is surest, which is where the fewest rows are picked."""
    sure = (pl.col("prob") - 0.5).abs() > 0.45
    log = traffic(40_000).with_columns(label=pl.when(sure).then(1 - pl.col("label")).otherwise("label"))
    truth, rows = traffic.rows(log).correct.mean(), traffic.rows(log.drop("label"))
    for picks in (100, 300):
        todo = leery.sample(reference, rows, rows=picks, every=1000)
        rows = rows.with_labels(todo["id"], log["label"][todo["id"]], todo["chance"])
        periods = leery.trend(reference, rows, every=1000).periods
        assert np.mean([period.metrics["accuracy"].value for period in periods]) == pytest.approx(truth, abs=0.015)
    assert rows.labelled.sum() == 40 * 400
    assert rows[rows.labelled].correct.mean() > truth + 0.02  # so the weights matter


def test_picks_are_spread_along_the_log_so_that_a_burst_gets_its_share():
    rng = np.random.default_rng(0)
    probs = rng.random(6000)
    rows = leery.Predictions.from_probs(probs, rng.random(6000) < probs)
    log = rows[:2000].without_labels()
    in_burst = [(leery.sample(rows, log, rows=60, every=2000, seed=seed)["id"] < 600).sum() for seed in range(20)]
    assert np.mean(in_burst) == pytest.approx(18, abs=1)
    assert np.std(in_burst) < np.sqrt(60 * 0.3 * 0.7) / 2
