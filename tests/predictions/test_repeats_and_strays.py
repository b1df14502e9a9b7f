"""A row that is delivered twice counts once, and a label that is no class is sorted out."""

import unicodedata

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import leery
from leery import InputError, LeeryWarning, Predictions
from leery.labels import Strays
from leery.predictions import SeenRows, SeenState, aligned
from leery.predictions.pieces import each_once
from leery.storage import Format, archive

ROW = st.tuples(
    st.sampled_from([1, 2, "007", "7", None]), st.sampled_from([0.3, 0.7, 0.9]), st.sampled_from([0, 5, None])
)


def logged(rows):
    ids, probs, times = map(list, zip(*rows, strict=True))
    time = None if set(times) == {None} else np.array(times, dtype=float)
    return Predictions.from_probs(np.c_[probs], ids=ids, time=time, features={"row": list(map(str, rows))})


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.lists(ROW, min_size=1, max_size=8), min_size=1, max_size=4))
def test_a_row_counts_once_however_the_log_is_cut(batches):
    every = [row for batch in batches for row in batch]
    expected = [str(row) for i, row in enumerate(every) if row[0] is None or row not in every[:i]]
    seen = SeenRows()
    for rows in logged(every).distinct(), Predictions.concat([seen.unseen(logged(batch)) for batch in batches]):
        assert (rows.features["row"].to_list(), rows.duplicates) == (expected, len(every) - len(expected))


