import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import torch
from scipy.special import softmax

import leery
from leery import InputError, LeeryWarning

X = np.random.default_rng(0).normal(size=(300, 3))
Y = X.argmax(axis=1)
CONTAINERS = {
    "array": (X, lambda batch: batch),
    "tensor": (torch.tensor(X), lambda batch: batch.numpy()),
    "list": (X.tolist(), np.array),
    "pandas": (pd.DataFrame(X, index=np.arange(300)[::-1]), lambda batch: batch.to_numpy()),
    "polars": (pl.DataFrame(X), lambda batch: batch.to_numpy()),
    "sparse": (scipy.sparse.coo_array(X), lambda batch: batch.toarray()),
    "dict": ({"a": X[:, :1], "b": X[:, 1:]}, lambda batch: np.hstack([batch["a"], batch["b"]])),
}


def identity(batch):
    return batch


def jitter(batch, level, rng):
    return batch + level * rng.normal(size=batch.shape)


def scores(sweep):
    return np.stack([rows.scores for rows in sweep.predictions])


@pytest.mark.parametrize(("inputs", "model"), CONTAINERS.values(), ids=CONTAINERS)
def test_batches_come_in_the_container_given(inputs, model):
    assert np.array_equal(leery.predict(model, inputs, Y, batch_size=70).logits, X)
    swept = leery.sweep(model, inputs, Y, lambda batch, level, rng: batch, n_levels=2, batch_size=70)
    assert np.array_equal(scores(swept), [X, X])


@pytest.mark.parametrize("batch_size", [1, 7, 32, 100, 290, 5000])
def test_batch_size_changes_nothing(batch_size):
    sized = leery.sweep(identity, X, Y, jitter, n_levels=3, batch_size=batch_size)
    assert np.array_equal(scores(sized), scores(leery.sweep(identity, X, Y, jitter, n_levels=3)))


def test_every_seed_level_and_row_has_noise_of_its_own():
    def noise(batch, level, rng):
        return rng.normal(size=batch.shape)

    drawn = [scores(leery.sweep(identity, X, Y, noise, n_levels=3, seed=seed)) for seed in (0, 1)]
    assert len(np.unique(drawn)) == np.size(drawn)


def test_every_level_has_the_same_random_sample():
    order = np.argsort(Y)
    swept = leery.sweep(identity, X[order], Y[order], lambda batch, level, rng: batch, rows=50)
    assert swept.levels == pytest.approx(np.linspace(0, 1, 40))
    assert set(swept.at(0).labels) == {0, 1, 2}
    assert (scores(swept) == swept.at(0).scores).all()
    assert all(len(rows) == 50 and rows.correct.all() for rows in swept.predictions)


@pytest.mark.parametrize("container", [np.array, torch.tensor, list, np.ndarray.tolist])
def test_editing_a_batch_in_place_harms_nothing(container):
    def wipe(batch, *_):
        for row in batch:
            row[0] = 7
        return batch

    inputs = container(X.copy())
    leery.predict(wipe, inputs)
    leery.sweep(wipe, inputs, Y, wipe, n_levels=2)
    assert np.array_equal(np.asarray(inputs), X)


def test_a_model_may_reuse_its_buffer():
    buffer = np.empty((10, 3))
    assert np.array_equal(leery.predict(lambda batch: np.add(batch, 0, out=buffer), X, batch_size=10).logits, X)


def test_no_more_than_a_batch_is_degraded_ahead():
    ahead = [0]

    def perturb(batch, level, rng):
        ahead.append(ahead[-1] + len(batch))
        return batch

    def model(batch):
        ahead.append(ahead[-1] - len(batch))
        return batch

    leery.sweep(model, X, Y, perturb, n_levels=2, batch_size=64)
    assert (max(ahead), ahead[-1]) == (64, 0)


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pl.Series])
def test_text_is_batched_by_length_and_answered_in_order(container):
    lengths, seen = np.random.default_rng(0).permutation(300) + 2, []

    def model(batch):
        seen.append([len(text) for text in batch])
        return [[len(text), 0.0] for text in batch]

    rows = leery.predict(model, container(["x" * n for n in lengths]), batch_size=8)
    assert rows.logits[:, 0].tolist() == lengths.tolist()
    assert max(map(np.ptp, seen)) == 7


def test_probabilities_classes_and_threshold():
    positive = np.array([0.05, 0.2, 0.9])
    rows = leery.predict(identity, positive, ["ok"] * 3, outputs="probs", classes=["ok", "fraud"], threshold=0.1)
    assert rows.predicted.tolist() == ["ok", "fraud", "fraud"]
    assert rows.confidence == pytest.approx([0.95, 0.2, 0.9])


def test_a_squeezed_last_row():
    assert np.array_equal(leery.predict(np.squeeze, X[:5], batch_size=4).logits, X[:5])


def test_sigmoids_taken_for_logits_are_queried():
    with pytest.warns(LeeryWarning, match="outputs='probs'"):
        leery.predict(lambda batch: 1 / (1 + np.exp(-batch[:, 0])), X)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: leery.predict(lambda batch: softmax(batch, axis=1), X), "look like probabilities"),
        (lambda: leery.predict(lambda batch: batch.argmax(axis=1), X), "one class for each input"),
        (lambda: leery.predict(lambda batch: batch[:2], X), "one row of scores for each input"),
        (lambda: leery.predict(lambda batch: None, X), "NoneType"),
        (lambda: leery.predict(lambda batch: np.ones((len(batch), len(batch))) * 2, X), "changed between batches"),
        (lambda: leery.predict(identity, [[0, 3], [np.nan, 1]]), "row 1"),
        (lambda: leery.predict(identity, X, Y[:5]), "5 labels for 300 inputs"),
        (lambda: leery.predict(identity, X, classes=["a", "b"]), "2 classes are named for 3"),
        (lambda: leery.predict(identity, X[:0]), "no inputs"),
        (lambda: leery.predict(identity, "one text"), "one str"),
        (lambda: leery.predict(identity, ["a", None]), "input 1 is None"),
        (lambda: leery.predict(identity, X, batch_size=0), "batch_size is 0"),
        (lambda: leery.predict(identity, X, outputs="scores"), "'logits' or 'probs'"),
        (lambda: leery.predict(3, X), "give a function"),
        (lambda: leery.sweep(identity, X, Y, jitter, n_levels=1), "n_levels is 1"),
        (lambda: leery.sweep(identity, X, Y, jitter, rows=0), "rows is 0"),
        (lambda: leery.sweep(identity, X, Y, lambda batch, level, rng: None), "level 0: the perturbation"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
