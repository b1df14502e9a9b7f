"""The bets that a monitor places on every row, each on one way in which the stream might change.

A bet's *payoff* is a likelihood ratio, changed against unchanged, and multiplies the wealth staked on
it. Every payoff is fair or worse on unchanged rows, so a stake of 1 per row needs N rows, on average,
to grow to N. That is the Shiryaev–Roberts procedure, and it is the whole of the false-alarm budget.

Three allowances keep the payoffs fair on real traffic: for the reference's own sampling error, for
the user's tolerance, and for bursts. One allowance goes the other way: see `_landing`.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from leery.config import ModelConfig, Signal
from leery.monitoring.fitted import changes
from leery.monitoring.fitted.dependence import Dependence
from leery.monitoring.fitted.ranks import BINS, SCORES
from leery.stats.arrays import Floats, Ints

_STAKES = {"ranks": 0.6, "away": 0.05, "toward": 0.35, "embeddings": 0.5}


@dataclass(frozen=True)
class Table:
    """Bets that pay by a row's cell, or by its class.

    Attributes:
        payoff: cells or classes × bets, for independent rows.
        shares: how often each cell or class occurs in the reference.
        stakes: what each bet is given anew on each row.
        rows: how many independent rows the reference is worth, at this `redundancy` (see `dependence`).
    """

    payoff: Floats
    stakes: Floats
    shares: Floats
    rows: float
    redundancy: float

    @cached_property
    def log_payoff(self) -> Floats:
        return np.log(self.payoff)

    @cached_property
    def log_payoff_in_bursts(self) -> Floats:
        return np.log(self.in_bursts(self.payoff), order="C")

    def gained(self, seen: Ints) -> Floats:
        """The nats that each bet gains on rows of these cells or classes."""
        nats: Floats = np.bincount(seen, minlength=len(self.shares)) @ self.log_payoff / self.redundancy
        return nats

    def in_bursts(self, payoff: Floats) -> Floats:
        """The payoff per row whose product over a burst of repeats averages `payoff`, the payoff of one row.

        Exact for bursts of geometric length. Copies of one row are the most that a given redundancy
        can do to a bet, so other bursts are treated as these are.
        """
        repeat = (self.redundancy - 1) / (self.redundancy + 1)
        return 1 / (repeat + (1 - repeat) / payoff)


@dataclass(frozen=True)
class Bets:
    """All of a monitor's bets.

    Attributes:
        ranks: on cells, each with its entry in `meanings`.
        away: that a class, or among many classes a block of them, is predicted less often.
        toward: that one class takes a further share of the rows. Every class has its own bet at each
            share, which pays `toward.payoff` on that class and `miss` on all others.
        embeddings: that the embeddings lie further from the reference's, on the bins of their ranks.
    """

    ranks: Table
    meanings: tuple[changes.Meaning, ...]
    away: Table
    toward: Table
    miss: Floats
    embeddings: Table

    @classmethod
    def fit(
        cls,
        cells: Ints,
        familiarity: Ints,
        class_counts: Floats,
        signals: tuple[Signal, ...],
        dependence: Dependence,
        config: ModelConfig,
    ) -> "Bets":
        """For a reference with these cells, these bins of familiarity, and this many rows of each class."""
        budget, classes = config.false_alarm_every, len(class_counts)
        # A change too small to be caught well within the budget is not worth a bet.
        smallest = max(0.1, math.sqrt(8 * math.log(budget) / budget))
        cell_shares, class_shares = _shares(np.bincount(cells, minlength=len(SCORES))), _shares(class_counts)

        on_ranks = list(changes.in_ranks(cell_shares, signals, smallest))
        away = list(changes.vanishings(class_shares, smallest)) if "classes" in signals else []
        gains = changes.gains(classes, smallest) if "classes" in signals else np.empty(0)
        bin_shares = _shares(np.bincount(familiarity, minlength=BINS))
        distant = list(changes.in_familiarity(bin_shares, smallest)) if "embeddings" in signals else []

        counts = {"ranks": len(on_ranks), "away": len(away), "toward": len(gains) * classes, "embeddings": len(distant)}
        total = sum(_STAKES[kind] for kind, count in counts.items() if count)

        def terms(kind: str, redundancy: float) -> _Terms:
            return _Terms(_STAKES[kind] / total / max(counts[kind], 1), len(cells) / redundancy, redundancy, config)

        return cls(
            ranks=terms("ranks", dependence.ranks).table([ratio for _, ratio in on_ranks], cell_shares),
            meanings=tuple(meaning for meaning, _ in on_ranks),
            away=terms("away", dependence.classes).table(away, class_shares),
            toward=terms("toward", dependence.classes).table_toward(gains, class_shares),
            miss=1 - gains,
            embeddings=terms("embeddings", dependence.embeddings).table(distant, bin_shares),
        )

    def by_column(self, key: int) -> dict[str, Table]:
        """The tables, by the column of the readings that each pays on. Of classes, only `key` is bet toward."""
        table = self._about_no_class
        payoff = table.payoff.copy()
        payoff[key, : len(self.miss)] = self.toward.payoff[key]
        return {"cell": self.ranks, "key": replace(table, payoff=payoff), "familiarity": self.embeddings}

    @cached_property
    def _about_no_class(self) -> Table:
        payoff = np.hstack([np.tile(self.miss, (len(self.toward.payoff), 1)), self.away.payoff])
        return replace(self.away, payoff=payoff, stakes=np.append(self.toward.stakes, self.away.stakes))


@dataclass(frozen=True)
class _Terms:
    """What turns the likelihood ratio of a change into a fair bet with this share of the stake.

    A bet needs about m = log(budget / stake) / KL rows to raise an alarm. Had those rows been unchanged,
    they would belong in the reference, and would have moved it their way as they came: by m / 2 rows,
    on average. Each bet is made fair against a reference so moved. Without this, the few references
    that happen to be off would raise most of the false alarms.
    """

    stake: float
    rows: float
    redundancy: float
    config: ModelConfig

    def table(self, ratios: list[Floats], shares: Floats) -> Table:
        """Each ratio averages 1 over `shares`."""
        ratio = np.reshape(ratios, (len(ratios), len(shares))).T
        divergence, variance = shares @ (ratio * np.log(ratio)), shares @ (ratio - 1) ** 2
        highest, lowest = ratio.max(axis=0), ratio.min(axis=0)
        moved = self._half_the_rows_needed(divergence) * variance + highest
        payoff = ratio / (1 + moved / self.rows + self.config.tolerance * (highest - lowest))
        return Table(payoff, self.stake / _landing(payoff.T, shares), shares, self.rows, self.redundancy)

    def table_toward(self, gains: Floats, shares: Floats) -> Table:
        """Each class is taken to have the highest share that it plausibly has."""
        known = np.minimum(shares[:, None] + 1 / self.rows + self.config.tolerance, 1 - 1e-9)
        changed = known + gains * (1 - known)
        divergence = changed * np.log(changed / known) + (1 - changed) * np.log1p(-gains)
        moved = self._half_the_rows_needed(divergence) * (changed - known)
        payoff = 1 - gains + gains / np.minimum(known + moved / self.rows, 1)
        landing = _landing(payoff[..., None], np.ones(1)).mean(axis=0)  # the classes have their stakes in common
        return Table(payoff, self.stake / landing, shares, self.rows, self.redundancy)

    def _half_the_rows_needed(self, divergence: Floats) -> Floats:
        return math.log(self.config.false_alarm_every / self.stake) / np.maximum(divergence, 1e-15) / 2


def _landing(payoff: Floats, shares: Floats) -> Floats:
    """The bar over the wealth that a bet has on passing it, on average. The last axis is the outcome.

    A bold bet leaps far past the bar, and what it overshoots by raises no alarm. Renewal theory gives
    that waste from the sizes of its upward steps, and its stake is raised to make up for it.
    """
    step = np.log(np.maximum(payoff, 1 + 1e-6))
    landing: Floats = (-np.expm1(-step) * payoff) @ shares / ((step * payoff) @ shares)
    return landing


def _shares(counts: Floats | Ints) -> Floats:
    """Half a row is spread over everything, so that nothing is impossible."""
    shares: Floats = (counts + 0.5 / len(counts)) / (counts.sum() + 0.5)
    return shares
