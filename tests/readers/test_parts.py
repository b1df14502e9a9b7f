"""Reading only some of a source: the rows of some dates, the columns that are needed, or one part."""

import os
import pickle
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import leery
from leery import InputError, LeeryWarning, Predictions
from leery.readers import Reader, parts_of
from leery.readers.formats.table import Table

LIKE = Predictions.from_probs([0.9, 0.2])


def frame(start, stop):
    """A row an hour, from the start of 2026."""
    ids = np.arange(start, stop)
    time = np.datetime64("2026-01-01T00:00:00.000") + ids.astype("m8[h]")
    return pl.DataFrame({"id": ids, "ts": time, "prob": (ids * 37 % 101 + 0.5) / 102, "note": 'two\n"lines"'})


def ids_in(parts):
    return [id for part in parts for piece in Reader(like=LIKE).pieces(part) for id in piece.ids.tolist()]


@pytest.fixture
def loaded(monkeypatch):
    """The frames that were read."""
    frames, of = [], Table.of
    monkeypatch.setattr(Table, "of", lambda frame, **about: frames.append(frame) or of(frame, **about))
    return frames


@pytest.mark.parametrize("folder", ["dt=%Y-%m-%d", "date=%Y%m%d", "year=%Y/month=%m/day=%d"])
def test_partitions_far_from_the_dates_are_not_opened_and_their_day_is_the_time(folder, tmp_path):
    for day in range(9):
        (path := tmp_path / (date(2026, 1, 1) + timedelta(day)).strftime(folder) / "0.csv").parent.mkdir(parents=True)
        path.write_text(f"id,prob\n{day},0.3\n" if 1 < day < 7 else "PAR1")
    rows = leery.read(tmp_path, since="2026-01-04", until=date(2026, 1, 6))
    assert (rows.ids.tolist(), rows.time[0]) == ([3, 4], np.datetime64("2026-01-04"))


@pytest.mark.parametrize("zone", [None, "Pacific/Kiritimati", "Pacific/Pago_Pago"])
@settings(max_examples=6)
@given(since=st.integers(0, 400), hours=st.integers(1, 100))
def test_since_and_until_give_exactly_their_rows(zone, since, hours, tmp_path_factory):
    rows, folder = frame(0, 500), tmp_path_factory.mktemp("log")
    rows = rows.with_columns(pl.col("ts").dt.convert_time_zone(zone)) if zone else rows
    rows.with_columns(date=pl.col("ts").dt.date()).write_parquet(folder, partition_by="date")
    first, after = (datetime(2026, 1, 1) + timedelta(hours=at) for at in (since, since + hours))
    assert leery.read(folder, since=first, until=after).ids.tolist() == list(range(since, since + hours))


def test_other_days_and_spare_columns_are_not_loaded(tmp_path, loaded):
    for number in 0, 1:
        frame(1000 * number, 1000 * number + 1000).write_parquet(tmp_path / f"{number}.parquet", row_group_size=100)
    assert leery.read(tmp_path, since="2026-02-11", until="2026-02-13").ids.tolist() == list(range(984, 1032))
    assert sum(map(len, loaded)) < 200
    assert loaded[-1].columns == ["id", "ts", "prob"]


def test_a_column_that_only_a_later_file_has_is_read(tmp_path):
    frame(0, 5).write_parquet(tmp_path / "0.parquet")
    frame(5, 9).with_columns(outcome=1).write_parquet(tmp_path / "1.parquet")
    assert leery.read(tmp_path, like=LIKE, columns={"label": "outcome"}).labelled.sum() == 4


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (frame(0, 9).drop("ts"), {"since": "2026-01-01"}, "for a log with times"),
        (frame(0, 9), {"since": "last week"}, "since is 'last week'; write it like"),
        (frame(0, 9), {"until": "2025-01-01"}, "no rows between since and until"),
        (frame(0, 9), {"since": "2026-01-01", "labels": [1] * 9}, "cannot go by position"),
    ],
)
def test_dates_that_cannot_be_kept_to_are_refused(rows, options, message):
    with pytest.raises(InputError, match=message):
        leery.read(rows, **options)


