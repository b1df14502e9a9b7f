"""Time and memory of one estimate on a million rows of ten classes, against NannyML's CBPE; and of
`leery estimate` on files of two lengths, which should need the same memory.

python -m benchmarks.speed.estimate [--rows N] [--reference-rows N]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import softmax

from benchmarks.speed import peers

JOB = Path(__file__).with_name("estimate_peer.py")


def made_up(rows: int, signal: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    labels = rng.integers(10, size=rows)
    return softmax(3 * (rng.normal(size=(rows, 10)) + signal * np.eye(10)[labels]), axis=1), labels


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--reference-rows", type=int, default=100_000)
    args = parser.parse_args()

    rng = np.random.default_rng(0)
    (probs, labels), (targets, _) = made_up(args.reference_rows, 3, rng), made_up(args.rows, 2, rng)
    with tempfile.TemporaryDirectory() as folder:
        warm_up, path = Path(folder) / "small.npz", Path(folder) / "large.npz"
        np.savez(warm_up, probs=probs[:1000], labels=labels[:1000], targets=targets[:1000], sizes=[1000])
        np.savez(path, probs=probs, labels=labels, targets=targets, sizes=[args.rows])
        print("| | Fit and estimate | Whole process | Peak memory |\n|---|---|---|---|")
        for peer in ("leery", "nannyml"):
            peers.run(peer, JOB, peer, warm_up)  # fills each library's caches on disk
            job = peers.run(peer, JOB, peer, path)
            seconds = job.output[0]["seconds"]
            print(f"| {peer} | {seconds:.2f} s | {job.wall_seconds:.2f} s | {job.peak_megabytes:.0f} MB |")

        names, files = [f"prob_{k}" for k in range(10)], [Path(folder) / f"{name}.parquet" for name in ("ref", "log")]
        pl.DataFrame(probs, schema=names).with_columns(label=labels).write_parquet(files[0])
        for times in (1, 3):
            pl.concat([pl.DataFrame(targets, schema=names)] * times).write_parquet(files[1])
            job = peers.run("leery", JOB, "command", *files)
            size = f"`leery estimate`, {times * args.rows:,} rows"
            print(f"| {size} | | {job.wall_seconds:.2f} s | {job.peak_megabytes:.0f} MB |")
