"""The wealth of the bets on a change, and the compiled loop that settles them row by row."""

import math
from typing import NamedTuple

import numpy as np

from leery.monitoring.fitted.bets import Bets, Table
from leery.monitoring.fitted.changes import GAINS
from leery.monitoring.records import Records
from leery.stats.arrays import Floats
from leery.stats.compiled import inner, jit

QUIET, REACHED_BAR, BACK_TO_NORMAL = range(3)
_LANES = 8  # tables of bets are padded to a multiple of this, which the processor settles at once
_MISSES = 512
_FOR_EVER = _MISSES**2 - 1
_CALM = 10.0  # wealth per row staked: above this, one change may only be giving way to another

_LEDGER = np.dtype(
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
    misses: Records  # what 0, 1, 2, ... rows of other classes pay, then what 0, 1, 2, ... times _MISSES rows do
    rank_stakes: Records
    away_stakes: Records
    toward_stakes: Records
    embeddings: Records  # bins × bets
    embedding_stakes: Records

    @classmethod
    def of(cls, bets: Bets) -> "Payoffs":
        runs = np.append(np.arange(_MISSES), np.arange(_MISSES) * _MISSES)
        misses = bets.toward.in_bursts(bets.miss) ** runs[:, None]
        misses[misses < 1e-100] = misses[-1] = 0  # tiny floats are slow, and the longest run stands for all longer ones
        (ranks, rank_stakes), (away, away_stakes), far = map(_in_lanes, (bets.ranks, bets.away, bets.embeddings))
        toward = bets.toward.in_bursts(bets.toward.payoff), misses, bets.toward.stakes
        on_toward, misses, toward_stakes = (_padded(each, GAINS, np.float64) for each in toward)
        return cls(ranks, away, on_toward, misses, rank_stakes, away_stakes, toward_stakes, *far)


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

    @classmethod
    def none(cls, payoffs: Payoffs) -> "Wealth":
        return cls(
            ledger=np.zeros(1, _LEDGER),
            ranks=np.zeros_like(payoffs.rank_stakes),
            away=np.zeros_like(payoffs.away_stakes),
            base=np.zeros(GAINS),
            surplus=np.zeros_like(payoffs.toward),
            total_surplus=np.zeros(GAINS),
            touched=np.full(len(payoffs.toward), -1, np.int64),
            back_by_cell=np.zeros(len(payoffs.ranks)),
            back_by_key=np.zeros(len(payoffs.toward)),
            embeddings=np.zeros_like(payoffs.embedding_stakes),
            back_by_familiarity=np.zeros(len(payoffs.embeddings)),
        )


def _in_lanes(table: Table) -> list[Floats]:
    bets = _LANES * math.ceil(len(table.stakes) / _LANES)
    return [_padded(each, bets, np.float32) for each in (table.in_bursts(table.payoff), table.stakes)]


def _padded(values: Floats, bets: int, dtype: type) -> Floats:
    """With idle bets added along the last axis."""
    padded: Floats = np.zeros((*values.shape[:-1], bets), dtype)
    padded[..., : values.shape[-1]] = values
    return padded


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
        few, many = np.uintp(missed % _MISSES), np.uintp(_MISSES + missed // _MISSES)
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
            for bets in (ranks, away, far):
                for bet in range(len(bets)):
                    bets[bet] = 0
            for gain in range(GAINS):
                base[gain] = total_surplus[gain] = 0
            cleared = step
            outcome = BACK_TO_NORMAL if wealth < bar else REACHED_BAR if step > ledger.review_at else QUIET

    ledger.steps, ledger.cleared, ledger.back, ledger.back_from = step, cleared, back, back_from
    return used, outcome


@inner(fastmath={"reassoc", "contract"})
def _restake(wealth: Records, stakes: Records, payoffs: Records, outcome: int) -> float:
    """`wealth[:] = (wealth + stakes) * payoffs[outcome]`, and its sum."""
    total = np.float32(0)
    for bet in range(len(wealth)):
        grown = (wealth[bet] + stakes[bet]) * payoffs[outcome, bet]
        wealth[bet] = grown
        total += grown
    return float(total)
