"""A few labels in each period, pooled: small-area estimation (Fay and Herriot 1979), with a level that may drift.

In each period the outputs predict a figure, and the labels measure it. The difference is a level that neighbouring
periods have in common, plus a part that is the period's own. The other periods' labels say what to expect of this
one, through a Kalman filter run from each end, and its own labels update that. The expectation has heavy tails, so
that labels which plainly disagree with it overrule it.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from leery.metrics import SHARE, Scale, Span
from leery.stats.arrays import Floats
from leery.stats.intervals import Z90

# Four things are not known beforehand: the size of the level, that of a period's own part, how much of the level lasts
# to the next period, and how much of the outputs' doubt about a period adds to its own part. The answer is an average
# over these values, weighted by how well each explains the labels.
_SIZES = 0.0025 * 2.0 ** np.arange(7)
_OTHER_UNIT = 8  # the sizes are a share's. Other figures move further, and their unit is so many of a row's spread
_LOGS = Scale(-np.inf, np.inf, 0.25)  # which makes the sizes from 1% to 64%
_LASTING = (0.7, 0.9, 1.0)
_DOUBTS = (0.0, 0.5, 1.0)
_TAIL = 4  # degrees of freedom: the usual choice for a robust Student's t (Lange, Little and Taylor 1989)
_STEPS = np.sinh(np.linspace(-3, 3, 81))  # standard deviations, closer together near 0


class Reading(NamedTuple):
    """One period's figure.

    Attributes:
        predicted: by the outputs, with `doubt`, the standard deviation that the outputs' range implies.
        measured: by the labels, which are worth `rows` random ones. That is 0 if there are none.
    """

    predicted: float
    doubt: float
    measured: float
    rows: float


def pooled(readings: Sequence[Reading], *, ordered: bool, scale: Scale = SHARE, worse: int = 0) -> list[Span | None]:
    """Each period's figure. It is None for a period without labels, unless the others' clearly move it.

    Harm that the last labels showed does not fade for want of more. `worse` is its sign, or 0 if it may have either.
    """
    predicted, doubt, measured, rows = np.array(readings, dtype=np.float64).reshape(-1, 4).T
    if not rows.any():
        return [None] * len(readings)
    middle = 0.5 if scale == SHARE else float(np.mean(predicted) + np.average(measured, weights=rows)) / 2
    unit = 1 if scale == SHARE else _OTHER_UNIT * np.sqrt(scale.variance(middle)) or scale.step
    likely = (rows * measured + predicted + 2 * middle) / (rows + 3)  # drawn in, so that no variance is 0
    noise = np.divide(scale.variance(likely) / unit**2, rows, out=np.full(len(rows), np.inf), where=rows > 0)
    lasting = _LASTING if ordered else (1.0,)
    shift, spread = unit * np.array(_from_the_others((measured - predicted) / unit, noise, doubt / unit, lasting))
    moved, since = (rows > 0) | (abs(shift) > Z90 * spread), np.flatnonzero(rows)[-1] + 1
    if ordered and since < len(rows) and moved[since] and worse * shift[since] >= 0:
        moved[since:], shift[since:] = True, shift[since]
    return [
        _updated(at + by, width, reading, scale) if known else None
        for at, by, width, reading, known in zip(predicted, shift, spread, readings, moved, strict=True)
    ]


def in_proportion(readings: Sequence[Reading], *, ordered: bool, scale: Scale, worse: int) -> list[Span | None]:
    """The same for errors that grow by a factor, whose noise grows with them: by their logarithms.

    The scale has one end, and those are of the distance from it. Other scales, and errors of 0, are `pooled` as usual.
    """
    end, sign = (scale.least, 1) if np.isfinite(scale.least) else (scale.most, -1)
    predicted, doubt, measured, rows = np.array(readings, dtype=np.float64).reshape(-1, 4).T
    hoped, found = sign * (predicted - end), sign * (measured - end)
    if len(scale.ends) != 1 or not (hoped > 0).all() or not (found > 0).all():
        return pooled(readings, ordered=ordered, scale=scale, worse=worse)
    noise = np.log1p(np.divide(scale.variance(measured) / found**2, rows, out=np.zeros(len(rows)), where=rows > 0))
    worth = np.divide(_LOGS.dispersion, noise, out=np.zeros(len(rows)), where=rows > 0)
    logs = map(Reading, np.log(hoped), doubt / hoped, np.log(found) + noise / 2, worth)  # as for a log-normal mean
    of_logs = pooled([*logs], ordered=ordered, scale=_LOGS, worse=sign * worse)
    spans = (span and Span(*np.exp(span).tolist()) for span in of_logs)
    return [span and Span(*(end + each for each in span.times(sign))) for span in spans]


def alone(reading: Reading, scale: Scale = SHARE) -> Span | None:
    """What one period's labels say by themselves."""
    return Span(*[reading.measured] * 3).with_sampling(reading.rows, scale) if reading.rows else None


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


def _updated(expected: float, spread: float, reading: Reading, scale: Scale) -> Span:
    """The median and the 90% interval of a figure, from a Student's t expectation and the scale's likelihood."""
    expected, rows, measured = scale.clip(expected), reading.rows, scale.clip(reading.measured)
    error = np.sqrt((scale.variance(measured) + scale.step**2 / (rows + 1)) / (min(rows + 1, 2 * rows) or 1))
    edges = np.unique(np.clip(np.r_[expected + spread * _STEPS, measured + error * _STEPS], scale.least, scale.most))
    values = np.clip((edges[1:] + edges[:-1]) / 2, scale.least + 1e-12 * scale.step, scale.most - 1e-12 * scale.step)
    prior = -(_TAIL + 1) / 2 * np.log1p(((values - expected) / spread) ** 2 / (_TAIL - 1))
    posterior = prior - rows * scale.divergence(measured, values, np.log)
    below = np.r_[0, (np.exp(posterior - posterior.max()) * np.diff(edges)).cumsum()]
    return Span(*np.interp([0.05, 0.5, 0.95], below / below[-1], edges).tolist())
