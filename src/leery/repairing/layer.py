"""`Layer`: the formula that corrects a model's probabilities, and how it is fitted.

A row's *inputs* are its probabilities, and then its vector if it has one. A Gaussian process on them predicts the
model's *residual*: the one-hot label less the probabilities. benchmarks/quality/repair.py --vary tries each constant.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from leery.stats.arrays import Bools, Floats, Ints
from leery.stats.softmax import softmax

# The kernel's variances, for a correction that is the same for all rows; linear in the probabilities, and in their
# logarithms; linear in the vector, as it is and once whitened; and shared among neighbours.
BIAS, OUTPUTS, LOGS, LINEAR, WHITENED, LOCAL = 0.3, 8.0, 1.0, 0.5, 1.0, 2.0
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
    """With a row's inputs u, its probabilities p and K classes, the repaired probabilities are the softmax of

        exponents[0] * logs + exponents[1] * log(max(p + r, 0) + 0.05 / K), where
        logs = log(p + 0.0002 / K)
        r = bias + u @ weights + logs @ log_weights + exp(−distance from u to each of the points) @ pulls

    Without features or embeddings there are no `points`, so a row costs two small products.

    A multi-label model is as many binary ones, which share their inputs: its probabilities are each tag's, and then
    one less each tag's. Only the `tags` that are marked are corrected.
    """

    bias: np.ndarray
    weights: np.ndarray
    log_weights: np.ndarray
    points: np.ndarray
    pulls: np.ndarray
    exponents: tuple[float, float]
    tags: np.ndarray | None = None

    def __call__(self, inputs: Floats) -> Floats:
        """Both have a column for each row, since NumPy is slow along short rows."""
        matrix, offset, raw_floor, floor, first, second = self._folded
        logs = np.log(inputs[: len(offset)] + raw_floor)
        corrected = matrix.dot(np.concatenate([inputs, logs])) + offset
        if len(self.points):
            corrected += self.pulls.T @ nearness(self.points, inputs.T)
        probs: Floats = np.exp(first * logs + second * np.log(np.maximum(corrected, floor)))
        if self.tags is None:
            probs /= np.add.reduce(probs)
            return probs
        present, absent = np.split(probs, 2)
        return present / (present + absent)

    @cached_property
    def _folded(self) -> list[Floats]:
        """The formula in as few steps as can be, since on one row NumPy takes a microsecond for each."""
        classes = len(self.bias) if self.tags is None else 2
        matrix = np.vstack([self.weights + np.eye(*self.weights.shape), self.log_weights]).T
        floors = _RAW_FLOOR / classes, _CORRECTED_FLOOR / classes
        return [
            np.array(each, np.float32) for each in (matrix, self.bias[:, None] + floors[1], *floors, *self.exponents)
        ]


@dataclass(frozen=True, eq=False)
class Trial:
    """A layer, and how such a layer would have done on the labels that it learnt from, had it not seen them yet.

    Attributes:
        held_out: rows × tags × classes of repaired probabilities, each from the blocks before its own. A classifier
            counts as one tag.
        evident: for each tag, the half-lives over which those forecasts of its residuals were right beyond doubt.
    """

    layer: Layer
    held_out: Floats
    evident: list[list[int]]

    @classmethod
    def of(cls, inputs: Floats, labels: Ints, worth: Floats, starts: Ints, judged: Bools, classes: int) -> Self:
        """From rows in order of time, in blocks that begin at `starts`. Only the `judged` rows give evidence.

        `labels` is rows × tags of positions among so many `classes`.
        """
        rows, width = len(labels), classes * labels.shape[1]
        exact, local = inputs.astype(np.float64), inputs.shape[1] > width
        raw, logs = exact[:, :width], np.log(exact[:, :width] + _RAW_FLOOR / classes)
        residuals, centre = np.hstack([labels == each for each in range(classes)]) - raw, logs.mean(axis=0)
        linear, (decay, now) = np.hstack([logs - centre, exact]), fading(rows, MEMORY)
        slopes = linear @ _prior_of_weights(logs, exact[:, width:])
        kernel = slopes @ linear.T + (BIAS + LOCAL * nearness(inputs, inputs) if local else BIAS)
        pulls, foreseen = regressed(np.multiply(kernel, decay, out=kernel), residuals, NOISE / worth, starts)
        pulls *= now[:, None]

        agreement = (foreseen * residuals).reshape(rows, classes, -1).sum(axis=1)
        shown = [evident(judged * worth * each) for each in agreement.T]
        both = np.stack([logs, np.log(np.maximum(raw + foreseen, 0) + _CORRECTED_FLOOR / classes)])
        both, used = both.reshape(2, rows, classes, -1).swapaxes(2, 3), np.flatnonzero([*map(bool, shown)])
        lately = np.repeat(judged * recent(worth, POOL_HALF_LIFE), len(used))
        exponents = _exponents(both[:, :, used].reshape(2, -1, classes), labels[:, used].ravel(), lately)
        (log_weights, weights), kept = np.split(slopes.T @ pulls, [width]), rows * local
        bias = BIAS * pulls.sum(axis=0) - centre @ log_weights
        arrays = {"bias": bias, "weights": weights, "log_weights": log_weights}
        arrays |= {"points": inputs[:kept], "pulls": LOCAL * pulls[:kept]}
        arrays = {name: np.ascontiguousarray(each, np.float32) for name, each in arrays.items()}
        layer = Layer(**arrays, exponents=(float(exponents[0]), float(exponents[1])))
        return cls(layer, softmax(np.tensordot(exponents, both, 1).reshape(-1, classes)).reshape(both.shape[1:]), shown)


def regressed(kernel: Floats, residuals: Floats, noise: Floats, starts: Ints) -> tuple[Floats, Floats]:
    """Each row's pull on a Gaussian process's forecasts; and its own forecast, from the blocks before its own.

    A Cholesky factor takes in the rows one after another, so it holds all those forecasts at no further cost.
    """
    from scipy.linalg import cholesky, solve_triangular

    kernel[np.diag_indices_from(kernel)] += noise
    factor = cholesky(kernel.T, lower=True, overwrite_a=True, check_finite=False)
    surprises = solve_triangular(factor, residuals, lower=True, check_finite=False)
    foreseen = np.zeros_like(residuals)
    for start, end in zip(starts, [*starts[1:], len(kernel)], strict=True):
        foreseen[start:end] = factor[start:end, :start] @ surprises[:start]
    return solve_triangular(factor, surprises, lower=True, trans="T", check_finite=False), foreseen


def fading(rows: int, memory: float) -> tuple[Floats, Floats]:
    """The correlation between each two of so many rows in turn, and between each and one that comes now."""
    from scipy.linalg import toeplitz

    decay = np.exp(-np.arange(rows) / memory)
    return toeplitz(decay), decay[::-1]


def recent(values: Floats, half_life: float) -> Floats:
    """Each value, halved for every `half_life` values that come after it."""
    weighed: Floats = values * 0.5 ** (np.arange(len(values))[::-1] / half_life)
    return weighed


def _prior_of_weights(logs: Floats, vectors: Floats) -> Floats:
    """Their covariance: those of the logarithms, of the probabilities, and of the vector.

    Logarithms tell apart the rows of a model that is sure of all. Whitening brings out the small differences between
    features that mostly move together.
    """
    from scipy.linalg import block_diag

    each = np.eye(logs.shape[1])
    blocks = [LOGS / max(logs.var(axis=0).sum(), 1) * each, OUTPUTS * each]
    if vectors.size:
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(vectors.T, bias=True)))
        whitening = 1 / (variances + _SHRINKAGE * max(variances.mean(), 1 / len(variances)))
        blocks.append(axes * (LINEAR + WHITENED * whitening / max(whitening @ variances, 1)) @ axes.T)
    prior: Floats = block_diag(*blocks)
    return prior


def nearness(some: Floats, others: Floats) -> Floats:
    """exp(−distance) between each row of the one and each of the other. It works in place, as it is the main cost."""
    found: Floats = (-2 * some) @ others.T
    found += np.square(some).sum(axis=1)[:, None]
    found += np.square(others).sum(axis=1)
    np.sqrt(np.abs(found, out=found), out=found)
    return np.exp(np.negative(found, out=found), out=found)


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


def evident(agreement: Floats) -> list[int]:
    """A score test: if the model's probabilities are right, a forecast's product with the residual has a mean of 0.

    No evidence stands once the latest labels lean the other way.
    """
    weighed = {half_life: recent(agreement, half_life) for half_life in EVIDENCE_HALF_LIVES}
    scores = {half_life: each.sum() / (np.linalg.norm(each) + 1e-12) for half_life, each in weighed.items()}
    return [half_life for half_life, score in scores.items() if score > EVIDENCE and scores[min(scores)] > -1]
