"""The rows that share a value of one column, a predicted class or a label, followed period by period.

A segment is compared with the same segment of the reference, by an estimator fitted on those rows, so one that was
always hard does not count as hurt. A value that the reference has too few rows of is compared with the whole reference.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from leery.errors import warn
from leery.estimation import FEWEST_ROWS, MARGIN, Counts, Estimator, HarmRule, Judgement, Limit, Performance, judge
from leery.metrics import Figure
from leery.periods import Slot, Tally, bare
from leery.periods.columns import as_text, column_of, groups
from leery.predictions import Predictions
from leery.stats.arrays import Ints
from leery.trending.episodes import Episode, episodes_in
from leery.trending.records import Segment

LABEL, PREDICTED = "label", "predicted"
"""What `by` may name besides a feature."""

_OWN_REFERENCE = 100  # labelled rows; with fewer, the segment's own figure is less sure than the usual margin is wide
_MOST_VALUES = 1000  # that are followed one by one, which bounds the memory
_POOLED = "(rare values)"
_NONE: Ints = np.empty(0, int)


class Followed(NamedTuple):
    """One segment, ready to be judged. The first fields are a `Segment`'s.

    `performances` has an entry for every period, and `parts` has rows, labelled rows and metrics by position.
    """

    column: str
    value: str | None
    pooled: bool
    metric: str
    reference: Figure
    reference_rows: int | None
    limits: tuple[Limit, ...]
    performances: list[Performance]
    parts: dict[int, tuple[int, int, dict[str, Figure]]]
    tally: Tally | None = None


@dataclass(frozen=True)
class SegmentSums:
    """The counts of each period, for each value. `others` has those of the values that there was no room for."""

    values: list[tuple[str | None, dict[int, Counts]]]
    others: dict[int, Counts]


class Segments:
    """Counts a log's rows by period and by their value in `column`. `estimator` was fitted on the whole reference."""

    def __init__(self, column: str, reference: Predictions, estimator: Estimator, costs: Any) -> None:
        reference = reference[reference.labelled]
        self.column, self._estimator, self._costs = column, estimator, costs
        self._by_class = column == PREDICTED and reference.task.kind == "classification"
        self._reference = bare(reference, np.arange(len(reference)), estimator.features)
        self._in_reference: dict[str | None, Ints] = {}
        if column == PREDICTED or column in pl.DataFrame(reference.features).columns:
            self._in_reference = dict(groups(self.values_of(reference)))
        else:
            warn(f"the reference has no column {column!r}, so each segment is compared with the whole reference")
        largest = sorted(self._in_reference, key=lambda value: -len(self._in_reference[value]))[:_MOST_VALUES]
        self._fitted = {value: self._fitted_on(self._in_reference[value])[0] for value in largest}
        self.clear()

    def clear(self) -> None:
        self._tallies: dict[str | None, Tally] = {}
        self._pool = Tally(self._estimator)

    def values_of(self, rows: Predictions) -> pl.Series:
        if self.column != PREDICTED:
            return as_text(column_of(rows, self.column, "by"))
        return _fifths(rows, self._reference) if rows.task.kind == "regression" else predicted(rows)

    def add(self, rows: Predictions, values: pl.Series, period: Ints) -> None:
        """Count more rows, each towards the period of this number."""
        values = values.alias("value")
        for value in values.value_counts().sort("count", "value", descending=[True, False])["value"].head(_MOST_VALUES):
            self._tally_of(value)
        tallies = [*self._tallies.values(), self._pool]
        known = pl.Series(list(self._tallies), dtype=pl.String)
        for at, positions in groups(values.replace_strict(known, range(len(known)), default=len(known))):
            tallies[at].add(rows[positions], period[positions])

    @property
    def sums(self) -> SegmentSums:
        return SegmentSums([(value, tally.counts) for value, tally in self._tallies.items()], self._pool.counts)

    def include(self, more: SegmentSums, numbers: Ints) -> None:
        """Add the sums of other rows. `numbers` has what each of their periods is called here."""
        for value, counts in more.values:
            self._tally_of(value).include(counts, numbers)
        self._pool.include(more.others, numbers)

    def _tally_of(self, value: str | None) -> Tally:
        if value not in self._tallies and len(self._tallies) < _MOST_VALUES:
            self._tallies[value] = Tally(self._fitted.get(value, self._estimator))
        return self._tallies.get(value, self._pool)

    def finish(self, rule: HarmRule, order: list[int]) -> Iterator[Followed]:
        """The largest segment first, and the pool of rare values last. `order` has the periods' numbers."""
        if self._by_class:  # the share that is right, which is the class's precision, is all that there is
            rule = HarmRule(margin=rule.margin_of_a_share)
        metric = rule.metric_for(self._estimator.task.name).name

        def followed(value: str | None, tally: Tally, baseline: Estimator, rows: int | None) -> Followed:
            # A period too small to judge, with no label to lend the others, is not worth its figures.
            worthwhile = {n for n, each in tally.counts.items() if each.rows >= FEWEST_ROWS or each.labelled_rows}
            assessed, blank = tally.assess([number for number in order if number in worthwhile]), baseline.no_rows
            performances, pooled = [assessed.get(number, blank) for number in order], tally is self._pool
            found = ((at, tally.counts[number]) for at, number in enumerate(order) if number in tally.counts)
            parts = {at: (counts.rows, counts.labelled_rows, performances[at].metrics) for at, counts in found}
            usual, limits = baseline.reference.metrics[metric], rule.limits(baseline, strict=False)
            own = None if rows is None or pooled else tally
            return Followed(self.column, value, pooled, metric, usual, rows, limits, performances, parts, own)

        sizes = {value: [each.rows for each in tally.counts.values()] for value, tally in self._tallies.items()}
        rest = np.ones(len(self._reference), dtype=bool)
        for value in sorted(sizes, key=lambda value: (-sum(sizes[value]), value or "")):
            tally, own = self._tallies[value], self._in_reference.get(value, _NONE)
            if tally.estimator is self._estimator and max(sizes[value]) < FEWEST_ROWS:
                self._pool.include(tally.counts)
            else:
                rest[own] = False
                yield followed(value, tally, tally.estimator, None if tally.estimator is self._estimator else len(own))
        if self._pool.counts:
            yield followed(_POOLED, self._pool, *self._fitted_on(_NONE if rest.all() else np.flatnonzero(rest)))

    def _fitted_on(self, own: Ints) -> tuple[Estimator, int | None]:
        """Classes differ too much for the whole reference to stand in for one, however few its own rows."""
        if len(own) < (1 if self._by_class else _OWN_REFERENCE):
            return self._estimator, None
        return Estimator.fit(self._reference[own], methods=False, costs=self._costs), len(own)


