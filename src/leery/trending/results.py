"""`Trend`: a state and metrics for each period of a log."""

from dataclasses import dataclass, field
from datetime import datetime
from statistics import median
from typing import Any, Literal

import polars as pl

from leery.errors import InputError
from leery.estimation import HARMED, STATES, Limit, State
from leery.periods import LabelNotes
from leery.storage.codec import to_plain
from leery.trending.episodes import Episode
from leery.trending.frames import FRAMES
from leery.trending.records import Period, Reference
from leery.words import Drawn, Worded


@dataclass(frozen=True)
class Summary:
    """A trend in words, which may change between releases.

    Attributes:
        state: that of the latest stretch that has enough rows.
        findings: sentences under headings such as When, What moved and Where, as far as there is something to say.
        advice: what to do. It may end with a command, in `backticks`.
    """

    state: State
    headline: str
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
        episodes: the runs of periods that hold harm, oldest first, as are the `periods`.
    """

    format: Literal[1] = 1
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
    sample_arguments: tuple[str, ...] = ("REFERENCE", "LOG", "-o", "todo.csv")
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
        return FRAMES[of](self.periods, self.zone)

    def __repr__(self) -> str:
        return f"<Trend: {len(self.periods):,} periods, {self.state}. {self.summary.headline}>"
