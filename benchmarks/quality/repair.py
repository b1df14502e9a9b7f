"""What `Repair` wins back on time-ordered streams, beside three baselines. Scored as ../shared/streams/README.md says.

    python -m benchmarks.quality.repair STREAMS... [--baselines] [--each] [--labels 50] [--outputs-only]
    python -m benchmarks.quality.repair STREAMS... --cost 50      the cost of a row, on the binary streams
    python -m benchmarks.quality.repair STREAMS... --vary         with each of the layer's constants changed in turn

Each period is repaired from some random labels of each earlier one, and scored on all of its own.
"""

import argparse
import sys
import warnings
from collections import defaultdict
from pathlib import Path
from unittest.mock import patch

import numpy as np
from river import linear_model
from sklearn.linear_model import LogisticRegression

import leery
from leery.repairing import layer
from leery.repairing.correction import inputs_of
from leery.repairing.memory import spaced
from leery.repairing.vectors import Vectors

sys.path.insert(0, str(Path(__file__).parents[1] / "data"))
from streams import FINE, HURT, folders_in, geometric_mean

SMALLEST = 1e-6  # no probability counts for less in a log loss, or a forest's zeros would make any repair look good
VARIED = {
    "BIAS": [0],
    "OUTPUTS": [0.5],
    "LOGS": [0],
    "LINEAR": [0],
    "WHITENED": [0],
    "LOCAL": [0],
    "NOISE": [0.5, 5],
    "MEMORY": [500, 10**9],
}
VARIED |= {"POOL_HALF_LIFE": [25, 10**9], "EVIDENCE": [-np.inf, 5]}


class Repaired:
    def __init__(self, reference, **options):
        self.repair = leery.Repair(reference, **options)
        self.update = self.repair.update

    def apply(self, rows):
        fixed = self.repair.apply(rows)
        return fixed.probs, fixed.predicted_index


class LabelShift:
    """Saerens et al. 2002: expectation-maximisation of the classes' shares, on the period's own unlabelled rows."""

    def __init__(self, reference):
        self.shares = reference.probs.mean(axis=0) + SMALLEST

    def update(self, rows):
        pass

    def apply(self, rows):
        raw = probs = rows.probs
        for _ in range(100):
            probs = raw * probs.mean(axis=0) / self.shares
            probs /= probs.sum(axis=1, keepdims=True)
        return probs, probs.argmax(axis=1)


class Regression:
    """The two regressions get the log-probabilities, and the same vectors as the repair has."""

    def __init__(self, reference):
        self.vectors, self.classes = Vectors.fit(reference[spaced(len(reference), 2000)]), len(reference.classes)
        self.inputs, self.labels = [], []

    def encoded(self, rows):
        inputs = inputs_of(rows, self.vectors).astype(float)
        return np.hstack([np.log(inputs[:, : self.classes] + 1e-4), inputs[:, self.classes :]])

    def update(self, rows):
        rows = rows[rows.label_index >= 0]
        self.inputs += list(self.encoded(rows))
        self.labels += rows.label_index.tolist()
        self.learn(len(self.labels) - len(rows))

    def apply(self, rows):
        probs = rows.probs
        if len(set(self.labels)) > 1:
            probs = np.zeros_like(probs)
            probs[:, sorted(set(self.labels))] = self.predict(self.encoded(rows))
        return probs, probs.argmax(axis=1)


class Refitted(Regression):
    def learn(self, _):
        if len(set(self.labels)) > 1:
            self.predict = LogisticRegression(max_iter=200).fit(self.inputs, self.labels).predict_proba


class River(Regression):
    """One against the rest, at river's default rate."""

    def __init__(self, reference):
        super().__init__(reference)
        self.models = [linear_model.LogisticRegression() for _ in range(self.classes)]

    def learn(self, start):
        for inputs, label in zip(self.inputs[start:], self.labels[start:], strict=True):
            for k, model in enumerate(self.models):
                model.learn_one(dict(enumerate(inputs.tolist())), label == k)

    def predict(self, inputs):
        models = [self.models[k] for k in sorted(set(self.labels))]
        weights = np.array([[model.weights[at] for at in range(inputs.shape[1])] for model in models])
        odds = 1 / (1 + np.exp(-(inputs @ weights.T + [model.intercept for model in models])))
        return odds / odds.sum(axis=1, keepdims=True)


