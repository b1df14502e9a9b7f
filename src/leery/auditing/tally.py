"""The counts behind one set's figures: how sure it was, and how often right in each class."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from leery.predictions import Predictions
from leery.predictions.labels import FOREIGN
from leery.stats.arrays import Floats, Ints
from leery.stats.intervals import standard_error


@dataclass(frozen=True)
class Measured:
    """A figure and its standard error."""

    value: float
    error: float

    def __sub__(self, other: "Measured") -> "Measured":
        return Measured(self.value - other.value, math.hypot(self.error, other.error))

    def moved(self, errors: float) -> float:
        return self.value + errors * self.error


@dataclass(frozen=True)
class Tally:
    """`rows` and `hits` count by label: first each class, then each label that is no class."""

    confidence: Measured
    rows: Ints
    hits: Ints

    @classmethod
    def of(cls, predictions: Predictions) -> Self:
        index, width = predictions.label_index, len(predictions.classes)
        strangers = _rows_per_stranger(predictions)
        rows = np.concatenate([np.bincount(index[index >= 0], minlength=width), strangers])
        hits = np.bincount(index[predictions.correct], minlength=len(rows))
        confidence = predictions.confidence
        return cls(Measured(float(confidence.mean()), standard_error(confidence)), rows, hits)

    @property
    def labelled(self) -> int:
        return int(self.rows.sum())

    @property
    def accuracy(self) -> Measured:
        """Of the labelled rows, of which there must be some."""
        return _mean_share(self.hits.sum(keepdims=True), self.rows.sum(keepdims=True))

    def balanced_accuracy(self, classes: Ints | None = None) -> Measured:
        """Mean recall over the given classes, or over all the labels that occur."""
        counted = np.flatnonzero(self.rows) if classes is None else classes
        return _mean_share(self.hits[counted], self.rows[counted])


def _mean_share(hits: Ints, rows: Ints) -> Measured:
    # Half a hit and half a miss keep the error above zero when all rows agree.
    smoothed: Floats = (hits + 0.5) / (rows + 1)
    return Measured(float(np.mean(hits / rows)), math.sqrt(np.sum(smoothed * (1 - smoothed) / rows)) / len(rows))


def _rows_per_stranger(predictions: Predictions) -> Ints:
    strangers = predictions[predictions.label_index == FOREIGN]
    if strangers.labels is None:  # none at all, or a set declared foreign
        return np.array([len(strangers)])
    return np.unique(strangers.labels, return_counts=True)[1]
