"""Long and live sources, requests, and what must hold however a source is cut or written."""

import gzip
import io
import json
import os
import sys
import warnings
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

import leery
from leery import InputError, LeeryWarning, Predictions
from leery.readers import read_pieces
from leery.readers.formats.stream import Pace
from tests.readers.bodies import read_body

LOGITS = Predictions.from_logits([[2.0, -1.0, 0.0]], classes=["a", "b", "c"])
PROBS = Predictions.from_probs([[0.5, 0.3, 0.2]], classes=["a", "b", "c"])
BINARY = Predictions.from_probs([0.9], threshold=0.2)


def in_pieces_of(size):
    return patch("leery.readers.reading.LIVE", Pace(size, live=True))


def joined(source, **options):
    return Predictions.concat(list(read_pieces(source, **options)))


@pytest.fixture
def send(monkeypatch):
    """Write to a pipe that is standard input. A read that would wait ends the stream, so later lines go missing."""
    out, into = os.pipe()
    os.set_blocking(out, False)
    with os.fdopen(out) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        yield lambda text: os.write(into, text.encode())
    os.close(into)


@pytest.mark.parametrize(
    ("top", "line"),
    [("", '{"logits": [0, 0, %d]}\n'), ("", "[0, 0, %d]\n"), ("Log\nlogit_a,logit_b,logit_c\n", "0,0,%d\n")],
)
def test_a_line_comes_out_without_waiting_for_the_next(top, line, send):
    pieces = read_pieces("-", like=LOGITS)
    send(top)
    for value in (5, 6, 7):
        send(line % value)
        assert next(pieces).scores.tolist() == [[0, 0, value]]


def test_a_live_stream_outlasts_whatever_is_written_to_it(send):
    pieces = read_pieces("-", like=LOGITS, skip_bad=True)
    for junk in (
        '{"logits": [1,',
        '{"event": "started"}',
        '{"logits": [1, 2]}',
        '{"logits": [1, 2, NaN]}',
        "[[]]",
    ):
        send(junk + "\n")
        piece = next(pieces)
        assert (len(piece), piece.skipped.tolist()) == (0, [0])
    send('{"logits": [1, 2, 3]}\n')
    assert next(pieces).predicted.tolist() == ["c"]


def test_an_open_quotation_mark_does_not_hold_up_a_live_stream(send):
    pieces = read_pieces("-", like=BINARY, skip_bad=True)
    send("prob,note\n0.9,fine\n")
    assert len(next(pieces)) == 1
    send('0.5,"cut sho\n' + "0.7,fine\n" * 3)
    piece = next(pieces)
    assert (len(piece), piece.skipped.tolist()) == (3, [0])
    send("0.6,still here\n")
    assert len(next(pieces)) == 1


def test_a_stream_that_is_all_skipped_is_warned_of():
    with pytest.warns(LeeryWarning, match="100 rows on end"):
        assert len(joined(io.BytesIO(b"[1, 2]\n" * 150), like=LOGITS, skip_bad=True).skipped) == 150


def test_the_kind_is_decided_once(send):
    pieces = read_pieces("-")
    send("[2.0, -1.0]\n")
    assert next(pieces).kind == "logits"
    send("[0.25, 0.75]\n")
    assert next(pieces).logits.tolist() == [[0.25, 0.75]]


def test_the_reference_settles_what_a_first_row_cannot():
    assert joined(io.BytesIO(b"[0.1, 0.9, 0.4]\n"), like=LOGITS).kind == "logits"
    with pytest.raises(InputError, match=r"row 0 .*sums to 1\.4"):
        joined(io.BytesIO(b"[0.1, 0.9, 0.4]\n"), like=PROBS)


@pytest.mark.parametrize("text", ["prob\n0.25\n0.7", '{"prob": 0.25}\n{"prob": 0.7'])
@pytest.mark.parametrize("skip_bad", [False, True])
def test_a_half_written_line_is_neither_a_row_nor_a_fault(text, skip_bad, tmp_path):
    (tmp_path / "log").write_text(text)
    with pytest.warns(LeeryWarning, match="half written"):
        rows = joined(tmp_path / "log", skip_bad=skip_bad)
    assert (rows.confidence.tolist(), len(rows.skipped)) == ([0.75], 0)


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
def test_a_closed_record_needs_no_line_end():
    assert len(joined(io.BytesIO(b'{"prob": 0.25}\n{"prob": 0.7}'))) == 2


