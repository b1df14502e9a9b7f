"""`Layer`: the formula that corrects a model's probabilities, and how it is fitted.

A row's *inputs* are its probabilities, and then its vector if it has one. A Gaussian process on them predicts the
model's *residual*: the one-hot label less the probabilities. benchmarks/quality/repair.py --vary tries each constant.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from leery.stats.arrays import Bools, Floats, Ints
from leery.stats.softmax import softmax

# The kernel's variances, for a correction that is the same for all rows; linear in the probabilities; linear in the
# vector, as it is and once whitened; and shared among neighbours.
BIAS, OUTPUTS, LINEAR, WHITENED, LOCAL = 0.3, 8.0, 0.5, 1.0, 2.0
NOISE = 1.5  # the variance of one label, on the same scale
MEMORY = 3000  # labels, over which the correlation between two rows falls to 1/e
POOL_HALF_LIFE = 200  # labels; the two exponents need few, and must follow the drift
EVIDENCE_HALF_LIVES = (50, 400)  # labels: one for a sudden and large change, one for a lasting and small one
EVIDENCE = 3.0  # standard errors. It is looked for after every update, so chance must rarely give it.

_SHRINKAGE = 0.01  # of the mean variance is added to each before whitening, so that rounding is not taken for signal
_RAW_FLOOR, _CORRECTED_FLOOR = 2e-4, 0.05  # are shared among the classes, and added before logarithms are taken
_EXPONENTS, _PULL, _MOST_EXPONENT = np.array([0.5, 0.5]), 4.0, 3.0  # where they start, and how firmly


@dataclass(frozen=True, eq=False)
class Layer:
    """With a row's inputs u, its probabilities p and K classes, the repaired probabilities are in proportion to

        (p + 0.0002 / K) ** exponents[0] * (max(p + r, 0) + 0.05 / K) ** exponents[1], where
        r = bias + u @ weights + exp(−distance from u to each of the points) @ pulls

    Without features or embeddings there are no `points`, so a row costs one small product.
    """

    bias: np.ndarray
    weights: np.ndarray
    points: np.ndarray
    pulls: np.ndarray
    exponents: tuple[float, float]

    def __call__(self, inputs: Floats) -> Floats:
        """Both have a column for each row, since NumPy is slow along short rows."""
        classes = len(self.bias)
        raw, corrected = inputs[:classes], self.weights.T.dot(inputs)
        corrected += self.bias[:, None]
        if len(self.points):
            corrected += self.pulls.T @ _nearness(self.points, inputs.T)
        corrected += raw
        first, second = _logarithms(raw, corrected, classes)
        probs: Floats = np.exp(self.exponents[0] * first + self.exponents[1] * second)
        probs /= np.add.reduce(probs)
        return probs


@dataclass(frozen=True, eq=False)
class Trial:
    """A layer, and how such a layer would have done on the labels that it learnt from, had it not seen them yet.

    Attributes:
        held_out: each row's repaired probabilities, from the blocks before its own.
        evident: the half-lives over which those forecasts of the model's residuals were right beyond doubt.
    """

    layer: Layer
    held_out: Floats
    evident: list[int]

    @classmethod
    def of(cls, inputs: Floats, labels: Ints, worth: Floats, starts: Ints, judged: Bools, classes: int) -> Self:
        """From rows in order of time, in blocks that begin at `starts`. Only the `judged` rows give evidence.

        A Cholesky factor takes in the rows one after another, so it holds every block's forecast from those before.
        """
        from scipy.linalg import cholesky, solve_triangular, toeplitz

        exact, local = inputs.astype(np.float64), inputs.shape[1] > classes
        raw, decay = exact[:, :classes], np.exp(-np.arange(len(inputs)) / MEMORY)
        residuals = np.equal.outer(labels, range(classes)) - raw
        slopes = exact @ _prior_of_weights(exact[:, classes:], classes)
        kernel = slopes @ exact.T + (BIAS + LOCAL * _nearness(inputs, inputs) if local else BIAS)
        kernel *= toeplitz(decay)
        kernel[np.diag_indices_from(kernel)] += NOISE / worth
        factor = cholesky(kernel.T, lower=True, overwrite_a=True, check_finite=False)
        surprises = solve_triangular(factor, residuals, lower=True, check_finite=False)
        pulls = solve_triangular(factor, surprises, lower=True, trans="T", check_finite=False) * decay[::-1, None]

        foreseen = np.zeros_like(residuals)
        for start, end in zip(starts, [*starts[1:], len(inputs)], strict=True):
            foreseen[start:end] = factor[start:end, :start] @ surprises[:start]
        logs = np.stack(_logarithms(raw, raw + foreseen, classes))
        exponents = _exponents(logs, labels, judged * recent(worth, POOL_HALF_LIFE))
        kept = len(inputs) * local
        arrays = BIAS * pulls.sum(axis=0), slopes.T @ pulls, inputs[:kept], LOCAL * pulls[:kept]
        bias, weights, points, pulls = (np.ascontiguousarray(each, np.float32) for each in arrays)
        layer = Layer(bias, weights, points, pulls, (float(exponents[0]), float(exponents[1])))
        agreement = judged * worth * (foreseen * residuals).sum(axis=1)
        return cls(layer, softmax(np.tensordot(exponents, logs, 1)), _evident(agreement))


def recent(values: Floats, half_life: float) -> Floats:
    """Each value, halved for every `half_life` values that come after it."""
    weighed: Floats = values * 0.5 ** (np.arange(len(values))[::-1] / half_life)
    return weighed


def _prior_of_weights(vectors: Floats, classes: int) -> Floats:
    """Their covariance. Whitening lets them use the small differences between features that mostly move together."""
    from scipy.linalg import block_diag

    if not vectors.size:
        return OUTPUTS * np.eye(classes)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(vectors.T, bias=True)))
    whitening = 1 / (variances + _SHRINKAGE * max(variances.mean(), 1 / len(variances)))
    whitening /= max(whitening @ variances, 1)
    prior: Floats = block_diag(OUTPUTS * np.eye(classes), axes * (LINEAR + WHITENED * whitening) @ axes.T)
    return prior


def _nearness(some: Floats, others: Floats) -> Floats:
    """exp(−distance) between each row of the one and each of the other. It works in place, as it is the main cost."""
    found: Floats = (-2 * some) @ others.T
    found += np.square(some).sum(axis=1)[:, None]
    found += np.square(others).sum(axis=1)
    np.sqrt(np.abs(found, out=found), out=found)
    return np.exp(np.negative(found, out=found), out=found)


def _logarithms(raw: Floats, corrected: Floats, classes: int) -> tuple[Floats, Floats]:
    return np.log(raw + _RAW_FLOOR / classes), np.log(np.maximum(corrected, 0) + _CORRECTED_FLOOR / classes)


def _exponents(logs: Floats, labels: Ints, weights: Floats) -> Floats:
    """Those with the least log loss on held-out forecasts. They also do the work of a temperature."""
    from scipy.optimize import minimize

    rows = np.arange(len(labels))

    def loss_and_slope(exponents: Floats) -> tuple[float, Floats]:
        probs, strayed = softmax(np.tensordot(exponents, logs, 1)), exponents - _EXPONENTS
        slope = ((logs * probs).sum(axis=2) - logs[:, rows, labels]) @ weights
        return _PULL / 2 * strayed @ strayed - weights @ np.log(probs[rows, labels]), slope + _PULL * strayed

    found: Floats = minimize(loss_and_slope, _EXPONENTS, jac=True, bounds=[(0, _MOST_EXPONENT)] * 2).x
    return found


def _evident(agreement: Floats) -> list[int]:
    """A score test: if the model's probabilities are right, a forecast's product with the residual has a mean of 0.

    No evidence stands once the latest labels lean the other way.
    """
    weighed = {half_life: recent(agreement, half_life) for half_life in EVIDENCE_HALF_LIVES}
    scores = {half_life: each.sum() / (np.linalg.norm(each) + 1e-12) for half_life, each in weighed.items()}
    return [half_life for half_life, score in scores.items() if score > EVIDENCE and scores[min(scores)] > -1]
