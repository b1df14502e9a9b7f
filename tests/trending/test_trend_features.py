"""Which features moved, and what is said of them."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm

import leery
from leery.explaining.movements import Movements

RNG = np.random.default_rng


def moved(reference, period):
    """Each column's movement in one period, the largest first."""
    movements = Movements(pl.DataFrame(reference))
    frame = pl.DataFrame(period)
    movements.add(frame, np.zeros(len(frame), dtype=int))
    return movements.ranked()[0]


def one(reference, period):
    (movement,) = moved({"f": reference}, {"f": period})
    return movement


def test_the_distance_of_a_shifted_normal_is_its_total_variation():
    found = one(RNG(0).normal(size=50_000), RNG(1).normal(1, size=50_000))
    assert found.distance == pytest.approx(2 * norm.cdf(0.5) - 1, abs=0.01)
    assert (found.statistic, found.reference, found.value) == ("mean", *(pytest.approx(m, abs=0.02) for m in (0, 1)))


def test_rank_goes_by_size_and_not_by_units():
    def frame(rng, shifts):
        scales = {"cents": 1e6, "metres": 1, "tiny": 1e-6}
        return {
            name: scale * rng.normal(shift, size=4000)
            for (name, scale), shift in zip(scales.items(), shifts, strict=True)
        }

    ranked = moved(frame(RNG(0), (0, 0, 0)), frame(RNG(1), (0, 0.5, 2)))
    assert [(each.name, each.moved) for each in ranked] == [("tiny", True), ("metres", True), ("cents", False)]


def test_a_feature_that_wanders_in_the_reference_needs_a_larger_change():
    rng = RNG(0)
    weather = np.repeat(rng.normal(size=20), 1000) + rng.normal(0, 0.3, size=20_000)
    reference = {"weather": weather, "stable": rng.normal(size=20_000)}
    stable, wandering = moved(reference, {"weather": rng.normal(0.8, 0.3, 1000), "stable": rng.normal(0.5, size=1000)})
    assert (stable.name, stable.moved, wandering.moved) == ("stable", True, False)
    assert wandering.distance > 2 * stable.distance


def test_many_rows_do_not_make_a_trifle_count():
    assert not one(RNG(0).normal(size=200_000), RNG(1).normal(0.05, size=200_000)).moved


@pytest.mark.parametrize(("reference_rows", "rows"), [(300, 40), (500, 250), (5000, 50), (5000, 400)])
def test_features_that_did_not_move_are_seldom_said_to(reference_rows, rows):
    def frame(rng, size):
        numbers = {f"x{n}": rng.normal(size=size) for n in range(5)} | {"count": rng.poisson(2, size)}
        kinds = {f"k{n}": rng.integers(n, size=size).astype(str) for n in (2, 10, 60, 2000)}
        return pl.DataFrame(numbers | kinds).with_columns(x0=pl.when(rng.random(size) > 0.3).then("x0"))

    movements = Movements(frame(RNG(0), reference_rows))
    movements.add(frame(RNG(1), 50 * rows), np.repeat(np.arange(50), rows))
    assert sum(each.moved for period in movements.ranked().values() for each in period) <= 2  # of 500


NORMAL = RNG(0).normal(10, 1, 3000)
RAIN = np.where(RNG(0).random(3000) < 0.93, 0, RNG(1).random(3000))
AIRPORTS = ["JFK", "EWR"] * 1500
USERS = RNG(0).integers(5000, size=3000).astype(str)


@pytest.mark.parametrize(
    ("reference", "period", "detail"),
    [
        (NORMAL, NORMAL + 1, "mean rose from 9.97 to 11"),
        (NORMAL, NORMAL * 1000, "100% out of range"),
        (NORMAL, 10 + 3 * (NORMAL - 10), "standard deviation rose"),
        (NORMAL, np.zeros(1000), "stuck at 0"),
        (NORMAL, np.where(np.arange(3000) % 5, NORMAL, np.nan), "missing in 20% of rows, and in none"),
        (NORMAL, [None] * 500, "missing in 100% of rows"),
        (NORMAL, [*NORMAL[:375].astype(str), *["timeout"] * 125], "text such as 'timeout' in 25% of rows, and in none"),
        (NORMAL, np.where(np.arange(3000) % 5, NORMAL, np.inf), "infinite in 20% of rows, and in none"),
        (NORMAL, [*NORMAL[:400].astype(str), *["", None] * 50], "missing in 20% of rows"),
        ([*NORMAL.astype(str), "timeout"], NORMAL + 1, "mean rose from 9.97 to 11"),
        (np.full(3000, np.nan), NORMAL, "missing in 0% of rows, against 100%"),
        (np.ones(3000), np.full(500, 2), "was always 1, and differs in 100% of rows"),
        (RAIN, RNG(2).random(1000) * 0.5, "mean rose"),
        (AIRPORTS, ["JFK"] * 900 + ["EWR"] * 100, "'JFK' in 90% of rows, against 50%"),
        (AIRPORTS, ["jfk", "EWR"] * 500, "'jfk' in 50% of rows, and in none of the reference's"),
        (AIRPORTS, ["JFK", "EWR", "", None] * 250, "missing in 50% of rows"),
        ([True, False] * 1500, [True] * 500, "'true' in 100% of rows, against 50%"),
        (USERS, [*USERS[:500], *["bot"] * 500], "'bot' in 50% of rows"),
    ],
)
def test_what_is_said_of_a_movement(reference, period, detail):
    found = one(reference, period)
    assert found.moved
    assert detail in found.detail


