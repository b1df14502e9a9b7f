"""The rule that says whether a fall in accuracy shows in confidence."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal, TypeAlias

import numpy as np

from leery.auditing.shares import Measured
from leery.auditing.tally import Tally
from leery.stats.arrays import Bools, Ints
from leery.stats.intervals import Z90

Verdict: TypeAlias = Literal["harmless", "tracks", "understates", "blind", "unknown"]
BEST_FIRST: tuple[Verdict, ...] = ("harmless", "tracks", "understates", "blind")
HIDING: tuple[Verdict, ...] = ("understates", "blind")

ENOUGH_ROWS = 30
ENOUGH_PER_CLASS = 10
HARMLESS_LOSS = 0.05
NOTABLE_RECALL_LOSS = 2 * HARMLESS_LOSS  # in one of two classes, this much is where `harmless` ends
ROUNDING = 1e-9  # 0.95 − 0.90 must count as 0.05


@dataclass(frozen=True)
class RecallLoss:
    """A class whose recall fell by 10 points or more, and by more than noise."""

    name: str
    before: float
    after: float

    @property
    def size(self) -> float:
        return self.before - self.after


@dataclass(frozen=True)
class Damage:
    """What a set lost against its baseline, and how much of that its confidence showed.

    `compared` has the classes over which balanced accuracy is compared, and is empty when they are too few.
    `scarce` counts the classes that occur in the set, but too seldom for that.
    """

    baseline: Tally
    shifted: Tally
    classes: tuple[str, ...]
    compared: Ints
    scarce: int

    @property
    def accuracy(self) -> Measured:
        return self.baseline.accuracy - self.shifted.accuracy

    @property
    def lost(self) -> Measured:
        """The fall in accuracy or in balanced accuracy, whichever is larger."""
        before, after = self._larger_fall
        return before - after

    @property
    def shown(self) -> Measured:
        return self.baseline.confidence - self.shifted.confidence

    def verdict(self, *, allowing: float = 0.0) -> Verdict:
        """The verdict with every figure moved this many standard errors in the model's favour."""
        lost = max((before - after).moved(-allowing) for before, after in self._figures)
        shown = self.shown.moved(allowing) + ROUNDING
        tripled = self._excess_errors.moved(-allowing) > -ROUNDING
        if lost < HARMLESS_LOSS - ROUNDING and not tripled:
            return "harmless"
        if shown >= lost / 2:
            return "tracks"
        return "understates" if shown >= lost / 20 else "blind"

    def rows_needed(self, *, allowing: float) -> int | None:
        """The labelled rows that each set needs, if the figures look harmful but noise could have made them so.

        That many halve the interval, and narrow it to the harmless loss on each side if it is still wider. An unchanged
        model then comes out harmless nineteen times in twenty.
        """
        if self.verdict() == "harmless" or self.verdict(allowing=allowing) != "harmless":
            return None
        before, after = self._larger_fall
        variance_of_one_row = before.error**2 * self.baseline.labelled + after.error**2 * self.shifted.labelled
        rows = variance_of_one_row / min(self.lost.error / 2, HARMLESS_LOSS / Z90) ** 2
        step = 10 ** max(0, int(math.log10(rows)) - 1)
        return int(math.ceil(rows / step) * step)

    def recall_losses(self) -> tuple[RecallLoss, ...]:
        """The greatest first. The allowance for noise grows with the classes, so that it names one in 1% of sets."""
        noise = NormalDist().inv_cdf(1 - 0.01 / len(self.classes))
        losses = [
            RecallLoss(self.classes[i], self.baseline.recall[[i]].mean.value, self.shifted.recall[[i]].mean.value)
            for i in np.flatnonzero(_surely_fell(self.baseline, self.shifted, len(self.classes), noise)).tolist()
        ]
        return tuple(sorted((loss for loss in losses if loss.size >= NOTABLE_RECALL_LOSS), key=lambda loss: -loss.size))

    @property
    def _figures(self) -> list[tuple[Measured, Measured]]:
        """Accuracy before and after, and the same of balanced accuracy if it can be compared."""
        figures = [(self.baseline.accuracy, self.shifted.accuracy)]
        if len(self.compared):
            figures.append(
                (self.baseline.balanced_accuracy(self.compared), self.shifted.balanced_accuracy(self.compared))
            )
        return figures

    @property
    def _larger_fall(self) -> tuple[Measured, Measured]:
        return max(self._figures, key=lambda pair: pair[0].value - pair[1].value)

    @property
    def _excess_errors(self) -> Measured:
        """The error rate, less three times the baseline's."""
        before, after = self.baseline.accuracy, self.shifted.accuracy
        usual = max(1 - before.value, 1 / self.baseline.labelled)  # one slip does not triple a clean record
        return Measured(1 - after.value, after.error) - Measured(3 * usual, 3 * before.error)


def damage(baseline: Tally, shifted: Tally, names: tuple[str, ...]) -> Damage | None:
    """Compare two sets over the reference's classes. None if their labels cannot support a verdict."""
    if min(baseline.labelled, shifted.labelled) < ENOUGH_ROWS or baseline.uncovered > HARMLESS_LOSS:
        return None

    # With many classes and few rows, the few that pass the bar by luck say nothing of the rest.
    classes = len(names)
    labels = shifted.labels[:classes]
    plenty = np.minimum(baseline.labels[:classes], labels) >= ENOUGH_PER_CLASS
    plenty &= baseline.seen[:classes] & shifted.seen[:classes]
    representative = 2 * labels[plenty].sum() >= shifted.labelled
    common = np.flatnonzero(plenty | _surely_fell(baseline, shifted, classes, 3) if representative else plenty)
    scarce = int(np.count_nonzero(labels)) - len(common)
    found = Damage(baseline, shifted, names, common if representative else common[:0], scarce)
    return found if shifted.uncovered <= HARMLESS_LOSS or _borne_out(found) else None


def _borne_out(found: Damage) -> bool:
    """A set is not accused on its stand-ins alone: its labelled rows too must do worse than the reference's."""
    accused = found.verdict() in HIDING and found.verdict(allowing=Z90) != "harmless"
    stand_ins = found.shifted.stand_ins
    return not accused or (stand_ins is not None and stand_ins.shortfall.moved(-Z90) > 0)


def _surely_fell(baseline: Tally, shifted: Tally, classes: int, errors: float) -> Bools:
    """The classes whose recall fell by this many standard errors: few rows are enough to show a collapse."""
    rows = np.array([baseline.recall.rows[:classes], shifted.recall.rows[:classes]])
    hits = np.array([baseline.recall.hits[:classes], shifted.recall.hits[:classes]])
    with np.errstate(divide="ignore", invalid="ignore"):
        (before, after), pooled = hits / rows, hits.sum(axis=0) / rows.sum(axis=0)
        fell: Bools = before - after > errors * np.sqrt(pooled * (1 - pooled) * (1 / rows).sum(axis=0))
    return fell & baseline.seen[:classes] & shifted.seen[:classes]


def severity(verdict: Verdict) -> int:
    """Higher is worse. `unknown` is lowest, so that it never hides a known verdict."""
    return BEST_FIRST.index(verdict) if verdict in BEST_FIRST else -1


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """
    >>> worst(["tracks", "unknown", "harmless"]), worst([])
    ('tracks', 'unknown')
    """
    return max(verdicts, key=severity, default="unknown")
