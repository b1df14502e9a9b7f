"""What happened, when, where, and what to do about it, in sentences."""

import shlex
from collections import Counter
from collections.abc import Sequence

from leery.estimation import Limit
from leery.report.estimate.sentences import passed, subject
from leery.report.numbers import about, figure
from leery.report.trend.wording import NAMED, PeriodNames, capitalised, counted, listed
from leery.trending import Episode, Movement, Period, Trend
from leery.trending.courses import SegmentCourse, feature_courses, segment_courses
from leery.trending.results import Summary


def summarise(trend: Trend) -> Summary:
    if all(period.state == "unknown" for period in trend.periods):
        largest = max(trend.periods, key=lambda period: period.rows)
        headline, findings = "No period can be judged.", {"Why": largest.reason}
        advice = _to_settle(trend, largest)
    else:
        story = _Story(trend)
        headline, advice = story.headline(), story.advice()
        findings = {"When": story.when(), "Harm": story.harm(), "What moved": story.moved(), "Where": story.where()}
    commonest = trend.reference.commonest
    findings |= {"Labels": _labels(trend), "Reference": commonest.sentence if commonest else ""}
    return Summary(trend.state, headline, {topic: words for topic, words in findings.items() if words}, advice)


def why_unknown(trend: Trend) -> str:
    period = _in_doubt(trend)
    return f"{capitalised(PeriodNames(trend).of(period))}: {period.reason}"


def limit_told_of(trend: Trend) -> Limit:
    """That of the latest episode with the worst state, or else the main one."""
    told = max(
        reversed(trend.episodes), key=lambda each: (each.last >= trend.latest, each.state == "hurt"), default=None
    )
    return told.limit if told else trend.limits[0]


