"""What a monitor reports: episodes, and the events that start and end them."""

from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Literal

from leery.estimation import Estimate
from leery.monitoring.settings import Direction, Signal

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Event:
    """The start or the end of an episode. Rows count from 0, skipped ones included.

    Attributes:
        episode: its number, from 1.
        row: the row that raised the event, and `time` is that row's, in UTC.
        since: the estimated first row of the change, or of the return to normal.
        signal: the one that best explains the episode. An `end` has seen more of it than its `start`.
        direction: which way that signal moved. None for `classes`.
        detail: a sentence with the size of the change and the classes that moved.
        estimate: accuracy on the episode's rows, if the reference has labels. At a `start` these are
            the few rows that raised the alarm, so it is rough and leans towards the unusual.
    """

    format: int = FORMAT
    kind: Literal["start", "end"]
    episode: int
    row: int
    time: datetime | None
    since: int
    signal: Signal
    direction: Direction | None
    detail: str
    estimate: Estimate | None

    def to_dict(self) -> dict[str, Any]:
        """The line that `leery watch --json` prints."""
        return _plain(self)


@dataclass(frozen=True, kw_only=True)
class Episode:
    """A stretch of the stream that differs from the reference.

    The change began at about row `since` and the alarm came at row `start`. Normal rows came back
    at about `until`, and the episode was closed at `end`; both are None while it is open. `time`
    and `end_time` are those of `start` and `end`. The rest is as in `Event`, and is brought up
    to date as the episode goes on.
    """

    number: int
    since: int
    start: int
    until: int | None = None
    end: int | None = None
    time: datetime | None
    end_time: datetime | None = None
    signal: Signal
    direction: Direction | None
    detail: str
    estimate: Estimate | None

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain JSON values."""
        return _plain(self)

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> "Episode":
        """The inverse of `to_dict`."""
        parsed: dict[str, Any] = {
            name: record[name] and datetime.fromisoformat(record[name]) for name in ("time", "end_time")
        }
        parsed["estimate"] = record["estimate"] and Estimate.from_dict(record["estimate"])
        return cls(**record | parsed)


def latest_event(episode: Episode) -> Event:
    """The episode's end if it has one, or else its start."""
    shared: dict[str, Any] = {name: getattr(episode, name) for name in ("signal", "direction", "detail", "estimate")}
    if episode.end is None or episode.until is None:
        return Event(
            kind="start", episode=episode.number, row=episode.start, time=episode.time, since=episode.since, **shared
        )
    return Event(
        kind="end", episode=episode.number, row=episode.end, time=episode.end_time, since=episode.until, **shared
    )


def _plain(record: Event | Episode) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, datetime):
            return value.isoformat().replace("+00:00", "Z")
        return value.to_dict() if isinstance(value, Estimate) else value

    return {field.name: plain(getattr(record, field.name)) for field in fields(record)}
