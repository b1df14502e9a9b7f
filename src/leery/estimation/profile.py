"""`Profile`: the reference boiled down to counts, and the class mix that best explains a target.

A row falls in one cell: its predicted class, and the band of confidence that it has among the
reference's rows of that predicted class. Only ranks matter, so a temperature changes nothing, and
a log of winners serves as well as logits.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from leery.stats.arrays import Bools, Floats, Ints

_CUTS = np.array([0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9])
BANDS = len(_CUTS) + 1
_COMMON = 60  # a class predicted this often has bands of its own; rarer ones share theirs
_PAST_TIES = 1e-3  # edges sit this far above a value, so that rounding cannot carry its ties across
_EM_STEPS = 200


@dataclass(frozen=True, eq=False)
class Profile:
    """How many reference rows had each combination of `predicted`, `band` and `label`.

    `edges` holds, for each class, the log-odds that part its bands. One more class stands last,
    for any that the reference never named.
    """

    edges: Floats
    predicted: Ints
    band: Ints
    label: Ints
    count: Ints

    @classmethod
    def of(cls, log_odds: Floats, predicted: Ints, labels: Ints, classes: int) -> Self:
        edges = np.tile(np.quantile(log_odds, _CUTS, method="lower"), (classes + 1, 1))
        for common in np.flatnonzero(np.bincount(predicted) >= _COMMON):
            edges[common] = np.quantile(log_odds[predicted == common], _CUTS, method="lower")
        edges += _PAST_TIES
        shape = (classes, BANDS, classes)
        combined = np.ravel_multi_index((predicted, _bands(edges, log_odds, predicted), labels), shape)
        seen, count = np.unique(combined, return_counts=True)
        predicted, band, labels = np.unravel_index(seen, shape)
        return cls(edges, predicted, band, labels, count)

    @cached_property
    def rows(self) -> int:
        return int(self.count.sum())

    @cached_property
    def mass(self) -> Floats:
        """Each combination's share of the reference."""
        return self.count / self.rows

    @cached_property
    def correct(self) -> Bools:
        correct: Bools = self.predicted == self.label
        return correct

    @cached_property
    def accuracy(self) -> float:
        return float(self.count @ self.correct / self.rows)

    @cached_property
    def cells(self) -> Floats:
        """The share of the reference in each cell."""
        return self.tabulate(self.mass)

    @cached_property
    def common(self) -> Bools:
        """Which classes have bands of their own."""
        return np.bincount(self.predicted, self.count, len(self.edges)) >= _COMMON

    def mix(self, mass: Floats) -> Floats:
        """The share of each label, when the combinations weigh `mass`."""
        return _sums(self.label, mass, len(self.edges))

    def tabulate(self, mass: Floats) -> Floats:
        """`mass` summed by cell, as classes × bands."""
        return _sums(self.predicted * BANDS + self.band, mass, len(self.edges) * BANDS).reshape(-1, BANDS)

    def grouped(self, cells: Floats) -> Floats:
        """A table of cells with the rarer classes summed into one row."""
        return np.vstack([cells[self.common], cells[~self.common].sum(axis=0)])

    def observe(self, log_odds: Floats, predicted: Ints) -> Floats:
        """The share of a target's rows in each cell."""
        predicted = np.minimum(predicted, len(self.edges) - 1)
        cell = predicted * BANDS + _bands(self.edges, log_odds, predicted)
        return np.bincount(cell, minlength=len(self.edges) * BANDS).reshape(-1, BANDS) / len(cell)

    def reweighted(self, observed: Floats, rows: int) -> Floats:
        """Each combination's mass under the class mix that best explains `observed`.

        The mix is fitted by EM (Saerens et al. 2002), then drawn back towards the reference's by
        as much as chance alone would explain.
        """
        trust = self._beyond_chance(observed, rows)
        if trust == 0:
            return self.mass
        cell = self.predicted * BANDS + np.where(self.common[self.predicted], self.band, 0)
        seen = np.where(self.common[self.predicted], observed.ravel()[cell], observed.sum(axis=1)[self.predicted])
        if not seen.any():
            return self.mass
        mix = self.mix(self.mass)
        given_label = self.mass / mix[self.label]
        for _ in range(_EM_STEPS):
            joint = given_label * mix[self.label]
            before, mix = mix, self.mix(seen * joint / np.maximum(np.bincount(cell, joint)[cell], 1e-300))
            mix /= mix.sum()
            if np.abs(mix - before).sum() < 1e-4:
                break
        return trust * given_label * mix[self.label] + (1 - trust) * self.mass

    def _beyond_chance(self, observed: Floats, rows: int) -> float:
        """The part of the change in predicted classes that is more than sampling error, by chi-squared."""
        there, here = self.cells.sum(axis=1), observed.sum(axis=1)
        pooled = (there * self.rows + here * rows) / (self.rows + rows)
        used = pooled > 0
        chi_squared = ((here - there)[used] ** 2 / pooled[used]).sum() / (1 / rows + 1 / self.rows)
        return max(0.0, 1 - (np.count_nonzero(used) - 1) / chi_squared) if chi_squared > 0 else 0.0


def _sums(index: Ints, mass: Floats, size: int) -> Floats:
    return np.asarray(np.bincount(index, mass, size), dtype=np.float64)


def _bands(edges: Floats, log_odds: Floats, predicted: Ints) -> Ints:
    bands = np.zeros(len(log_odds), dtype=np.int8)
    for edge in edges.T:
        bands += log_odds > edge[predicted]
    return bands
