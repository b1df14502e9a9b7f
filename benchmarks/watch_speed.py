"""How fast the monitor is, in CPU time, as a Markdown table.

    python benchmarks/watch_speed.py

`python benchmarks/speed.py watch` times the command on a large file.
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from river.drift import ADWIN
from scipy.special import softmax

from leery import Monitor, Predictions

ROWS, REFERENCE_ROWS, SINGLE_ROWS = 1_000_000, 10_000, 5_000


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
    detector = ADWIN()
    for confidence in softmax(logits, axis=1).max(axis=1).tolist():
        detector.update(confidence)


def all_at_once(monitor: Monitor, logits: np.ndarray) -> None:
    monitor.update(Predictions.from_logits(logits))


def one_by_one(monitor: Monitor, logits: np.ndarray) -> None:
    for row in range(SINGLE_ROWS):
        monitor.update(Predictions.from_logits(logits[row : row + 1]))


def main() -> None:
    rng = np.random.default_rng(0)
    home, wide, logits = reference(10, rng), reference(1000, rng), draw(ROWS, 10, rng)
    monitor, peer = Monitor(home.without_labels()), seconds(lambda: softmax_and_adwin(logits), runs=5)
    streams = {
        "`Monitor`, from the same array to events": (monitor, logits),
        "The same, with labels in the reference, so that events carry estimates": (Monitor(home), logits),
        "The same, all in one episode": (Monitor(home), logits / 2),
    }
    times = {title: seconds(partial(all_at_once, *stream), runs=5) for title, stream in streams.items()}
    one_row = seconds(lambda: one_by_one(monitor, logits), runs=5) / SINGLE_ROWS

    print("| Job | CPU time | Aim |\n|---|--:|---|")
    for rows in (home, wide):
        setting_up = seconds(partial(Monitor, rows), runs=2)
        print(f"| Set-up from 10,000 labelled rows of {len(rows.classes):,} classes | {setting_up:.2f} s | under 2 s |")
    print(f"| SciPy's softmax and river's ADWIN, 1M × 10 logits | {peer:.3f} s | |")
    for title, ours in times.items():
        print(f"| {title} | {ours:.3f} s ({peer / ours:.1f} ×) | 4 × |")
    print(f"| One row, from array to events | {one_row * 1e6:.0f} µs | under 50 µs |")


if __name__ == "__main__":
    main()
