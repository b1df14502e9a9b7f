"""One feature or one segment across many periods, ranked by how much it matters."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from leery.estimation import FEWEST_ROWS
from leery.explaining.differences import Movement
from leery.metrics import METRICS
from leery.trending.records import Period, Segment


@dataclass(frozen=True)
class FeatureCourse:
    """A feature's movement in each period, by the period's position. Periods too small to judge are left out."""

    name: str
    movements: dict[int, Movement]

    @property
    def size(self) -> float:
        return fmean(movement.size for movement in self.movements.values())

    @property
    def moved(self) -> int:
        """In how many periods."""
        return sum(movement.moved for movement in self.movements.values())

    @property
    def peak(self) -> int:
        """The period in which it moved most."""
        return max(self.movements, key=lambda at: self.movements[at].size)


@dataclass(frozen=True)
class SegmentCourse:
    """A segment in each period that has it, by the period's position."""

    segments: dict[int, Segment]

    @property
    def first(self) -> Segment:
        """For what is the same in every period: the name, and the reference."""
        return next(iter(self.segments.values()))

    @property
    def rows(self) -> int:
        return sum(segment.rows for segment in self.segments.values())

    @property
    def harmed(self) -> int:
        """In how many periods it shows harm."""
        return len(self.harm.segments)

    @property
    def looked_at(self) -> bool:
        """Whether some period has a figure for it, on enough rows to judge."""
        segments = self.segments.values()
        return any(each.rows >= FEWEST_ROWS and each.figure.value is not None for each in segments)

    @property
    def value(self) -> float | None:
        """The metric's mean over the periods, weighted by their rows."""
        figures = [(each.figure.value, each.rows) for each in self.segments.values()]
        known = [(value, rows) for value, rows in figures if value is not None]
        return fmean([value for value, _ in known], [rows for _, rows in known]) if known else None

    @property
    def harm(self) -> "SegmentCourse":
        """In the periods with harm alone."""
        return SegmentCourse({at: each for at, each in self.segments.items() if each.harmed and not each.awaits_labels})

    @property
    def gravity(self) -> float:
        """As an episode's."""
        if not self.harmed or (value := self.harm.value) is None or (usual := self.first.reference.value) is None:
            return 0.0
        return self.harm.rows * max(METRICS[self.first.metric].fall(usual, value), 0) ** 2


def feature_courses(periods: Sequence[Period], *, outputs: bool = False) -> list[FeatureCourse]:
    """The features, or the outputs, with the most moved first."""
    found: dict[str, dict[int, Movement]] = {}
    for at, period in enumerate(periods):
        if not period.too_small:
            for movement in period.outputs if outputs else period.features:
                found.setdefault(movement.name, {})[at] = movement
    return sorted((FeatureCourse(*each) for each in found.items()), key=lambda course: (not course.moved, -course.size))


def segment_courses(periods: Sequence[Period]) -> list[SegmentCourse]:
    """The segments, with the most often harmed first, and then the gravest."""
    found: dict[tuple[str, str | None, bool], dict[int, Segment]] = {}
    for at, period in enumerate(periods):
        for segment in period.segments:
            found.setdefault((segment.column, segment.value, segment.pooled), {})[at] = segment
    courses = (SegmentCourse(segments) for segments in found.values())
    return sorted(courses, key=lambda each: (-each.harmed, -each.gravity, -each.rows))
