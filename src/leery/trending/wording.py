"""How figures, lists and periods are written in a sentence."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from leery.estimation import NAMES
from leery.trending.periods import ByColumn, ByRows, Cut
from leery.trending.records import Period

NAMED = 3
"""How many features or segments one sentence names."""


def figure(metric: str, value: float | None) -> str:
    """A metric's value as people write it.

    >>> figure("accuracy", 0.8123), figure("roc_auc", 0.8123), figure("recall", None)
    ('81.2%', '0.812', '–')
    """
    if value is None:
        return "–"
    return f"{value:.3f}" if metric in ("f1", "roc_auc") else f"{value:.1%}"


def metric_name(metric: str, *, capital: bool = False) -> str:
    return capitalised(NAMES[metric]) if capital else NAMES[metric]


def capitalised(words: str) -> str:
    return words[0].upper() + words[1:]


def listed(words: Iterable[str]) -> str:
    """The first few, as a sentence lists them.

    >>> listed("a"), listed("ab"), listed("abcde")
    ('a', 'a and b', 'a, b, c and 2 more')
    """
    items = list(words)
    *first, last = items if len(items) <= NAMED else [*items[:NAMED], f"{len(items) - NAMED:,} more"]
    return f"{', '.join(first)} and {last}" if first else last


@dataclass(frozen=True)
class PeriodNames:
    """Phrases for the periods of one cut."""

    cut: Cut

    def of(self, period: Period) -> str:
        """Such as "the week of 2024-01-01", "release 7" or "rows 0–999"."""
        if isinstance(self.cut, ByColumn):
            return f"{self.cut.every} {period.name}"
        if isinstance(self.cut, ByRows):
            return period.name + (f" (from {period.start:%Y-%m-%d})" if period.start else "")
        if self.cut.unit in ("day", "month", "year"):
            return period.name
        return f"the {self.cut.unit} {'of' if self.cut.unit == 'week' else 'from'} {period.name}"

    def during(self, period: Period) -> str:
        return f"{'on' if self.cut.unit == 'day' else 'in'} {self.of(period)}"

    def start_of(self, period: Period) -> str:
        """What follows "since"."""
        if period.start_row == 0:
            return "the start of the log"
        if isinstance(self.cut, ByRows):
            return f"row {period.start_row:,}" + (f" ({period.start:%Y-%m-%d})" if period.start else "")
        return self.of(period)

    def span(self, run: Sequence[Period]) -> str:
        if isinstance(self.cut, ByRows):
            return f"rows {run[0].start_row:,}–{run[-1].start_row + run[-1].rows - 1:,}"
        return run[0].name if len(run) == 1 else f"{run[0].name} to {run[-1].name}"

    def count(self, count: int, kind: str = "") -> str:
        """Such as "3 earlier weeks"."""
        return f"{count:,} {kind}{self.cut.unit}{'' if count == 1 else 's'}"
