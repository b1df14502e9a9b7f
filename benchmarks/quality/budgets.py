"""How many labels settle every period's state: round after round of `sample`, with `total` and with `rows`.

    python -m benchmarks.quality.budgets [FOLDER]... [--draws 3] [--each]

Prints a table for the streams in each folder (by default ../shared/streams). The right state of a
period is the one that it has with every label.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import leery
from benchmarks.data.streams import Stream, geometric_mean, load_streams
from leery import Predictions
from leery.estimation import Estimator, HarmRule, judge

FIRST, GROWTH = 10, 0.5  # labels a period in the first round; each later round adds this share of those so far
RIGHT = 0.9
WAYS = {"rows": "An even spread, `--rows`", "total": "`--total`"}


def states_of(estimator: Estimator, log: Predictions, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Each period's state, with `changed` as `steady`, and the range and the value of its accuracy."""
    found = estimator.assess([estimator.count(log[start : start + rows]) for start in range(0, len(log), rows)])
    states = [each.state for each in judge(found, HarmRule().limits(estimator), changed=[False] * len(found))]
    return np.array(states), np.array([each.metrics["accuracy"].span for each in found])


def rounds(stream: Stream, estimator: Estimator, way: str, seed: int) -> Iterator[dict]:
    """Until no period is in doubt and most are right, which is so at the latest when every row has a label."""
    periods, rows = len(stream.periods), stream.period_rows
    whole = stream.log[: periods * rows].with_columns(ids=pl.Series(np.arange(periods * rows)))
    right, log, each = states_of(estimator, whole, rows)[0], whole.without_labels(), 0
    while True:
        more = max(FIRST, round(GROWTH * each))
        asked, each = {way: more * periods if way == "total" else more}, each + more
        todo = leery.sample(stream.reference, log, every=rows, seed=seed, **asked)
        log = log.with_labels(todo["id"], whole.labels[todo["id"].to_numpy()], todo["chance"])
        states, (low, value, high) = (found := states_of(estimator, log, rows))[0], found[1].T
        line = {
            "labels": log.labelled.sum() / periods,
            "in_doubt": int((np.isin(states, ["at_risk", "unknown"]) & (states != right)).sum()),
            "right": (states == right).mean(),
            "holds": ((low <= stream.truth + 1e-9) & (stream.truth <= high + 1e-9)).mean(),
            "error": np.abs(value - stream.truth).mean(),
            "bias": (value - stream.truth).mean(),
        }
        yield {"stream": stream.name, "way": way, "seed": seed} | line
        if not line["in_doubt"] and line["right"] >= RIGHT:
            return


def summary(table: pl.DataFrame) -> list[dict[str, str]]:
    labels, settled = pl.col("labels"), pl.col("in_doubt") == 0
    runs = table.group_by("way", "stream", "seed").agg(
        settle=labels.filter(settled).min(),
        right_then=pl.col("right").filter(settled).first(),
        most=labels.filter(pl.col("right") >= RIGHT).min(),
        holds=pl.mean("holds"),
        bias=pl.mean("bias"),
        error=pl.first("error"),
    )
    return [
        {
            "": title,
            "Labels a period until none is in doubt": f"{geometric_mean(own['settle'].to_list()):.0f}",
            "States then right": f"{own['right_then'].mean():.1%}",
            "Until 90% are right": f"{geometric_mean(own['most'].to_list()):.0f}",
            "Error after the first round": f"{own['error'].mean():.3f}",
            "Range holds": f"{own['holds'].mean():.0%}",
            "Bias": f"{own['bias'].mean():+.4f}",
        }
        for way, title in WAYS.items()
        if len(own := runs.filter(way=way))
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="*", default=[Path("../shared/streams")])
    parser.add_argument("--draws", type=int, default=3, help="of the labels")
    parser.add_argument("--each", action="store_true", help="add lines for each stream")
    args = parser.parse_args()
    warnings.simplefilter("ignore", leery.LeeryWarning)  # of the new classes that some streams have
    for root in args.folders:
        fitted = [(stream, Estimator.fit(stream.reference, methods=False)) for stream in load_streams(root)]
        table = pl.DataFrame(
            line for each in fitted for way in WAYS for seed in range(args.draws) for line in rounds(*each, way, seed)
        )
        lines = summary(table)
        for part in table.partition_by("stream") if args.each else []:
            lines += [line | {"": f"`{part['stream'][0]}`: {line['']}"} for line in summary(part)]
        print(f"{root}\n\n| {' | '.join(lines[0])} |\n|---{'|--:' * (len(lines[0]) - 1)}|")
        print(*(f"| {' | '.join(each.values())} |" for each in lines), "", sep="\n")
