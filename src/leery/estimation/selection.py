"""Labels are rarely a random sample. This says how many unlabelled rows each labelled one speaks for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leery.estimation.cells import BINS, LOG_ODDS
from leery.estimation.counts import Counts
from leery.estimation.performance import Drawn, Gaps
from leery.stats.arrays import Bools, Floats, Ints, sums

# Weighting a few random labels only adds noise, so they must be uneven: by more standard errors than chance gives one
# time in twenty. To say that no label speaks for a stratum takes one time in a thousand.
_UNEVEN, PLAINLY_UNEVEN = 1.64, 3.09
_PLENTY = 200  # with twenty labels to a decile, weighting adds under 5% to the variance
_LEAST_EXPECTED = 2  # classes that random labels would reach less often are tested as one
_DECILES = 10
_FEWEST = 5  # where labels are plainly uneven, fewer than this in a stratum are strays, and speak for no other row
_REPRESENTED = 0.75  # of the rows; a sample of which a few picks were skipped still speaks for so many
_MOST_ROUNDS = 20  # each round of sampling stands for all the rows once more; beyond this, the chances are wrong


@dataclass(frozen=True, eq=False)
class Selection:
    """How the labels of some `counts` were picked. Arrays are by cell, in the order of `Counts.cells`, or by label."""

    counts: Counts

    @cached_property
    def places(self) -> Ints:
        """By label: its cell's place."""
        return np.searchsorted(self.counts.cells, self.counts.labelled.cells)

    @cached_property
    def unlabelled(self) -> Floats:
        return self.counts.sizes - sums(self.places, None, len(self.counts.cells))

    @property
    def spoken(self) -> Bools:
        """Whether any label speaks for a cell's rows."""
        return self._strata[1]

    @property
    def basis(self) -> Drawn:
        return "chance" if self._has_chances else "outputs" if self._strata[2] else "random"

    @cached_property
    def weights(self) -> Floats:
        """By label: how many unlabelled rows it speaks for."""
        return self.weigh(self.places, self.counts.labelled.chance)

    def weigh(self, places: Ints, chance: Floats) -> Floats:
        return self._strata[0][places] * self._by_chance(chance)

    @cached_property
    def out_of_time(self) -> float:
        """Of the rows that labels of their kind speak for, the share that lie in a stretch which those do not cover."""
        return self.counts.when.uncovered(self.counts.labelled.times, self._stated)

    @cached_property
    def short(self) -> float:
        """Of the same rows, the share that are beyond the number which the labels' chances say they stand for."""
        stated, rows = self._stated, self.unlabelled[self.spoken].sum()
        plainly = self._has_chances and stated.any() and rows - stated.sum() > self._chance_error(stated, rows)
        return float(1 - stated.sum() / rows) if plainly else 0.0

    @property
    def too_few(self) -> bool:
        """Whether the labels are `short` by more than a stretch without any explains."""
        return self.short > (self.out_of_time and self.out_of_time + 1 - _REPRESENTED)

    @property
    def uncovered(self) -> float:
        return max(self.out_of_time, self.short)

    @property
    def unspoken_by_cell(self) -> Floats:
        """How many rows have no label, and no label that speaks for them."""
        return self.unlabelled * np.where(self.spoken & self.weights.any(), self.uncovered, 1)

    @property
    def unspoken(self) -> float:
        return float(self.unspoken_by_cell.sum())

    @property
    def representative(self) -> bool:
        """Whether the labels alone give a fair picture of the stretch that they cover, and not of one kind of row."""
        if not self.weights.any():
            return not self.unlabelled.any()
        left_out = max(self.unlabelled[~self.spoken].sum(), self.short * self.unlabelled.sum())
        elsewhere = self.out_of_time * self.unlabelled.sum()
        return bool(left_out - elsewhere <= (1 - _REPRESENTED) * (self.counts.rows - elsewhere))

    def gaps(self, names: tuple[str, ...]) -> Gaps | None:
        """Which rows those are, if there are any."""
        if not self._stated.any():
            return Gaps(not_random=True)
        stated = float(self._stated.sum()) + self.counts.labelled_rows
        conflict = self.too_few or stated > _MOST_ROUNDS * self.counts.rows
        if not self.unspoken and not conflict:
            return None
        without, spoken = self.counts.cells[~self.spoken], self.counts.cells[self.spoken]
        lacking = np.setdiff1d(without // BINS, spoken // BINS)
        bins, confidence, every = without[~np.isin(without // BINS, lacking)] % BINS, None, False
        if len(bins):
            low, high = (1 / (1 + np.exp(-LOG_ODDS[[bins.min(), bins.max()]]))).tolist()
            confidence, every = (low, high), not ((bins.min() < spoken % BINS) & (spoken % BINS < bins.max())).any()
        return Gaps(
            classes=tuple(names[k] if k < len(names) else None for k in lacking),
            confidence=confidence,
            all=every,
            stretch=self.out_of_time * float(self.unlabelled.sum()) / self.counts.rows,
            chance_conflict=conflict,
            chance_rows=round(stated) if conflict else 0,
        )

    @cached_property
    def _has_chances(self) -> bool:
        """Whether some label was drawn with a known chance. A chance of 1 says only that it was not drawn at all."""
        return bool((self.counts.labelled.chance < 1).any())

    @cached_property
    def _stated(self) -> Floats:
        """By label: how many other rows its chance says that it stands for."""
        return self._by_chance(self.counts.labelled.chance)

    def _by_chance(self, chance: Floats) -> Floats:
        """A row picked with chance p stands for 1/p rows, itself among them. One beside those, for itself alone."""
        return np.nan_to_num(1 / chance.astype(np.float64) - 1, nan=0 if self._has_chances else 1)

    @staticmethod
    def _chance_error(stated: Floats, rows: float) -> float:
        """How far the rows that a sample stands for may plainly fall short of those that it was drawn from."""
        return float(PLAINLY_UNEVEN * np.sqrt(rows * (stated @ stated) / stated.sum()))

    @cached_property
    def _strata(self) -> tuple[Floats, Bools, bool]:
        """The factor by which the weights of a cell's labels are corrected, `spoken`, and whether they are uneven.

        The weighted labels should be spread as the unlabelled rows are, over the predicted classes and then over
        deciles of confidence. Where they are not, or are plenty, each stratum's labels speak for that stratum alone.
        That goes for labels with chances too, since a later round of sampling changes whom an earlier one speaks for.
        """
        counts, unlabelled, size = self.counts, self.unlabelled, len(self.counts.cells)
        weights = self._stated
        if not weights.any() or not unlabelled.any():
            return np.zeros(size), np.ones(size, dtype=bool), False
        weight, squares = sums(self.places, weights, size), sums(self.places, weights**2, size)
        factor, spoken = np.full(size, unlabelled.sum() / weight.sum()), np.ones(size, dtype=bool)
        uneven = False
        for strata_of in (_classes, _deciles):
            strata = strata_of(counts, counts.sizes * spoken)
            speaking, rows = sums(strata, weight * factor, 1), sums(strata, unlabelled * spoken, 1)
            if not rows.any() or not speaking.any():
                break
            labels = (weight @ factor) ** 2 / (squares @ factor**2)
            unevenness = unevenness_of(speaking, rows, labels)
            if unevenness > PLAINLY_UNEVEN:
                labelled = sums(strata, sums(self.places[weights > 0], None, size), 1)
                enough = labelled >= (1 if self._has_chances else np.minimum(_FEWEST, rows / 2))
                spoken, uneven = spoken & (enough & (speaking > 0))[strata], True
            elif unevenness < _UNEVEN and labels < _PLENTY:
                continue
            factor = factor * (rows / np.maximum(speaking, 1e-12))[strata] * spoken
        return factor, spoken, uneven


def _classes(counts: Counts, sizes: Ints) -> Ints:
    classes = counts.cells // BINS
    common = np.bincount(classes, sizes) * counts.labelled_rows / counts.rows >= _LEAST_EXPECTED
    return np.where(common[classes], classes + 1, 0)


def _deciles(counts: Counts, sizes: Ints) -> Ints:
    rows = sums(counts.cells % BINS, sizes, BINS)
    rank = (rows.cumsum() - rows / 2) / rows.sum()
    deciles: Ints = np.minimum(rank * _DECILES, _DECILES - 1).astype(np.int64)[counts.cells % BINS]
    return deciles


def unevenness_of(speaking: Floats, rows: Floats, labels: float) -> float:
    """Pearson's test of two samples, as a normal score (Wilson and Hilferty). `labels` is the first one's size."""
    found, wanted, total = speaking / speaking.sum(), rows / rows.sum(), rows.sum()
    pooled = (found * labels + wanted * total) / (labels + total)
    used = pooled > 0
    if (freedom := used.sum() - 1) == 0:
        return 0.0
    statistic = ((found - wanted)[used] ** 2 / pooled[used]).sum() / (1 / labels + 1 / total)
    variance = 2 / (9 * freedom)
    return float(((statistic / freedom) ** (1 / 3) - 1 + variance) / variance**0.5)
