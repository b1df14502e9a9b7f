"""One story: how it is now, then the gravest episodes, then what to do."""

from collections import Counter

from leery.estimation import Limit
from leery.report.estimate.sentences import passed, subject
from leery.report.numbers import about, figure
from leery.report.trend.advice import advice, in_doubt
from leery.report.trend.episodes import account, against, faults, moved, own_reference
from leery.report.trend.wording import NAMED, PeriodNames, capitalised, counted, listed, worse
from leery.trending import Episode, Period, Trend
from leery.trending.courses import segment_courses
from leery.trending.results import Summary

NOTES = ("Labels", "Reference")
"""The findings that qualify the story, and are no part of it."""


def summarise(trend: Trend) -> Summary:
    if all(period.state == "unknown" for period in trend.periods):
        headline, findings = "No period can be judged.", {"Why": max(trend.periods, key=lambda each: each.rows).reason}
    else:
        headline = f"{_now(trend)}{_so_far(trend)}"
        findings = {"When": _when(trend), "Where": _where(trend), "What moved": _moved(trend)}
    findings |= {
        "Data faults": _sentence(faults(trend.faults)),
        "Unfamiliar rows": _sentence([group.text for group in trend.groups or ()]),
        "Labels": _labels(trend),
        "Reference": trend.reference.commonest.sentence if trend.reference.commonest else "",
    }
    if trend.groups == ():
        findings["Unfamiliar rows"] = "The embeddings show no group of them."
    told = tuple(account(trend, each) for each in sorted(trend.told, key=lambda each: (-each.last, -each.first)))
    return Summary(
        trend.state, headline, told, {topic: words for topic, words in findings.items() if words}, advice(trend)
    )


def why_unknown(trend: Trend) -> str:
    period = in_doubt(trend)
    return f"{capitalised(PeriodNames(trend).of(period))}: {period.reason}"


def limit_told_of(trend: Trend) -> Limit:
    """That of the gravest episode of all rows, or else the main one."""
    return next((each.limit for each in trend.distinct if not each.segment), trend.limits[0])


def _now(trend: Trend) -> str:
    names, now = PeriodNames(trend), trend.periods[trend.now]
    if fault := next((each for each in trend.faults if each.of_labels and each.ongoing), None):
        return f"There is a data fault: {fault.text}. Until that is mended, they say nothing of the model."
    if trend.state == "unknown":
        return f"It is not known how the model did {names.during(in_doubt(trend))}. {in_doubt(trend).reason}"
    if trend.current and not trend.current[0].segment:
        return _down(trend, trend.current[0])
    limit = limit_told_of(trend)
    name, found = capitalised(subject(limit)), now.judged_figure(limit)
    if trend.rules_out_harm(limit) and limit.fall(found.value or 0) <= limit.margin / 2:
        was_down = any(each.state == "hurt" and not each.segment for each in trend.episodes)
        holds = f"{'is' if now.labelled_rows else 'appears to be'} {'back' if was_down else 'holding'}"
    else:
        holds = "shows no harm" if trend.current else "shows no harm now,"
    if trend.current:
        state = trend.current[0].state
        places = listed(dict.fromkeys(str(each.segment) for each in trend.current if each.state == state))
        has = "has" if state == "hurt" else "may have"
        if not all(own_reference(trend, each) for each in trend.current if each.state == state):
            return f"{name} {holds} overall, but it {'is' if state == 'hurt' else 'may be'} poor where {places}."
        return f"{name} {holds} overall, but it {has} {worse(limit.metric)[2]} where {places}."
    if now.state == "changed" and not trend.episodes:
        name = f"The data has changed, but {subject(limit)}"
    return f"{name} {holds} at {_figures(trend, now, limit)}."


def _down(trend: Trend, episode: Episode) -> str:
    """Of an episode of all rows that has not been seen to end."""
    names, hurt, limit = PeriodNames(trend), episode.state == "hurt", episode.limit
    name, now, (down, fell, fallen) = capitalised(subject(limit)), trend.periods[trend.now], worse(limit.metric)
    if episode.last < trend.now:
        then = trend.periods[max(episode.harmed, key=lambda at: (trend.periods[at].labelled_rows > 0, at))]
        when = f"when labels last came, {names.during(then)}"
        return f"{name} {'was' if hurt else 'seemed to be'} {down} {when}: {_figures(trend, then, limit)}."
    if not now.harmed:  # an episode goes on through periods that are only somewhat down
        since = names.start_of(trend.periods[episode.first])
        words = f"{name} {'was' if hurt else 'seemed to be'} {down} from {since}, and is not plainly back. It stands at"
    elif episode.first < trend.now:
        since = names.start_of(trend.periods[episode.first])
        words = f"{name} {'has been' if hurt else 'seems to have been'} {down} since {since}. It stands at"
    else:
        words = f"{name} {fell if hurt else 'may have ' + fallen} {names.during(now)}, to"
    early = " It is too early to say whether it has recovered." if episode.last < trend.latest else ""
    return f"{words} {_figures(trend, now, limit)}.{early}"


