"""Files as people save them, shards, saved predictions, and limits."""

import csv
import gzip
import io
import json
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import leery
from leery import InputError, LeeryWarning, Predictions
from leery.readers import limits, read_pieces, read_table
from leery.readers.formats.stream import Pace

FIXTURES = Path(__file__).parents[1] / "fixtures" / "predictions"
CLEAN = "prob_0,prob_3,label\n0.25,0.75,3\n0.9,0.1,3\n0.6,0.4,\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED_BY_PEOPLE = {
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN[:-1],
    "semicolons and decimal commas": EUROPEAN,
    "3,0 as a label": EUROPEAN.replace(";3\n", ";3,0\n"),
    "3.0 as a label": CLEAN.replace(",3\n", ",3.0\n"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " , "),
    "capitals": CLEAN.upper().replace("_", " "),
    "title": "Validation run\nExported in May, 2026\n\n" + CLEAN,
    "title of as many cells": "Validation run, May, final\n" + CLEAN,
    "padded title": "Validation run;;\n;;\n" + EUROPEAN,
    "comments": "# model: a\n# " + CLEAN,
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "blank columns": CLEAN.replace("\n", ",,\n"),
    "index": ",prob_0,prob_3,label\n0,0.25,0.75,3\n1,0.9,0.1,3\n2,0.6,0.4,\n",
    "quotes": '"prob_0","prob_3","label"\n"0,25","0,75","3"\n"0,9","0,1","3"\n"0,6","0,4",""\n',
    "percent": "prob_0,prob_3,label\n25%,75%,3\n90%,10%,3\n60 %,40 %,NA\n",
    "text": 'note,prob_0,prob_3,label\n"a; b,\n\n""c""",0.25,0.75,3\n5" disk,0.9,0.1,3\n,0.6,0.4,\n',
}


