"""How fast the monitor is, in CPU time, beside its peers in the same run.

    python -m benchmarks.speed.watch [arrays | streams | first] [--rows N] [--streams FOLDER]

`arrays` is made-up logits in memory, `streams` is harm mode beside change mode on real traffic, and `first` is
`leery watch` with and without compiled loops in the cache. races.py has it on a large Parquet file.
"""

import argparse
import copy
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import softmax

from benchmarks.data.streams import load_streams
from benchmarks.speed.peers import WITH_BYTECODE
from benchmarks.speed.race_jobs import write_files
from leery import LeeryWarning, Monitor, Predictions

REFERENCE_ROWS, SINGLE_ROWS = 10_000, 5_000


def seconds(job: Callable[[], object], runs: int = 3) -> float:
    """The best of a few runs, after one that loads the compiled loops."""
    times = []
    for _ in range(runs + 1):
        started = time.process_time()
        job()
        times.append(time.process_time() - started)
    return min(times[1:])


def draw(rows: int, classes: int, rng: np.random.Generator) -> np.ndarray:
    return 4 * rng.standard_normal((rows, classes), np.float32)


def reference(classes: int, rng: np.random.Generator) -> Predictions:
    logits = draw(REFERENCE_ROWS, classes, rng)
    return Predictions.from_logits(logits, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1))


def softmax_and_adwin(logits: np.ndarray) -> None:
    from river.drift import ADWIN

    detector = ADWIN()
    for confidence in softmax(logits, axis=1).max(axis=1).tolist():
        detector.update(confidence)


def all_at_once(monitor: Monitor, logits: np.ndarray) -> None:
    monitor.update(Predictions.from_logits(logits))


def one_by_one(monitor: Monitor, logits: np.ndarray) -> None:
    for row in range(SINGLE_ROWS):
        monitor.update(Predictions.from_logits(logits[row : row + 1]))


def with_ids_and_labels(monitor: Monitor, logits: np.ndarray, labels: np.ndarray) -> None:
    monitor.update(Predictions.from_logits(logits, labels, ids=np.arange(len(logits))))


def in_batches(fresh: Monitor, batches: list[Predictions]) -> float:
    """The best of a few runs, each on a copy of the monitor."""
    copies = [copy.deepcopy(fresh) for _ in range(4)]
    return seconds(lambda: list(map(copies.pop().update, batches)))


def arrays(rows: int) -> None:
    rng = np.random.default_rng(0)
    in_domain, wide, logits = reference(10, rng), reference(1000, rng), draw(rows, 10, rng)
    labels, shifted = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1), logits / 2
    monitor, peer = Monitor(in_domain.without_labels()), seconds(lambda: softmax_and_adwin(logits))
    jobs = {
        "With labels in the reference": partial(all_at_once, logits=logits),
        "The same, all in one episode": partial(all_at_once, logits=shifted),
        "With an id and a label on every row": partial(with_ids_and_labels, logits=logits, labels=labels),
    }

    print("| Job | CPU time |\n|---|--:|")
    for each in (in_domain, wide):
        setting_up = seconds(partial(Monitor, each), runs=2)
        print(f"| Set-up from 10,000 labelled rows of {len(each.classes):,} classes | {setting_up:.2f} s |")
    print(f"| SciPy's softmax and river's ADWIN, {rows:,} × 10 logits | {peer:.3f} s |")
    ours = seconds(partial(all_at_once, monitor, logits), runs=5)
    print(f"| `Monitor`, from the same array to events | {ours:.3f} s ({peer / ours:.1f} ×) |")
    for title, job in jobs.items():
        change, harm = (seconds(partial(job, Monitor(in_domain, alarm_on=mode)), runs=5) for mode in ("change", "harm"))
        print(f"| {title} | {change:.3f} s ({peer / change:.1f} ×) |")
        print(f"| The same, alarming on harm | {harm:.3f} s ({change / harm:.2f} of the speed) |")
    one_row = seconds(lambda: one_by_one(monitor, logits), runs=5) / SINGLE_ROWS
    print(f"| One row, from array to events | {one_row * 1e6:.0f} µs |")


def streams(folder: Path) -> None:
    rng = np.random.default_rng(0)
    probs = 1 / (1 + np.exp(rng.normal(5, 2, 250_000)))
    rare = Predictions.from_probs(probs, (rng.random(len(probs)) < probs).astype(int), ids=np.arange(len(probs)))
    cases = {f"`{each.name}`": (each.reference, each.log) for each in load_streams(folder) if len(each.log) > 20_000}
    cases["A made-up model that seldom flags"] = rare[:50_000], rare[50_000:]

    print("| Stream, with ids | Batch | Change mode | Harm mode | Its speed |\n|---|--:|--:|--:|--:|")
    for name, (usual, log) in cases.items():
        monitors = [Monitor(usual, alarm_on=mode) for mode in ("change", "harm")]
        for size in (len(log), 1000):
            batches = [log[start : start + size].without_labels() for start in range(0, len(log), size)]
            change, harm = (in_batches(monitor, batches) for monitor in monitors)
            print(f"| {name} | {size:,} | {change:.3f} s | {harm:.3f} s | {change / harm:.2f} |", flush=True)


def first() -> None:
    """On a log that has labels and an episode, and so needs every loop."""
    with tempfile.TemporaryDirectory() as name:
        write_files(REFERENCE_ROWS, 10, folder := Path(name))
        command = sys.executable, "-m", "leery", "watch", folder / "small.parquet", folder / "shifted.parquet"

        def run(cache: str) -> float:
            before, settings = os.times(), os.environ | WITH_BYTECODE | {"NUMBA_CACHE_DIR": f"{name}/{cache}"}
            subprocess.run(command, env=settings, capture_output=True, check=True)
            return sum(os.times()[2:4]) - sum(before[2:4])

        cold, warm = min(map(run, "abc")), run("c")
    print(f"| The first `leery watch`, on 10,000 rows with labels | {cold:.1f} s |\n| The second | {warm:.1f} s |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", nargs="?", choices=["arrays", "streams", "first"], default="arrays")
    parser.add_argument("--rows", type=int, default=1_000_000, help="in arrays")
    parser.add_argument("--streams", type=Path, default=Path(os.environ.get("LEERY_SHARED", "../shared")) / "streams")
    args = parser.parse_args()
    warnings.simplefilter("ignore", LeeryWarning)
    if args.job == "streams":
        streams(args.streams)
    elif args.job == "first":
        first()
    else:
        arrays(args.rows)


if __name__ == "__main__":
    main()
