"""The bets that a monitor places on every row, each on one way in which the stream might change.

A bet's *payoff* is a likelihood ratio, changed against unchanged, and multiplies the wealth staked on
it. Every payoff is fair or worse on unchanged rows, so a stake of 1 per row needs N rows, on average,
to grow to N. That is the Shiryaev–Roberts procedure, and it is the whole of the false-alarm budget.

Three allowances keep the payoffs fair on real traffic: for the reference's own sampling error, for
the user's tolerance, and for bursts.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from leery.monitoring.dependence import Dependence
from leery.monitoring.ranks import SCORES
from leery.monitoring.settings import Direction, Settings, Signal
from leery.stats.arrays import Floats, Ints

Meaning = tuple[Signal, Direction | None] | None
"""The signal that a bet is about, and which way. None if it is about confidence and spread together."""

_STAKES = {"ranks": 0.6, "away": 0.05, "toward": 0.35}
_CLASS_BLOCKS = 16
_ORDINARY = 0.02  # every change is allowed this share of unchanged rows, so that one of them cannot ruin a bet


@dataclass(frozen=True)
class Table:
    """Bets that pay by a row's cell, or by its class.

    Attributes:
        payoff: cells or classes × bets, for independent rows.
        shares: how often each cell or class occurs in the reference.
        stake: what each bet is given anew on each row.
        redundancy: see `dependence`.
    """

    payoff: Floats
    shares: Floats
    stake: float
    redundancy: float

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
    """

    ranks: Table
    meanings: tuple[Meaning, ...]
    away: Table
    toward: Table
    miss: Floats

    @classmethod
    def fit(
        cls, cells: Ints, class_counts: Floats, signals: tuple[Signal, ...], dependence: Dependence, settings: Settings
    ) -> "Bets":
        """For a reference with these cells, and this many rows of each class."""
        rows, budget = len(cells), settings.false_alarm_every
        # A change too small to be caught well within the budget is not worth a bet.
        smallest = max(0.1, math.sqrt(8 * math.log(budget) / budget))

        cell_shares = _shares(np.bincount(cells, minlength=len(SCORES)))
        on_ranks = list(_rank_changes(cell_shares, signals, smallest))
        class_shares = _shares(class_counts)
        away = list(_vanishings(class_shares, smallest)) if "classes" in signals else []
        least_gain = max(1e-3, smallest / math.sqrt(len(class_counts)) * min(1, 10 / math.sqrt(len(class_counts))))
        gains = np.geomspace(least_gain, 0.9, 6 if "classes" in signals else 0)

        counts = {"ranks": len(on_ranks), "away": len(away), "toward": len(gains) * len(class_counts)}
        total = sum(_STAKES[kind] for kind, count in counts.items() if count)
        stakes = {kind: _STAKES[kind] / total / max(count, 1) for kind, count in counts.items()}
        doubts = {
            kind: _Doubt(rows / redundancy, math.log(budget / stakes[kind]), settings.tolerance)
            for kind, redundancy in zip(stakes, (dependence.ranks, dependence.classes, dependence.classes), strict=True)
        }

        rank_payoff = doubts["ranks"].fair([ratio for _, ratio in on_ranks], cell_shares)
        away_payoff = doubts["away"].fair(away, class_shares)
        toward_payoff = 1 - gains + gains / doubts["toward"].highest_shares(class_shares, gains)
        return cls(
            ranks=Table(rank_payoff, cell_shares, stakes["ranks"], dependence.ranks),
            meanings=tuple(meaning for meaning, _ in on_ranks),
            away=Table(away_payoff, class_shares, stakes["away"], dependence.classes),
            toward=Table(toward_payoff, class_shares, stakes["toward"], dependence.classes),
            miss=1 - gains,
        )

    def about_class(self, key: int) -> Table:
        """The bets toward one class, and all the bets away, as one table."""
        toward = np.tile(self.miss, (len(self.toward.payoff), 1))
        toward[key] = self.toward.payoff[key]
        return Table(np.hstack([toward, self.away.payoff]), self.away.shares, 0.0, self.away.redundancy)


