"""What harm is measured with and against: the estimator of a labelled reference, and the limits of the user's rule."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from leery.config import ModelConfig
from leery.estimation import (
    FEWEST_ROWS,
    ClassEstimator,
    Counts,
    Estimate,
    Estimator,
    HarmRule,
    Judgement,
    Limit,
    Performance,
    judge,
)
from leery.estimation.expectation import blocks
from leery.estimation.losses import LossEstimator
from leery.estimation.regressors import ErrorModel
from leery.labels import FOREIGN, UNLABELLED
from leery.metrics import METRICS
from leery.monitoring.fitted import dependence
from leery.monitoring.fitted.decisions import ByDecisions
from leery.monitoring.fitted.losses import Losses
from leery.monitoring.records import RECENT_ROWS, Records
from leery.predictions import Predictions
from leery.stats.arrays import Floats, Ints

_DEEPEST = 0.001  # of the reference's rows may lose less than a bet can survive
_SELDOM, _FEWEST_FLAGS = 0.01, 50  # below either, the bet that a class has vanished takes thousands of rows to win


@dataclass(frozen=True, eq=False)
class Yardstick(ABC):
    """It outlasts a rebaseline on rows without labels. `readings` are the history's, and `rows` the label window's.

    Attributes:
        limits: the main one, and then those of the classes' recalls, if the rule has any.
        redundancy: of the reference's errors. See `dependence`.
        depth: see `LossYardstick`.
    """

    estimator: Estimator
    limits: tuple[Limit, ...]
    redundancy: float
    depth: float = 1.0

    @staticmethod
    def fit(rows: Predictions, config: ModelConfig, *, in_time_order: bool) -> "Yardstick":
        """From rows of which some or all have labels."""
        estimator = Estimator.fit(rows, seed=config.seed, methods=False, costs=config.costs)
        surprises = (estimator.loss(rows) - estimator.expected_loss(rows))[rows.labelled]
        fitted = Yardstick.of(estimator, config.rule, dependence.unless_sorted(surprises) if in_time_order else 1.0)
        return fitted.sounded(rows[rows.labelled]) if isinstance(fitted, LossYardstick) else fitted

    @staticmethod
    def of(estimator: Estimator, rule: HarmRule, redundancy: float, depth: float = 1.0) -> "Yardstick":
        if isinstance(estimator, LossEstimator):
            return LossYardstick(estimator, rule.limits(estimator), redundancy, depth)
        assert isinstance(estimator, ClassEstimator)
        return ClassYardstick(estimator, rule.limits(estimator), redundancy)

    @property
    @abstractmethod
    def losses(self) -> Losses:
        """By the main limit."""

    @property
    def losses_in_a_change(self) -> Losses:
        return self.losses

    @property
    def row_by_row(self) -> bool:
        """Whether it takes `losses_of` to tell a row's loss, and the tables of `losses` do not."""
        return True

    @abstractmethod
    def losses_of(self, rows: Records) -> Floats:
        """Of rows that have labels, in the units of `losses`."""

    @abstractmethod
    def terms(self, rows: Records) -> Floats:
        """Of rows that have labels, unless the limit is `of_a_share`. They add up under any reference."""

    @abstractmethod
    def values(self, totals: Floats) -> dict[str, float | None]:
        """The metrics that the totals of those terms tell."""

    @abstractmethod
    def expected_losses(self, readings: Records, cells: Ints) -> Floats:
        """The same as the outputs lead one to expect them."""

    @abstractmethod
    def cells_of(self, readings: Records) -> Ints:
        """The estimator's, of readings or of rows."""

    @abstractmethod
    def count_outputs(self, readings: Records) -> Counts: ...

    @abstractmethod
    def count(self, rows: Records) -> Counts: ...

    @cached_property
    def class_floors(self) -> Floats:
        """The floor of each class's recall, or 0. Empty if the rule has none."""
        floors = np.zeros(len(self.estimator.task.classes) if self.limits[1:] else 0)
        for limit in self.limits[1:]:
            floors[limit.position] = limit.floor
        return floors

    @property
    def seldom_flagged(self) -> tuple[int, float] | None:
        return None

    @property
    def of_a_share(self) -> bool:
        """Whether the main limit is on a share of a classifier's rows, and not in units of its own."""
        return isinstance(self, ClassYardstick) and not METRICS[self.limits[0].metric].relative

    @property
    def scatter(self) -> float:
        """The standard deviation of one labelled row in the main metric: for a share, at its greatest."""
        return 0.5 if self.of_a_share else math.sqrt(self.limits[0].scale.variance(self.limits[0].usual))

    def estimate(self, readings: Records, found: Performance | None = None) -> Estimate:
        """`found` is what `from_outputs` has said of them, if it has been asked."""
        guess = self.estimator.estimate_of(self.count_outputs(readings), None, found)
        return replace(guess, metric=self.limits[0].metric) if isinstance(self, LossYardstick) else guess

    def from_outputs(self, readings: Records) -> Performance:
        return self.estimator.assess([self.count_outputs(readings)])[0]

    def with_labels(self, rows: Records) -> Performance:
        return self.estimator.assess([self.count(rows)])[0]

    def fall(self, performance: Performance) -> float:
        """How much worse the main limit's metric is than in the reference; 0 where it is undefined."""
        now = performance.metrics[self.limits[0].metric].value
        return 0.0 if now is None else self.limits[0].fall(now)

    def classes_past_floor(self, performance: Performance) -> tuple[int, ...]:
        recalls = np.where(performance.class_rows, performance.class_recall, 1)[: len(self.class_floors)]
        return tuple(np.flatnonzero(recalls < self.class_floors[: len(recalls)]).tolist())

    def judge(
        self, performance: Performance, *, allowance: float = 0.0, pardoned: Collection[int] = (), looks: int = 1
    ) -> Judgement:
        """What the rule makes of one of so many `looks`, if it lets pass a fall of `allowance` and some classes."""
        main, *classes = self.limits
        limits = [main.allowing(allowance), *(limit for limit in classes if limit.position not in pardoned)]
        (judgement,) = judge([performance], limits, changed=[True], beside=looks)
        return replace(judgement, limit=main) if judgement.limit == limits[0] else judgement


