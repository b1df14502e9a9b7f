"""The study's last question, on its own shifted sets: what confidence alone wins back, and what a few labels do.

    python -m benchmarks.quality.repair_study results

Each figure is accuracy on the rows beyond the first 500 of a shuffle, averaged over five shuffles. Without labels, a
temperature cannot change a decision, so two methods that can are tried: expectation-maximisation of the classes'
shares (Saerens et al. 2002), and a bias for each class that makes the mean probabilities those of the reference.
"""

import sys
from pathlib import Path

import numpy as np
from repair import LabelShift

from leery import Repair
from leery.paper.recording import Recording

LABELS, SHUFFLES = (50, 500), 5


def balanced(reference, rows):
    probs = rows.probs + 1e-12
    for _ in range(200):
        probs *= reference.probs.mean(axis=0) / probs.mean(axis=0)
        probs /= probs.sum(axis=1, keepdims=True)
    return probs.argmax(axis=1)


def accuracies(reference, shifted, seed):
    rows = shifted[np.random.default_rng(seed).permutation(len(shifted))]
    rest = rows[max(LABELS) :]
    decisions = [rest.predicted_index, LabelShift(reference).apply(rest)[1], balanced(reference, rest)]
    for labels in LABELS:
        repair = Repair(reference)
        repair.update(rows[:labels])
        decisions.append(repair.apply(rest).predicted_index)
    return [np.mean(each == rest.label_index) for each in decisions]


if __name__ == "__main__":
    print("| Experiment | Shifted set | In-domain | Raw | Label shift | Balanced | 50 labels | 500 labels |")
    for path in sorted(Path(sys.argv[1]).glob("*/in-domain.parquet")):
        recording = Recording.load(path.parent)
        reference = recording.reference
        for name, rows in recording.shifted.items():
            if (rows.label_index >= 0).any():
                found = np.mean(
                    [accuracies(reference, rows.aligned_to(reference), seed) for seed in range(SHUFFLES)], 0
                )
                cells = (f"{each:.3f}" for each in (reference.correct.mean(), *found))
                print("|", " | ".join([path.parent.name, name, *cells]), "|", flush=True)
