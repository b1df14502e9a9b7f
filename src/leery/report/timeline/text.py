"""Events and timelines in words, for the terminal and the page."""

from collections.abc import Iterable, Mapping
from dataclasses import astuple
from datetime import datetime, timedelta

from leery.errors import hidden, listing
from leery.estimation import HARMED, Estimate
from leery.metrics import METRICS, Figure
from leery.monitoring import Episode, Event, LabelReceipt, Timeline
from leery.report.estimate.sentences import passed
from leery.report.numbers import figure as figure
from leery.report.numbers import figure_range as figure_range
from leery.report.numbers import percent

_UNITS = {"years": 365 * 86_400, "days": 86_400, "hours": 3600, "minutes": 60}
_MOST_NAMED = 5
_ALSO_SHOWN = {"regression": ("bias", "coverage")}
_ADVICE = {
    "changed": "Look when there is time. If this is the new normal, rebaseline.",
    "at_risk": "Label some recent rows now. Enough labels will confirm the harm, or clear it.",
    "hurt": "Act now: the labels show that the model has got worse.",
}


def event(raised: Event) -> str:
    when = f"row {raised.row:,}" + (f" ({moment(raised.time)})" if raised.time else "")
    now = f"{state(raised.state)}, " if raised.state in HARMED and raised.kind != "end" else ""
    if raised.kind in ("worsen", "ease"):
        heading = f"episode {raised.episode} {raised.kind}s at {when}: {now}{change(raised)}"
    else:
        since = f"{'changed' if raised.kind == 'start' else 'normal'} since row {raised.since:,}"
        withdrawn = raised.ended and raised.ended.cause == "corrected"
        what = "withdrawn" if withdrawn else f"{now}{change(raised)}; {since}"
        heading = f"{raised.kind} of episode {raised.episode} at {when}: {what}"
    return heading + _findings(raised)


def aside(news: LabelReceipt | Episode | Timeline) -> str:
    """What a job has to say besides its events."""
    if isinstance(news, Timeline):
        return budget(news)
    if isinstance(news, Episode):
        return f"episode {news.number} now looks like {change(news)}{_findings(news)}"
    return (
        f"among the rows seen before, {news.matched:,} labels are new, {news.corrected:,} corrected "
        f"and {news.repeated:,} repeated"
    )


def after_run(timeline: Timeline, stream: str, *, new_rows: int, old_rows: int) -> str:
    """How things stand. A stream that brought nothing must not read like a quiet one."""
    name = "standard input" if stream == "-" else hidden(stream)
    if new_rows:
        return summary(timeline)
    if old_rows:
        return f"{name} has no new rows: all were seen before.\n{summary(timeline)}"
    empty = f"{name} is empty: it has no usable rows, so nothing was watched."
    quiet = timeline.state == "steady" or not timeline.rows
    return empty if quiet else f"{empty}\n{summary(timeline)}"


def summary(timeline: Timeline) -> str:
    """How things stand, the worst that has happened, and what was watched."""
    lines = [headline(timeline)]
    if timeline.alarming:
        lines[0] += f" {course(timeline.episodes[-1])}{_findings(timeline.episodes[-1])}"
    if timeline.state != "steady":
        reason = "" if timeline.reason in lines[0] else f" {timeline.reason}"
        lines.append(f"State: {state(timeline.state)}.{reason}")
    if worst := past_worst(timeline):
        lines.append(f"{worst_of(timeline, worst)} {course(worst)}\n  {worst.detail}")
    return "\n".join([*lines, *cautions(timeline), f"{extent(timeline)} {budget(timeline)}"])


def headline(timeline: Timeline) -> str:
    """How things stand. It is never reassuring unless the state is `steady`."""
    count = timeline.episode_count
    if timeline.alarming:
        last = timeline.episodes[-1]
        since = moment(last.since_time) if last.since_time else f"row {last.since:,}"
        return f"Episode {last.number:,} is open: {change(last)} since {since}."
    if timeline.rows == timeline.skipped:
        return "Every row so far was skipped as bad." if timeline.rows else "Nothing has been watched yet."
    if timeline.state in HARMED:
        return f"{'Labels show' if timeline.state == 'hurt' else 'The outputs point to'} harm."
    episodes = f"No episode is open; {count:,} {'has' if count == 1 else 'have'} ended." if count else "No episodes."
    lead = {"changed": "The stream has changed. ", "unknown": "It is not known how the model is doing. "}
    return lead.get(timeline.state, "") + episodes


def in_a_word(timeline: Timeline) -> str:
    """For a browser's tab."""
    if timeline.alarming and timeline.alarm_on == "change":
        return "alarming"
    if timeline.rows == timeline.skipped:
        return "no rows"
    return "quiet" if timeline.state == "steady" else state(timeline.state)


