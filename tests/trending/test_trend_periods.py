"""How a log is cut into periods."""

import logging
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import leery
from leery import InputError, LeeryWarning


def same(one, other):
    """Equal JSON, but for rounding."""
    if isinstance(one, dict):
        return one.keys() == other.keys() and all(same(one[key], other[key]) for key in one)
    if isinstance(one, list):
        return len(one) == len(other) and all(map(same, one, other))
    return one == pytest.approx(other, abs=1e-6)


def test_rows_leave_a_short_last_period(reference, traffic):
    result = leery.trend(reference, traffic.rows(traffic(2503).drop("time")), every=1000)
    assert [(p.start_row, p.rows, p.start, p.end) for p in result.periods] == [
        (0, 1000, None, None),
        (1000, 1000, None, None),
        (2000, 503, None, None),
    ]


def test_a_gap_is_empty_periods_and_a_stub_is_judged_with_its_neighbour(reference, traffic, check_schema):
    log = traffic(4003).filter(~pl.col("id").is_between(1000, 2999))
    result = leery.trend(reference, traffic.rows(log), every="1d")
    assert [(p.name, p.start_row, p.rows, p.state) for p in result.periods] == [
        ("2024-01-01", 0, 1000, "steady"),
        ("2024-01-02", 1000, 0, "unknown"),
        ("2024-01-03", 1000, 0, "unknown"),
        ("2024-01-04", 1000, 1000, "steady"),
        ("2024-01-05", 2000, 3, "steady"),
    ]
    assert result.periods[-1].judgement.rows == 1003
    assert result.state == "steady"
    record = result.to_dict()
    check_schema(record, "trend")
    empty = record["periods"][1]
    assert (empty["start"], empty["end"]) == ("2024-01-02T00:00:00Z", "2024-01-03T00:00:00Z")
    assert empty["metrics"]["accuracy"]["value"] is None


def test_a_stray_date_makes_one_long_gap(reference, traffic):
    log = traffic(1000).with_columns(time=pl.when(pl.col("id") == 5).then(datetime(1970, 1, 1)).otherwise("time"))
    periods = leery.trend(reference, traffic.rows(log), every="1d").periods
    assert [period.rows for period in periods] == [1, 0, 999]
    assert (periods[1].start, periods[1].end) == (periods[0].end, periods[2].start)


