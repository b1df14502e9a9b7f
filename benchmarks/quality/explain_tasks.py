"""`explain.py`'s trials of slices, for regressors and multi-label models.

    python -m benchmarks.quality.explain_tasks FOLDER... [--trials N]

In a planted slice a regressor's errors are tripled, and in half of the rows one tag is made wrong.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import leery
from benchmarks.quality.explain import LABELS, OVERLAP, a_slice, halves


def spoilt(table: pl.DataFrame, inside: np.ndarray, strength: float, rng: np.random.Generator) -> pl.DataFrame:
    if "prediction" in table.columns:
        error = (pl.col("label") - pl.col("prediction")) * pl.Series(1 + 2 * strength * inside)
        return table.with_columns(label=pl.col("prediction") + error)
    outputs = leery.read(table, task="multilabel")
    truth, tag = outputs.label_values.copy(), rng.integers(len(outputs.classes), size=len(table))
    rows = np.flatnonzero(inside & (rng.random(len(table)) < strength / 2))
    truth[rows, tag[rows]] = ~outputs.predicted_values[rows, tag[rows]]
    tags = [np.compress(row, outputs.classes).tolist() for row in truth]
    return table.with_columns(label=pl.Series(tags, dtype=pl.List(pl.String)))


def trials(table: pl.DataFrame, rng: np.random.Generator) -> Iterator[tuple[str, bool]]:
    reference, target = halves(table.drop("text", "embedding", "time", strict=False), rng)
    task = "regression" if "prediction" in table.columns else "multilabel"

    def slices(rows: pl.DataFrame) -> tuple:
        rows = rows.with_columns(pl.when(pl.Series(rng.permutation(len(rows)) < LABELS)).then("label"))
        return leery.explain(reference, rows, task=task, every=len(rows)).slices

    if (planted := a_slice(target.drop("prediction", "low", "high", strict=False), rng)) is not None:
        yield f"{task}: named, nothing changed", bool(slices(target))
        yield f"{task}: named, even harm", bool(slices(spoilt(target, np.ones(len(target), bool), 0.3, rng)))
        named = slices(spoilt(target, planted, 1, rng))
        found = target.select(named[0].expr).to_series().to_numpy() if named else ~planted
        yield f"{task}: slice found", (found & planted).sum() / (found | planted).sum() >= OVERLAP


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--trials", type=int, default=4, help="for each stream")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", leery.LeeryWarning)
    for folder in arguments.folders:
        references = sorted([*folder.glob("reg-*/reference.parquet"), *folder.glob("multi-*/reference.parquet")])
        results = pl.DataFrame(
            {"what": what, "yes": bool(yes)}
            for number, path in enumerate(references)
            for trial in range(arguments.trials)
            for what, yes in trials(pl.read_parquet(path), np.random.default_rng([number, trial]))
        )
        for what, share, count in results.group_by("what").agg(pl.mean("yes"), pl.len()).sort("what").rows():
            print(f"{folder.name}: {what}: {share:.0%} of {count}", flush=True)


if __name__ == "__main__":
    main()
