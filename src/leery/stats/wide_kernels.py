"""Confidence from logits of many classes, where nearly all the time goes on exp() and on waiting for memory.

One loop does both at once: while it sums a row's exponentials, it reads the next row to find its highest logit.
As in `kernels`, the arithmetic is in float64 and a row gives the same bits in any batch.
"""

import math
from typing import Any

import numpy as np
from numba.extending import intrinsic

from leery.stats.arrays import Floats, Ints
from leery.stats.compiled import inner, jit
from leery.stats.kernels import LOG2_E, ROUNDER, WIDEST_GAP, power_of_two, use_widest_vectors

_LOWEST = -WIDEST_GAP * LOG2_E

# (2**f − 1) / f from −½ to ½. At Chebyshev's points, eight terms give 2**f to 11 digits, and exactly 1 at 0.
_FIT = np.polynomial.Chebyshev.interpolate(lambda f: np.expm1(f * math.log(2)) / f, 7, [-0.5, 0.5])
_SERIES = np.asarray(_FIT.convert(kind=np.polynomial.Polynomial).coef, np.float64)


@intrinsic
def _higher(_context: Any, first: Any, _second: Any) -> Any:
    """The maximum of two numbers that are not NaN, in a form that compiles to vector instructions.

    Numba's own `max` does not, and confidence then loses 70% to 80% of its speed (benchmarks/speed/intrinsics.py).
    """

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        from llvmlite import ir

        kind = args[0].type
        maximum = builder.module.declare_intrinsic("llvm.maxnum", [kind], ir.FunctionType(kind, [kind, kind]))
        return builder.call(maximum, args, fastmath=("nnan", "nsz"))

    return first(first, first), emit


@inner(fastmath={"reassoc"})
def _plus(total: float, term: float) -> float:
    """An addition that may be reordered, so that a sum can be vectorised while the rest of its loop stays exact."""
    return total + term


@inner(fastmath={"contract"})
def _exp2(x: float) -> float:
    """2**x, for x up to 0."""
    x = _LOWEST if x < _LOWEST else x
    rounded = x + ROUNDER
    f, c = x - (rounded - ROUNDER), _SERIES
    series: float = c[0] + f * (c[1] + f * (c[2] + f * (c[3] + f * (c[4] + f * (c[5] + f * (c[6] + f * c[7]))))))
    return (1 + f * series) * power_of_two(rounded)


@inner()
def _place_of(value: float, row: Floats) -> int:
    """The first column that holds the value; the last column if none does."""
    first = np.int32(len(row) - 1)
    for column in range(len(row)):
        first = min(first, np.int32(column) if row[column] == value else np.int32(len(row)))
    return int(first)


@jit(allocates=True)
def odds_against(logits: Floats, chosen: Ints, sharpness: Floats, choose_top: bool) -> Floats:
    """See `kernels.odds_against`. With `choose_top`, `chosen` is filled in with each row's first highest column."""
    use_widest_vectors()  # type: ignore[call-arg]
    rows, width = logits.shape
    odds = np.empty(rows)
    highest = logits[0, 0]
    for column in range(width):
        highest = _higher(highest, logits[0, column])
    for row in range(rows):
        here, ahead = logits[row], logits[min(row + 1, rows - 1)]
        if choose_top:
            chosen[row] = _place_of(highest, here)
        own, top, scale = chosen[row], np.float64(highest), sharpness[row if len(sharpness) > 1 else 0]
        others, highest, bits = 0.0, ahead[0], scale * LOG2_E
        for column in range(width):
            others = _plus(others, 0.0 if column == own else _exp2((here[column] - top) * bits))
            highest = _higher(highest, ahead[column])
        behind = (top - here[own]) * scale
        odds[row] = others * math.exp(WIDEST_GAP if behind > WIDEST_GAP else behind)
    return odds