class _Story:
    """The sentences for a trend in which some period could be judged.

    Attributes:
        recent: the latest period that has enough rows to show what moved.
        ongoing: the episode that reaches the latest period.
        current: the same, or else the episode that was under way when labels last came.
        limit: the one whose figures are given.
        focus: the harmed periods of `current`, or else all that are harmed, or else the latest period.
        worst: the lowest period in `focus`, and one that is hurt if any is.
        doubted_segments: those with signs of harm in both of the last two periods; in one alone it is often chance.
    """

    def __init__(self, trend: Trend) -> None:
        self.trend, self.names, self.latest = trend, PeriodNames(trend), trend.periods[trend.latest]
        self.judged = [period for period in trend.periods if period.state != "unknown"]
        self.last_labelled = next((period for period in reversed(self.judged) if period.labelled_rows), self.latest)
        self.recent = next((period for period in reversed(self.judged) if not period.too_small), self.latest)
        self.ongoing = self._episode_at(self.latest)
        self.current = self.ongoing or (self._episode_at(self.last_labelled) if self.last_labelled.harmed else None)
        self.limit = self.current.limit if self.current else limit_told_of(trend)
        self.name = capitalised(subject(self.limit))
        self.focus = self._harmed(*([self.current] if self.current else trend.episodes)) or [self.latest]
        self.worst = min(self.focus, key=lambda period: (period.state != "hurt", -self._fall(period)))
        self.hurt_segments = [segment.name for segment in self.last_labelled.segments if segment.state == "hurt"]
        lately = [{segment.name for segment in period.segments if segment.harmed} for period in self.judged[-2:]]
        self.doubted_segments = sorted(set.intersection(*lately))

    def headline(self) -> str:
        now, hurt = self._against(self.latest), [period for period in self.focus if period.state == "hurt"]
        if self.trend.state == "unknown":
            doubted = _in_doubt(self.trend)
            return f"It is not known how the model did {self.names.during(doubted)}. {doubted.reason}"
        if self.ongoing:
            if self.ongoing.first == self.ongoing.last:
                return (
                    f"{self.name} {'fell' if hurt else 'may have fallen'} {self.names.during(self.latest)}, to {now}."
                )
            down = "has been down" if hurt else "seems to have been down"
            since = self.names.start_of(self.trend.periods[self.ongoing.first])
            return f"{self.name} {down} since {since}. It stands at {now}."
        if self.current:
            when = f"when labels last came, {self.names.during(self.last_labelled)}"
            return f"{self.name} {'was' if hurt else 'seemed to be'} down {when}: {self._against(self.last_labelled)}."
        it_is = "is" if self.latest.labelled_rows else "appears to be"
        holding = f"{it_is} holding" if self._holds() else "shows no harm"
        if self.hurt_segments and not self.trend.episodes:
            return f"{self.name} {holding} overall, but it has fallen where {listed(self.hurt_segments)}."
        if self.doubted_segments and not self.trend.episodes:
            return f"{self.name} {holding} overall, but it may have fallen where {listed(self.doubted_segments)}."
        if self.trend.episodes:
            count = sum(period.judgement.limit == self.limit for period in hurt or self.focus)
            fell = f"{self.name} {'fell' if hurt else 'may have fallen'} in {self.names.count(count, 'earlier ')}"
            if self.trend.harmed():
                return f"{fell}. It is too early to say whether it has recovered: so far it is {now}."
            if self.hurt_segments:
                return f"{fell}, and it is still down where {listed(self.hurt_segments)}."
            return f"{fell}, and {f'{it_is} back' if self._holds() else 'shows no harm now,'} at {now}."
        holding += " at" if self._holds() else " so far, at"
        if self.latest.state == "changed":
            return f"The data has changed, but {subject(self.limit)} {holding} {now}."
        return f"{self.name} {holding} {now}."

    def when(self) -> str:
        every, waiting = self.names.count(len(self.judged)), self._about_the_end()
        if len(self.judged) < len(self.trend.periods):
            every += " that can be judged"
        if not self.trend.episodes:
            low, high = (self._value(pick(self.judged, key=self._fall)) for pick in (max, min))
            between = f", with {subject(self.limit)} between {low} and {high}" if low != high else ""
            return f"No harm shows in {every}{between}.{waiting}"
        states = [period.state for period in self.judged]
        counts = [f"{n:,} {state.replace('_', ' ')}" for state in ("hurt", "at_risk") if (n := states.count(state))]
        longest = sorted(sorted(map(self._harmed, self.trend.episodes), key=len)[-2:], key=lambda run: run[0].start_row)
        which = f"{', longest in' if self.trend.episodes[2:] else ':'} {listed(map(self.names.span, longest))}"
        harmed = self._harmed(*self.trend.episodes)
        lowest = max(harmed, key=self._fall)
        told = harmed[1:] or lowest is not self.latest
        worst = f" At its worst, {subject(self.limit)} was {self._figure(lowest)}, {self.names.during(lowest)}."
        return f"Of {every}, {' and '.join(counts)}{which}.{worst if told else ''}{waiting}"

    def harm(self) -> str:
        """Which limits were passed."""
        counts = Counter((period.judgement.limit, period.state) for period in self.judged)
        said = []
        for limit in sorted(self.trend.limits, key=lambda each: (-counts[each, "hurt"], -counts[each, "at_risk"])):
            hurt, at_risk = counts[limit, "hurt"], counts[limit, "at_risk"]
            if hurt:
                more = f", and it may be so in {at_risk:,} more" if at_risk else ""
                said.append(f"Labels show that {passed(limit)} in {self.names.count(hurt)}{more}.")
            elif at_risk:
                said.append(f"There is a risk that {passed(limit)} in {self.names.count(at_risk)}.")
        others = f" So it is with {counted(len(said) - NAMED, 'more limit')}." if said[NAMED:] else ""
        return " ".join(said[:NAMED]) + others

    def moved(self) -> str:
        period = self.recent if self.ongoing or self.worst is self.latest else self.worst
        lately = [] if period is self.recent else [each for each in self.recent.features if each.moved]
        return self._moved_in(period) + (f" Lately: {lately[0].name} ({lately[0].detail})." if lately else "")

    def where(self) -> str:
        periods = [self.last_labelled] if self.hurt_segments and not self.current else self.focus
        courses = segment_courses(periods, self.trend.metric)
        judged = [each for each in courses if each.looked_at]
        if not judged:
            return "No segment has enough rows to judge." if courses else ""
        during = capitalised(self.names.during(periods[0]))
        if len(periods) > 1:
            during = f"In {'these' if self.current else 'those'} {self.names.count(len(periods))}"
        harmed = [each for each in judged if 2 * each.harmed >= len(periods)]
        if not harmed:
            hurt = {each.name: None for period in self.judged[::-1] for each in period.segments if each.state == "hurt"}
            others = f" Labels showed harm at some time where {listed(hurt)}." if hurt else ""
            return f"{during}, no segment stands out.{others}"
        shows = "shows" if len(harmed) == 1 else "show"
        share = f"{len(harmed):,} of {len(judged):,} segments {shows} signs of harm"
        most = ", most of all" if len(harmed) > NAMED else ":"
        return f"{during}, {share}{most} {listed(_segment(each, self.limit) for each in harmed[:NAMED])}."

    def advice(self) -> str:
        trend, state = self.trend, self.trend.state
        moved = [each.name for each in self._ranked(self.recent.features)][:NAMED]
        check = f"Check whether the change in {listed(moved)} is a fault in the data." if moved else ""
        recent = _sample_command(trend, rows=100, last=sum(each.rows > 0 for each in trend.periods[trend.latest :]))
        if state == "unknown":
            return _to_settle(trend, _in_doubt(trend))
        if state == "hurt":
            find = check or "Check whether labels are still given in the same way."
            if self.limit.of_class is not None:
                find = f"Check how often the model still predicts {self.limit.of_class!r}. {check}".strip()
            if self.last_labelled.labelled_rows < self.last_labelled.rows:
                find += " If labels came from complaints, give them as --nonrandom-labels."
            return f"Labels confirm the fall. {find} If the fall is real, retrain the model on recent rows."
        if state == "at_risk":
            more = "more" if self.latest.labelled_rows else "some"
            return f"{check} Label {more} recent rows to settle how the model is doing: {recent}".strip()
        if self.ongoing and self.latest.labelled_rows:
            return f"The latest {trend.unit} shows no harm, but no recovery either. {check}".strip()
        if self.current and self.last_labelled.labelled_rows:
            return f"Outputs alone cannot show that the model has recovered. Label some recent rows: {recent}"
        if self.hurt_segments:
            return f"Look at the errors where {listed(self.hurt_segments)}, and at where those rows come from."
        if self.doubted_segments and not trend.episodes:
            return f"Label some recent rows where {listed(self.doubted_segments)}, to settle how the model does there."
        if self.worst.state == "at_risk":
            throughout = _sample_command(trend, rows=50)
            return f"Label some rows of each {trend.unit} to settle whether the fall was real: {throughout}"
        if not self.latest.labelled_rows:
            blind = "Outputs cannot show that the right answers have changed, so label a few rows now and then"
            return f"Nothing is urgent. {blind}: {recent}"
        if trend.episodes:
            return f"Find out what happened {self.names.during(self.worst)}, since it may come back. {check}".strip()
        if not self._is_sure():
            return f"{check} Label more recent rows to rule out a fall: {recent}".strip()
        if trend.reference.commonest:
            return f"Check that the model does what it is for, by a --metric such as recall. {check}".strip()
        return f"Nothing is urgent. {check}".strip() if state == "changed" else "Nothing."

    def _about_the_end(self) -> str:
        if self.latest is not self.trend.periods[-1]:
            return f" After {self.names.of(self.latest)} there is too little to judge."
        if self.trend.lately()[1:]:
            return f" The latest {self.trend.unit} has only {counted(self.latest.rows, 'row')} so far."
        return ""

    def _moved_in(self, period: Period) -> str:
        moved = self._ranked(period.features) or self._ranked(period.outputs)
        during = capitalised(self.names.during(period))
        if not moved:
            what = "each feature and output" if period.features else "the outputs"
            overall = period.state == "hurt" and not self.trend.reference.commonest  # a rare class may vanish unseen
            cause = " The right answers themselves may have changed." if overall else ""
            return f"Nothing. {during}, {what} stayed within what the reference shows.{cause}"
        onset = self._onset(moved[0].name, period)
        since = "" if onset is period else f" The change in {moved[0].name} dates from {self.names.start_of(onset)}."
        return f"{during}: {listed(f'{each.name} ({each.detail})' for each in moved)}.{since}"

    def _ranked(self, movements: Sequence[Movement]) -> list[Movement]:
        """Those that moved, with the ones first that are furthest off throughout the focus."""
        sizes = {course.name: course.size for course in feature_courses(self.focus)}
        return sorted((each for each in movements if each.moved), key=lambda each: -sizes.get(each.name, each.size))

    def _episode_at(self, period: Period) -> Episode | None:
        starts = [each.start_row for each in self.trend.periods]
        return next((e for e in self.trend.episodes if starts[e.first] <= period.start_row <= starts[e.last]), None)

    def _harmed(self, *episodes: Episode) -> list[Period]:
        return [self.trend.periods[at] for episode in episodes for at in episode.harmed]

    def _onset(self, name: str, period: Period) -> Period:
        """The first of the unbroken run of periods, up to this one, in which a feature or an output has moved."""
        for earlier in reversed([each for each in self.judged if each.start_row < period.start_row]):
            if not any(each.moved and each.name == name for each in earlier.features + earlier.outputs):
                break
            period = earlier
        return period

    def _holds(self) -> bool:
        """Whether the latest figure is near the reference's, and not just too unsure to be called harm."""
        return self._is_sure() and self._fall(self.latest) <= self.limit.margin / 2

    def _is_sure(self) -> bool:
        found = self.latest.judged_figure(self.limit)
        return all(end is not None and self.limit.fall(end) <= self.limit.margin for end in (found.low, found.high))

    def _fall(self, period: Period) -> float:
        value = period.judged_figure(self.limit).value
        return 0.0 if value is None else self.limit.fall(value)

    def _value(self, period: Period) -> str:
        return figure(self.limit.metric, period.judged_figure(self.limit).value)

    def _figure(self, period: Period) -> str:
        found = period.judged_figure(self.limit)
        return ("" if found.low == found.high else "about ") + self._value(period)

    def _against(self, period: Period) -> str:
        """Such as "96.0%, against 99.0% in the reference: 4.0 times the errors"."""
        limit, judgement, found = self.limit, period.judgement, period.judged_figure(self.limit)
        words = self._figure(period) if self._is_sure() or self.current else about(limit.metric, found)
        if judgement.limit == limit and (neighbours := judgement.before + judgement.after):
            words += f" over {self.names.count(neighbours + 1)}"
        words += f", against {figure(limit.metric, limit.usual)} in the reference"
        if limit.kind == "errors" and period.harmed and limit.margin:
            words += f": {1 + self._fall(period) / limit.margin:.1f} times the errors"
        return words


