"""A budget goes where the state is in doubt, and round after round gives an unbiased figure whose range holds."""

import numpy as np
import polars as pl
import pytest

import leery
from leery import InputError
from leery.estimation import Estimator
from leery.sampling import labels_to_settle

ID = pl.col("id")


def filled(rows, todo, log):
    return rows.with_labels(todo["id"], log["label"][todo["id"]], todo["chance"])


def by_period(todo, rows=1000):
    return np.bincount(todo["id"].to_numpy() // rows)


def unsure(frame, where):
    return frame.with_columns(prob=pl.when(where).then(0.5 + (pl.col("prob") - 0.5) / 3).otherwise("prob"))


@pytest.mark.parametrize("total", [3, 200, 5990, 7000])
def test_a_total_is_spent_exactly(reference, traffic, total):
    todo = leery.sample(reference, traffic.rows(traffic(6000).drop("label")), total=total, every=1000)
    assert len(todo) == todo["id"].n_unique() == min(total, 6000)
    assert (1 / todo["chance"]).sum() == pytest.approx(6000, rel=0.3 if total < 10 else 0.05)


@pytest.mark.parametrize("asked", [{}, {"rows": 5, "total": 5}, {"total": 0}, {"total": 2.5}])
def test_one_of_rows_and_total_is_needed(reference, asked):
    with pytest.raises(InputError, match="total"):
        leery.sample(reference, reference, **asked)


def test_most_go_to_the_period_at_risk_and_the_advised_number_settles_it(reference, traffic):
    log = unsure(traffic(6000), ID // 1000 == 4)
    rows = traffic.rows(log.drop("label"))
    before = leery.trend(reference, rows, every=1000).periods
    assert [period.state == "at_risk" for period in before] == [0, 0, 0, 0, 1, 0]
    total = labels_to_settle([period.judgement for period in before], len(reference))
    todo = leery.sample(reference, rows, total=total, every=1000)
    assert 30 <= total <= 500 and by_period(todo)[4] > total / 2
    assert by_period(leery.sample(reference, rows, total=600, every=1000)).all()  # the outputs may be blind
    after = leery.trend(reference, filled(rows, todo, log), every=1000).periods
    assert labels_to_settle([period.judgement for period in after], len(reference)) == 0
    assert by_period(leery.sample(reference, rows, total=50, every=1000, last=2))[:4].sum() == 0


def test_a_few_picks_do_not_displace_many_labels_without_chances(reference, traffic):
    log = traffic(6000).with_columns(label=pl.when((ID % 10 == 0) & (ID < 5000)).then("label"))
    picks = by_period(leery.sample(reference, traffic.rows(log), total=250, every=1000))
    assert picks.sum() == 250 and picks[5] > 0 and ((picks[:5] == 0) | (picks[:5] >= 100)).all()


def test_a_rare_class_in_doubt_gets_more_of_the_labels():
    rng = np.random.default_rng(0)
    probs = 1 / (1 + np.exp(5 - 2 * rng.normal(size=20_000)))
    truth = pl.DataFrame({"label": (rng.random(20_000) < probs) * 1})
    reference = leery.Predictions.from_probs(probs, truth["label"], threshold=0.2)
    log = leery.Predictions.from_probs(probs / 3, threshold=0.2)
    asked = {"every": 20_000, "metric": "recall"}
    assert leery.trend(reference, log, **asked).state == "at_risk"
    even, aimed = (leery.sample(reference, log, **asked, **{way: 2000}) for way in ("rows", "total"))
    estimator = Estimator.fit(reference, methods=False)
    evenly, by_aim = (estimator.assess([estimator.count(filled(log, todo, truth))])[0] for todo in (even, aimed))
    assert by_aim.class_rows[1] > 1.2 * evenly.class_rows[1]
    assert by_aim.class_recall[1] == pytest.approx((log.predicted == 1)[truth["label"] == 1].mean(), abs=0.07)


ROUNDS = {
    "a few, then many": [({"rows": 6, "every": 6000}, 6000), ({"rows": 200, "every": 6000}, 6000)],
    "many, then a few": [({"rows": 200, "every": 6000}, 6000), ({"rows": 2, "every": 6000}, 6000)],
    "the last period again": [({"rows": 50, "every": 2000}, 6000), ({"rows": 150, "every": 2000, "last": 1}, 6000)],
    "a log that has grown": [({"rows": 100, "every": 6000}, 4000), ({"rows": 200, "every": 6000}, 6000)],
    "budgets": [({"total": 60, "every": 2000}, 6000), ({"total": 240, "every": 2000}, 6000)],
}


@pytest.mark.parametrize("rounds", ROUNDS.values(), ids=ROUNDS)
def test_rounds_give_an_unbiased_figure_and_a_range_that_holds(reference, traffic, rounds):
    """The last third is much worse than the rest, so rows that count twice would show."""
    log = traffic.flipped(traffic(6000), ID >= 4000).drop("time", "x", "noise", "region")
    truth, estimator, spans = traffic.rows(log).correct.mean(), Estimator.fit(reference, methods=False), []
    for seed in range(24):
        rows = traffic.rows(log.drop("label"))
        for asked, so_far in rounds:
            rows = filled(rows, leery.sample(reference, rows[:so_far], seed=seed, **asked), log)
        spans.append(estimator.assess([estimator.count(rows)])[0].metrics["accuracy"].span)
    low, value, high = np.array(spans).T
    assert value.mean() == pytest.approx(truth, abs=0.015)
    assert np.mean((low <= truth) & (truth <= high)) >= 0.8
    assert (high - low).mean() < 0.115  # as from about 160 random labels


def test_once_every_row_has_a_label_the_chances_do_not_count(reference, traffic):
    log = traffic(300)
    rows = traffic.rows(log.drop("label"))
    for picks in (20, 300):
        rows = filled(rows, leery.sample(reference, rows, rows=picks, every=300), log)
    assert (Estimator.fit(reference, methods=False).weights(rows) == 1).all()


def test_a_users_own_strata_are_not_taken_for_rounds(reference, traffic):
    log = traffic(6000).with_columns(prob=pl.lit(0.99))
    rows, chance = traffic.rows(log.drop("label")), np.where(log["region"] == "west", 0.2, 0.02)
    picked = np.flatnonzero(np.random.default_rng(3).random(6000) < 1.1 * chance)
    rows = rows.with_labels(picked, log["label"][picked], chance[picked])
    weights = Estimator.fit(reference, methods=False).weights(rows)[picked] - 1
    assert weights / (1 / chance[picked] - 1) == pytest.approx(weights[0] / (1 / chance[picked[0]] - 1))
