"""Time-ordered streams, cut into periods and scored as ../shared/streams/README.md says.

A stream is a folder with `reference.parquet`, `log.parquet` and `labels.parquet`. make_streams.py makes more.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.isotonic import IsotonicRegression

from leery import Predictions

HURT, FINE = 0.05, 0.02


@dataclass(frozen=True)
class Stream:
    """`log` has every label. `features` has its other columns."""

    name: str
    reference: Predictions
    log: Predictions
    features: pl.DataFrame

    @property
    def period_rows(self) -> int:
        return max(250, len(self.log) // 40)

    @cached_property
    def periods(self) -> list[Predictions]:
        rows = self.period_rows
        return [self.log[start : start + rows] for start in range(0, len(self.log) - rows + 1, rows)]

    @cached_property
    def truth(self) -> np.ndarray:
        return np.array([period.correct.mean() for period in self.periods])

    @property
    def fall(self) -> np.ndarray:
        return self.reference.correct.mean() - self.truth

    def calibrated_confidence(self, parts: list[Predictions]) -> np.ndarray:
        """The baseline: the mean of an isotonic fit of correctness on confidence."""
        fit = IsotonicRegression(out_of_bounds="clip").fit(self.reference.confidence, self.reference.correct)
        return np.array([fit.predict(part.confidence).mean() for part in parts])


def load_streams(root: Path) -> list[Stream]:
    return [load_stream(folder) for folder in folders_in(root)]


def folders_in(root: Path) -> list[Path]:
    """Those of classifiers. A regressor's and a multi-label model's are passed over."""
    folders = [path.parent for path in sorted(root.glob("*/reference.parquet")) if is_of_a_classifier(path)]
    if not folders:
        raise SystemExit(f"no streams under {root}; benchmarks/data/make_streams.py makes some")
    return folders


def is_of_a_classifier(reference: Path) -> bool:
    columns = pl.read_parquet_schema(reference)
    return "prediction" not in columns and not columns["label"].is_nested()


def load_stream(folder: Path) -> Stream:
    def predictions(table: pl.DataFrame) -> Predictions:
        probs = table.select(pl.col("^prob(_.*)?$"))
        return Predictions.from_probs(probs.to_numpy() if probs.width == 1 else probs, table["label"], ids=table["id"])

    reference, log, labels = (pl.read_parquet(folder / f"{part}.parquet") for part in ("reference", "log", "labels"))
    log = log.join(labels, on="id", maintain_order="left")
    return Stream(folder.name, predictions(reference), predictions(log), log.drop("^prob(_.*)?$", "id", "label"))


def geometric_mean(values: list[float]) -> float:
    return float(np.exp(np.log(values).mean()))
