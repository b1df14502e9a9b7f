"""Figures with their standard errors, and shares of weighted rows."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from leery.stats.arrays import Bools, Floats, Ints, Range
from leery.stats.intervals import around, wilson


@dataclass(frozen=True)
class Measured:
    """A figure and its standard error."""

    value: float
    error: float

    def __sub__(self, other: "Measured") -> "Measured":
        return Measured(self.value - other.value, math.hypot(self.error, other.error))

    def moved(self, errors: float) -> float:
        return self.value + errors * self.error

    @property
    def range(self) -> Range:
        """The 90% interval of a figure between 0 and 1."""
        return around(self.value, self.error)


@dataclass(frozen=True)
class Shares:
    """Hits out of rows, in some groups. Weighted rows count as the fewer plain ones that they are worth (Kish 1965)."""

    hits: Floats
    rows: Floats

    @classmethod
    def by_group(cls, groups: Ints, hit: Bools | Floats, weights: Floats, count: int) -> Self:
        total, squares = np.bincount(groups, weights, count), np.bincount(groups, weights**2, count)
        worth = np.divide(total, squares, out=np.zeros(count), where=squares > 0)
        return cls(worth * np.bincount(groups, weights * hit, count), worth * total)

    @classmethod
    def of(cls, hit: Bools | Floats, weights: Floats) -> Self:
        """In a single group."""
        return cls.by_group(np.zeros(len(hit), dtype=np.int64), hit, weights, 1)

    def __getitem__(self, groups: Ints | list[int]) -> "Shares":
        return Shares(self.hits[groups], self.rows[groups])

    def discounted(self, worth: float) -> "Shares":
        """The same shares, resting on only this part of the rows."""
        return Shares(worth * self.hits, worth * self.rows)

    @property
    def smoothed(self) -> Floats:
        """With half a hit and half a miss added, so that no share is 0 or 1."""
        return (self.hits + 0.5) / (self.rows + 1)

    @property
    def mean(self) -> Measured:
        """The mean of the groups' shares. Each must have some rows."""
        error = math.sqrt(np.sum(self.smoothed * (1 - self.smoothed) / self.rows)) / len(self.rows)
        return Measured(float(np.mean(self.hits / self.rows)), error)

    @property
    def range(self) -> Range:
        """The 90% interval of a single group's share."""
        return wilson(self.mean.value, float(self.rows[0]))
