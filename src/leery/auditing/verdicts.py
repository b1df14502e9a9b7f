"""The rule that says whether a confidence figure can still be believed."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from leery.auditing.tally import Measured, Tally
from leery.stats.arrays import Bools

Verdict: TypeAlias = Literal["harmless", "tracks", "understates", "blind", "unknown"]
BEST_FIRST: tuple[Verdict, ...] = ("harmless", "tracks", "understates", "blind")

ENOUGH_ROWS = 30
ENOUGH_PER_CLASS = 10
HARMLESS_LOSS = 0.05
_ROUNDING = 1e-9  # 0.95 − 0.90 must count as 0.05


@dataclass(frozen=True)
class Damage:
    """What a set lost against its baseline, and how much of that its confidence showed.

    `balanced` is None when too few rows are in classes that both sets have enough of.
    `excess_errors` is the error rate less three times the baseline's.
    `scarce` counts the classes that occur in the set, but too seldom for `balanced`.
    """

    accuracy: Measured
    balanced: Measured | None
    excess_errors: Measured
    shown: Measured
    scarce: int

    @property
    def lost(self) -> Measured:
        """The fall in accuracy or in balanced accuracy, whichever is larger."""
        return max(self._falls, key=lambda fall: fall.value)

    def verdict(self, *, allowing: float = 0.0) -> Verdict:
        """The verdict with every figure moved this many standard errors in the model's favour."""
        lost = max(fall.moved(-allowing) for fall in self._falls)
        shown = self.shown.moved(allowing) + _ROUNDING
        tripled = self.excess_errors.moved(-allowing) > -_ROUNDING
        if lost < HARMLESS_LOSS - _ROUNDING and not tripled:
            return "harmless"
        if shown >= lost / 2:
            return "tracks"
        return "understates" if shown >= lost / 20 else "blind"

    @property
    def _falls(self) -> list[Measured]:
        return [self.accuracy] if self.balanced is None else [self.accuracy, self.balanced]


def damage(baseline: Tally, shifted: Tally, classes: int) -> Damage | None:
    """Compare two sets over their first `classes` classes. None if either has too few labels."""
    if min(baseline.labelled, shifted.labelled) < ENOUGH_ROWS:
        return None
    home, away = baseline.accuracy, shifted.accuracy
    home_errors = max(1 - home.value, 1 / baseline.labelled)  # one slip does not triple a clean record

    # With many classes and few rows, the few that pass the bar by luck say nothing of the rest.
    plenty = np.minimum(baseline.rows[:classes], shifted.rows[:classes]) >= ENOUGH_PER_CLASS
    representative = 2 * shifted.rows[:classes][plenty].sum() >= shifted.labelled
    common = np.flatnonzero(plenty | _surely_fell(baseline, shifted, classes) if representative else plenty)
    return Damage(
        accuracy=home - away,
        balanced=baseline.balanced_accuracy(common) - shifted.balanced_accuracy(common) if representative else None,
        excess_errors=Measured(1 - away.value, away.error) - Measured(3 * home_errors, 3 * home.error),
        shown=baseline.confidence - shifted.confidence,
        scarce=int(np.count_nonzero(shifted.rows[:classes])) - len(common),
    )


def _surely_fell(baseline: Tally, shifted: Tally, classes: int) -> Bools:
    """The classes whose recall fell by three standard errors: few rows are enough to show a collapse."""
    rows, hits = (
        np.array([getattr(tally, name)[:classes] for tally in (baseline, shifted)]) for name in ("rows", "hits")
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        (before, after), pooled = hits / rows, hits.sum(axis=0) / rows.sum(axis=0)
        fell: Bools = before - after > 3 * np.sqrt(pooled * (1 - pooled) * (1 / rows).sum(axis=0))
    return fell


def severity(verdict: Verdict) -> int:
    """Higher is worse. `unknown` is lowest, so that it never hides a known verdict."""
    return BEST_FIRST.index(verdict) if verdict in BEST_FIRST else -1


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """
    >>> worst(["tracks", "unknown", "harmless"]), worst([])
    ('tracks', 'unknown')
    """
    return max(verdicts, key=severity, default="unknown")
