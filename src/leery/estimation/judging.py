"""From the performance of some periods to the state of each.

Each limit is tried on each period. A period is thin if it has too few rows, or too few labels, to tell the limit's
floor from the reference's value, and then it is also tried together with as many neighbours as that takes. A fall is
`at_risk` if chance would seldom give it on that many rows. It is `hurt` if its whole range is past the floor, and
labels show it, allowing for every limit, period and segment that was looked at.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from leery.estimation.performance import Performance
from leery.estimation.states import FEWEST_ROWS, Judgement, Limit, State
from leery.metrics import METRICS, Basis, Figure, Span
from leery.stats.arrays import Floats
from leery.stats.intervals import Z90

_AT_RISK, _HURT = 0.1, 0.05  # how often chance may give as much: in one period, and in any of them
# An estimate of the main metric is drawn towards the reference, so a share of the margin puts a period at risk. Outputs
# see less of a fall than labels do. Each share keeps under one in ten of the development streams' fine periods at
# risk; `benchmarks/fitting/estimate.py` prints what others would give.
_SHOWN = {"outputs": 0.5, "both": 0.75, "labels": 1.0}
_ROUNDING = 1e-12


def judge(
    periods: Sequence[Performance],
    limits: Sequence[Limit],
    *,
    changed: Sequence[bool] | None = None,
    beside: int = 1,
) -> list[Judgement]:
    """The state of each period. Enough labels always overrule the outputs, in both directions.

    Args:
        periods: in order of time.
        limits: from `HarmRule.limits`.
        changed: whether anything has moved in each period. By default, whether its outputs have.
        beside: how many such series of periods are being looked at, such as one for each segment.
    """
    changed = [period.moved for period in periods] if changed is None else changed
    if not limits or not periods:
        return [_unjudged(period, None) for period in periods]
    main, *classes = limits
    # The main limit takes half of the chance that is allowed, and the classes share the other half.
    tried = [_Series(periods, main, beside * (2 if classes else 1))]
    tried += [_Series(periods, limit, beside * 2 * len(classes)) for limit in _lowered(classes, periods)]
    found = [[series.finding(at) for series in tried] for at in range(len(periods))]

    shown = [min(each.by_labels for each in findings) for findings in found]
    if len(shown) > 1 and min(shown) <= _HURT:
        from scipy.stats import false_discovery_control  # slow to load, and most periods are not hurt

        shown = false_discovery_control(shown).tolist()
    return [_verdict(*each) for each in zip(found, shown, changed, strict=True)]


class _Finding(NamedTuple):
    """What one limit makes of a period, short of `hurt`. `by_labels` is the p-value of that, or 1."""

    judgement: Judgement
    by_labels: float = 1.0
    if_hurt: Judgement | None = None


def _verdict(findings: Sequence[_Finding], p_value: float, changed: bool) -> Judgement:
    if p_value <= _HURT:
        strongest = min(each.by_labels for each in findings)
        return next(each.if_hurt for each in findings if each.if_hurt and each.by_labels <= max(strongest, _HURT))
    judgement = next((each.judgement for each in findings if each.judgement.harmed), findings[0].judgement)
    return replace(judgement, state="changed") if changed and judgement.state == "steady" else judgement


class _Stretch(NamedTuple):
    """Some periods on end, with values turned so that higher is better.

    Attributes:
        span: the best figure, on so many effective `rows`.
        own: what their labels alone give, which are worth so many random `labels`.
    """

    periods: range
    span: Span
    rows: float
    own: float
    labels: float


class _Series:
    """One limit, tried on each period. Its p-values are multiplied by the number of `looks`."""

    def __init__(self, periods: Sequence[Performance], limit: Limit, looks: int) -> None:
        self.periods, self.limit, self.looks = periods, limit, looks
        self.turned = not METRICS[limit.metric].higher_is_better
        self.usual, self.floor = (1 - value if self.turned else value for value in (limit.usual, limit.floor))
        self.margin = self.usual - self.floor
        # With so many rows, the floor lies at the end of the range about the reference's value.
        needed = Z90**2 * self.usual * (1 - self.usual) / max(self.margin, _ROUNDING) ** 2
        self.needed = max(FEWEST_ROWS, needed)
        self.sums: Floats = np.vstack([np.zeros(6), np.cumsum([self._sums(period) for period in periods], axis=0)])

    def finding(self, at: int) -> _Finding:
        period, alone = self.periods[at], self._stretch(at, at + 1)
        if not period.rows:
            return _Finding(_unjudged(period, self.limit))
        wider = self._widened(at, 0, self.needed)
        judged = alone
        state, doubt = self._state(alone)
        if doubt and wider.periods != alone.periods:
            judged = self._widened(at, 0, FEWEST_ROWS) if doubt != "chance" else wider
            if self._state(judged)[1]:
                judged = wider
            pooled, doubt = self._state(judged)
            if pooled == "steady" and self._p_value(alone.span.value, alone.rows) <= _HURT:
                judged, doubt = alone, "chance"  # its neighbours do not clear a period that stands out from them
            else:
                state = pooled
        judgement = self._judgement(at, judged, state, doubt)
        least = alone.span.value if alone.rows >= FEWEST_ROWS else alone.span.with_sampling(alone.rows).low
        if not period.labelled_rows or not self._past(least):  # its neighbours cannot convict it
            return _Finding(judgement)

        tests = list(dict.fromkeys([alone, self._widened(at, 4, self.needed)]))
        p_value, stretch = min(((self._by_labels(each, alone), each) for each in tests), key=lambda test: test[0])
        enough = alone.rows >= FEWEST_ROWS and self._past(alone.span.high)
        if_hurt = self._judgement(at, alone if enough else stretch, "hurt", None)
        return _Finding(judgement, min(1.0, p_value * len(tests)), if_hurt)

    def _state(self, stretch: _Stretch) -> tuple[State, Any]:
        """Short of `hurt`. It is `unknown` where there is a doubt."""
        if not stretch.rows:
            return "unknown", "undefined"
        basis, (low, value, _) = self._basis(stretch), stretch.span
        shown = 1.0 if self.limit.kind == "class" else _SHOWN[basis]
        if self._past(low) and self.usual - value > shown * self.margin:
            if basis != "labels" and stretch.rows >= FEWEST_ROWS and self._p_value(value, stretch.rows) <= _AT_RISK:
                return "at_risk", None
            if self._past(value):
                return "unknown", "chance" if stretch.rows >= FEWEST_ROWS else "few_rows"
        return ("steady", None) if stretch.rows >= FEWEST_ROWS else ("unknown", "few_rows")

    def _by_labels(self, stretch: _Stretch, alone: _Stretch) -> float:
        """The p-value of the fall that the labels show, if they or the period's own figure put it past the floor."""
        high = Span(stretch.own, stretch.own, stretch.own).with_sampling(stretch.labels).high
        if self._basis(stretch) == "labels":
            high = stretch.own
        past = self._past(high) or (alone.rows and self._past(alone.span.high))
        return self._p_value(stretch.own, stretch.labels) if past else 1.0

    def _past(self, value: float) -> bool:
        return value < self.floor - _ROUNDING

    def _p_value(self, value: float, rows: float) -> float:
        return min(1.0, self.looks * fell_by_chance(value, rows, self.usual, self.limit.rows))

    def _sums(self, period: Performance) -> list[float]:
        now, rows, own = period.reading(self.limit)
        if (span := self._span(now)) is None:
            return [0.0] * 6
        alone = self._span(own)
        labels = 0.0 if alone is None else min(rows, _worth(alone))
        return [rows, *(rows * end for end in span), labels, labels * (alone.value if alone else 0)]

    def _span(self, figure: Figure | None) -> Span | None:
        span = figure.span if figure else None
        return Span(1 - span.high, 1 - span.value, 1 - span.low) if span and self.turned else span

    def _stretch(self, first: int, stop: int) -> _Stretch:
        rows, *ends, labels, right = (self.sums[stop] - self.sums[first]).tolist()
        span = Span(*(end / rows if rows else 0.0 for end in ends))
        return _Stretch(range(first, stop), span, rows, right / labels if labels else 0.0, labels)

    def _widened(self, at: int, column: int, needed: float) -> _Stretch:
        """The shortest stretch about a period in which this column of the sums reaches what is needed, or else all."""
        reach, totals = np.arange(len(self.periods)), self.sums[:, column]
        first, stop = np.maximum(at - reach, 0), np.minimum(at + reach + 1, len(reach))
        enough = min(int(np.searchsorted(totals[stop] - totals[first], needed - 1e-6)), len(reach) - 1)
        return self._stretch(int(first[enough]), int(stop[enough]))

    def _basis(self, stretch: _Stretch) -> Basis:
        rows, labelled = self._rows(stretch)
        if rows == labelled:
            return "labels"
        figures = (self.periods[at].reading(self.limit)[0] for at in stretch.periods)
        return "both" if labelled or any(figure.basis != "outputs" for figure in figures) else "outputs"

    def _rows(self, stretch: _Stretch) -> tuple[int, int]:
        periods = self.periods[stretch.periods.start : stretch.periods.stop]
        return sum(each.rows for each in periods), sum(each.labelled_rows for each in periods)

    def _judgement(self, at: int, stretch: _Stretch, state: State, doubt: Any) -> Judgement:
        figure = self.periods[at].reading(self.limit)[0]
        if len(stretch.periods) > 1:
            mean = Figure.of(stretch.span if stretch.rows else None, self._basis(stretch))
            figure = Figure.of(self._span(mean), mean.basis)
        rows, labelled = self._rows(stretch)
        before, after = at - stretch.periods.start, stretch.periods.stop - at - 1
        return Judgement(
            state=state,
            limit=self.limit,
            figure=figure,
            rows=rows,
            labelled_rows=labelled,
            before=before,
            after=after,
            doubt=doubt,
        )


