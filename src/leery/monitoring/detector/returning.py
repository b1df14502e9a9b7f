"""The bet that ends an episode: that the stream's rows are like the reference's again, not like the episode's."""

import math

import numpy as np

from leery.monitoring.fitted.bets import Table
from leery.stats.arrays import Floats, Ints

_BOLDNESS = (0.7, 0.5, 0.35, 0.25)  # never 1: the histogram is only an estimate
_ROWS_PER_BAR = 10  # for a histogram to be worth betting on
_MOST_PER_ROW = 1.5  # nats: when one change gives way to another, the new one has time to show


def bet_on_return(table: Table, seen: Ints, patience: float) -> tuple[Floats, float]:
    """The log payoff for each cell or class, and how strongly the episode's rows, `seen`, stand out in this table.

    It is the reverse of the bet that best describes those rows, with `patience` normal ones imagined
    among them, and is as bold as it can be while staying fair on that histogram.
    """
    if table.payoff.size == 0:
        return np.zeros(len(table.shares)), -math.inf
    counts = np.bincount(seen, minlength=len(table.shares)) / table.redundancy
    histogram = (counts + patience * table.shares) / (counts.sum() + patience)

    # The episode's own histogram is a candidate too, charged for what it could have fitted by chance.
    own = histogram / table.shares
    log_payoff = np.column_stack([table.log_payoff, np.log(own)])
    log_payoff[:, -1] -= np.count_nonzero(counts) * (1 / counts.sum() + 1 / table.rows) + _unexplained(table, counts)
    gains = counts @ log_payoff
    if counts.sum() < _ROWS_PER_BAR * np.count_nonzero(counts):
        gains[-1] = -np.inf

    # A bet that has gained next to nothing would take for ever to lose it again.
    contenders = gains >= min(gains.max(), gains.max() / 4)
    chosen = np.where(contenders, histogram @ log_payoff, -np.inf).argmax()
    best = own if chosen == len(gains) - 1 else table.payoff[:, chosen]
    boldness = next((power for power in _BOLDNESS if histogram @ best**-power <= 1), _BOLDNESS[-1])
    return np.log(table.in_bursts(np.minimum(best**-boldness, math.exp(_MOST_PER_ROW)))), float(gains.max())


def _unexplained(table: Table, counts: Floats) -> float:
    """The nats per row that come only from taking what the reference never saw to be all but impossible."""
    return float(counts @ np.log1p(1 / (table.rows * table.shares)) / counts.sum())
