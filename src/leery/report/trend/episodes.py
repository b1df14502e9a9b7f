"""An episode in words: when, how large, where and why."""

from collections.abc import Iterable

from leery.explaining import Cause, ClassChange, Fault
from leery.metrics import METRICS
from leery.report.estimate.sentences import subject
from leery.report.explain.sentences import name_of, worsening
from leery.report.numbers import about, figure
from leery.report.trend.wording import PeriodNames, capitalised, listed
from leery.trending import Episode, Period, Trend
from leery.trending.courses import SegmentCourse, segment_courses
from leery.trending.results import Account

_PLACES = 2  # segments that one episode names
_WORTH_SAYING = 0.25  # of the fall, for a cause


def account(trend: Trend, episode: Episode) -> Account:
    when = PeriodNames(trend).span(trend.periods[episode.first : episode.last + 1])
    return Account(episode.state, when, _size(trend, episode), _place(trend, episode), _cause(trend, episode))


def against(episode: Episode) -> str:
    """Such as "about 61.0% (55.0% to 66.0%), against 75.0%"."""
    limit = episode.limit
    return f"{about(limit.metric, episode.figure)}, against {figure(limit.metric, limit.usual)}"


def own_reference(trend: Trend, episode: Episode) -> bool:
    """Whether a segment's episode is set against its own rows. If it is not, the segment may always have been hard."""
    segments = trend.periods[episode.worst].segments
    return all(each.reference_rows is not None for each in segments if each.name == episode.segment)


def reasons(causes: Iterable[Cause], classes: Iterable[ClassChange]) -> list[str]:
    """The main causes of a fall, and the class that stands out most."""
    main = [(cause, cause.part) for cause in causes if cause.part and cause.part >= _WORTH_SAYING]
    said = [
        f"{name_of(cause)} ({f'{part:.0%}' if part < 1 else 'all'} of the {worsening(cause.metric)})"
        for cause, part in main
    ]
    if main[1:]:  # their shares would add up to more than the whole, if the third made up for some of it
        said = [", and less so ".join(name_of(cause) for cause, _ in main)]
    return said + [each.text for each in classes if each.stands_out][:1]


def faults(found: Iterable[Fault]) -> list[str]:
    """Those of one kind in the same periods are told as one."""
    alike: dict[object, list[Fault]] = {}
    for fault in found:
        alike.setdefault((fault.kind, fault.periods), []).append(fault)
    return [
        first.text + (f" (so too {listed(each.column for each in others)})" if others else "")
        for first, *others in alike.values()
    ]


def moved(period: Period) -> str:
    """The features that moved most, or else the outputs."""
    named = period.leads or [each for each in period.outputs if each.moved and not period.too_small]
    others = sum(each.moved for each in period.features) - len(named)
    return listed([f"{each.name} ({each.detail})" for each in named] + [f"{others:,} more"] * (others > 0))


def _size(trend: Trend, episode: Episode) -> str:
    limit, names, worst = episode.limit, PeriodNames(trend), trend.periods[episode.worst]
    over = f"over {names.count(len(episode.span))}, " if len(episode.span) > 1 else ""
    words = capitalised(f"{over}{subject(limit)} was {against(episode)}")
    if episode.segment:
        whole = "" if own_reference(trend, episode) else " in the whole reference"
        return f"{words}{whole}, on {episode.rows:,} rows."
    if limit.kind == "errors" and limit.margin and episode.figure.value is not None:
        words += f": {1 + limit.fall(episode.figure.value) / limit.margin:.1f} times the errors"
    if len(episode.span) == 1:
        return f"{words}."
    lowest = worst.figure(limit)
    at_worst = f"; at worst {'about ' * (lowest.low != lowest.high)}{figure(limit.metric, lowest.value)}"
    return f"{words}{at_worst}, {names.during(worst)}."


def _place(trend: Trend, episode: Episode) -> str:
    """The segments that lost most in it, and the first slice."""
    if episode.segment:
        return episode.segment
    sharing = {each.segment for each in trend.episodes if each.share_in(episode)}
    courses = segment_courses(trend.periods[episode.first : episode.last + 1])
    harmed = sorted(
        (each for each in courses if each.first.name in sharing and each.gravity), key=lambda each: -each.gravity
    )
    named = (_segment(trend, each.harm, len(episode.span)) for each in harmed)
    why = episode.explanation
    told = {each.first.name for each in harmed[:_PLACES]}
    slices = [each.sentence for each in why.slices[:1] if each.text not in told] if why and why.measured else []
    return "; ".join(filter(None, [listed(named, _PLACES), *(_by(trend, episode) + each for each in slices)]))


def _by(trend: Trend, episode: Episode) -> str:
    """Slices and causes are of the task's main metric, which need not be the one that the user judges by."""
    main = next((each.metric for each in (episode.explanation, *episode.causes) if each), trend.metric)
    return "" if main == trend.metric else f"by {METRICS[main].title}, "


def _segment(trend: Trend, harm: SegmentCourse, periods: int) -> str:
    first, exact = harm.first, all(each.figure.low == each.figure.high for each in harm.segments.values())
    now, usual = (figure(first.metric, value) for value in (harm.value, first.reference.value))
    length = f" in {PeriodNames(trend).count(harm.harmed)}" if harm.harmed < periods else ""
    before = f"against {usual} in the whole reference" if first.reference_rows is None else f"was {usual}"
    return f"{first.name} ({'about ' * (not exact)}{now}{length}, {before})"


def _cause(trend: Trend, episode: Episode) -> str:
    """What moved is only a lead, and is given if the labels name no cause, or blame the inputs."""
    if fault := trend.mislabelled(trend.periods[episode.first : episode.last + 1]):
        return f"a data fault: {fault.text}"
    why, worst = episode.explanation, trend.periods[episode.worst]
    classes = sorted(why.classes, key=lambda each: each.name != episode.limit.of_class) if why and why.measured else ()
    said = reasons(episode.causes, classes)
    if said and episode.causes:
        said[0] = _by(trend, episode) + said[0]
    if said and not why and worst.features:
        said[0] += ", going by the outputs and not the features"
    by_inputs = not episode.causes or episode.causes[0].name == "input_mix"
    if by_inputs and not episode.segment and episode in trend.told and (leads := moved(worst)):
        during = f"{PeriodNames(trend).during(worst)}, " if len(episode.span) > 1 else ""
        said.append(f"{during}there was a change in {leads}")
    return "; ".join(said)