def read(folder, features):
    options = {"features": features, "columns": None if features else {"embedding": None}}
    reference = leery.read(folder / "reference.parquet", **options)
    log = leery.read(folder / "log.parquet", like=reference, labels=folder / "labels.parquet", **options)
    rows = max(250, len(log) // 40)
    return reference, [log[start : start + rows] for start in range(0, len(log) - rows + 1, rows)]


def replayed(method, periods, labels, seed):
    """Each period's probabilities and decisions."""
    rng = np.random.default_rng(seed)
    for period in periods:
        bare, some = period.without_labels(), np.sort(rng.permutation(len(period))[:labels])
        yield method.apply(bare)
        method.update(bare.with_labels(period.ids[some], period.labels[some]))


def log_loss(probs, periods):
    labels = np.concatenate([period.label_index for period in periods])
    return -np.log(np.concatenate(probs)[labels >= 0, labels[labels >= 0]].clip(SMALLEST)).mean()


def scored(method, reference, periods, labels, seed):
    probs, decisions = zip(*replayed(method, periods, labels, seed), strict=True)
    raw = np.array([period.correct.mean() for period in periods])
    gain = (
        np.array([(each == period.label_index).mean() for each, period in zip(decisions, periods, strict=True)]) - raw
    )
    said = method.repair.effect.gain if isinstance(method, Repaired) else None
    return {
        "fall": reference.correct.mean() - raw,
        "gain": gain,
        "loss": log_loss(probs, periods) / log_loss([period.probs for period in periods], periods),
        "covered": np.nan if said is None else said.low <= gain.mean() <= said.high,
    }


def line(name, streams):
    fall, gain = (np.concatenate([stream[key] for stream in streams]) for key in ("fall", "gain"))
    recovered = f"{gain[fall > HURT].sum() / fall[fall > HURT].sum():.0%}" if (fall > HURT).any() else "–"
    fine = f"{gain[fall < FINE].mean():+.4f}" if (fall < FINE).any() else "–"
    worst, loss = min(each["gain"].mean() for each in streams), geometric_mean([each["loss"] for each in streams])
    covered = sum(stream["covered"] for stream in streams)
    covered = "" if np.isnan(covered) else f"{covered:.0f} of {len(streams)}"
    return f"| {name} | {recovered} | {fine} | {worst:+.4f} | {loss:.2f} | {covered} |"


def costs(name, reference, periods, arguments):
    def mean(decisions):
        truth = np.concatenate([period.label_index for period in periods]) == positive
        said = np.concatenate(decisions) == positive
        return f"{arguments.cost * (truth & ~said).mean() + (said & ~truth).mean():.3f}"

    positive, method = reference.spec.task.positive, Repaired(reference, costs={"fn": arguments.cost, "fp": 1})
    bayes = [np.where(each.probs[:, positive] > 1 / (1 + arguments.cost), positive, 1 - positive) for each in periods]
    repaired = [decisions for _, decisions in replayed(method, periods, arguments.labels, arguments.seed)]
    print(f"| {name} | {mean([period.predicted_index for period in periods])} | {mean(bayes)} | {mean(repaired)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("streams", type=Path, nargs="+")
    for flag in ("--baselines", "--each", "--outputs-only", "--vary"):
        parser.add_argument(flag, action="store_true")
    for flag, default in (("--labels", 50), ("--seed", 0), ("--cost", None)):
        parser.add_argument(flag, type=int, default=default)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    methods = {"Repair": (Repaired, {})}
    if arguments.baselines:
        methods |= {"Label shift, no labels": (LabelShift, {}), "Refitted": (Refitted, {}), "river": (River, {})}
    if arguments.vary:
        methods |= {f"{name} = {value}": (Repaired, {name: value}) for name in VARIED for value in VARIED[name]}

    found = defaultdict(list)
    if arguments.cost:
        print("| Stream | Raw | Bayes' threshold | Repair |")
    else:
        print("| | Recovered | Change in fine periods | Worst stream | Log loss ÷ raw | Range holds the gain |")
    for folder in (folder for root in arguments.streams for folder in folders_in(root)):
        reference, periods = read(folder, features=not arguments.outputs_only)
        if arguments.cost:
            if len(reference.classes) == 2:
                costs(folder.name, reference, periods, arguments)
            continue
        for name, (method, constants) in methods.items():
            with patch.dict(vars(layer), constants):
                found[name].append(scored(method(reference), reference, periods, arguments.labels, arguments.seed))
        if arguments.each:
            print(line(folder.name, found["Repair"][-1:]), flush=True)
    for name, streams in found.items():
        print(line(name, streams))


if __name__ == "__main__":
    main()
