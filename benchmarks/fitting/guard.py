"""What each of the guard's constants does, on models that are kept apart from those in quality/guard.py.

    python -m benchmarks.fitting.guard [--models runs/guard/tuning]

Run guard_models.py first. Each line changes one constant. Errors caught are ratios to confidence alone: under shift of
the means over models, and in-domain of the worst model. The last column is the in-domain area under the risk–coverage
curve, again as a ratio; the lower it is, the more rows a guard with `accuracy=` can accept.
"""

import argparse
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.quality.guard import Model, by_confidence, by_guard, mean_of, measure
from leery import Predictions
from leery.guarding import Guard, distances, familiarity, scoring

CHANGES = [
    (scoring, "POWER", [1, 3]),
    (scoring, "ERRORS_KEPT", [0.0, 0.75, 0.95]),
    (familiarity, "LENGTH_POWER", [0, 1]),
    (distances, "NEIGHBOUR", [1, 10]),
    (distances, "SHRINKAGE", [0.001, 0.1]),
]


def risk_area(scores: np.ndarray, rows: Predictions) -> float:
    errors = np.cumsum(~rows.correct[np.argsort(-scores)])
    return float(np.mean(errors / np.arange(1, len(rows) + 1)))


def relative_risk_area(model: Model) -> float:
    ((reference, fresh),) = model.halves(1)
    return risk_area(Guard(reference).check(fresh).score, fresh) / risk_area(fresh.log_odds, fresh)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", type=Path, default=Path("runs/guard/tuning"))
    models = [Model.own(folder) for folder in sorted(parser.parse_args().models.iterdir())]
    plain = {model.name: measure(model, by_confidence, 1) for model in models}

    trials = {"as it is": nullcontext()}
    for module, name, values in CHANGES:
        trials |= {f"{name} = {value}"[:30]: patch.object(module, name, value) for value in values}
    print(f"{'':30} shifted  in-domain  risk area")
    for title, change in trials.items():
        with change:
            guard = {model.name: measure(model, by_guard, 1) for model in models}
            area = np.mean([relative_risk_area(model) for model in models])
        shifted = mean_of("shifted errors", guard) / mean_of("shifted errors", plain)
        worst = min(guard[name]["in-domain errors"] / plain[name]["in-domain errors"] for name in guard)
        print(f"{title:30} {shifted:7.2f} {worst:10.2f} {area:10.2f}", flush=True)


if __name__ == "__main__":
    main()
