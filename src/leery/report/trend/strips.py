"""Strips: a table's cell that shows one feature or segment through all the periods."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from leery.report.numbers import figure
from leery.trending import Trend
from leery.trending.courses import FeatureCourse, SegmentCourse

_MOST_APART = 120  # periods; more are too narrow to point at, so that equal neighbours may as well be one box


@dataclass(frozen=True)
class Box:
    """Some successive periods, the CSS class that paints them, and what pointing at them says."""

    start: int
    width: int
    look: str
    words: str = ""


def of_states(trend: Trend) -> list[Box]:
    return _boxes([(period.state, f"{period.name}: {period.reason}") for period in trend.periods])


def of_feature(trend: Trend, course: FeatureCourse) -> list[Box]:
    cells = [("unknown", "")] * len(trend.periods)
    for at, movement in course.movements.items():
        look = f"size-{sum(movement.size > step for step in (1, 2, 4))}"
        cells[at] = look, f"{trend.periods[at].name}: size {movement.size:.1f}, {movement.detail}"
    return _boxes(cells)


def of_segment(trend: Trend, course: SegmentCourse) -> list[Box]:
    cells = [("unknown", "")] * len(trend.periods)
    for at, segment in course.segments.items():
        value, state = figure(trend.metric, segment.metrics[trend.metric].value), segment.state.replace("_", " ")
        words = segment.reason if segment.harmed else f"{state}, {value} on {segment.rows:,} rows"
        cells[at] = segment.state, f"{trend.periods[at].name}: {words}"
    return _boxes(cells)


def _boxes(cells: Sequence[tuple[str, str]]) -> list[Box]:
    if len(cells) <= _MOST_APART:
        return [Box(at, 1, look, words) for at, (look, words) in enumerate(cells)]
    runs = ((look, list(run)) for look, run in groupby(range(len(cells)), lambda at: cells[at][0]))
    return [Box(run[0], len(run), look) for look, run in runs]
