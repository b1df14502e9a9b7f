"""`Totals`: the terms of one period's rows added up, as their outputs suggest and as their labels correct that.

Labelled rows count as they are, and correct what is expected of the rows that they speak for (model-assisted
estimation: Särndal, Swensson and Wretman 1992). Their noise is the reference's or their own, whichever is greater,
since a few labels mostly miss the long tail of the errors and sometimes catch it.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from leery.estimation import pooling
from leery.estimation.expectation import Expectation, recalls
from leery.estimation.performance import Performance
from leery.estimation.pooling import Reading
from leery.estimation.selection import Selection
from leery.estimation.signs import Assumed, Signs
from leery.estimation.uncovered import allowing_for_the_rest
from leery.metrics import Basis, Figure, Span
from leery.metrics.figures import spanning
from leery.stats.arrays import Floats, effective
from leery.stats.intervals import Z90

_REACH = 3.0  # a departure of a third of the rows adds as much drift again
_MOVED = 0.1  # a departure that is worth telling of
_MOST_WORTH = 4.0  # the expectation may have broken, so no label is worth more than so many bare ones
_EXACT = 1000  # what each label is worth where every row has one


class Totals:
    """`known` is of the labelled rows' terms, `hoped` is what was expected of those, and `rest` of the others."""

    def __init__(self, expectation: Expectation, selection: Selection) -> None:
        self._expectation, self._selection, self.counts = expectation, selection, selection.counts
        self._metrics, self._scale = expectation.metrics, expectation.reference.scale
        self._departure = expectation.departure(self.counts)
        assert self.counts.totals is not None
        totals: list[Floats] = list(self.counts.totals)
        self.rest, self.hoped, self.known = totals

    def reading(self, name: str) -> Reading | None:
        """What is pooled over periods. There is none of a metric that the outputs give no figure for."""
        if (span := self._from_outputs[name]) is None:
            return None
        own = self._measured[name] if self.counts.labelled_rows and self._selection.representative else None
        return Reading(span.value, (span.high - span.low) / (2 * Z90), *(own or (span.value, 0.0)))

    def performance(self, pooled: Mapping[str, Span | None]) -> Performance:
        """Given what pooling made of the readings."""
        counts, selection, outputs = self.counts, self._selection, self._figures(self._from_outputs, "outputs")
        assumed: Assumed = "errors" if self._expectation.errors else "tags"
        moved = self._departure > _MOVED
        found = Performance(
            rows=counts.rows,
            labelled_rows=counts.labelled_rows,
            metrics=outputs,
            from_outputs=outputs,
            effective_rows=dict.fromkeys(outputs, float(counts.rows)),
            departure=self._departure,
            moved=moved,
            signs=Signs(assumed=assumed, trust=self._expectation.model.trust, uncovered=self._departure * moved),
        )
        if not counts.labelled_rows:
            borrowed = {name: each for name, each in self._figures(pooled, "both").items() if each.span}
            return replace(found, metrics=outputs | borrowed)
        if self._expectation.tags:
            found = replace(found, **self._recalls())
        if counts.labelled_rows == counts.rows:
            exact = self._figures(self._values(self.known), "labels")
            return replace(found, metrics=exact, from_labels=exact)
        own = {n: each and pooling.alone(Reading(0, 0, *each), self._scale(n)) for n, each in self._measured.items()}
        best = {name: self._with_tail(name, pooled.get(name)) if selection.representative else None for name in own}
        gaps = selection.gaps(())
        return replace(
            found,
            metrics=self._figures({name: self._whole(name, best[name] or own[name]) for name in own}, "both"),
            from_labels=self._figures({name: span and self._whole(name, span) for name, span in own.items()}, "labels"),
            unspoken_share=selection.unspoken / counts.rows,
            drawn=selection.basis,
            gaps=gaps and replace(gaps, classes=(), confidence=None, outputs=not selection.spoken.all()),
        )

    @cached_property
    def best(self) -> Floats:
        """Of all the rows, by their own labels alone, if those speak for them all."""
        if not self._weights.any():
            return self._unspoken
        return self._expectation.model.steadied(self._corrected[0], self.rest + self.hoped, self.labels_worth)

    @property
    def labels_worth(self) -> float:
        """How many labels, drawn from endless rows, would be as noisy as these."""
        return float(1 / self._shares.sum()) if self._weights.any() else 0.0

    def outputs_worth(self, name: str) -> float:
        """The same of the outputs. Beyond sampling a figure drifts, and further as they depart from the reference's."""
        noise, drift = self._expectation.noise[name], self._expectation.model.drift
        sampling = max(noise.left, 1 / _MOST_WORTH) / self.counts.rows + 1 / self._expectation.totals[0]
        return float(1 / (sampling + noise.strays + drift**2 * (1 + (_REACH * self._departure) ** 2)))

    @cached_property
    def _from_outputs(self) -> dict[str, Span | None]:
        spans = self._values(self.rest + self.hoped).items()
        return {name: span and span.with_sampling(self.outputs_worth(name), self._scale(name)) for name, span in spans}

    @cached_property
    def _measured(self) -> dict[str, tuple[float, float] | None]:
        """Each metric by the labels, and the rows that they are worth on its scale."""
        found: dict[str, tuple[float, float] | None] = dict.fromkeys(self._metrics)
        for name, metric in self._metrics.items():
            if (value := metric.of(self.best)) is not None and self.counts.labelled_rows == self.counts.rows:
                found[name] = value, _EXACT * self.counts.rows
            elif value is not None and self._weights.any():
                # What steadying took away is given back to first order, so that it adds no bias.
                (totals, residuals), slopes = self._corrected, metric.slopes(self.best / self.counts.rows)
                value += float(slopes @ (totals - self.best)) / self.counts.rows
                influence = residuals @ slopes
                variance = self._shares @ (influence - np.average(influence, weights=self._weights)) ** 2
                usual = self.labels_worth / max(self._expectation.noise[name].left, 1 / _MOST_WORTH)
                value = metric.scale.clip(value)
                found[name] = value, min(usual, self._scale(name).rows(value, float(variance)) or usual)
        return found

    def _recalls(self) -> dict[str, Any]:
        """Each tag's, and the labels of that tag that they are worth."""
        worth = effective(self._weights + 1) * self._selection.representative if self.rest[0] else self.counts.rows
        return recalls(self.best, worth)

    def _with_tail(self, name: str, span: Span | None) -> Span | None:
        """The unlabelled rows may have errors as wild, or tags as rare, as any in the reference, which labels miss."""
        return span and span.with_sampling(self.counts.rows**2 / self.rest[0], self._scale(name))

    def _whole(self, name: str, spoken: Span | None) -> Span | None:
        """Rows of a kind without labels go by their outputs, and the range allows that they are like the others."""
        metric, selection, outputs = self._metrics[name], self._selection, self._from_outputs[name]
        if spoken and outputs:
            spoken = allowing_for_the_rest(selection, spoken, outputs, self._scale(name))
        share = float(selection.unlabelled @ ~selection.spoken / self.rest[0]) if spoken else 1.0
        if not share or (rest := spanning(metric.of(self._unspoken), metric.of(self.known + self.rest))) is None:
            return spoken
        rest = rest.with_sampling(self.outputs_worth(name) * (self.counts.rows / self.rest[0]) ** 2, self._scale(name))
        spoken = spoken or Span(rest.value, rest.value, rest.value)
        low, value, high = (spoken.value + share * (end - spoken.value) for end in rest)
        return Span(min(low, spoken.low), value, max(high, spoken.high))

    @cached_property
    def _unspoken(self) -> Floats:
        """If labels speak for no others. Errors that were reported are among those expected, and leave fewer."""
        reported = self._expectation.model.errors & (self.counts.labelled.chance == 1).any()
        return self.known + np.where(reported, (self.rest + self.hoped - self.known).clip(0, self.rest), self.rest)

    @cached_property
    def _weights(self) -> Floats:
        """For each label that is kept, the unlabelled rows that it stands for. They add up to all of those, or to 0."""
        kept = self.counts.scored
        weights = self._selection.weigh(np.searchsorted(self.counts.cells, kept.cells), kept.chance)
        scaled: Floats = weights * self.rest[0] / (weights.sum() or 1)
        return scaled

    @cached_property
    def _shares(self) -> Floats:
        """How much of each label's variance is in a mean over all the rows (Horvitz and Thompson)."""
        return self._weights * (self._weights + 1) / self.counts.rows**2

    @cached_property
    def _corrected(self) -> tuple[Floats, Floats]:
        """The totals of all the rows, and each label's residual terms."""
        model, (outputs, labels) = self._expectation.model, self._expectation.kept(self.counts)
        expected, actual = model.expected(outputs), model.actual(outputs, labels)
        found, hoped = self._weights @ actual, self._weights @ expected
        ratios = model.ratios(found, hoped)
        return self.known + found + ratios * (self.rest - hoped), actual - ratios * expected

    def _values(self, totals: Floats) -> dict[str, Span | None]:
        return {name: spanning(metric.of(totals)) for name, metric in self._metrics.items()}

    def _figures(self, spans: Mapping[str, Span | None], basis: Basis) -> dict[str, Figure]:
        return {name: Figure.of(spans.get(name), basis, each.scale) for name, each in self._metrics.items()}
