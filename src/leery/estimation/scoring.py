"""`Scoring`: what a classifier's rows lose, by log loss, the Brier score and the user's costs."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from leery.estimation.cells import BINS, CONFIDENCE
from leery.estimation.counts import Labelled
from leery.metrics import METRICS
from leery.metrics.terms import gaps_by_bin, score_losses
from leery.predictions import Predictions
from leery.stats.arrays import Bools, Floats, Ints, Range, sums

_TERMS = ("confidence", "log_loss", "brier")
_OF_TWO = score_losses(np.c_[CONFIDENCE, 1 - CONFIDENCE], binary=True)  # by bin: if a row is right, and if it is wrong


def terms_of(rows: Predictions, known: Bools) -> Floats:
    """Of the rows whose labels are `known`. Among many classes a log of winners tells no loss, and has NaN."""
    rows, binary = rows if known.all() else rows[known], rows.positive is not None
    probs, labels = rows.probs if rows.spec.complete else None, rows.label_index
    if probs is None and binary:
        probs, labels = np.c_[rows.confidence, 1 - rows.confidence], 1 - rows.correct
    losses = {} if probs is None else score_losses(probs, labels, binary=binary)
    return np.column_stack([rows.confidence, *(losses.get(name, np.full(len(rows), np.nan)) for name in _TERMS[1:])])


@dataclass(frozen=True, eq=False)
class Scoring:
    """A cell tells what a binary model's row loses if it is right, and if it is wrong. Others lose in proportion.

    Attributes:
        usual: the reference's value of each loss that it has, and of ECE. `dispersion` is that of a loss's scale.
        factors: for right rows and for wrong ones, what the reference's lose over what a binary model's would.
        costs: by label and then predicted class, with a profile's two more classes.
        erring: the mean cost of an error, by predicted class.
    """

    usual: dict[str, float] = field(default_factory=dict)
    dispersion: dict[str, float] = field(default_factory=dict)
    factors: dict[str, Range] = field(default_factory=dict)
    costs: Floats | None = None
    erring: Floats | None = None

    @classmethod
    def of(cls, rows: Labelled, weights: Floats, costs: Floats | None) -> Self:
        """From the reference's labelled rows, and a matrix by its own classes."""
        predicted, scoring = rows.cells // BINS, cls()
        wrong = (rows.labels != predicted).astype(np.intp)
        if costs is not None:
            # An error about a class that the reference lacks costs the most that one can.
            costs = np.pad(costs, (0, 2), "maximum")
            costs[-2, -2], size = 0, len(costs)
            any_other = (costs[:-2].sum(axis=0) - costs.diagonal()) / (size - 3)  # which counts as one error more
            paid, errors = (
                sums(predicted, weights * wrong * each, size) for each in (costs[rows.labels, predicted], 1)
            )
            scoring = cls(costs=costs, erring=(paid + any_other) / (errors + 1))
        usual = {"ece": float(abs(gaps_by_bin(scoring.confidence(rows), 1 - wrong, weights)).sum() / weights.sum())}
        dispersion, factors = {}, {}
        for name in (*_OF_TWO, *(() if costs is None else ["cost"])):
            losses = scoring.losses(name, rows)
            if np.isnan(mean := float(np.average(losses, weights=weights))):
                continue
            variance = float(np.average((losses - mean) ** 2, weights=weights))
            usual[name], dispersion[name] = mean, METRICS[name].scale.fitted(mean, variance).dispersion
            if name in _OF_TWO:
                lost, of_two = (sums(wrong, weights * x, 2) for x in (losses, _OF_TWO[name][rows.cells % BINS, wrong]))
                factors[name] = tuple(((lost + 1) / (of_two + 1)).tolist())
        return replace(scoring, usual=usual, dispersion=dispersion, factors=factors)

    def if_right_and_wrong(self, name: str, cells: Ints) -> tuple[Floats, Floats]:
        """What a row in each of these cells would lose. For ECE, that is its confidence less its being right."""
        if name == "ece":
            return CONFIDENCE[cells % BINS] - 1, CONFIDENCE[cells % BINS]
        if name == "cost":
            assert self.costs is not None and self.erring is not None
            return self.costs.diagonal()[cells // BINS], self.erring[cells // BINS]
        right, wrong = (_OF_TWO[name] * self.factors[name])[cells % BINS].T
        return right, wrong

    def expected(self, name: str, cells: Ints, accuracy: Floats) -> Floats:
        """What a row in each of these cells loses, if they are so accurate."""
        right, wrong = self.if_right_and_wrong(name, cells)
        return accuracy * right + (1 - accuracy) * wrong

    def losses(self, name: str, rows: Labelled) -> Floats:
        """What each row lost. Those of a stream have no terms, and go by their cells."""
        if name == "cost" and self.costs is not None:
            return self.costs[rows.labels, rows.cells // BINS]
        if rows.terms is None:
            return self.expected(name, rows.cells, 1.0 * (rows.labels == rows.cells // BINS))
        return rows.terms[:, _TERMS.index(name)]

    def confidence(self, rows: Labelled) -> Floats:
        return CONFIDENCE[rows.cells % BINS] if rows.terms is None else rows.terms[:, 0]
