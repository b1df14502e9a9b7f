"""The estimate without labels on time-ordered streams, beside calibrated confidence and NannyML's CBPE.

    python -m benchmarks.quality.streams [FOLDER]... [--no-peer]

Prints the table of docs/method/harm.md, for the streams in each folder (by default ../shared/streams).
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.data.streams import FINE, HURT, Stream, geometric_mean, load_streams
from benchmarks.quality.estimate import JOB, print_table, save_for_peer
from benchmarks.speed import peers
from leery.estimation import Estimator, HarmRule, judge

RULES = {"margin": HarmRule(metric="accuracy", margin=HURT), "default": HarmRule()}


def judged(stream: Stream) -> pl.DataFrame:
    """A row for each period, with a column for each rule that says whether it is red."""
    estimator = Estimator.fit(stream.reference, methods=False)
    found = estimator.assess([estimator.count(period.without_labels()) for period in stream.periods])
    low, value, high = np.array([each.metrics["accuracy"].span for each in found]).T
    lower = stream.reference.confidence.mean() - np.array([period.confidence.mean() for period in stream.periods])
    red = {name: [each.harmed for each in judge(found, rule.limits(estimator))] for name, rule in RULES.items()}
    return pl.DataFrame(red).with_columns(
        stream=pl.lit(stream.name),
        error=np.abs(value - stream.truth),
        baseline=np.abs(stream.calibrated_confidence(stream.periods) - stream.truth),
        holds=(low <= stream.truth) & (stream.truth <= high),
        width=high - low,
        fall=stream.fall,
        simple=lower > FINE,
    )


def by_nannyml(streams: list[Stream]) -> pl.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        files = [save_for_peer(Path(folder) / f"{s.name}.npz", s.reference, s.periods) for s in streams]
        answers = peers.run("nannyml", JOB, "nannyml", *files).output
    low, value, high = np.concatenate([answer["spans"] for answer in answers]).T
    truth = np.concatenate([stream.truth for stream in streams])
    return pl.DataFrame({"peer": np.abs(value - truth), "peer_holds": (low <= truth) & (truth <= high)})


def ratio(table: pl.DataFrame) -> float:
    by_stream = table.group_by("stream").agg(ratio=pl.col("error").mean() / pl.col("baseline").mean())
    return geometric_mean(by_stream["ratio"].to_list())


def red(table: pl.DataFrame, column: str) -> str:
    shares = (table.filter(among)[column].mean() for among in (pl.col("fall") > HURT, pl.col("fall") < FINE))
    return ", ".join("–" if share is None else f"{share:.0%}" for share in shares)


def scores(table: pl.DataFrame) -> dict[str, str]:
    line = {
        "Error": f"{table['error'].mean():.3f}",
        "Baseline's": f"{table['baseline'].mean():.3f}",
        "Ratio": f"{ratio(table):.2f}",
        "Range holds": f"{table['holds'].mean():.0%}",
        "Width": f"{table['width'].mean():.3f}",
        "Red: hurt, fine": red(table, "margin"),
        "Default rule": red(table, "default"),
        "Simple rule": red(table, "simple"),
    }
    if "peer" in table.columns:
        line |= {"CBPE": f"{table['peer'].mean():.3f}", "Its band holds": f"{table['peer_holds'].mean():.0%}"}
    return line


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="*", default=[Path("../shared/streams")])
    parser.add_argument("--no-peer", action="store_true", help="leave out NannyML")
    args = parser.parse_args()
    for root in args.folders:
        streams = load_streams(root)
        table = pl.concat(map(judged, streams))
        table = table if args.no_peer else table.hstack(by_nannyml(streams))
        lines = {f"`{name}`": rows for (name,), rows in table.group_by("stream", maintain_order=True)}
        print_table({name: scores(rows) for name, rows in (lines | {f"**{root.name}**": table}).items()})