def predicted(rows: Predictions) -> pl.Series:
    """Each row's class, or the likeliest of the tags that it is given."""
    if rows.task.kind == "classification":
        return pl.Series(rows.classes).gather(rows.predicted_index)
    given = rows.predicted_values
    return pl.Series(["(none)", *rows.classes]).gather(((rows.probs + given).argmax(axis=1) + 1) * given.any(axis=1))


def _fifths(rows: Predictions, reference: Predictions) -> pl.Series:
    """The range of each of a regressor's predictions, among five that share the reference's about evenly."""
    fifths = np.quantile(reference.predicted_values, [0.2, 0.4, 0.6, 0.8])
    edges = sorted({float(f"{edge:.3g}") for edge in fifths})
    names = [f"under {edges[0]:g}", *(f"{low:g} to {high:g}" for low, high in pairwise(edges)), f"{edges[-1]:g} up"]
    return pl.Series(names).gather(np.searchsorted(edges, rows.predicted_values, side="right"))


def by_label(whole: Tally, periods: Sequence[Performance], rule: HarmRule, order: list[int]) -> Iterator[Followed]:
    """Each class or tag, by its recall. That is from the whole period's figures, which allow for labels' chances."""
    reference, classes, blank = whole.estimator.reference, whole.estimator.task.classes, whole.estimator.no_rows
    performances = [period if period.labelled_rows else blank for period in periods]
    margin = rule.margin_of_a_share
    labels = {
        at: whole.estimator.labels_by_class(whole.counts[number]).tolist()
        for at, number in enumerate(order)
        if periods[at].labelled_rows
    }
    names = ("recall", "accuracy") if "accuracy" in blank.metrics else ("recall",)
    if not labels:
        warn("the log has no labels, so there are no segments by label; give labels, or go by predicted")
    for k, (name, usual, rows) in enumerate(zip(classes, reference.class_recall, reference.class_rows, strict=True)):
        floor = usual - (min(MARGIN, usual / 2) if margin is None else margin)
        limit = Limit(kind="margin", metric="recall", usual=usual, floor=floor, rows=rows, of_class=name, position=k)
        recalls = {at: dict.fromkeys(names, periods[at].recall_of(k)) for at in labels}
        parts = {at: (counts[k], counts[k], blank.metrics | recalls[at]) for at, counts in labels.items()}
        if rows and any(counts[k] for counts in labels.values()):
            then = reference.recall_of(k)
            yield Followed(LABEL, name, False, limit.metric, then, round(rows), (limit,), performances, parts)


def judged_together(
    followed: Sequence[Followed], slots: Sequence[Slot]
) -> tuple[defaultdict[int, list[Segment]], list[Episode]]:
    """The segments of each period, by position, and their episodes. States allow for how many were looked at."""
    found, episodes = defaultdict(list), []
    for each in followed:
        performances, segments = each.performances, {}
        used = [at for at, performance in enumerate(performances) if performance.rows]
        judged = dict(
            zip(used, judge([performances[at] for at in used], each.limits, beside=len(followed)), strict=True)
        )
        for at, (rows, labelled_rows, metrics) in each.parts.items():
            segments[at] = segment = Segment(
                column=each.column,
                value=each.value,
                pooled=each.pooled,
                rows=rows,
                labelled_rows=labelled_rows,
                judgement=judged.get(at) or _too_few(rows, each.limits),
                metrics=metrics,
                metric=each.metric,
                reference=each.reference,
                reference_rows=each.reference_rows,
            )
            found[at].append(segment)
        if each.limits:
            runs = episodes_in(segments, performances, each.limits[0], slots, each.tally, segment.name)
            episodes += [run for run in runs if _stands(run, len(slots))]
    return found, episodes


def _stands(run: Episode, periods: int) -> bool:
    """Among many segments some are at risk by chance in one period, and a few rows may be hurt by their neighbours'."""
    return run.rows >= FEWEST_ROWS and (run.state == "hurt" or len(run.harmed) >= min(2, periods))


def _too_few(rows: int, limits: Sequence[Limit]) -> Judgement:
    limit, figure = next(iter(limits), None), Figure.of(None, "outputs")
    return Judgement(state="unknown", limit=limit, figure=figure, rows=rows, labelled_rows=0, doubt="few_rows")