@pytest.fixture
def write(tmp_path):
    def write(content, name="p.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.mark.parametrize("habit", SAVED_BY_PEOPLE)
def test_files_as_people_save_them(habit, write):
    rows = leery.read(write(SAVED_BY_PEOPLE[habit]))
    assert rows.scores.tolist() == [[0.25, 0.75], [0.9, 0.1], [0.6, 0.4]]
    assert rows.labels.tolist() == [3, 3, None]


@pytest.mark.parametrize("order", ["le", "be"])
@pytest.mark.parametrize(
    "text", [CLEAN.replace(",", "\t").replace("\n", "\r\n"), "[0.25, 0.75]\n[0.9, 0.1]\n[0.6, 0.4]\n"]
)
def test_utf16_as_excel_and_powershell_save_it(text, order, write):
    rows = leery.read(write(f"\ufeff{text}".encode(f"utf-16-{order}"), "p.txt"))
    assert rows.scores.tolist() == [[0.25, 0.75], [0.9, 0.1], [0.6, 0.4]]


@pytest.mark.parametrize(
    ("text", "confidence"),
    [
        ("0,1\n0.2,0.8\n1.0,0.0\n", [0.8, 1]),
        ("0.0,1.0\n0.2,0.8\n", [1, 0.8]),
        ("0,1\n0.2,0.8\n1,0\n", [1, 0.8, 1]),
        ("0,1,2\n0,1,0\n", [1]),
        ("0.9\n0.2\n", [0.9, 0.8]),
        ("A title\n0.2,0.3,0.5\n0.1,0.1,0.8\n", [0.5, 0.8]),
        (",0\n0,0.9\n1,0.2\n", [0.9, 0.8]),
        ("False,True\n0.2,0.8\n", [0.8]),
    ],
)
def test_a_first_row_of_numbers_is_told_from_a_header(text, confidence, write):
    assert leery.read(write(text)).confidence.tolist() == confidence


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.csv", CLEAN + "\n0.5,oops,3\n", r"p\.csv: row 3 \(line 6\), column 'prob_3', is 'oops'.*--skip-bad"),
        ("p.csv", CLEAN + ",0.5,3\n", "row 3 .*column 'prob_0', is empty"),
        ("p.csv", CLEAN + "0.5,0.5\n", r"row 3 \(line 5\) has 2 cells where 3"),
        ("p.csv", CLEAN + "0.5,0.5,3,3\n", "has 4 cells"),
        ("p.csv", CLEAN + '0.5,0.5,"3\n', "quotation mark"),
        ("p.csv", CLEAN.encode() + b"0.5,0.5,caf\xe9\n", "row 3 .*UTF-8"),
        ("p.csv", CLEAN.encode("utf-16-le"), "UTF-8"),
        ("p.csv", "prob\n0,91\n0,25\n", "has 2 cells where 1"),
        ("p.csv", "1.5,-0.5,1\n0.5,2.5,0\n", "--column label=2"),
        ("p.csv", "prob_a,prob_a\n0.5,0.5\n", "used twice"),
        ("p.csv", "prob_a,prob_b\n", "no rows"),
        ("p.csv", "", "no rows"),
        ("p.csv.gz", gzip.compress(CLEAN.encode())[:-12], "damaged or cut short"),
        ("p.jsonl", '{"logits": [1, 2]}\n\n{"logits": [1,\n', r"row 1 \(line 3\) is not JSON"),
        ("p.jsonl", '{"logits": [1, 2]}\n{"logits": [1, NaN]}\n', r"row 1 \(line 2\), column 'logits'"),
        ("p.json", "[\n[1, 2],\n[1 2]]", "line 3, character 4"),
        ("p.json", "[" * 100_000, "nested too deeply"),
        ("p.jsonl", '{"logits": [1, 2]}\n{"logits":' + "[" * 100_000 + "]" * 100_000 + "}\n", "nested too deeply"),
        ("p.parquet", b"PAR1 and no more", "damaged"),
        ("p.npy", b"\x93NUMPY\x01\x00\x02\x00{(", "damaged"),
        ("p.pkl", b"\x80\x04\x95\x00", "neither UTF-8 text"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_one_message_names_the_place_and_the_cause(name, content, message, write):
    with pytest.raises(InputError, match=message):
        leery.read(write(content, name))


def test_pickles_are_never_loaded(tmp_path):
    np.save(tmp_path / "p.npy", np.array([{"a": 1}]))
    np.savez(tmp_path / "p.npz", probs=[[0.5, 0.5]], labels=np.array(["a"], dtype=object))
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="pickled"):
            leery.read(path)


def test_bad_rows_can_be_skipped(write):
    path = write(CLEAN + 'junk\n0.5,"0.5\nnan,nan,0\n0.2,0.8,0\n')
    with pytest.warns(LeeryWarning, match="skipped 3 malformed rows, the first being row 3"):
        rows = leery.read(path, skip_bad=True)
    assert (rows.skipped.tolist(), rows.labels.tolist()) == ([3, 4, 5], [3, 3, None, 0])


def test_shards_come_in_order_and_are_bound_by_name(write, tmp_path):
    write("prob_a,prob_b\n0.9,0.1\n", "part-2.csv")
    write(gzip.compress(b'{"prob_b": 0.3, "prob_a": 0.7}\n'), "part-10.jsonl.gz")
    write("", "_SUCCESS"), write("junk", ".part-2.csv"), write("junk", "README.md")
    for source in (tmp_path, tmp_path / "part-*"):
        assert leery.read(source).scores.tolist() == [[0.9, 0.1], [0.7, 0.3]]
    write("prob_a,prob_b\n0.5,x\n", "part-11.csv")
    with pytest.raises(InputError, match=r"part-11\.csv: row 2 \(line 2\)"):
        leery.read(tmp_path)
    write("logit_a,logit_b\n2,1\n", "part-11.csv")
    with pytest.raises(InputError, match="holds logits, but the files before it hold probs"):
        leery.read(tmp_path)


def test_paths_are_taken_as_they_are(write, tmp_path):
    assert len(leery.read(write(CLEAN, "run[1].dat"))) == len(leery.read(io.StringIO(CLEAN))) == 3
    for absent in (tmp_path / "absent.csv", ""):
        with pytest.raises(InputError, match="no such file"):
            leery.read(absent)


def test_json_lines_may_be_called_json(write):
    assert len(leery.read(write('{"logits": [1, 2]}\n' * 3, "p.json"))) == 3


@pytest.mark.parametrize(
    "text", ["cat\ndog\ncat\n", "label\ncat\ndog\ncat\n", "0\n1\n0\n", ",kind\n0,cat\n1,dog\n2,cat\n"]
)
def test_labels_in_a_file_of_their_own(text, write):
    rows = leery.read([[0.9, 0.1]] * 3, classes=["cat", "dog"], labels=write(text, "labels.txt"))
    assert rows.labels.tolist() == ["cat", "dog", "cat"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [([1], "only 1 labels"), ([1, 0, 1], "3 labels for 2 rows"), ({"id": [5, 6], "label": [1, 0]}, "none of the 2")],
)
def test_labels_that_do_not_line_up_are_refused(labels, message):
    with pytest.raises(InputError, match=message):
        leery.read({"id": [7, 8], "prob": [0.9, 0.2]}, labels=labels)


def test_the_header_of_an_unnamed_series_is_named_as_the_spare_label(write):
    with pytest.raises(InputError, match="3 labels for 2 rows, so the first, 0, may be the header"):
        leery.read({"prob": [0.9, 0.2]}, labels=write("0\n1\n0\n", "labels.csv"))


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
@pytest.mark.parametrize(
    "times",
    [
        ["2026-02-01T09:30:00Z", "2026-02-13T10:30:00+01:00"],
        ["2026-02-01 09:30", "2026-02-13 09:30:00.000 UTC"],
        ["2026/02/01 09:30:00", "20260213T093000Z"],
        ["01/02/2026 09:30", "13/02/2026 09:30"],
        ["2/1/26 9:30 AM", "2/13/26 9:30 AM"],
        ["01.02.2026 09:30", "13 Feb 2026 09:30"],
        ["February 1, 2026 09:30", "Fri, 13 Feb 2026 09:30:00 GMT"],
        [1769938200, 1770975000],
        ["1769938200000", "1770975000000"],
        [datetime(2026, 2, 1, 9, 30), datetime.fromisoformat("2026-02-13T04:30-05:00")],
        pl.Series([datetime(2026, 2, 1, 10, 30), datetime(2026, 2, 13, 10, 30)]).dt.replace_time_zone("Europe/Oslo"),
    ],
    ids=lambda times: str(times[1]),
)
def test_spellings_of_time(times):
    rows = leery.read({"prob": [0.9, 0.2], "Timestamp": times})
    assert rows.time.tolist() == [datetime(2026, 2, 1, 9, 30), datetime(2026, 2, 13, 9, 30)]


def test_unclear_times_are_left_out_with_a_warning():
    table = {"prob": [0.9, 0.2], "time": ["01/02/2026", "02/02/2026"]}
    with pytest.warns(LeeryWarning, match="'01/02/2026'.*--time-format"):
        assert leery.read(table).time is None
    assert leery.read(table, time_format="%m/%d/%Y").time[0] == np.datetime64("2026-01-02")
    with pytest.warns(LeeryWarning, match="'46054'"):  # a spreadsheet's count of days, or seconds?
        assert leery.read(table | {"time": [46054, 46055]}).time is None
    with pytest.warns(LeeryWarning, match="'soon'"):
        assert leery.read(table | {"time": ["soon", "2026-02-01"]}).time.tolist() == [None, datetime(2026, 2, 1)]


SAVED = {
    "logits": lambda: Predictions.from_logits(
        np.float32([[2, -1, 0], [0, 1, 3]]), ["b", None], classes=["b", "10", "a"], time=[0, 86400.5]
    ),
    "unnamed": lambda: Predictions.from_probs([[0.9, 0.1], [0.3, 0.7]], [0, 5]),
    "threshold": lambda: Predictions.from_probs([[0.3, 0.7]], classes=["fraud", "ok"], threshold=0.2, positive="fraud"),
    "foreign": lambda: Predictions.from_probs([[0.3, 0.7]], classes=["NA", "label"]).as_foreign(),
    "top-k": lambda: Predictions.from_scores([[0.3], [0.5]], ["NA", "0"], kind="top_k", classes=["a"]).relabelled(
        {"a": 0}
    ),
    "top": lambda: Predictions.from_top([0.9, 0.6], ["b", "b"], ["b", "fox"], classes=["b", "a"]).with_positive("b"),
}


def everything_in(rows):
    arrays = (rows.scores, rows.confidence, rows.predicted, rows.labels, rows.label_index, rows.time)
    listed = [None if array is None else array.tolist() for array in arrays]
    return rows.kind, rows.classes, rows.threshold, rows.positive, rows.spec.naming == "named", listed


@pytest.mark.parametrize("name", SAVED)
def test_saved_predictions_come_back_whole(name, tmp_path):
    rows = SAVED[name]()
    rows.save(tmp_path / "saved.csv")
    assert everything_in(leery.read(tmp_path / "saved.csv")) == everything_in(rows)
    assert everything_in(leery.read(FIXTURES / f"format-1-{name}.parquet")) == everything_in(rows)


def test_a_saved_threshold_survives_new_names():
    rows = leery.read(FIXTURES / "format-1-threshold.parquet", classes=["bad", "good"])
    assert (rows.threshold, rows.positive, rows.predicted.tolist()) == (0.2, "bad", ["bad"])


def test_a_saved_sweep():
    sweep = leery.read_sweep(FIXTURES / "format-1-sweep.parquet")
    assert [(level, rows.confidence.tolist()) for level, rows in sweep] == [(0, [0.9]), (0.3, [0.7])]


def test_a_newer_format_is_refused(tmp_path):
    pl.DataFrame({"prob": [0.5]}).write_parquet(tmp_path / "p", metadata={"leery": json.dumps({"format": 99})})
    with pytest.raises(InputError, match="upgrade leery"):
        leery.read(tmp_path / "p")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("line.csv", b"x" * 5000),
        ("line.jsonl", b'{"prob": 0.5}\n{"text": "' + b"x" * 5000 + b'"}\n'),
        ("document.json", b"[\n" + b"0.5,\n" * 5000 + b"0.5]"),
        ("classes.json", json.dumps([[0.5] * 101]).encode()),
        ("columns.csv", b"0.5," * 100 + b"0.5\n"),
        ("tokens.jsonl", b"".join(b'{"top_logprobs": {"a": -1, "t%d": -2}}\n' % i for i in range(50))),
        ("packed.csv.gz", gzip.compress(b"\n" * 1_000_000)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_limits(name, content, write, monkeypatch):
    small = {"LINE_BYTES": 1000, "DOCUMENT_BYTES": 10_000, "CLASSES": 100, "CELLS": 1000, "FREELY_UNPACKED_BYTES": 1}
    for limit, value in small.items():
        monkeypatch.setattr(limits, limit, value)
    monkeypatch.setattr("leery.readers.reading.LIVE", Pace(4096, live=True))
    with pytest.raises(InputError, match="limit"):
        list(read_pieces(write(content, name)))


def test_any_table_can_be_had_uninterpreted(write):
    table = read_table(write('Reviews\ntext,label\n"good, very",pos\n"bad\nreally",neg\nso so,neg\n'))
    assert table.rows() == [("good, very", "pos"), ("bad\nreally", "neg"), ("so so", "neg")]
    assert read_table(write("text\nfine\nnot so, at all\n".replace("not so, at all", '"not so, at all"'))).height == 2


SAMPLES = [
    ("cleanlab-label-errors/cifar10_test_set_pyx.npy", 10_000, 0.9294, 0.9615),
    ("cleanlab-label-errors/imdb_test_set_pyx.npy", 25_000, 0.8958, 0.9362),
    ("hollance-reliability-diagrams/snacks.csv", 952, 0.8634, 0.8665),
    ("hollance-reliability-diagrams/probs_resnet110_c10_logits.csv", 10_000, 0.9356, 0.9831),
    ("nannyml/employment_MA_reference.pq", 68_785, 0.8272, 0.8247),
]


@pytest.mark.parametrize(("name", "count", "accuracy", "confidence"), SAMPLES)
def test_published_files(name, count, accuracy, confidence, shared):
    path = shared / "samples" / name
    options = {
        ".npy": {"labels": str(path).replace("pyx", "original_labels")},
        ".pq": {"columns": {"label": "employed"}},
    }
    rows = leery.read(path, **options.get(path.suffix, {}))
    assert (len(rows), rows.correct.mean(), rows.confidence.mean()) == pytest.approx(
        (count, accuracy, confidence), abs=5e-5
    )


def test_names_that_look_the_same_are_one_class():
    spellings = ["caf\u00e9 noir", "cafe\u0301 noir", "caf\u00e9\u00a0noir"]
    rows = leery.read([[{"label": name, "score": 0.8}, {"label": "tea", "score": 0.2}] for name in spellings])
    assert (rows.kind, rows.classes) == ("probs", ("caf\u00e9 noir", "tea"))


@pytest.mark.parametrize("header", ["", "out\n"])
@pytest.mark.parametrize("row", ["[0.25, 0.5, 0.25]\n", '"[0.25, 0.5, 0.25]"\n', "[0.25 0.5  0.25]\n"])
def test_a_lone_column_of_lists_is_not_cut_at_its_commas(header, row, write):
    assert leery.read(write(header + row * 3, "p.tsv")).scores.tolist() == [[0.25, 0.5, 0.25]] * 3


def test_a_long_cell_is_read_and_the_csv_modules_limit_stays(write):
    limit = csv.field_size_limit()
    assert len(leery.read(write(f'prob,note\n0.9,"{"x" * 200_000}"\n\n0.2,\n'))) == 2
    assert csv.field_size_limit() == limit < 200_000