def test_rows_without_a_time_are_left_out_with_a_warning():
    with pytest.warns(LeeryWarning, match="no readable time"):
        assert len(leery.read({"time": ["2026-01-02", None], "prob": [0.3, 0.6]}, since="2026-01-01")) == 1


def test_the_dates_are_about_the_log_and_not_the_reference(tmp_path):
    frame(0, 500).with_columns(label=pl.col("prob") > 0.4).write_parquet(reference := tmp_path / "reference.parquet")
    frame(500, 2000).write_csv(log := tmp_path / "log.csv")
    result = leery.trend(reference, log, since="2026-02-01", until="2026-03-01", every="1w")
    assert sum(period.rows for period in result.periods) == 28 * 24


@pytest.mark.filterwarnings("ignore:.*half written")
@pytest.mark.parametrize("name", ["log.csv", "log.jsonl"])
@settings(max_examples=8)
@given(size=st.integers(300, 12_000), mark=st.sampled_from([b"", b"\xef\xbb\xbf"]))
def test_a_growing_file_keeps_its_earlier_parts_and_each_whole_row_is_in_one(name, size, mark, tmp_path_factory):
    rows, log = frame(0, 300), tmp_path_factory.mktemp("log") / name
    text = mark + (rows.write_csv() if name == "log.csv" else rows.write_ndjson()).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("leery.readers.sources.stretches.STRETCH_BYTES", 2000)
        log.write_bytes(text[:size])
        before = parts_of(log)
        assert ids_in(before) == list(
            range(
                text[:size].count(b'"""\n' if name == "log.csv" else b"}\n")
                + (name != "log.csv" and text[:size].endswith(b"}"))
            )
        )
        log.write_bytes(text)
        after = pickle.loads(pickle.dumps(parts_of(log)))
        assert (ids_in(after), after[: len(before) - 1]) == (list(range(300)), before[:-1])
        log.write_bytes(text.replace(b"2026-01-09", b"2026-01-08", 1))
        assert len(set(parts_of(log)) - set(after)) == 1


def test_a_last_line_without_its_end_waits_only_while_the_file_is_fresh(tmp_path):
    (log := tmp_path / "log.csv").write_text("id,prob\n0,0.3\n1,0.6")
    with pytest.warns(LeeryWarning, match="half written"):
        assert ids_in(fresh := parts_of(log)) == [0]
    os.utime(log, (0, 0))
    assert (ids_in(old := parts_of(log)), old[0].stamp == fresh[0].stamp) == ([0, 1], False)


def test_a_partitions_year_is_no_label_and_a_lock_is_no_log(tmp_path):
    (folder := tmp_path / "y=2026" / "m=01" / "d=31").mkdir(parents=True)
    pl.DataFrame({"prob": [0.2, 0.9]}).write_parquet(folder / "0.parquet")
    (folder / "~$0.csv").write_bytes(b"\x05Excel's lock")
    rows = leery.read(tmp_path)
    assert (rows.labels, str(rows.time[0])[:10]) == (None, "2026-01-31")


@pytest.mark.parametrize("name", ["log.csv", "log.parquet", "lake"])
def test_labels_match_only_rows_within_the_dates_however_many_others_are_read(tmp_path, name):
    rows, span = frame(0, 240), {"since": "2026-01-04", "until": "2026-01-06T12:00"}
    rows.write_csv(tmp_path / "log.csv"), rows.write_parquet(tmp_path / "log.parquet")
    rows.with_columns(day=pl.col("ts").dt.date()).write_parquet(tmp_path / "lake", partition_by="day")
    labels = rows.select("id", label=pl.col("id") % 2)
    counts = leery.read(tmp_path / name, labels=labels, **span).label_counts
    assert (counts.given, counts.matched, counts.unmatched) == (240, 60, 180)
    with pytest.warns(LeeryWarning, match="none of the 72 labels is for a row between"):
        assert not leery.read(tmp_path / name, labels=labels[:72], **span).labelled.any()
