"""However a regressor's or a multi-label model's log is written, it is read as it was meant, or refused in words."""

import csv
import io
import json
import warnings

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import leery
from leery import InputError, LeeryWarning

NAMES = ["oil", "Gold", "money-fx", "real estate", "r&d", "a/b", "v1.2", "été", "日本", "no", "women's", "c++"]
TAGS = st.lists(st.sampled_from(NAMES), min_size=2, max_size=4, unique=True)
SPELLINGS = [json.dumps, str, lambda tags: str(np.array(tags)), *(mark.join for mark in ("|", ";", ", "))]
PIECES = [*"[]{}()'\",;|: \n01-.e%\\", "oil", "Gold", "None", "true", "null", "np.str_(", "NaN", "1e999", "9" * 30]
CELLS = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.lists(st.sampled_from(PIECES), max_size=8).map("".join),
    lambda cells: st.lists(cells, max_size=3) | st.dictionaries(st.sampled_from(["oil", "gold", "0", ""]), cells),
    max_leaves=5,
)


def as_csv(columns, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return io.BytesIO(text.getvalue().encode())


def as_jsonl(columns):
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return io.BytesIO("".join(f"{json.dumps(row)}\n" for row in rows).encode())


@given(TAGS, st.sampled_from(SPELLINGS), st.sampled_from(",;\t"), st.booleans(), st.integers(0, 99))
def test_tags_come_back_however_they_are_spelt(tags, spell, separator, apart, seed):
    rng = np.random.default_rng(seed)
    probs, marks = rng.random((12, len(tags))), rng.random((12, len(tags))) < 0.5
    log = {"id": rng.permutation(99)[:12]} | {f"prob_{tag}": probs[:, at] for at, tag in enumerate(tags)}
    labels = {"id": log["id"], "label": [spell(np.array(tags)[row].tolist()) or "none" for row in marks]}
    source, theirs = (log, as_csv(labels, separator)) if apart else (log | labels, None)
    rows = leery.read(as_csv(source, separator), labels=theirs, task="multilabel")
    assert rows.classes == tuple(tags) and rows.labelled.all()
    np.testing.assert_array_equal(rows.label_values, marks)
    np.testing.assert_array_equal(rows.probs, probs)


@given(
    st.lists(st.integers(-(10**7), 10**7), min_size=2, max_size=8),
    st.integers(0, 4),
    st.sampled_from(
        [(",", "", "."), (",", ",", "."), (";", "", ","), (";", ".", ","), (";", " ", ","), ("\t", ",", ".")]
    ),
)
def test_no_mark_in_a_number_is_misread(digits, decimals, marks):
    separator, thousands, point = marks
    values = [each / 10**decimals for each in digits]
    spelt = [f"{value:,.{decimals}f}".translate({ord(","): thousands, ord("."): point}) for value in values]
    try:
        rows = leery.read(as_csv({"prediction": spelt, "label": spelt[::-1]}, separator), task="regression")
    except InputError as error:
        assert "before thousands or decimals" in str(error) and separator != ","
    else:
        assert (rows.predicted.tolist(), rows.labels.tolist()) == (values, values[::-1])


@given(st.lists(CELLS, min_size=3, max_size=3), st.sampled_from([as_csv, as_jsonl, dict]), st.integers(0, 5))
def test_any_cells_are_read_or_refused_in_words(cells, write, case):
    tagged, where = divmod(case, 3)
    log = {"prob_oil": [0.9, 0.2, 0.4], "prob_gold": [0.8, 0.1, 0.3]} if tagged else {"prediction": [1.5, 20.5, 7.25]}
    log, labels = {"id": [5, 3, 8]} | log, {"id": [3, 5, 8], "label": cells}
    source = [log | {"label": cells}, log, log | {list(log)[-1]: cells}][where]
    with warnings.catch_warnings(action="ignore", category=LeeryWarning):
        try:
            task = "multilabel" if tagged else "regression"
            rows = leery.read(write(source), labels=write(labels) if where == 1 else None, task=task)
        except InputError:
            return
    assert np.isfinite(rows.predicted_values).all() and np.isfinite(rows.label_values[rows.labelled]).all()
    assert leery.Predictions.from_bytes(rows.to_bytes()).labelled.tolist() == rows.labelled.tolist()
