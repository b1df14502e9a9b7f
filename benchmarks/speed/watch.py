"""How fast the monitor is, in CPU time, as a Markdown table.

    python -m benchmarks.speed.watch

`python -m benchmarks.speed.races watch` times the command on a large file.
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


def with_ids_and_labels(monitor: Monitor, logits: np.ndarray, labels: np.ndarray) -> None:
    monitor.update(Predictions.from_logits(logits, labels, ids=np.arange(len(logits))))


def main() -> None:
    rng = np.random.default_rng(0)
    in_domain, wide, logits = reference(10, rng), reference(1000, rng), draw(ROWS, 10, rng)
    labels, shifted = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1), logits / 2
    monitor, peer = Monitor(in_domain.without_labels()), seconds(lambda: softmax_and_adwin(logits), runs=5)
    jobs = {
        "With labels in the reference": partial(all_at_once, logits=logits),
        "The same, all in one episode": partial(all_at_once, logits=shifted),
        "With an id and a label on every row": partial(with_ids_and_labels, logits=logits, labels=labels),
    }

    print("| Job | CPU time | Aim |\n|---|--:|---|")
    for rows in (in_domain, wide):
        setting_up = seconds(partial(Monitor, rows), runs=2)
        print(f"| Set-up from 10,000 labelled rows of {len(rows.classes):,} classes | {setting_up:.2f} s | under 2 s |")
    print(f"| SciPy's softmax and river's ADWIN, 1M × 10 logits | {peer:.3f} s | |")
    ours = seconds(partial(all_at_once, monitor, logits), runs=5)
    print(f"| `Monitor`, from the same array to events | {ours:.3f} s ({peer / ours:.1f} ×) | 6 × |")
    for title, job in jobs.items():
        change, harm = (seconds(partial(job, Monitor(in_domain, alarm_on=mode)), runs=5) for mode in ("change", "harm"))
        print(f"| {title} | {change:.3f} s ({peer / change:.1f} ×) | |")
        print(f"| The same, alarming on harm | {harm:.3f} s ({change / harm:.2f} of the speed) | 0.5 |")
    one_row = seconds(lambda: one_by_one(monitor, logits), runs=5) / SINGLE_ROWS
    print(f"| One row, from array to events | {one_row * 1e6:.0f} µs | under 50 µs |")


if __name__ == "__main__":
    main()
