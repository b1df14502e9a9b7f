"""Strips: a table's cell that shows one feature or segment through all the periods."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from leery.report.numbers import about
from leery.report.trend.wording import PeriodNames
from leery.trending import Trend
from leery.trending.courses import FeatureCourse, SegmentCourse

_MOST_APART = 120  # periods; more are too narrow to point at, so that equal neighbours may as well be one box


@dataclass(frozen=True)
class Box:
    """Some successive periods, the CSS class that paints them, and what pointing at them says."""

    start: int
    width: int
    look: str
    words: str


def of_states(trend: Trend) -> list[Box]:
    return _boxes(trend, [(period.state, period.reason) for period in trend.periods])


def of_feature(trend: Trend, course: FeatureCourse) -> list[Box]:
    cells = [("unknown", "")] * len(trend.periods)
    for at, movement in course.movements.items():
        look = f"size-{sum(movement.size > step for step in (1, 2, 4))}"
        cells[at] = look, f"size {movement.size:.1f}, {movement.detail}"
    return _boxes(trend, cells)


def of_segment(trend: Trend, course: SegmentCourse) -> list[Box]:
    cells = [("unknown", "")] * len(trend.periods)
    for at, segment in course.segments.items():
        words = f"{segment.state.replace('_', ' ')}, {about(segment.metric, segment.figure)} on {segment.rows:,} rows"
        cells[at] = segment.state, segment.reason if segment.harmed else words
    return _boxes(trend, cells)


def _boxes(trend: Trend, cells: Sequence[tuple[str, str]]) -> list[Box]:
    """A box of several periods gives their dates, and says what the first of them does."""
    names, apart, boxes = PeriodNames(trend), len(cells) <= _MOST_APART, []
    for _, run in groupby(range(len(cells)), lambda at: at if apart else cells[at][0]):
        first, *others = run
        look, words = cells[first]
        when = names.span(trend.periods[first : first + 1 + len(others)]) + (", at first" if others and words else "")
        boxes.append(Box(first, 1 + len(others), look, f"{when}: {words or 'too little to tell'}"))
    return boxes
