"""The rows that share a value of one column, followed period by period.

A segment is compared with the same segment of the reference, by an estimator fitted on those rows, so one that was
always hard does not count as hurt. A value that the reference has too few rows of is compared with the whole reference.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from leery.errors import warn
from leery.estimation import FEWEST_ROWS, Estimator, HarmRule, Judgement, Limit, judge
from leery.estimation.assessing import no_rows
from leery.metrics import Figure
from leery.periods.columns import as_text, column_of, groups
from leery.periods.tallies import Tally
from leery.predictions import Predictions
from leery.stats.arrays import Ints
from leery.trending.records import Segment

_OWN_REFERENCE = 100  # labelled rows; with fewer, the segment's own figure is less sure than the usual margin is wide
_MOST_VALUES = 1000  # that are followed one by one, which bounds the memory
_POOLED = "(rare values)"
_NONE: Ints = np.empty(0, int)


class _Followed(NamedTuple):
    """A segment's counts, and what it is compared with. `reference_rows` is as in `Segment`."""

    column: str
    value: str | None
    tally: Tally
    baseline: Estimator
    reference_rows: int | None
    pooled: bool = False


class Segments:
    """Counts a log's rows by period and by their value in `column`. `estimator` was fitted on the whole reference."""

    def __init__(self, column: str, reference: Predictions, estimator: Estimator) -> None:
        reference = reference[reference.labelled]
        self.column, self._estimator = column, estimator
        self._reference = reference.with_columns(features=None, embeddings=None)
        self._in_reference: dict[str | None, Ints] = {}
        if reference.features is not None and column in reference.features.columns:
            self._in_reference = dict(groups(as_text(column_of(reference, column, "by"))))
        else:
            warn(f"the reference has no column {column!r}, so each segment is compared with the whole reference")
        self._tallies: dict[str | None, Tally] = {}
        self._pool = Tally(estimator)

    def add(self, rows: Predictions, column: pl.Series, period: Ints) -> None:
        """Count more rows, each towards the period of this number."""
        values = as_text(column).alias("value")
        for value in values.value_counts().sort("count", "value", descending=[True, False])["value"].head(_MOST_VALUES):
            if value not in self._tallies and len(self._tallies) < _MOST_VALUES:
                self._tallies[value] = Tally(self._fitted_on(self._in_reference.get(value, _NONE))[0])
        tallies = [*self._tallies.values(), self._pool]
        known = pl.Series(list(self._tallies), dtype=pl.String)
        for at, positions in groups(values.replace_strict(known, range(len(known)), default=len(known))):
            tallies[at].add(rows[positions], period[positions])

    def finish(self) -> Iterator[_Followed]:
        """The largest segment first, and the pool of rare values last."""
        sizes = {value: [each.rows for each in tally.counts.values()] for value, tally in self._tallies.items()}
        rest = np.ones(len(self._reference), dtype=bool)
        for value in sorted(sizes, key=lambda value: (-sum(sizes[value]), value or "")):
            tally, own = self._tallies[value], self._in_reference.get(value, _NONE)
            if tally.estimator is self._estimator and max(sizes[value]) < FEWEST_ROWS:
                for number, counts in tally.counts.items():
                    self._pool.include(number, counts)
            else:
                rest[own] = False
                rows = None if tally.estimator is self._estimator else len(own)
                yield _Followed(self.column, value, tally, tally.estimator, rows)
        if self._pool.counts:
            baseline = self._fitted_on(_NONE if rest.all() else np.flatnonzero(rest))
            yield _Followed(self.column, _POOLED, self._pool, *baseline, pooled=True)

    def _fitted_on(self, own: Ints) -> tuple[Estimator, int | None]:
        if len(own) < _OWN_REFERENCE:
            return self._estimator, None
        return Estimator.fit(self._reference[own], methods=False), len(own)


def judged_together(columns: Sequence[Segments], rule: HarmRule, order: list[int]) -> defaultdict[int, list[Segment]]:
    """The segments of each period, by its number. Their states allow for how many were looked at."""
    followed = [each for column in columns for each in column.finish()]
    found, blank = defaultdict(list), no_rows()
    for column, value, tally, baseline, reference_rows, pooled in followed:
        # A period too small to judge, with no label to lend the others, is not worth its figures.
        worthwhile = {number for number, each in tally.counts.items() if each.rows >= FEWEST_ROWS or each.labelled_rows}
        assessed = tally.assess([number for number in order if number in worthwhile])
        limits = rule.limits(baseline, strict=False)
        judged = dict(zip(assessed, judge(list(assessed.values()), limits, beside=len(followed)), strict=True))
        for number, counts in tally.counts.items():
            segment = Segment(
                column=column,
                value=value,
                pooled=pooled,
                rows=counts.rows,
                labelled_rows=counts.labelled_rows,
                judgement=judged.get(number) or _too_few(counts.rows, limits),
                metrics=assessed.get(number, blank).metrics,
                reference=baseline.reference.metrics[rule.judged_by],
                reference_rows=reference_rows,
            )
            found[number].append(segment)
    return found


def _too_few(rows: int, limits: Sequence[Limit]) -> Judgement:
    limit, figure = next(iter(limits), None), Figure.of(None, "outputs")
    return Judgement(state="unknown", limit=limit, figure=figure, rows=rows, labelled_rows=0, doubt="few_rows")