@dataclass(frozen=True)
class _Doubt:
    """How far unchanged traffic may lie from the reference, in the direction that a bet would like.

    A bet needs about m = `nats` / KL rows to raise an alarm. Had those rows been unchanged, they
    would belong in the reference, and would have moved it their way as they came: by m / 2 rows, on
    average. Each bet is made fair against a reference so moved. Without this, the few references
    that happen to be off would raise most of the false alarms.
    """

    rows: float  # independent ones
    nats: float
    tolerance: float

    def fair(self, ratios: list[Floats], shares: Floats) -> Floats:
        """Payoffs from likelihood ratios, each of which averages 1 over `shares`."""
        ratio = np.reshape(ratios, (len(ratios), len(shares))).T
        divergence = np.maximum(shares @ (ratio * np.log(ratio)), 1e-12)
        highest, lowest = ratio.max(axis=0), ratio.min(axis=0)
        moved = self.nats / divergence / 2 * np.maximum(shares @ ratio**2 - 1, 2e-12) + highest
        payoff: Floats = ratio / (1 + moved / self.rows + self.tolerance * (highest - lowest))
        return payoff

    def highest_shares(self, shares: Floats, gains: Floats) -> Floats:
        """Classes × gains: the share of each class to bet against."""
        known = np.minimum(shares[:, None] + 1 / self.rows + self.tolerance, 1 - 1e-9)
        changed = known + gains * (1 - known)
        divergence = changed * np.log(changed / known) + (1 - changed) * np.log1p(-gains)
        moved = self.nats / np.maximum(divergence, 1e-15) / 2 * (changed - known)
        highest: Floats = np.minimum(known + moved / self.rows, 1.0)
        return highest


def _shares(counts: Floats | Ints) -> Floats:
    """Half a row is spread over everything, so that nothing is impossible."""
    shares: Floats = (counts + 0.5 / len(counts)) / (counts.sum() + 0.5)
    return shares


def _rank_changes(shares: Floats, signals: tuple[Signal, ...], smallest: float) -> Iterator[tuple[Meaning, Floats]]:
    """The likelihood ratio, cell by cell, of each change in ranks that is bet on."""
    axes: list[tuple[Signal | None, Floats]] = [
        (signal, scores) for signal, scores in zip(("confidence", "spread"), SCORES.T, strict=True) if signal in signals
    ]
    if len(axes) == 2:
        axes += [(None, SCORES @ (1, 1)), (None, SCORES @ (1, -1))]
    ways: list[tuple[Direction, int]] = [("down", -1), ("up", 1)]

    for (signal, scores), (direction, sign) in product(axes, ways):
        meaning = signal and (signal, direction)
        centred = scores - shares @ scores
        standard = np.clip(sign * centred / max(0.35, math.sqrt(shares @ centred**2)), -3, 3)
        for size in np.geomspace(smallest, 3, 6):  # every row moves, by this many standard deviations
            yield meaning, _ratio(np.exp(size * standard), shares)
        yield meaning, _ratio(np.exp(3 * standard), shares, ordinary=0.88)  # a few rows move far

    for signal, scores in axes[:1]:
        for centre in np.linspace(-1.75, 1.75, 8):  # the rows bunch together, as when an input is stuck
            yield signal and (signal, None), _ratio(np.exp(-(((scores - centre) / 0.5) ** 2)), shares)


def _vanishings(shares: Floats, smallest: float) -> Iterator[Floats]:
    """The likelihood ratio, class by class, of each block of classes all but vanishing."""
    block = np.arange(len(shares)) * min(_CLASS_BLOCKS, len(shares)) // len(shares)
    for number, share in enumerate(np.bincount(block, shares)):
        if share > smallest**2 / 2:
            yield _ratio(np.where(block == number, 0.1, 1.0), shares)


def _ratio(tilt: Floats, shares: Floats, *, ordinary: float = _ORDINARY) -> Floats:
    ratio: Floats = ordinary + (1 - ordinary) * tilt / (shares @ tilt)
    return ratio
