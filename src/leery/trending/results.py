"""`Trend`: a state and metrics for each period of a log."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from statistics import median
from typing import Any, Literal

import polars as pl

from leery.errors import InputError
from leery.estimation import HARMED, STATES, Limit, State
from leery.explaining import Fault, Group
from leery.options import TaskKind
from leery.periods import LabelNotes
from leery.storage.codec import to_plain
from leery.trending.episodes import Episode
from leery.trending.frames import FRAMES
from leery.trending.records import Detail, Lead, Period, Reference
from leery.words import Drawn, Worded

_TOLD = 3  # episodes, which is what a first screen holds


@dataclass(frozen=True)
class Account:
    """One episode in words: its dates, its size, and as far as they are known its place and its cause."""

    state: State
    when: str
    what: str
    where: str
    why: str


@dataclass(frozen=True)
class Summary:
    """A trend in words, which may change between releases.

    Attributes:
        state: that of the latest stretch that has enough rows.
        episodes: the gravest few, the latest first.
        findings: sentences under headings such as When, What moved and Where, as far as there is something to say.
        advice: what to do. It may end with a command, in `backticks`.
    """

    state: State
    headline: str
    episodes: tuple[Account, ...]
    findings: dict[str, str]
    advice: str


@dataclass(frozen=True, repr=False, kw_only=True)
class Trend(Worded, Drawn):
    """How a model has done, period by period.

    Attributes:
        metric: that of the main limit, which a fall of more than `margin` passes.
        limits: the main one, and then those on a class's recall that some period has passed.
        every: the rows, span or column that makes a period, also where leery chose it.
        unit: what a period is called, such as "week".
        start: the time of the log's first row, if it has times. `end` is that of its last.
        zone: the time zone that calendar periods follow.
        left_out: rows that are in no period, because they have no time or no value in the column `every`.
        repeated_rows: rows that were delivered again, and count once.
        sample_arguments: the files of the `leery sample` command that the advice may suggest, and how to read them.
        warnings: those that were given while the trend was made.
        faults: in a regressor's labels and then in the features, the earliest first.
        groups: of rows with unfamiliar embeddings. None unless the reference and the log both have embeddings.
        detail: for a regressor or a multi-label model, of the episode that the advice is about, or else of the log.
        episodes: the runs of periods that hold harm, in all rows and then in each segment. Oldest first, as `periods`.
    """

    format: Literal[1] = 1
    task: TaskKind = "classification"
    metric: str
    margin: float
    limits: tuple[Limit, ...] = ()
    every: int | str
    unit: str
    start: datetime | None
    end: datetime | None
    zone: str
    summary: Summary = field(init=False)
    reference: Reference
    left_out: int
    repeated_rows: int = 0
    labels: LabelNotes = field(default_factory=LabelNotes)
    sample_arguments: tuple[str, ...] = ("REFERENCE", "LOG")
    warnings: tuple[str, ...] = ()
    faults: tuple[Fault, ...] = ()
    groups: tuple[Group, ...] | None = None
    leads: tuple[Lead, ...] = ()
    detail: Detail | None = None
    episodes: tuple[Episode, ...] = ()
    periods: tuple[Period, ...]

    @property
    def state(self) -> State:
        """That of the latest stretch that has enough rows."""
        return self.state_of(1)

    @property
    def latest(self) -> int:
        """The position of the latest period that could be judged, or else of the last."""
        judged = [at for at, period in enumerate(self.periods) if period.state != "unknown"]
        return max(judged, default=len(self.periods) - 1)

    @property
    def now(self) -> int:
        """The position of the period that speaks for the present: the worst `lately`, and of those the largest."""
        first = len(self.periods) - len(self.lately())
        judged = [at for at in range(first, len(self.periods)) if self.periods[at].state != "unknown"] or [self.latest]
        return max(
            judged, key=lambda at: (self.periods[at].state == "hurt", self.periods[at].harmed, self.periods[at].rows)
        )

    @property
    def current(self) -> list[Episode]:
        """The episodes that have not been seen to end. One of all rows is first, and then the gravest."""
        now = self.now
        found = [each for each in self.episodes if each.last >= now or each.awaits_labels]
        return sorted(
            found, key=lambda each: (bool(each.segment), each.last < now, each.state != "hurt", -each.gravity)
        )

    @property
    def distinct(self) -> list[Episode]:
        """The episodes, the gravest first, by what is their own.

        One of a segment is left out if it lies mostly within those of all rows.
        """
        whole = [each for each in self.episodes if not each.segment]
        outside = ((each, 1 - each.share_in(*whole) if each.segment else 1) for each in self.episodes)
        ranked = sorted(outside, key=lambda pair: (pair[0].state != "hurt", -pair[0].gravity * pair[1]))
        return [each for each, share in ranked if share >= 0.5]

    @property
    def pressing(self) -> Episode | None:
        """The episode that the advice is about."""
        urgent = [each for each in self.current if not each.segment or each.state == "hurt"]
        return next(iter(urgent or self.distinct or self.current), None)

    @property
    def told(self) -> list[Episode]:
        """The episodes that the summary tells of."""
        pressing = self.pressing
        return [pressing, *(each for each in self.distinct if each is not pressing)][:_TOLD] if pressing else []

    def mislabelled(self, periods: Iterable[Period]) -> Fault | None:
        """The fault, if the labels of any of these periods are in other units."""
        names = {period.name for period in periods}
        return next((each for each in self.faults if each.of_labels and not names.isdisjoint(each.periods)), None)

    def rules_out_harm(self, limit: Limit) -> bool:
        """Whether the whole range of the present figure is within a limit."""
        found = self.periods[self.now].judged_figure(limit)
        return all(end is not None and limit.fall(end) <= limit.margin for end in (found.low, found.high))

    def lately(self, last: int = 1) -> tuple[Period, ...]:
        """The `last` periods, and as many more as it takes to have half the rows of a usual one."""
        if last < 1:
            raise InputError(f"last is {last!r}; give a whole number from 1 up")
        usual = median(period.rows for period in self.periods if period.rows)
        rows = self.periods[-1].start_row + self.periods[-1].rows
        enough = sum(rows - period.start_row >= usual / 2 for period in self.periods)
        return self.periods[min(enough - 1, max(0, len(self.periods) - last)) :]

    def state_of(self, last: int) -> State:
        """The worst state `lately`, or else the last that is known. Short of harm, doubt about the end overrules it."""
        judged = [period for period in self.lately(last) if period.state != "unknown"] or [self.periods[self.latest]]
        worst, end = max((period.state for period in judged), key=STATES.index), self.lately()
        in_doubt = sum(period.rows for period in end if period.state == "unknown")
        return worst if worst in HARMED or 2 * in_doubt < sum(period.rows for period in end) else "unknown"

    def harmed(self, last: int = 1) -> bool:
        """Whether the `last` periods, or the latest stretch that has enough rows, are `at_risk` or `hurt`.

        False does not clear a model whose `state` is `unknown`.
        """
        return self.state_of(last) in HARMED

    def to_dict(self) -> dict[str, Any]:
        """The trend as plain JSON values, as schemas/trend.json describes them."""
        record: dict[str, Any] = to_plain(self)
        return record

    def to_frame(self, of: Literal["periods", "features", "segments"] = "periods") -> pl.DataFrame:
        """A row for each period, or for each feature or segment in each period."""
        if of not in FRAMES:
            raise InputError(f"there is no frame of {of!r}; choose 'periods', 'features' or 'segments'")
        frame = FRAMES[of](self.periods, self.zone)
        main = self.limits[0]
        return frame.with_columns(reference=main.usual, limit=main.floor) if of == "periods" else frame

    def __repr__(self) -> str:
        return f"<Trend: {len(self.periods):,} periods, {self.state}. {self.summary.headline}>"
