import numpy as np
import polars as pl
import pytest

import leery
from leery.predictions.ordering import is_a_clock, order_of


def rows(seed, start, amount=0.0, count=2000):
    rng = np.random.default_rng(seed)
    prob = rng.beta(0.5, 0.5, count)
    seconds = 1_700_000_000 + 60 * start + rng.exponential(60, count).cumsum()
    features = {"amount": rng.normal(amount, size=count), "serial": start + np.arange(count), "booked": seconds}
    return leery.Predictions.from_probs(prob, rng.random(count) < prob, features=features | {"year": [start] * count})


def test_counters_and_years_are_clocks_and_measurements_are_not():
    reference = rows(0, 0)
    clocks = [column.name for column in reference.features if is_a_clock(column, order_of(reference))]
    assert clocks == ["serial", "booked", "year"]
    assert not is_a_clock(pl.Series("text", ["a", "b"]), np.arange(2))


def test_a_guard_does_not_find_later_rows_unfamiliar_for_being_later():
    guard = leery.Guard(rows(0, 0))
    assert guard.features == ["amount"]
    assert guard.check(rows(1, 50_000)).accepted.mean() == pytest.approx(0.95, abs=0.02)
    assert guard.check(rows(1, 50_000, amount=10)).accepted.mean() < 0.05


@pytest.mark.parametrize("sign", [1, -1])
def test_a_reference_that_is_sorted_by_a_feature_still_shows_it_move(sign):
    reference, log = (each.with_columns(features=each.features[["amount"]]) for each in (rows(0, 0), rows(1, 0, 1.0)))
    reference = reference[np.argsort(sign * reference.features["amount"].to_numpy())]
    assert not order_of(reference).any()
    assert {period.state for period in leery.trend(reference, log, every=500).periods} == {"changed"}
