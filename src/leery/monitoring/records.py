"""The layouts that Python shares with the compiled loops, and that a saved state holds.

A *step* counts the rows that were watched; a *row* counts the skipped ones too.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Records: TypeAlias = NDArray[Any]

NO_TIME = np.iinfo(np.int64).min  # NaT
WINDOW = 100  # of the study's trailing mean
GAINS = 4  # bets toward each class
MISSES = 512

READING = np.dtype(
    [
        ("row", "i8"),
        ("time", "i8"),  # microseconds since 1970
        ("confidence", "f8"),
        ("log_odds", "f8"),
        ("spread", "f4"),
        ("wealth", "f4"),  # of all the bets, after this row
        ("key", "u4"),  # the predicted class
        ("cell", "u4"),
    ]
)
"""What the monitor takes from one row."""

POINT = np.dtype([("row", "i8"), ("time", "i8"), ("mean", "f4"), ("low", "f4"), ("high", "f4"), ("wealth", "f4")])
"""A stretch of the timeline: its last row and time, the trailing mean's last value and range, the most wealth."""

CLOCK = np.dtype(
    [
        ("steps", "i8"),
        ("doublings", "i8"),  # a point covers 2 ** doublings steps
        ("window_sum", "f8"),
        ("first_timed_row", "i8"),
        ("earliest", "i8"),
        ("last_timed_row", "i8"),
        ("latest", "i8"),
    ]
)
"""Where the history stands."""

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


class Purse(NamedTuple):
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
