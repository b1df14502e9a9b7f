"""Ids, features, embeddings and the model's own decisions follow their rows, and labels find theirs by id."""

import ast
import graphlib
import logging
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import leery.predictions
from leery import InputError, LeeryWarning, Predictions
from leery.labels import Delivery, LabelCounts
from leery.predictions import LabelJoin

PETS = ["cat", "dog", "owl"]


def numbered(rows=6, start=0, **options):
    """Every column of row i says i."""
    i = np.arange(start, start + rows)
    extras = {"ids": i, "features": {"n": i, "word": [f"w{n}" for n in i]}, "embeddings": np.c_[i, -i], "time": i}
    return Predictions.from_probs((i + 1) / 100, **extras | options)


def numbers_in(rows):
    columns = rows.ids, rows.features["n"], rows.embeddings[:, 0], rows.time.astype("datetime64[s]").astype(int)
    assert all(list(column) == list(rows.ids) for column in columns)
    assert rows.features["word"].to_list() == [f"w{n}" for n in rows.ids]
    np.testing.assert_allclose(rows.probs[:, 1], (rows.ids + 1) / 100)
    return rows.ids.tolist()


@given(st.slices(6) | st.lists(st.integers(-6, 5)) | st.lists(st.booleans(), min_size=6, max_size=6).map(np.array))
def test_every_column_is_sliced_as_numpy_slices(chosen):
    assert numbers_in(numbered()[chosen]) == np.arange(6)[chosen].tolist()


def test_columns_are_absent_unless_given():
    rows = Predictions.from_top([0.9], ["cat"])
    assert (rows.ids, rows.features, rows.embeddings, rows.chance) == (None,) * 4


def test_parts_join_and_what_one_lacks_is_missing():
    assert numbers_in(Predictions.concat([numbered(3), numbered(0), numbered(2, start=7)])) == [0, 1, 2, 7, 8]
    parts = [numbered(1, embeddings=None), Predictions.from_probs([0.5]), Predictions.from_probs([0.5], ids=["007"])]
    joined = Predictions.concat(parts)
    assert (joined.ids.tolist(), joined.features["n"].to_list()) == (["0", None, "007"], [0, None, None])
    with pytest.raises(InputError, match=r"different widths \(2 and none\)"):
        Predictions.concat([numbered(), Predictions.from_probs([0.5])])


def test_a_skipped_row_takes_its_columns_with_it():
    vectors = np.c_[np.arange(6.0), np.zeros(6)]
    vectors[2, 1] = np.nan
    assert numbers_in(numbered(embeddings=vectors, skip_bad=True)) == [0, 1, 3, 4, 5]
    with pytest.raises(InputError, match="embeddings row 2, column 1, is nan"):
        numbered(embeddings=vectors)


@pytest.mark.parametrize(
    ("ids", "kept"),
    [
        (pd.Series([2**60 + 1, None], dtype="Int64"), [2**60 + 1, None]),
        (pl.Series([2**60 + 1, None]), [2**60 + 1, None]),
        (pd.Series([3.0, np.nan]), [3, None]),
        (pd.Series(["007", None]), ["007", None]),
        (pd.Index([4, 5]), [4, 5]),
        (pl.Series(["a", "b"], dtype=pl.Categorical), ["a", "b"]),
        (np.array([2**63 + 1, 1], dtype=np.uint64), [str(2**63 + 1), "1"]),
        (np.array([b"a", b"b"]), ["a", "b"]),
        ([uuid.UUID(int=1), "x"], [str(uuid.UUID(int=1)), "x"]),
    ],
)
def test_ids_lose_no_digit(ids, kept):
    assert Predictions.from_probs([[0.2, 0.8]] * 2, ids=ids).ids.tolist() == kept


@pytest.mark.parametrize(
    "features",
    [
        pd.DataFrame({"a": [1.5, None], "b": ["x", None]}, index=[9, 3]),
        {"a": [1.5, None], "b": ["x", None]},
        [{"a": 1.5, "b": "x"}, {}],
    ],
)
def test_features_come_from_any_table(features):
    assert Predictions.from_probs([[0.2, 0.8]] * 2, features=features).features.rows() == [(1.5, "x"), (None, None)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ids": [1, 2]}, "2 ids for 6 rows"),
        ({"ids": np.full(6, 1e17)}, "may have lost digits"),
        ({"features": np.zeros((5, 2))}, "5 rows of features for 6 rows"),
        ({"embeddings": np.zeros(6)}, "one vector per row"),
        ({"chance": [0.5, 0, 1, 1, 1, 1]}, "chance in row 1 is 0"),
        ({"predicted": [0, 1, 2, 0, 0, 0]}, "predicted row 2 is '2'"),
    ],
)
def test_bad_columns_name_their_cause(options, message):
    with pytest.raises(InputError, match=message):
        numbered(**options)


def test_the_models_own_decisions_outlast_aligning_and_joining():
    probs = [[0.5, 0.3, 0.2], [0.1, 0.2, 0.7]]
    rows = Predictions.from_logits(np.log(probs), ["dog", "cat"], classes=PETS, predicted=["dog", "owl"])
    other = Predictions.from_logits(np.log(probs), classes=PETS[::-1])
    for kept in (rows, rows.aligned_to(other), Predictions.concat([other, rows])[2:]):
        assert (kept.predicted.tolist(), kept.correct.tolist()) == (["dog", "owl"], [True, False])
        assert kept.confidence == pytest.approx([0.3, 0.7])
        assert kept.log_odds == pytest.approx(np.log([3 / 7, 7 / 3]))


