"""A regressor's repair: a `Shift` of its predictions, and an `Interval` around them.

benchmarks/quality/repair_tasks.py --vary tries each constant.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from leery.estimation import FEWEST_ROWS
from leery.repairing.layer import evident, fading, nearness, recent, regressed
from leery.repairing.memory import starts_of
from leery.stats.arrays import Floats, Ints

# The kernel's variances beside one label's, for a bias and a scale, for a slope in each feature, and among neighbours.
LINE, LINEAR, LOCAL = 0.3, 0.2, 1.0
MEMORY = 2000  # labels, over which the correlation between two rows falls to 1/e
TRUST_HALF_LIFE = 200  # labels, for how much of a forecast is followed
SPREAD_HALF_LIFE = 100  # labels, for the errors that make an interval
STEP = 0.005  # of the level, for each label; Gibbs and Candès's own
_LARGEST_STEP = 0.5  # for all the labels on one interval, which would otherwise overshoot
_AT_A_TIME = 128  # rows, so that their distances stay in the processor's cache
_KNOTS = 5
_TRUSTS = np.linspace(0, 1, 11)
FLOOR = 0.5  # of the mean error: a label that was foreseen more closely counts for no more
JUMP = 2.5  # times the usual error, in a block, may be a sudden change
_WILD = 3  # times the range of most residuals, beyond it


@dataclass(frozen=True, eq=False)
class Shift:
    """Adds bias + u @ weights + exp(−distance from u to each of the points) @ pulls to each prediction.

    A row's inputs u are (its prediction − centre) / scale, and then its vector if it has one. While all labels are
    `positive` or 0, so are the results.
    """

    centre: float
    scale: float
    bias: float
    weights: np.ndarray
    points: np.ndarray
    pulls: np.ndarray
    positive: bool

    @classmethod
    def fit(cls, lessons: np.ndarray, *, median: bool) -> tuple[Self | None, Floats]:
        """If labels that came later show that it helps; and each lesson's prediction, from those before it."""
        raw, labels, worth = lessons["raw"], lessons["label"], lessons["worth"].astype(np.float64)
        if len(raw) < FEWEST_ROWS or not (judged := lessons["block"] >= 0).any():
            return None, raw
        starts = starts_of(lessons["block"])
        residuals = _tamed(labels - raw, starts) if median else labels - raw
        centre, scale, vectors = float(raw.mean()), float(raw.std() or 1), lessons["inputs"]
        inputs, (decay, now) = _inputs(raw, centre, scale, vectors), fading(len(raw), MEMORY)
        slopes, kept = inputs * np.r_[LINE, np.full(vectors.shape[1], LINEAR)], len(raw) * bool(vectors.size)
        kernel = (slopes @ inputs.T + (LINE + LOCAL * nearness(inputs, inputs) if kept else LINE)) * decay

        spread = np.interp(raw, *_spread(raw, residuals, worth))
        noise = (spread / spread.mean()) ** 2 / worth
        pulls, foreseen = regressed(kernel.copy(), residuals, noise, starts)
        if (jumps := _jumps(np.abs(residuals - foreseen), starts)).any():
            kernel += np.minimum.outer(jumps, jumps) * (1 + np.outer(inputs[:, 0], inputs[:, 0]))
            pulls, foreseen = regressed(kernel.copy(), residuals, noise, starts)
        if median and (missed := np.abs(residuals - foreseen) / spread).any():  # a step of reweighted least squares
            missed = np.maximum(missed / missed.mean(), FLOOR)
            pulls, foreseen = regressed(kernel, residuals, noise * missed / np.median(missed), starts)

        if not evident(judged * worth * foreseen * (np.sign(residuals) if median else residuals)):
            return None, raw
        losses = np.abs(residuals - np.multiply.outer(_TRUSTS, foreseen)) ** (1 if median else 2)
        trust = _TRUSTS[(losses @ (judged * recent(worth, TRUST_HALF_LIFE))).argmin()]
        (bias, slope), pulls = trust * (jumps * pulls) @ np.c_[np.ones(len(raw)), inputs[:, 0]], trust * now * pulls
        bias, weights = bias + LINE * pulls.sum(), pulls @ slopes + slope * np.eye(inputs.shape[1])[0]
        points, near = inputs[:kept].astype(np.float32), LOCAL * pulls[:kept]
        shift = cls(centre, scale, bias, weights, points, near, bool(labels.min() >= 0))
        return shift if trust else None, raw + trust * foreseen

    def __call__(self, predicted: Floats, vectors: Floats) -> Floats:
        inputs = _inputs(predicted, self.centre, self.scale, vectors)
        shifted: Floats = predicted + self.bias + inputs @ self.weights
        for start in range(0, len(inputs) if len(self.points) else 0, _AT_A_TIME):
            some = slice(start, start + _AT_A_TIME)
            shifted[some] += self.pulls @ nearness(self.points, inputs[some].astype(np.float32))
        return np.maximum(shifted, 0) if self.positive else shifted


