"""From the performance of some periods to the state of each.

Each limit is tried on each period. A period is thin if it has too few rows, or too few labels, to tell the limit's
floor from the reference's value, and then it is also tried together with as many neighbours as that takes. A fall is
`at_risk` if chance would seldom give it on that many rows. It is `hurt` if its whole range is past the floor, and
labels show it, allowing for every limit, period and segment that was looked at.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from leery.estimation.performance import Performance
from leery.estimation.series import Series, Stretch
from leery.estimation.states import FEWEST_ROWS, Doubt, Judgement, Limit, State
from leery.metrics import SHARE, Figure, Scale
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
    runs = [list(run) for _, run in groupby(range(len(periods)), lambda at: periods[at].mislabelled)]
    if runs[1:]:
        parts = (slice(run[0], run[-1] + 1) for run in runs)
        return [each for at in parts for each in judge(periods[at], limits, changed=changed[at], beside=beside)]
    main, *classes = limits
    # The main limit takes half of the chance that is allowed, and the classes share the other half.
    tried = [_Trial(periods, main, beside * (2 if classes else 1))]
    tried += [_Trial(periods, limit, beside * 2 * len(classes)) for limit in _lowered(classes, periods)]
    found = [
        [trial.finding(at) for trial in tried if trial is tried[0] or trial.concerns(at)] for at in range(len(periods))
    ]

    shown = _discoveries([min(each.by_labels for each in findings) for findings in found])
    return list(_lasting([_verdict(*each) for each in zip(found, shown, changed, strict=True)], periods))


def _lasting(judgements: Sequence[Judgement], periods: Sequence[Performance]) -> Iterator[Judgement]:
    """Outputs cannot show the end of harm that they did not show. So it stays `at_risk` until enough labels come."""
    unseen, labels = False, 0
    for judgement, period in zip(judgements, periods, strict=True):
        labels += period.labelled_rows
        if judgement.state == "hurt" and (limit := judgement.limit):
            foreseen = period.from_outputs[limit.metric].value if limit.position is None else None
            unseen, labels = foreseen is None or limit.fall(foreseen) <= limit.margin, 0
        elif unseen and labels < FEWEST_ROWS and period.rows and not judgement.harmed:
            judgement = replace(judgement, state="at_risk", doubt="after_harm")
        yield judgement


def _discoveries(p_values: list[float]) -> list[bool]:
    """Which of them stand, by Benjamini and Hochberg's procedure."""
    last = max((p for rank, p in enumerate(sorted(p_values), 1) if p * len(p_values) / rank <= _HURT), default=-1.0)
    return [p <= last for p in p_values]


class _Finding(NamedTuple):
    """A limit's judgement of a period, and whether that shows a fall which chance would seldom give.

    `by_labels` is the p-value of the harm that labels show, and `if_shown` is the judgement if that stands.
    """

    judgement: Judgement
    suspect: bool = False
    by_labels: float = 1.0
    if_shown: Judgement | None = None


def _verdict(findings: Sequence[_Finding], shown: bool, changed: bool) -> Judgement:
    if shown:
        return next(each.if_shown for each in findings if each.if_shown and each.by_labels <= _HURT)
    doubted = sorted((each.judgement for each in findings if each.suspect), key=lambda each: not each.harmed)
    judgement = doubted[0] if doubted else findings[0].judgement
    return replace(judgement, state="changed") if changed and judgement.state == "steady" else judgement


