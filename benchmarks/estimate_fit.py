"""Choose the weights of the estimate under shift, by quantile regression.

    python benchmarks/estimate_models.py runs/estimate-models
    python benchmarks/estimate_fit.py runs/estimate-models

It prints `WEIGHTS` for leery/estimation/headline.py. It sees only the models in that folder,
and some made-up cases that real ones seldom give.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from cases import load_model
from estimate_cases import FAMILIES, ROWS, Case, families, split, with_few_levels
from scipy.optimize import minimize
from scipy.special import expit

from leery import Predictions
from leery.estimation import Estimator, headline
from leery.estimation.evidence import weigh

QUANTILES = {1: 0.5, 2: 0.97}  # by position in a Span; above 95%, since ranges hold less often on new models
AS_TRAINED_WEIGHT = 3  # as much as the three families derived from a model
rng = np.random.default_rng(0)


def awkward(cases: list[Case]) -> Iterator[Predictions]:
    """Raised confidence that is wrong, raised confidence that is right, and a new class mix with foreign rows."""
    first = {case.kind: case.target for case in reversed(cases)}
    home, skewed = first["unshifted"], first["class mix"]
    yield Predictions.from_logits(home.scalable * rng.uniform(1.5, 4), rng.permutation(home.label_index))
    yield home[rng.random(len(home)) < 0.2 + home.log_odds.argsort().argsort() / len(home)]
    yield Predictions.concat([skewed, first["shifted set"][: len(skewed) * 3 // 7]])


def fading(classes: int, margin: float) -> tuple[Predictions, list[Predictions]]:
    """A calibrated model whose signal fades evenly, so that no class is favoured as accuracy goes."""

    def rows(count: int, signal: float) -> Predictions:
        labels = rng.integers(classes, size=count)
        noise = rng.normal(size=(count, classes))
        return Predictions.from_logits(margin * (noise + signal * margin * np.eye(classes)[labels]), labels)

    return rows(3 * ROWS, 1), [rows(ROWS, signal) for signal in (0.8, 0.6, 0.3, 0)]


def problems(folder: Path) -> Iterator[tuple[float, Predictions, list[Predictions]]]:
    """A weight, a reference and its targets."""
    for path in sorted(folder.iterdir()):
        for family, model in families(with_few_levels(load_model(path))):
            reference, cases = split(model)
            targets = [case.target for case in cases]
            if family == FAMILIES[0]:
                yield AS_TRAINED_WEIGHT, reference, [*targets, *awkward(cases)]
            else:
                yield 1, reference, targets
    for classes, margin in [(2, 2.5), (3, 2), (5, 3.5), (10, 3), (10, 4), (100, 4.5)]:
        yield AS_TRAINED_WEIGHT, *fading(classes, margin)


def examples(folder: Path) -> Iterator[tuple]:
    for weight, reference, targets in problems(folder):
        profile = Estimator.fit(reference).profile
        for target in targets:
            observed = profile.observe(target.log_odds, target.predicted_index)
            seen = weigh(profile, observed, len(target), profile.reweighted(observed, len(target)))
            yield weight * headline.departure(seen), headline.clues(seen), *headline.limits(seen), target.correct.mean()


def fit(folder: Path) -> np.ndarray:
    weight, clues, floors, ceilings, truth = map(np.array, zip(*examples(folder), strict=True))

    def loss(weights: np.ndarray, end: int) -> float:
        error = truth - floors[:, end] - expit(clues @ weights) * (ceilings - floors)[:, end]
        pinball = np.hypot(error, 0.01) / 2 + (QUANTILES[end] - 0.5) * error
        return weight @ pinball + 0.01 * weights @ weights

    return np.array([minimize(loss, np.zeros(clues.shape[1]), args=(end,)).x for end in QUANTILES])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path)
    print(fit(parser.parse_args().models).round(2).tolist())