@dataclass(frozen=True, eq=False)
class ClassYardstick(Yardstick):
    """A classifier's, to which a row is a cell and a label."""

    estimator: ClassEstimator

    @cached_property
    def losses(self) -> Losses:
        limit = self._by_decisions.measured(changed=False) if self._by_decisions else self.limits[0]
        return Losses.of(limit, self.estimator.profile)

    @cached_property
    def losses_in_a_change(self) -> Losses:
        """The same, but for a metric that is followed through the decisions."""
        followed = self._by_decisions
        return Losses.of(followed.measured(changed=True), self.estimator.profile) if followed else self.losses

    @cached_property
    def _by_decisions(self) -> ByDecisions | None:
        return ByDecisions.of(self.limits[0], self.estimator)

    @cached_property
    def seldom_flagged(self) -> tuple[int, float] | None:
        """A class that a binary model could stop predicting before the bets saw a change, and its share of predictions.

        It is no use looking for that if the class has no limit, or if one look would hold too few of its rows.
        """
        profile = self.estimator.profile
        if profile.positive is None or not len(self.class_floors):
            return None
        predicted, _, actual = profile.confusion
        key = int(predicted[:2].argmin())
        seldom = predicted[key] < max(_FEWEST_FLAGS, _SELDOM * profile.rows)
        visible = self.class_floors[key] > 0 and actual[key] / profile.rows * RECENT_ROWS >= FEWEST_ROWS
        return (key, float(predicted[key] / profile.rows)) if seldom and visible else None

    @property
    def row_by_row(self) -> bool:
        return self.limits[0].metric == "cost"  # which goes by both of an error's classes

    def losses_of(self, rows: Records) -> Floats:
        return (self.terms(rows)[:, 1] - self.limits[0].floor) / self.losses.scale

    def terms(self, rows: Records) -> Floats:
        lost = self.estimator.profile.scoring.losses(self.limits[0].metric, self.count(rows).labelled)
        return np.column_stack([np.ones(len(rows)), lost])

    def values(self, totals: Floats) -> dict[str, float | None]:
        return {self.limits[0].metric: totals[1] / totals[0]}

    def expected_losses(self, readings: Records, cells: Ints) -> Floats:
        return self.losses.expected[cells]

    def cells_of(self, readings: Records) -> Ints:
        """Cells go by single precision, which is what the window keeps."""
        return self.estimator.cells_of(readings["log_odds"], readings["key"].astype(np.int32))

    def count_outputs(self, readings: Records) -> Counts:
        return self.estimator.count_cells(self.cells_of(readings))

    def count(self, rows: Records) -> Counts:
        classes, labels = len(self.estimator.task.classes), rows["label"]
        # All the classes that the estimator never saw are one to it, so a mix-up among them must still be an error.
        labels = np.where(labels < classes, labels, np.where(labels == rows["key"], classes, FOREIGN))
        return self.estimator.count_cells(rows["cell"].copy(), labels, rows["chance"])

    def with_labels(self, rows: Records) -> Performance:
        found = super().with_labels(rows)
        return self._by_decisions.followed(found) if self._by_decisions and found.labelled_rows else found