class _Trial(Series):
    """One limit, tried on each period. Its p-values are multiplied by the number of `looks`."""

    def __init__(self, periods: Sequence[Performance], limit: Limit, looks: int) -> None:
        super().__init__(periods, limit)
        self._looks, self._margin = looks, self.usual - self.floor
        self._main = limit.kind != "class"
        self._any_labels = any(period.labelled_rows for period in periods)
        self._rounding = _ROUNDING * (abs(self.usual) + self._margin or 1)
        # With so many rows, the floor lies at the end of the range about the reference's value.
        self._needed = max(FEWEST_ROWS, self.scale.rows(self.usual, (max(self._margin, self._rounding) / Z90) ** 2))

    def concerns(self, at: int) -> bool:
        """A class's limit has nothing to say of a period in which that class is plainly above it."""
        alone = self.stretch(at, at + 1)
        return self._past(alone.span.with_sampling(alone.rows, self.scale).low)

    def finding(self, at: int) -> _Finding:
        period, alone = self.periods[at], self.stretch(at, at + 1)
        if not period.rows or (self._metric.needs_labels and not alone.rows):
            return _Finding(_unjudged(period, self.limit))
        judgement = self._short_of_hurt(alone)
        stands_out = self._past(alone.span.value) and self._p_value(alone.span.value, alone.rows) <= _AT_RISK
        suspect = judgement.harmed or (judgement.state == "unknown" and stands_out)
        if not self._any_labels:
            return _Finding(judgement, suspect)
        stretches = dict.fromkeys(filter(None, [alone, self.about(at, self._needed, "labels"), self.unflagged(at)]))
        tests = {stretch: self._by_labels(stretch, alone) for stretch in stretches}
        best = min(tests, key=tests.__getitem__)
        if tests[best] == 1:
            return _Finding(judgement, suspect)
        shown = alone if alone.rows >= FEWEST_ROWS and self._past(alone.span.high) else best
        if_shown = self._judgement(at, self.by_labels(shown), "hurt" if period.labelled_rows else "at_risk")
        return _Finding(judgement, suspect, min(1.0, tests[best] * len(tests)), if_shown)

    def _short_of_hurt(self, alone: Stretch) -> Judgement:
        """On the period alone or, while that leaves a doubt, on more of its neighbours."""
        at = alone.first
        for stretch in (alone, self.about(at, self._needed, "rows")):
            state, doubt = self._state(stretch)
            if not doubt:
                break
        if stretch != alone and state == "steady" and self._p_value(alone.span.value, alone.rows) <= _HURT:
            return self._judgement(at, alone, "unknown", "chance")  # neighbours do not clear one that stands out
        if stretch != alone and state == "at_risk" and not self._shares_in(stretch, alone):
            return self._judgement(at, stretch, "unknown", "chance")
        return self._judgement(at, stretch, state, doubt)

    def _state(self, stretch: Stretch) -> tuple[State, Doubt | None]:
        if stretch.rows < FEWEST_ROWS:
            return "unknown", "few_rows" if stretch.rows else "undefined"
        basis, (low, value, _) = self.basis(stretch), stretch.span
        if self._past(low) and self.usual - value > self._margin * (_SHOWN[basis] if self._main else 1):
            if basis != "labels" and self._p_value(value, stretch.rows) <= _AT_RISK:
                return "at_risk", None
            if self._past(value):
                return "unknown", "chance"
        gaps = self.periods[stretch.first].gaps if stretch.stop - stretch.first == 1 else None
        return ("at_risk" if gaps and gaps.contradicted and self._past(low) and self._main else "steady"), None

    def _by_labels(self, stretch: Stretch, alone: Stretch) -> float:
        """The p-value of the fall that a stretch's labels show, if their range or the period's is past the floor."""
        past = (alone.labels >= FEWEST_ROWS and self._past(alone.span.high)) or self._past(self.own_span(stretch).high)
        return self._p_value(stretch.own, stretch.labels) if past and self._shares_in(stretch, alone) else 1.0

    def _shares_in(self, stretch: Stretch, alone: Stretch) -> bool:
        """Whether a stretch's fall is the period's too: by its own figure or, if that is thin, by each side's."""
        # With few labels its figure rests on the same neighbours, so more is asked of it.
        few = 0 < alone.labels < FEWEST_ROWS and alone.span.low < alone.span.high
        if alone.rows >= FEWEST_ROWS and alone.span.high < (self.floor - self._margin if few else self.usual):
            return self._past(alone.span.value) and (not alone.labels or alone.own < self.usual)
        sides = self.stretch(stretch.first, alone.stop), self.stretch(alone.first, stretch.stop)
        thin = alone.rows < FEWEST_ROWS or not self._main
        could_be = thin and self._past(alone.span.with_sampling(alone.rows, self.scale).low)
        nearest = alone if stretch == alone else self.about(alone.first, FEWEST_ROWS, "rows")
        return could_be and all(self._past(each.span.value) for each in (*sides, nearest) if each != alone)

    def _past(self, value: float) -> bool:
        return value < self.floor - self._rounding

    def _p_value(self, value: float, rows: float) -> float:
        return min(1.0, self._looks * fell_by_chance(value, rows, self.usual, self.limit.rows, self.scale))

    def _judgement(self, at: int, stretch: Stretch, state: State, doubt: Doubt | None = None) -> Judgement:
        rows, labelled = self.counts(stretch)
        return Judgement(
            state=state,
            limit=self.limit,
            figure=self.figure(stretch),
            rows=rows,
            labelled_rows=labelled,
            before=at - stretch.first,
            after=stretch.stop - at - 1,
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


def fell_by_chance(value: float, rows: float, usual: float, usual_rows: float, scale: Scale = SHARE) -> float:
    """The one-sided p-value of a fall, for rows that need not be whole. Between shares it is close to Fisher's.

    It is the likelihood-ratio test, with Yates's half a row moved from one sample to the other.

    >>> round(fell_by_chance(0.6, 50, 0.8, 1000), 3)
    0.001
    """
    if rows <= 0 or usual_rows <= 0:
        return 1.0
    now, then = value + scale.step / 2 / rows, usual - scale.step / 2 / usual_rows
    if now >= then:
        return 1.0
    both = (now * rows + then * usual_rows) / (rows + usual_rows)
    gain = rows * scale.divergence(now, both) + usual_rows * scale.divergence(then, both)
    return math.erfc(math.sqrt(max(gain, 0.0))) / 2
