from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

import leery
from leery import InputError, Predictions, Sweep

seeds = st.integers(0, 2**32 - 1)
PETS = ["dog", "cat", "owl"]
LOGITS = np.array([[2.0, 0, -1], [0, 3, 1], [0, 0, 5]])


@pytest.mark.parametrize("container", [np.array, np.ndarray.tolist, pd.DataFrame, np.asfortranarray, np.float16])
def test_any_container_gives_the_same_rows(container):
    rows = Predictions.from_logits(container(LOGITS), [0, 1, 1])
    np.testing.assert_allclose(rows.confidence, softmax(LOGITS, axis=1).max(axis=1))
    assert rows.predicted.tolist() == [0, 1, 2]
    assert rows.correct.tolist() == [True, True, False]


def test_torch_tensors_with_gradients_or_bfloat16():
    torch = pytest.importorskip("torch")
    rows = Predictions.from_logits(torch.tensor(LOGITS, requires_grad=True).bfloat16(), torch.tensor([0, 1, 1]))
    assert rows.correct.tolist() == [True, True, False]


def test_a_frame_names_its_classes():
    frame = pl.DataFrame({"prob_dog": [0.2], "prob_cat": [0.8]})
    assert Predictions.from_probs(frame).predicted.tolist() == ["cat"]


def test_a_reused_buffer_does_not_change_earlier_rows():
    buffer = LOGITS.copy()
    rows = Predictions.from_logits(buffer)
    buffer[:] = 0
    np.testing.assert_array_equal(rows.logits, LOGITS)


@given(seeds)
def test_column_order_never_matters_even_with_ties(seed):
    rng = np.random.default_rng(seed)
    logits, labels, order = rng.integers(-2, 1, (30, 3)), rng.choice(PETS, 30), rng.permutation(3)
    first = Predictions.from_logits(logits, labels, classes=PETS)
    second = Predictions.from_logits(logits[:, order], labels, classes=np.array(PETS)[order])
    for other in (second, second.aligned_to(first)):
        np.testing.assert_array_equal(other.predicted, first.predicted)
        np.testing.assert_array_equal(other.correct, first.correct)
        np.testing.assert_allclose(other.confidence, first.confidence)
    np.testing.assert_array_equal(second.aligned_to(first).logits, logits)


@given(seeds, st.sampled_from([2, 10, 37, 3000]), st.sampled_from([np.float32, np.float64]))
def test_a_row_has_the_same_bits_in_any_batch(seed, classes, dtype):
    logits = np.random.default_rng(seed).normal(0, 5, (23, classes)).astype(dtype)
    alone = [Predictions.from_logits(row[None]).log_odds[0] for row in logits]
    assert Predictions.from_logits(logits).log_odds.tolist() == alone


def test_a_tie_goes_to_the_name_that_sorts_first():
    assert Predictions.from_probs([[0.5, 0.5]], classes=["dog", "cat"]).predicted.tolist() == ["cat"]
    assert Predictions.from_probs([[0.5, 0.5]], classes=[10, 2]).predicted.tolist() == [2]


@pytest.mark.parametrize(
    ("classes", "labels", "expected"),
    [
        (PETS, [0, 1, 2], [0, 1, 2]),
        (PETS, ["cat", " Dog", "1.0"], [1, 0, 1]),
        (PETS, [None, "", -100], [-1, -1, -1]),
        (PETS, [float("nan"), "cat", "eel"], [-1, 1, -2]),
        (PETS, pd.Series([2, pd.NA, -1], dtype="Int64"), [2, -1, -1]),
        ([3, 2, 1], [1, 3.0, 0], [2, 0, -2]),
        (["101", "foo", "bar"], [101, "foo", 1], [0, 1, -2]),
        ([-1, 0, 1], [-1, -100, 1], [0, -1, 2]),
        (["a", "A", "b"], ["A", "a", "B"], [1, 0, -2]),
    ],
)
def test_label_rules(classes, labels, expected):
    assert Predictions.from_logits(LOGITS, labels, classes=classes).label_index.tolist() == expected


def test_true_and_false_mean_one_and_zero():
    assert Predictions.from_probs([0.9, 0.2], [True, True]).correct.tolist() == [True, False]
    assert Predictions.from_probs([0.9, 0.2], [1, 1], classes=[False, True]).correct.tolist() == [True, False]


