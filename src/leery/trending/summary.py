"""What happened, when, where, and what to do about it, in sentences."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from shlex import quote
from statistics import median

from leery.estimation import HarmRule
from leery.trending.courses import SegmentCourse, feature_courses, segment_courses
from leery.trending.periods import BySpan, Cut
from leery.trending.records import Movement, Period, Reference
from leery.trending.wording import NAMED, PeriodNames, capitalised, figure, listed, metric_name

FILES = "REFERENCE LOG"
"""Stands for the files in the command that the advice suggests."""
TODO = "todo.csv"
"""The file that this command writes."""


@dataclass(frozen=True)
class Summary:
    """A trend in words.

    Attributes:
        state: that of the latest period that has enough rows to tell.
        findings: sentences under the headings When, What moved, Where and Labels, as far as there is something to say.
        advice: what to do. It may end with a command, in `backticks`.
    """

    state: str
    headline: str
    findings: dict[str, str]
    advice: str


def summarise(periods: Sequence[Period], reference: Reference, rule: HarmRule, cut: Cut) -> Summary:
    judged = [period for period in periods if period.state != "unknown"]
    if not judged:
        largest = max(periods, key=lambda period: period.rows)
        advice = "Choose longer periods, or wait for more rows."
        return Summary("unknown", "No period can be judged.", {"Why": largest.reason}, advice)
    story = _Story(periods, judged, reference, rule, cut)
    findings = {"When": story.when(), "What moved": story.moved(), "Where": story.where(), "Labels": story.labels()}
    said = {topic: words for topic, words in findings.items() if words}
    return Summary(judged[-1].state, story.headline(), said, story.advice())


class _Story:
    """The sentences for one trend.

    Attributes:
        dips: runs of periods that hold harm. One goes on through periods that are more than half the margin down,
            since many of those are spared only by chance.
        current: the dip that reaches the latest period, or else the latest period with labels.
        focus: the harmed periods of `current`, or else all that are harmed, or else the latest period.
        worst: the lowest period in `focus`, and one that is hurt if any is.
        doubted_segments: those with signs of harm in both of the last two periods; in one alone it is often chance.
    """

    def __init__(
        self, periods: Sequence[Period], judged: list[Period], reference: Reference, rule: HarmRule, cut: Cut
    ) -> None:
        self.periods, self.judged, self.latest, self.cut = periods, judged, judged[-1], cut
        self.names = PeriodNames(cut)
        self.metric, self.name = rule.metric, metric_name(rule.metric, capital=True)
        usual = reference.metrics[rule.metric].value or 0.0
        self.against = f"against {figure(rule.metric, usual)} in the reference"
        runs = groupby(judged, lambda period: period.harmed or self._value(period) < usual - rule.margin / 2)
        self.dips = [run for run in (list(run) for _, run in runs) if _harmed(run)]
        self.last_labelled = next((period for period in reversed(judged) if period.labelled_rows), self.latest)
        self.current = self._dip_at(self.latest)
        if not self.current and self.last_labelled.harmed:
            self.current = self._dip_at(self.last_labelled)
        self.focus = _harmed(self.current or judged) or [self.latest]
        self.worst = min(self.focus, key=lambda period: (period.state != "hurt", self._value(period)))
        self.hurt_segments = [segment.name for segment in self.last_labelled.segments if segment.state == "hurt"]
        lately = [{segment.name for segment in period.segments if segment.harmed} for period in judged[-2:]]
        self.doubted_segments = sorted(set.intersection(*lately))

    def headline(self) -> str:
        now = f"{self._figure(self.latest)}, {self.against}"
        hurt = [period for period in self.focus if period.state == "hurt"]
        if self._dip_at(self.latest):
            if len(self.current) == 1:
                fell = "fell" if hurt else "may have fallen"
                return f"{self.name} {fell} {self.names.during(self.latest)}, to {now}."
            down = "has been down" if hurt else "seems to have been down"
            return f"{self.name} {down} since {self.names.start_of(self.current[0])}. It stands at {now}."
        if self.current:
            then = f"{self._figure(self.last_labelled)} {self.names.during(self.last_labelled)}, {self.against}"
            return f"{self.name} {'was' if hurt else 'seemed to be'} down when labels last came: {then}."
        it_is = "is" if self.latest.labelled_rows else "appears to be"
        if self.hurt_segments:
            return f"{self.name} {it_is} holding overall, but it has fallen where {listed(self.hurt_segments)}."
        if self.doubted_segments and not self.dips:
            return f"{self.name} {it_is} holding overall, but it may have fallen where {listed(self.doubted_segments)}."
        if self.dips:
            fell = f"{'fell' if hurt else 'may have fallen'} in {self.names.count(len(hurt or self.focus), 'earlier ')}"
            if self._has_just_begun() and self._dip_at(self.judged[-2]):
                return f"{self.name} {fell}. It is too early to say whether it has recovered: so far it is {now}."
            return f"{self.name} {fell}, and {it_is} back at {now}."
        if self.latest.state == "changed":
            return f"The data has changed, but {metric_name(self.metric)} {it_is} holding at {now}."
        return f"{self.name} {it_is} holding at {now}."

    def when(self) -> str:
        every, waiting = self.names.count(len(self.judged)), self._about_the_end()
        if len(self.judged) < len(self.periods):
            every += " that can be judged"
        if not self.dips:
            low, high = (figure(self.metric, pick(map(self._value, self.judged))) for pick in (min, max))
            between = f", with {metric_name(self.metric)} between {low} and {high}" if low != high else ""
            return f"No harm shows in {every}{between}.{waiting}"
        states = [period.state for period in self.judged]
        counts = [f"{n:,} {state.replace('_', ' ')}" for state in ("hurt", "at_risk") if (n := states.count(state))]
        longest = sorted(sorted(map(_harmed, self.dips), key=len)[-2:], key=lambda run: run[0].start_row)
        which = f"{', longest in' if len(self.dips) > 2 else ':'} {listed(map(self.names.span, longest))}"
        harmed = _harmed(self.judged)
        lowest = min(harmed, key=self._value)
        worst = f" The lowest was {self._figure(lowest)}, {self.names.during(lowest)}." if harmed[1:] else ""
        if lowest is not self.latest and not worst:
            worst = f" It was {self._figure(lowest)} then."
        return f"Of {every}, {' and '.join(counts)}{which}.{worst}{waiting}"

    def moved(self) -> str:
        period = self.latest if self._dip_at(self.latest) else self.worst
        lately = [] if period is self.latest else [each for each in self.latest.features if each.moved]
        return self._moved_in(period) + (
            f" In the latest {self.cut.unit}: {lately[0].name} ({lately[0].detail})." if lately else ""
        )

    def where(self) -> str:
        periods = [self.last_labelled] if self.hurt_segments and not self.current else self.focus
        courses = segment_courses(periods, self.metric)
        judged = [each for each in courses if each.looked_at]
        if not judged:
            return "No segment has enough rows to judge." if courses else ""
        during = capitalised(self.names.during(periods[0]))
        if len(periods) > 1:
            during = f"In {'these' if self.current else 'those'} {self.names.count(len(periods))}"
        harmed = sorted((each for each in judged if 2 * each.harmed >= len(periods)), key=lambda c: c.change or 0)
        if not harmed:
            hurt = {each.name: None for period in self.judged[::-1] for each in period.segments if each.state == "hurt"}
            others = f" Labels showed harm at some time where {listed(hurt)}." if hurt else ""
            return f"{during}, no segment stands out.{others}"
        shows = "shows" if len(harmed) == 1 else "show"
        share = f"{len(harmed):,} of {len(judged):,} segments {shows} signs of harm"
        most = ", most of all" if len(harmed) > NAMED else ":"
        return f"{during}, {share}{most} {listed(map(self._segment, harmed[:NAMED]))}."

    def labels(self) -> str:
        labelled = [period for period in self.periods if period.labelled_rows]
        count, rows = sum(p.labelled_rows for p in labelled), sum(period.rows for period in self.periods)
        if not labelled:
            return f"None of the {rows:,} rows has one, so every figure is an estimate from the model's outputs."
        if count == rows:
            return f"All {rows:,} rows have one, so every figure is measured."
        share = f"{count:,} of {rows:,} rows {'has' if count == 1 else 'have'} one"
        unspoken = f" {self.last_labelled.unspoken}" if self.last_labelled.unspoken else ""
        if labelled[-1].start_row < self.latest.start_row:
            return f"{share}, up to {self.names.of(labelled[-1])}. Later figures are estimates.{unspoken}"
        return f"{share}, {self.latest.labelled_rows:,} of them {self.names.during(self.latest)}.{unspoken}"

    def advice(self) -> str:
        moved = [each.name for each in self._ranked(self.latest.features)][:NAMED]
        check = f"Check whether the change in {listed(moved)} is a fault in the data." if moved else ""
        unsettled = sum(period.rows > 0 and period.start_row >= self.latest.start_row for period in self.periods)
        recent = self._sample_command(rows=100, last=unsettled)
        if self.latest.state == "hurt":
            find = check or "Check whether labels are still given in the same way."
            return f"Labels confirm the fall. {find} If the fall is real, retrain the model on recent rows."
        if self.latest.state == "at_risk":
            more = "more" if self.latest.labelled_rows else "some"
            return f"{check} Label {more} recent rows to settle how the model is doing: {recent}".strip()
        if self._dip_at(self.latest) and self.latest.labelled_rows:
            return f"The latest {self.cut.unit} shows no harm, but no recovery either. {check}".strip()
        if self.current and self.last_labelled.labelled_rows:
            return f"Outputs alone cannot show that the model has recovered. Label some recent rows: {recent}"
        if self.hurt_segments:
            return f"Look at the errors where {listed(self.hurt_segments)}, and at where those rows come from."
        if self.doubted_segments and not self.dips:
            return f"Label some recent rows where {listed(self.doubted_segments)}, to settle how the model does there."
        if self.worst.state == "at_risk":
            throughout = self._sample_command(rows=50)
            return f"Label some rows of each {self.cut.unit} to settle whether the fall was real: {throughout}"
        if not self.latest.labelled_rows:
            blind = "Outputs cannot show that the right answers have changed, so label a few rows now and then"
            return f"Nothing is urgent. {blind}: {recent}"
        if self.dips:
            return f"Find out what happened {self.names.during(self.worst)}, since it may come back. {check}".strip()
        return f"Nothing is urgent. {check}".strip() if self.latest.state == "changed" else "Nothing."

    def _about_the_end(self) -> str:
        if self.latest is not self.periods[-1]:
            return f" After {self.names.of(self.latest)} there is too little to judge."
        if self._has_just_begun():
            return f" The latest {self.cut.unit} has only {self.latest.rows:,} rows so far."
        return ""

    def _has_just_begun(self) -> bool:
        return 2 * self.latest.rows < median(period.rows for period in self.judged)

    def _moved_in(self, period: Period) -> str:
        moved = self._ranked(period.features) or self._ranked(period.outputs)
        during = capitalised(self.names.during(period))
        if not moved:
            what = "each feature and output" if period.features else "the outputs"
            cause = " The right answers themselves may have changed." if period.state == "hurt" else ""
            return f"Nothing. {during}, {what} stayed within what the reference shows.{cause}"
        onset = self._onset(moved[0].name, period)
        since = "" if onset is period else f" The change in {moved[0].name} dates from {self.names.start_of(onset)}."
        return f"{during}: {listed(f'{each.name} ({each.detail})' for each in moved)}.{since}"

    def _ranked(self, movements: Sequence[Movement]) -> list[Movement]:
        """Those that moved, with the ones first that are furthest off throughout the focus."""
        sizes = {course.name: course.size for course in feature_courses(self.focus)}
        return sorted((each for each in movements if each.moved), key=lambda each: -sizes.get(each.name, each.size))

    def _dip_at(self, period: Period) -> list[Period]:
        return next((run for run in self.dips if run[0].start_row <= period.start_row <= run[-1].start_row), [])

    def _onset(self, name: str, period: Period) -> Period:
        """The first of the unbroken run of periods, up to this one, in which a feature or an output has moved."""
        for earlier in reversed([each for each in self.judged if each.start_row < period.start_row]):
            if not any(each.moved and each.name == name for each in earlier.features + earlier.outputs):
                break
            period = earlier
        return period

    def _sample_command(self, *, rows: int, last: int | None = None) -> str:
        options = f"--rows {rows} --every {quote(str(self.cut.every))}"
        if isinstance(self.cut, BySpan) and str(self.cut.zone) != "UTC":
            options += f" --zone {self.cut.zone}"
        return f"`leery sample {FILES} {options}{f' --last {last}' if last else ''} -o {TODO}`"

    def _value(self, period: Period) -> float:
        return period.metrics[self.metric].value or 0.0

    def _figure(self, period: Period) -> str:
        about = "" if period.labelled_rows == period.rows else "about "
        return about + figure(self.metric, period.metrics[self.metric].value)

    def _segment(self, course: SegmentCourse) -> str:
        now, before = figure(self.metric, course.value), figure(self.metric, course.first.reference.value)
        compared = f"was {before}" if course.first.reference_rows else f"against {before} in the whole reference"
        return f"{course.first.name} ({now}, {compared})"


def _harmed(periods: Iterable[Period]) -> list[Period]:
    return [period for period in periods if period.harmed]
