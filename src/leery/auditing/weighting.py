"""How many of a set's rows each of its labels speaks for."""

from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np

from leery.auditing.selection import strata
from leery.predictions import Predictions
from leery.stats.arrays import Bools, Floats

Basis: TypeAlias = Literal["all", "random", "chance", "outputs"]

_FEW_LABELS = 10


@dataclass(frozen=True)
class Weighting:
    """A weight for each row, which is 0 without a label, and the rows that no label speaks for.

    `basis` says how the labelled rows were picked: they are `all` the rows, they pass for a `random` sample, each
    came with its `chance`, or they go by the model's `outputs`. `largest_gap` is the largest stratum without labels.
    """

    basis: Basis
    weights: Floats
    uncovered: Bools
    largest_gap: Bools

    @classmethod
    def of(cls, rows: Predictions) -> Self:
        labelled, nowhere = rows.labelled, np.zeros(len(rows), dtype=bool)
        weights = labelled.astype(np.float64)
        if labelled.all() or not labelled.any():
            return cls("all", weights, nowhere, nowhere)
        if rows.chance is not None:
            np.divide(1, rows.chance, out=weights, where=labelled & (rows.chance > 0))
            if _account_for_all(weights):
                return cls("chance", weights, nowhere, nowhere)

        stratum = strata(rows)
        size, labels = np.bincount(stratum), np.bincount(stratum, labelled)
        # A stray label or two cannot speak for a stratum that the labelling all but passed over.
        gaps = (labels < _FEW_LABELS) & (labels < size * labelled.mean() / _FEW_LABELS)
        scale = np.divide(size, np.bincount(stratum, weights), out=np.zeros(len(size)), where=~gaps)
        basis: Basis = "outputs" if len(size) > 1 else "random" if rows.chance is None else "chance"
        if basis != "random":
            weights *= scale[stratum]
        return cls(basis, weights, gaps[stratum], gaps[stratum] & (stratum == np.argmax(size * gaps)))


def _account_for_all(weights: Floats) -> bool:
    """If every row had a chance, the weights sum to the number of rows, within three standard errors."""
    return bool(abs(weights.sum() - len(weights)) <= 3 * np.sqrt(np.sum(weights * (weights - 1))))
