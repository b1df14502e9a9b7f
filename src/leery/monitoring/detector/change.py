"""The running bets: toward an alarm at all times, and during an episode toward its end as well."""

import math

import numpy as np

from leery.monitoring.detector.returning import bet_on_return
from leery.monitoring.detector.wealth import Payoffs, Wealth, settle
from leery.monitoring.fitted.bets import Bets, Table
from leery.monitoring.records import READING, Records, common

_ROWS_BETWEEN_REVIEWS = (20, 1 << 17)
_LOWEST_BAR_IN_EPISODE = 10**6  # at a lower one, chance alone would keep episodes open


class ChangeDetector:
    """Says when the bets' wealth reaches the budget, and when the stream is back to normal.

    During an episode the bets go on, and each time that they reach the bar again, the evidence of a
    return is wiped out. That keeps a lasting shift in one piece.
    """

    def __init__(self, bets: Bets, budget: int, *, steps: int = 0) -> None:
        self._budget = budget
        # An episode's first rows were picked for being odd, so this many normal ones are imagined
        # among them. It makes young episodes slow to end, which a low budget cannot afford.
        self._patience = min(20, budget / 10)
        payoffs = Payoffs.of(bets)
        self.wealth = Wealth.none(payoffs)
        self.wealth.ledger[["steps", "cleared", "back_from"]] = steps
        self._tables, self._held = tuple(payoffs), tuple(self.wealth)  # Numba recognises plain tuples faster
        self.stand_down()

    def advance(self, readings: Records) -> tuple[int, int]:
        """See `settle`."""
        return settle(common(readings, READING), self._tables, self._held)  # type: ignore[arg-type]

    @property
    def back_from(self) -> int:
        """The step at which the stream seems to have returned to normal."""
        return int(self.wealth.ledger["back_from"][0])

    def expect_return(self, episode: Records, tables: dict[str, Table], age: int) -> None:
        """Bet on the end of an episode with these readings, now `age` steps old.

        `tables` are as `Bets.by_column` gives them. The bar for a return rises with age, so that the
        chance of ever ending a lasting episode by mistake stays small.
        """
        offers = {column: bet_on_return(table, episode[column], self._patience) for column, table in tables.items()}
        column = max(offers, key=lambda column: offers[column][1])
        self._forget_return()
        getattr(self.wealth, f"back_by_{column}")[:] = offers[column][0]
        ledger = self.wealth.ledger
        ledger["bar"] = max(self._budget, _LOWEST_BAR_IN_EPISODE)
        ledger["back_bar"] = self._patience / 5 + 1.5 * math.log(age + self._patience)
        ledger["review_at"] = ledger["steps"] + np.clip(age, *_ROWS_BETWEEN_REVIEWS)

    def stand_down(self) -> None:
        """No episode is open."""
        self._forget_return()
        ledger = self.wealth.ledger
        ledger["bar"], ledger["back"], ledger["back_bar"], ledger["review_at"] = self._budget, 0, math.inf, 0

    def _forget_return(self) -> None:
        self.wealth.back_by_cell[:] = self.wealth.back_by_key[:] = self.wealth.back_by_familiarity[:] = 0