def test_labels_are_spelt_as_predictions_are():
    assert Predictions.from_logits(LOGITS, [0, 2, -1], classes=PETS).labels.tolist() == ["dog", "owl", None]
    assert Predictions.from_logits(LOGITS, [0.0, 2.0, 7.0]).labels.tolist() == [0, 2, 7]
    assert Predictions.from_logits(LOGITS, [0, 2, -1]).labels.tolist() == [0, 2, None]


@pytest.mark.parametrize("make", [Predictions.from_probs, lambda p, **o: Predictions.from_logits(np.log(p), **o)])
def test_a_threshold_decides_and_confidence_follows_the_decision(make):
    probs = np.array([[0.95, 0.05], [0.8, 0.2], [0.1, 0.9]])
    for rows in (make(probs, threshold=0.1), make(probs[:, ::-1], classes=[1, 0], threshold=0.1)):
        assert rows.predicted.tolist() == [0, 1, 1]
        np.testing.assert_allclose(rows.confidence, [0.95, 0.2, 0.9])


def test_other_sets_take_the_reference_s_names_and_threshold():
    reference = Predictions.from_probs([[0.3, 0.7]], classes=["fraud", "ok"], threshold=0.2, positive="fraud")
    unnamed = Predictions.from_probs([[0.25, 0.75]], ["fraud"]).aligned_to(reference)
    assert (unnamed.predicted.tolist(), unnamed.correct.tolist()) == (["fraud"], [True])
    with pytest.raises(InputError, match=r"threshold is 0\.5"):
        Predictions.from_probs([0.4], classes=["ok", "fraud"], threshold=0.5).aligned_to(reference)


def test_logs_of_winners_may_bring_new_classes():
    reference = Predictions.from_top([0.9, 0.8], ["cat", "dog"], ["cat", "owl"])
    later = Predictions.from_top([0.9, 0.8], ["eel", "owl"], ["eel", "cat"]).aligned_to(reference)
    assert later.classes == ("cat", "dog", "owl", "eel")
    assert (later.predicted.tolist(), later.correct.tolist()) == (["eel", "owl"], [True, False])


def test_log_odds_order_confidences_that_round_to_one():
    gaps = np.array([40, 50, 650, 800, 5000.0])
    np.testing.assert_allclose(Predictions.from_logits(gaps).log_odds, gaps)
    probs = np.array([[0.999, 0.001], [1, 1e-9], [1, 1e-20], [1, 0]], dtype=np.float32)
    odds = Predictions.from_probs(probs).log_odds
    assert np.isfinite(odds).all()
    assert (np.diff(odds) > 0).all()