def _so_far(trend: Trend) -> str:
    """What came before the present episode, so that a calm end does not hide it."""
    earlier = [each for each in trend.distinct if each not in trend.current]
    if fault := trend.mislabelled(period for each in earlier for period in trend.periods[each.first : each.last + 1]):
        return "" if fault.ongoing else f" Earlier there was a data fault: {fault.text}."
    if not earlier:
        return ""
    names, state = PeriodNames(trend), earlier[0].state
    was = "was hurt" if state == "hurt" else "was at risk"
    harmed = [trend.periods[at].state for each in earlier if not each.segment for at in each.harmed]
    if count := harmed.count(state):
        return f" The model {was} in {names.count(count, 'earlier ')}."
    span = names.span(trend.periods[earlier[0].first : earlier[0].last + 1])
    return f" Earlier, it {was} where {earlier[0].segment}: {against(earlier[0])} ({span})."


def _figures(trend: Trend, period: Period, limit: Limit) -> str:
    """Such as "96.0%, against 99.0% in the reference"."""
    judgement, words = period.judgement, about(limit.metric, period.judged_figure(limit))
    if judgement.limit == limit and (neighbours := judgement.before + judgement.after):
        words += f" over {PeriodNames(trend).count(neighbours + 1)}"
    return f"{words}, against {figure(limit.metric, limit.usual)} in the reference"


def _when(trend: Trend) -> str:
    """How many periods passed which limits."""
    names, main = PeriodNames(trend), trend.limits[0]
    judged = [period for period in trend.periods if period.state != "unknown"]
    every = names.count(len(judged)) + (" that can be judged" if len(judged) < len(trend.periods) else "")
    said: list[str] = []
    for state, verb in (("hurt", ""), ("at_risk", "it may be that ")):
        if counts := Counter(period.judgement.limit or main for period in judged if period.state == state):
            how = (
                passed(limit) + (f" ({count:,})" if len(counts) > 1 else "") for limit, count in counts.most_common()
            )
            said.append(f"{counts.total():,} {state.replace('_', ' ')}" + ("" if said else f": {verb}{listed(how)}"))
    if said:
        words = f"Of {every}, {'; and '.join(said)}."
    else:
        values = [value for period in judged if (value := period.judged_figure(main).value) is not None]
        low, high = (figure(main.metric, pick(values, default=None)) for pick in (min, max))
        between = f", with {subject(main)} between {low} and {high}" if low != high else ""
        words = f"{'Over all rows, no' if trend.episodes else 'No'} harm shows in {every}{between}."
    if trend.latest < len(trend.periods) - 1:
        return f"{words} After {names.of(trend.periods[trend.latest])} there is too little to judge."
    if trend.lately()[1:]:
        return f"{words} The latest {trend.unit} has only {counted(trend.periods[-1].rows, 'row')} so far."
    return words


def _where(trend: Trend) -> str:
    """The segments that are harmed most often, in the whole log."""
    courses, names = segment_courses(trend.periods), PeriodNames(trend)
    judged, with_episodes = [each for each in courses if each.looked_at], {each.segment for each in trend.episodes}
    harmed = [f"{each.first.name} ({names.count(each.harmed)})" for each in courses if each.first.name in with_episodes]
    if harmed:
        some = f"{len(harmed):,} of {counted(max(len(judged), len(harmed)), 'segment')}"
        return f"There are signs of harm in {some}{', most often' if harmed[NAMED:] else ':'} {listed(harmed[:NAMED])}."
    if judged:
        return f"No segment stands out, of {len(judged):,} that can be judged."
    return f"No segment has enough rows in any one {trend.unit}; choose longer periods." if courses else ""


def _moved(trend: Trend) -> str:
    """Unless an episode tells of the present."""
    now = trend.periods[trend.now]
    if any(trend.now in each.span and not each.segment for each in trend.told) or not moved(now):
        return ""
    return f"{capitalised(PeriodNames(trend).during(now))}: {moved(now)}."


def _sentence(findings: list[str]) -> str:
    more = f"; and {len(findings) - NAMED:,} more" if findings[NAMED:] else ""
    return f"{'; '.join(findings[:NAMED])}{more}." if findings else ""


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
        f"of a new {'tag' if trend.task == 'multilabel' else 'class'} ({listed(map(repr, new)) if new else ''})": sum(
            new.values()
        ),
        "rows delivered again and counted once": trend.repeated_rows,
    }
    if any(counts.values()):
        said.append(f"Also: {', '.join(f'{count:,} {what}' for what, count in counts.items() if count)}.")
    return " ".join(said)
