"""`explain` on 1M labelled rows × 20 features, beside the `sliceline` package at the same depth.

    python -m benchmarks.speed.explain [--rows N] [--peer-rows N]

A slice of three conditions is planted, and each must find it. sliceline needs bins, and is given four for each number,
with the slice's edges among them. Its seconds are those of its search alone. leery's take in reading the files, the
classes, the causes and the faults, and it samples the log as it always does.

sliceline holds a matrix of rows × candidates, which at 1M rows fits in no usual machine. So it gets fewer rows and
at most 8 GB. Its time is scaled up in proportion, which overstates it, since a part does not depend on the rows.
"""

import argparse
import json
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

HERE = Path(__file__)
FASTER, MOST_MEGABYTES = 10, 1000
DEPTH, BINS = 3, 4
PEER_BYTES = 8 << 30


def write(rows: int, folder: Path) -> None:
    import polars as pl

    from benchmarks.speed.trend import made_up

    made_up(0, 100_000, rows).write_parquet(folder / "reference.parquet")
    log = made_up(100_000, rows, rows)
    planted = pl.all_horizontal(pl.col(name) > log[name].quantile(1 - 1 / BINS) for name in ("x_1", "x_2", "x_3"))
    log = log.with_columns(label=pl.when(planted).then(pl.col("prob") < 0.5).otherwise("label").cast(pl.Int64))
    log.write_parquet(folder / "log.parquet")
    numbers = log.select(((pl.col("^x_.*$").rank() - 1) * BINS // rows).cast(pl.Int8))
    kinds = log.select((pl.col("^kind_.*$").rank("dense") - 1).cast(pl.Int8))
    wrong = ((log["prob"] >= 0.5) != log["label"].cast(pl.Boolean)).to_numpy()
    bins = numbers.hstack(kinds)
    np.savez(folder / "binned.npz", bins=bins.to_numpy(), wrong=wrong, names=np.array(bins.columns))


def ours(folder: Path) -> list[str]:
    import leery

    found = leery.explain(folder / "reference.parquet", folder / "log.parquet").slices
    return [each.column for each in found[0].conditions] if found else []


def theirs(folder: Path) -> list[str]:
    from sliceline.slicefinder import Slicefinder

    resource.setrlimit(resource.RLIMIT_AS, (PEER_BYTES, PEER_BYTES))
    data = np.load(folder / "binned.npz")
    found = Slicefinder(alpha=0.99, k=1, max_l=DEPTH, min_sup=0.01, verbose=False).fit(
        data["bins"], 1.0 * data["wrong"]
    )
    return [str(name) for name, value in zip(data["names"], found.top_slices_[0], strict=True) if value is not None]


def job(peer: str, folder: Path) -> None:
    __import__("leery.explaining" if peer == "leery" else "sliceline.slicefinder")
    started = time.process_time()
    columns = (ours if peer == "leery" else theirs)(folder)
    print(json.dumps({"seconds": time.process_time() - started, "columns": sorted(columns)}))


def main() -> None:
    from benchmarks.speed import peers

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--peer-rows", type=int, default=3000)
    arguments, runs = parser.parse_args(), {}
    for peer, rows in (("leery", arguments.rows), ("sliceline", arguments.peer_rows)):
        with tempfile.TemporaryDirectory() as folder:
            write(rows, Path(folder))
            run = runs[peer] = peers.run(peer, HERE, "job", peer, folder)
        print(
            f"{peer:9} {rows:9,} rows: {run.cpu_seconds:.1f} s of CPU, {run.output['seconds']:.1f} s without imports, "
            f"{run.peak_megabytes:.0f} MB; its first slice is on {run.output['columns']}",
            flush=True,
        )
    faster = (
        runs["sliceline"].output["seconds"] / runs["leery"].output["seconds"] * arguments.rows / arguments.peer_rows
    )
    print(f"{faster:.0f} × faster for each row; the target is {FASTER} ×, and under {MOST_MEGABYTES:,} MB")
    sys.exit(not (faster >= FASTER and runs["leery"].peak_megabytes < MOST_MEGABYTES))


if __name__ == "__main__":
    job(sys.argv[2], Path(sys.argv[3])) if sys.argv[1:2] == ["job"] else main()
