"""Whether `explain` finds a planted slice, names none where there is none, and gives a planted cause the largest part.

    python -m benchmarks.quality.explain [FOLDER]... [--trials N] [--only slices|causes]

Each stream's reference is split at random. The second half is changed, and 1,000 of its rows keep their labels.
Prints the table of docs/method/acting.md, for the streams in each folder (by default ../shared/streams).
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import leery
from benchmarks.data.streams import load_streams
from leery import Predictions

LABELS, MOST_ROWS = 1000, 20_000
OVERLAP = 0.6
LEAST_FALL = 0.05  # a cause is planted only if it costs this much accuracy


def halves(table: pl.DataFrame, rng: np.random.Generator) -> tuple[pl.DataFrame, pl.DataFrame]:
    table = table[rng.permutation(len(table))[:MOST_ROWS]]
    return table[: len(table) // 2], table[len(table) // 2 :]


def features_of(table: pl.DataFrame) -> pl.DataFrame:
    return table.select(pl.exclude("id", "time", "label", "embedding", "^prob(_.*)?$"))


def predictions(table: pl.DataFrame) -> Predictions:
    probs = table.select(pl.col("^prob(_.*)?$"))
    scores = probs.to_numpy() if probs.width == 1 else probs
    return Predictions.from_probs(scores, table["label"], features=features_of(table))


def explained(reference: pl.DataFrame, target: pl.DataFrame, rng: np.random.Generator) -> leery.Explanation:
    hidden = pl.Series(rng.permutation(len(target)) >= LABELS)
    target = target.with_columns(pl.when(~hidden).then("label"))
    return leery.explain(predictions(reference), predictions(target), every=len(target))


def some_rows(table: pl.DataFrame, conditions: int, rng: np.random.Generator) -> np.ndarray:
    """Each condition is a category, or one side of a random quantile."""
    features, inside = features_of(table), np.ones(len(table), dtype=bool)
    for name in rng.choice(features.columns, conditions, replace=False):
        column = features[str(name)]
        if column.dtype.is_numeric() and column.count():
            cut = column.quantile(rng.uniform(0.15, 0.85))
            passed = column > cut if rng.random() < 0.5 else column <= cut
        else:
            passed = column.eq_missing(column[int(rng.integers(len(column)))])
        inside &= passed.fill_null(False).to_numpy()
    return inside


def a_slice(table: pl.DataFrame, rng: np.random.Generator, low: float = 0.06, high: float = 0.16) -> np.ndarray | None:
    tries = (some_rows(table, 2, rng) for _ in range(300 if features_of(table).width > 1 else 0))
    return next((inside for inside in tries if low <= inside.mean() <= high), None)


def made_wrong(table: pl.DataFrame, chosen: np.ndarray, rng: np.random.Generator) -> pl.DataFrame:
    """The chosen rows get a label other than their prediction."""
    rows = predictions(table)
    other = (rows.predicted_index + rng.integers(1, len(rows.classes), len(rows))) % len(rows.classes)
    wrong = pl.Series(rows.classes).gather(other).cast(table["label"].dtype)
    return table.with_columns(label=pl.when(pl.Series(chosen & rows.correct)).then(wrong).otherwise("label"))


def slice_trials(table: pl.DataFrame, rng: np.random.Generator) -> Iterator[tuple[str, bool]]:
    reference, target = halves(table, rng)
    yield "Named, nothing changed", bool(explained(reference, target, rng).slices)
    evenly = made_wrong(target, rng.random(len(target)) < 0.1, rng)
    yield "Named, even fall", bool(explained(reference, evenly, rng).slices)
    if (planted := a_slice(target, rng)) is not None:
        slices = explained(reference, made_wrong(target, planted & (rng.random(len(target)) < 0.5), rng), rng).slices
        found = target.select(slices[0].expr).to_series().to_numpy() if slices else ~planted
        yield "Slice found", (found & planted).sum() / (found | planted).sum() >= OVERLAP


def cause_trials(table: pl.DataFrame, rng: np.random.Generator) -> Iterator[tuple[str, bool]]:
    reference, target = halves(table, rng)
    rows = predictions(target)

    def swollen(inside: np.ndarray, share: float) -> pl.DataFrame:
        """Drawn anew, so that these rows make up this share."""
        chance = np.where(inside, share / inside.sum(), (1 - share) / max((~inside).sum(), 1))
        return target[rng.choice(len(target), len(target), p=chance / chance.sum())]

    def hardest(groups: list[np.ndarray]) -> np.ndarray | None:
        return min(
            (each for each in groups if 0.03 <= each.mean() <= 0.5),
            key=lambda each: rows.correct[each].mean(),
            default=None,
        )

    of_class = hardest([rows.label_index == at for at in range(len(rows.classes))])
    of_inputs = hardest([each for each in (some_rows(target, 1, rng) for _ in range(30)) if each.mean() >= 0.1])
    relabelled = a_slice(target, rng, 0.15, 0.5)
    planted = {
        "class_mix": None if of_class is None else swollen(of_class, of_class.mean() + 0.35),
        "input_mix": None if of_inputs is None else swollen(of_inputs, 0.85),
        "same_inputs": None
        if relabelled is None
        else made_wrong(target, relabelled & (rng.random(len(rows)) < 0.5), rng),
    }
    for name, changed in planted.items():
        if changed is not None and rows.correct.mean() - predictions(changed).correct.mean() >= LEAST_FALL:
            yield name, explained(reference, changed, rng).causes[0].name == name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, default=[Path(__file__).parents[3] / "shared" / "streams"])
    parser.add_argument("--trials", type=int, default=10, help="for each stream")
    parser.add_argument("--only", choices=["slices", "causes"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", leery.LeeryWarning)
    kinds = {"slices": slice_trials, "causes": cause_trials}
    for folder in arguments.folders:
        results = pl.DataFrame(
            [
                {"stream": stream.name, "what": what, "yes": bool(yes)}
                for number, stream in enumerate(load_streams(folder))
                for trial in range(arguments.trials)
                for kind in ([arguments.only] if arguments.only else kinds)
                for what, yes in kinds[kind](
                    pl.read_parquet(folder / stream.name / "reference.parquet"), np.random.default_rng([number, trial])
                )
            ]
        )
        with pl.Config(tbl_rows=-1, tbl_cols=-1, float_precision=2):
            print(results.pivot("what", index="stream", values="yes", aggregate_function="mean"))
        for what, share, trials in results.group_by("what").agg(pl.mean("yes"), pl.len()).sort("what").rows():
            print(f"{folder.name}: {what}: {share:.0%} of {trials}", flush=True)


if __name__ == "__main__":
    main()
