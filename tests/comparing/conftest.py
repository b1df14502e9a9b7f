from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax

import leery


@dataclass
class Models:
    """Two models' probabilities for the same rows, and the truth."""

    old: np.ndarray
    new: np.ndarray
    truth: np.ndarray

    @property
    def ids(self):
        return np.arange(len(self.truth))

    @property
    def difference(self):
        return np.mean(self.new.argmax(axis=1) == self.truth) - np.mean(self.old.argmax(axis=1) == self.truth)

    def compare(self, *rounds, **options):
        """With the true labels of each round, which is a frame of `id` and `chance`, or else ids."""
        old, new = (leery.Predictions.from_probs(probs, ids=self.ids) for probs in (self.old, self.new))
        for picks in rounds:
            ids, chance = (
                (picks["id"].to_numpy(), picks["chance"]) if isinstance(picks, pl.DataFrame) else (picks, None)
            )
            old = old.with_labels(ids, self.truth[ids], chance)
        return leery.compare(old, new, **{"every": len(old)} | options)


@pytest.fixture(scope="session")
def models():
    """models(rows, classes, gain): the challenger's signal is stronger by `gain`."""

    def make(rows=2000, classes=2, gain=0.5, seed=0):
        rng = np.random.default_rng(seed)
        truth = rng.choice(classes, rows, p=softmax(-0.5 * np.arange(classes)))
        shared, signal = rng.normal(size=(rows, classes)), np.eye(classes)[truth]
        logits = (shared + rng.normal(size=shared.shape) / 2 + (1.2 + more) * signal for more in (0, gain))
        return Models(*(softmax(each, axis=1) for each in logits), truth)

    return make
