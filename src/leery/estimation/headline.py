"""From `Evidence` to a figure and its range: one answer for home, one for abroad, and a soft blend."""

import math
from typing import NamedTuple

import numpy as np

from leery.estimation.evidence import Evidence
from leery.stats.intervals import wilson


class Span(NamedTuple):
    """A figure between the ends of its 90% range."""

    low: float
    best: float
    high: float

    def toward(self, other: "Span", weight: float) -> "Span":
        return Span(*(mine + weight * (theirs - mine) for mine, theirs in zip(self, other, strict=True)))

    def ordered(self) -> "Span":
        """Within 0 and 1, with the ends stretched to hold the figure."""
        low, best, high = (min(1.0, max(0.0, float(value))) for value in self)
        return Span(min(low, best), best, max(high, best))


# One row for the figure and one for the range's high end, one column per clue.
# `benchmarks/estimate_fit.py` prints them.
WEIGHTS = np.array(
    [
        [-1.82, -0.5, 1.97, -13.12, 0.26, 0.0, -2.4],
        [-1.44, -0.31, 1.37, -1.7, 0.72, 0.23, 0.77],
    ]
)
_COINCIDENCE = 0.2  # foreign rows overlap home by about this much, so that much earns no credit
_UNLUCKY = 0.17  # foreign rows can score this many standard deviations of one row away from chance
_MISFIT = 0.1  # what the fitted class mix may have got wrong, in the same unit
_EVEN = (0.01, 0.05)  # with classes as even as this, accuracy may have held, whatever confidence did
_SUSPECTED = (2.4, 3.9)  # over this much surprise, the range goes from home's to abroad's
_CONVICTED = (2.8, 4.8)  # and over this much, the figure does


def departure(seen: Evidence) -> float:
    """From 0, where a change of class mix explains the target, to 1, where it plainly does not."""
    return _ramp(seen.surprise, _CONVICTED)


def suspicion(seen: Evidence) -> float:
    """Like `departure`, but quicker to rise.

    It takes less surprise if the classes moved, as they do under most shifts, and less again if they
    moved to where the reference has too few rows to show a difference.
    """
    head_start = 2 * min(seen.mix_moved, 0.2) + 80 * seen.mix_moved / seen.witnesses
    return _ramp(seen.surprise + head_start, _SUSPECTED)


def at_home(seen: Evidence) -> Span:
    """Accuracy if only the class mix changed: the reweighted reference's, with sampling error."""
    low, best, high = sampled(seen.mixed_accuracy, seen.rows, seen.witnesses)
    misfit = _MISFIT * seen.mix_moved * math.sqrt(best * (1 - best))
    return Span(low - misfit, best, high + misfit)


def abroad(seen: Evidence) -> Span:
    """Accuracy under shift, before sampling error: part of the way from the floor to the ceiling."""
    floor, ceiling = limits(seen)
    likely, most = 1 / (1 + np.exp(-WEIGHTS @ clues(seen)))
    most += (1 - most) * (1 - _ramp(seen.imbalance, _EVEN))
    least = 0  # no clue lifted the low end reliably
    return Span(*(floor + np.subtract(ceiling, floor) * (least, likely, most)))


def limits(seen: Evidence) -> tuple[Span, Span]:
    """The floor and the ceiling of accuracy under shift.

    At the floor, the rows that could be from home are as accurate as ever and the rest are guesses.
    At the ceiling, accuracy holds, except that a class cannot be right more often than it occurs.
    """
    home, least_home = home_share(seen), home_share(seen, cautious=True)
    room = 1 - seen.crowded
    top = min(seen.accuracy, room)
    worst, bottom = (min(top, seen.chance + part * (seen.accuracy - seen.home_chance)) for part in (least_home, home))
    luck = _UNLUCKY * (1 - home) * math.sqrt(seen.chance * (1 - seen.chance))
    remixed = seen.mixed_accuracy * seen.mixed_home  # if the class mix changed as well
    floor = Span(worst - luck, max(bottom, remixed * seen.mixed_home**2), max(bottom, remixed) + luck)
    ceiling = Span(top, top, min(seen.accuracy * max(1, seen.sure), room) + luck)
    return floor, Span(*map(max, floor, ceiling))


def clues(seen: Evidence) -> list[float]:
    """What tells how much skill the rows that are not from home have kept."""
    accuracy = min(max(seen.accuracy, 0.02), 0.98)
    return [
        1.0,
        math.log(seen.imbalance + 0.02),  # a model that is lost favours a few classes
        min(seen.sure, 1.0),
        max(seen.rank - 0.5, 0.0),  # confidence that rises is seldom good news
        math.log(accuracy / (1 - accuracy)),  # stronger models degrade more gracefully
        -math.log(max(seen.home_chance, 1e-3)),  # with more classes, the same accuracy takes a stronger model
        home_share(seen),
    ]


def home_share(seen: Evidence, *, cautious: bool = False) -> float:
    """The share of the target that is credited with being from home; if `cautious`, less its sampling error."""
    share = min(seen.home, 1 - seen.crowded)
    if cautious:
        share -= 3 * math.sqrt(1 / seen.rows + 1 / seen.reference_rows) * min(1.0, departure(seen) + seen.mix_moved)
    return max(0.0, (share - _COINCIDENCE) / (1 - _COINCIDENCE))


def blend(seen: Evidence, home: Span, away: Span) -> Span:
    """A wrong switch is costly, so go over gradually, and widen the range before moving the figure."""
    moved = home.toward(away, departure(seen))
    widened = home.toward(away, suspicion(seen))
    return Span(min(moved.low, widened.low), moved.best, max(moved.high, widened.high)).ordered()


def sampled(share: float, rows: float, witnesses: float) -> Span:
    """A share measured on `witnesses` rows, as it may come out on `rows` others."""
    low, high = wilson(share, 1 / (1 / rows + 1 / witnesses))
    return Span(low, share, high)


def with_sampling(span: Span, rows: int, witnesses: int) -> Span:
    """Widened by sampling error, which is taken to be independent of the rest."""
    span = span.ordered()
    low, best, high = sampled(span.best, rows, witnesses)
    return Span(best - math.hypot(best - span.low, best - low), best, best + math.hypot(span.high - best, high - best))


def allowing_for_few(span: Span, rows: int) -> Span:
    """A few rows can be foreign without showing it, and each moves accuracy by a whole step."""
    return Span(span.low * (1 - min(1.0, 3 / rows)), span.best, span.high + 1 / rows).ordered()


def _ramp(value: float, ends: tuple[float, float]) -> float:
    return float(np.interp(value, ends, (0, 1)))
