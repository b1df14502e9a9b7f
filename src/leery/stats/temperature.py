"""Temperature scaling (Guo et al. 2017): the one number that best rescales a model's logits."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from leery.stats.arrays import Floats, Ints, Range
from leery.stats.intervals import Z90
from leery.stats.softmax import SMALLEST_PROB, top_class

COLDEST, HOTTEST = 0.01, 100.0
_MOST_STEPS = 100


@dataclass(frozen=True)
class TemperatureFit:
    """`at_bound` means that the best temperature lies at or beyond `COLDEST` or `HOTTEST`."""

    temperature: float
    temperature_range: Range | None
    at_bound: bool
    nll_before: float
    nll_after: float


def fit_temperature(logits: Floats, labels: Ints) -> TemperatureFit:
    """The temperature that minimises the NLL of `labels`, which are column positions.

    The NLL is convex in 1/τ, so Newton's method inside a shrinking bracket finds the one
    minimum. The search starts at τ = 1 and returns nothing worse.

    >>> logits = np.array([[0.0, 2 * np.log(3)]] * 4)  # 90% sure, right three times in four
    >>> round(fit_temperature(logits, np.array([1, 1, 1, 0])).temperature, 6)
    2.0
    """
    from leery.stats import kernels

    top = logits[np.arange(len(logits)), top_class(logits, np.arange(logits.shape[1], dtype=np.int32))]
    measure = partial(kernels.nll_derivatives, logits, labels.astype(np.int32), top, floor=math.log(SMALLEST_PROB))

    softest, sharpest = 1 / HOTTEST, 1 / COLDEST
    low, high = 0.0, math.inf  # the minimum is known to lie between these
    sharpness = 1.0
    loss, slope, curvature = measure(sharpness)
    before = loss
    if np.array_equal(logits[np.arange(len(logits)), labels], top) and before < math.log(logits.shape[1]):
        # With no errors the loss falls for ever, long after floats can show it.
        return TemperatureFit(COLDEST, None, True, before, min(before, measure(sharpest)[0]))

    for _ in range(_MOST_STEPS):
        low, high = (low, sharpness) if slope > 0 else (sharpness, high)
        step = -slope / curvature if curvature > 0 else -math.copysign(math.inf, slope)
        if slope == 0 or abs(step) < 1e-8 * sharpness:
            break
        guess = sharpness + step
        if not low < guess < high:
            guess = sharpness / 3 if low == 0 else 3 * sharpness if high == math.inf else math.sqrt(low * high)
        guess = min(max(guess, softest), sharpest)
        if guess == sharpness:
            break
        sharpness = guess
        loss, slope, curvature = measure(sharpness)

    if loss > before:  # by rounding alone: τ = 1 was the minimum
        sharpness, loss = 1.0, before
    if sharpness in (softest, sharpest) or curvature <= 0:
        return TemperatureFit(1 / sharpness, None, sharpness in (softest, sharpest), before, loss)
    reach = Z90 / math.sqrt(len(logits) * curvature)
    interval = 1 / min(sharpness + reach, sharpest), 1 / max(sharpness - reach, softest)
    return TemperatureFit(1 / sharpness, interval, False, before, loss)
