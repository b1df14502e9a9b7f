import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leery import ColumnNoise, InputError, MissingValues, Truncation, Typos, WordSwap
from leery.perturbations import CATALOGUE, choose, suited

TABLE = np.random.default_rng(0).normal([0, 1000], [1, 50], (20_000, 2))


def rng():
    return np.random.default_rng(1)


@pytest.mark.parametrize("perturb", [WordSwap(["x"]), Typos(), Truncation()])
@given(texts=st.lists(st.text(), min_size=1, max_size=4), level=st.floats(0, 1))
def test_text_contract(perturb, texts, level):
    pairs = list(zip(texts, texts, strict=True))
    assert perturb(texts, 0, rng()) == texts
    assert perturb(pairs, 0, rng()) == pairs
    assert perturb(texts, level, rng()) == perturb(texts, level, rng())
    assert [len(pair) for pair in perturb(pairs, level, rng())] == [2] * len(texts)


@pytest.mark.parametrize("level", [0.1, 0.5, 1.0])
def test_the_level_is_the_share_of_words_swapped(level):
    for side in WordSwap(["new"])([("old " * 5000, "old\n" * 5000)], level, rng())[0]:
        assert len(side.split()) == 5000
        assert side.count("new") / 5000 == pytest.approx(level, abs=0.02)


def test_words_default_to_those_of_the_whole_set_in_a_fixed_order():
    assert suited(WordSwap(), [("b a", "c"), ("a", "d")]).words == WordSwap({"d", "c", "b", "a"}).words == tuple("abcd")


def test_typos_touch_letters_only():
    (typed,) = Typos()(["word 123, " * 500], 1, rng())
    assert typed.count(" 123, ") == 500
    assert typed.count("word ") < 100


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_keep_their_other_columns(frame):
    table = frame({"text": ["a b", "c"], "age": [30, 40]})
    swapped, emptied = WordSwap(["x"])(table, 1, rng()), MissingValues(0)(table, 1, rng())
    assert (list(swapped["text"]), list(swapped["age"])) == (["x x", "x"], [30, 40])
    assert (list(emptied["text"]), list(emptied["age"])) == (["a b", "c"], [0, 0])
    assert (list(table["text"]), list(table["age"])) == (["a b", "c"], [30, 40])


@pytest.mark.parametrize("perturb", CATALOGUE["table"].values(), ids=CATALOGUE["table"])
def test_level_zero_leaves_a_table_alone(perturb):
    gappy = np.array([[1.5, np.nan, np.nan], [2.5, 7.0, np.nan]])
    assert np.array_equal(perturb(gappy, 0, rng()), gappy, equal_nan=True)


def test_column_noise_keeps_each_columns_scale():
    noisy = ColumnNoise()(TABLE, 0.75, rng())
    assert noisy.std(axis=0) == pytest.approx([1, 50], rel=0.02)
    assert noisy[:, 1].mean() == pytest.approx(1000, abs=1)
    assert np.corrcoef(noisy[:, 1], TABLE[:, 1])[0, 1] == pytest.approx(0.5, abs=0.02)


def test_missing_values():
    assert np.isnan(MissingValues()(TABLE, 0.3, rng())).mean() == pytest.approx(0.3, abs=0.01)
    assert suited(MissingValues("median"), TABLE)(TABLE[:1], 1, rng())[0] == pytest.approx(np.median(TABLE, axis=0))


def test_sweeps_are_chosen_by_the_kind_of_input():
    assert list(choose(None, np.zeros((2, 8, 8)))) == ["noise", "black", "grey", "white"]
    assert list(choose(None, [("a", "b")])) == ["swap"]
    assert list(choose(None, TABLE)) == ["noise", "imputed"]
    with pytest.raises(InputError, match=r"no sweep 'blur' for text.*'typos'"):
        choose(["blur"], ["a"])
    with pytest.raises(InputError, match="your own"):
        choose(None, [[1, 2], [3]])
