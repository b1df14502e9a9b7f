"""The compiled loops over rows of logits. Importing this loads Numba, so callers do it on first use.

All arithmetic is in float64 and no row depends on its neighbours, so a row gives the same bits
in any batch.
"""

import math
from typing import Any

import numpy as np
from numba import njit
from numba.extending import intrinsic

from leery.stats.arrays import Floats, Ints

WIDEST_GAP = 700.0  # exp() of more than this leaves float64
_BUFFER = 2048
_ROUNDER = 1.5 * 2.0**52  # adding this leaves the nearest integer in a float's low bits
_LOG2_E = 1 / math.log(2)
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_TAYLOR = tuple(1 / math.factorial(power) for power in range(12, -1, -1))


@intrinsic
def _power_of_two(_context: Any, rounded: Any) -> Any:
    """2**k from `k + _ROUNDER`, by moving k into the exponent's bits."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        from llvmlite import ir

        int64 = ir.IntType(64)
        biased = builder.add(builder.bitcast(args[0], int64), int64(1023))
        return builder.bitcast(builder.shl(biased, int64(52)), ir.DoubleType())

    return rounded(rounded), emit


@njit(cache=True, nogil=True, fastmath={"contract"})
def _exp(values: Floats, out: Floats) -> None:
    """exp() to 15 digits, in a form that compiles to vector instructions, as libm's does not."""
    for i in range(len(values)):
        x = -WIDEST_GAP if values[i] < -WIDEST_GAP else values[i]
        x = WIDEST_GAP if x > WIDEST_GAP else x
        rounded = x * _LOG2_E + _ROUNDER
        k = rounded - _ROUNDER
        remainder = x - k * _LN2_HIGH - k * _LN2_LOW
        series = 0.0
        for coefficient in _TAYLOR:
            series = series * remainder + coefficient
        out[i] = series * _power_of_two(rounded)  # type: ignore[call-arg]


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def _sum(values: Floats) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total


@njit(cache=True, nogil=True)
def top_class(scores: Floats, order: Ints) -> Ints:
    """Each row's highest column; of equals, the one that comes first in `order`."""
    top = np.empty(len(scores), np.int32)
    for row in range(len(scores)):
        best, highest = order[0], scores[row, order[0]]
        for column in order:
            score = scores[row, np.uintp(column)]
            best = column if score > highest else best
            highest = score if score > highest else highest
        top[row] = best
    return top


@njit(cache=True, nogil=True)
def odds_against(logits: Floats, chosen: Ints, sharpness: Floats) -> Floats:
    """(1 − p) / p for each row's chosen class under softmax(sharpness × logits).

    `sharpness` holds one value, or one per row. A row with NaN or +inf gives NaN.
    """
    rows, width = logits.shape
    step = max(1, min(rows, _BUFFER // width))
    gaps, ratios = np.zeros(step * width), np.empty(step * width)
    odds = np.empty(rows)
    for start in range(0, rows, step):
        stop = min(rows, start + step)
        for row in range(start, stop):
            scale = sharpness[row if len(sharpness) > 1 else 0]
            own, gap = np.float64(logits[row, chosen[row]]), gaps[(row - start) * width :]
            for column in range(width):
                gap[column] = (logits[row, column] - own) * scale
        _exp(gaps, ratios)
        for row in range(start, stop):
            first = (row - start) * width
            ratios[first + chosen[row]] -= 1.0  # its own ratio: exactly 1, or NaN if it is infinite
            odds[row] = _sum(ratios[first : first + width])
    return odds


@njit(cache=True, nogil=True)
def nll_derivatives(
    logits: Floats, labels: Ints, top: Floats, sharpness: float, floor: float
) -> tuple[float, float, float]:
    """Mean NLL of softmax(sharpness × logits), with its first two derivatives in sharpness.

    `top` is each row's highest logit. A logit of −inf counts as `floor` below that.
    """
    rows, width = logits.shape
    step = max(1, min(rows, _BUFFER // width))
    gaps, weights = np.zeros(step * width), np.empty(step * width)
    moments = np.empty(step * width)
    loss = slope = curvature = 0.0
    for start in range(0, rows, step):
        stop = min(rows, start + step)
        for row in range(start, stop):
            highest, gap = np.float64(top[row]), gaps[(row - start) * width :]
            for column in range(width):
                value = logits[row, column] - highest
                gap[column] = (floor if value == -np.inf else value) * sharpness
        _exp(gaps, weights)
        for i in range(len(gaps)):
            moments[i] = weights[i] * gaps[i]
        for row in range(start, stop):
            first, last = (row - start) * width, (row - start + 1) * width
            total, own = _sum(weights[first:last]), gaps[first + labels[row]]
            mean = _sum(moments[first:last]) / total
            loss += math.log(total) - own
            slope += mean - own
            curvature += _dot(moments[first:last], gaps[first:last]) / total - mean * mean
    return loss / rows, slope / rows / sharpness, curvature / rows / sharpness**2