@pytest.mark.parametrize("every", ["1d", 700, "batch", None])
def test_neither_order_nor_pieces_change_anything(reference, traffic, every):
    log = traffic.flipped(traffic(3000), pl.col("id") > 2000).with_columns(batch=pl.col("id") // 1000)
    whole = leery.trend(reference, traffic.rows(log), every=every, by="region").to_dict()
    pieces = [traffic.rows(piece) for piece in log.sample(fraction=1, shuffle=True, seed=0).iter_slices(1100)]
    assert same(leery.trend(reference, pieces, every=every, by="region").to_dict(), whole)
    once = (traffic.rows(piece) for piece in log.iter_slices(1100))
    assert same(leery.trend(reference, once, every=every, by="region").to_dict(), whole)


def test_pieces_that_come_once_and_out_of_order_are_not_passed_off_as_sorted(reference, traffic):
    pieces = iter([traffic.rows(traffic(2000).reverse())])
    with pytest.warns(LeeryWarning, match="not in order of time"):
        leery.trend(reference, pieces, every=1000)


@pytest.mark.parametrize(("first", "hours"), [(datetime(2024, 3, 9, 5), 23), (datetime(2024, 11, 2, 4), 25)])
def test_days_follow_the_zone_through_a_change_of_the_clocks(reference, traffic, first, hours):
    log = traffic((48 + hours) * 10, minutes=6).with_columns(pl.col("time") + (first - datetime(2024, 1, 1)))
    days = leery.trend(reference, traffic.rows(log), every="1d", zone="America/New_York").periods
    assert [period.rows for period in days] == [240, 10 * hours, 240]
    assert days[0].start == first.replace(tzinfo=UTC)
    assert days[1].end.timestamp() - days[1].start.timestamp() == hours * 3600
    by_hour = leery.trend(reference, traffic.rows(log), every="1h", zone="America/New_York").periods
    assert all(period.rows == (period.end.timestamp() - period.start.timestamp()) / 360 > 0 for period in by_hour)


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Tokyo"])
def test_a_date_is_the_same_day_in_every_zone(reference, traffic, zone):
    log = traffic.rows(traffic(2000).cast({"time": pl.Date}))
    result = leery.trend(reference, log, every="1d", zone=zone)
    assert [(p.name, p.rows) for p in result.periods] == [("2024-01-01", 1000), ("2024-01-02", 1000)]
    assert result.start == result.periods[0].start
    assert leery.sample(reference, log.without_labels(), rows=1, every="1d", zone=zone)["period"][0] == "2024-01-01"


def test_weeks_start_on_monday_and_months_on_the_first(reference, traffic):
    log = traffic.rows(traffic(1400, minutes=60).with_columns(pl.col("time") + timedelta(days=2)))
    assert leery.trend(reference, log, every="1w").periods[1].name == "2024-01-08"
    months = leery.trend(reference, log, every="1mo").periods
    assert [(p.name, p.rows) for p in months] == [("2024-01", 29 * 24), ("2024-02", 29 * 24), ("2024-03", 8)]


@pytest.mark.parametrize(
    ("values", "oldest_first"),
    [
        ([10, 9, -1], ["-1", "9", "10"]),
        ([2.5, 10.0, 2.25], ["2.25", "2.5", "10"]),
        (["week 10", "week 9", "week 11"], ["week 9", "week 10", "week 11"]),
        (["2024-01-02", "2023-12-31", "2024-01-01"], ["2023-12-31", "2024-01-01", "2024-01-02"]),
        (["Jan", "Feb", "Mar"], ["Jan", "Feb", "Mar"]),
        (["Dec 2023", "Feb 2024", "Jan 2025"], ["Dec 2023", "Feb 2024", "Jan 2025"]),
        (["Jan 30", "Jan 31", "Feb 1"], ["Jan 30", "Jan 31", "Feb 1"]),
        (["31/01/2024", "01/02/2024", "02/02/2024"], ["31/01/2024", "01/02/2024", "02/02/2024"]),
    ],
)
def test_the_order_of_a_columns_values(reference, traffic, values, oldest_first):
    log = traffic(300).drop("time").with_columns(batch=np.repeat(values, 100))
    assert [period.name for period in leery.trend(reference, traffic.rows(log), every="batch").periods] == oldest_first


def test_times_order_a_columns_values(reference, traffic):
    log = traffic(300).with_columns(week=np.repeat([52, 1, 2], 100))
    assert [period.name for period in leery.trend(reference, traffic.rows(log), every="week").periods] == [
        "52",
        "1",
        "2",
    ]


def test_rows_without_a_time_are_counted_aloud(reference, traffic):
    log = traffic(1000).with_columns(time=pl.when(pl.col("id") >= 10).then("time"))
    with pytest.warns(LeeryWarning, match="10 rows have no time"):
        result = leery.trend(reference, traffic.rows(log), every="1d")
    assert (result.left_out, result.periods[0].rows) == (10, 990)


@pytest.mark.parametrize(("minutes", "every"), [(2, "1d"), (20, "1w"), (0.1, "1h"), (None, 500)])
def test_leery_chooses_a_few_dozen_periods_and_says_so(reference, traffic, caplog, minutes, every):
    log = traffic(20_000, minutes=minutes or 1).select("prob", *["time"] * bool(minutes))
    with caplog.at_level(logging.INFO, "leery"):
        result = leery.trend(reference.with_columns(features=None), traffic.rows(log))
    assert result.every == every
    assert 24 <= len(result.periods) <= 60
    assert str(every) in caplog.text


@pytest.mark.filterwarnings("ignore:the reference has no column")
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"every": 0}, "from 1 up"),
        ({"every": "-5"}, "from 1 up"),
        ({"every": 2.5}, "from 1 up"),
        ({"every": "weekly"}, "no span such as"),
        ({"every": "1d"}, "no row of the log has a time"),
        ({"zone": "Mars/Olympus"}, "time zone"),
        ({"by": "country"}, "which the log lacks"),
        ({"ignore": "country"}, "no feature"),
        ({"metric": "auc"}, "roc_auc"),
        ({"margin": -1}, "margin"),
    ],
)
def test_bad_options_name_the_cause(reference, traffic, options, words):
    with pytest.raises(InputError, match=words):
        leery.trend(reference, traffic.rows(traffic(300).drop("time")), **options)


def test_a_log_must_have_rows(reference):
    with pytest.raises(InputError, match="no rows"):
        leery.trend(reference, [], every=100)


@pytest.mark.parametrize("every", [700, None])
def test_rows_that_come_twice_count_once(reference, traffic, every):
    log = traffic(3000).reverse()
    once = leery.trend(reference, traffic.rows(log), every=every)
    twice = leery.trend(reference, [traffic.rows(log[:2000]), traffic.rows(log[1000:])], every=every)
    assert same(twice.to_dict()["periods"], once.to_dict()["periods"])
    assert twice.repeated_rows == 1000


def test_frames_and_paths_give_what_predictions_do(traffic, tmp_path):
    reference, log = traffic(2000, seed=1), traffic(2000).with_columns(pl.col("noise") + 2000)
    expected = leery.trend(traffic.rows(reference), traffic.rows(log), every=1000, by="region").to_dict()
    assert expected["periods"][0]["features"][0]["name"] == "noise"
    log, labels = log.drop("label"), log.select("id", "label")
    todo = leery.sample(traffic.rows(reference), traffic.rows(log), rows=10)
    paths = tmp_path / "reference.parquet", str(tmp_path / "log.parquet")
    reference.write_parquet(paths[0])
    log.write_parquet(paths[1])
    for sources in ((reference, log), (reference.to_pandas(), log.to_pandas()), paths):
        assert same(leery.trend(*sources, labels=labels, every=1000, by="region").to_dict(), expected)
        assert leery.sample(*sources, rows=10).equals(todo)


@pytest.mark.parametrize("times", [True, False])
def test_periods_are_longer_where_labels_are_few_but_not_if_those_lie_together(reference, traffic, times):
    log = traffic(20_000, minutes=2).select("id", "prob", "label", *["time"] * times)

    def periods(where):
        labels = log.filter(where).select("id", "label")
        return leery.trend(reference.with_columns(features=None), log.drop("label"), labels=labels).periods

    assert min(period.labelled_rows for period in periods(pl.col("id") % 60 == 0)[1:-1]) >= 30
    assert len(periods(pl.col("id") >= 19_700)) >= 28
