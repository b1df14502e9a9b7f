"""The running bets: toward an alarm at all times, and during an episode toward its end as well."""

import math

import numpy as np

from leery.monitoring import kernels
from leery.monitoring.bets import Bets, Table
from leery.monitoring.records import LEDGER, Payoffs, Purse, Records
from leery.stats.arrays import Floats, Ints

_TABULATED_MISSES = 1024
_LONGEST_WITHOUT_REVIEW = 1 << 17
_BENEFIT_OF_DOUBT = 20  # normal rows imagined among an episode's, whose first few were picked for being odd
_BOLDNESS = (1.0, 0.7, 0.5, 0.35, 0.25)


class Detector:
    """Says when the bets' wealth reaches the budget, and when the stream is back to normal.

    During an episode the bets go on, and each time that they reach the bar again, the evidence of a
    return is wiped out. That keeps a lasting shift in one piece.
    """

    def __init__(self, bets: Bets, budget: int) -> None:
        self._bets = bets
        ranks, away, toward = (table.in_bursts(table.payoff) for table in (bets.ranks, bets.away, bets.toward))
        misses = np.exp(
            np.maximum(-200, np.arange(_TABULATED_MISSES)[:, None] * np.log(bets.toward.in_bursts(bets.miss)))
        )
        stakes = np.array([bets.ranks.stake, bets.away.stake, bets.toward.stake], np.float32)
        single = (np.ascontiguousarray(payoff, np.float32) for payoff in (ranks, away))
        self._payoffs = Payoffs(next(single), next(single), np.ascontiguousarray(toward), misses, stakes, float(budget))
        self.purse = Purse(
            ledger=np.zeros(1, LEDGER),
            ranks=np.zeros(ranks.shape[1], np.float32),
            away=np.zeros(away.shape[1], np.float32),
            base=np.zeros(toward.shape[1]),
            surplus=np.zeros(toward.shape),
            total_surplus=np.zeros(toward.shape[1]),
            touched=np.full(len(toward), -1, np.int64),
            back_by_cell=np.zeros(len(ranks)),
            back_by_key=np.zeros(len(toward)),
        )
        self.stand_down()

    def advance(self, readings: Records) -> tuple[int, int]:
        """See `kernels.wager`."""
        return kernels.wager(readings, tuple(self._payoffs), tuple(self.purse))

    @property
    def back_from(self) -> int:
        """The step at which the stream seems to have returned to normal."""
        return int(self.purse.ledger["back_from"][0])

    def expect_return(self, episode: Records, key: int, age: int) -> None:
        """Bet against the bet that has done best on these readings of an episode, now `age` steps old.

        `key` is the class that has gained most. The bar for a return rises with age, so that the
        chance of ever ending a lasting episode by mistake stays small.
        """
        by_cell, cell_gain = _reversed_best(self._bets.ranks, episode["cell"])
        by_key, key_gain = _reversed_best(self._bets.about_class(key), episode["key"])
        self.purse.back_by_cell[:] = by_cell if cell_gain >= key_gain else 0
        self.purse.back_by_key[:] = 0 if cell_gain >= key_gain else by_key
        ledger = self.purse.ledger
        ledger["back_bar"] = 4 + 1.5 * math.log(age + _BENEFIT_OF_DOUBT)
        ledger["review_at"] = ledger["steps"] + min(max(age, _BENEFIT_OF_DOUBT), _LONGEST_WITHOUT_REVIEW)

    def stand_down(self) -> None:
        """No episode is open."""
        self.purse.back_by_cell[:] = self.purse.back_by_key[:] = 0
        ledger = self.purse.ledger
        ledger["back"], ledger["back_bar"], ledger["review_at"] = 0, math.inf, 0


def _reversed_best(table: Table, seen: Ints) -> tuple[Floats, float]:
    """The log payoff of betting against the table's best bet on `seen`, and what that best bet gains per row.

    The reverse bet is as bold as it can be while staying fair on the episode's own histogram.
    """
    if table.payoff.size == 0:
        return np.zeros(len(table.shares)), -math.inf
    counts = np.bincount(seen, minlength=len(table.shares)) + _BENEFIT_OF_DOUBT * table.redundancy * table.shares
    histogram = counts / counts.sum()
    gains = histogram @ np.log(table.payoff)
    best = table.payoff[:, gains.argmax()]
    boldness = next((power for power in _BOLDNESS if histogram @ best**-power <= 1), _BOLDNESS[-1])
    return np.log(table.in_bursts(best**-boldness)), float(gains.max()) / table.redundancy
