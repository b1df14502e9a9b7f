"""Fit the constants of the estimate from outputs, and show what other thresholds of the rule for harm would give.

    python -m benchmarks.data.estimate_models runs/estimate-models
    python -m benchmarks.data.make_streams --out runs/streams
    python -m benchmarks.fitting.estimate runs/estimate-models runs/streams/development

It prints `Weights` for leery/estimation/outputs.py, and how they do on data sets that are left out of the fit, one at
a time. It sees only the models and the streams in those folders.
"""

import argparse
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.data.models import load_model, rare_positive
from benchmarks.data.streams import FINE, HURT, Stream, geometric_mean, load_streams
from benchmarks.data.targets import split, with_few_levels
from leery import Predictions
from leery.estimation import Estimator, outputs
from leery.estimation.outputs import WEIGHTS, Weights

EVERY = 2  # neighbouring periods say much the same
LABORATORY_ERROR = 0.12  # at most: two thirds of calibrated confidence's
# With more `rising`, a population that narrows to its easiest rows would be taken for damaged.
FIGURE = {"crowding": (0, 2, 2.5, 3, 4), "rising": (0, 2, 4, 7)}
UP, DOWN = {"up": (0.2, 0.35, 0.5, 0.7)}, {"down": (1.0, 1.3, 1.6, 2.0)}
ONE_CLASS = {"one_class": (0.75, 1.0, 1.5, 2.0, 3.0)}


class Scores(NamedTuple):
    score: float
    holds: float
    too_low: float
    width: float


@dataclass
class Group:
    """Targets with one reference: a stream's periods, its segments, or a model's cases."""

    data_set: str
    estimator: Estimator
    targets: list[Predictions]
    baseline: np.ndarray | None = None

    def __post_init__(self) -> None:
        self.truth = np.array([target.correct.mean() for target in self.targets])
        self.counts = [self.estimator.count(target.without_labels()) for target in self.targets]
        self.views = [self.estimator.outlook(counts) for counts in self.counts]

    def at(self, weights: Weights) -> Iterator[outputs.Outlook]:
        profile, ranked = self.estimator.profile, {}  # without the reference's ROC AUC, none is worked out
        for counts, view in zip(self.counts, self.views, strict=True):
            yield outputs.outlook(profile, counts, view.shift, view.match, ranked, weights)

    def figures(self, weights: Weights) -> np.ndarray:
        return np.array([view.overall(view.accuracy) for view in self.at(weights)])

    def error(self, weights: Weights) -> float:
        """The mean absolute error: over the baseline's, where there is one."""
        error = np.abs(self.figures(weights) - self.truth).mean()
        return error if self.baseline is None else error / np.abs(self.baseline - self.truth).mean()

    def range(self, weights: Weights, metric: str = "accuracy") -> Scores:
        """`score` is Gneiting and Raftery's, for a 90% range."""
        found = []
        for target, view in zip(self.targets, self.at(weights), strict=True):
            among = target.predicted_index == 1 if metric == "precision" else slice(None)
            if span := outputs.spans(self.estimator.profile, view)[0][metric]:
                found.append((span.low, target.correct[among].mean(), span.high))
        low, truth, high = np.array(found).T
        missed = np.maximum(low - truth, 0) + np.maximum(truth - high, 0)
        return Scores(*(each.mean() for each in (high - low + 20 * missed, missed == 0, truth > high, high - low)))


def segments(stream: Stream) -> list[Predictions]:
    """Parts of the log's first stretch, by a feature: populations that have moved, and mostly do no harm."""
    rows, parts = len(stream.reference), []
    for column in stream.features[:rows, :2]:
        by = column.qcut(7, allow_duplicates=True) if column.dtype.is_numeric() and column.n_unique() > 7 else column
        keys = by.cast(pl.String).fill_null("").to_numpy()
        names, sizes = np.unique(keys, return_counts=True)
        parts += [stream.log[:rows][keys == name] for name in names[(sizes >= 250) & (sizes < 0.8 * rows)]]
    return parts


