import numpy as np
import polars as pl
import pytest

from leery import Predictions


@pytest.fixture(scope="session")
def draw():
    """A linear model over Gaussian classes, twice too sure of itself. `blind` moves rows where it does not look."""

    def rows(count, seed=0, *, blind=0.0, width=12, apart=2.5, **options):
        rng = np.random.default_rng(seed)
        labels = rng.integers(3, size=count)
        embeddings = rng.normal(size=(count, width)) + apart * np.eye(3, width)[labels]
        logits = 2 * apart * embeddings[:, :3]
        embeddings[:, 3] += 6
        embeddings[:, 4] += blind
        return Predictions.from_logits(logits, labels, embeddings=embeddings, **options)

    return rows


@pytest.fixture(scope="session")
def loans():
    """A binary model, with features of every type."""

    def rows(count, seed=0, **changes):
        rng = np.random.default_rng(seed)
        features = pl.DataFrame(
            {
                "income": rng.normal(5e4, 1e4, count),
                "children": rng.integers(4, size=count),
                "owner": rng.random(count) < 0.5,
                "branch": rng.choice(["007", "north", "=south"], count),
            }
        )
        probs = 1 / (1 + np.exp(-(features["income"].to_numpy() - 5e4) / 4e3))
        return Predictions.from_probs(probs, (rng.random(count) < probs) * 1, features=features.with_columns(**changes))

    return rows