def past_worst(timeline: Timeline) -> Episode | None:
    """The worst episode, if it is over. A long change may hide a short incident of harm, and then it is that."""
    worst, incident = timeline.worst, next(iter(worst_first(timeline.harms)), None)
    if incident and (worst is None or worst.worst == "changed" or worst.rows > 2 * incident.rows):
        worst = incident
    return worst if worst and worst.end is not None and not worst.withdrawn else None


def worst_of(timeline: Timeline, worst: Episode) -> str:
    noun, kin = ("episode", timeline.episodes) if worst in timeline.episodes else ("incident", timeline.harms)
    count = kin[-1].number
    which = f"The worst of {count:,} {noun}s was number {worst.number:,}" if count > 1 else f"There was one {noun}"
    return f"{which}: {state(worst.worst)}, {change(worst)}, for {length(worst)}."


def course(episode: Episode) -> str:
    """When it began, when it ended, and how long it lasted."""
    began = f"It began at {_place(episode.since, episode.since_time)}"
    if episode.until is None:
        return f"{began} and has lasted {length(episode)}." + (f" It is {episode.course}." if episode.course else "")
    ended = "was accepted as the new normal" if episode.rebaselined else "ended"
    return f"{began} and {ended} at {_place(episode.until, episode.until_time)}, after {length(episode)}."


def length(episode: Episode) -> str:
    """A time, unless the rows have none, or all have the same."""
    return duration(episode.duration) if episode.duration else rows(episode.rows)


def rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"


def change(what: Event | Episode) -> str:
    limit = what.reason and what.reason.judgement and what.reason.judgement.limit
    if what.signal == "labels" and limit and limit.kind == "class":
        return "a class's recall down"
    names = {"classes": "class mix", "labels": "errors up", "embeddings": "unfamiliar inputs", "tags": "tag mix"}
    return names.get(what.signal) or f"{state(what.signal)} {what.direction}"


def state(name: str) -> str:
    return name.replace("_", " ")


def advice(timeline: Timeline) -> str | None:
    if timeline.state in HARMED and any(units.ongoing for units in timeline.units):
        return "Check where the labels come from, and send them again in the reference's units."
    if timeline.state == "changed" and not timeline.reference_metrics:
        return "Check whether this does harm. Without labels in the reference, leery cannot tell."
    if timeline.state == "unknown" and timeline.labelled_rows:
        return "Label more recent rows."
    return _ADVICE.get(timeline.state)


def cautions(timeline: Timeline) -> list[str]:
    """What the reference cannot show, and what became of the rows and labels that were not simply counted."""
    intake, labels = timeline.intake, timeline.intake.labels
    noun = "tag" if timeline.task.kind == "multilabel" else "class"
    counts = {
        "matching no row, since it has yet to come or has left the window": labels.unmatched,
        "corrected": labels.corrected,
        "giving no answer": labels.no_answer,
        f"naming a {noun} that the model lacks ({listing(intake.new_classes)})": sum(intake.new_classes.values()),
    }
    said = [f"Data fault: {len(units.span):,} labels {units.text}, and count as they are." for units in timeline.units]
    said += [timeline.commonest.sentence] if timeline.commonest else []
    if timeline.metric and METRICS[timeline.metric].needs_labels:
        said.append(f"Outputs alone cannot tell {metric_name(timeline.metric)}, so only labels can show harm.")
    if any(counts.values()):
        said.append(f"Labels {'; '.join(f'{what}: {count:,}' for what, count in counts.items() if count)}.")
    return said + [f"Rows that came again, and count once: {intake.repeated_rows:,}."] * bool(intake.repeated_rows)


def worst_first(episodes: Iterable[Episode]) -> list[Episode]:
    return sorted(episodes, key=lambda episode: episode.severity, reverse=True)


def extent(timeline: Timeline) -> str:
    """The rows and their dates, and what chance may explain."""
    skipped = f", of which {timeline.skipped:,} skipped as bad" if timeline.skipped else ""
    first, last = timeline.first_time, timeline.last_time
    dates = f", from {moment(first)} to {moment(last)}" if first and last else ""
    labels = f" Labelled: {timeline.labelled_rows:,}." if timeline.labelled_rows else ""
    return f"Rows seen: {timeline.rows:,}{skipped}{dates}.{labels}{_rebaselined(timeline)}{_chance(timeline)}"


