from datetime import datetime

import numpy as np
import polars as pl
import pytest

import leery


class Traffic:
    """A calibrated binary model's rows as a frame: one every `minutes`, from Monday 2024-01-01."""

    def __call__(self, rows, *, seed=0, minutes=1.44):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=rows)
        prob = 1 / (1 + np.exp(-3 * x))
        times = np.datetime64(datetime(2024, 1, 1)) + (np.arange(rows) * round(minutes * 60e6)).astype("m8[us]")
        return pl.DataFrame(
            {
                "id": np.arange(rows),
                "time": times,
                "x": x,
                "noise": rng.normal(5000, 1000, size=rows),
                "region": rng.choice(["north", "south", "west"], size=rows),
                "prob": prob,
                "label": (rng.random(rows) < prob).astype(int),
            }
        )

    @staticmethod
    def rows(frame):
        """The frame as Predictions, with whichever columns it has."""
        return leery.Predictions.from_probs(
            frame["prob"].to_numpy(),
            frame["label"].to_list() if "label" in frame else None,
            time=frame["time"].to_numpy() if "time" in frame else None,
            ids=frame.get_column("id", default=None),
            features=frame.drop("id", "time", "prob", "label", strict=False),
        )

    @staticmethod
    def flipped(frame, where):
        """With a third of the labels wrong where the condition holds, and nothing to see in the outputs."""
        return frame.with_columns(
            label=pl.when(where & (pl.col("id") % 3 == 0)).then(1 - pl.col("label")).otherwise("label")
        )


@pytest.fixture(scope="session")
def traffic():
    return Traffic()


@pytest.fixture(scope="session")
def reference(traffic):
    return traffic.rows(traffic(6000, seed=1))