def _lowered(classes: Sequence[Limit], periods: Sequence[Performance]) -> Iterator[Limit]:
    """The limits of those classes whose recall is past the floor in some period. With many classes, few are."""
    known = [period for period in periods if period.class_rows]
    if classes and known:
        recall = np.where([period.class_rows for period in known], [period.class_recall for period in known], 1)
        least = recall.min(axis=0)
        yield from (limit for limit in classes if least[limit.position] < limit.floor)


def _unjudged(period: Performance, limit: Limit | None) -> Judgement:
    return Judgement(
        state="unknown",
        limit=limit,
        figure=Figure.of(None, "outputs"),
        rows=period.rows,
        labelled_rows=period.labelled_rows,
        doubt="undefined" if period.rows else "few_rows",
    )


def _worth(span: Span) -> float:
    """The number of rows at which Wilson's 90% interval for this share has this upper end."""
    if span.high > span.value:
        return Z90**2 * span.high * (1 - span.high) / (span.high - span.value) ** 2
    return Z90**2 * span.low * (1 - span.low) / (span.value - span.low) ** 2 if span.low < span.value else math.inf


def fell_by_chance(share: float, rows: float, usual: float, usual_rows: float) -> float:
    """The one-sided p-value of a fall between two shares, close to Fisher's, for rows that need not be whole.

    It is the likelihood-ratio test, with Yates's half a row moved from one sample to the other.

    >>> round(fell_by_chance(0.6, 50, 0.8, 1000), 3)
    0.001
    """
    if rows <= 0 or usual_rows <= 0:
        return 1.0
    now, then = share + 0.5 / rows, usual - 0.5 / usual_rows
    if now >= then:
        return 1.0
    both = (now * rows + then * usual_rows) / (rows + usual_rows)
    gain = rows * _divergence(now, both) + usual_rows * _divergence(then, both)
    return math.erfc(math.sqrt(max(gain, 0.0))) / 2


def _divergence(share: float, other: float) -> float:
    return share * math.log(share / other) + (1 - share) * math.log((1 - share) / (1 - other))