def test_the_type_that_a_file_gave_a_column_is_no_movement():
    prices = RNG(0).choice([0.1, 0.7, 19.99], 3000)
    assert one(prices.astype(np.float32), prices).distance == 0
    assert one(pl.Series(["1", "2"] * 500, dtype=pl.Categorical), [1.0, 2.0] * 500).distance == 0


def test_commas_between_thousands_are_no_movement():
    amounts = RNG(0).integers(500, 2_000_000, 3000)
    written = [f"{amount:,}" for amount in amounts]
    assert one(amounts, written).distance == one(written, amounts).distance == 0


@pytest.mark.parametrize("theirs", [pl.Boolean, pl.Int64])
@pytest.mark.parametrize("spelling", [(False, True), (0, 1), (0.0, 1.0), ("False", "TRUE"), ("0.0", "1.0")])
def test_true_and_1_are_the_same_value(traffic, theirs, spelling):
    frame = traffic(600).with_columns(member=pl.col("id") % 3 == 0)
    log = frame.with_columns(member=pl.Series(spelling).gather(frame["member"].cast(int)))
    (period,) = leery.trend(
        traffic.rows(frame.cast({"member": theirs})), traffic.rows(log), every=600, by="member"
    ).periods
    assert {each.name: each.distance for each in period.features}["member"] == 0
    assert [each.reference_rows for each in period.segments] == [400, 200]


@pytest.mark.parametrize("times", ["none", "dates", "exact"])
@pytest.mark.parametrize("key", ["label", "prob", (pl.col("prob") - 0.5).abs()], ids=["label", "prob", "confidence"])
def test_a_sorted_reference_gives_what_a_shuffled_one_does(traffic, key, times):
    frame = traffic(4000, seed=1)
    frame = {"none": frame.drop("time"), "dates": frame.cast({"time": pl.Date}), "exact": frame}[times]
    log = traffic(9000).filter((pl.col("id") < 1000) | (pl.col("x") > 0))

    def found(reference):
        periods = leery.trend(traffic.rows(reference), traffic.rows(log), every=1000, metric="accuracy").periods
        return [(p.state, {each.name: pytest.approx(each.size) for each in p.features + p.outputs}) for p in periods]

    shuffled = found(frame.sample(fraction=1, shuffle=True, seed=0))
    assert found(frame.sort(key)) == shuffled
    assert [state for state, _ in shuffled[:2]] == ["steady", "changed"]


def test_a_log_that_shares_no_feature_with_the_reference(reference, traffic):
    with pytest.warns(leery.LeeryWarning, match="lacks the reference's features"):
        result = leery.trend(reference, traffic.rows(traffic(500).select("prob", device=pl.lit("ios"))), every=500)
    assert result.periods[0].features == ()


def test_unique_ids_do_not_move_and_counters_and_dates_are_left_out():
    def frame(start):
        rows = np.arange(start, start + 3000)
        return {
            "counter": rows,
            "request": np.char.add("r", rows.astype(str)),
            "Year": rows // 3000,
            "day": rows.astype("M8[D]"),
        }

    assert [(each.name, each.moved) for each in moved(frame(0), frame(3000))] == [("request", False)]


def test_a_column_that_vanishes_from_the_log_is_missing():
    movements = Movements(pl.DataFrame({"x": NORMAL}))
    movements.add(pl.DataFrame({"x": NORMAL}), np.zeros(3000, dtype=int))
    movements.add(None, np.ones(3000, dtype=int))
    assert [(each.statistic, each.value) for (each,) in movements.ranked().values()] == [
        ("share missing", 0),
        ("share missing", 1),
    ]


def test_one_outage_does_not_hide_a_lasting_shift(reference, traffic):
    noise = pl.when(pl.col("id") < 3000).then(pl.col("noise") + 600)
    result = leery.trend(reference, traffic.rows(traffic(4000).with_columns(noise=noise)), every=1000)
    moved = [period.features[0] for period in result.periods]
    assert {(each.name, each.moved, each.statistic) for each in moved} == {("noise", True, "mean")}
    assert moved[-1].detail.startswith("missing in 100%")
