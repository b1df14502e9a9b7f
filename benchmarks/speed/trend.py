"""The speed and the memory of `leery trend`.

    python -m benchmarks.speed.trend speed [--stream FOLDER]    on census with its page, beside NannyML
    python -m benchmarks.speed.trend memory [--rows N]          on a Parquet log with 20 features, and on a fifth of it

Both run the command in a process of its own. Speed is the better of two runs, after one that fills caches.
"""

import argparse
import json
import os
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from datetime import datetime
from pathlib import Path

from benchmarks.speed import peers

HERE = Path(__file__)
SHARED = Path(os.environ.get("LEERY_SHARED", HERE.parents[3] / "shared"))
NUMBERS, CATEGORIES, GROUP_ROWS = 15, 5, 250_000


def job(arguments: list[str]) -> None:
    from leery.cli import main

    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
        try:
            main(["trend", *arguments])
        except SystemExit as stop:
            if stop.code:
                raise
    print(json.dumps(None))


def speed(stream: Path, folder: Path) -> None:
    import polars as pl

    period_rows = max(250, pl.scan_parquet(stream / "log.parquet").select(pl.len()).collect().item() // 40)
    files = stream / "reference.parquet", stream / "log.parquet", "--labels", stream / "labels.parquet"
    arguments = "job", *files, "--every", period_rows, "-o", folder / "trend.html"
    jobs = ("leery", HERE, *arguments), ("nannyml", HERE.with_name("trend_nannyml.py"), stream, period_rows)
    ours, theirs = (min([peers.run(*job) for _ in range(3)][1:], key=lambda run: run.wall_seconds) for job in jobs)
    for name, run in (("leery", ours), ("NannyML", theirs)):
        print(f"{name:8} {run.wall_seconds:6.2f} s, {run.cpu_seconds:6.2f} s of CPU, {run.peak_megabytes:5.0f} MB")
    print(
        f"{theirs.wall_seconds / ours.wall_seconds:.1f} × faster, {theirs.cpu_seconds / ours.cpu_seconds:.1f} × by CPU"
    )


def memory(rows: int, label_every: int, folder: Path) -> None:
    made_up(0, 100_000, rows).write_parquet(folder / "reference.parquet")
    for size in (rows // 5, rows):
        write_log(size, label_every, folder)
        files = folder / "reference.parquet", folder / "log.parquet", "--labels", folder / "labels.parquet"
        run = peers.run("leery", HERE, "job", *files, "--every", "1w", "--by", "kind_0", "-o", folder / "trend.html")
        print(
            f"{size:12,} rows: {run.peak_megabytes:4.0f} MB, {run.wall_seconds:.1f} s, {run.cpu_seconds:.1f} s of CPU"
        )


def write_log(rows: int, label_every: int, folder: Path) -> None:
    """One file, written a row group at a time, and the labels of some of its rows."""
    import polars as pl
    import pyarrow.parquet as pq

    labels = []
    schema = made_up(0, 1, rows).drop("label").to_arrow().schema
    with pq.ParquetWriter(folder / "log.parquet", schema, use_dictionary=False) as writer:
        for start in range(0, rows, GROUP_ROWS):
            group = made_up(start, min(GROUP_ROWS, rows - start), rows)
            writer.write_table(group.drop("label").to_arrow())
            labels.append(group.select("id", "label").gather_every(label_every))
    pl.concat(labels).write_parquet(folder / "labels.parquet")


def made_up(start: int, rows: int, rows_a_year: int):
    import numpy as np
    import polars as pl

    rng, ids = np.random.default_rng([start, rows]), np.arange(start, start + rows)
    numbers = {f"x_{n}": rng.normal(size=rows) for n in range(NUMBERS)}
    kinds = pl.Series([f"kind {n}" for n in range(12)])
    categories = {f"kind_{n}": kinds.gather(rng.integers(len(kinds), size=rows)) for n in range(CATEGORIES)}
    times = np.datetime64(datetime(2024, 1, 1)) + (ids * (365 * 86_400e6 / rows_a_year)).astype("timedelta64[us]")
    prob = 1 / (1 + np.exp(-2 * numbers["x_0"]))
    label = (rng.random(rows) < prob).astype(int)
    return pl.DataFrame({"id": ids, "time": times, **numbers, **categories, "prob": prob, "label": label})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["speed", "memory"])
    parser.add_argument("--stream", type=Path, default=SHARED / "streams" / "census")
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--label-every", type=int, default=100, help="1 gives every row a label")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.what == "speed":
            speed(args.stream, Path(folder))
        else:
            memory(args.rows, args.label_every, Path(folder))


if __name__ == "__main__":
    job(sys.argv[2:]) if sys.argv[1:2] == ["job"] else main()
