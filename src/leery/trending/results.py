"""`Trend`: a state and metrics for each period of a log."""

import math
from dataclasses import dataclass, fields, is_dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, Literal

import polars as pl

from leery.errors import InputError
from leery.trending.frames import FRAMES
from leery.trending.records import Period, Reference
from leery.trending.summary import Summary
from leery.words import Drawn

FORMAT = 1


@dataclass(frozen=True, repr=False, kw_only=True)
class Trend(Drawn):
    """How a model has done, period by period.

    Attributes:
        metric: the one that the states are about. A fall of more than `margin` in it is harm.
        every: the rows, span or column that makes a period, also where leery chose it.
        unit: what a period is called, such as "week".
        start: the time of the log's first row, if it has times. `end` is that of its last.
        zone: the time zone that calendar periods follow.
        summary: what happened, when, and what to do, in words.
        left_out: rows that are in no period, because they have no time or no value in the column `every`.
        periods: oldest first.
    """

    metric: str
    margin: float
    every: int | str
    unit: str
    start: datetime | None
    end: datetime | None
    zone: str
    summary: Summary
    reference: Reference
    left_out: int
    periods: tuple[Period, ...]

    @property
    def state(self) -> str:
        """The state of the latest period that has enough rows to tell."""
        return self.summary.state

    @cached_property
    def latest(self) -> int:
        """That period's position."""
        judged = [at for at, period in enumerate(self.periods) if period.state != "unknown"]
        return max(judged, default=len(self.periods) - 1)

    def harmed(self, last: int = 1) -> bool:
        """Whether any of the `last` periods is `at_risk` or `hurt`."""
        if last < 1:
            raise InputError(f"last is {last!r}; give a whole number from 1 up")
        return any(period.harmed for period in self.periods[-last:])

    def to_dict(self) -> dict[str, Any]:
        """The trend as plain JSON values, as schemas/trend.json describes them."""
        return {"format": FORMAT, **_plain(self)}

    def to_frame(self, of: Literal["periods", "features", "segments"] = "periods") -> pl.DataFrame:
        """A row for each period, or for each feature or segment in each period."""
        if of not in FRAMES:
            raise InputError(f"there is no frame of {of!r}; choose 'periods', 'features' or 'segments'")
        return FRAMES[of](self.periods, self.zone)

    def __repr__(self) -> str:
        return f"<Trend: {len(self.periods):,} periods, {self.state}. {self.summary.headline}>"


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    return value.isoformat() if isinstance(value, datetime) else value
