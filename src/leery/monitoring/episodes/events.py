"""What a monitor reports: episodes, the events in their course, and what became of late labels."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from datetime import datetime, timedelta
from typing import Any, Literal, TypeAlias

from leery.estimation import Estimate
from leery.metrics import Figure
from leery.monitoring.settings import Direction, Signal

FORMAT = 1

Kind: TypeAlias = Literal["start", "end", "worsen", "ease"]
State: TypeAlias = Literal["steady", "changed", "at_risk", "hurt"]
Course: TypeAlias = Literal["worsening", "easing"]
STATES: tuple[State, ...] = ("steady", "changed", "at_risk", "hurt")
"""From the best to the worst."""
HARMED: tuple[State, ...] = ("at_risk", "hurt")


@dataclass(frozen=True, kw_only=True)
class Event:
    """A turn in an episode. Rows count from 0, skipped ones included.

    Attributes:
        kind: `start` or `end`. With `alarm_on="harm"`, an open episode can also `worsen` or `ease`.
        episode: its number, from 1.
        row: the row that raised the event, or for late labels the last row seen. `time` is that row's, in UTC.
        since: the estimated first row of what the event reports.
        signal: the one that best explains the episode. An `end` has seen more of it than its `start`.
        direction: which way that signal moved. None for `classes` and `labels`.
        detail: a sentence with the size of the change and the classes that moved.
        estimate: accuracy on the episode's rows, if the reference has labels. At a `start` these are
            the few rows that raised the alarm, so it is rough and leans towards the unusual.
        state: with `alarm_on="harm"`, the monitor's state after the event; otherwise None.
    """

    format: int = FORMAT
    kind: Kind
    episode: int
    row: int
    time: datetime | None
    since: int
    signal: Signal | Literal["labels"]
    direction: Direction | None
    detail: str
    estimate: Estimate | None
    state: State | None = None

    def to_dict(self) -> dict[str, Any]:
        """The line that `leery watch --json` prints."""
        return {name: value for name, value in _plain(self).items() if name != "state" or value}


@dataclass(frozen=True, kw_only=True)
class Episode:
    """A stretch of the stream that differs from the reference, or one in which the model is at risk or hurt.

    It began at about row `since` and the alarm came at row `start`. Normal rows came back at about `until`, and the
    episode was closed at `end`; both are None while it is open. `signal`, `direction`, `detail` and `estimate` are
    as in `Event`, and are brought up to date as the episode goes on.

    Attributes:
        time: that of `start`. Likewise `since_time`, `until_time` and `end_time`.
        rows: from `since` up to `until`, or so far. `last_time` is the time at which they stop.
        state: the monitor's latest while the episode was open, and `worst` its worst.
        course: the way in which it last moved, if it has not stayed as it began.
        size: the least share of its rows that differ from the reference's, at its greatest.
        fall: the greatest fall in the monitor's metric, and `metrics` are all of them at that time.
        like_chance: whether it is over, and held little more evidence than a false alarm does.
        rebaselined: whether it was closed by accepting its rows as the new normal.
    """

    number: int
    since: int
    start: int
    until: int | None = None
    end: int | None = None
    time: datetime | None
    end_time: datetime | None = None
    signal: Signal | Literal["labels"]
    direction: Direction | None
    detail: str
    estimate: Estimate | None
    since_time: datetime | None = None
    until_time: datetime | None = None
    last_time: datetime | None = None
    rows: int = 0
    state: State = "changed"
    worst: State = "changed"
    course: Course | None = None
    size: float = 0.0
    fall: float | None = None
    metrics: dict[str, Figure] = field(default_factory=dict, hash=False)
    like_chance: bool = False
    rebaselined: bool = False

    @property
    def duration(self) -> timedelta | None:
        """How long it lasted, or has lasted so far. None without times, or if they run backwards."""
        if self.since_time is None or self.last_time is None or self.last_time < self.since_time:
            return None
        return self.last_time - self.since_time

    @property
    def severity(self) -> tuple[int, float]:
        """A key to sort by, the worst last: first the worst state, then how many rows it cost or touched."""
        share = self.fall if self.worst in HARMED and self.fall else 0 if self.like_chance else self.size
        return STATES.index(self.worst), share * self.rows

    def event(self, kind: Kind, *, row: int, time: datetime | None, since: int, state: State | None = None) -> Event:
        """An event that tells what is known of this episode."""
        known: dict[str, Any] = {name: getattr(self, name) for name in ("signal", "direction", "detail", "estimate")}
        return Event(kind=kind, episode=self.number, row=row, time=time, since=since, state=state, **known)

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain JSON values."""
        return _plain(self)

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> "Episode":
        """The inverse of `to_dict`."""
        parsed: dict[str, Any] = {
            name: datetime.fromisoformat(text) for name, text in record.items() if name.endswith("time") and text
        }
        parsed["estimate"] = record["estimate"] and Estimate.from_dict(record["estimate"])
        parsed["metrics"] = {name: Figure(**metric) for name, metric in record.get("metrics", {}).items()}
        return cls(**record | parsed)


class LabelReceipt(list[Event]):
    """The events that some late labels raised, and what became of each label.

    Attributes:
        matched: found its row, and was counted.
        unknown: no row in the window has its id.
        repeated: its row had the same label already.
        conflicting: its row had another label already, which stands.
    """

    def __init__(self, events: Iterable[Event], *, matched: int, unknown: int, repeated: int, conflicting: int) -> None:
        super().__init__(events)
        self.matched, self.unknown, self.repeated, self.conflicting = matched, unknown, repeated, conflicting


def _plain(record: Event | Episode) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, datetime):
            return value.isoformat().replace("+00:00", "Z")
        if isinstance(value, dict):
            return {name: asdict(metric) for name, metric in value.items()}
        return value.to_dict() if isinstance(value, Estimate) else value

    return {each.name: plain(getattr(record, each.name)) for each in fields(record)}
