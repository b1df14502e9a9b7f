"""What the first rows settle holds for all the rest: later pieces, later requests, and later runs."""

import gzip
import io
import json
import warnings
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import leery
from leery import InputError, LeeryWarning, Predictions
from leery.readers import Reader, Schema, limits, read_pieces
from leery.readers.formats.stream import Pace
from tests.readers.bodies import read_body

FIXTURES = Path(__file__).parents[1] / "fixtures"
THREE = Predictions.from_logits([[2.0, -1.0, 0.0]], classes=["a", "b", "c"])
STRICT = Predictions.from_probs([0.9, 0.3], threshold=0.8)
LOG = b"id,time,size,logit_b,logit_a,logit_c,label\n7,13/02/2026,1.5,0,3,1,a\n"


def joined(reader, data):
    return Predictions.concat(list(reader.pieces(io.BytesIO(data))))


def kept(reader):
    return Schema.from_dict(json.loads(json.dumps(reader.schema.to_dict())))


def test_a_schema_survives_json_and_its_first_version_opens():
    reader = Reader(like=THREE, features=True)
    joined(reader, LOG)
    assert kept(reader) == reader.schema == Schema.from_dict(json.loads((FIXTURES / "schema-1.json").read_text()))
    with pytest.raises(InputError, match="upgrade leery"):
        Schema.from_dict(reader.schema.to_dict() | {"format": 99})
    with pytest.raises(InputError, match="damaged"):
        Schema.from_dict({"format": 1})


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
@pytest.mark.parametrize("name", ["probability", "score"])
def test_one_row_is_read_as_its_batch_is(name):
    batch = [{"prediction": int(p >= 0.8), name: p} for p in (0.7, 0.95, 0.55, 0.1, 0.79)]
    expected = [0.3, 0.95, 0.45, 0.9, 0.21]
    assert read_body(batch, like=STRICT).confidence == pytest.approx(expected)
    assert [read_body(row, like=STRICT).confidence[0] for row in batch] == pytest.approx(expected)


def test_rows_that_fit_two_readings_settle_neither():
    reader = Reader(like=STRICT)
    reader.body({"prediction": 1, "probability": 0.9})
    assert reader.schema is None
    reader.body({"prediction": 0, "probability": 0.95})  # so it is the winner's
    again = Reader(like=STRICT, schema=kept(reader))
    assert again.body({"prediction": 0, "probability": 0.7}).confidence.tolist() == [0.7]


def test_a_request_in_another_layout_is_read_by_itself():
    reader = Reader(like=THREE)
    reader.body({"logits": [[1, 2, 3]], "classes": ["c", "b", "a"]})
    first = reader.schema
    for body, winner in [
        ({"logits": [[1, 2, 3]]}, "c"),
        ({"logits": [{"a": 1, "b": 5, "c": 2}]}, "b"),
        ({"predicted": "b", "confidence": 0.9}, "b"),
        ({"logits": [[1, 2, 3]], "classes": ["c", "b", "a"]}, "a"),
    ]:
        assert (reader.body(body).predicted.tolist(), reader.schema) == ([winner], first)


def test_a_request_with_one_class_more_is_not_read_by_the_kept_schema():
    reader = Reader(like=THREE)
    reader.body(row := {"logit_a": 1, "logit_b": 2, "logit_c": 3})
    with pytest.raises(InputError, match="'d' only here"):
        reader.body(row | {"logit_d": 9})


def test_a_grown_log_keeps_its_earlier_times():
    log, reader = b"time,prob\n01/02/2026,0.9\n", Reader()
    with pytest.warns(LeeryWarning, match="two dates"):
        assert joined(reader, log).time is None
        grown = joined(Reader(schema=kept(reader)), log + b"13/02/2026,0.8\n")
    assert grown.time.tolist() == [None, datetime(2026, 2, 13)]


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
def test_a_whole_file_may_show_the_order_of_its_dates_late(monkeypatch):
    monkeypatch.setattr("leery.readers.reading.WHOLE", Pace(30, live=False))
    rows = leery.read(io.StringIO("time,prob\n" + "01/02/2026,0.9\n" * 9 + "13/02/2026,0.8\n"))
    assert rows.time[0] == np.datetime64("2026-02-01")


@pytest.mark.parametrize("value", [20260131, 20260131.0, "20260131", "20260131.0", 20260131000000])
@pytest.mark.parametrize("other", [20260201, 1769938200, "2026-02-01", None])
def test_one_value_is_one_time_whatever_is_beside_it(value, other):
    assert leery.read({"prob": [0.9, 0.2], "time": [other, value]}).time[1] == np.datetime64("2026-01-31")


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
@pytest.mark.parametrize(
    ("time_format", "value"),
    [
        ("%a, %d %b %Y %H:%M:%S UTC", "Sat, 31 Jan 2026 09:30:00 UTC"),
        ("%A %d/%m/%Y %H:%M GMT", "Saturday 31/01/2026 09:30 GMT"),
        ("%Y%d%m%H%M", 202631010930.0),
        ("%s", 1769851800),
        ("%d.%m.%Y %H:%M %z", "31.01.2026 04:30 -0500"),
        ("%Y-%m-%d %H:%M:%S.%f", "2026-01-31 09:30:00.000000"),
        (None, "2026-01-31 04:00-05:30"),
    ],
)
def test_a_format_is_used_as_given(time_format, value):
    rows = leery.read({"prob": [0.9], "time": [value]}, time_format=time_format)
    assert rows.time.tolist() == [datetime(2026, 1, 31, 9, 30)]


