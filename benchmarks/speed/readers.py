"""The time and peak memory of reading, each beside its target.

python -m benchmarks.speed.readers [pieces] [requests] [labels] [wide] [gzip] [--rows 1000000]

Each measurement runs in a process of its own, on files that are written to a temporary folder. To see that
`pieces` needs no more memory for a longer file, run it again with --rows 10000000.
"""

import argparse
import gzip
import json
import multiprocessing
import shutil
import tempfile
import time
import timeit
from contextlib import redirect_stderr, redirect_stdout, suppress
from functools import partial
from io import StringIO
from pathlib import Path

import numpy as np
import polars as pl

import leery
from leery import InputError, Predictions
from leery.cli import main as command
from leery.readers import Reader

CLASSES = 10
WHOLE_READERS = {
    "parquet": pl.read_parquet,
    "npy": np.load,
    "csv": pl.read_csv,
    "csv.gz": pl.read_csv,
    "jsonl": pl.read_ndjson,
    "ids-and-times.jsonl": pl.read_ndjson,
}


def apart(function, *arguments):
    """The seconds that a function takes, and the peak memory in MB of a process that does nothing else."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(measured, (function, arguments))


def measured(function, arguments):
    Predictions.from_logits(logits(10))  # loads the compiled code
    start = time.perf_counter()
    function(*arguments)
    seconds = time.perf_counter() - start
    return seconds, int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1000  # Linux


def logits(rows):
    return np.random.default_rng(0).standard_normal((rows, CLASSES), dtype=np.float32)


def frame(rows):
    return pl.from_numpy(logits(rows), schema=[f"logit_{i}" for i in range(CLASSES)], orient="row")


def write(path, form, rows):
    if form == "npy":
        np.save(path, logits(rows))
    elif form == "parquet":
        frame(rows).write_parquet(path)
    elif form == "jsonl":
        pl.DataFrame({"logits": logits(rows)}).write_ndjson(path)
    elif form == "ids-and-times.jsonl":
        row = pl.int_range(rows)
        times = pl.from_epoch(1_767_225_600 + row).dt.strftime("%Y-%m-%dT%H:%M:%SZ")
        log = pl.DataFrame({"logits": logits(rows)})
        log.with_columns(id="request-" + row.cast(str), time=times).write_ndjson(path)
    elif form == "csv":
        frame(rows).write_csv(path)
    else:
        with path.with_suffix("").open("rb") as plain, gzip.open(path, "wb", compresslevel=1) as packed:
            shutil.copyfileobj(plain, packed)


def in_pieces(path, rows):
    assert sum(map(len, leery.read_pieces(path, like=Predictions.from_logits(logits(1000))))) == rows


def pieces(folder, rows):
    """Rows of ten logits, in pieces and checked, beside the library that reads the same file whole."""
    print("| Format | Rows | read_pieces, s | Polars or NumPy alone, s | Ratio | Peak, MB |\n|---|---|---|---|---|---|")
    for form, whole in WHOLE_READERS.items():
        path = folder / f"predictions.{form}"
        write(path, form, rows)
        (seconds, peak), (alone, _) = apart(in_pieces, path, rows), apart(whole, path)
        ratio = f"{seconds / alone:.1f}" + " (target: 2)" * form.endswith("jsonl")
        print(f"| {form} | {rows:,} | {seconds:.2f} | {alone:.2f} | {ratio} | {peak:.0f} |", flush=True)


def requests(folder, rows):
    reference = Predictions.from_logits(logits(1000))
    for count in (1, 1000):
        body = {"logits": logits(count).tolist()}
        ways = {
            "a first body": lambda body, like=reference: Reader(like=like).body(body),
            "a later body": Reader(like=reference).body,
        }
        for name, way in ways.items():
            best = min(timeit.repeat(partial(way, body), number=20, repeat=10)) / 20
            print(f"{name}, {count:,} × {CLASSES}: {1e6 * best:.0f} µs")
    empty, start = json.loads("[" + "{}," * 5_000_000 + "{}]"), time.perf_counter()
    with suppress(InputError):
        Reader(like=reference).body(empty)
    print(f"refusing 15 MB of empty records, once decoded: {time.perf_counter() - start:.3f} s")


def join(log, labels, count):
    assert leery.read(log, labels=labels).labelled.sum() == count


def labels(folder, rows):
    """Ten times as many rows of a binary model as there are labels."""
    rng = np.random.default_rng(0)
    log = pl.DataFrame({"id": rng.permutation(10 * rows), "prob": rng.random(10 * rows, dtype=np.float32)})
    for kind, ids in ("integer", pl.col("id")), ("36-character", pl.col("id").cast(str).str.pad_start(36, "x")):
        log.with_columns(ids).write_parquet(folder / "log.parquet")
        log.sample(rows, seed=0).select(ids, label=pl.col("id") % 2).write_csv(folder / "labels.csv")
        seconds, peak = apart(join, folder / "log.parquet", folder / "labels.csv", rows)
        print(f"{rows:,} labels onto {10 * rows:,} rows, {kind} ids: {seconds:.1f} s, {peak:.0f} MB (target: 1,500)")


def audit(path):
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()), suppress(SystemExit):
        command(["audit", str(path), "--json"])


def wide(folder, rows):
    narrow = frame(rows // 10).with_columns(label=logits(rows // 10).argmax(axis=1))
    spare = pl.from_numpy(np.random.default_rng(1).random((rows // 10, 200), dtype=np.float32), orient="row")
    for form in ("csv", "parquet"):
        peaks = []
        for table in (narrow, narrow.hstack(spare)):
            getattr(table, f"write_{form}")(path := folder / f"reference.{form}")
            peaks.append(apart(audit, path)[1])
        print(f"audit of {rows // 10:,} {form} rows: {peaks[0]:.0f} MB, and with 200 more columns {peaks[1]:.0f} MB")


def refused(path):
    try:
        leery.read(path)
    except InputError as error:
        assert "unpacks" in str(error)
    else:
        raise AssertionError("it was read")


def packed(folder, rows):
    (path := folder / "packed.csv.gz").write_bytes(gzip.compress(b"prob\n") + gzip.compress(b"0.3\n" * 2**22) * 64)
    seconds, peak = apart(refused, path)
    print(f"refusing a gzip that unpacks to 1 GiB: {seconds:.1f} s (target: 5), {peak:.0f} MB (target: 600)")


PARTS = {"pieces": pieces, "requests": requests, "labels": labels, "wide": wide, "gzip": packed}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--rows", type=int, default=1_000_000)
    arguments = parser.parse_args()
    for part in arguments.parts:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[part](Path(folder), arguments.rows)


if __name__ == "__main__":
    main()
