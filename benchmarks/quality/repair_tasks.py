"""What `Repair` wins for regressors and multi-label models, beside doing nothing and the simplest baseline.

    python -m benchmarks.quality.repair_tasks STREAMS... [--each] [--labels 50] [--outputs-only] [--metric rmse]
    python -m benchmarks.quality.repair_tasks STREAMS... --shuffled    nothing drifts: the reference is from the log
    python -m benchmarks.quality.repair_tasks STREAMS... --vary        with each of a regressor's constants changed

Each period is repaired from some random labels of each earlier one, and scored on all of its own, as
../shared/streams/README.md says. A period is hurt by the default rule, and fine within 40% of that margin.
"""

import argparse
import sys
import warnings
from collections import defaultdict
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

import leery
from leery.repairing import values

sys.path.insert(0, str(Path(__file__).parents[1] / "data"))
from streams import geometric_mean

VARIED = {"LINE": [0.03, 3], "LINEAR": [0], "LOCAL": [0], "FLOOR": [1e9], "JUMP": [np.inf], "MEMORY": [300, 10**9]}
VARIED |= {"TRUST_HALF_LIFE": [25, 10**9], "SPREAD_HALF_LIFE": [25, 10**9], "STEP": [0]}
LATEST = 200  # labels, from which the baseline learns


class Baseline:
    """A regressor gets the median of its latest errors taken off, and the reference's 90% interval for good. Each tag
    gets the shift in log-odds that would have made it as common as it lately was."""

    def __init__(self, reference):
        self.seen = reference[:0].with_columns(features=None, embeddings=None)
        if reference.kind == "values":
            self.reach = np.quantile(np.abs(reference.labels - reference.predicted), 0.9)

    def update(self, rows):
        rows = rows[rows.labelled].with_columns(features=None, embeddings=None)
        self.seen = leery.Predictions.concat([self.seen, rows])[-LATEST:]

    def apply(self, rows):
        seen = self.seen
        if rows.kind == "values":
            predicted = rows.predicted + (np.median(seen.labels - seen.predicted) if len(seen) else 0)
            low, high = rows.predicted - self.reach, rows.predicted + self.reach
            return leery.Predictions.from_values(predicted, None, low, high)
        odds, counts = logit(seen.probs.clip(1e-6, 1 - 1e-6)).T, seen.label_values.sum(axis=0)
        shifts = [  # half a label each way keeps it finite
            brentq(lambda by, each=each, count=count: expit(each + by).sum() + expit(by) - count - 0.5, -40, 40)
            for each, count in zip(odds, counts, strict=True)
        ]
        return leery.Predictions.from_tags(expit(logit(rows.probs.clip(1e-6, 1 - 1e-6)) + shifts))


def loss(rows, fixed, metric):
    """The error, or one less micro-F1."""
    truth, given = rows.label_values, fixed.predicted_values
    if rows.kind == "tags":
        return 1 - 2 * (truth & given).sum() / max(truth.sum() + given.sum(), 1)
    return np.sqrt(np.mean((truth - given) ** 2)) if metric == "rmse" else np.abs(truth - given).mean()


