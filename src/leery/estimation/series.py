"""`Series`: one limit's figure in each of some periods, and in any stretch of them taken together."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from leery.estimation.performance import Performance
from leery.estimation.states import Limit
from leery.metrics import METRICS, Basis, Figure, Span
from leery.stats.arrays import Bools
from leery.stats.intervals import Z90, wilson


class Stretch(NamedTuple):
    """The periods from `first` up to `stop`, with values times the `sign` that makes higher better.

    Attributes:
        span: the best figure, on so many effective `rows`.
        own: what their labels alone give, which are worth so many random `labels`.
    """

    first: int
    stop: int
    span: Span
    rows: float
    own: float
    labels: float
    sign: int


class Series:
    """`usual`, `floor` and `scale` are the limit's, turned so that higher is better."""

    def __init__(self, periods: Sequence[Performance], limit: Limit) -> None:
        self.periods, self.limit = periods, limit
        self._metric, self._unturned = METRICS[limit.metric], limit.scale
        self.usual, self.floor = (self._metric.sign(value) * value for value in (limit.usual, limit.floor))
        self.scale = limit.scale.times(self._metric.sign(limit.usual))
        self._before = np.vstack([np.zeros(6), np.cumsum([self._sums(period) for period in periods], axis=0)])

    def stretch(self, first: int, stop: int) -> Stretch:
        rows, labels, right, *ends = (self._before[stop] - self._before[first]).tolist()
        span = Span(*(end / rows if rows else 0.0 for end in ends))
        sign = self._metric.sign(span.value)
        return Stretch(first, stop, span.times(sign), rows, sign * right / labels if labels else 0.0, labels, sign)

    def about(self, at: int, needed: float, of: Literal["rows", "labels"]) -> Stretch:
        """The shortest stretch about a period that has so many rows or labels, or else all the periods."""
        reach, totals = np.arange(len(self.periods)), self._before[:, int(of == "labels")]
        first, stop = np.maximum(at - reach, 0), np.minimum(at + reach + 1, len(reach))
        enough = min(int(np.searchsorted(totals[stop] - totals[first], needed - 1e-6)), len(reach) - 1)
        return self.stretch(int(first[enough]), int(stop[enough]))

    def unflagged(self, at: int) -> Stretch | None:
        """The run of periods about this one in which the limit's class is never predicted, if there is such a run.

        Its recall is then 0 on all its rows, with labels or without, and the labels say how many those are at least.
        """
        if not self._unflagged[at]:
            return None
        others = np.flatnonzero(~self._unflagged)
        run = self.stretch(others[others < at].max(initial=-1) + 1, others[others > at].min(initial=len(self.periods)))
        rows, labelled = self.counts(run)
        least = rows * wilson(min(run.labels / labelled, 1), labelled)[0] if labelled else 0.0
        return run._replace(first=int(run.first), stop=int(run.stop), labels=max(run.labels, least))

    @cached_property
    def _unflagged(self) -> Bools:
        if self.limit.position is not None:
            return np.array([self.limit.position in each.unpredicted or not each.rows for each in self.periods])
        worst = self.scale.least if self._metric.higher_is_better else np.nan
        return np.array([each.metrics[self.limit.metric].high == worst for each in self.periods])

    def own_span(self, stretch: Stretch) -> Span:
        """What a stretch's labels alone give."""
        own = Span(stretch.own, stretch.own, stretch.own)
        return own if self.basis(stretch) == "labels" else own.with_sampling(stretch.labels, self.scale)

    def by_labels(self, stretch: Stretch) -> Stretch:
        """With that as its best figure, since the mean of several periods' ranges is no narrower than each."""
        return stretch if stretch.span.low == stretch.span.high else stretch._replace(span=self.own_span(stretch))

    def counts(self, stretch: Stretch) -> tuple[int, int]:
        """Its rows, and those of them that have labels."""
        periods = self.periods[stretch.first : stretch.stop]
        return sum(each.rows for each in periods), sum(each.labelled_rows for each in periods)

    def basis(self, stretch: Stretch) -> Basis:
        bases = {each.reading(self.limit)[0].basis for each in self.periods[stretch.first : stretch.stop] if each.rows}
        return bases.pop() if len(bases) == 1 else "both"

    def figure(self, stretch: Stretch) -> Figure:
        """As the metric has it, and not turned."""
        if stretch.stop - stretch.first == 1:
            return self.periods[stretch.first].reading(self.limit)[0]
        return Figure.of(
            stretch.span.times(stretch.sign) if stretch.rows else None, self.basis(stretch), self._unturned
        )

    def _sums(self, period: Performance) -> list[float]:
        now, rows, own = period.reading(self.limit)
        if now.span is None:
            return [0.0] * 6
        alone = own.span if own else None
        labels = min(rows, self._worth(alone)) if alone else 0.0
        if alone and period.gaps and period.gaps.stretch and self.limit.kind != "class":
            # Its range is wide for want of a stretch, and not of labels. So they count in full, at its hopeful end.
            hopeful = min(alone, key=lambda end: self._metric.fall(0, end))
            labels, alone = rows * period.labelled_rows / period.rows, Span(hopeful, hopeful, hopeful)
        elif alone and alone.low == alone.high and self.limit.kind != "class":  # it would outweigh the other periods
            labels = rows * period.labelled_rows / period.rows
        shown = alone.value - period.inflation.get(self.limit.metric, 0) if alone else 0.0
        return [rows, labels, labels * shown, *(rows * end for end in now.span)]

    def _worth(self, span: Span) -> float:
        """The number of rows at which the scale's interval has this better end, or else this worse one."""
        low, value, high = span.times(self._metric.sign(span.value))
        end = high if high > value else low
        return self.scale.rows(end, ((end - value) / Z90) ** 2)
