"""A difference between classifiers. The labels' columns are the classes, and hold the chance of each."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from leery.comparing.contrasts import Contrast, Side, mean_under
from leery.metrics import Confusion, Ranking, Sums
from leery.metrics.terms import gaps_by_bin, score_losses
from leery.stats.arrays import Floats, sums
from leery.stats.calibration import bins_of

_STEP = 0.01  # of a row: small enough to give a slope, and large enough to show among ten million
_KNOTS = 25  # scores at which a ranking's slope is taken
_WRONG_SIGNS = 0.25  # of the variance that a row gives one model's ECE is left in the difference, at least
_ROUNDING = 1e-5  # an influence that varies by less than this share of the largest does not vary


@dataclass(frozen=True, eq=False)
class ClassContrast(Contrast):
    """`positive` is the position of a binary task's positive class, and `costs` are by label and then by decision."""

    positive: int | None = None
    costs: Floats | None = None

    def value(self, labels: Floats) -> float:
        return sum(side.sign * self._metric(self._sums(side, labels)) for side in self.sides)

    def influence(self, labels: Floats) -> Floats:
        """Rows × classes: what it would add to the value if that row had that label, to first order."""
        slopes = self._ranking_slopes if self.metric.ranks else self._confusion_slopes
        slopes = self._loss_slopes if self.metric.relative else self._gap_slopes if self.metric.needs_labels else slopes
        slope = np.sum([side.sign * slopes(side, labels) for side in self.sides], axis=0)
        found: Floats = slope - mean_under(labels, slope)[:, None]
        size = mean_under(found, found)
        found[size <= _ROUNDING**2 * size.max()] = 0
        return found

    def surprises(self, influence: Floats, labels: Floats, guess: Floats) -> tuple[Floats, Floats]:
        centred = influence - mean_under(guess, influence)[:, None]
        variance = mean_under(guess, centred**2)
        if self.metric.needs_labels:  # ECE's slopes cancel where two gaps have one sign, but those signs are guesses
            first, last = self.sides[0], self.sides[-1]
            right, differ = guess[np.arange(len(guess)), first.predicted], (first.scores != last.scores).any(axis=1)
            variance = np.maximum(variance, _WRONG_SIGNS * differ * right * (1 - right) / len(guess) ** 2)
        return mean_under(labels - guess, influence), variance

    def _metric(self, of: Sums) -> float:
        return np.nan if (value := self.metric.value(of)) is None else value

    def _sums(self, side: Side, labels: Floats) -> Sums:
        size, right = labels.shape[1], labels[np.arange(len(labels)), side.predicted]
        actual = np.einsum("rk->k", labels)
        confusion = Confusion(sums(side.predicted, None, size), sums(side.predicted, right, size), actual)
        rankings = (Ranking.of(side.scores[:, k], labels[:, k], 1 - labels[:, k]) for k in self._ranked(labels))
        if self.metric.relative:
            return Sums(confusion, self.positive, losses={self.metric.name: float(np.vdot(labels, self._losses(side)))})
        gaps = gaps_by_bin(side.confidence, right) if self.metric.needs_labels else None
        return Sums(confusion, self.positive, tuple(rankings), gaps=gaps)

    def _losses(self, side: Side) -> Floats:
        """Rows × classes: what a row loses if it has that label."""
        if self.costs is not None:
            costs: Floats = self.costs.T[side.predicted]
            return costs
        return score_losses(side.scores, binary=self.positive is not None)[self.metric.name]

    def _loss_slopes(self, side: Side, labels: Floats) -> Floats:
        return self._losses(side) / len(labels)

    def _gap_slopes(self, side: Side, labels: Floats) -> Floats:
        """One more right row narrows the gap of a bin that is too confident, and widens that of any other."""
        slopes, rows = np.zeros(labels.shape), np.arange(len(labels))
        gaps = gaps_by_bin(side.confidence, labels[rows, side.predicted])
        slopes[rows, side.predicted] = np.where(gaps[bins_of(side.confidence)] > 0, -1, 1) / len(labels)
        return slopes

    def _ranked(self, labels: Floats) -> list[int]:
        """The classes that some model scores, and that half a row or more is expected in and out of."""
        if not self.metric.ranks:
            return []
        actual = labels.sum(axis=0)
        classes = range(len(actual)) if self.positive is None else [self.positive]
        scored = (k for k in classes if any(side.scores[:, k].any() for side in self.sides))
        return [k for k in scored if 0.5 <= actual[k] <= len(labels) - 0.5]

    def _confusion_slopes(self, side: Side, labels: Floats) -> Floats:
        """A label adds to its class's rows, and to its right ones if the model predicts that class."""
        now, steps = self._sums(side, labels), _STEP * np.eye(labels.shape[1])
        predicted, right, actual = now.confusion
        more = (Sums(Confusion(predicted, right, actual + step), self.positive) for step in steps)
        righter = (Sums(Confusion(predicted, right + step, actual), self.positive) for step in steps)
        by_actual, by_right = self._slopes(now, more), self._slopes(now, righter)
        slopes = np.tile(by_actual, (len(labels), 1))
        slopes[np.arange(len(labels)), side.predicted] += by_right[side.predicted]
        return slopes

    def _ranking_slopes(self, side: Side, labels: Floats) -> Floats:
        """A label turns a negative into a positive, in its own class's ranking."""
        now, slopes = self._sums(side, labels), np.zeros(labels.shape)
        for k, ranking in zip(self._ranked(labels), now.rankings, strict=True):
            along = np.sum([(each.cumsum() - each / 2) / each.sum() for each in ranking[:2]], axis=0)
            knots = np.unique(np.minimum(along.searchsorted(np.linspace(0, 2, _KNOTS)), len(along) - 1))
            steps = (_STEP * (np.arange(len(along)) == knot) for knot in knots)
            turned = (Ranking(ranking.positives + step, ranking.negatives - step) for step in steps)
            at_knots = self._slopes(replace(now, rankings=(ranking,)), (replace(now, rankings=(r,)) for r in turned))
            places = np.unique(side.scores[:, k], return_inverse=True)[1]
            slopes[:, k] = np.interp(along, along[knots], at_knots)[places] / len(now.rankings)
        return slopes

    def _slopes(self, now: Sums, stepped: Iterable[Sums]) -> Floats:
        return np.nan_to_num(np.subtract([self._metric(each) for each in stepped], self._metric(now)) / _STEP)
