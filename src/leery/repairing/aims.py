"""What a repair is for: the figure that it should improve, and how a change in that figure is measured."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from leery.errors import InputError
from leery.estimation import HarmRule
from leery.metrics import Confusion, Sums, metric_named
from leery.metrics.costs import cost_matrix
from leery.metrics.sums import rankings
from leery.metrics.terms import gaps_by_bin, score_losses, tag_terms, value_terms
from leery.predictions import Predictions
from leery.predictions.task import Task
from leery.stats.arrays import Floats
from leery.stats.intervals import Z90

COVERAGE = 0.9
_GROUPS = 30  # of the jackknife, whose error is then known to within an eighth
_DRAWS = 200  # of the bootstrap for each end of a range, which place it to within a sixth of a standard error


class Decided(NamedTuple):
    """Labelled rows, decided without and with a repair. A label that is no class comes after the last one."""

    labels: NDArray[Any]
    raw: NDArray[Any]
    repaired: NDArray[Any]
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
    """A metric, such as the mean of some `costs`. Only one of decisions, `stated` by the user, may move a threshold.

    `coverage` is the share of labels that a regressor's interval is to hold.
    """

    task: Task
    metric: str
    costs: np.ndarray | None
    stated: bool
    coverage: float = COVERAGE

    @classmethod
    def of(cls, task: Task, metric: str | None = None, costs: Any = None, coverage: float | None = None) -> Self:
        if coverage is not None:
            task.require("regression", by="an interval's coverage")
        if costs is not None or metric == "cost":
            task.require("classification", by="a cost")
            return cls(task, "cost", cost_matrix(costs, task.classes, task.positive), stated=True)
        name = HarmRule(metric=metric).metric_for(task.name).name
        if name == "coverage":
            raise InputError("a repair keeps to --coverage by itself, and cannot aim at it; give another metric")
        return cls(task, name, None, metric is not None and not metric_named(name).of_probs, coverage or COVERAGE)

    @property
    def sign(self) -> int:
        """1 if more is better, and else −1."""
        return 1 if metric_named(self.metric).higher_is_better else -1

    @property
    def of_probs(self) -> bool:
        """Whether it judges the probabilities, as log loss does, and not the decisions."""
        return metric_named(self.metric).of_probs

    def answers(self, rows: Predictions) -> NDArray[Any]:
        """What is judged of some rows."""
        return np.asarray(rows.probs, np.float64) if self.of_probs else rows.predicted_values

    @property
    def is_one_sided(self) -> bool:
        """Whether some kind of error is free, as with recall. The best threshold is then 0 or 1, and of no use."""
        return self.task.positive is not None and metric_named(self.metric).one_sided

    def value(self, labels: NDArray[Any], decisions: NDArray[Any], weights: Floats) -> float:
        """NaN where it is undefined. On a class that the model lacks, a decision costs the most that it can."""
        if self.costs is not None:
            return float(
                np.average(np.vstack([self.costs, self.costs.max(axis=0)])[labels, decisions], weights=weights)
            )
        if self.of_probs:
            value = metric_named(self.metric).value(self._sums(labels, decisions, weights))
        elif self.task.kind == "classification":
            confusion = Confusion.of(decisions, labels, len(self.task.classes) + 1, weights)
            value = metric_named(self.metric).value(Sums(confusion, self.task.positive))
        else:
            value = metric_named(self.metric).of(weights @ self._terms(labels, decisions))
        return np.nan if value is None else value

    def gain(self, rows: Decided) -> float:
        return 0.0 - metric_named(self.metric).fall(*self._values(rows))

    def effect(self, rows: Decided, *, idle: bool = False) -> Effect | None:
        """A repair that was `idle` is known to have changed nothing, so that its gain needs no range."""
        if not len(rows.labels):
            return None
        rows = rows._replace(weights=rows.weights / rows.weights.mean())
        (raw, repaired), gain = self._values(rows), self.gain(rows)
        if np.isnan(gain):
            return None
        if self.task.kind != "classification":
            low, high, error = self._first_order(rows, gain)
        else:
            low, high, error = self._jackknife(rows, gain) if self.of_probs else self._bootstrap(rows)
        found = Gain(gain, gain, gain) if idle and not gain else Gain(gain, min(gain, low), max(gain, high))
        return Effect(len(rows.labels), raw, repaired, found, error)

    def _bootstrap(self, rows: Decided) -> tuple[float, float, float]:
        """The gain's range and the raw figure's error, by a paired Bayesian bootstrap."""
        worse, better = (np.array([self._values(draw) for draw in _resampled(rows, side)]) for side in (0, 1))
        low, high = (np.nanquantile(self.sign * np.diff(each), at) for each, at in ((worse, 0.05), (better, 0.95)))
        return float(low), float(high), float(np.nanstd(worse[:, 0]))

    def _first_order(self, rows: Decided, gain: float) -> tuple[float, float, float]:
        """The same from each row's influence on the two figures, where no rows are alike enough to be drawn as one.

        Half a tag more stands for the changes that no label fell on.
        """
        metric, influences = metric_named(self.metric), []
        for terms in (self._terms(rows.labels, each) for each in (rows.raw, rows.repaired)):
            totals = rows.weights @ terms
            slopes = metric.sign(metric.of(totals) or 0) * metric.slopes(totals)
            influences.append(rows.weights * (terms @ slopes))
        unseen = np.square(slopes[1:]).max() / 2 if self.task.kind == "multilabel" else 0
        reach = Z90 * float(np.sqrt(np.square(influences[1] - influences[0]).sum() + unseen))
        return gain - reach, gain + reach, float(np.linalg.norm(influences[0]))

    def _jackknife(self, rows: Decided, gain: float) -> tuple[float, float, float]:
        """The same from leaving out each of a few groups of rows, for probabilities."""
        group, groups = np.arange(len(rows.labels)) % _GROUPS, min(_GROUPS, len(rows.labels))
        raw, repaired = np.transpose(
            [self._values(rows._replace(weights=rows.weights * (group != k))) for k in range(groups)]
        )
        error, reach = (float(np.nanstd(each)) * (groups - 1) ** 0.5 for each in (raw, Z90 * (repaired - raw)))
        return gain - reach, gain + reach, error

    def _sums(self, labels: NDArray[Any], probs: Floats, weights: Floats) -> Sums:
        predicted, positive = probs.argmax(axis=1), self.task.positive
        confusion = Confusion.of(predicted, labels, len(self.task.classes) + 1, weights)
        if metric_named(self.metric).ranks:
            scores = probs if positive is None else probs[:, [positive]]
            return Sums(confusion, positive, rankings(scores, labels, weights, positive))
        losses = {
            name: float(weights @ each)
            for name, each in score_losses(probs, labels, binary=positive is not None).items()
        }
        return Sums(confusion, positive, (), losses, gaps_by_bin(probs.max(axis=1), predicted == labels, weights))

    def _terms(self, labels: NDArray[Any], decisions: NDArray[Any]) -> Floats:
        if self.task.kind == "multilabel":
            return tag_terms(decisions, labels)
        return value_terms(decisions, labels, centre=float(labels.mean()))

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
