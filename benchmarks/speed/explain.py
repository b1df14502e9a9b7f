"""`explain` on 1M labelled rows × 20 features, beside the `sliceline` package at the same depth.

    python -m benchmarks.speed.explain [--rows N]

A slice of three conditions is planted, and each must find it. sliceline needs bins, and is given ten for each number,
with the slice's edges among them. Its seconds are those of its search alone. leery's take in reading the files, the
classes, the causes and the faults, and it samples the log as it always does.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

HERE = Path(__file__)
FASTER, MOST_MEGABYTES = 10, 1000
DEPTH, BINS = 3, 10


def write(rows: int, folder: Path) -> None:
    import polars as pl

    from benchmarks.speed.trend import made_up

    made_up(0, 100_000, rows).write_parquet(folder / "reference.parquet")
    log = made_up(100_000, rows, rows)
    inside = log.select((pl.col("x_1") > log["x_1"].quantile(0.9)) & (pl.col("x_2") > log["x_2"].quantile(0.9)))
    planted = inside.to_series() & (log["kind_0"] == "kind 3")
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

    data = np.load(folder / "binned.npz")
    found = Slicefinder(alpha=0.99, k=1, max_l=DEPTH, min_sup=100, verbose=False).fit(data["bins"], 1.0 * data["wrong"])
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
    with tempfile.TemporaryDirectory() as folder:
        write(parser.parse_args().rows, Path(folder))
        runs = {}
        for peer in ("leery", "sliceline"):
            run = runs[peer] = peers.run(peer, HERE, "job", peer, folder)
            print(
                f"{peer:9} {run.cpu_seconds:6.1f} s of CPU, {run.output['seconds']:6.1f} s without imports, "
                f"{run.peak_megabytes:5.0f} MB; its first slice is on {run.output['columns']}",
                flush=True,
            )
    faster = runs["sliceline"].output["seconds"] / runs["leery"].output["seconds"]
    print(f"{faster:.1f} × faster without imports; the target is {FASTER} ×, and under {MOST_MEGABYTES:,} MB")
    sys.exit(not (faster >= FASTER and runs["leery"].peak_megabytes < MOST_MEGABYTES))


if __name__ == "__main__":
    job(sys.argv[2], Path(sys.argv[3])) if sys.argv[1:2] == ["job"] else main()
