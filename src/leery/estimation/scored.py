"""The estimate with labels, for the metrics that read more than the confusion.

The labels measure a ranking directly. A loss is corrected as accuracy is, by the outputs' mean error on the labelled
rows. ECE on few rows is mostly noise, so it is worked out for many likely outcomes of the unlabelled rows instead.
"""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from leery.estimation.cells import BINS, CONFIDENCE, signed_log_odds
from leery.estimation.correction import LEAST_VARIANCE, Correction
from leery.estimation.outputs import loss_by_cell, scaled
from leery.estimation.pooling import Reading
from leery.estimation.uncovered import allowing_for_the_rest
from leery.metrics import METRICS, Span, Sums, metrics_of
from leery.metrics.figures import spanning
from leery.metrics.sums import rankings
from leery.metrics.terms import gaps_by_bin
from leery.stats import calibration
from leery.stats.arrays import Bools, Floats, effective, sums
from leery.stats.intervals import Z90

_ENDS = [0.035, 0.5, 0.965]  # the draws know nothing of heavy tails, and these hold near 90% on development streams
_DRAWS = np.random.default_rng(0).normal(size=(400, 1 + calibration.BINS))  # for the accuracy, and for each bin
# How many labels a bin of confidence needs before they count as much as all the labels do. That is not known, so each
# draw has its own number, and counts by how well that explains the labels.
_BIN_ROWS = np.geomspace(2, 5000, len(_DRAWS))[:, None]


