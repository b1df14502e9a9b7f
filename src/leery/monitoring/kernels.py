"""The monitor's compiled loops. Each works row by row, so any split into batches gives the same bits."""

import numpy as np
from numba import njit

from leery.monitoring.ranks import BINS
from leery.monitoring.records import GAINS, MISSES, NO_TIME, WINDOW, Payoffs, Purse, Records
from leery.stats.arrays import Floats, Ints

QUIET, REACHED_BAR, BACK_TO_NORMAL = range(3)
_FOR_EVER = MISSES**2 - 1
_HALVES = (BINS // 2, BINS // 4, BINS // 8, BINS // 16)
_CALM = 10.0  # wealth per row staked: above this, one change may only be giving way to another
_MASKED = 5e3  # a logit this far below the top only stands for a class that was ruled out


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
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


@njit(cache=True, nogil=True, error_model="numpy")
def _variance_unmasked(logits: Floats) -> float:
    top, count, total, squares = np.float64(logits.max()), 0, 0.0, 0.0
    for logit in logits:
        if top - logit < _MASKED:
            count, total, squares = count + 1, total + (top - logit), squares + (top - logit) ** 2
    return float(squares - total * total / count) / count


@njit(cache=True, nogil=True)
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
    for i in range(len(readings)):
        own_spread, own_group = spread[i] if len(spread) else 0.0, np.uintp(group[keys[i]])
        confidence_bin = spread_bin = 0
        for half in _HALVES:  # a binary search without branches
            confidence_bin += half * (ranked[i] >= edges[own_group, 0, np.uintp(confidence_bin + half - 1)])
            spread_bin += half * (own_spread >= edges[own_group, 1, np.uintp(spread_bin + half - 1)])
        reading = readings[i]
        reading.row, reading.time = rows[i], times[i] if len(times) else NO_TIME
        reading.confidence, reading.log_odds, reading.spread = confidence[i], log_odds[i], own_spread
        reading.key, reading.cell = keys[i], confidence_bin * BINS + spread_bin


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def wager(readings: Records, payoffs: Payoffs, purse: Purse) -> tuple[int, int]:
    """Settle the bets row by row, until something happens. Returns how many rows were used, and what happened."""
    on_ranks, on_away, on_toward, misses, rank_stakes, away_stakes, toward_stakes = payoffs
    ledgers, ranks, away, base, surplus, total_surplus, touched, back_by_cell, back_by_key = purse
    ledger, bar, classes = ledgers[0], ledgers[0].bar, float(len(touched))

    for i in range(len(readings)):
        cell, key, step = readings[i].cell, readings[i].key, ledger.steps
        ledger.steps = step + 1

        dense = np.float32(0)
        for bet in range(len(ranks)):
            ranks[bet] = (ranks[bet] + rank_stakes[bet]) * on_ranks[cell, bet]
            dense += ranks[bet]
        for bet in range(len(away)):
            away[bet] = (away[bet] + away_stakes[bet]) * on_away[key, bet]
            dense += away[bet]

        missed = min(step - touched[key] - 1, _FOR_EVER) if touched[key] >= ledger.cleared else _FOR_EVER
        few, many = np.uintp(missed % MISSES), np.uintp(MISSES + missed // MISSES)
        wealth = np.float64(dense)
        for bet in range(GAINS):
            miss, staked = misses[1, bet], base[bet] + toward_stakes[bet]
            own = surplus[key, bet] * misses[few, bet] * misses[many, bet]
            won = (on_toward[key, bet] - miss) * (staked + own)
            total = total_surplus[bet] * miss + won
            base[bet], surplus[key, bet], total_surplus[bet] = staked * miss, own * miss + won, total
            wealth += classes * staked * miss + total
        touched[key] = step
        readings[i].wealth = wealth

        ledger.back += back_by_cell[cell] + back_by_key[key]
        if ledger.back <= 0 or wealth >= bar:
            ledger.back, ledger.back_from = 0.0, step + 1
        if wealth >= bar or (ledger.back >= ledger.back_bar and wealth < _CALM * (step + 1 - ledger.cleared)):
            ranks.fill(0)
            away.fill(0)
            base.fill(0)
            total_surplus.fill(0)
            ledger.cleared = step + 1
            if wealth < bar:
                return i + 1, BACK_TO_NORMAL
            if step >= ledger.review_at:
                return i + 1, REACHED_BAR
    return len(readings), QUIET


@njit(cache=True, nogil=True)
def best_run(gains: Floats, seen: Ints) -> tuple[float, int]:
    """The most that any bet gains from some position in `seen` to its end, and the latest such position."""
    totals, most, first = np.zeros(gains.shape[1]), 0.0, len(seen) - 1
    for position in range(len(seen) - 1, -1, -1):
        outcome, ahead = seen[position], 0
        for bet in range(len(totals)):
            totals[bet] += gains[outcome, bet]
            ahead += totals[bet] > most
        if ahead:
            most, first = totals.max(), position
    return most, first


@njit(cache=True, nogil=True)
def remember(readings: Records, clocks: Records, recent: Records, points: Records) -> None:
    """Add readings to the ring of `recent` ones, and to the timeline's `points`. Both have a power of 2 as length."""
    clock, ring = clocks[0], len(recent) - 1
    for reading in readings:
        step = clock.steps
        clock.steps = step + 1
        clock.window_sum += reading.confidence - recent[(step - WINDOW) & ring].confidence
        mean = clock.window_sum * (1 / WINDOW) if step + 1 >= WINDOW else np.nan
        recent[step & ring] = reading

        if reading.time != NO_TIME:
            if clock.latest == NO_TIME:
                clock.first_timed_row, clock.earliest = reading.row, reading.time
            clock.last_timed_row = reading.row
            clock.earliest, clock.latest = min(clock.earliest, reading.time), max(clock.latest, reading.time)

        if step >> clock.doublings == len(points):
            _halve(points)
            clock.doublings += 1
        point = points[step >> clock.doublings]
        if step & ((1 << clock.doublings) - 1) == 0:
            point.low, point.high, point.wealth = np.nan, np.nan, 0.0
        point.row, point.time, point.mean = reading.row, reading.time, mean
        if reading.wealth > point.wealth:
            point.wealth = reading.wealth
        if not point.low <= point.mean <= point.high:
            point.low, point.high = np.fmin(point.low, point.mean), np.fmax(point.high, point.mean)


@njit(cache=True, nogil=True)
def _halve(points: Records) -> None:
    """Merge the points in pairs, into the first half."""
    for i in range(len(points) // 2):
        first, second = points[2 * i], points[2 * i + 1]
        second.low, second.high = np.fmin(first.low, second.low), np.fmax(first.high, second.high)
        second.wealth = max(first.wealth, second.wealth)
        points[i] = second
