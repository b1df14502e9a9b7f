"""What a repair is for: the figure that it should improve, and how a change in that figure is measured."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from leery.errors import InputError
from leery.metrics import Confusion, Sums, metric_named
from leery.metrics.costs import cost_matrix
from leery.predictions.task import Task
from leery.stats.arrays import Floats, Ints

_DRAWS = 200  # of the bootstrap for each end of a range, which place it to within a sixth of a standard error


class Decided(NamedTuple):
    """Labelled rows, decided without and with a repair. A label that is no class comes after the last one."""

    labels: Ints
    raw: Ints
    repaired: Ints
    weights: Floats

    @classmethod
    def join(cls, parts: Sequence["Decided"]) -> "Decided":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class Gain:
    """By how much a repair made the metric better, with its 90% range. For a cost, it is the amount saved."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Effect:
    """The metric without and with a repair, on labels that it had not been fitted on.

    `error` is the standard error of `raw`. The gain is surer than that, since both figures are from the same rows.
    """

    labels: int
    raw: float
    repaired: float
    gain: Gain
    error: float


@dataclass(frozen=True, eq=False)
class Aim:
    """A metric of decisions, or else their mean cost. Only an aim that the user has `stated` may move a threshold."""

    task: Task
    metric: str
    costs: np.ndarray | None
    stated: bool

    @classmethod
    def of(cls, task: Task, metric: str | None = None, costs: Any = None) -> Self:
        if costs is not None:
            return cls(task, "cost", cost_matrix(costs, task.classes, task.positive), stated=True)
        aim = cls(task, metric or "accuracy", None, stated=metric is not None)
        if not aim.judges_decisions:
            raise InputError(f"{metric} does not judge decisions, so a repair cannot aim at it; give another, or costs")
        return aim

    @property
    def sign(self) -> int:
        """1 if more is better, and else −1."""
        return 1 if self.costs is None and metric_named(self.metric).higher_is_better else -1

    @property
    def judges_decisions(self) -> bool:
        """False for a metric of scores, such as ROC AUC."""
        return not np.isnan(self.value(np.arange(2), np.arange(2), np.ones(2)))

    @property
    def is_one_sided(self) -> bool:
        """Whether some kind of error is free, as with recall. The best threshold is then 0 or 1, and of no use."""
        return self.costs is None and self.task.positive is not None and metric_named(self.metric).one_sided

    def value(self, labels: Ints, decisions: Ints, weights: Floats) -> float:
        """NaN where it is undefined. On a class that the model lacks, a decision costs the most that it can."""
        if self.costs is not None:
            return float(
                np.average(np.vstack([self.costs, self.costs.max(axis=0)])[labels, decisions], weights=weights)
            )
        confusion = Confusion.of(decisions, labels, len(self.task.classes) + 1, weights)
        value = metric_named(self.metric).value(Sums(confusion, self.task.positive))
        return np.nan if value is None else value

    def gain(self, rows: Decided) -> float:
        before, after = self._values(rows)
        return self.sign * (after - before) + 0.0

    def effect(self, rows: Decided, *, idle: bool = False) -> Effect | None:
        """With a range from a paired Bayesian bootstrap. A repair that was `idle` is known to have changed nothing."""
        if not len(rows.labels):
            return None
        rows = rows._replace(weights=rows.weights / rows.weights.mean())
        (raw, repaired), gain = self._values(rows), self.gain(rows)
        if np.isnan(gain):
            return None
        worse, better = (np.array([self._values(draw) for draw in _resampled(rows, side)]) for side in (0, 1))
        low, high = (np.nanquantile(self.sign * np.diff(each), at) for each, at in ((worse, 0.05), (better, 0.95)))
        found = Gain(gain, gain, gain) if idle else Gain(gain, min(gain, float(low)), max(gain, float(high)))
        return Effect(len(rows.labels), raw, repaired, found, float(np.nanstd(worse[:, 0])))

    def _values(self, rows: Decided) -> tuple[float, float]:
        return self.value(rows.labels, rows.raw, rows.weights), self.value(rows.labels, rows.repaired, rows.weights)


def _resampled(rows: Decided, mended: int) -> list[Decided]:
    """Rows that are alike are drawn as one.

    Half a row more, spoilt or `mended` by the commonest kind of change, stands for the changes that no label fell on.
    For the two ends of a range, that does what Jeffreys' prior does for a share.
    """
    changes = np.c_[rows.raw, rows.repaired][rows.raw != rows.repaired]
    pairs, counts = np.unique(
        changes if len(changes) else [[rows.raw[0], rows.raw[0] == 0]], axis=0, return_counts=True
    )
    change = pairs[counts.argmax()]
    kinds, kind = np.unique(
        np.vstack([np.column_stack(rows[:3]), [change[mended], *change]]), axis=0, return_inverse=True
    )
    total, squares = (np.bincount(kind, np.r_[rows.weights**power, 0.5]) for power in (1, 2))
    draws = np.random.default_rng(0).gamma(total**2 / squares, squares / total, (_DRAWS, len(kinds)))
    labels, raw, repaired = kinds.T
    return [Decided(labels, raw, repaired, weights) for weights in draws]