def test_a_format_may_stop_at_the_hour():
    rows = leery.read({"prob": [0.9], "time": ["2026-01-31 09"]}, time_format="%Y-%m-%d %H")
    assert rows.time.tolist() == [datetime(2026, 1, 31, 9)]


@pytest.mark.parametrize("width", [1, 3])
def test_the_references_logits_stay_logits(width):
    rng = np.random.default_rng(0)
    like, small = leery.read({"score": rng.normal(size=(40, width))}), rng.random((40, width))
    with pytest.warns(LeeryWarning, match="taken for logits because the reference's are"):
        assert leery.read({"score": small}, like=like).logits[:, -1].tolist() == small[:, -1].tolist()
    assert leery.read({"score": small + 1}, like=like).kind == "logits"


def test_probabilities_beside_a_reference_of_logits_are_still_probabilities():
    probs = np.random.default_rng(0).dirichlet([1, 1], 40)
    like = leery.read({"score": np.log(probs) + 1})
    assert leery.read({"score": probs}, like=like).kind == leery.read({"score": probs[:, 1]}, like=like).kind == "probs"


@pytest.mark.parametrize("nan", [float("nan"), None, "NaN"])
@pytest.mark.parametrize(
    "wrap", [lambda rows: rows, lambda rows: {"logits": rows}, lambda rows: [{"out": r} for r in rows]]
)
def test_a_batch_of_nan_is_blamed_on_that(nan, wrap):
    with pytest.raises(InputError, match=r"row 0.* is \[('?NaN|None)"):
        read_body(wrap([[nan] * 3] * 30), like=THREE)
    assert len(read_body(wrap([[nan] * 3] * 30), like=THREE, skip_bad=True).skipped) == 30


def test_a_long_body_of_empty_records_is_refused_on_its_first_rows(monkeypatch):
    monkeypatch.setattr(limits, "check_cells", lambda rows, keys: rows <= 1000 or pytest.fail("it read them all"))
    for body in [{}] * 200_000, {"predictions": [{"logits": [1, 2, 3]}] + [{}] * 200_000}:
        with pytest.raises(InputError):
            read_body(body, like=THREE)


@pytest.mark.parametrize("tail", ['0.8,"two\nlin', '0.8,"two\n', '0.8,"tw'])
@pytest.mark.parametrize("skip_bad", [False, True])
def test_a_csv_that_is_cut_inside_a_quoted_cell_is_half_written(tail, skip_bad):
    with pytest.warns(LeeryWarning, match="half written"):
        rows = joined(Reader(skip_bad=skip_bad), f'prob,note\n0.9,"a\nb"\n{tail}'.encode())
    assert (len(rows), len(rows.skipped)) == (1, 0)


def test_a_finished_file_keeps_its_last_line():
    assert sum(map(len, Reader().pieces(io.BytesIO(b"prob\n0.9\n0.2"), live=False))) == 2


def test_an_empty_partition_has_no_pieces(tmp_path):
    pl.DataFrame(schema={"prob": float}).write_parquet(tmp_path / "a.parquet")
    np.save(tmp_path / "b.npy", np.empty((0, 3)))
    (tmp_path / "c.jsonl").touch()
    (tmp_path / "c.json").touch()
    (tmp_path / "d.json").write_text("[]")
    assert list(read_pieces(tmp_path)) == []


@pytest.mark.parametrize("late", [{"label": 1}, {"label": 1, "note": None}])
def test_a_key_that_only_a_late_line_has_is_not_lost(late):
    records = [{"prob": 0.25, "note": "a:b"}] * 500
    records[300] = {"prob": 0.25} | late
    rows = leery.read(io.StringIO("".join(json.dumps(record) + "\n" for record in records)))
    assert np.flatnonzero(rows.labelled).tolist() == [300]


@pytest.mark.parametrize("note", [None, 'a": null', '{"b": 1}', ":"])
def test_a_late_nested_key_is_not_lost_among_nulls_and_quoted_json(note):
    records = [{"note": note, "out": [{"label": "a", "score": 0.6}], "y": {}}] * 500
    records[300] = records[0] | {"y": {"truth": "a"}}
    text = "".join(json.dumps(record) + "\n" for record in records)
    rows = leery.read(io.StringIO(text), like=THREE, columns={"label": "y.truth"})
    assert np.flatnonzero(rows.labelled).tolist() == [300]


def test_a_token_that_only_a_late_line_has_is_not_lost():
    records = [{"top_logprobs": {"yes": -0.2, "no": -2.0}}] * 500
    records[300] = {"top_logprobs": {"maybe": -0.2, "no": -2.0}}
    assert leery.read(io.StringIO("".join(json.dumps(record) + "\n" for record in records))).predicted[300] == "maybe"


def test_a_gzip_past_the_limit_is_refused_before_its_rows_are_parsed(monkeypatch):
    monkeypatch.setattr(limits, "FREELY_UNPACKED_BYTES", 30 << 20)
    rows = 0
    with pytest.raises(InputError, match="unpacks to over"), warnings.catch_warnings(action="ignore"):
        for piece in read_pieces(io.BytesIO(gzip.compress(b"0.5\n" * (8 << 20)))):
            rows += len(piece)
    assert rows == 0
