"""Fit the constants of the estimate from outputs, and show what other thresholds of the rule for harm would give.

    python -m benchmarks.data.estimate_models runs/estimate-models
    python -m benchmarks.data.make_streams --out runs/streams
    python -m benchmarks.fitting.estimate runs/estimate-models runs/streams/development

It prints `Weights` for leery/estimation/outputs.py. It sees only the models and the streams in those two folders.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from scipy.optimize import minimize

from benchmarks.data.models import load_model, rare_positive
from benchmarks.data.streams import FINE, HURT, Stream, geometric_mean, load_streams
from benchmarks.data.targets import split, with_few_levels
from leery import Predictions
from leery.estimation import Estimator, outputs
from leery.estimation.outputs import WEIGHTS, Weights

EVERY = 2  # neighbouring periods say much the same
LABORATORY_WEIGHT, SEGMENT_WEIGHT = 1.2, 0.3  # beside the streams' 1
FIGURE, RANGE = ("crowding", "rising"), ("down", "up", "many", "one_class")
WIDTHS = {"periods": 0.25, "laboratory": 0.36}  # no range holds under all concept drift, so its mean width is capped


@dataclass
class Group:
    """Targets with one reference: a stream's periods, its segments, or a model's cases."""

    estimator: Estimator
    targets: list[Predictions]
    baseline: np.ndarray | None = None

    def __post_init__(self) -> None:
        self.truth = np.array([target.correct.mean() for target in self.targets])
        self.counts = [self.estimator.count(target.without_labels()) for target in self.targets]
        self.views = [self.estimator.outlook(counts) for counts in self.counts]

    def at(self, weights: Weights) -> Iterator[outputs.Outlook]:
        profile, area = self.estimator.profile, {}  # without the reference's ROC AUC, none is worked out
        for counts, view in zip(self.counts, self.views, strict=True):
            yield outputs.outlook(profile, counts, view.shift, view.match, area, weights)

    def errors(self, weights: Weights) -> np.ndarray:
        return np.abs([view.overall(view.accuracy) for view in self.at(weights)] - self.truth)

    def ratio(self, weights: Weights) -> float:
        return self.errors(weights).mean() / np.abs(self.baseline - self.truth).mean()

    def ranges(self, weights: Weights, metric: str) -> Iterator[tuple[float, float, float]]:
        """The low end, the truth and the high end."""
        for target, view in zip(self.targets, self.at(weights), strict=True):
            among = target.predicted_index == 1 if metric == "precision" else slice(None)
            if span := outputs.spans(self.estimator.profile, view)[0][metric]:
                yield span.low, target.correct[among].mean(), span.high


def segments(stream: Stream) -> list[Predictions]:
    """Parts of the log's first stretch, by a feature: populations that have moved, and mostly do no harm."""
    rows, parts = len(stream.reference), []
    for column in stream.features[:rows, :2]:
        by = column.qcut(7, allow_duplicates=True) if column.dtype.is_numeric() and column.n_unique() > 7 else column
        keys = by.cast(pl.String).fill_null("").to_numpy()
        parts += [stream.log[:rows][keys == key] for key in np.unique(keys) if 250 <= (keys == key).sum() < 0.8 * rows]
    return parts


def figure_loss(weights: Weights, periods: list[Group], parts: list[Group], laboratory: list[Group]) -> float:
    """Log ratios to the baseline, with those above 1 counted again by their squares, and the laboratory's log error."""
    over_time, by_part = (np.log([group.ratio(weights) for group in groups]) for groups in (periods, parts))
    worse = 2 * (np.maximum(over_time, 0) ** 2).mean() + (np.maximum(by_part, 0) ** 2).mean()
    error = np.concatenate([group.errors(weights) for group in laboratory]).mean()
    return over_time.mean() + SEGMENT_WEIGHT * by_part.mean() + worse + LABORATORY_WEIGHT * np.log(error)


def interval_score(groups: list[Group], weights: Weights, metric: str = "accuracy") -> tuple[float, float, float]:
    """Gneiting and Raftery's score for a 90% range, how often it holds, and its mean width."""
    low, truth, high = np.array([each for group in groups for each in group.ranges(weights, metric)]).T
    missed = np.maximum(low - truth, 0) + np.maximum(truth - high, 0)
    return (high - low + 20 * missed).mean(), (missed == 0).mean(), (high - low).mean()


def range_loss(weights: Weights, **kinds: list[Group]) -> float:
    scores = {name: interval_score(groups, weights) for name, groups in kinds.items()}
    return sum(score + 10 * max(0, width - WIDTHS[name]) for name, (score, _, width) in scores.items())


def fitted(weights: Weights, names: tuple[str, ...], loss) -> Weights:
    def at(logs: np.ndarray) -> Weights:
        return weights._replace(**dict(zip(names, np.exp(logs).tolist(), strict=True)))

    start = np.log([getattr(weights, name) for name in names])
    simplex = start + np.vstack([np.zeros(len(names)), 0.4 * np.eye(len(names))])
    options = {"initial_simplex": simplex, "xatol": 0.05, "fatol": 0.002, "maxfev": 40}
    return at(minimize(lambda logs: loss(at(logs)), start, method="Nelder-Mead", options=options).x)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("streams", type=Path)
    args = parser.parse_args()

    periods, parts, laboratory, rare = [], [], [], []
    for stream in load_streams(args.streams):
        estimator = Estimator.fit(stream.reference, methods=False)
        for groups, targets in ((periods, stream.periods[::EVERY]), (parts, segments(stream))):
            groups += [Group(estimator, targets, stream.calibrated_confidence(targets))] if targets else []
    for model in (with_few_levels(load_model(path)) for path in sorted(args.models.iterdir())):
        for groups, each in [(laboratory, model)] + [(rare, rare_positive(model))] * (
            len(model.in_domain.classes) == 10
        ):
            reference, cases = split(each)
            groups.append(Group(Estimator.fit(reference, methods=False), [case.target for case in cases]))

    weights = fitted(WEIGHTS, FIGURE, lambda w: figure_loss(w, periods, parts, laboratory))
    weights = fitted(weights, RANGE[:3], lambda w: range_loss(w, periods=periods, laboratory=laboratory))
    weights = fitted(weights, RANGE[3:], lambda w: interval_score(rare, w, "precision")[0])
    print(Weights(*(float(f"{each:.2g}") for each in weights)))
    for name, groups in {"periods": periods, "segments": parts, "laboratory": laboratory}.items():
        ratio = "" if groups is laboratory else f", {geometric_mean([g.ratio(weights) for g in groups]):.2f} × baseline"
        error, (_, holds, width) = np.concatenate([g.errors(weights) for g in groups]), interval_score(groups, weights)
        print(f"{name}: error {error.mean():.3f}{ratio}; range holds {holds:.0%} at width {width:.2f}")
    print(
        "precision, 2% positives: range holds {1:.0%} at width {2:.2f}".format(
            *interval_score(rare, weights, "precision")
        )
    )

    usual = np.concatenate([np.full(len(g.truth), g.estimator.profile.accuracy) for g in periods])
    fall = usual - np.concatenate([g.truth for g in periods])
    shown = usual - np.array([view.overall(view.accuracy) for g in periods for view in g.at(weights)])
    for share in (0.2, 0.3, 0.4, 0.5, 0.7, 1.0):
        hurt, fine = ((shown[among] > share * HURT).mean() for among in (fall > HURT, fall < FINE))
        print(f"an estimated fall of {share} of the margin: {hurt:.0%} of hurt periods, {fine:.0%} of fine ones")
