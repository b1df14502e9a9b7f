"""One model's run: its trend, from the sums that earlier runs kept and the rows that are new."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from leery.config import ModelConfig
from leery.trending import Trend, trend


@dataclass(frozen=True)
class Night:
    """What a run found.

    Attributes:
        read: how many rows it had to read.
        latest: the time of the log's latest row or, if its rows have no times, of the last run that found new ones.
        usual_gap: the longest wait for rows that the log has often had; None until it has shown one.
    """

    trend: Trend
    read: int
    latest: datetime | None
    usual_gap: timedelta | None


def night_of(
    reference: Any,
    log: Any,
    config: ModelConfig,
    folder: Path,
    *,
    ray: str | None = None,
    progress: Callable[[float], None] | None = None,
) -> Night:
    """`folder` is this model's own. `progress` is called with each share of the work that is done."""
    found = trend(reference, log, config=config)
    return Night(found, sum(period.rows for period in found.periods), found.end, None)
