"""How lists and periods are written in a sentence."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from leery.metrics import METRICS
from leery.periods.cuts import names_a_column
from leery.trending import Period, Trend

NAMED = 3
"""How many features or segments one sentence names."""


def capitalised(words: str) -> str:
    return words[0].upper() + words[1:]


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def listed(words: Iterable[str], most: int = NAMED) -> str:
    """The first few, as a sentence lists them.

    >>> listed("a"), listed("ab"), listed("abcde")
    ('a', 'a and b', 'a, b, c and 2 more')
    """
    items = list(words)
    *first, last = [*items[:most], f"{len(items) - most:,} more"] if items[most:] else items or [""]
    return f"{', '.join(first)} and {last}" if first else last


def worse(metric: str) -> tuple[str, str, str]:
    """The words for "down", "fell" and "fallen", for a metric that may get worse in another way."""
    if METRICS[metric].signed:
        return "worse", "got worse", "got worse"
    return ("down", "fell", "fallen") if METRICS[metric].higher_is_better else ("up", "rose", "risen")


@dataclass(frozen=True)
class PeriodNames:
    """Phrases for the periods of one trend."""

    trend: Trend

    def of(self, period: Period) -> str:
        """Such as "the week of 2024-01-01", "release 7" or "rows 0–999"."""
        every, unit = self.trend.every, self.trend.unit
        if names_a_column(every):
            return f"{every} {period.name}"
        if isinstance(every, int):
            return period.name + (f" (from {period.start:%Y-%m-%d})" if period.start else "")
        if unit in ("day", "month", "year"):
            return period.name
        return f"the {unit} {'of' if unit == 'week' else 'from'} {period.name}"

    def during(self, period: Period) -> str:
        return f"{'on' if self.trend.unit == 'day' else 'in'} {self.of(period)}"

    def start_of(self, period: Period) -> str:
        """What follows "since"."""
        if period.start_row == 0:
            return "the start of the log"
        if isinstance(self.trend.every, int):
            return f"row {period.start_row:,}" + (f" ({period.start:%Y-%m-%d})" if period.start else "")
        return self.of(period)

    def span(self, run: Sequence[Period]) -> str:
        if isinstance(self.trend.every, int):
            return f"rows {run[0].start_row:,}–{run[-1].start_row + run[-1].rows - 1:,}"
        return run[0].name if len(run) == 1 else f"{run[0].name} to {run[-1].name}"

    def count(self, count: int, kind: str = "") -> str:
        """Such as "3 earlier weeks"."""
        return counted(count, kind + self.trend.unit)
