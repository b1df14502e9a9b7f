"""Logs as production leaves them: which column is the time, how it is written, and the features beside the scores."""

import io
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

import leery
from leery import InputError, LeeryWarning
from leery.inputs import open_log
from leery.options import Reading
from leery.readers import spare_columns
from leery.readers.formats.stream import Pace

MOMENT = datetime(2026, 3, 10, 21, 30)
LATENCY = np.random.default_rng(0).uniform(5, 50, 40).round(1).tolist()


def read_csv(text, **options):
    return leery.read(io.StringIO(text), **options)


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
@pytest.mark.parametrize(
    "columns",
    [
        {"time": 26.7, "timestamp": "2026-03-10T21:30:00"},
        {"time": "26 ms", "ts": 1773178200000},
        {"time": 27, "logged_at": MOMENT},
        {"timestamp": 1400, "requestTime": "10 Mar 2026 21:30"},
        {"date": "2026-03-10", "time": "21:30:00"},
        {"date": MOMENT.date(), "time": MOMENT.time()},
        {"Date": "10.03.2026", "Time": "9:30 PM"},
        {"date": "2026-03-10", "timestamp": MOMENT},
    ],
)
def test_the_time_is_the_column_that_holds_dates(columns):
    assert leery.read(pl.DataFrame([columns | {"prob": 0.9}])).time.tolist() == [MOMENT]


def test_durations_are_no_times_unless_the_user_says_so():
    table = {"prob": [0.3] * 40, "time": LATENCY}
    with pytest.warns(LeeryWarning, match="look like durations"):
        assert leery.read(table).time is None
    assert leery.read(table, columns={"time": "time"}).time is not None
    assert leery.read(table | {"time": sorted(LATENCY)}).time is not None


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
@pytest.mark.parametrize(
    ("time_format", "values"),
    [
        ("%Y-%m-%dT%H:%M:%S%z", ["2026-03-10T21:30:00Z", "2026-03-10T21:30:00+01:00", "2026-03-10T21:30:00-0530"]),
        ("%d/%m/%Y %I %p", ["10/03/2026 09 PM", "10/03/2026 12 AM", "10/03/2026 9 am"]),
        ("%m/%d/%y %I:%M %p", ["03/10/26 12:05 AM", "3/10/26 9:30 pm"]),
        ("%Y-%m-%d %H:%M:%S,%f", ["2026-03-10 21:30:00,000", "2026-03-10 21:30:00,25"]),
        ("%Y-%m-%d %H:%M:%S.%f", ["2026-03-10 21:30:00.5", "2026-03-10 21:30:00.000250"]),
        ("%d/%b/%Y:%H:%M:%S %z", ["10/Mar/2026:21:30:00 +0100"]),
        ("%Y-%m", ["2026-03"]),
        ("%Y.%j %Z", ["2026.069 UTC"]),
    ],
)
def test_a_time_format_means_what_it_means_to_strptime(time_format, values):
    moments = [datetime.strptime(value, time_format) for value in values]
    expected = [each.astimezone(UTC).replace(tzinfo=None) if each.tzinfo else each for each in moments]
    assert leery.read({"prob": [0.9] * len(values), "time": values}, time_format=time_format).time.tolist() == expected


@pytest.mark.parametrize("time_format", ["%Y-%Q", "%Y %Y", "%"])
def test_a_format_that_strptime_refuses_is_refused(time_format):
    with pytest.raises(InputError, match="mend --time-format"):
        leery.read({"prob": [0.9], "time": ["2026-03"]}, time_format=time_format)


@pytest.mark.parametrize("value", ["2026-02-30", "2026-03-10 25:00", "2026-03-10 21:30 EST", "10 Foo 2026"])
def test_an_impossible_time_is_left_out(value):
    with pytest.warns(LeeryWarning, match="unreadable"):
        assert leery.read({"prob": [0.9], "time": [value]}).time is None


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_features_take_the_references_spelling(form, tmp_path, monkeypatch):
    monkeypatch.setattr("leery.readers.reading.WHOLE", Pace(100, live=False))
    like, log = read_csv("prob,age,zip_code\n0.9,40,007\n", features=True), tmp_path / "log"
    getattr(pl.DataFrame({"PROB": 0.9, "AGE": range(50), "Zip Code": 120, "Plan": "a"}), f"write_{form}")(log)
    assert spare_columns(log, like=like) == ["age", "zip_code", "Plan"]
    assert leery.read(log, like=like, features=True).features.rows() == [(age, "120", "a") for age in range(50)]


@pytest.mark.parametrize(
    ("prob", "amounts"),
    [
        ("0.936", ["3,499", "12.5", "1,000,000.25"]),
        ("0,936", ["3.499", "12,500", "1.000.000,25"]),
        ("0,936", ["3\u00a0499", "12,5", "1 000 000,25"]),
        ("0.936", ["3'499", "12.500", "1'000'000.25"]),
    ],
)
def test_the_files_fractions_show_which_mark_stands_between_thousands(prob, amounts):
    rows = read_csv("prob;amount\n" + "".join(f"{prob};{amount}\n" for amount in amounts), features=True)
    assert rows.features["amount"].to_list() == [3499, 12.5, 1000000.25]


@pytest.mark.parametrize(
    ("first", "later", "expected"),
    [
        ("1", "inf", [np.inf, None]),
        ("1", "large", ["large", None]),
        ("true", "0.0", [False, None]),
        ("true", "2", ["2", None]),
    ],
)
def test_a_value_of_another_type_is_not_taken_for_a_missing_one(first, later, expected):
    reader = leery.readers.Reader(features=True)
    list(reader.pieces(io.StringIO(f"prob,size\n0.9,{first}\n")))
    (piece,) = reader.pieces(io.StringIO(f"prob,size\n0.9,{later}\n0.9,NA\n"))
    assert piece.features["size"].to_list() == expected


@pytest.mark.parametrize("line", ["{},0.9\n", '{{"id": "{}", "prob": 0.9}}\n'])
def test_ids_keep_their_zeros_however_the_file_is_cut(line, monkeypatch):
    monkeypatch.setattr("leery.readers.reading.WHOLE", Pace(8, live=False))
    text = "id,prob\n" * ("id" not in line) + "".join(map(line.format, ["7", "8", "007", "+7"]))
    assert read_csv(text).ids.tolist() == ["7", "8", "007", "+7"]


def test_features_that_look_the_same_are_the_same():
    like = read_csv("prob,r\u00e9gion\n0.9,S\u00e3o Paulo\n", features=True)
    assert read_csv("prob,re\u0301gion\n0.9,Sa\u0303o Paulo\n", like=like, features=True).features.equals(like.features)


def test_a_log_is_skimmed_with_or_without_its_labels(tmp_path):
    (tmp_path / "log.csv").write_text("id,prob\n1,0.9\n2,0.2\n")
    (labels := tmp_path / "labels.csv").write_text("id,label\n2,1\n")
    like = leery.Predictions.from_probs([0.9])
    log = open_log(tmp_path / "log.csv", Reading(labels=labels), like=like)
    assert [rows.labels for rows in log.skim()] == [None]
    assert [rows.labels.tolist() for rows in log.skim(labels=True)] == [[None, 1]]
    piped = open_log(tmp_path / "log.csv", Reading(labels=io.StringIO(labels.read_text())), like=like)
    assert [rows.labels for rows in piped.skim(labels=True)] == [None]
    assert [rows.labels.tolist() for rows in piped] == [[None, 1]]
