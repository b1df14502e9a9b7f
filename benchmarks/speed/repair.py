"""How long `Repair.apply` and `update` take on one core, in CPU time, for a model of 10 classes that has drifted.

python -m benchmarks.speed.repair
"""

import time
import timeit

import numpy as np

from leery import Predictions, Repair

CLASSES = 10
RNG = np.random.default_rng(0)


def traffic(rows, *, kind, features, drifted=True):
    logits = RNG.normal(scale=2, size=(rows, CLASSES)).astype(np.float32)
    labels = (logits + RNG.gumbel(size=logits.shape) + 4 * drifted * np.eye(CLASSES)[0]).argmax(axis=1)
    made = Predictions.from_logits(logits, labels, features=RNG.normal(size=(rows, features)) if features else None)
    return made if kind == "logits" else Predictions.from_probs(made.probs, labels, features=made.features)


def seconds(job, number, repeat=5):
    return min(timeit.repeat(job, timer=time.process_time, number=number, repeat=repeat)) / number


def measure(kind, features):
    model = {"kind": kind, "features": features}
    repair = Repair(traffic(2000, drifted=False, **model))
    for _ in range(3):
        repair.update(traffic(500, **model))
    assert repair.active
    one, many, more = (traffic(rows, **model) for rows in (1, 20_000 if features else 1_000_000, 50))
    row, batch = seconds(lambda: repair.apply(one), 50, repeat=100), seconds(lambda: repair.apply(many), 1)
    update = seconds(lambda: repair.update(more), 1)
    print(
        f"| {kind}, {features} features | {row * 1e6:.0f} µs | {len(many) / batch / 1e6:.2f}M | {update * 1e3:.0f} ms |"
    )


if __name__ == "__main__":
    print("| | One row | Rows a second | An update |")
    for case in (("logits", 0), ("probs", 0), ("logits", 10)):
        measure(*case)
