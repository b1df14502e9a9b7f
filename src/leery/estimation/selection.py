"""Labels are rarely a random sample. This says how many unlabelled rows each labelled one speaks for."""

from typing import NamedTuple

import numpy as np

from leery.estimation.cells import BINS, sums
from leery.estimation.counts import Counts
from leery.stats.arrays import Bools, Floats, Ints

# Weighting a few random labels only adds noise, so they must be uneven: by more standard errors than chance gives one
# time in twenty. To say that no label speaks for a stratum takes one time in a thousand.
_UNEVEN, _PLAINLY_UNEVEN = 1.64, 3.09
_PLENTY = 200  # with twenty labels to a decile, weighting adds under 5% to the variance
_LEAST_EXPECTED = 2  # classes that random labels would reach less often are tested as one
_DECILES = 10


class Selection(NamedTuple):
    """Arrays are by cell, in the order of `Counts.cells`.

    Attributes:
        by_chance: whether some labels came with their chances.
        factor: by which the weights of a cell's labels are corrected.
        spoken: whether any label speaks for that cell's rows.
    """

    by_chance: bool
    factor: Floats
    spoken: Bools

    def weigh(self, places: Ints, chance: Floats) -> Floats:
        """A row picked with chance p stands for 1/p rows, itself among them. One beside those, for itself alone."""
        return self.factor[places] * (np.nan_to_num(1 / chance.astype(np.float64) - 1) if self.by_chance else 1)


def selection(counts: Counts, places: Ints, unlabelled: Floats) -> Selection:
    """`places` has each label's cell, and `unlabelled` each cell's rows without labels.

    The weighted labels should be spread as the unlabelled rows are, over the predicted classes and then over deciles
    of confidence. Where they are not, or are plenty, each stratum's labels speak for that stratum alone. That goes for
    labels with chances too, since a later round of sampling changes which rows an earlier one speaks for.
    """
    size, chance = len(counts.cells), counts.labelled.chance
    start = Selection(not np.isnan(chance).all(), np.ones(size), np.ones(size, dtype=bool))
    weights = start.weigh(places, chance)
    if not weights.any() or not unlabelled.any():
        return start._replace(spoken=np.full(size, counts.labelled_rows == 0))
    weight, squares = sums(places, weights, size), sums(places, weights**2, size)
    factor, spoken = np.full(size, unlabelled.sum() / weight.sum()), start.spoken
    for strata_of in (_classes, _deciles):
        strata = strata_of(counts, counts.sizes * spoken)
        speaking, rows = sums(strata, weight * factor, 1), sums(strata, unlabelled * spoken, 1)
        if not rows.any() or not speaking.any():
            break
        labels = (weight @ factor) ** 2 / (squares @ factor**2)
        unevenness = _unevenness(speaking, rows, labels)
        if unevenness > _PLAINLY_UNEVEN:
            spoken = spoken & (speaking[strata] > 0)
        elif unevenness < _UNEVEN and labels < _PLENTY:
            continue
        factor = factor * (rows / np.maximum(speaking, 1e-12))[strata] * spoken
    return Selection(start.by_chance, factor, spoken)


def _classes(counts: Counts, sizes: Ints) -> Ints:
    classes = counts.cells // BINS
    common = np.bincount(classes, sizes) * counts.labelled_rows / counts.rows >= _LEAST_EXPECTED
    return np.where(common[classes], classes + 1, 0)


def _deciles(counts: Counts, sizes: Ints) -> Ints:
    rows = sums(counts.cells % BINS, sizes, BINS)
    rank = (rows.cumsum() - rows / 2) / rows.sum()
    deciles: Ints = np.minimum(rank * _DECILES, _DECILES - 1).astype(np.int64)[counts.cells % BINS]
    return deciles


def _unevenness(speaking: Floats, rows: Floats, labels: float) -> float:
    """Pearson's test of two samples, as a normal score (Wilson and Hilferty). `labels` is the first one's size."""
    found, wanted, total = speaking / speaking.sum(), rows / rows.sum(), rows.sum()
    pooled = (found * labels + wanted * total) / (labels + total)
    used = pooled > 0
    if (freedom := used.sum() - 1) == 0:
        return 0.0
    statistic = ((found - wanted)[used] ** 2 / pooled[used]).sum() / (1 / labels + 1 / total)
    variance = 2 / (9 * freedom)
    return float(((statistic / freedom) ** (1 / 3) - 1 + variance) / variance**0.5)