@given(st.permutations(range(12)), st.integers(1, 12), st.sampled_from([int, str]), st.sampled_from([int, str]))
def test_labels_find_their_rows_in_any_order(order, count, own_type, labels_type):
    rows = Predictions.from_probs(np.eye(3)[np.zeros(12, int)], classes=PETS, ids=[own_type(i) for i in range(12)])
    chosen = order[:count]
    joined = rows.with_labels(
        [labels_type(i) for i in chosen], [PETS[i % 3] for i in chosen], chance=[1 / (i + 1) for i in chosen]
    )
    assert joined.labels.tolist() == [PETS[i % 3] if i in chosen else None for i in range(12)]
    np.testing.assert_array_equal(joined.chance, [1 / (i + 1) if i in chosen else np.nan for i in range(12)])
    assert rows.labels is None


def test_labels_add_up_and_are_counted(caplog):
    caplog.set_level(logging.INFO, "leery")
    rows = numbered(4).with_labels([0], [True]).with_labels([3, 3, 0, 77, 1, 2], [0, 0.0, 1, 1, None, -1])
    assert rows.labels.tolist() == [1, None, None, 0]
    assert "2 of 3 labels matched a row by id; 1 has an id that no row has" in caplog.text


def test_a_corrected_label_wins():
    rows = numbered(3, labels=[0, 0, 0])
    assert rows.with_labels([1, 2, 2, 0], [1, 1, 0, "unsure"]).labels.tolist() == [0, 1, 0]
    timed = rows.with_labels([2, 2, 9], [1, 0, 0], labelled_at=["2026-02-01", "2026-01-01", None])
    assert timed.labels.tolist() == [0, 0, 1]
    assert timed.label_counts == LabelCounts(given=2, matched=1, corrected=1)


def test_complaints_speak_for_their_own_rows_alone_even_if_they_were_sampled_too():
    rows = numbered(3).with_labels([0, 1], [1, 1], random=False).with_labels([1, 2], [1, 1], [0.1, 0.1])
    assert rows.chance.tolist() == [1, 1, 0.1]


@pytest.mark.parametrize(
    ("rows", "ids", "labels", "message"),
    [
        (numbered(3, ids=[5, 6, 5]), [5, 5], [0, 1], "the id 5 is on more than one row and has two different labels"),
        (numbered(), ["004"], [1], "none of the 1 labels matches a row: their ids look like '004', and the rows' like"),
        (numbered(), [1, 2], ["", None], "every label is blank"),
        (numbered(), [1, None], [1, 1], "row 1 has no id"),
        (numbered(), [1, 2], [1], "1 labels for 2 ids"),
        (numbered(ids=None), [1], [1], "no ids"),
    ],
)
def test_labels_that_cannot_be_joined(rows, ids, labels, message):
    with pytest.raises(InputError, match=message):
        rows.with_labels(ids, labels)


def test_an_id_on_two_rows_is_warned_of():
    with pytest.warns(LeeryWarning, match="on more than one row"):
        assert numbered(3, ids=[5, 6, 5]).with_labels([5], [1]).labels.tolist() == [1, None, 1]


def test_a_sample_of_rows_without_ids_goes_by_place_in_the_input():
    source = LabelJoin(Delivery.of([4, 2], [1, 0], chance=[0.5, 0.5]))
    pieces = [Predictions.from_probs([0.1, np.nan, 0.3], skip_bad=True), Predictions.from_probs([0.4, 0.5, 0.6])]
    assert [piece.labelled_from(source).labels.tolist() for piece in pieces] == [[None, 0], [None, 1, None]]


def test_packed_rows_come_back_bit_for_bit():
    logits = np.array([[0.1, 40], [np.nan, 0], [3, 1]], dtype=np.float32)
    extras = {"ids": ["a", "b", None], "time": [1, 2, 3], "embeddings": np.eye(3), "chance": [0.5, 1, np.nan]}
    rows = Predictions.from_logits(logits, ["eel", 0, None], threshold=0.2, skip_bad=True, **extras)
    back = Predictions.from_bytes(rows.to_bytes())
    assert back.spec == rows.spec and back.scores.dtype == np.float32
    for name in ("scores", "log_odds", "predicted", "labels", "skipped", *extras):
        np.testing.assert_array_equal(getattr(back, name), getattr(rows, name), err_msg=name)
    with pytest.raises(InputError, match="damaged"):
        Predictions.from_bytes(rows.to_bytes()[:-1])


def test_the_modules_import_each_other_in_no_circle():
    def imported(path):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module == "leery.predictions":
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module.startswith("leery.predictions."):
                yield node.module.rpartition(".")[2]

    graph = {path.stem: set(imported(path)) for path in Path(leery.predictions.__file__).parent.glob("*.py")}
    order = list(graphlib.TopologicalSorter(graph).static_order())
    assert order.index("columns") < order.index("rows")