@dataclass(frozen=True, eq=False)
class LossYardstick(Yardstick):
    """A regressor's or a multi-label model's, to which a row is its `outputs` and its `truth`.

    A row's loss is by how much it worsens the metric, less the margin. That is exact for a mean, such as the absolute
    error, and holds to first order for the others. A bet needs only a least loss, so the long tail of the errors counts
    in full: `depth` is how far below 0 the reference's losses reach, and they are divided by it.
    """

    estimator: LossEstimator

    def sounded(self, rows: Predictions) -> "LossYardstick":
        """With the depth of the reference's labelled rows, less what was expected of each, as the bets take them."""
        outputs, labels, losses, model = self.outputs_of(rows), rows.label_values, self.losses, self.estimator.model
        terms = (model.actual(outputs[at], labels[at]) - model.expected(outputs[at]) for at in blocks(outputs))
        lost = np.concatenate([self._loss(each) for each in terms])
        least = np.quantile(-abs(lost) if losses.size else lost, _DEEPEST)
        return replace(self, depth=max(losses.size - float(least), self.limits[0].margin) or 1.0)

    @cached_property
    def losses(self) -> Losses:
        limit, none = self.limits[0], np.zeros(1)
        noise = self.estimator.expectation.noise[limit.metric]
        usual, size = (limit.usual, limit.floor) if METRICS[limit.metric].signed else (-limit.margin, 0.0)
        usual, scatter, size = np.divide([usual, math.sqrt(noise.variance * max(1 - noise.left, 0)), size], self.depth)
        return Losses(none - 1, none, none, none, usual, scatter, self.depth, size)

    @cached_property
    def _slopes(self) -> Floats:
        """Of the metric at the reference, with worse upwards."""
        metric, totals = METRICS[self.limits[0].metric], self.estimator.expectation.totals
        return metric.slopes(totals / totals[0]) * (-1 if metric.higher_is_better else 1) / self.depth

    def outputs_of(self, rows: Predictions) -> Floats:
        return self.estimator.model.outputs_of(rows)

    def losses_of(self, rows: Records) -> Floats:
        return self._loss(self.estimator.model.actual(_outputs(rows), rows["truth"]))

    def expected_losses(self, readings: Records, cells: Ints) -> Floats:
        return self._loss(self.estimator.model.expected(_outputs(readings)))

    def cells_of(self, readings: Records) -> Ints:
        return self.estimator.expectation.cells(_outputs(readings))

    def count_outputs(self, readings: Records) -> Counts:
        outputs = _outputs(readings)
        truth = outputs[:, : len(self.estimator.task.classes) or 1]  # none is read
        return self.estimator.count_outputs(outputs, truth, np.zeros(len(outputs), bool))

    def count(self, rows: Records) -> Counts:
        return self.estimator.count_outputs(rows["outputs"], rows["truth"], rows["label"] != UNLABELLED, rows["chance"])

    def terms(self, rows: Records) -> Floats:
        model = self.estimator.model
        model = replace(model, centre=0.0) if isinstance(model, ErrorModel) else model
        return model.actual(_outputs(rows), rows["truth"])

    def values(self, totals: Floats) -> dict[str, float | None]:
        return {name: metric.of(totals) for name, metric in self.estimator.expectation.metrics.items()}

    def _loss(self, terms: Floats) -> Floats:
        """A matrix product would round by the size of the batch."""
        losses: Floats = (terms * self._slopes).sum(axis=1) + self.losses.usual
        return losses


def _outputs(readings: Records) -> Floats:
    return np.ascontiguousarray(readings["outputs"], np.float64)
