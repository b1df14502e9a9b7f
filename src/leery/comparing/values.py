"""Two regressors. The labels' columns are a few equally likely values, which are all one where the label is known."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from leery.comparing.contrasts import Contrast, Side
from leery.comparing.pairs import Pair, fifths, standing
from leery.metrics import METRICS, Metric
from leery.metrics.terms import value_terms
from leery.predictions import Predictions
from leery.stats.arrays import Bools, Floats, Ints, effective

_LIKELY = np.array([-1.8, -0.8, -0.3, 0, 0, 0.3, 0.8, 1.8])  # about the eighths of Laplace's law, with a spread of 1
_LABELS_OF_DOUBT = 4  # the plain guess counts as so many labels
_DOUBT = 0.02  # any label may lie within only one of two intervals that differ
_STRETCHED = (0.5, 2, 8, 64)  # from midway, in gaps between the two: where labels are tried for the widest difference


class ValueContrast(Contrast):
    """Two biases differ by what the predictions do, and their sizes follow from one of them. So that is the value."""

    def value(self, labels: Floats) -> float:
        values = [self.metric.of(self._totals(side, labels)) for side in self._counted]
        return float(np.array(values, float) @ [side.sign for side in self._counted])

    def shown(self, values: Floats) -> Floats:
        if len(self._counted) == len(self.sides):
            return values
        more = np.mean(self.sides[1].predicted - self.sides[0].predicted)
        sizes: Floats = np.clip(np.sign(more) * (2 * values + more), -abs(more), abs(more))  # |value + more| − |value|
        return sizes + 0.0

    def size(self, labels: Floats) -> float:
        return replace(self, metric=METRICS["mae"]).size(labels) if self.metric.signed else super().size(labels)

    def influence(self, labels: Floats) -> Floats:
        """Sides × terms. No label changes the number of rows."""
        found = np.array([side.sign * self.metric.slopes(self._totals(side, labels)) for side in self._counted])
        found[:, 0] = 0
        return found

    def surprises(self, influence: Floats, labels: Floats, guess: Floats) -> tuple[Floats, Floats]:
        actual, *likely = (
            np.sum([_terms(side, each) @ slopes for side, slopes in zip(self._counted, influence, strict=True)], axis=0)
            for each in (labels[:, 0], *guess.T)
        )
        variance = np.var(likely, axis=0)
        if self.metric.name == "coverage":
            differ = (self.sides[0].scores != self.sides[-1].scores).any(axis=1) | (len(self.sides) == 1)
            variance += _DOUBT * differ / len(labels) ** 2
        return actual - np.mean(likely, axis=0), variance

    def ends(self, labels: Floats, influence: Floats, free: Bools) -> list[float]:
        """Among labels that lie on or beyond one model's number, far off, or within one model's interval alone."""
        first, last = self.sides[0], self.sides[-1]
        middle, apart = (first.predicted + last.predicted) / 2, last.predicted - first.predicted
        tried = [middle + sign * times * apart for times in _STRETCHED for sign in (-1, 1)]
        tried += [middle + sign * _STRETCHED[-1] * (abs(apart).max() or labels.std()) for sign in (-1, 1)]
        if self.metric.name == "coverage":
            pairs = (first.scores, last.scores), (last.scores, first.scores)
            tried += [np.where(own[:, 0] < other[:, 0], own[:, 0], own[:, 1]) for own, other in pairs]
        found = [self.value(np.where(free[:, None], each[:, None], labels)) for each in tried]
        return [float(end([self.value(labels), *found])) for end in (np.nanmin, np.nanmax)]

    @property
    def _counted(self) -> tuple[Side, ...]:
        return self.alone(self.sides[0]).sides if self.metric.signed else self.sides

    def _totals(self, side: Side, labels: Floats) -> Floats:
        columns = labels.T[:1] if (labels == labels[:, :1]).all() else labels.T
        totals: Floats = np.mean([np.einsum("rt->t", _terms(side, each)) for each in columns], axis=0)
        return totals


@dataclass(frozen=True, eq=False, kw_only=True)
class ValuePair(Pair):
    """A side's `scores` are the ends of its interval, or NaN."""

    @property
    def middle(self) -> Floats:
        middle: Floats = (self.champion.predicted + self.challenger.predicted) / 2
        return middle

    def contrast(self, metric: Metric, costs: Any) -> Contrast:
        return ValueContrast(metric, self.sides)

    def guess(self, weights: Floats | None = None) -> Floats:
        """About midway between the two, and the less sure the further apart they are. A ridge fit corrects both."""
        middle, apart = self.middle, self.challenger.predicted - self.champion.predicted
        spread = np.hypot(apart, np.sqrt(np.mean(apart**2)) or middle.std() or 1)
        if weights is not None and weights.any():
            rows, counts = weights > 0, weights[weights > 0] * effective(weights) / weights.sum()
            signs = np.c_[
                np.ones(len(apart)), apart / (apart.std() or 1), (middle - middle.mean()) / (middle.std() or 1)
            ]
            weighted = signs[rows].T * counts
            gram = weighted @ signs[rows] + _LABELS_OF_DOUBT * np.eye(3)
            middle = middle + signs @ np.linalg.solve(gram, weighted @ (self.labels - middle)[rows])
            misses = counts @ ((self.labels - middle) / spread)[rows] ** 2
            spread *= np.sqrt((misses + _LABELS_OF_DOUBT) / (counts.sum() + 1))
        guess: Floats = middle[:, None] + spread[:, None] * _LIKELY
        return guess

    def known(self) -> Floats:
        known: Floats = self.labels[self.labelled, None]
        return known

    def strata(self, side: Side) -> Iterator[Ints]:
        yield fifths(side.predicted if side.sign < 0 else side.predicted - self.champion.predicted)

    def loss(self, side: Side) -> Any:
        return abs(side.predicted - self.labels)

    def written(self, values: Any) -> pl.Series:
        return pl.Series(values)

    @classmethod
    def _own_fields(cls, old: Predictions, new: Predictions, classes: tuple[str, ...]) -> dict[str, Any]:
        def side(sign: int, rows: Predictions) -> Side:
            ends = np.full((len(rows), 2), np.nan) if rows.low is None else np.c_[rows.low, rows.high]
            return Side(sign, rows.predicted_values, ends)

        both = np.r_[old.label_values, new.label_values]
        return {"champion": side(-1, old), "challenger": side(1, new), "labels": both[standing(old, new, both)]}


def _terms(side: Side, labels: Floats) -> Floats:
    return value_terms(side.predicted, labels, side.scores[:, 0], side.scores[:, 1], float(side.predicted.mean()))