def test_masked_classes_and_rounded_probabilities_are_fine():
    assert Predictions.from_logits([[0, -np.inf, 0]]).confidence.tolist() == [0.5]
    assert Predictions.from_probs([[1.00001, 0.00001], [0.3333, 0.6666]]).confidence.tolist() == [1, 0.6666]
    assert len(Predictions.from_probs([[0.13] * 4 + [0.12] * 3 + [0.15]])) == 1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Predictions.from_logits(softmax(LOGITS, axis=1)), "look like probabilities"),
        (lambda: Predictions.from_logits(np.linspace(0, 1, 50)), "look like probabilities"),
        (lambda: Predictions.from_logits([[1, 2], [np.nan, 0]]), "row 1, column 0, is nan"),
        (lambda: Predictions.from_logits([[1, 2], [0, np.nan]], threshold=0.3), "row 1, column 1, is nan"),
        (lambda: Predictions.from_logits([[1, np.inf]]), "row 0, column 1, is inf"),
        (lambda: Predictions.from_logits([[-np.inf, -np.inf]]), "row 0"),
        (lambda: Predictions.from_logits([[1, 2], [3]]), "same length"),
        (lambda: Predictions.from_logits([["a", "b"]]), "not a number"),
        (lambda: Predictions.from_logits(np.zeros((2, 2, 2))), "shape"),
        (lambda: Predictions.from_logits(LOGITS, [0, 1]), "2 labels for 3 rows"),
        (lambda: Predictions.from_logits(LOGITS, np.eye(3)), "one-hot"),
        (lambda: Predictions.from_logits(LOGITS, classes=["a", "b"]), "2 classes are named for 3"),
        (lambda: Predictions.from_logits(LOGITS, classes=["a", "b", "a"]), "used twice"),
        (lambda: Predictions.from_logits(LOGITS, threshold=0.5), "needs two classes"),
        (lambda: Predictions.from_probs([0.5], threshold=5), "threshold is 5"),
        (lambda: Predictions.from_probs(LOGITS), "no probability"),
        (lambda: Predictions.from_probs([[0.9, 0.8, 0.1]]), "multi-label"),
        (lambda: Predictions.from_top([93.0], ["cat"]), "row 0 is 93"),
        (lambda: Predictions.from_top([0.9], [None]), "predicted row 0 is empty"),
        (lambda: Predictions.from_top([0.9], ["eel"], classes=PETS), "add it to classes"),
        (lambda: Predictions.from_top([0.9], ["a"], time=["01/02/2026"]), "time in row 0"),
        (lambda: Sweep([0, 2], [Predictions.from_logits(LOGITS)] * 2), "levels run from 0"),
        (lambda: Sweep([0], [Predictions.from_logits(LOGITS)]), "at least two levels"),
    ],
)
def test_bad_input_names_its_cause(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_skipped_rows_are_counted_where_they_stood():
    rows = Predictions.from_logits([[0, 2], [np.nan, 1], [3, 0]], [1, 1, 0], skip_bad=True)
    assert (rows.skipped.tolist(), rows.correct.tolist()) == ([1], [True, True])
    assert Predictions.concat([rows, rows]).skipped.tolist() == [1, 4]


def test_a_number_is_one_time_in_an_array_and_in_a_file():
    for value in (20260131, 1769817600, 1769817600_000):
        from_array, from_table = (
            Predictions.from_probs([0.2], time=[value]),
            leery.read({"prob": [0.2], "time": [value]}),
        )
        assert from_array.time.tolist() == from_table.time.tolist() == [datetime(2026, 1, 31)]


def test_times_become_utc():
    noon = datetime(2026, 1, 31, 12, tzinfo=UTC)
    spellings = [noon], [noon.astimezone(timezone(timedelta(hours=2)))], ["2026-01-31T13:00+01:00"], [noon.timestamp()]
    for time in spellings:
        assert Predictions.from_probs([0.2], time=time).time.tolist() == [noon.replace(tzinfo=None)]


@pytest.mark.parametrize(
    "rows",
    [
        Predictions.from_logits(LOGITS, ["cat", None, "eel"], classes=PETS, time=[0, 1.5, 2]),
        Predictions.from_logits(LOGITS).as_foreign(),
        Predictions.from_probs([0.2, 0.05], ["ok", "ok"], classes=["ok", "fraud"], threshold=0.1),
        Predictions.from_scores([[0.5, 0, 0.2]], [2], kind="top_k", classes=PETS),
        Predictions.from_top([0.9, 0.4], ["owl", "cat"], ["owl", "dog"], classes=PETS),
    ],
)
def test_saved_predictions_come_back_whole(rows, tmp_path):
    rows.save(tmp_path / "no-suffix")
    back = leery.read(tmp_path / "no-suffix")
    for name in (
        "kind",
        "classes",
        "threshold",
        "positive",
        "scores",
        "confidence",
        "predicted",
        "label_index",
        "time",
    ):
        np.testing.assert_array_equal(getattr(back, name), getattr(rows, name), err_msg=name)
    assert [path.name for path in tmp_path.iterdir()] == ["no-suffix"]


def test_a_saved_sweep_comes_back_by_rising_level(tmp_path):
    Sweep([1, 0], [Predictions.from_logits(-LOGITS), Predictions.from_logits(LOGITS[:2])]).save(tmp_path / "s")
    back = leery.read_sweep(tmp_path / "s")
    assert back.levels == (0, 1)
    np.testing.assert_array_equal(back.at(0.9).logits, -LOGITS)


def test_lone_logits_may_lie_between_0_and_1():
    stuck, narrow = np.full(50, 0.4), np.linspace(0.3, 0.5, 50)
    assert Predictions.from_logits(stuck).confidence == pytest.approx(1 / (1 + np.exp(-stuck)))
    assert Predictions.from_scores(narrow, kind="logits").confidence == pytest.approx(1 / (1 + np.exp(-narrow)))