@dataclass(frozen=True, eq=False)
class Interval:
    """Adaptive conformal inference (Gibbs and Candès 2021): quantiles of recent errors, at a level that rises while
    intervals miss too often, and falls while they miss too seldom.

    Attributes:
        below, above: how far it reaches from predictions that lie at the `knots`.
        number: how many intervals came before this one.
    """

    knots: np.ndarray
    below: np.ndarray
    above: np.ndarray
    level: float
    number: int
    positive: bool

    @classmethod
    def fit(
        cls, lessons: np.ndarray, predicted: Floats, before: Self | None, scores: np.ndarray, aim: float
    ) -> Self | None:
        """`predicted` is of the lessons, and the `scores` show how the interval `before` did."""
        if len(lessons) < FEWEST_ROWS:
            return None
        level, number = (before.level, before.number + 1) if before else (aim, 0)
        if before and len(tried := scores[scores["interval"] == before.number]):
            held = np.average(
                (tried["low"] <= tried["label"]) & (tried["label"] <= tried["high"]), weights=tried["weight"]
            )
            level = float(np.clip(level + min(STEP * len(tried), _LARGEST_STEP) * (aim - held), aim / 2, 1))
        errors, worth = lessons["label"] - predicted, lessons["worth"].astype(np.float64)
        knots, spread = _spread(predicted, errors, worth)
        age = np.minimum(
            np.arange(len(worth))[::-1], np.count_nonzero(lessons["block"] >= 0)
        )  # the reference's are alike
        tails, weights = [(1 - level) / 2, (1 + level) / 2], worth * 0.5 ** (age / SPREAD_HALF_LIFE)
        low, high = np.quantile(
            errors / np.interp(predicted, knots, spread), tails, weights=weights, method="inverted_cdf"
        )
        return cls(
            knots, max(-low, 0) * spread, max(high, 0) * spread, level, number, bool(lessons["label"].min() >= 0)
        )

    def __call__(self, predicted: Floats) -> tuple[Floats, Floats]:
        below, above = (np.interp(predicted, self.knots, reach) for reach in (self.below, self.above))
        return np.maximum(predicted - below, np.minimum(predicted, 0) if self.positive else -np.inf), predicted + above


def _inputs(predicted: Floats, centre: float, scale: float, vectors: Floats) -> Floats:
    return np.column_stack([(predicted - centre) / scale, vectors])


def _jumps(missed: Floats, starts: Ints) -> Floats:
    """For each row, the variance that sudden changes up to then have added to the bias and the scale.

    A block that is missed by far more than the one before may begin a new line, which older labels say nothing of.
    """
    usual = np.array([np.quantile(each, 0.75) for each in np.split(missed, starts[1:])])
    rises = usual[1:] / np.maximum(usual[:-1], 1e-3 * usual[1:] + 1e-300)
    return np.cumsum(np.bincount(starts[1:], (rises > JUMP) * rises**2, len(missed)))


def _tamed(residuals: Floats, starts: Ints) -> Floats:
    """With the wild ones drawn in towards the others of their time. A label of 1e9 is a slip, and moves no median."""
    tamed = np.empty_like(residuals)
    for start, end in zip(starts, [*starts[1:], len(residuals)], strict=True):
        low, high = np.quantile(residuals[max(0, min(start, end - FEWEST_ROWS)) : end], [0.1, 0.9])
        tamed[start:end] = residuals[start:end].clip(low - _WILD * (high - low), high + _WILD * (high - low))
    return tamed


def _spread(predicted: Floats, errors: Floats, worth: Floats) -> tuple[Floats, Floats]:
    """The middle of each fifth of the predictions, and the mean absolute error there, which is never quite 0."""
    edges = np.quantile(predicted, np.linspace(0, 1, _KNOTS + 1)[1:-1])
    part = np.unique(edges.searchsorted(predicted), return_inverse=True)[1]
    sizes = np.minimum(np.abs(errors), np.quantile(np.abs(errors), 0.98, method="lower"))
    rows, usual = np.bincount(part, worth), sizes.mean() or 1
    return np.bincount(part, worth * predicted) / rows, (np.bincount(part, worth * sizes) + 2 * usual) / (rows + 2)
