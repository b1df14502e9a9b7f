"""What a monitor reports: episodes, the events in their course, what they rest on, and what became of its input."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal, TypeAlias

from leery.config import Signal
from leery.estimation import HARMED, STATES, Estimate, Judgement, State
from leery.labels import LabelCounts
from leery.metrics import Figure
from leery.monitoring.records import Direction
from leery.options import TaskKind
from leery.storage import codec
from leery.words import Worded

Kind: TypeAlias = Literal["start", "end", "worsen", "ease"]
Course: TypeAlias = Literal["worsening", "easing"]


@dataclass(frozen=True)
class Moved:
    """A class's share of the predictions, before and now. No `name` is all that the reference lacks, or no tag."""

    name: str | None
    before: float
    now: float


@dataclass(frozen=True, kw_only=True)
class Movement:
    """How the outputs of some rows differ from the reference's.

    Attributes:
        whole: whether the `rows` are all of the episode's, and not only its latest.
        early: whether they are too few to tell a new mix of classes from other changes.
        confidence: their mean. `confidence_for_classes` is the reference's, were its mix of classes theirs.
            A regressor has none.
        classes: those whose share has moved beyond chance, the surest first. A row of tags goes by its likeliest.
        measure: now and in the reference, the share of embeddings that lie far out, or the mean of any other
            `signal` that is a number, but for confidence.
    """

    task: TaskKind = "classification"
    signal: Signal
    direction: Direction | None
    rows: int
    whole: bool
    early: bool
    confidence: float | None
    reference_confidence: float | None
    confidence_for_classes: float | None
    classes: tuple[Moved, ...]
    measure: tuple[float, float] | None


@dataclass(frozen=True, kw_only=True)
class Reason(Worded):
    """Why the monitor is in a state. `text` says it in words.

    Attributes:
        judgement: what the rule for harm made of the rows last looked at, if there has been such a look.
        cause: anything else that the state is due to.
    """

    state: State
    judgement: Judgement | None = None
    cause: Literal["few_rows", "unlabelled_reference", "rebaselined", "corrected", "chance_conflict"] | None = None
    text: str = field(init=False)


@dataclass(frozen=True, kw_only=True)
class Event(Worded):
    """A turn in an episode. Rows count from 0, skipped ones included.

    Attributes:
        kind: `start` or `end`. An open episode of harm can also `worsen` or `ease`.
        episode: its number, from 1.
        row: the row that raised the event, or for late labels the last row seen. `time` is that row's, in UTC.
        since: the estimated first row of what the event reports.
        signal: the one that best explains the episode. An `end` has seen more of it than its `start`.
        direction: which way that signal moved. None for `classes`, `tags` and `labels`.
        detail: in words, the `reason` for an episode of harm, the `movement` of the outputs, and why harm `ended`.
        estimate: of the episode's rows, from their outputs, if the reference has labels. At a `start` these are
            the few rows that raised the alarm, so it is rough and leans towards the unusual.
        state: the monitor's, after the event.
    """

    format: Literal[1] = 1
    kind: Kind
    episode: int
    row: int
    time: datetime | None
    since: int
    signal: Signal | Literal["labels"]
    direction: Direction | None
    detail: str = field(init=False)
    estimate: Estimate | None
    state: State
    reason: Reason | None = None
    movement: Movement | None = None
    ended: Reason | None = None

    def to_dict(self) -> dict[str, Any]:
        """The line that `leery watch --json` prints."""
        record: dict[str, Any] = codec.to_plain(self)
        return record


@dataclass(frozen=True, kw_only=True)
class Episode(Worded):
    """A stretch of the stream that differs from the reference, or one in which the model is at risk or hurt.

    It began at about row `since` and the alarm came at row `start`. Normal rows came back at about `until`, and the
    episode was closed at `end`; both are None while it is open. `signal`, `direction`, `detail`, `estimate`, `reason`
    and `movement` are as in `Event`, and are brought up to date as the episode goes on.

    Attributes:
        time: that of `start`. Likewise `since_time`, `until_time` and `end_time`.
        rows: from `since` up to `until`, or so far. `last_time` is the time at which they stop.
        state: the monitor's latest while the episode was open, and `worst` its worst.
        course: the way in which it last moved, if it has not stayed as it began.
        size: the least share of its rows that differ from the reference's, at its greatest.
        fall: the greatest fall in the monitor's metric, and `metrics` are all of them at that time.
        like_chance: whether it is over, and held little more evidence than a false alarm does.
        rebaselined: whether it was closed by accepting its rows as the new normal.
        withdrawn: whether it rested on nothing but labels that have since been corrected.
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
    detail: str = field(init=False)
    estimate: Estimate | None
    reason: Reason | None = None
    movement: Movement | None = None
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
    withdrawn: bool = False

    @property
    def duration(self) -> timedelta | None:
        """How long it lasted, or has lasted so far. None without times, or if they run backwards."""
        if self.since_time is None or self.last_time is None or self.last_time < self.since_time:
            return None
        return self.last_time - self.since_time

    @property
    def severity(self) -> tuple[int, float]:
        """A key to sort by, the worst last: first the worst state, then how many rows it cost or touched."""
        share = abs(self.fall) if self.worst in HARMED and self.fall else 0 if self.like_chance else self.size
        return STATES.index(self.worst), share * self.rows

    def event(self, kind: Kind, **known: Any) -> Event:
        """An event that tells what is known of this episode."""
        known |= {name: getattr(self, name) for name in ("signal", "direction", "estimate", "reason", "movement")}
        return Event(kind=kind, episode=self.number, **known)

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain JSON values."""
        record: dict[str, Any] = codec.to_plain(self)
        return record


@dataclass(frozen=True)
class Intake:
    """What a monitor has set aside, or has yet to use.

    Attributes:
        repeated_rows: came again, and were passed over.
        labels: what became of the late ones. The `unmatched` await their row, or came after it had left the window.
        new_classes: how many labels have named each of the commonest classes that the model lacks.
    """

    repeated_rows: int = 0
    labels: LabelCounts = field(default_factory=LabelCounts)
    new_classes: dict[str, int] = field(default_factory=dict)


@dataclass(eq=False, repr=False, kw_only=True)
class LabelReceipt(list[Event]):
    """The events that some late labels raised, and what became of each label.

    Attributes:
        matched: found its row, and was counted.
        corrected: took the place of another label on its row.
        unknown: no row in the window has its id. It is kept for one to come.
        repeated: had been given before.
        conflicting: is outdated by another label for its row.
        no_answer: said "unsure" or the like.
        new_class: of those that were counted, named a class that the model lacks.
    """

    matched: int
    corrected: int
    unknown: int
    repeated: int
    conflicting: int
    no_answer: int
    new_class: int
