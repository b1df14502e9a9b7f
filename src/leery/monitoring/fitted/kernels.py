"""The compiled loops that measure rows. Each works row by row, so any split into batches gives the same bits."""

import numpy as np

from leery.monitoring.fitted.ranks import BINS
from leery.monitoring.records import NO_TIME, Records
from leery.stats.arrays import Floats, Ints
from leery.stats.compiled import jit

_EDGES = BINS - 1
_HALVES = (BINS // 2, BINS // 4, BINS // 8, BINS // 16)
_MASKED = 5e3  # a logit this far below the top only stands for a class that was ruled out


@jit(error_model="numpy", fastmath={"reassoc", "contract"})
def spread_of(logits: Floats) -> Floats:
    """The standard deviation of each row's logits."""
    rows, width = logits.shape
    variance = np.empty(rows)
    for row in range(rows):
        total = squares = 0.0
        for column in range(width):
            logit = np.float64(logits[row, column])
            total, squares = total + logit, squares + logit * logit
        variance[row] = (squares - total * total / width) / width if squares < _MASKED**2 else -1.0
    for row in range(rows):
        if variance[row] == -1.0:
            variance[row] = _variance_unmasked(logits[row])
    return np.sqrt(np.maximum(variance, 0.0))


@jit(error_model="numpy")
def _variance_unmasked(logits: Floats) -> float:
    top, count, total, squares = np.float64(logits.max()), 0, 0.0, 0.0
    for logit in logits:
        if top - logit < _MASKED:
            count, total, squares = count + 1, total + (top - logit), squares + (top - logit) ** 2
    return float(squares - total * total / count) / count


@jit()
def take_readings(
    readings: Records,
    rows: Ints,
    times: Ints,
    confidence: Floats,
    log_odds: Floats,
    ranked: Floats,
    spread: Floats,
    keys: Ints,
    group: Ints,
    edges: Floats,
) -> None:
    """Fill `readings` from columns. `times` and `spread` are empty where there are none."""
    flat = edges.reshape(-1)
    for i in range(len(readings)):
        own_spread = spread[i] if len(spread) else 0.0
        first = group[np.uintp(keys[i])] * 2 * _EDGES
        cell = _bin(ranked[i], flat, first) * BINS + _bin(own_spread, flat, first + _EDGES)
        reading = readings[i]
        reading.row, reading.time = rows[i], times[i] if len(times) else NO_TIME
        reading.confidence, reading.log_odds, reading.spread = confidence[i], log_odds[i], own_spread
        reading.key, reading.cell, reading.familiarity = keys[i], cell, 0


@jit()
def _bin(value: float, edges: Floats, first: int) -> int:
    """How many of the `_EDGES` edges from `first` on the value has reached: a binary search without branches."""
    place = first
    for half in _HALVES:
        place += half * (value >= edges[np.uintp(place + half - 1)])
    return place - first
