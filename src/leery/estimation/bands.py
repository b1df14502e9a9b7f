"""`Bands`: the reference's cells merged until each has enough rows to be compared with a target's."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from leery.estimation.profile import Profile
from leery.stats.arrays import Floats, Ints, sums

_CUTS = np.array([0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9])  # deciles, and finer where errors are
BANDS = len(_CUTS) + 1
_COMMON = 5 * BANDS  # a class needs five rows a band to have bands of its own; rarer ones share theirs
_EM_STEPS, _EM_SETTLED = 100, 1e-4

# E[x log(x / λ)] for a Poisson count x of mean λ: what chance alone adds to a divergence. It tends to a half.
_MEANS, _X = np.geomspace(1e-3, 20, 40), np.arange(1, 80)[:, None]
_BY_CHANCE = (np.exp(_X * np.log(_MEANS) - _MEANS - np.log(_X).cumsum(axis=0)) * _X * np.log(_X / _MEANS)).sum(axis=0)


@dataclass(frozen=True, eq=False)
class Bands:
    """A band is a range of ranks in confidence, among the reference's rows of one group of predicted classes.

    Attributes:
        group: of each class. Common classes have one each, and the last holds all the rest.
        of_cell: each cell's band, as `group * BANDS + band`.
        shares: the reference's, as groups × bands.
        key_of_cell: each cell's key.
        key: with `band`, `label` and `mass`, the reference's rows in the detail that a class mix is fitted on. A key
            is a band of a common class, or a whole rare class.
    """

    group: Ints
    of_cell: Ints
    key_of_cell: Ints
    shares: Floats
    key: Ints
    band: Ints
    label: Ints
    mass: Floats

    @classmethod
    def of(cls, profile: Profile) -> Self:
        table = profile.table
        common = table.sum(axis=1) >= _COMMON
        group = np.where(common, common.cumsum() - 1, common.sum())
        own = np.where(common[:, None], table, table.sum(axis=0))
        rank = (own.cumsum(axis=1) - own / 2) / own.sum(axis=1, keepdims=True)
        band = np.searchsorted(_CUTS, rank)
        of_cell = (group[:, None] * BANDS + band).ravel()
        key_of_cell = (np.arange(len(table))[:, None] * BANDS + band * common[:, None]).ravel()

        fine = profile.predicted * BANDS + band.ravel()[profile.cell]
        _, first, place = np.unique(fine * profile.size + profile.label, return_index=True, return_inverse=True)
        cells, mass = profile.cell[first], sums(place, profile.count, len(first)) / profile.rows
        shares = sums(of_cell[cells], mass, (common.sum() + 1) * BANDS).reshape(-1, BANDS)
        return cls(group, of_cell, key_of_cell, shares, key_of_cell[cells], of_cell[cells], profile.label[first], mass)

    def observe(self, cells: Ints, shares: Floats) -> Floats:
        """A target's shares, as groups × bands."""
        return sums(self.of_cell[cells], shares, self.shares.size).reshape(-1, BANDS)

    def class_mix(self, cells: Ints, shares: Floats, usual: Floats) -> Floats:
        """The mix of labels that best explains a target, by EM from the `usual` one (Saerens et al. 2002)."""
        seen = sums(self.key_of_cell[cells], shares, len(self.group) * BANDS)[self.key]
        if not seen.any():
            return usual
        given_label, mix = self.mass / usual[self.label], usual
        for _ in range(_EM_STEPS):
            joint = given_label * mix[self.label]
            explained = np.bincount(self.key, joint)[self.key] + 1e-300
            before, mix = mix, sums(self.label, seen * joint / explained, len(mix))
            mix /= mix.sum()
            if np.abs(mix - before).sum() < _EM_SETTLED:
                break
        return mix

    def remixed(self, mix: Floats, usual: Floats) -> tuple[Floats, Floats]:
        """The reference's shares under another class mix, and by how much that multiplies each one's variance."""
        weight = mix[self.label] / usual[self.label]
        shares, squares = (sums(self.band, self.mass * weight**power, self.shares.size) for power in (1, 2))
        inflation = np.divide(squares, shares, out=np.ones_like(shares), where=shares > 0)
        return shares.reshape(-1, BANDS), inflation.reshape(-1, BANDS)


class Divergence(NamedTuple):
    """Kullback and Leibler's, less what chance adds on average; and the standard error that chance gives it."""

    value: float
    error: float

    def less(self, errors: float) -> float:
        return max(0.0, self.value - errors * self.error)


def divergences(observed: Floats, expected: Floats, rows: Floats | float) -> tuple[Floats, Floats]:
    """Each group's part of the divergence of shares of `rows`, and the variance of that part.

    A group's shares need not sum to the same on both sides, so its part also counts a change in its size.
    """
    there = np.maximum(expected, 0.5 / rows)  # what was never seen may still be half a row
    terms = observed * np.log(np.maximum(observed, 1e-300) / there) - observed + expected
    by_chance = np.interp(expected * rows, _MEANS, _BY_CHANCE, left=0) / rows
    return (terms - by_chance).sum(axis=1), (by_chance / rows).sum(axis=1)