def _segment(course: SegmentCourse, told: Limit) -> str:
    """At its worst, by the limit that it passed, which is named unless the story has `told` of it."""
    found, whole = course.gravest, course.first.reference_rows is None
    assert found.limit
    now, before = (figure(found.limit.metric, value) for value in (found.figure.value, found.limit.usual))
    what = "" if subject(found.limit) == subject(told) else f"{subject(found.limit)} "
    compared = f"against {before} in the whole reference" if whole else f"was {before}"
    return f"{course.first.name} ({what}{'down to ' if len(course.segments) > 1 else ''}{now}, {compared})"


def _labels(trend: Trend) -> str:
    labelled, latest = [period for period in trend.periods if period.labelled_rows], trend.periods[trend.latest]
    count, rows = sum(period.labelled_rows for period in labelled), sum(period.rows for period in trend.periods)
    share, names = f"{count:,} of {rows:,} rows {'has' if count == 1 else 'have'} one", PeriodNames(trend)
    if not labelled:
        said = [f"None of the {rows:,} rows has one, so every figure is an estimate from the model's outputs."]
    elif count == rows:
        said = [f"All {rows:,} rows have one, so every figure is measured."]
    elif labelled[-1].start_row < latest.start_row:
        said = [f"{share}, up to {names.of(labelled[-1])}. Later figures are estimates."]
    else:
        said = [f"{share}, {latest.labelled_rows:,} of them {names.during(latest)}."]
    if labelled and labelled[-1].unspoken:
        said.append(labelled[-1].unspoken)
    notes, new = trend.labels, trend.labels.new_classes
    counts = {
        "corrected": notes.corrected,
        "matched no row": notes.unmatched,
        "no answer": notes.no_answer,
        f"of a new class ({listed(map(repr, new)) if new else ''})": sum(new.values()),
        "rows delivered again and counted once": trend.repeated_rows,
    }
    if any(counts.values()):
        said.append(f"Also: {', '.join(f'{count:,} {what}' for what, count in counts.items() if count)}.")
    return " ".join(said)


def _in_doubt(trend: Trend) -> Period:
    """The largest of the latest periods that could not be judged."""
    return max(trend.lately(), key=lambda period: (period.state == "unknown", period.rows))


def _to_settle(trend: Trend, period: Period) -> str:
    if period.judgement.doubt == "few_rows" or period.labelled_rows == period.rows:
        return "Choose longer periods, or wait for more rows."
    return f"Label more rows to settle how the model is doing: {_sample_command(trend, rows=100)}"


def _sample_command(trend: Trend, *, rows: int, last: int | None = None) -> str:
    options = ["--rows", str(rows), "--every", str(trend.every)]
    options += ["--zone", trend.zone] if trend.zone != "UTC" else []
    options += ["--last", str(last)] if last else []
    return f"`leery sample {shlex.join([*trend.sample_arguments, *options])}`"
