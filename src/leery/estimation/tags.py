"""`TagModel`: what a multi-label model's probabilities lead one to expect of its tags."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from leery.metrics.terms import Tags, tag_terms
from leery.predictions import Predictions
from leery.stats.arrays import Bools, Floats, Ints, sums
from leery.stats.calibration import isotonic

_BINS, _STEP = 80, 0.25  # of log-odds, so from −10 to 10
_RAREST = 0.01  # a reference has too few errors to show that one is less likely
_FEW = 10  # labels of a tag count as much as its probabilities do


@dataclass(frozen=True, eq=False)
class TagModel:
    """A row's `outputs` are each tag's calibrated probability, and then 1 or 0 for whether the model gives it.

    Attributes:
        curves: an isotonic fit for each tag, where it is not given and where it is, by bin of probability.
        usual: the reference's mean number of wrong tags.
    """

    power = 0.5  # wrong tags are counts, whose standard deviation is the root of their mean
    drift = 0.2  # see `ErrorModel`
    trust = 1.0

    curves: Floats
    usual: float

    @classmethod
    def fit(cls, rows: Predictions, weights: Floats) -> Self:
        """On rows that all have labels, with weights whose mean is 1."""
        places, truth = _places(rows), rows.label_values
        curves = np.tile(1 / (1 + np.exp(_STEP * (_BINS / 2 - 0.5 - np.arange(_BINS)))), (truth.shape[1], 2, 1))
        for tag, both in enumerate(curves):
            seen, right = (sums(places[:, tag], each, 2 * _BINS) for each in (weights, weights * truth[:, tag]))
            for curve, size, hits in zip(both, seen.reshape(2, -1), right.reshape(2, -1), strict=True):
                if len(used := np.flatnonzero(size)):  # or else the model is taken at its word
                    rising = isotonic(hits[used] / size[used], size[used])
                    curve[:] = np.interp(np.arange(_BINS), used, rising)
        return cls(curves.reshape(len(curves), -1), float(np.mean(weights * (rows.predicted_values != truth).sum(1))))

    @cached_property
    def errors(self) -> Bools:
        return np.arange(1 + 3 * len(self.curves)) > len(self.curves)

    def outputs_of(self, rows: Predictions) -> Floats:
        return np.hstack([self.curves[np.arange(len(self.curves)), _places(rows)], rows.predicted_values])

    def kinds(self, outputs: Floats) -> Ints:
        """What labels may have been picked by: the likeliest of the tags that are given, if any is."""
        likely, given = np.hsplit(outputs, 2)
        return np.where(given.any(axis=1), 1 + (likely + given).argmax(axis=1), 0)

    def expected_loss(self, outputs: Floats) -> Floats:
        return self.loss(outputs, np.hsplit(outputs, 2)[0])

    def loss(self, outputs: Floats, labels: Floats) -> Floats:
        wrong: Floats = abs(np.hsplit(outputs, 2)[1] - labels).sum(axis=1)
        return wrong

    def surprise(self, outputs: Floats, labels: Floats) -> Floats:
        """The log loss of each row's wrong tags."""
        likely, given = np.hsplit(outputs, 2)
        lost: Floats = (abs(given - labels) * -np.log(np.maximum(abs(given - likely), _RAREST))).sum(axis=1)
        return lost

    def expected(self, outputs: Floats) -> Floats:
        return self.actual(outputs, np.hsplit(outputs, 2)[0])

    def actual(self, outputs: Floats, labels: Floats) -> Floats:
        return tag_terms(np.hsplit(outputs, 2)[1] > 0, labels)

    def ratios(self, found: Floats, hoped: Floats) -> Floats:
        """How much of a difference in what was expected carries over: all of it."""
        return np.ones(len(found))

    def steadied(self, measured: Floats, expected: Floats, labels: float) -> Floats:
        """Totals in which a tag that so many labels seldom meet is drawn towards what was expected of it."""
        met = labels * sum(Tags.of(np.maximum(measured, expected))[1:]) / expected[0]
        trust: Floats = np.r_[1, np.tile(met / (met + _FEW), 3)]
        return np.maximum(expected + trust * (measured - expected), 0)


def _places(rows: Predictions) -> Ints:
    probs = np.clip(np.asarray(rows.probs, np.float32), 1e-6, 1 - 1e-6)
    bins = (np.log(probs / (1 - probs)) / _STEP + _BINS / 2).clip(0, _BINS - 1).astype(np.int16)
    places: Ints = bins + np.int16(_BINS) * rows.predicted_values
    return places
