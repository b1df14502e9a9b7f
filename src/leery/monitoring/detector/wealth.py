"""The wealth of the bets on a change, and the compiled loop that settles them row by row."""

from typing import NamedTuple

import numpy as np

from leery.monitoring.fitted.changes import GAINS
from leery.monitoring.records import Records
from leery.stats.compiled import jit

QUIET, REACHED_BAR, BACK_TO_NORMAL = range(3)
LANES = 8  # tables of bets are padded to a multiple of this, which the processor settles at once
MISSES = 512
_FOR_EVER = MISSES**2 - 1
_CALM = 10.0  # wealth per row staked: above this, one change may only be giving way to another

LEDGER = np.dtype(
    [
        ("steps", "i8"),
        ("cleared", "i8"),  # the step from which the present wealth was won
        ("bar", "f8"),  # the wealth that raises an alarm
        ("review_at", "i8"),  # before this step, reaching the bar only prolongs the open episode
        ("back", "f8"),  # nats of evidence that the stream is back to normal
        ("back_bar", "f8"),
        ("back_from", "i8"),  # the step at which that evidence began
    ]
)
"""Where the detector stands."""


class Payoffs(NamedTuple):
    """`Bets`, allowing for bursts, as the compiled loop wants them."""

    ranks: Records  # cells × bets
    away: Records  # classes × bets
    toward: Records  # classes × gains
    misses: Records  # what 0, 1, 2, ... rows of other classes pay, then what 0, 1, 2, ... times MISSES rows do
    rank_stakes: Records
    away_stakes: Records
    toward_stakes: Records
    embeddings: Records  # bins × bets
    embedding_stakes: Records


class Wealth(NamedTuple):
    """The wealth of every bet, and the open episode's bet on a return to normal.

    Of the bets toward classes, a row touches only its own class's. All classes share the `base` wealth
    of one that never came up; each has a `surplus` over that, as of its step in `touched`.
    """

    ledger: Records
    ranks: Records
    away: Records
    base: Records
    surplus: Records
    total_surplus: Records
    touched: Records
    back_by_cell: Records
    back_by_key: Records
    embeddings: Records
    back_by_familiarity: Records


@jit(fastmath={"reassoc", "contract"})
def settle(readings: Records, payoffs: Payoffs, held: Wealth) -> tuple[int, int]:
    """Settle the bets row by row, until something happens. Returns how many rows were used, and what happened."""
    on_ranks, on_away, on_toward, misses, rank_stakes, away_stakes, toward_stakes, on_far, far_stakes = payoffs
    ledgers, ranks, away, base, surplus, total_surplus, touched, back_by_cell, back_by_key, far, back_by_far = held
    ledger, classes = ledgers[0], float(len(touched))
    bar, back, back_bar, back_from, cleared = ledger.bar, ledger.back, ledger.back_bar, ledger.back_from, ledger.cleared
    step, used, outcome = ledger.steps, 0, QUIET

    while used < len(readings) and outcome == QUIET:
        reading = readings[np.uintp(used)]
        cell, key = reading.cell, reading.key
        wealth = _restake(ranks, rank_stakes, on_ranks, cell) + _restake(away, away_stakes, on_away, key)
        back += back_by_cell[cell] + back_by_key[key]
        if len(far):
            wealth += _restake(far, far_stakes, on_far, reading.familiarity)
            back += back_by_far[reading.familiarity]

        missed = min(step - touched[key] - 1, _FOR_EVER) if touched[key] >= cleared else _FOR_EVER
        few, many = np.uintp(missed % MISSES), np.uintp(MISSES + missed // MISSES)
        for gain in range(GAINS):
            miss, staked = misses[1, gain], base[gain] + toward_stakes[gain]
            own = surplus[key, gain] * misses[few, gain] * misses[many, gain]
            won = (on_toward[key, gain] - miss) * (staked + own)
            total = total_surplus[gain] * miss + won
            base[gain], surplus[key, gain], total_surplus[gain] = staked * miss, own * miss + won, total
            wealth += classes * staked * miss + total

        touched[key], reading.wealth = step, wealth
        step, used = step + 1, used + 1

        if back <= 0 or wealth >= bar:
            back, back_from = 0.0, step
        if wealth >= bar or (back >= back_bar and wealth < _CALM * (step - cleared)):
            ranks.fill(0)
            away.fill(0)
            far.fill(0)
            base.fill(0)
            total_surplus.fill(0)
            cleared = step
            outcome = BACK_TO_NORMAL if wealth < bar else REACHED_BAR if step > ledger.review_at else QUIET

    ledger.steps, ledger.cleared, ledger.back, ledger.back_from = step, cleared, back, back_from
    return used, outcome


@jit(inline="always")
def _restake(wealth: Records, stakes: Records, payoffs: Records, outcome: int) -> float:
    """`wealth[:] = (wealth + stakes) * payoffs[outcome]`, and its sum."""
    total = np.float32(0)
    for bet in range(len(wealth)):
        grown = (wealth[bet] + stakes[bet]) * payoffs[outcome, bet]
        wealth[bet] = grown
        total += grown
    return float(total)