def test_an_empty_log_has_no_pieces():
    assert list(read_pieces(io.BytesIO(b"prob_a,prob_b\n"))) == list(read_pieces(io.BytesIO())) == []


def test_labels_and_times_may_begin_later():
    lines = b'{"prob": 0.9}\n{"prob": 0.8, "label": 1, "time": 60}\n'
    with in_pieces_of(15):
        rows = joined(io.BytesIO(lines))
    assert (rows.labels.tolist(), np.isnat(rows.time).tolist()) == ([None, 1], [True, False])


def test_a_class_that_the_reference_lacks_is_a_bad_row():
    log = b"predicted,confidence\na,0.9\nfox,0.8\nb,0.7\n"
    with pytest.raises(InputError, match=r"row 1 \(line 3\), column 'predicted', is 'fox'"):
        joined(io.BytesIO(log), like=PROBS)
    assert joined(io.BytesIO(log), like=PROBS, skip_bad=True).skipped.tolist() == [1]


def test_long_rankings_come_in_small_pieces():
    rankings = [[{"label": f"c{i % 50}", "score": 0.5}, {"label": "other", "score": 0.2}] for i in range(2500)]
    pieces = list(read_pieces(rankings))
    assert max(map(len, pieces)) <= 1024
    assert Predictions.concat(pieces).predicted.tolist() == [f"c{i % 50}" for i in range(2500)]


@pytest.mark.parametrize("odd", ["[1, NaN, 2]", '[1, "x", 2]', "[1, null, 2]", "[1, 2]", "[1, 2,", "null", "7", '"a"'])
def test_one_odd_record_among_many_alike(odd):
    lines = [f'{{"logits": [0, {row}, 0], "label": "b"}}\n' for row in range(1, 1201)]
    lines[700], lines[900] = f'{{"logits": {odd}, "label": "b"}}\n', '{"logits": [0, 0.5, 0], "label": 1}\n'
    rows = joined(io.BytesIO("".join(lines).encode()), like=LOGITS, skip_bad=True)
    assert (rows.skipped.tolist(), rows.logits[899, 1], rows.correct.all()) == ([700], 0.5, True)


def as_bytes(logits, form):
    frame, file = pd.DataFrame(logits).add_prefix("logit_"), io.BytesIO()
    if form == "npy":
        np.save(file, logits)
    elif form == "parquet":
        frame.to_parquet(file, row_group_size=7)
    elif form == "csv":
        frame.assign(note='two\n"lines"').to_csv(file)
    else:
        file.write("".join(json.dumps({"logits": row}) + "\n" for row in logits.tolist()).encode())
    return file.getvalue()


@given(
    form=st.sampled_from(["npy", "parquet", "csv", "jsonl"]),
    packed=st.booleans(),
    size=st.integers(20, 2000),
    bad=st.sets(st.integers(0, 29), max_size=4),
)
def test_any_cut_gives_the_same_rows_and_the_same_faults(form, packed, size, bad):
    logits = np.random.default_rng(size).normal(size=(30, 3))
    logits[list(bad), 1] = np.nan
    data = gzip.compress(as_bytes(logits, form)) if packed else as_bytes(logits, form)
    with in_pieces_of(size):
        rows = joined(io.BytesIO(data), like=LOGITS, skip_bad=True)
        assert rows.skipped.tolist() == sorted(bad)
        assert rows.logits.tolist() == np.delete(logits, list(bad), axis=0).tolist()
        if bad:
            before = []
            with pytest.raises(InputError, match=rf"row {min(bad)}\b"):
                before.extend(read_pieces(io.BytesIO(data), like=LOGITS))
            assert sum(map(len, before)) == min(bad)


