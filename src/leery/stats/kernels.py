"""The loops that NumPy cannot express, or not quickly.

All arithmetic is in float64 and no row depends on its neighbours, so a row gives the same bits
in any batch. Indices are cast to unsigned where that lets the compiler drop its check for negative ones.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from leery.stats.arrays import Floats, Ints
from leery.stats.compiled import inner, jit

WIDEST_GAP = 700.0  # exp() of more than this leaves float64
_BUFFER = 640  # values at a time, so that the buffers stay in the fastest cache
_BLOCK_ROWS = 256  # likewise
ROUNDER = 1.5 * 2.0**52 + 1023  # adding this leaves the nearest integer, as an exponent, in a float's low bits
LOG2_E = 1 / math.log(2)
_SERIES = np.array([math.log(2) ** power / math.factorial(power) for power in range(12)])  # of 2**f


@inner()
def power_of_two(rounded: float) -> float:
    """2**k from `k + ROUNDER`, by moving k into the exponent's bits."""
    return float(np.int64(np.float64(rounded).view(np.int64) << 52).view(np.float64))


@intrinsic
def use_widest_vectors(_context: Any) -> Any:
    """On processors with 512-bit registers, LLVM uses half of each unless a function says otherwise.

    Plain Numba cannot say so. Confidence then loses 25% to 28% of its speed with 1,000 classes, and 11% to 27% with
    10 or 100 (benchmarks/speed/intrinsics.py, on a 2.6 GHz Xeon).
    """

    def emit(_context: Any, builder: Any, _signature: Any, _args: Any) -> None:
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')  # llvmlite's own `add` does not know it

    return types.void(), emit


@inner(fastmath={"contract"})
def _exp(x: float) -> float:
    """exp() to 13 digits, in a form that compiles to vector instructions, as libm's does not."""
    c = _SERIES
    x = -WIDEST_GAP if x < -WIDEST_GAP else x
    x = WIDEST_GAP if x > WIDEST_GAP else x
    rounded = x * LOG2_E + ROUNDER
    f = x * LOG2_E - (rounded - ROUNDER)
    f2 = f * f
    low = c[0] + c[1] * f + (c[2] + c[3] * f) * f2  # three short chains run side by side
    middle = c[4] + c[5] * f + (c[6] + c[7] * f) * f2
    high = c[8] + c[9] * f + (c[10] + c[11] * f) * f2
    series: float = low + (middle + high * (f2 * f2)) * (f2 * f2)
    return series * power_of_two(rounded)


@inner(fastmath={"reassoc"})
def _sum(values: Floats, first: int, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += values[np.uintp(first + i)]
    return total


@jit(allocates=True)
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


def odds_against(logits: Floats, chosen: Ints, sharpness: Floats, order: Ints) -> Floats:
    """(1 − p) / p for each row's chosen class under softmax(sharpness × logits).

    `sharpness` holds one value, or one per row. A row with NaN or +inf gives NaN. Unless `order` is empty,
    `chosen` is first filled in as by `top_class`.
    """
    step, odds = max(1, min(len(logits), _BLOCK_ROWS)), np.zeros(len(logits))
    buffers = np.empty((logits.shape[1], step), logits.dtype), np.empty(step, logits.dtype), np.empty(step)
    if len(logits):  # no rows, of whatever type, are not worth compiling for
        add_odds(odds, logits, chosen, sharpness, order, *buffers)
    return odds


@jit()
def add_odds(
    odds: Floats, logits: Floats, top: Ints, sharpness: Floats, order: Ints, columns: Floats, own: Floats, sharp: Floats
) -> None:
    """A row of few classes fills no vector. So each block of rows is transposed, and every loop runs along the rows."""
    use_widest_vectors()  # type: ignore[call-arg]
    (width, step), each = columns.shape, len(sharpness) > 1
    for start in range(0, len(logits), step):
        rows, picked, totals = min(step, len(logits) - start), top[start:], odds[start:]
        for row in range(rows):
            for column in range(width):
                columns[column, row] = logits[np.uintp(start + row), column]
            picked[row] = order[0] if len(order) else picked[row]
            own[row], sharp[row] = columns[np.uintp(picked[row]), row], sharpness[np.uintp(each * (start + row))]
        for column in order:
            for row in range(rows):
                score, best, place = columns[np.uintp(column), row], own[row], picked[row]
                picked[row], own[row] = column if score > best else place, score if score > best else best
        for column in range(width):
            for row in range(rows):  # its own ratio is exactly 1, or else NaN from an infinite logit
                ratio = _exp((np.float64(columns[column, row]) - own[row]) * sharp[row])
                totals[row] += ratio - (1.0 if picked[row] == column else 0.0)


@jit(allocates=True)
def nll_derivatives(
    logits: Floats, labels: Ints, top: Floats, sharpness: float, floor: float
) -> tuple[float, float, float]:
    """Mean NLL of softmax(sharpness × logits), with its first two derivatives in sharpness.

    `top` is each row's highest logit. A logit of −inf counts as `floor` below that.
    """
    use_widest_vectors()  # type: ignore[call-arg]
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
        for i in range(len(gaps)):
            weights[i] = _exp(gaps[i])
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
