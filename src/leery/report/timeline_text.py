"""Events and timelines in words, for the terminal and the page."""

from datetime import datetime, timedelta

from leery.estimation import Estimate
from leery.monitoring import Episode, Event, Timeline
from leery.report.numbers import percent

_UNITS = {"years": 365 * 86_400, "days": 86_400, "hours": 3600, "minutes": 60}


def event(raised: Event) -> str:
    when = f"row {raised.row:,}" + (f" ({moment(raised.time)})" if raised.time else "")
    since = "changed" if raised.kind == "start" else "normal"
    heading = (
        f"{raised.kind} of episode {raised.episode} at {when}: {change(raised)}; {since} since row {raised.since:,}"
    )
    return heading + _findings(raised)


def change(what: Event | Episode) -> str:
    return "class mix" if what.signal == "classes" else f"{what.signal} {what.direction}"


def renamed(before: Episode, now: Episode) -> str | None:
    """What to say if more rows have shown an open episode to be another kind of change than it seemed."""
    if before.number != now.number or change(before) == change(now):
        return None
    return f"episode {now.number} now looks like {change(now)}{_findings(now)}"


def summary(timeline: Timeline) -> str:
    """How things stand, with all that is known by now about an open episode."""
    findings = _findings(timeline.episodes[-1]) if timeline.alarming else ""
    return f"{headline(timeline)}{findings}\n{extent(timeline)} {budget(timeline)}"


def headline(timeline: Timeline) -> str:
    count = timeline.episode_count
    if timeline.alarming:
        last = timeline.episodes[-1]
        return f"Episode {last.number:,} is open: {change(last)} since row {last.since:,}."
    if timeline.rows == timeline.skipped:
        return "Nothing has been watched yet."
    return f"No episode is open; {count:,} {'has' if count == 1 else 'have'} ended." if count else "No episodes."


def extent(timeline: Timeline) -> str:
    skipped = f", of which {timeline.skipped:,} skipped as bad" if timeline.skipped else ""
    allowed = min((timeline.rows - timeline.skipped) // timeline.false_alarm_every, timeline.episode_count)
    by_chance = f" Chance alone may account for about {allowed:,} of the episodes." if allowed else ""
    return f"Rows seen: {timeline.rows:,}{skipped}.{by_chance}"


def budget(timeline: Timeline) -> str:
    """What is watched, and how often a false alarm is allowed."""
    interval = timeline.false_alarm_interval
    as_time = "" if interval is None else f", or one per {duration(interval)} at this pace"
    tolerance = f", ignoring changes to {100 * timeline.tolerance:g}% of rows or fewer" if timeline.tolerance else ""
    return (
        f"Watching {', '.join(timeline.signals)}{tolerance}. "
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


def accuracy(guess: Estimate) -> str:
    return (
        f"Estimated accuracy on those rows: {percent(guess.accuracy)} (90% range {percent(guess.low)} to "
        f"{percent(guess.high)}), against {percent(guess.reference_accuracy)} in the reference."
    )


def _findings(about: Event | Episode) -> str:
    """The detail and the estimate, on indented lines."""
    return f"\n  {about.detail}" + (f"\n  {accuracy(about.estimate)}" if about.estimate else "")