@pytest.mark.parametrize("step", [1, 7, 300])
def test_a_stream_remembers_the_same_rows_however_it_is_cut_or_stored(step):
    ids = np.random.default_rng(0).integers(60, size=300)
    rows, seen, form, kept = Predictions.from_probs(np.full(300, 0.8), ids=ids), SeenRows(20), Format("it"), []
    for start in range(0, 300, step):
        kept += seen.unseen(rows[start : start + step]).ids.tolist()
        if start % 49 == 0:
            seen = SeenRows(20, archive.unpack(SeenState, archive.pack(seen.state, form), form, remedy=""))
    assert kept == [each for i, each in enumerate(ids) if each not in ids[max(0, i // 20 - 1) * 20 : i]]


def test_a_long_log_that_is_replayed():
    rows = Predictions.from_probs(np.full(9000, 0.8), ids=np.arange(9000), time=np.arange(9000) // 10)
    seen = SeenRows()
    assert [len(seen.unseen(rows[start : start + 1500])) for start in (0, 1495, 2995, 100, 4000)] == [
        1500,
        1495,
        1500,
        0,
        1005,
    ]


def test_logits_whose_confidence_rounds_to_one_are_still_told_apart():
    assert len(Predictions.from_logits([[0, 50], [0, 60], [0, 50]], ids=[1, 1, 1]).distinct()) == 2


def test_a_second_delivery_may_bring_the_label_and_skipped_rows_keep_their_places():
    probs, ids = [0.9, 0.9, np.nan, 0.2, 0.2, np.nan], [1, 1, 2, 3, 3, 4]
    rows = Predictions.from_probs(probs, [None, 1, 0, 0, None, 0], ids=ids, skip_bad=True).distinct()
    assert (rows.labels.tolist(), rows.skipped.tolist()) == ([1, 0], [1, 3])


def test_a_label_that_comes_with_a_later_piece_is_not_lost_in_silence():
    def piece(*labels):
        return Predictions.from_probs([0.9, 0.2, 0.7], list(labels), ids=[1, 2, 3])

    pieces = [piece(1, None, 1), piece(1, None, None), piece(1, None, 1)]
    assert [len(each) for each in aligned(pieces, pieces[0])] == [3, 0, 0]
    for later in piece(1, 0, 1), piece(1, None, 0):
        with pytest.raises(InputError, match="comes again later with a new label"):
            list(aligned([pieces[0], later], pieces[0]))


def pets(*labels, classes=("cat", "dog")):
    return Predictions.from_probs([[0.8, 0.2]] * len(labels), list(labels), classes=classes)


def test_new_classes_and_no_answers_are_told_apart():
    strays, log = Strays(), [pets("eel", "Unsure", "?"), pets("cat", "eel", "can’t tell")]
    with pytest.warns(LeeryWarning, match=r"2 labels that are no class \('eel'\)"):
        pieces = list(aligned(log, pets("cat")))
    list(each_once(log, pets("cat"), "the log", strays))
    assert Predictions.concat(pieces).labelled.tolist() == [True, False, False, True, True, False]
    assert (strays.new_classes, strays.no_answers) == ({"eel": 2}, {"Unsure": 1, "?": 1, "can’t tell": 1})


def test_a_class_may_have_any_name():
    rows = pets("skip", "other", classes=("skip", "other"))
    assert next(aligned([rows], rows)).correct.tolist() == [True, False]
    rows.check_labels(reference=True)


def test_doubtful_labels_are_asked_about_once_and_the_map_answers():
    pieces = [pets("cat", "catt"), pets("other", "Unknown", "eel")]
    with pytest.raises(InputError, match=r"'catt', 'other', 'Unknown' are no class.*'catt=cat,other=,Unknown='"):
        list(aligned(pieces, pets("cat")))
    rows = Predictions.concat(pieces).relabelled({"catt": "cat", "other": "new_other", "Unknown": ""})
    rows.check_labels()
    assert rows.label_index.tolist() == [0, 0, -2, -1, -2]


def test_accents_may_be_encoded_either_way():
    composed, apart = (unicodedata.normalize(form, "café") for form in ("NFC", "NFD"))
    for name, label in (composed, apart), (apart, composed):
        rows = Predictions.from_probs([[0.8, 0.2]] * 2, [label, None], classes=[name, "tea"], ids=[1, 2])
        assert rows.with_labels([2], [label]).correct.all()


@pytest.mark.parametrize("ids", [np.random.default_rng(0).integers(200, size=3000), np.arange(3000) % 100])
def test_rows_that_are_alike_by_chance_are_no_repeats(ids):
    rng = np.random.default_rng(1)
    coarse = Predictions.from_probs(rng.choice([0.1, 0.3, 0.7, 0.9], 3000), ids=ids)
    assert len(coarse.distinct()) == len(SeenRows().unseen(coarse)) == 3000
    fine = Predictions.from_probs(rng.random(3000), ids=ids)
    again = Predictions.concat([fine, fine[:500]])
    assert len(again.distinct()) == len(SeenRows().unseen(again)) == 3000


def test_a_guard_answers_for_every_row_though_some_came_twice():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"id": np.arange(1000), "prob": rng.random(1000), "label": rng.integers(2, size=1000)})
    retried, guard = pl.concat([frame[:10], frame[:3]]), leery.Guard(frame)
    assert len(guard.check(retried).accepted) == len(guard.check(leery.read(retried)).accepted) == 13


@pytest.mark.parametrize("customers", [3, 200, 5000])
def test_rows_that_come_one_by_one_and_are_alike_by_chance_are_no_repeats(customers):
    rng, form = np.random.default_rng(2), Format("it")
    rows = Predictions.from_probs(rng.choice([0.1, 0.3, 0.7, 0.9], 1500), ids=rng.integers(customers, size=1500))
    seen, kept = SeenRows(100_000), 0
    for at in range(1500):
        kept += len(seen.unseen(rows[at : at + 1]))
        if at % 100 == 0:
            seen = SeenRows(100_000, archive.unpack(SeenState, archive.pack(seen.state, form), form, remedy=""))
    assert kept >= 1490  # until chance has shown itself
    unique = Predictions.from_probs(np.asarray(rows.probs), ids=np.arange(1500))
    seen = SeenRows(100_000)
    assert [len(seen.unseen(part)) for part in (unique, unique[:1], unique[-1:])] == [1500, 0, 0]
