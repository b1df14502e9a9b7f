"""`Comparison`: rows of the reference and of the log on one grid, and what their features say about the fall."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from leery.explaining.conditions import Grid
from leery.explaining.fall import Fall
from leery.explaining.records import Condition, Measure, Slice
from leery.explaining.search import Found, Search, Totals, apart
from leery.metrics import Span
from leery.predictions import Predictions
from leery.stats.arrays import Bools, Floats, sums

_PRIOR_ROWS = 30  # a bin's surplus of accuracy is shrunk as if so many more rows had none


class Side(NamedTuple):
    """Rows, with how many rows each `stands` for, how many its label does, and its calibrated confidence."""

    rows: Predictions
    stands: Floats
    weights: Floats
    expected: Floats

    @property
    def surprise(self) -> Floats:
        surprise: Floats = self.rows.correct - self.expected
        return surprise


@dataclass(frozen=True, eq=False)
class Comparison:
    """`columns` has the test for a missing value of each feature that may be in a condition."""

    then: Side
    now: Side
    columns: list[Condition]
    fall: Fall

    @cached_property
    def grid(self) -> Grid:
        return Grid(pl.DataFrame(self.then.rows.features), pl.DataFrame(self.now.rows.features), self.columns)

    def slices(self) -> tuple[Slice, ...]:
        """Where accuracy fell most, or else, without labels, where the outputs moved most."""
        if not self.columns:
            return ()
        if not self.fall.measured:
            moved = sorted(self._moved(), key=lambda each: -each[0].evidence)
            return tuple(moved[at][1] for at in apart([found.rows for found, _ in moved]))
        then, now = self.then, self.now
        search = Search(
            self.grid, _terms(then.weights, then.rows.correct, now.weights, now.surprise, now, now.expected)
        )
        slices = [self._slice(search, found, "accuracy") for found in search.slices()]
        return tuple(sorted(slices, key=lambda each: -(each.fall or 0)))

    def cost_of_inputs(self, growth: Floats, *, strange: Bools, spoilt: Bools) -> float:
        """What the new inputs cost, beyond what their outputs show. The reference's classes are weighted by `growth`.

        Some bins were less accurate than their confidence in the reference too, and may have grown. Rows in bins that
        it never had, like the `strange` ones, answer for what they lose beyond the others. `spoilt` rows, for all.
        """
        then, now, first = self.then, self.now, len(self.then.rows)
        weights = then.weights * growth[np.maximum(then.rows.label_index, 0)]
        surplus, left = np.zeros(first + len(now.rows)), then.surprise - np.average(then.surprise, weights=weights)
        for bins in self.grid.bins.T if self.columns else ():
            rows, gained = (sums(bins[:first], each, self.grid.size) for each in (weights, weights * left))
            step = (gained / (rows + _PRIOR_ROWS * weights.mean()))[bins]
            surplus, left = surplus + step, left - step[:first]
            strange = strange | (np.bincount(bins[:first], minlength=self.grid.size) == 0)[bins[first:]]
        grown = np.average(surplus[:first], weights=weights) - np.average(surplus[first:], weights=now.stands)

        lost, weights = surplus[first:] - now.surprise, now.weights / now.weights.sum()
        weights *= now.rows.label_index >= 0  # a class that is new is a change of the class mix
        usual, strange = ~strange & ~spoilt, strange & ~spoilt
        labels = np.count_nonzero(weights[usual])
        beyond = lost - weights[usual] @ lost[usual] / max(weights[usual].sum(), 1e-12)
        return float(grown + weights @ (spoilt * lost + strange * beyond * labels / (labels + _PRIOR_ROWS)))

    def _moved(self) -> Iterator[tuple[Found, Slice]]:
        """Up or down: confidence, and the share of the class whose predictions moved most."""
        sides = self.then, self.now
        size = max(len(side.rows.classes) for side in sides)
        before, after = (sums(side.rows.predicted_index, side.stands / side.stands.sum(), size) for side in sides)
        at = int(np.argmax(after - before))
        measures: dict[Measure, list[Floats]] = {
            "confidence": [side.rows.confidence for side in sides],
            "predicted": [1.0 * (side.rows.predicted_index == at) for side in sides],
        }
        for measure, (then, now) in measures.items():
            both = np.r_[then, now]
            worth = float(both.mean() * (1 - both.mean()) / max(both.var(), 1e-12))
            terms = _terms(self.then.stands, then, self.now.stands, now, self.now, np.zeros(len(now)))
            search = Search(self.grid, terms, worth, either_way=True)
            name = self.now.rows.classes[at] if measure == "predicted" else None
            yield from ((found, self._slice(search, found, measure, name)) for found in search.slices())

    def _slice(self, search: Search, found: Found, measure: Measure, of_class: str | None = None) -> Slice:
        inside, whole, first = search.totals(found.rows), search.totals(), len(self.then.rows)
        share, now, new = float(inside.rows / whole.rows), float(inside.now), inside.is_new(whole)
        labelled = int(np.count_nonzero(self.now.rows.labelled[found.rows[found.rows >= first] - first]))
        exact = measure != "accuracy" or labelled >= inside.rows
        low, _, high = Span(now, now, now).with_sampling(1e30 if exact else float(inside.labels))
        fall = share * (float(whole.then if new else inside.then) - now)
        return Slice(
            conditions=tuple(self.grid.conditions[at] for at in sorted(found.conditions)),
            rows=round(share * self.fall.counts.rows),
            share=share,
            labelled_rows=labelled,
            measure=measure,
            of_class=of_class,
            then=None if new else float(inside.then),
            now=now,
            low=now if exact else low,
            high=now if exact else high,
            fall=fall if measure == "accuracy" else None,
            part=self.fall.part(fall),
        )


def _terms(
    then: Floats, outcome: Floats | Bools, now: Floats, surprise: Floats, side: Side, expected: Floats
) -> Floats:
    """The `Totals` of each row of the reference, and then of each of this side's. `then` and `now` are weights."""
    terms = np.zeros((len(then) + len(now), len(Totals._fields)))
    terms[: len(then), :3] = np.column_stack([then, then * outcome, then**2])
    terms[len(then) :, 3:] = np.column_stack([now, now * surprise, now**2, side.stands, side.stands * expected])
    return terms
