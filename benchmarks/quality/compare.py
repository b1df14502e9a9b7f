"""`leery.compare` with a few labels, beside the truth from all of them.

    python -m benchmarks.quality.compare [FOLDER]... [--draws 100] [--task TASK] [--metric NAME] [--only WAY]...
        [--each]

Prints its tables. A stream's challenger is its challenger.parquet, or else the next model that was
fitted to the same data, as in the folders of benchmarks/data/make_streams.py. The margin is 0, so that no wrong winner
hides behind `same`.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np
import polars as pl

import leery
from benchmarks.data.streams import geometric_mean, is_of_a_classifier, load_stream
from leery import Predictions
from leery.estimation import HarmRule
from leery.metrics.metric import CLASSIFIERS
from leery.metrics.terms import tag_terms, value_terms

LABELS, MOST_WORTH, BATCHES = 100, 20, 10


@dataclass(frozen=True)
class Match:
    """`champion` has every label, and `challenger` has the same rows in the same order."""

    name: str
    champion: Predictions
    challenger: Predictions
    metric: str | None = None

    def compare(self, labels: pl.DataFrame | None = None) -> "leery.Comparison":
        """With the true labels of these ids."""
        rows = self.champion.without_labels()
        if labels is not None and len(labels):
            labels = labels.join(self.truth, on="id")
            rows = rows.with_labels(labels["id"], labels["truth"], labels["chance"])
        return leery.compare(rows, self.challenger, metric=self.metric, margin=0, every=len(rows))

    @cached_property
    def truth(self) -> pl.DataFrame:
        rows = self.champion
        labels = rows.columns.labels.to_list() if rows.task.kind == "classification" else rows.labels.tolist()
        return pl.DataFrame({"id": rows.ids, "truth": labels})

    @cached_property
    def blind(self) -> "leery.Comparison":
        return self.compare()

    @cached_property
    def gain(self) -> np.ndarray:
        """By row, in accuracy."""
        return (self.challenger.predicted == self.champion.labels) * 1.0 - self.champion.correct

    def levelled(self) -> "Match":
        """Two models that are exactly as accurate: the outputs are swapped on random rows that the better one wins."""
        wins = np.random.default_rng(0).permutation(np.flatnonzero(self.gain == np.sign(self.gain.sum())))
        lead = int(abs(self.gain.sum()))
        swapped = np.isin(np.arange(len(self.gain)), wins[: lead // 2])[:, None]
        old, new = self.champion, self.challenger.aligned_to(self.champion)
        probs = np.where(swapped, new.probs, old.probs), np.where(swapped, old.probs, new.probs)
        kept = np.delete(np.arange(len(old)), wins[lead // 2 : lead - lead // 2])
        old, new = (Predictions.from_probs(each, old.labels, classes=old.classes, ids=old.ids)[kept] for each in probs)
        return replace(self, champion=old, challenger=new.without_labels())


def matches(root: Path) -> Iterator[Match]:
    folders = [path.parent for path in sorted(root.glob("*/reference.parquet")) if is_of_a_classifier(path)]
    outputs = {each: each / "challenger.parquet" for each in folders if (each / "challenger.parquet").exists()}
    if not outputs:
        siblings = (list(found) for _, found in groupby(folders, lambda each: each.name.rpartition("-")[0]))
        outputs = {each[0]: each[1] / "log.parquet" for each in siblings if each[1:]}
    for folder, path in outputs.items():
        log = load_stream(folder).log
        log = log.relabelled(dict.fromkeys(log.labels[log.label_index < 0], "new_class"))
        table = pl.DataFrame({"id": log.ids}).join(pl.read_parquet(path), on="id", maintain_order="left")
        probs = table.select(pl.col("^prob(_.*)?$"))
        yield Match(
            folder.name, log, Predictions.from_probs(probs.to_numpy() if probs.width == 1 else probs, ids=log.ids)
        )


def task_matches(root: Path, task: str) -> Iterator[Match]:
    """Of regressors, or of multi-label models."""
    folders = sorted(root.glob("reg-*" if task == "regression" else "multi-*"))
    outputs = {each: each / "challenger.parquet" for each in folders if (each / "challenger.parquet").exists()}
    siblings = (list(found) for _, found in groupby(folders, lambda each: each.name.rpartition("-")[0]))
    for folder, path in (outputs or {each[0]: each[1] / "log.parquet" for each in siblings if each[1:]}).items():
        log = leery.read(folder / "log.parquet", labels=folder / "labels.parquet", task=task)
        table = pl.DataFrame({"id": log.ids}).join(pl.read_parquet(path), on="id", maintain_order="left")
        yield Match(folder.name, log, leery.read(table, task=task))


def plain_variance(match: Match) -> float:
    """Of the difference between the two models on some random labelled rows alone."""
    if (task := match.champion.task.name) in CLASSIFIERS:
        return match.gain.var() / LABELS if match.metric in (None, "accuracy") else np.nan
    metric, labels = HarmRule(match.metric).metric_for(task), match.champion.label_values
    terms_of = value_terms if task == "regression" else tag_terms
    both = [terms_of(rows.predicted_values, labels) for rows in (match.champion, match.challenger)]
    draws = np.random.default_rng(0).integers(len(labels), size=(500, LABELS))
    found = np.array([[metric.of(terms[rows].sum(axis=0)) for terms in both] for rows in draws], float)
    truth = np.array([metric.of(terms.sum(axis=0)) for terms in both])
    return np.nanmean(
        (np.diff(abs(found) if metric.signed else found) - np.diff(abs(truth) if metric.signed else truth)) ** 2
    )


def given(ids: np.ndarray, chance: float | None = None) -> pl.DataFrame:
    return pl.DataFrame({"id": ids}).with_columns(chance=pl.lit(chance, pl.Float64))


def then_chosen(match: Match, labels: pl.DataFrame, rows: int, seed: int) -> pl.DataFrame:
    return pl.concat([labels, match.compare(labels).sample(rows, seed=seed).select("id", "chance")])


def chosen(match: Match, seed: int, rows: int = LABELS) -> pl.DataFrame:
    return match.blind.sample(rows, seed=seed).select("id", "chance")


def at_random(match: Match, seed: int, rows: int = LABELS) -> pl.DataFrame:
    return given(np.random.default_rng(seed).choice(match.champion.ids, rows, replace=False))


def after_complaints(match: Match, seed: int) -> pl.DataFrame:
    wrong = match.champion.ids[~match.champion.correct]
    return then_chosen(match, given(np.random.default_rng(seed).permutation(wrong)[:200], 1), LABELS, seed)


WAYS: dict[str, tuple[str, Callable[[Match, int], pl.DataFrame]]] = {
    "chosen": ("100 from `sample`", chosen),
    "rounds": ("10, and then 90", lambda match, seed: then_chosen(match, chosen(match, seed, 10), 90, seed)),
    "part": ("The first 100 of 250", lambda match, seed: chosen(match, seed, 250).head(LABELS)),
    "complaints": ("200 complaints, then 100", after_complaints),
    "mixed": ("200 random, then 100", lambda match, seed: then_chosen(match, at_random(match, seed, 200), 100, seed)),
    "random": ("100 random, with no `chance`", at_random),
}


def scores(match: Match, way: Callable[[Match, int], pl.DataFrame], draws: int) -> list[float]:
    """A label's worth, the range's width, and how often it holds, the right model wins, and the wrong one does."""
    truth = leery.compare(match.champion, match.challenger, metric=match.metric, margin=0)
    found = [match.compare(way(match, seed)) for seed in range(draws)]
    error = np.mean([(each.difference - truth.difference) ** 2 for each in found])
    return [
        np.minimum(MOST_WORTH, plain_variance(match) / max(error, 1e-30)),
        np.mean([each.high - each.low for each in found]),
        np.mean([each.low <= truth.difference <= each.high for each in found]),
        np.mean([each.verdict == truth.verdict for each in found]),
        np.mean([each.verdict in {"better", "worse"} - {truth.verdict} for each in found]),
    ]


def ever_declared(match: Match, seed: int, rows: int) -> bool:
    """Whether either model wins at any look."""
    labels, now = given(match.champion.ids[:0]), match.blind
    for _ in range(BATCHES):
        labels = pl.concat([labels, now.sample(rows, seed=seed).select("id", "chance")])
        if (now := match.compare(labels)).verdict != "undecided":
            break
    return now.verdict in ("better", "worse")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="*", type=Path, default=[Path("../shared/streams")])
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--metric")
    parser.add_argument("--task", choices=["regression", "multilabel"], help="by default, classifiers")
    parser.add_argument("--only", action="append", choices=[*WAYS, "equal"])
    parser.add_argument("--each", action="store_true", help="a line for each stream too")
    asked = parser.parse_args()
    every = (task_matches(folder, asked.task) if asked.task else matches(folder) for folder in asked.folders)
    found = [replace(match, metric=asked.metric) for some in every for match in some]
    line = "| {} | {:.1f} | {:.3f} | {:.1%} | {:.1%} | {:.1%} |".format
    print(
        f"{len(found)} streams\n\n| Labels | Worth | Width | Range holds | Right winner | Wrong winner |\n{'|---' * 6}|"
    )
    for name, (title, way) in WAYS.items():
        if name in (asked.only or WAYS) and not (asked.task and name == "complaints"):
            table = np.array([scores(match, way, asked.draws) for match in found])
            for match, row in zip(found * asked.each, table, strict=False):
                print(line(match.name, *row))
            print(line(title, geometric_mean(table[:, 0]), *table[:, 1:].mean(axis=0)), flush=True)
    if "equal" in (asked.only or ["equal"]) and not (asked.metric or asked.task):
        for rows in (20, 50):
            equal = map(Match.levelled, found)
            rate = np.mean([ever_declared(match, seed, rows) for match in equal for seed in range(asked.draws)])
            print(f"\nOf two equal models, one wins in {rate:.1%}, looking after each of {BATCHES} batches of {rows}.")


if __name__ == "__main__":
    main()
