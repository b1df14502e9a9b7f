"""How fast the monitor is, in CPU time, as a Markdown table.

    python benchmarks/watch_speed.py

`python benchmarks/speed.py watch` times the command on a large file.
"""

import time
from collections.abc import Callable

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


def one_by_one(monitor: Monitor, logits: np.ndarray) -> None:
    for row in range(SINGLE_ROWS):
        monitor.update(Predictions.from_logits(logits[row : row + 1]))


def main() -> None:
    rng = np.random.default_rng(0)
    home, wide, logits = reference(10, rng), reference(1000, rng), draw(ROWS, 10, rng)
    shifted, monitor, alarming = logits / 2, Monitor(home), Monitor(home)
    peer = seconds(lambda: softmax_and_adwin(logits))
    quiet = seconds(lambda: monitor.update(Predictions.from_logits(logits)), runs=5)
    in_episode = seconds(lambda: alarming.update(Predictions.from_logits(shifted)))
    one_row = seconds(lambda: one_by_one(monitor, logits), runs=5) / SINGLE_ROWS

    print("| Job | CPU time | Aim |\n|---|--:|---|")
    for rows in (home, wide):
        setting_up = seconds(lambda rows=rows: Monitor(rows), runs=2)
        print(f"| Set-up from 10,000 labelled rows of {len(rows.classes):,} classes | {setting_up:.2f} s | under 2 s |")
    print(f"| SciPy's softmax and river's ADWIN, 1M × 10 logits | {peer:.3f} s | |")
    print(f"| `Monitor`, from the same array to events | {quiet:.3f} s ({peer / quiet:.1f} ×) | 4 × |")
    print(f"| The same, during an episode | {in_episode:.3f} s ({peer / in_episode:.1f} ×) | |")
    print(f"| One row, from array to events | {one_row * 1e6:.0f} µs | under 50 µs |")


if __name__ == "__main__":
    main()
