"""The estimate and the rule for harm with a few labels a period, on time-ordered streams.

    python -m benchmarks.quality.labels [FOLDER]... [--draws 5] [--only WAY] [--each]

Prints the tables of docs/method/harm.md, for the streams in each folder (by default ../shared/streams).
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

import leery
from benchmarks.data.streams import FINE, HURT, Stream, geometric_mean, load_streams
from leery import Predictions
from leery.estimation import Estimator, HarmRule, judge

LABELS = 50


def labelled(period: Predictions, picks: np.ndarray) -> Predictions:
    return period.without_labels().with_labels(period.ids[picks], period.labels[picks])


def at_random(stream: Stream, seed: int, *, labels: int = LABELS, part: float = 1) -> list[Predictions]:
    """So many labels, from the first `part` of each period."""
    rng, among = np.random.default_rng(seed), round(part * stream.period_rows)
    return [labelled(period, rng.choice(among, labels, replace=False)) for period in stream.periods]


def by_sample(stream: Stream, seed: int) -> list[Predictions]:
    log, rows = stream.log[: len(stream.periods) * stream.period_rows], stream.period_rows
    todo = leery.sample(stream.reference, log.without_labels(), rows=LABELS, every=rows, seed=seed)
    truth = todo.join(pl.DataFrame({"id": log.ids, "truth": log.labels.tolist()}), on="id")
    log = log.without_labels().with_labels(truth["id"], truth["truth"], truth["chance"])
    return [log[start : start + rows] for start in range(0, len(log), rows)]


WAYS: dict[str, tuple[str, Callable[[Stream, int], list[Predictions]]]] = {
    "random": ("50 random labels", at_random),
    "third": ("50 from the first third", lambda stream, seed: at_random(stream, seed, part=1 / 3)),
    "all_third": (
        "All of the first third",
        lambda stream, _: [labelled(period, np.arange(len(period) // 3)) for period in stream.periods],
    ),
    "few": ("10 random labels", lambda stream, seed: at_random(stream, seed, labels=10)),
    "sample": ("50 from `sample`", by_sample),
    "all": ("Every label", lambda stream, _: stream.periods),
}


def scored(stream: Stream, estimator: Estimator, periods: list[Predictions]) -> pl.DataFrame:
    found = estimator.assess([estimator.count(period) for period in periods])
    low, value, high = np.array([each.metrics["accuracy"].span for each in found]).T
    weights = [None if each.chance is None else 1 / each.chance[each.labelled] for each in periods]
    alone = np.array([np.average(p.correct[p.labelled], weights=w) for p, w in zip(periods, weights, strict=True)])
    states = {
        name: [each.state for each in judge(found, rule.limits(estimator))]
        for name, rule in {"state": HarmRule("accuracy", HURT), "default": HarmRule()}.items()
    }
    table = {
        "stream": stream.name,
        "error": np.abs(value - stream.truth),
        "baseline": np.abs(alone - stream.truth),
        "holds": (low <= stream.truth + 1e-9) & (stream.truth <= high + 1e-9),
        "width": high - low,
        "below": value < stream.truth,
        "simple": stream.reference.correct.mean() - alone > HURT,
        "fall": stream.fall,
    }
    return pl.DataFrame(table | states)


def shares(table: pl.DataFrame, which: pl.Expr) -> str:
    found = (
        table.filter(among).select(which.mean()).item() for among in (pl.col("fall") > HURT, pl.col("fall") < FINE)
    )
    return ", ".join("–" if share is None else f"{share:.1%}" for share in found)


def line(table: pl.DataFrame) -> dict[str, str]:
    ratios = table.group_by("stream").agg(ratio=pl.mean("error") / pl.mean("baseline"))["ratio"]
    return {
        "Error": f"{table['error'].mean():.3f}",
        "÷ labels alone": f"{geometric_mean(ratios.to_list()):.2f}" if table["baseline"].max() > 1e-9 else "–",
        "Range holds": f"{table['holds'].mean():.0%}",
        "Width": f"{table['width'].mean():.3f}",
        "`hurt`: hurt, fine": shares(table, pl.col("state") == "hurt"),
        "Red": shares(table, pl.col("state").is_in(["at_risk", "hurt"])),
        "Simple rule": shares(table, pl.col("simple")),
        "`hurt` by default": shares(table, pl.col("default") == "hurt"),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="*", default=[Path("../shared/streams")])
    parser.add_argument("--draws", type=int, default=5, help="of the labels")
    parser.add_argument("--only", choices=WAYS, action="append", help="one way of picking them")
    parser.add_argument("--each", action="store_true", help="add a line for each stream")
    args = parser.parse_args()
    for root in args.folders:
        fitted = [(stream, Estimator.fit(stream.reference, methods=False)) for stream in load_streams(root)]
        lines = []
        for way in args.only or WAYS:
            (title, pick), seeds = WAYS[way], range(1 if way.startswith("all") else args.draws)
            table = pl.concat(scored(*each, pick(each[0], seed)) for each in fitted for seed in seeds)
            parts = table.partition_by("stream") if args.each else []
            lines += [{"": title} | line(table), *({"": f"`{part['stream'][0]}`"} | line(part) for part in parts)]
        print(f"{root}\n\n| {' | '.join(lines[0])} |\n|---{'|--:' * (len(lines[0]) - 1)}|")
        print(*(f"| {' | '.join(each.values())} |" for each in lines), "", sep="\n")
