"""Among many segments some fall by chance, so their states must allow for how many were looked at.

Each fall is set against the segment's rows in the reference, whose figure is uncertain too, by Fisher's exact test.
Benjamini and Hochberg's procedure (1995) then says which of a period's falls stand. A fall is `at_risk` if it would
stand had it been measured on all of the segment's rows, and `hurt` if it stands on the labels that there are.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

from leery.estimation import FEWEST_ROWS
from leery.metrics import Figure
from leery.stats.intervals import Z90
from leery.trending.records import Segment

_FALSE_DISCOVERIES = 0.05  # what the rule for harm allows a single period


class Tested(NamedTuple):
    """A segment, with the one-sided p-values of its fall. They are 1 where its state claims nothing."""

    segment: Segment
    on_rows: float = 1.0
    on_labels: float = 1.0

    @classmethod
    def of(cls, segment: Segment, now: Figure, effective_rows: float) -> Self:
        """`now` is the segment's figure in the metric that is judged."""
        usual = segment.reference
        if not segment.harmed or now.value is None or now.high is None or usual.value is None or usual.low is None:
            return cls(segment)
        before = usual.value, _worth(usual.value, usual.low)
        on_rows = _fisher(now.value, effective_rows, *before)
        if segment.state != "hurt":
            return cls(segment, on_rows)
        labels = effective_rows if now.high == now.value else min(effective_rows, _worth(now.value, now.high))
        return cls(segment, on_rows, _fisher(now.value, labels, *before))


def allowing_for_chance(found: Sequence[Tested]) -> tuple[Segment, ...]:
    """One period's segments, each with the gravest state that stands."""
    looked_at = sum(each.segment.rows >= FEWEST_ROWS for each in found)
    at_risk = _limit([each.on_rows for each in found], looked_at)
    hurt = _limit([each.on_labels for each in found], looked_at)
    among = f"among {looked_at:,} segments" if looked_at > 1 else "on so few rows"
    doubt = f"There are signs of a fall, but {among} one as large may well be chance."

    def standing(segment: Segment, on_rows: float, on_labels: float) -> Segment:
        if segment.harmed and on_rows > at_risk:
            return replace(segment, state="unknown", reason=f"{doubt} Longer periods would settle it.")
        if segment.state == "hurt" and on_labels > hurt and segment.labelled_rows < segment.rows:
            return replace(segment, state="at_risk", reason=f"{doubt} Label more rows to settle it.")
        return segment

    return tuple(standing(*each) for each in found)


def _limit(p_values: list[float], tests: int) -> float:
    """The largest p-value that stands."""
    ranked = enumerate(sorted(p_values), start=1)
    return max((p for rank, p in ranked if p * tests <= rank * _FALSE_DISCOVERIES and p < 1), default=0.0)


def _fisher(share: float, rows: float, usual: float, usual_rows: float) -> float:
    from scipy.stats import hypergeom  # slow to load, and most trends have no harmed segment

    ours, theirs = max(1, round(rows)), max(1, round(usual_rows))
    right = round(share * ours)
    return float(hypergeom.cdf(right, ours + theirs, right + round(usual * theirs), ours))


def _worth(share: float, end: float) -> float:
    """The number of rows at which Wilson's 90% interval for this share has this end."""
    return Z90**2 * end * (1 - end) / (end - share) ** 2
