"""The estimate and the rule for harm on time-ordered streams: without labels, with 50 a period, and with `sample`'s.

    python -m benchmarks.quality.streams [FOLDER]... [--draws 5] [--no-peer]

Prints the tables of docs/estimate-method.md, for the streams in each folder (by default ../shared/streams).
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import leery
from benchmarks.data.streams import FINE, HURT, Stream, geometric_mean, load_streams
from benchmarks.quality.estimate import JOB, print_table, save_for_peer
from benchmarks.speed import peers
from leery import Predictions
from leery.estimation import Estimator, HarmRule

LABELS = 50


def judged(stream: Stream, estimator: Estimator, periods: list[Predictions]) -> pl.DataFrame:
    found = estimator.assess([estimator.count(period) for period in periods])
    accuracy = [each.metrics["accuracy"] for each in found]
    states = [HarmRule().judge(each, estimator.reference_metrics, changed=False).state for each in found]
    return pl.DataFrame(
        {
            "error": np.abs([each.value for each in accuracy] - stream.truth),
            "holds": [each.low <= truth <= each.high for each, truth in zip(accuracy, stream.truth, strict=True)],
            "width": [each.high - each.low for each in accuracy],
            "red": [state in ("at_risk", "hurt") for state in states],
            "fall": stream.fall,
        }
    ).with_columns(stream=pl.lit(stream.name))


def without_labels(stream: Stream, estimator: Estimator) -> pl.DataFrame:
    lower = stream.reference.confidence.mean() - np.array([period.confidence.mean() for period in stream.periods])
    return judged(stream, estimator, [period.without_labels() for period in stream.periods]).with_columns(
        baseline=np.abs(stream.calibrated_confidence(stream.periods) - stream.truth), simple_red=lower > 0.02
    )


def with_random_labels(stream: Stream, estimator: Estimator, seed: int) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    picks = [period[rng.choice(len(period), LABELS, replace=False)] for period in stream.periods]
    periods = [
        period.without_labels().with_labels(picked.ids, picked.labels)
        for period, picked in zip(stream.periods, picks, strict=True)
    ]
    alone = np.array([picked.correct.mean() for picked in picks])
    return judged(stream, estimator, periods).with_columns(
        baseline=np.abs(alone - stream.truth), simple_red=stream.reference.correct.mean() - alone > HURT
    )


def with_sampled_labels(stream: Stream, estimator: Estimator, seed: int) -> pl.DataFrame:
    """`own` is the error of each period's own labels, weighted by their chances, with nothing pooled."""
    log, rows = stream.log[: len(stream.periods) * stream.period_rows], stream.period_rows
    todo = leery.sample(stream.reference, log.without_labels(), rows=LABELS, every=rows, seed=seed)
    picked = log[np.isin(log.ids, todo["id"])]
    chance = pl.DataFrame({"id": picked.ids}).join(todo, on="id", maintain_order="left")["chance"]
    log = log.without_labels().with_labels(picked.ids, picked.labels, chance)
    periods = [log[start : start + rows] for start in range(0, len(log), rows)]
    own = [np.average(each.correct[each.labelled], weights=1 / each.chance[each.labelled]) for each in periods]
    random_variance = stream.truth * (1 - stream.truth) / LABELS * (rows - LABELS) / (rows - 1)
    return judged(stream, estimator, periods).with_columns(own=np.abs(own - stream.truth), variance=random_variance)


def by_nannyml(streams: list[Stream]) -> pl.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        files = [save_for_peer(Path(folder) / f"{s.name}.npz", s.reference, s.periods) for s in streams]
        answers = peers.run("nannyml", JOB, "nannyml", *files).output
    low, value, high = np.concatenate([answer["spans"] for answer in answers]).T
    truth = np.concatenate([stream.truth for stream in streams])
    return pl.DataFrame({"peer": np.abs(value - truth), "peer_holds": (low <= truth) & (truth <= high)})


def ratio(table: pl.DataFrame, above: pl.Expr, below: pl.Expr) -> float:
    return geometric_mean(table.group_by("stream").agg(ratio=above.mean() / below.mean())["ratio"].to_list())


def red(table: pl.DataFrame, column: str) -> str:
    shares = (table.filter(among)[column].mean() for among in (pl.col("fall") > HURT, pl.col("fall") < FINE))
    return ", ".join("–" if share is None else f"{share:.0%}" for share in shares)


def scores(table: pl.DataFrame) -> dict[str, str]:
    line = {
        "Error": f"{table['error'].mean():.3f}",
        "Baseline's": f"{table['baseline'].mean():.3f}",
        "Ratio": f"{ratio(table, pl.col('error'), pl.col('baseline')):.2f}",
        "Range holds": f"{table['holds'].mean():.0%}",
        "Width": f"{table['width'].mean():.3f}",
        "Red: hurt, fine": red(table, "red"),
        "Simple rule": red(table, "simple_red"),
    }
    if "peer" in table.columns:
        line |= {"CBPE": f"{table['peer'].mean():.3f}", "Its band holds": f"{table['peer_holds'].mean():.0%}"}
    return line


def worth(sampled: pl.DataFrame, random: pl.DataFrame) -> dict[str, str]:
    """A label's worth is the ratio of mean squared errors."""
    both = sampled.with_columns(random=random["error"])
    return {
        "Error": f"{sampled['error'].mean():.3f}",
        "Range holds": f"{sampled['holds'].mean():.0%}",
        "Worth, labels alone": f"{ratio(both, pl.col('variance'), pl.col('own') ** 2):.2f}",
        "Worth, in the estimate": f"{ratio(both, pl.col('random') ** 2, pl.col('error') ** 2):.2f}",
    }


def by_stream(table: pl.DataFrame) -> dict[str, pl.DataFrame]:
    return {f"`{name}`": rows for (name,), rows in table.group_by("stream", maintain_order=True)} | {"**All**": table}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="*", default=[Path("../shared/streams")])
    parser.add_argument("--draws", type=int, default=5, help="of the labels")
    parser.add_argument("--no-peer", action="store_true", help="leave out NannyML")
    args = parser.parse_args()
    for root in args.folders:
        streams = load_streams(root)
        fitted = [(stream, Estimator.fit(stream.reference, methods=False)) for stream in streams]
        free = pl.concat(without_labels(*each) for each in fitted)
        free = free if args.no_peer else free.hstack(by_nannyml(streams))
        print(f"{root}: no labels, beside calibrated confidence\n")
        print_table({name: scores(rows) for name, rows in by_stream(free).items()})
        if args.draws:
            random, sampled = (
                pl.concat(how(*each, seed) for each in fitted for seed in range(args.draws))
                for how in (with_random_labels, with_sampled_labels)
            )
            print(f"{LABELS} random labels a period, beside the labels alone\n")
            print_table({name: scores(rows) for name, rows in by_stream(random).items()})
            print(f"{LABELS} labels a period from sample\n")
            print_table({name: worth(rows, by_stream(random)[name]) for name, rows in by_stream(sampled).items()})
