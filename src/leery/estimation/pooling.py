"""A few labels in each period, pooled: small-area estimation (Fay and Herriot 1979), with a level that may drift.

In each period the outputs predict a share, and the labels measure it. The difference is a level that neighbouring
periods have in common, plus a part that is the period's own. The other periods' labels say what to expect of this
one, through a Kalman filter run from each end, and its own labels update that. The expectation has heavy tails, so
that labels which plainly disagree with it overrule it.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from leery.metrics import Span
from leery.stats.arrays import Floats
from leery.stats.intervals import Z90

# Four things are not known beforehand: the size of the level, that of a period's own part, how much of the level lasts
# to the next period, and how much of the outputs' doubt about a period adds to its own part. The answer is an average
# over these values, weighted by how well each explains the labels.
_SIZES = 0.0025 * 2.0 ** np.arange(7)
_LASTING = (0.7, 0.9, 1.0)
_DOUBTS = (0.0, 0.5, 1.0)
_TAIL = 4  # degrees of freedom: the usual choice for a robust Student's t (Lange, Little and Taylor 1989)
_STEPS = np.sinh(np.linspace(-3, 3, 81))  # standard deviations, closer together near 0


class Reading(NamedTuple):
    """One period's share.

    Attributes:
        predicted: by the outputs, with `doubt`, the standard deviation that the outputs' range implies.
        measured: by the labels, which are worth `rows` random ones. That is 0 if there are none.
    """

    predicted: float
    doubt: float
    measured: float
    rows: float


def pooled(readings: Sequence[Reading], *, ordered: bool) -> list[Span | None]:
    """Each period's share. It is None for a period without labels, unless the others' clearly move it."""
    predicted, doubt, measured, rows = np.array(readings, dtype=np.float64).reshape(-1, 4).T
    if not rows.any():
        return [None] * len(readings)
    likely = np.clip((rows * measured + predicted + 1) / (rows + 3), 0, 1)  # drawn in, so that no variance is 0
    noise = np.divide(likely * (1 - likely), rows, out=np.full(len(rows), np.inf), where=rows > 0)
    shift, spread = _from_the_others(measured - predicted, noise, doubt, _LASTING if ordered else (1.0,))
    return [
        _updated(at + by, width, reading) if reading.rows or abs(by) > Z90 * width else None
        for at, by, width, reading in zip(predicted, shift, spread, readings, strict=True)
    ]


def alone(reading: Reading) -> Span | None:
    """What one period's labels say by themselves."""
    return Span(*[reading.measured] * 3).with_sampling(reading.rows) if reading.rows else None


def _from_the_others(errors: Floats, noise: Floats, doubt: Floats, lasting: Sequence[float]) -> tuple[Floats, Floats]:
    """The mean and the standard deviation of each period's error, given the labels of all the others."""
    level, own, lasts, doubted = np.array(list(product(_SIZES**2, _SIZES**2, lasting, _DOUBTS))).T
    own = own + (doubted * doubt[:, None]) ** 2
    unexplained = own + noise[:, None]
    mean_before, variance_before = _filtered(errors, unexplained, level, lasts)
    mean_after, variance_after = (each[::-1] for each in _filtered(errors[::-1], unexplained[::-1], level, lasts))
    variance = 1 / (1 / variance_before + 1 / variance_after - 1 / level)
    mean = variance * (mean_before / variance_before + mean_after / variance_after)

    def log_density(mean: Floats, variance: Floats) -> Floats:
        total = np.where(np.isfinite(unexplained), variance + unexplained, 1)
        return np.where(np.isfinite(unexplained), -(np.log(total) + (errors[:, None] - mean) ** 2 / total) / 2, 0)

    # The likelihood of all the periods, less each one's own part, which `_updated` is yet to use.
    fit = log_density(mean_before, variance_before).sum(axis=0) - log_density(mean, variance)
    weight = np.exp(fit - fit.max(axis=1, keepdims=True))
    weight /= weight.sum(axis=1, keepdims=True)
    shift = (weight * mean).sum(axis=1)
    return shift, np.sqrt((weight * (variance + own + (mean - shift[:, None]) ** 2)).sum(axis=1))


def _filtered(errors: Floats, unexplained: Floats, level: Floats, lasts: Floats) -> tuple[Floats, Floats]:
    """The level's mean and variance in each period, given those before it; one column for each set of sizes."""
    means, variances = np.empty_like(unexplained), np.empty_like(unexplained)
    mean, variance = np.zeros_like(level), level
    for period, error in enumerate(errors):
        means[period], variances[period] = mean, variance
        gain = variance / (variance + unexplained[period])
        mean = lasts * (mean + gain * (error - mean))
        variance = lasts**2 * (1 - gain) * variance + (1 - lasts**2) * level
    return means, variances


def _updated(expected: float, spread: float, reading: Reading) -> Span:
    """The median and the 90% interval of a share, from a Student's t expectation and a binomial likelihood."""
    expected, rows, measured = min(max(expected, 0.0), 1.0), reading.rows, reading.measured
    error = np.sqrt((measured * (1 - measured) + 1 / (rows + 1)) / (rows + 1))
    edges = np.unique(np.clip(np.r_[expected + spread * _STEPS, measured + error * _STEPS], 0, 1))
    share = np.clip((edges[1:] + edges[:-1]) / 2, 1e-12, 1 - 1e-12)
    prior = -(_TAIL + 1) / 2 * np.log1p(((share - expected) / spread) ** 2 / (_TAIL - 1))
    posterior = prior + rows * (measured * np.log(share) + (1 - measured) * np.log1p(-share))
    below = np.r_[0, (np.exp(posterior - posterior.max()) * np.diff(edges)).cumsum()]
    return Span(*np.interp([0.05, 0.5, 0.95], below / below[-1], edges).tolist())