def grid(weights: Weights, values: dict[str, tuple[float, ...]]) -> list[Weights]:
    return [weights._replace(**dict(zip(values, each, strict=True))) for each in itertools.product(*values.values())]


def fit_figure(periods: list[Group], parts: list[Group], laboratory: list[Group]) -> Weights:
    """The least `crowding` that the laboratory needs; the best `rising` that keeps segments under the baseline."""
    tried = grid(WEIGHTS, FIGURE)
    over_time, by_part, errors = (
        np.array([[group.error(weights) for group in groups] for weights in tried])
        for groups in (periods, parts, laboratory)
    )

    def best(without: str | None) -> int:
        on_streams, on_segments = (
            np.log(ratios[:, [group.data_set != without for group in groups]]).mean(axis=1)
            for groups, ratios in ((periods, over_time), (parts, by_part))
        )
        allowed = np.flatnonzero((errors.mean(axis=1) <= LABORATORY_ERROR) & (on_segments <= 0))
        return min(allowed, key=lambda at: (tried[at].crowding, on_streams[at]))

    def show(name: str, ratios: list[float]) -> None:
        print(f"{name}: {geometric_mean(ratios):.3f} × baseline on streams, and at worst {max(ratios):.2f}")

    chosen = tried[best(None)]
    show("each data set left out", [over_time[best(group.data_set), at] for at, group in enumerate(periods)])
    for name, change in {"as fitted": {}, "no crowding": {"crowding": 0}, "no rising": {"rising": 0}}.items():
        at = tried.index(chosen._replace(**change))
        show(f"{name}, with a laboratory error of {errors[at].mean():.3f}", over_time[at])
        print(f"    on segments {geometric_mean(by_part[at]):.3f}, and at worst {by_part[at].max():.2f}")
    return chosen


def fit_range(weights: Weights, periods: list[Group]) -> Weights:
    """The truth may lie above the range one time in twenty.

    No low end holds as often, since some streams collapse with no sign in their outputs. So it goes by the score,
    which is averaged geometrically lest those streams decide.
    """
    weights = min(grid(weights, UP), key=lambda w: abs(np.mean([each.range(w).too_low for each in periods]) - 0.05))
    weights = min(grid(weights, DOWN), key=lambda w: geometric_mean([each.range(w).score for each in periods]))
    mean = Scores(*np.mean([each.range(weights) for each in periods], axis=0))
    print(f"the range holds {mean.holds:.0%} at a width of {mean.width:.2f}")
    return weights


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("streams", type=Path, nargs="+")
    args = parser.parse_args()

    periods, parts, laboratory, rare = [], [], [], []
    for stream in itertools.chain(*map(load_streams, args.streams)):
        data_set, estimator = stream.name.rsplit("-", 1)[0], Estimator.fit(stream.reference, methods=False)
        for groups, targets in ((periods, stream.periods[::EVERY]), (parts, segments(stream))):
            groups += [Group(data_set, estimator, targets, stream.calibrated_confidence(targets))] if targets else []
    for model in (with_few_levels(load_model(path)) for path in sorted(args.models.iterdir())):
        derived = [(rare, rare_positive(model))] if len(model.in_domain.classes) == 10 else []
        for groups, each in [(laboratory, model), *derived]:
            reference, cases = split(each)
            groups.append(Group(each.name, Estimator.fit(reference, methods=False), [case.target for case in cases]))

    weights = fit_range(fit_figure(periods, parts, laboratory), periods)
    weights = min(grid(weights, ONE_CLASS), key=lambda w: sum(group.range(w, "precision").score for group in rare))
    print(weights)

    usual = np.concatenate([np.full(len(group.truth), group.estimator.profile.accuracy) for group in periods])
    fall = usual - np.concatenate([group.truth for group in periods])
    shown = usual - np.concatenate([group.figures(weights) for group in periods])
    for share in (0.2, 0.3, 0.4, 0.5, 0.7, 1.0):
        hurt, fine = ((shown[among] > share * HURT).mean() for among in (fall > HURT, fall < FINE))
        print(f"an estimated fall of {share} of the margin: {hurt:.0%} of hurt periods, {fine:.0%} of fine ones")
