"""The changes that are bet on, as likelihood ratios against the reference.

`smallest` is the least change worth a bet, in standard deviations.
"""

import math
from collections.abc import Iterator
from itertools import product
from typing import TypeAlias

import numpy as np

from leery.config import Signal
from leery.monitoring.fitted.ranks import CENTRES, SCORES
from leery.monitoring.records import Direction
from leery.stats.arrays import Floats

Meaning: TypeAlias = tuple[Signal, Direction | None] | None
"""The signal that a change is in, and which way. None if it is in confidence and spread together."""

GAINS = 4  # bets toward each class
_CLASS_BLOCKS = 16
_ORDINARY = 0.02  # every change leaves this share of the rows as they were, so that one of them cannot ruin a bet


def in_ranks(shares: Floats, signals: tuple[Signal, ...], smallest: float) -> Iterator[tuple[Meaning, Floats]]:
    """The likelihood ratio, cell by cell, of each change in ranks that is bet on."""
    axes: list[tuple[Signal | None, Floats]] = [
        (signal, scores) for signal, scores in zip(("confidence", "spread"), SCORES.T, strict=True) if signal in signals
    ]
    if len(axes) == 2:
        axes += [(None, SCORES @ (1, 1)), (None, SCORES @ (1, -1))]
    ways: list[tuple[Direction, int]] = [("down", -1), ("up", 1)]

    for (signal, scores), (direction, sign) in product(axes, ways):
        for ratio in _rises(sign * scores, shares, smallest):
            yield signal and (signal, direction), ratio

    for signal, scores in axes[:1]:
        for centre in np.linspace(-1.75, 1.75, 8):  # the rows bunch together, as when an input is stuck
            yield signal and (signal, None), _ratio(np.exp(-(((scores - centre) / 0.5) ** 2)), shares)


def in_familiarity(shares: Floats, smallest: float) -> Iterator[Floats]:
    """The likelihood ratio, bin by bin, of each way in which embeddings may move away from the reference's."""
    return _rises(-CENTRES, shares, smallest)


def vanishings(shares: Floats, smallest: float) -> Iterator[Floats]:
    """The likelihood ratio, class by class, of each block of classes all but vanishing."""
    block = np.arange(len(shares)) * min(_CLASS_BLOCKS, len(shares)) // len(shares)
    for number, share in enumerate(np.bincount(block, shares)):
        if share > smallest**2 / 2:
            yield _ratio(np.where(block == number, 0.1, 1.0), shares)


def gains(classes: int, smallest: float) -> Floats:
    """The further shares of the rows that one class may take. Among many classes a small one is a large change."""
    return np.geomspace(max(1e-3, smallest * min(classes**-0.5, 10 / classes)), 0.9, GAINS)


def _rises(scores: Floats, shares: Floats, smallest: float) -> Iterator[Floats]:
    centred = scores - shares @ scores
    standard = np.clip(centred / max(0.35, math.sqrt(shares @ centred**2)), -3, 3)
    for size in np.geomspace(smallest, 3, 6):  # every row moves, by this many standard deviations
        yield _ratio(np.exp(size * standard), shares)
    for share in (0.015, 0.12):  # this share of the rows moves far
        yield _ratio(np.exp(3 * standard), shares, ordinary=1 - share)


def _ratio(tilt: Floats, shares: Floats, *, ordinary: float = _ORDINARY) -> Floats:
    ratio: Floats = ordinary + (1 - ordinary) * tilt / (shares @ tilt)
    return ratio
