import os
import subprocess
import sys

import numpy as np
import pytest
from numba import njit
from scipy.special import logsumexp

from leery.stats.compiled import on_compiling
from leery.stats.softmax import odds_against, top_and_odds, top_class


def in_order(classes):
    return np.arange(classes, dtype=np.int32)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("classes", [2, 10, 31, 32, 45, 1000])
@pytest.mark.parametrize("scale", [0.01, 4, 100])
def test_the_odds_against_the_top_class_have_ten_digits(classes, scale, dtype):
    logits = np.random.default_rng(classes).normal(1000, scale, (150, classes)).astype(dtype)
    top, odds = top_and_odds(logits, in_order(classes))
    gaps = logits.astype(np.longdouble) - logits.max(axis=1, keepdims=True)
    gaps[np.arange(150), logits.argmax(axis=1)] = -np.inf

    assert np.array_equal(top, logits.argmax(axis=1))
    np.testing.assert_allclose(odds, np.exp(logsumexp(gaps, axis=1)).astype(float), rtol=1e-10, atol=1e-300)
    assert np.array_equal(odds, odds_against(logits, top))


@pytest.mark.parametrize("classes", [10, 100])
def test_ties_are_exact_and_go_by_the_order_given(classes):
    logits = np.full((1, classes), -np.inf, np.float32)
    logits[0, [4, 7]] = 3
    assert [each.tolist() for each in top_and_odds(logits, in_order(classes))] == [[4], [1.0]]
    assert top_and_odds(logits, in_order(classes)[::-1].copy())[0].tolist() == [7]
    assert top_class(logits[:0], in_order(classes)).size == top_and_odds(logits[:0], in_order(classes))[1].size == 0


@pytest.mark.parametrize("fault", [np.nan, np.inf])
@pytest.mark.parametrize("classes", [10, 75])
def test_a_faulty_row_gives_nan_and_spares_its_neighbours(fault, classes):
    logits = np.random.default_rng(0).normal(size=(150, classes)).astype(np.float32)
    _, sound = top_and_odds(logits, in_order(classes))
    logits[np.arange(0, 150, 2), np.arange(75) % classes] = fault
    _, odds = top_and_odds(logits, in_order(classes))
    assert np.isnan(odds[::2]).all()
    assert np.array_equal(odds[1::2], sound[1::2])


def test_the_loops_compile_where_no_cache_can_be_written():
    """Numba is left with one place to look for a cache folder, which serves notebooks only."""
    script = "import leery.monitoring.monitor, leery.monitoring.fitted.kernels, leery.stats.wide_kernels\n"
    script += "import leery.stats.kernels as k, numpy as np\n"
    script += "print(k.share_beaten(np.ones(1), np.zeros(1))[0], k.share_beaten.stats.cache_path)"
    nowhere = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator"}
    run = subprocess.run([sys.executable, "-c", script], env=nowhere, capture_output=True, text=True)
    assert run.stdout.split() == ["1.0", "None"], run.stderr


def test_compiling_is_told_once_and_only_when_it_happens():
    told, loop = [], njit(lambda x: x + 1)
    with on_compiling(lambda: told.append("first")):
        assert (loop(1), loop(1.5)) == (2, 2.5)
    with on_compiling(lambda: told.append("again")):
        loop(1)
    assert told == ["first"]
