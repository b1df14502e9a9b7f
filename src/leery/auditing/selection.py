"""Finding out whether the labelled rows were picked by the model's outputs.

The rows are split in two, by confidence or by predicted class, wherever the labelled share differs between the sides
by more than chance explains, and then each side is split again. Within a stratum that is left, the labelled rows pass
for a random sample. Labels that were drawn at random leave one stratum.
"""

from typing import TypeAlias

import numpy as np
from scipy.special import gammaln, xlogy

from leery.predictions import Predictions
from leery.stats.arrays import Floats, Ints

_BANDS = 1_000  # of confidence, each with an equal share of the rows
_EVIDENCE = 6.0  # the log-likelihood that a split must gain. Random labels seldom do.

_Block: TypeAlias = tuple[Ints, Ints]  # some classes, and some adjoining bands


def strata(rows: Predictions) -> Ints:
    """Each row's stratum, counted from 0."""
    log_odds = rows.log_odds
    edges = np.unique(np.quantile(log_odds, np.arange(1, _BANDS) / _BANDS, method="higher"))
    predicted, classes = rows.predicted_index, np.flatnonzero(np.bincount(rows.predicted_index))
    shape = len(classes), len(edges) + 1
    cell = np.ravel_multi_index((np.searchsorted(classes, predicted), np.searchsorted(edges, log_odds, "right")), shape)
    total, labelled = (np.bincount(of, minlength=np.prod(shape)).reshape(shape) for of in (cell, cell[rows.labelled]))

    stratum, found = np.zeros(shape, dtype=np.int64), 0
    blocks: list[_Block] = [(np.arange(shape[0]), np.arange(shape[1]))]
    while blocks:
        block = blocks.pop()
        if halves := _halves(block, total[np.ix_(*block)], labelled[np.ix_(*block)]):
            blocks += halves
        else:
            stratum[np.ix_(*block)] = found
            found += 1
    return stratum.ravel()[cell]


def _halves(block: _Block, total: Ints, labelled: Ints) -> list[_Block]:
    """The two sides of the block's best split, or nothing if no split is beyond chance."""
    classes, bands = block
    by_band = _gains(total.sum(axis=0), labelled.sum(axis=0))

    # Sorting the classes by their labelled share tries every way to divide them, so the gain must pay for that choice.
    order = np.argsort(labelled.sum(axis=1) / np.maximum(total.sum(axis=1), 1))
    first = np.arange(1, len(classes) + 1)
    ways = gammaln(len(classes) + 1) - gammaln(first + 1) - gammaln(len(classes) - first + 1)
    by_class = _gains(total.sum(axis=1)[order], labelled.sum(axis=1)[order]) - ways

    if max(by_band.max(), by_class.max()) < _EVIDENCE:
        return []
    if by_band.max() > by_class.max():
        return [(classes, side) for side in np.split(bands, [by_band.argmax() + 1])]
    return [(side, bands) for side in np.split(classes[order], [by_class.argmax() + 1])]


def _gains(total: Ints, labelled: Ints) -> Floats:
    """For a cut after each place, how much likelier the labels are if each side has a labelled share of its own."""
    rows, picked = np.cumsum(total), np.cumsum(labelled)
    before = _log_likelihood(rows, picked)
    gains: Floats = before + _log_likelihood(rows[-1] - rows, picked[-1] - picked) - before[-1]
    return gains


def _log_likelihood(rows: Ints, picked: Ints) -> Floats:
    likelihood: Floats = xlogy(picked, picked) + xlogy(rows - picked, rows - picked) - xlogy(rows, rows)
    return likelihood
