"""The guard's speed and memory at 768 dimensions and a reference of 50,000 rows, and what its bounded size costs.

    python -m benchmarks.speed.guard [--classes 10] [--cpu-time]
    python -m benchmarks.speed.guard --cost runs/guard/tuning/mlp-mnist

Times are taken on made-up embeddings, since they do not depend on the values. `--cost` takes a model from
guard_models.py, and compares the guard with one that keeps every row as a neighbour.
"""

import argparse
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.quality.guard import Model, by_guard, figures
from leery import Predictions
from leery.guarding import Guard, Limits, familiarity

ROWS, WIDTH, BATCH = 50_000, 768, 5000


def made_up(rows: int, classes: int, seed: int) -> Predictions:
    centres = np.random.default_rng(0).standard_normal((classes, WIDTH), np.float32)
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=rows)
    embeddings = rng.standard_normal((rows, WIDTH), np.float32)
    embeddings += centres[labels]
    logits = rng.standard_normal((rows, classes), np.float32)
    logits[np.arange(rows), labels] += 4
    return Predictions.from_logits(logits, labels, embeddings=embeddings)


def seconds(work: Callable[[], object], clock: Callable[[], float]) -> float:
    start = clock()
    work()
    return clock() - start


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def time_it(classes: int, clock: Callable[[], float]) -> None:
    reference, batch = made_up(ROWS, classes, 1), made_up(BATCH, classes, 2)
    start = clock()
    guard = Guard(reference)
    print(f"fitting: {clock() - start:.1f} s")
    with tempfile.TemporaryDirectory() as folder:
        guard.save(path := Path(folder) / "model.guard")
        print(f"file: {path.stat().st_size / 1e6:.1f} MB")
        guard = Guard.load(path)

    def one_row(row: int) -> None:
        guard.check(Predictions.from_logits(batch.logits[row : row + 1], embeddings=batch.embeddings[row : row + 1]))

    median, slow = 1000 * np.quantile([seconds(partial(one_row, row), clock) for row in range(1000)], [0.5, 0.99])
    print(f"one row, from arrays: median {median:.2f} ms, 99th percentile {slow:.2f} ms (target: under 2 ms)")
    ours = seconds(lambda: guard.check(batch), clock)
    print(f"peak memory, with the reference and the fit: {peak_megabytes():.0f} MB (target: under 1,000 MB)")

    from sklearn.neighbors import NearestNeighbors
    from sklearn.preprocessing import normalize

    peer = NearestNeighbors(n_neighbors=1, algorithm="brute").fit(normalize(reference.embeddings))
    theirs = seconds(lambda: peer.kneighbors(normalize(batch.embeddings)), clock)
    print(f"{BATCH:,} rows: {ours:.2f} s, scikit-learn {theirs:.2f} s: {theirs / ours:.1f} times as fast (target: 3)")


def cost_of_limits(model: Model) -> None:
    reference, fresh = model.in_domain[:ROWS], model.in_domain[ROWS:]
    print(f"{model.name}: a reference of {len(reference):,} rows, {reference.embeddings.shape[1]} dimensions")
    trials = {
        "every row kept": Limits(kept_rows=ROWS, kept_values=2**40),
        "as it is": Limits(),
        "folded to a quarter": Limits(dimensions=reference.embeddings.shape[1] // 4),
    }
    for title, limits in trials.items():
        with patch.object(familiarity, "Limits", return_value=limits):
            found = figures(by_guard(reference), model, fresh)
        print(f"{title:20}", ", ".join(f"{name} {share:.3f}" for name, share in found.items()), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--classes", type=int, default=10)
    parser.add_argument("--cpu-time", action="store_true", help="use CPU time, for one thread on a busy machine")
    parser.add_argument("--cost", type=Path, metavar="MODEL")
    args = parser.parse_args()
    if args.cost:
        cost_of_limits(Model.own(args.cost))
    else:
        time_it(args.classes, time.process_time if args.cpu_time else time.perf_counter)


if __name__ == "__main__":
    main()
