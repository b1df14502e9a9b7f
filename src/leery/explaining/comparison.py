"""`Comparison`: rows of the reference and of the log on one grid, and what their features say about the fall."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from leery.estimation.details import Points
from leery.explaining.conditions import Grid
from leery.explaining.fall import Fall
from leery.explaining.records import Condition
from leery.predictions import Predictions
from leery.stats.arrays import Bools, Floats, Ints, sums

_FEWEST_ROWS = 30  # of the reference, to stand for others; and of labels, to set new kinds of row against
_STEPS, _PLAIN = 10, 4  # of raking; and the standard errors that none of some hundred conditions is off by chance
_RARE = 10  # a bin with fewer rows of the reference than this cannot be raked up
_MOVED = 0.05, 2  # outputs have moved if this share of them has, and this many units of Kuiper's test (p = 0.01)


class Side(NamedTuple):
    """Rows, with how many rows each `stands` for, how many its label does, and its cell."""

    rows: Predictions
    stands: Floats
    weights: Floats
    cells: Ints

    @property
    def points(self) -> Points | None:
        """Of a regressor's labelled rows."""
        rows, known = self.rows, self.rows.labelled
        if rows.task.kind != "regression" or not known.any():
            return None
        return Points.of(rows.predicted_values[known], rows.label_values[known])

    def grown(self, growth: Floats) -> Floats:
        """The weights, with a factor for each class."""
        return self.weights * growth[np.maximum(self.rows.label_index, 0)]


@dataclass(frozen=True, eq=False)
class Comparison:
    """`columns` has the test for a missing value of each feature that may be in a condition.

    Of the new rows, some are `grouped` as unfamiliar, and some are `faulty` throughout the columns that are `broken`.
    """

    then: Side
    now: Side
    columns: list[Condition]
    fall: Fall
    grouped: Bools
    faulty: Bools
    broken: frozenset[str]

    @cached_property
    def grid(self) -> Grid:
        return Grid(pl.DataFrame(self.then.rows.features), pl.DataFrame(self.now.rows.features), self.columns)

    def reweighted(self, weights: Floats, like: Floats | None = None) -> Floats:
        """The reference's `weights`, raked until its features are those of the new rows, or of its own weighted `like`.

        Each step mends the condition whose share is furthest off, while any is off by more than chance. A value that
        the reference lacks, or that is in a broken column, is like none of its rows, so it asks for no change.
        """
        weights, first = weights / float(weights.sum()), len(weights)
        stands = self.now.stands * ~self.spoilt
        if not self.columns or not stands.any():
            return weights
        theirs, ours = np.arange(first), np.count_nonzero(stands)
        goal, bins = (stands, self.grid.bins[first:]) if like is None else (like, self.grid.bins[:first])
        each = [sums(column, goal / goal.sum(), self.grid.size) * (self._seen >= _RARE) for column in bins.T]
        known, unknown = self.grid.by_bins(np.sum(each, axis=0)), 1 - np.sum(each, axis=1)[self.grid.column]
        rows = self.grid.by_condition(weights > 0, theirs)
        usable = np.minimum(rows, np.count_nonzero(weights) - rows) >= _FEWEST_ROWS
        usable &= self._sound[self.grid.column]
        for _ in range(_STEPS):
            shares = self.grid.by_condition(weights, theirs)
            wanted = known + unknown * shares
            pooled = ((shares + wanted) / 2).clip(1e-9, 1 - 1e-9)
            gaps = usable * (shares - wanted) ** 2 / (pooled * (1 - pooled) * (weights @ weights + 1 / ours))
            if gaps[at := int(gaps.argmax())] < _PLAIN**2:
                break
            share, aim = np.clip([shares[at], wanted[at]], 1e-3, 1 - 1e-3)
            weights[self.grid.passing([at])[:first]] *= aim * (1 - share) / (share * (1 - aim))
            weights /= weights.sum()
        return weights

    def cost_of_inputs(self, growth: Floats, expected: Floats) -> float:
        """What the new inputs cost beyond the accuracy `expected` in each cell, once the classes have had this growth.

        Rows of a kind that was overconfident in the reference too may have grown, or strangers may have come.
        """
        then, now = self.then, self.now
        mixed = then.grown(growth)
        grown = (mixed / mixed.sum() - self.reweighted(mixed)) @ (then.rows.correct - expected[then.cells])
        grown *= np.average(~self.spoilt, weights=now.stands)
        weights = now.weights / now.weights.sum() * (now.rows.label_index >= 0)  # a new class is a new class mix
        return float(grown + self.cost_of_strangers(weights, expected[now.cells] - now.rows.correct))

    def cost_of_strangers(self, weights: Floats, lost: Floats) -> float:
        """Rows of a kind that the reference never had answer for what they have `lost` beyond the others, and spoilt
        rows for all of it. The `weights` are shares of the rows.
        """
        strange = self.grouped
        if self.columns:
            strange = strange | (self._seen == 0)[self.grid.bins[len(self.then.rows) :]][:, self._sound].any(axis=1)
        usual = weights * ~(strange | self.spoilt)
        labels = np.count_nonzero(usual)
        beyond = (lost - usual @ lost / max(usual.sum(), 1e-12)) * labels / (labels + _FEWEST_ROWS)
        return float(weights @ np.where(self.spoilt, lost, strange * beyond))

    @cached_property
    def _seen(self) -> Ints:
        """The reference's rows in each bin."""
        return np.bincount(self.grid.bins[: len(self.then.rows)].ravel(), minlength=self.grid.size)

    @cached_property
    def _sound(self) -> Bools:
        return np.array([each.column not in self.broken for each in self.columns])

    @cached_property
    def spoilt(self) -> Bools:
        """The faulty rows, if the fault reached the model: one that left its outputs as they were cost nothing."""
        if not self.faulty.any():
            return self.faulty
        size = max(self.then.cells.max(), self.now.cells.max()) + 1
        sides = (self.then.cells, self.then.stands), (self.now.cells, self.now.stands * self.faulty)
        gaps = np.subtract(*(sums(cells, stands / stands.sum(), size).cumsum() for cells, stands in sides))
        error = np.sqrt(sum(stands @ stands / stands.sum() ** 2 for _, stands in sides))
        return self.faulty & bool(np.ptp(gaps) > max(_MOVED[0], _MOVED[1] * error))