def budget(timeline: Timeline) -> str:
    """What is watched, and how often a false alarm is allowed."""
    interval = timeline.false_alarm_interval
    as_time = "" if interval is None else f", or one per {duration(interval)} at this pace"
    tolerance = f", ignoring changes to {100 * timeline.tolerance:g}% of rows or fewer" if timeline.tolerance else ""
    return (
        f"Watching {', '.join(timeline.signals)}{tolerance}.{_episode_rule(timeline)} "
        f"Budget: one false alarm per {timeline.false_alarm_every:,} predictions{as_time}."
    )


def moment(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S} UTC"


def duration(length: timedelta) -> str:
    """
    >>> duration(timedelta(seconds=100_000)), duration(timedelta(days=12.34)), duration(timedelta(seconds=0.5))
    ('28 hours', '12 days', '0.5 seconds')
    """
    seconds = length.total_seconds()
    unit, size = next(((unit, size) for unit, size in _UNITS.items() if seconds >= 2 * size), ("seconds", 1))
    return f"{seconds / size:,.0f} {unit}" if seconds / size >= 10 else f"{seconds / size:.2g} {unit}"


def metrics_shown(timeline: Timeline) -> list[str]:
    """The main limit's. A binary model can fail its positive class while that holds, so more is shown of it."""
    wanted = [limit.metric for limit in timeline.limits if limit.of_class in (None, timeline.positive)]
    wanted += [name for name, metric in METRICS.items() if metric.one_sided and timeline.positive]
    wanted += _ALSO_SHOWN.get(timeline.task.kind, ())
    known = [name for name, metric in timeline.reference_metrics.items() if metric.value is not None]
    return [name for name in dict.fromkeys(wanted) if name in known]


def metric_name(name: str) -> str:
    return METRICS[name].title


def metric_title(name: str, positive: str | None = None) -> str:
    """
    >>> metric_title("roc_auc", "fraud"), metric_title("recall", "fraud"), metric_title("recall")
    ('ROC AUC', "Recall of class 'fraud'", 'Recall')
    """
    words = metric_name(name)
    of_class = f" of class {positive!r}" if positive is not None and METRICS[name].one_sided else ""
    return words[0].upper() + words[1:] + of_class


def basis(metrics: Mapping[str, Figure]) -> str:
    sources = {"outputs": "estimated from outputs", "labels": "from labels", "both": "from outputs and labels"}
    return sources[next(iter(metrics.values())).basis]


def estimated(guess: Estimate) -> str:
    name, usual = guess.metric, guess.reference_metrics.get(guess.metric)
    value, low, high = (figure(name, each) for each in astuple(guess.metrics[name])[:3])
    return (
        f"Estimated {metric_name(name)} on those rows: {value} (90% range {low} to {high}), "
        f"against {figure(name, usual.value if usual else guess.reference_accuracy)} in the reference."
    )


def _findings(about: Event | Episode) -> str:
    """The detail and the estimate, on indented lines. Outputs alone say nothing of what only labels have shown."""
    guess = None if about.signal == "labels" else about.estimate
    guess = None if guess and guess.accuracy is None and about.reason else guess  # the reason has its figure
    lines = [about.detail, *([estimated(guess) + _positives(guess)] if guess else [])]
    return "".join(f"\n  {line}" for line in lines)


def _positives(guess: Estimate) -> str:
    known = {each.title: found.value for name, found in guess.metrics.items() if (each := METRICS[name]).one_sided}
    figures = ", ".join(f"{name} is about {percent(value)}" for name, value in known.items() if value is not None)
    return figures and f" {figures.capitalize()}."


def _episode_rule(timeline: Timeline) -> str:
    if not timeline.limits:
        return " The reference has no labels, so an episode is any change, harmful or not."
    if timeline.alarm_on == "change":
        return ""
    classes = ", or a class's recall more than halved" * (len(timeline.limits) > 1)
    return f" An episode is a stretch in which {passed(timeline.limits[0])}{classes}."


def _place(row: int, time: datetime | None) -> str:
    return f"{moment(time)} (row {row:,})" if time else f"row {row:,}"


def _rebaselined(timeline: Timeline) -> str:
    return "".join(f" Last rebaselined at {_place(*last)}." for last in timeline.rebaselines[-1:])


def _chance(timeline: Timeline) -> str:
    """Of the episodes that look like chance, no more than the budget of false alarms would explain."""
    faint = [f"{episode.number:,}" for episode in timeline.episodes if episode.like_chance]
    allowed = max(1, (timeline.rows - timeline.skipped) // timeline.false_alarm_every)
    if not faint:
        return ""
    if len(faint) > min(allowed, _MOST_NAMED):
        return f" Chance alone may account for about {min(allowed, len(faint)):,} of the {len(faint):,} faint episodes."
    return f" Chance alone may account for episode{'s' * (len(faint) > 1)} {', '.join(faint)}."
