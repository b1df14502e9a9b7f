"""The rows that share a value of one column, followed period by period.

A segment is compared with the same segment of the reference, by an estimator fitted on those rows, so one that was
always hard does not count as hurt. A value that the reference has too few rows of is compared with the whole reference.
"""

import warnings
from collections import defaultdict
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import polars as pl

from leery.errors import LeeryWarning
from leery.estimation import FEWEST_ROWS, Estimator, HarmRule, Performance
from leery.estimation.assessing import NO_ROWS
from leery.metrics import Figure
from leery.predictions import Predictions
from leery.stats.arrays import Ints
from leery.trending.columns import as_text, column_of, groups
from leery.trending.multiplicity import Tested
from leery.trending.records import Segment
from leery.trending.tallies import Tally

_OWN_REFERENCE = 100  # labelled rows; with fewer, the segment's own figure is less sure than the usual margin is wide
_MOST_VALUES = 1000  # that are followed one by one, which bounds the memory
POOLED = "(rare values)"

_Baseline: TypeAlias = tuple[dict[str, Figure], int | None]  # the metrics to compare with, and `Segment.reference_rows`


class Segments:
    """Counts a log's rows by period and by their value in `column`."""

    def __init__(self, column: str, reference: Predictions, estimator: Estimator) -> None:
        """Every row of `reference` has a label, and `estimator` was fitted on them all."""
        self.column, self._estimator = column, estimator
        self._reference = reference.with_columns(features=None, embeddings=None)
        self._in_reference: dict[str | None, Ints] = {}
        if reference.features is not None and column in reference.features.columns:
            self._in_reference = dict(groups(as_text(column_of(reference, column, "by"))))
        else:
            message = f"the reference has no column {column!r}, so each segment is compared with the whole reference"
            warnings.warn(message, LeeryWarning, stacklevel=3)
        self._tallies: dict[str | None, Tally] = {}
        self._overflow = Tally(self._estimator)

    def add(self, rows: Predictions, column: pl.Series, period: Ints) -> None:
        """Count more rows, each towards the period of this number."""
        values = as_text(column).alias("value")
        for value in values.value_counts().sort("count", "value", descending=[True, False])["value"].head(_MOST_VALUES):
            if value not in self._tallies and len(self._tallies) < _MOST_VALUES:
                self._tallies[value] = self._tally_for(value)
        tallies = [*self._tallies.values(), self._overflow]
        known = pl.Series(list(self._tallies), dtype=pl.String)
        for at, positions in groups(values.replace_strict(known, range(len(known)), default=len(known))):
            tallies[at].add(rows[positions], period[positions])

    def judged(self, rule: HarmRule, order: list[int]) -> dict[int, list[Tested]]:
        """The segments of each period, by its number: the largest first, and the pool of rare values last."""
        apart = [value for value, tally in self._tallies.items() if not self._is_rare(tally)]
        apart.sort(key=lambda value: (-sum(each.rows for each in self._tallies[value].counts.values()), value or ""))
        followed = [(value, self._tallies[value], self._baseline(value)) for value in apart]
        if (pool := self._pool()).counts:
            followed.append((POOLED, pool, self._baseline_without(apart)))

        found = defaultdict(list)
        for value, tally, (reference, reference_rows) in followed:
            for number, performance in _assessed(tally, order).items():
                judgement = rule.judge(performance, reference, changed=performance.moved)
                segment = Segment(
                    column=self.column,
                    value=value,
                    rows=performance.rows,
                    labelled_rows=performance.labelled_rows,
                    state=judgement.state,
                    reason=judgement.reason,
                    metrics=performance.metrics,
                    pooled=tally is pool,
                    reference=reference[rule.metric],
                    reference_rows=reference_rows,
                )
                now, worth = performance.metrics[rule.metric], performance.effective_rows.get(rule.metric, 0)
                found[number].append(Tested.of(segment, now, worth))
        return found

    def _tally_for(self, value: str | None) -> Tally:
        if value in self._in_reference and len(own := self._in_reference[value]) >= _OWN_REFERENCE:
            return Tally(Estimator.fit(self._reference[own], methods=False))
        return Tally(self._estimator)

    def _is_rare(self, tally: Tally) -> bool:
        return tally.estimator is self._estimator and all(each.rows < FEWEST_ROWS for each in tally.counts.values())

    def _pool(self) -> Tally:
        pool = Tally(self._estimator)
        for tally in (self._overflow, *filter(self._is_rare, self._tallies.values())):
            for number, counts in tally.counts.items():
                pool.include(number, counts)
        return pool

    def _baseline(self, value: str | None) -> _Baseline:
        estimator = self._tallies[value].estimator
        return estimator.reference_metrics, None if estimator is self._estimator else len(self._in_reference[value])

    def _baseline_without(self, values: list[str | None]) -> _Baseline:
        rest = np.ones(len(self._reference), dtype=bool)
        for value in values:
            rest[self._in_reference.get(value, [])] = False
        if not _OWN_REFERENCE <= rest.sum() < len(rest):
            return self._estimator.reference_metrics, None
        return Estimator.fit(self._reference[rest], methods=False).reference_metrics, int(rest.sum())


def _assessed(tally: Tally, order: list[int]) -> dict[int, Performance]:
    """Each period's performance. One too small to judge, with no label to lend the others, gets no figures."""
    idle = {number for number, counts in tally.counts.items() if counts.rows < FEWEST_ROWS and not counts.labelled_rows}
    blank = {number: replace(NO_ROWS, rows=tally.counts[number].rows) for number in idle}
    return blank | tally.assess([number for number in order if number not in idle])