class Scored(Correction):
    """A `Correction` for every metric. `spans` has all but `ece`."""

    def readings(self) -> dict[str, Reading]:
        ranked = {name: self._ranked(name) for name in self._measured}
        return super().readings() | ranked | {name: self._loss(name) for name in self._losses}

    def spans(self, shares: Mapping[str, Span | None]) -> dict[str, Span | None]:
        found = super().spans(shares) | {name: self._whole_ranked(name, shares[name]) for name in self._measured}
        return found | {name: self._whole_loss(name, shares[name]) for name in self._losses}

    @cached_property
    def own_ece(self) -> float:
        """By the weighted labels, less their noise in quadrature. It may be under 0, so that periods add up."""
        confidence, weights = self.profile.scoring.confidence(self.counts.labelled), self.weights / self.weights.sum()
        plain = abs(gaps_by_bin(confidence, self._right, weights)).sum()
        variances = sums(calibration.bins_of(confidence), weights**2 * confidence * (1 - confidence), 1)
        excess = plain**2 - 2 / math.pi * np.sqrt(variances).sum() ** 2
        return math.copysign(math.sqrt(abs(excess)), excess)

    @cached_property
    def _measured(self) -> dict[str, float | None]:
        """Each metric that ranks rows."""
        return {name: each.value(self._weighted) for name, each in metrics_of("binary").items() if each.ranks}

    @cached_property
    def _weighted(self) -> Sums:
        """The labelled rows, ranked with the weight of the rows that they speak for."""
        rows, positive = self.selection.counts.scored, self.profile.positive
        scores = rows.scores
        if scores is None and positive is not None:
            scores = signed_log_odds(rows.cells, positive)[:, None]
        if scores is None or not len(rows):
            return Sums(self.known, positive)
        weights = np.ones(len(rows))
        if self._unlabelled.any():
            weights += self.selection.weigh(np.searchsorted(self.counts.cells, rows.cells), rows.chance)
        return Sums(self.known, positive, rankings(scores, rows.labels, weights, positive))

    def _ranked(self, name: str) -> Reading:
        """Labels measure it only if they speak for every kind of row."""
        span, measured = self.view.ranked.get(name), self._measured[name]
        predicted, doubt = (0.5, 1.0) if span is None else (span.value, (span.high - span.low) / (2 * Z90))
        weight, _, squares, count = (float(each.sum()) for each in self._by_cell)
        if measured is None or not weight or not self.selection.spoken.all() or not self._unlabelled.any():
            return Reading(predicted, doubt, predicted, 0.0)
        return Reading(predicted, doubt, measured, weight**2 / squares / count * METRICS[name].rows(self._weighted))

    def _whole_ranked(self, name: str, pooled: Span | None) -> Span | None:
        """The measured value and the pooled one, by the shares of the rows with labels and without."""
        share, measured = self.counts.labelled_rows / self.counts.rows, self._measured[name]
        if share == 1:
            exact, thinned = spanning(measured), self.counts.step - 1
            return exact.with_sampling(METRICS[name].rows(self._weighted) / thinned) if exact and thinned else exact
        rest = pooled or self.view.ranked.get(name)
        if pooled and name in self.view.ranked:
            rest = allowing_for_the_rest(self.selection, pooled, self.view.ranked[name])
        expected = Sums(self.profile.confusion_at(self.view.predicted, self.view.accuracy), self.profile.positive)
        rest = rest and rest.with_sampling(METRICS[name].rows(expected))  # few, if a class is rare
        if rest is None or measured is None or pooled is None or self.selection.uncovered:
            return rest
        value, scale = share * measured + (1 - share) * rest.value, np.sqrt(1 - share)
        return Span(value - scale * (rest.value - rest.low), value, value + scale * (rest.high - rest.value))

    @cached_property
    def _losses(self) -> dict[str, tuple[Floats, Floats]]:
        """For each loss: by label, what its row lost; and by cell, the least, the likely and the most that one may."""
        profile, counts = self.profile, self.counts
        foreseen = loss_by_cell(profile, self.view, counts.cells, self._in_question, self._expected)
        return {name: (profile.scoring.losses(name, counts.labelled), each) for name, each in foreseen.items()}

    def _foreseen(self, name: str, cells: Bools) -> Span:
        """By the outputs: the mean loss of the unlabelled rows in these cells."""
        rows = self._in_question * cells
        return Span(*(self._losses[name][1] @ rows / max(rows.sum(), 1)).tolist())

    def _loss(self, name: str) -> Reading:
        """Labels whose losses vary more than the reference's would at that level are worth fewer."""
        (lost, (_, likely, _)), weights = self._losses[name], self.selection.weights
        low, predicted, high = self._foreseen(name, self.selection.spoken)
        doubt, scale = (high - low) / (2 * Z90), self.profile.scale(name)
        if not (self._unlabelled.any() or np.isnan(lost).any()):
            return Reading(predicted, doubt, float(lost.mean()), len(lost))
        if not weights.any() or np.isnan(lost).any():
            return Reading(predicted, doubt, predicted, 0.0)
        surprise = lost - likely[self.selection.places]
        error = float(np.average(surprise, weights=weights))
        measured, seen = scale.clip(predicted + error), np.average((surprise - error) ** 2, weights=weights**2)
        worth = min(1.0, scale.rows(max(measured, predicted), seen))
        return Reading(predicted, doubt, measured, worth * effective(weights))

    def _whole_loss(self, name: str, pooled: Span | None) -> Span | None:
        """The labelled rows' own losses, the pooled mean for the rows that they speak for, and else the outputs'."""
        known, scale, rows = float(self._losses[name][0].sum()), self.profile.scale(name), self.counts.rows
        if math.isnan(known):
            return None
        spoken, parts = self.selection.spoken & (pooled is not None), []
        for cells, by_labels in ((spoken, pooled), (~spoken, None)):
            if count := float(self._unlabelled @ cells):
                part = self._foreseen(name, cells)
                part = allowing_for_the_rest(self.selection, by_labels, part, scale) if by_labels else part
                parts.append(np.multiply(part.with_sampling(count, scale), count))
        whole = Span(*((known + sum(parts, np.zeros(3))) / rows).tolist())
        guessed = self.counts.labelled.terms is None and self.profile.positive is None and name != "cost"
        return whole.with_sampling(min(rows, self.profile.rows), scale) if guessed else whole

    def ece(self, accuracy: Span | None) -> Span | None:
        """The unlabelled rows' accuracy is drawn from its range, and shared among the bins as their labels suggest."""
        known, rows = gaps_by_bin(self.profile.scoring.confidence(self.counts.labelled), self._right), self.counts.rows
        if not self._unlabelled.any():
            return spanning(float(abs(known).sum()) / rows)
        if accuracy is None or not self.selection.weights.any():
            return None
        confidence = CONFIDENCE[self.counts.cells % BINS]
        by_cell = self._unlabelled, self._unlabelled * confidence, self._unlabelled * self._expected, *self._by_cell
        bins = calibration.bins_of(confidence)
        rest, claimed, hits, weight, surprise, squares, _ = (sums(bins, each, len(known)) for each in by_cell)
        low, middle, high = (np.multiply(accuracy, rows) - self._right.sum()) / rest.sum()
        drawn = middle + _DRAWS[:, :1] / Z90 * np.where(_DRAWS[:, :1] > 0, high - middle, middle - low)
        right = scaled(hits / np.maximum(rest, 1), hits.sum() / rest.sum(), drawn.clip(0, 1))
        labels = weight**2 / np.maximum(squares, 1e-12)
        own, variance = surprise / np.maximum(weight, 1e-12) - surprise.sum() / weight.sum(), right * (1 - right)
        noise = (variance.mean(axis=0) + LEAST_VARIANCE) * (1 + labels / _BIN_ROWS)
        fit = -(np.log(noise) + labels * own**2 / noise).sum(axis=1) / 2
        own = own * labels / (labels + _BIN_ROWS)
        own += _DRAWS[:, 1:] * np.sqrt(variance * (1 / (labels + _BIN_ROWS) + 1 / np.maximum(rest, 1)))
        right = (right + own - (own @ rest / rest.sum())[:, None]).clip(0, 1)
        found = abs(known + claimed - rest * right).sum(axis=1) / rows
        return Span(*np.quantile(found, _ENDS, weights=np.exp(fit - fit.max()), method="inverted_cdf"))
