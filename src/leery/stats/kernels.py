"""The loops that NumPy cannot express, or not quickly. Reach them through `compiled.kernels`.

All arithmetic is in float64 and no row depends on its neighbours, so a row gives the same bits
in any batch. Indices are cast to unsigned where that lets the compiler drop its check for negative ones.
"""

import math
from typing import Any

import numpy as np
from numba.extending import intrinsic

from leery.stats.arrays import Floats, Ints
from leery.stats.compiled import jit

WIDEST_GAP = 700.0  # exp() of more than this leaves float64
_BUFFER = 640  # values at a time, so that the buffers stay in the fastest cache
ROUNDER = 1.5 * 2.0**52 + 1023  # adding this leaves the nearest integer, as an exponent, in a float's low bits
LOG2_E = 1 / math.log(2)
_SERIES = tuple(math.log(2) ** power / math.factorial(power) for power in range(12))  # of 2**f


@intrinsic
def power_of_two(_context: Any, rounded: Any) -> Any:
    """2**k from `k + ROUNDER`, by moving k into the exponent's bits."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        from llvmlite import ir

        int64 = ir.IntType(64)
        return builder.bitcast(builder.shl(builder.bitcast(args[0], int64), int64(52)), ir.DoubleType())

    return rounded(rounded), emit


@jit(fastmath={"contract"})
def _exp(values: Floats, out: Floats) -> None:
    """exp() to 13 digits, in a form that compiles to vector instructions, as libm's does not."""
    c = _SERIES
    for i in range(len(values)):
        x = -WIDEST_GAP if values[i] < -WIDEST_GAP else values[i]
        x = WIDEST_GAP if x > WIDEST_GAP else x
        rounded = x * LOG2_E + ROUNDER
        f = x * LOG2_E - (rounded - ROUNDER)
        f2 = f * f
        low = c[0] + c[1] * f + (c[2] + c[3] * f) * f2  # three short chains run side by side
        middle = c[4] + c[5] * f + (c[6] + c[7] * f) * f2
        high = c[8] + c[9] * f + (c[10] + c[11] * f) * f2
        out[i] = (low + (middle + high * (f2 * f2)) * (f2 * f2)) * power_of_two(rounded)  # type: ignore[call-arg]


@jit(fastmath={"reassoc"})
def _sum(values: Floats, first: int, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += values[np.uintp(first + i)]
    return total


@jit()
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


@jit()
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
            own, first = np.float64(logits[row, np.uintp(chosen[row])]), (row - start) * width
            for column in range(width):
                gaps[np.uintp(first + column)] = (logits[row, column] - own) * scale
        _exp(gaps, ratios)
        for row in range(start, stop):
            own_ratio = np.uintp((row - start) * width + chosen[row])
            ratios[own_ratio] -= 1.0  # it was exactly 1, or else NaN from an infinite logit
        for row in range(start, stop):
            odds[row] = _sum(ratios, (row - start) * width, width)
    return odds


@jit()
def nll_derivatives(
    logits: Floats, labels: Ints, top: Floats, sharpness: float, floor: float
) -> tuple[float, float, float]:
    """Mean NLL of softmax(sharpness × logits), with its first two derivatives in sharpness.

    `top` is each row's highest logit. A logit of −inf counts as `floor` below that.
    """
    rows, width = logits.shape
    step = max(1, min(rows, _BUFFER // width))
    gaps, weights = np.zeros(step * width), np.empty(step * width)
    moments, squares = np.empty(step * width), np.empty(step * width)
    loss = slope = curvature = 0.0
    for start in range(0, rows, step):
        stop = min(rows, start + step)
        for row in range(start, stop):
            highest, first = np.float64(top[row]), (row - start) * width
            for column in range(width):
                value = logits[row, column] - highest
                gaps[np.uintp(first + column)] = (floor if value == -np.inf else value) * sharpness
        _exp(gaps, weights)
        for i in range(len(gaps)):
            moments[i] = weights[i] * gaps[i]
            squares[i] = moments[i] * gaps[i]
        for row in range(start, stop):
            first = (row - start) * width
            total, own = _sum(weights, first, width), gaps[first + labels[row]]
            mean = _sum(moments, first, width) / total
            loss += math.log(total) - own
            slope += mean - own
            curvature += _sum(squares, first, width) / total - mean * mean
    return loss / rows, slope / rows / sharpness, curvature / rows / sharpness**2


@jit()
def share_beaten(values: Floats, among: Floats) -> tuple[float, float]:
    """The mean and variance, over `values`, of the share of `among` that each beats. Both are sorted."""
    below = not_above = 0
    total = squares = 0.0
    for value in values:
        while below < len(among) and among[np.uintp(below)] < value:
            below += 1
        not_above = below if below > not_above else not_above
        while not_above < len(among) and among[np.uintp(not_above)] <= value:
            not_above += 1
        beaten = (below + not_above) / 2
        total += beaten
        squares += beaten * beaten
    mean = total / len(values)
    return mean / len(among), (squares / len(values) - mean * mean) / len(among) ** 2
