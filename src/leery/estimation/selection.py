"""Labels are rarely a random sample. This says how many unlabelled rows each labelled one speaks for."""

from typing import NamedTuple

import numpy as np

from leery.estimation.cells import BINS, sums
from leery.estimation.counts import Counts
from leery.stats.arrays import Bools, Floats, Ints

_SIGNIFICANT = 0.001  # weighting a random sample only adds noise, so the labels must be plainly uneven
_LEAST_EXPECTED = 2  # classes that random labels would reach less often are tested as one
_DECILES = 10


class Selection(NamedTuple):
    """Both by cell, in the order of `Counts.cells`.

    Attributes:
        weight: of a label in that cell; None if each label's `chance` gives its weight.
        spoken: whether any label speaks for that cell's rows.
    """

    weight: Floats | None
    spoken: Bools

    def weigh(self, places: Ints, chance: Floats) -> Floats:
        """A row picked with chance p stands for 1/p rows, itself among them. One that was not picked, for itself."""
        if self.weight is not None:
            return self.weight[places]
        return np.nan_to_num(1 / chance.astype(np.float64) - 1)


def selection(counts: Counts, labelled: Floats) -> Selection:
    """`labelled` is the number of labels in each cell.

    Without chances, the labels are tested for evenness over the predicted classes and then over deciles of
    confidence. If they are uneven, each stratum's labels speak for that stratum alone.
    """
    spoken = np.full(len(counts.cells), counts.labelled_rows > 0)
    if not np.isnan(counts.labelled.chance).all():
        return Selection(None, spoken)
    unlabelled = counts.sizes - labelled
    weight = np.full(len(counts.cells), unlabelled.sum() / max(1, counts.labelled_rows))
    for strata_of in (_classes, _deciles) if spoken.any() and unlabelled.any() else ():
        sizes = counts.sizes * spoken
        strata = strata_of(counts, sizes)
        size = int(strata.max()) + 1
        speaking = sums(strata, labelled * (weight + 1), size)
        expected = sums(strata, sizes, size)
        if _uneven(speaking, expected, weight + 1, labelled):
            spoken &= speaking[strata] > 0
            weight = np.maximum((weight + 1) * (expected / np.maximum(speaking, 1e-12))[strata] - 1, 0)
    return Selection(weight, spoken)


def _classes(counts: Counts, sizes: Ints) -> Ints:
    classes = counts.cells // BINS
    common = np.bincount(classes, sizes) * counts.labelled_rows / counts.rows >= _LEAST_EXPECTED
    return np.where(common[classes], classes + 1, 0)


def _deciles(counts: Counts, sizes: Ints) -> Ints:
    rows = sums(counts.cells % BINS, sizes, BINS)
    rank = (rows.cumsum() - rows / 2) / rows.sum()
    deciles: Ints = np.minimum(rank * _DECILES, _DECILES - 1).astype(np.int64)[counts.cells % BINS]
    return deciles


def _uneven(speaking: Floats, rows: Floats, weight: Floats, labelled: Floats) -> bool:
    """Pearson's test, at the labels' effective number."""
    from scipy.special import chdtrc

    used = rows > 0
    effective = (labelled @ weight) ** 2 / (labelled @ weight**2)
    found, expected = speaking[used] / speaking.sum(), rows[used] / rows.sum()
    statistic = effective * ((found - expected) ** 2 / expected).sum()
    return bool(used.sum() > 1 and chdtrc(used.sum() - 1, statistic) < _SIGNIFICANT)