@given(
    names=st.lists(
        st.from_regex(r"[a-z][a-z0-9 ,;\"é_]{0,6}[a-z]", fullmatch=True), min_size=2, max_size=6, unique=True
    ),
    separator=st.sampled_from(",;\t|"),
    outputs=st.sampled_from(["logit", "prob", "logprob", "score"]),
    seed=st.integers(0, 1000),
)
def test_no_order_or_spelling_of_columns_changes_a_figure(names, separator, outputs, seed):
    rng = np.random.default_rng(seed)
    logits, labels = 3 * rng.normal(size=(8, len(names))), rng.choice(names, 8)
    probs = softmax(logits, axis=1)
    scores = {"prob": probs, "logprob": np.log(probs)}.get(outputs, logits)
    frame = pd.DataFrame(scores, columns=[f"{outputs}_{name}" for name in names]).assign(label=labels)
    text = frame[rng.permutation(frame.columns)].to_csv(sep=separator, decimal="," if separator == ";" else ".")
    rows = leery.read(io.StringIO(text))
    assert rows.confidence == pytest.approx(probs.max(axis=1))
    assert rows.correct.tolist() == (np.array(names)[probs.argmax(axis=1)] == labels).tolist()


KEYS = (
    "logits probs scores score label labels predicted confidence time classes columns data token logprob x id "
    "embedding features outputs shape results predictions choices num_classes type values"
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from([0.5, "a", "", "[1, 2]", "\ud800"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=3),
    max_leaves=12,
)


@given(body=JSON, like=st.sampled_from([LOGITS, PROBS, BINARY]), skip_bad=st.booleans())
def test_any_json_gives_sound_rows_or_an_input_error(body, like, skip_bad):
    ways = [lambda: read_body(body, like=like, skip_bad=skip_bad), lambda: leery.read(io.StringIO(json.dumps(body)))]
    for way in ways:
        with warnings.catch_warnings(action="ignore", category=LeeryWarning):
            try:
                rows = way()
            except InputError:
                continue
        assert ((rows.confidence >= 0) & (rows.confidence <= 1)).all()


@given(
    st.lists(st.sampled_from([*',;"\n\r\t #[]\0é', "0", "1", "0.5", "label", "prob_a", "prob_b", "time"]), max_size=25)
)
def test_any_text_gives_sound_rows_or_an_input_error(parts):
    with warnings.catch_warnings(action="ignore", category=LeeryWarning):
        try:
            rows = leery.read(io.StringIO("".join(parts)))
        except InputError:
            return
    assert ((rows.confidence >= 0) & (rows.confidence <= 1)).all()


class TestRequests:
    def test_a_string_is_never_a_path(self, tmp_path):
        (tmp_path / "p.csv").write_text("logit_a,logit_b,logit_c\n1,2,3\n")
        path = str(tmp_path / "p.csv")
        for body in (path, "-", [path], {"logits": path}):
            with pytest.raises(InputError):
                read_body(body, like=LOGITS)

    def test_the_reference_fixes_the_kind(self):
        assert read_body([[0.1, 0.9, 0.4]] * 50, like=LOGITS).kind == "logits"
        assert read_body(np.log([[0.1, 0.5, 0.4]]).tolist(), like=PROBS).confidence == pytest.approx([0.5])
        with pytest.raises(InputError, match="no probability"):
            read_body([[2.0, -1.0, 0.0]] * 50, like=PROBS)
        with pytest.raises(InputError, match="look like probabilities"):
            read_body([[0.1, 0.5, 0.4]] * 50, like=LOGITS)

    def test_a_flat_list_is_one_row_or_a_binary_models_rows(self):
        assert read_body({"logits": [1, 3, 2]}, like=LOGITS).predicted.tolist() == ["b"]
        assert read_body({"probs": [0.1, 0.3, 0.9]}, like=BINARY).predicted.tolist() == [0, 1, 1]
        assert read_body({"probs": [0.1, 0.3]}, like=BINARY).predicted.tolist() == [0, 1]
        assert read_body({"probs": [0.7, 0.3], "labels": [1, 1]}, like=BINARY).correct.tolist() == [True, True]
        with pytest.raises(InputError, match=r"one row or two"):
            read_body({"probs": [0.7, 0.3]}, like=BINARY)

    def test_classes_in_the_body_bind_by_name(self):
        assert read_body({"logits": [[5, 1, 2]], "classes": ["c", "b", "a"]}, like=LOGITS).logits.tolist() == [
            [2, 1, 5]
        ]

    def test_wrapped_records(self):
        body = {"model": "v2", "predictions": [{"logits": [1, 3, 2]}, {"logits": [4, 3, 2]}]}
        assert read_body(body, like=LOGITS).predicted.tolist() == ["b", "a"]
