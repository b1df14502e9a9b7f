"""The monitor's compiled loops. Each works row by row, so any split into batches gives the same bits."""

import math

import numpy as np
from numba import njit

from leery.monitoring.ranks import BINS
from leery.monitoring.records import NO_TIME, WINDOW, Payoffs, Purse, Records
from leery.stats.arrays import Floats, Ints

QUIET, REACHED_BAR, BACK_TO_NORMAL = range(3)
_MASKED = 1e4  # a logit beyond this only stands for a class that was ruled out


@njit(cache=True, nogil=True)
def spread_of(logits: Floats) -> Floats:
    """The standard deviation of each row's logits."""
    spread = np.empty(len(logits))
    for row in range(len(logits)):
        count = total = squares = 0.0
        for column in range(logits.shape[1]):
            logit = np.float64(logits[row, column])
            if abs(logit) < _MASKED:
                count += 1
                total += logit
                squares += logit * logit
        spread[row] = math.sqrt(max(0.0, count * squares - total * total)) / max(count, 1.0)
    return spread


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
        for edge in range(BINS):
            confidence_bin += ranked[i] >= edges[own_group, 0, edge]
            spread_bin += own_spread >= edges[own_group, 1, edge]
        reading = readings[i]
        reading.row, reading.time = rows[i], times[i] if len(times) else NO_TIME
        reading.confidence, reading.log_odds, reading.spread = confidence[i], log_odds[i], own_spread
        reading.key, reading.cell = keys[i], confidence_bin * BINS + spread_bin


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def wager(readings: Records, payoffs: Payoffs, purse: Purse) -> tuple[int, int]:
    """Settle the bets row by row, until something happens. Returns how many rows were used, and what happened."""
    on_ranks, on_away, on_toward, misses, stakes, bar = payoffs
    ledgers, ranks, away, base, surplus, total_surplus, touched, back_by_cell, back_by_key = purse
    ledger, rank_stake, away_stake, toward_stake = ledgers[0], stakes[0], stakes[1], stakes[2]

    for i in range(len(readings)):
        cell, key, step = readings[i].cell, readings[i].key, ledger.steps
        ledger.steps = step + 1

        dense = np.float32(0)
        for bet in range(len(ranks)):
            ranks[bet] = (ranks[bet] + rank_stake) * on_ranks[cell, bet]
            dense += ranks[bet]
        for bet in range(len(away)):
            away[bet] = (away[bet] + away_stake) * on_away[key, bet]
            dense += away[bet]

        wealth, missed, stale = np.float64(dense), np.uintp(step - touched[key] - 1), touched[key] < ledger.cleared
        for bet in range(len(base)):
            miss = misses[1, bet]
            since = misses[missed, bet] if missed < len(misses) else miss ** np.float64(missed)
            own = 0.0 if stale else surplus[key, bet] * since
            won = (on_toward[key, bet] - miss) * (base[bet] + toward_stake + own)
            base[bet] = (base[bet] + toward_stake) * miss
            surplus[key, bet] = own * miss + won
            total_surplus[bet] = total_surplus[bet] * miss + won
            wealth += len(touched) * base[bet] + total_surplus[bet]
        touched[key] = step
        readings[i].wealth = wealth

        ledger.back += back_by_cell[cell] + back_by_key[key]
        if ledger.back <= 0 or wealth >= bar:
            ledger.back, ledger.back_from = 0.0, step + 1
        if wealth >= bar or ledger.back >= ledger.back_bar:
            ranks[:], away[:], base[:], total_surplus[:] = 0, 0, 0, 0
            ledger.cleared = step + 1
            if wealth < bar:
                return i + 1, BACK_TO_NORMAL
            if step >= ledger.review_at:
                return i + 1, REACHED_BAR
    return len(readings), QUIET


@njit(cache=True, nogil=True)
def remember(readings: Records, clocks: Records, recent: Records, points: Records) -> None:
    """Add readings to the ring of `recent` ones, and to the timeline's `points`. Both have a power of 2 as length."""
    clock, ring = clocks[0], len(recent) - 1
    for reading in readings:
        step = clock.steps
        clock.steps = step + 1
        clock.window_sum += reading.confidence - recent[(step - WINDOW) & ring].confidence
        mean = clock.window_sum / min(step + 1, WINDOW)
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
        point.row, point.time, point.wealth = reading.row, reading.time, max(point.wealth, reading.wealth)
        point.mean = mean if step + 1 >= WINDOW else np.nan
        point.low, point.high = np.fmin(point.low, point.mean), np.fmax(point.high, point.mean)


@njit(cache=True, nogil=True)
def _halve(points: Records) -> None:
    """Merge the points in pairs, into the first half."""
    for i in range(len(points) // 2):
        first, second = points[2 * i], points[2 * i + 1]
        second.low, second.high = np.fmin(first.low, second.low), np.fmax(first.high, second.high)
        second.wealth = max(first.wealth, second.wealth)
        points[i] = second
