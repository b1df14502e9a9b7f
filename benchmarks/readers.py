"""Time and peak memory of reading in pieces, at a usual size and at ten times that; and the cost of a request.

python benchmarks/readers.py [--rows 1000000] [--formats parquet csv ...]

Each measurement runs in a process of its own, on files of rows × 10 logits written to a temporary folder.
"""

import argparse
import gzip
import multiprocessing
import shutil
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import polars as pl

from leery import Predictions
from leery.readers import read_body, read_pieces

CLASSES = 10
WHOLE_READERS = {
    "parquet": pl.read_parquet,
    "npy": np.load,
    "csv": pl.read_csv,
    "csv.gz": pl.read_csv,
    "jsonl": pl.read_ndjson,
}


def logits(rows):
    return np.random.default_rng(0).standard_normal((rows, CLASSES), dtype=np.float32)


def write(path, form, rows):
    scores = logits(rows)
    frame = pl.from_numpy(scores, schema=[f"logit_{i}" for i in range(CLASSES)], orient="row")
    if form == "npy":
        np.save(path, scores)
    elif form == "parquet":
        frame.write_parquet(path)
    elif form == "jsonl":
        pl.DataFrame({"logits": scores}).write_ndjson(path)
    elif form == "csv":
        frame.write_csv(path)
    else:
        frame.write_csv(path.with_suffix(""))
        with path.with_suffix("").open("rb") as plain, gzip.open(path, "wb", compresslevel=1) as packed:
            shutil.copyfileobj(plain, packed)
        path.with_suffix("").unlink()


def peak_megabytes():
    """Of this process alone (Linux); getrusage would count its parent's too."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1000


def in_pieces(path, rows):
    reference = Predictions.from_logits(logits(1000))
    start = time.perf_counter()
    assert sum(map(len, read_pieces(path, like=reference))) == rows
    return time.perf_counter() - start, peak_megabytes()


def whole(path, form):
    start = time.perf_counter()
    WHOLE_READERS[form](path)
    return time.perf_counter() - start


def apart(function, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def request_microseconds(rows):
    reference, body = Predictions.from_logits(logits(1000)), {"logits": logits(rows).tolist()}
    return 1e6 * min(timeit.repeat(lambda: read_body(body, like=reference), number=20, repeat=10)) / 20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--formats", nargs="*", choices=WHOLE_READERS, default=list(WHOLE_READERS))
    arguments = parser.parse_args()

    print("| Format | Rows | read_pieces, s | Polars or NumPy alone, s | Peak, MB |\n|---|---|---|---|---|")
    for form in arguments.formats:
        for rows in (arguments.rows, 10 * arguments.rows):
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder) / f"predictions.{form}"
                apart(write, path, form, rows)
                seconds, peak = apart(in_pieces, path, rows)
                print(
                    f"| {form} | {rows:,} | {seconds:.2f} | {apart(whole, path, form):.2f} | {peak:.0f} |", flush=True
                )
    for rows in (1, 1000):
        print(f"read_body, {rows:,} × {CLASSES}: {request_microseconds(rows):.0f} µs")


if __name__ == "__main__":
    main()
