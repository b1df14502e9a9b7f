"""A regressor's and a multi-label model's rows are the same `Predictions`, with labels from the same ledger."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from leery import InputError, LeeryWarning, Predictions
from leery.labels import Delivery, LabelLedger, LedgerState
from leery.predictions import aligned
from leery.storage import Format, archive

FORM = Format("the ledger")
TAGS = ["oil", "gold", "grain"]
PROBS = [[0.9, 0.6, 0.1], [0.2, 0.1, 0.3], [0.5, 0.4, 0.8]]


def random_rows(kind, rng, size=60):
    """With ids, and a label for every row."""
    if kind == "regression":
        predicted, labels = rng.normal(size=size), rng.choice([-100.0, -1.0, 0.0, 1e-300, *rng.normal(size=9)], size)
        return Predictions.from_values(predicted, labels, predicted - 1, predicted + 1, ids=np.arange(size))
    return Predictions.from_tags(rng.random((size, 3)), rng.random((size, 3)) < 0.3, classes=TAGS, ids=np.arange(size))


def same(a, b):
    assert a.task == b.task
    for name in ("predicted_values", "label_values", "labelled", "scores", "low", "high", "ids"):
        np.testing.assert_array_equal(getattr(a, name), getattr(b, name))


def test_a_piece_of_a_log_carries_only_its_own_sets_of_tags():
    """Or every piece would cost as much as all the labels."""
    marks, ids = np.random.default_rng(0).random((3000, 20)) < 0.5, np.arange(3000)
    piece = Predictions.from_tags(marks[:5] / 2, ids=ids[:5]).with_labels(ids, marks)
    assert len(piece.columns.labels.names) <= 6
    np.testing.assert_array_equal(piece.label_values, marks[:5])


def test_any_finite_number_is_a_regressors_label():
    rows = Predictions.from_values(np.arange(7), [-1, -100, 0, None, np.nan, "2.5", "unsure"])
    np.testing.assert_array_equal(rows.labels, [-1, -100, 0, np.nan, np.nan, 2.5, np.nan])
    assert rows.labelled.tolist() == [True, True, True, False, False, True, False]
    assert rows.relabelled({-100: None}).labelled.tolist() == [True, False, True, False, False, True, False]
    assert (rows.task.name, rows.classes, rows.predicted.dtype) == ("regression", (), np.float64)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, np.nan],), "predicted row 1 is nan"),
        (([1, np.inf],), "predicted row 1 is inf"),
        (([1, 2], [1, -np.inf]), "labels has -inf"),
        (([1, 2], [1, "high"]), "'high', which is no number"),
        (([1, 2], [1]), "1 labels for 2 rows"),
        (([[1, 2], [3, 4]],), "one number per row"),
        (([1, 2], None, [0, 1]), "both low and high"),
        (([1, 2], None, [0, 3], [2, 2.5]), "low row 1 is 3, above its high bound of 2.5"),
        (([1, 2], None, [0, 1], [2, None]), "high row 1 is nan"),
    ],
)
def test_a_regressors_faults_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        Predictions.from_values(*arguments)


MARKS = [[1, 1, 0], [0, 0, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    "labels",
    [
        [["oil", "gold"], [], ["grain"]],
        [{"oil", "gold"}, set(), ("grain", "grain")],
        [[0, 1], [], [2]],
        ["oil|gold", "none", "grain"],
        ["Oil, GOLD", "[]", " grain;"],
        ["oil gold", "{}", "{grain}"],
        ["['oil' 'gold']", "set()", "('grain',)"],
        ['c("oil", "gold")', "character(0)", '["grain"]'],
        ["1,1,0", "[0 0 0]", "[0.0, 0.0, 1.0]"],
        MARKS,
        np.array(MARKS, dtype=bool),
        sparse.csr_matrix(MARKS),
        pd.DataFrame(MARKS, columns=TAGS)[TAGS[::-1]],
        pd.Series([np.array(["oil", "gold"]), np.array([]), np.array(["grain"])]),
        pl.Series([["oil", "gold"], [], ["grain"]]),
        [dict(zip(TAGS, row, strict=True)) for row in MARKS],
    ],
)
def test_tags_are_the_same_however_they_are_written(labels):
    rows = Predictions.from_tags(PROBS, labels, classes=TAGS)
    assert rows.labels.tolist() == [["gold", "oil"], [], ["grain"]]
    assert rows.label_values.astype(int).tolist() == MARKS
    assert rows.labelled.all()


@pytest.mark.parametrize("labels", [[None, [], ""], [np.nan, "none", "unsure"], [[np.nan] * 3, [0, 0, 0], [-1] * 3]])
def test_an_empty_list_is_a_label_and_a_missing_one_is_not(labels):
    assert Predictions.from_tags(PROBS, labels, classes=TAGS).labels.tolist() == [None, [], None]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([[1, np.nan, 0], [0, 0, 0], [0, 0, 1]], "neither 0 nor 1, for 'gold'"),
        ([[1, 0, 0, 0]] * 3, "one with 3 values"),
        (["oil", "None", "gold"], "may mean no tags or no label"),
    ],
)
def test_tags_in_doubt_are_refused(labels, message):
    with pytest.raises(InputError, match=message):
        Predictions.from_tags(PROBS, labels, classes=TAGS)


def test_tags_called_0_and_1_are_not_taken_for_marks_when_read_again():
    rows = Predictions.from_tags([[0.9, 0.1]], [[1, 1]], ids=[7])
    assert rows.with_labels([7], rows.columns.labels).labels.tolist() == [["0", "1"]]


@pytest.mark.parametrize("threshold", [[0.5, 0.7, 0.3], {"grain": 0.3, "gold": 0.7}])
def test_each_tag_has_a_threshold_which_other_rows_take_from_the_reference(threshold):
    reference = Predictions.from_tags(PROBS, classes=TAGS, threshold=threshold)
    assert reference.predicted.tolist() == [["oil"], ["grain"], ["grain", "oil"]]
    same(Predictions.from_tags(np.fliplr(PROBS), classes=TAGS[::-1]).aligned_to(reference), reference)
    with pytest.raises(InputError, match="thresholds are not the reference's"):
        Predictions.from_tags(PROBS, classes=TAGS, threshold=0.2).aligned_to(reference)


def test_tags_without_names_take_the_references():
    reference = Predictions.from_tags(PROBS, MARKS, classes=TAGS)
    same(Predictions.from_tags(PROBS, MARKS).aligned_to(reference), reference)


def test_a_tag_that_the_model_lacks_is_told_of_and_a_likely_slip_is_refused():
    rows = Predictions.from_tags(PROBS, [["oil", "ship"], ["ship"], []], classes=TAGS)
    with pytest.warns(LeeryWarning, match=r"2 tags among its labels that the model lacks \('ship'\)"):
        list(aligned([rows], rows))
    assert rows.label_values.sum() == 1
    slip = Predictions.from_tags(PROBS, [["oil", "grains"], [], []], classes=TAGS)
    with pytest.raises(InputError, match="grains=grain"):
        slip.check_labels()
    assert slip.relabelled({"grains": "grain"}).labels[0] == ["grain", "oil"]


@pytest.mark.parametrize("kind", ["regression", "multilabel"])
class TestBothTasks:
    def test_what_only_a_classifier_has_says_so(self, kind):
        rows = random_rows(kind, np.random.default_rng(0))
        for name in ("confidence", "correct", "label_index", "predicted_index"):
            with pytest.raises(InputError, match=f"{name} has no meaning for {rows.task.noun}"):
                getattr(rows, name)
        with pytest.raises(InputError, match="the reference's are those of a classifier"):
            rows.aligned_to(Predictions.from_probs([0.5]))

    def test_pieces_bytes_and_repeats_give_the_rows_back(self, kind):
        rows = random_rows(kind, np.random.default_rng(1))
        same(Predictions.concat([rows[:0], rows[:25], rows[25:]]), rows)
        same(Predictions.from_bytes(rows.to_bytes()), rows)
        same(Predictions.concat([rows.without_labels(), rows]).distinct(), rows)
        same(Predictions.concat(list(aligned([rows[:40], rows[20:]], rows))), rows)
        assert len(Predictions.concat([rows, random_rows(kind, np.random.default_rng(2))]).distinct()) == 120

    @pytest.mark.parametrize("seed", range(5))
    def test_the_latest_label_stands_in_a_file_and_in_a_stream(self, kind, seed):
        rng = np.random.default_rng(seed)
        rows, said, ids = random_rows(kind, rng), random_rows(kind, rng, 400).labels, rng.integers(20, 90, 400)
        latest = dict(zip(ids.tolist(), said.tolist(), strict=True))
        wanted = [latest.get(row, own) for row, own in enumerate(rows.labels.tolist())]
        assert rows.with_labels(ids, said).labels.tolist() == wanted

        ledger = LabelLedger(1000)
        for part in np.array_split(np.arange(400), 9):
            ledger.add(Delivery.of(ids[part], rows.task.labels_of(said[part])))
            ledger = LabelLedger(1000, archive.unpack(LedgerState, archive.pack(ledger.state, FORM), FORM, remedy=""))
        labels, _ = ledger.onto(rows.ids, rows.columns.labels, None)
        assert rows.with_columns(labels=labels).labels.tolist() == wanted
        assert ledger.counts == rows.with_labels(ids, said).label_counts
