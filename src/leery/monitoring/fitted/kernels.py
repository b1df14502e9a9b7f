"""The compiled loops that measure rows. Each works row by row, so any split into batches gives the same bits."""

import numpy as np

from leery.monitoring.fitted.ranks import BINS
from leery.monitoring.records import NO_TIME, Records
from leery.stats.arrays import Floats, Ints
from leery.stats.compiled import inner, jit

_EDGES = BINS - 1
_HALVES = (BINS // 2, BINS // 4, BINS // 8, BINS // 16)
_MASKED = 5e3  # a logit this far below the top only stands for a class that was ruled out


def spread_of(logits: Floats) -> Floats:
    """The standard deviation of each row's logits."""
    variance = np.empty(len(logits))
    _variances(logits, variance)
    if len(masked := (variance == np.inf).nonzero()[0]):
        gaps = np.subtract(logits[masked].max(axis=1, keepdims=True), logits[masked], dtype=np.float64)
        variance[masked] = np.minimum(gaps, _MASKED).var(axis=1, where=gaps < _MASKED)
    return np.sqrt(np.maximum(variance, 0.0))


@jit(fastmath={"reassoc", "contract"})
def _variances(logits: Floats, variance: Floats) -> None:
    """Infinite for a row that may have a masked logit."""
    rows, width = logits.shape
    for row in range(rows):
        total = squares = 0.0
        for column in range(width):
            logit = np.float64(logits[row, column])
            total, squares = total + logit, squares + logit * logit
        variance[row] = (squares - total * total / width) / width if squares < _MASKED**2 else np.inf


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
    """Fill `readings` from columns. `times` and `spread` are empty where there are none. `edges` is flat."""
    for i in range(len(readings)):
        own_spread = spread[i] if len(spread) else 0.0
        first = group[np.uintp(keys[i])] * 2 * _EDGES
        cell = _bin(ranked[i], edges, first) * BINS + _bin(own_spread, edges, first + _EDGES)
        reading = readings[i]
        reading.row, reading.time = rows[i], times[i] if len(times) else NO_TIME
        reading.confidence, reading.log_odds, reading.spread = confidence[i], log_odds[i], own_spread
        reading.key, reading.cell, reading.familiarity = keys[i], cell, 0


@inner()
def _bin(value: float, edges: Floats, first: int) -> int:
    """How many of the `_EDGES` edges from `first` on the value has reached: a binary search without branches."""
    place = first
    for half in _HALVES:
        place += half * (value >= edges[np.uintp(place + half - 1)])
    return place - first
