"""`Shift`: how a target's outputs differ from the reference's."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from leery.estimation.bands import Bands, Divergence, divergences
from leery.estimation.cells import BINS, bins_of
from leery.estimation.counts import Counts
from leery.estimation.profile import Profile
from leery.stats.arrays import Floats, Ints, sums

_NARROWEST = 10  # a population may narrow to a tenth of the reference and still be covered by it
_SURE_ERRORS = 3  # standard errors, beyond which a difference is not put down to chance
_PLAIN = 0.02  # a divergence worth calling a change: that of a normal mean moved by a fifth of a standard deviation
_GROUP_ROWS = 30
_ROUNDS_TO_ONE = int(bins_of(np.array([np.log(0.995 / 0.005)]))[0])  # in a log with two decimals


@dataclass(frozen=True, eq=False, kw_only=True)
class Shift:
    """Divergences are taken over bands.

    Attributes:
        total: the divergence from the reference.
        unexplained: what is left of it once the reference has `class_mix`, the mix that fits the target best.
        total_by_class: with `unexplained_by_class`, the same as means over classes, so that a rare one counts too.
        same_classes: whether each class, however rare, is predicted about as often as in the reference.
        crowded: the share of rows that predicted classes take beyond their usual shares.
        uncovered: the share of rows with a confidence or a class that the reference seldom or never had.
        rank: the mean rank of confidence among the reference's rows of the same class; 0.5 if unchanged.
    """

    total: Divergence
    unexplained: Divergence
    total_by_class: float
    unexplained_by_class: float
    class_mix: Floats
    same_classes: bool
    crowded: float
    uncovered: float
    rank: float

    @property
    def significant(self) -> bool:
        return self.total.less(_SURE_ERRORS) > 0

    @property
    def moved(self) -> bool:
        return self.total.less(_SURE_ERRORS) > _PLAIN

    @property
    def departure(self) -> float:
        """From 0, where a class mix may explain the target, to 1, where plainly none does."""
        return min(1.0, self.unexplained.less(_SURE_ERRORS) / _PLAIN)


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
        cells, shares = self._unrounded(counts.cells, counts.sizes / counts.rows)
        rows = 1 / (1 / counts.rows + 1 / profile.rows)
        observed = self.bands.observe(cells, shares)
        mix = self.bands.class_mix(cells, shares, profile.class_mix)
        expected, inflation = self.bands.remixed(mix, profile.class_mix)
        # A mix that leans on a rare class rests on few of the reference's rows, but that excuses only so much.
        behind_mix = np.maximum(profile.rows / np.maximum(inflation, 1e-12), min(profile.rows, _GROUP_ROWS))
        mixed_rows = 1 / (1 / counts.rows + 1 / behind_mix)

        by_bin = sums(cells % len(self.coverage), shares, len(self.coverage))
        by_class = sums(cells // BINS, shares, profile.size)
        usual_by_class = profile.confusion.predicted / profile.rows
        bands, usual_bands = observed.sum(axis=0), usual.sum(axis=0)
        total, total_by_class = _diverging(observed, usual, rows)
        unexplained, unexplained_by_class = _diverging(observed, expected, mixed_rows)
        return Shift(
            total=total,
            unexplained=unexplained,
            total_by_class=total_by_class,
            unexplained_by_class=unexplained_by_class,
            class_mix=mix,
            same_classes=_diverging(by_class[:, None], usual_by_class[:, None], rows)[1] < _PLAIN,
            crowded=self._crowded(by_class, usual_by_class, counts.rows),
            uncovered=max(
                self._uncovered(by_bin, self.coverage, counts.rows),
                self._uncovered(by_class, usual_by_class, counts.rows),
            ),
            rank=float(bands @ (usual_bands.cumsum() - usual_bands / 2)),
        )

    def _unrounded(self, cells: Ints, shares: Floats) -> tuple[Ints, Floats]:
        """A log with few decimals has a confidence of 1 for every row past some bin.

        Such rows are spread over those bins as the reference's are, if there are not many more of them than the
        rest of the log leads one to expect.
        """
        at_one = cells % BINS == BINS - 1
        if not at_one.any() or at_one.all():
            return cells, shares
        past = max(_ROUNDS_TO_ONE, int((cells[~at_one] % BINS).max()) + 1)
        classes, table = cells[at_one] // BINS, self.profile.table
        usual = table[classes, past:]
        expected = usual.sum(axis=1) / max(table[:, :past].sum(), 1) * shares[~at_one].sum()
        moved = np.minimum(shares[at_one], 2 * expected)
        spread = usual * (moved / np.maximum(usual.sum(axis=1), 1))[:, None]
        shares = shares.copy()
        shares[at_one] -= moved
        return np.r_[cells, (classes[:, None] * BINS + np.arange(past, BINS)).ravel()], np.r_[shares, spread.ravel()]

    def _crowded(self, shares: Floats, usual: Floats, rows: int) -> float:
        """Each class's excess, less its sampling error in quadrature."""
        by_chance = shares / rows + usual / self.profile.rows
        return float(np.sqrt(np.maximum(np.maximum(shares - usual, 0) ** 2 - _SURE_ERRORS * by_chance, 0)).sum())

    def _uncovered(self, shares: Floats, usual: Floats, rows: int) -> float:
        """A bin or a class counts in part once it is `_NARROWEST` times as full as usual, and wholly at twice that."""
        fullness = shares / (usual + 1 / self.profile.rows + 0.25 / rows)  # so a stray row or two is covered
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


def _diverging(observed: Floats, expected: Floats, rows: Floats | float) -> tuple[Divergence, float]:
    """The whole divergence, and the mean over groups of each one's part as a share of its own size.

    In that mean, a part counts only beyond one standard error, and a group of under `_GROUP_ROWS` counts for less.
    """
    parts, variances = divergences(observed, expected, rows)
    sizes = np.maximum(np.maximum(observed.sum(axis=1), expected.sum(axis=1)), 1e-12)
    by_class = np.average((parts - np.sqrt(variances)) / sizes, weights=np.minimum(sizes * np.mean(rows), _GROUP_ROWS))
    return Divergence(float(parts.sum()), float(np.sqrt(variances.sum()))), max(0.0, float(by_class))