def read(folder, arguments):
    bare = arguments.outputs_only
    options = {"features": not bare, "columns": {"embedding": None} if bare else None}
    task = "regression" if folder.name.startswith("reg-") else "multilabel"
    reference = leery.read(folder / "reference.parquet", task=task, **options)
    log = leery.read(folder / "log.parquet", like=reference, labels=folder / "labels.parquet", **options)
    if arguments.shuffled:
        log = log[np.random.default_rng(0).permutation(len(log))].with_columns(time=None)
        reference, log = log[: len(log) // 5], log[len(log) // 5 :]
    rows = max(250, len(log) // 40)
    return reference, [log[start : start + rows] for start in range(0, len(log) - rows + 1, rows)]


def scored(method, reference, periods, arguments):
    rng, found = np.random.default_rng(arguments.seed), defaultdict(list)
    for period in periods:
        bare, some = period.without_labels(), np.sort(rng.permutation(len(period))[: arguments.labels])
        fixed, truth = method.apply(bare), period.label_values
        found["raw"].append(loss(period, period, arguments.metric))
        found["repaired"].append(loss(period, fixed, arguments.metric))
        if (
            period.kind == "values"
        ):  # Winkler's score adds to an interval's width 20 times the distance that it missed by
            missed = np.maximum(np.maximum(fixed.low - truth, truth - fixed.high), 0)
            found["held"].append((missed == 0).mean())
            found["score"].append(np.mean(fixed.high - fixed.low + 20 * missed))
        else:
            found["score"].append(np.mean((fixed.probs - truth) ** 2) / np.mean((period.probs - truth) ** 2))
        method.update(bare.with_labels(period.ids[some], period.labels[some]))
    usual = loss(reference, reference, arguments.metric)
    unit, margin = (usual, 0.25) if reference.kind == "values" else (1, 0.05)
    found = {name: np.array(each) for name, each in found.items()}
    fall, gain = (found["raw"] - usual) / unit, (found["raw"] - found["repaired"]) / unit
    return found | {"fall": fall, "gain": gain, "hurt": fall > margin, "fine": fall < 0.4 * margin, "unit": unit}


def line(name, streams):
    fall, gain, hurt, fine = (
        np.concatenate([each[key] for each in streams]) for key in ("fall", "gain", "hurt", "fine")
    )
    ratios = [each["repaired"].mean() / each["raw"].mean() for each in streams]
    cells = [f"{geometric_mean(ratios):.3f}", f"{max(ratios):.3f}"]
    cells += [f"{gain[hurt].sum() / fall[hurt].sum():.0%}" if hurt.any() else "–"]
    cells += [f"{gain[fine].mean():+.4f}" if fine.any() else "–"]
    cells += [f"{geometric_mean([each['score'].mean() / each['unit'] for each in streams]):.3f}"]
    if "held" in streams[0]:
        held, every = [each["held"].mean() for each in streams], np.concatenate([each["held"] for each in streams])
        cells += [f"{np.mean(held):.1%} ({min(held):.1%} to {max(held):.1%})", f"{(every < 0.8).mean():.0%}"]
    return f"| {name} | {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("streams", type=Path, nargs="+")
    for flag in ("--each", "--outputs-only", "--shuffled", "--vary"):
        parser.add_argument(flag, action="store_true")
    for flag, default in (("--labels", 50), ("--seed", 0)):
        parser.add_argument(flag, type=int, default=default)
    parser.add_argument("--metric", choices=["rmse"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    changes = {"Repair": {}} | {f"{key} = {new}": {key: new} for key in VARIED for new in VARIED[key] if arguments.vary}
    folders = [each for root in arguments.streams for each in (root, *sorted(root.iterdir()))]
    for prefix, more in (("reg-", "Interval's score | Holds | Periods under 80%"), ("multi-", "Brier ÷ raw")):
        found = defaultdict(list)
        print(f"\n| {prefix}* | Loss ÷ raw | Worst stream | Recovered | Gain in fine periods | {more} |")
        for folder in (each for each in folders if each.name.startswith(prefix)):
            reference, periods = read(folder, arguments)
            found["Baseline"].append(scored(Baseline(reference), reference, periods, arguments))
            for name, constants in changes.items() if prefix == "reg-" else [("Repair", {})]:
                with patch.dict(vars(values), constants):
                    repair = leery.Repair(reference, metric=arguments.metric if prefix == "reg-" else None)
                    found[name].append(scored(repair, reference, periods, arguments))
            if arguments.each:
                print(line(folder.name, found["Repair"][-1:]), flush=True)
        for name, streams in found.items():
            print(line(name, streams))


if __name__ == "__main__":
    main()
