"""`Shift`: how a target's outputs differ from the reference's."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from leery.estimation.bands import Bands, divergence
from leery.estimation.cells import BINS, bins_of, sums
from leery.estimation.counts import Counts
from leery.estimation.profile import Profile
from leery.stats.arrays import Floats

_NARROWEST = 10  # a population may narrow to a tenth of the reference and still be covered by it
_SURE_ERRORS = 3
_ROUNDS_TO_ONE = int(bins_of(np.array([np.log(0.995 / 0.005)]))[0])  # in a log with two decimals


@dataclass(frozen=True, kw_only=True)
class Shift:
    """Divergences are Kullback–Leibler's, over bands, and leave out what chance explains.

    Attributes:
        total: the divergence from the reference, as a mean over classes, so that a rare one counts too.
        unexplained: the divergence that is left once the reference has the class mix that fits the target best.
        unexplained_by_class: the same, as a mean over classes.
        certain: the part of `unexplained` that is three standard errors clear of chance.
        certain_total: the same, of the divergence from the reference as it is.
        mix_moved: the share of labels that the fitted class mix moves.
        crowded: the share of rows that predicted classes take beyond their usual shares.
        uncovered: the share of rows at a confidence that the reference seldom or never had.
        rank: the mean rank of confidence among the reference's rows of the same class; 0.5 if unchanged.
    """

    total: float
    unexplained: float
    unexplained_by_class: float
    certain: float
    certain_total: float
    mix_moved: float
    crowded: float
    uncovered: float
    rank: float


@dataclass(frozen=True, eq=False)
class Comparer:
    """The reference, in the forms that a target is laid over."""

    profile: Profile
    bands: Bands
    coverage: Floats

    @classmethod
    def of(cls, profile: Profile) -> Self:
        by_class = profile.table[:2] if profile.classes == 2 else profile.table.sum(axis=0, keepdims=True)
        return cls(profile, Bands.of(profile), _coverage(by_class / profile.rows).ravel())

    def compare(self, counts: Counts) -> Shift:
        profile, usual = self.profile, self.bands.shares
        shares, rows = counts.sizes / counts.rows, 1 / (1 / counts.rows + 1 / profile.rows)
        observed = self.bands.observe(counts.cells, shares)
        mix, expected = self.bands.remixed(counts.cells, shares, profile.class_mix)
        occurs = profile.class_mix > 0
        behind_mix = profile.rows / (mix[occurs] ** 2 / profile.class_mix[occurs]).sum()  # reference rows, in effect
        mixed_rows = 1 / (1 / counts.rows + 1 / behind_mix)

        bands, usual_bands = observed.sum(axis=0), usual.sum(axis=0)
        return Shift(
            total=_by_class(observed, usual, rows),
            unexplained=divergence(observed, expected, mixed_rows),
            unexplained_by_class=_by_class(observed, expected, mixed_rows),
            certain=divergence(observed, expected, mixed_rows, errors=_SURE_ERRORS),
            certain_total=divergence(observed, usual, rows, errors=_SURE_ERRORS),
            mix_moved=float(np.abs(mix - profile.class_mix).sum() / 2),
            crowded=self._crowded(sums(counts.cells // BINS, shares, profile.size), counts.rows),
            uncovered=self._uncovered(sums(counts.cells % len(self.coverage), shares, len(self.coverage)), counts.rows),
            rank=float(bands @ (usual_bands.cumsum() - usual_bands / 2)),
        )

    def _crowded(self, shares: Floats, rows: int) -> float:
        """Each class's excess, less its sampling error in quadrature."""
        usual = self.profile.confusion.predicted / self.profile.rows
        by_chance = shares / rows + usual / self.profile.rows
        return float(np.sqrt(np.maximum(np.maximum(shares - usual, 0) ** 2 - _SURE_ERRORS * by_chance, 0)).sum())

    def _uncovered(self, shares: Floats, rows: int) -> float:
        """A bin counts in part once it is `_NARROWEST` times as full as the reference's, and wholly at twice that."""
        fullness = shares / (self.coverage + 1 / self.profile.rows + 0.25 / rows)  # so a stray row or two is covered
        return float(shares @ np.clip(fullness / _NARROWEST - 1, 0, 1))


def _coverage(shares: Floats) -> Floats:
    """The reference's share of each bin, made generous enough that rounding either side's scores uncovers nothing."""
    shares = shares.copy()
    near_one = shares[:, _ROUNDS_TO_ONE:]
    at_one, in_all = near_one[:, -1:].copy(), near_one.sum(axis=1)
    near_one += at_one
    near_one[:, -1] = in_all
    padded = np.pad(shares, ((0, 0), (2, 2)))
    widest: Floats = np.lib.stride_tricks.sliding_window_view(padded, 5, axis=1).max(axis=2)
    return widest


def _by_class(observed: Floats, expected: Floats, rows: float) -> float:
    """Each group's divergence as a part of its own size, and then the mean. A row or two weigh next to nothing."""
    sizes = np.maximum(observed.sum(axis=1), expected.sum(axis=1))
    used = np.flatnonzero(sizes)
    parts = [divergence(observed[group], expected[group], rows) / sizes[group] for group in used]
    return float(np.average(parts, weights=np.minimum(sizes[used] * rows, 30)))
