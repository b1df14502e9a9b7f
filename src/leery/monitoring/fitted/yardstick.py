"""What harm is measured with and against: the estimator of a labelled reference, and the limits of the user's rule."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from leery.config import ModelConfig
from leery.estimation import FEWEST_ROWS, Counts, Estimate, Estimator, HarmRule, Judgement, Limit, Performance, judge
from leery.labels import FOREIGN
from leery.monitoring.fitted import dependence
from leery.monitoring.fitted.decisions import ByDecisions
from leery.monitoring.fitted.losses import Losses
from leery.monitoring.records import RECENT_ROWS, Records
from leery.predictions import Predictions
from leery.stats.arrays import Floats, Ints

_SELDOM, _FEWEST_FLAGS = 0.01, 50  # below either, the bet that a class has vanished takes thousands of rows to win


@dataclass(frozen=True, eq=False)
class Yardstick:
    """It outlasts a rebaseline on rows without labels.

    Attributes:
        limits: the main one, and then those of the classes' recalls, if the rule has any.
        redundancy: of the reference's errors. See `dependence`.
    """

    estimator: Estimator
    limits: tuple[Limit, ...]
    redundancy: float

    @classmethod
    def fit(cls, rows: Predictions, config: ModelConfig, *, in_time_order: bool) -> Self:
        """From rows of which some or all have labels."""
        estimator, known = Estimator.fit(rows, seed=config.seed, methods=False, costs=config.costs), rows.labelled
        cells = estimator.cells_of(rows.log_odds, rows.predicted_index)
        surprises = rows.correct[known] - estimator.expected_accuracy(cells[known])
        return cls.of(estimator, config.rule, dependence.unless_sorted(surprises) if in_time_order else 1.0)

    @classmethod
    def of(cls, estimator: Estimator, rule: HarmRule, redundancy: float) -> Self:
        return cls(estimator, rule.limits(estimator), redundancy)

    @cached_property
    def losses(self) -> Losses:
        """By the main limit."""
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
    def class_floors(self) -> Floats:
        """The floor of each class's recall, or 0. Empty if the rule has none."""
        floors = np.zeros(len(self.estimator.task.classes) if self.limits[1:] else 0)
        for limit in self.limits[1:]:
            floors[limit.position] = limit.floor
        return floors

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

    def cells_of(self, readings: Records) -> Ints:
        """Of readings, or of rows of the label window. Cells go by single precision, which is what that keeps."""
        return self.estimator.cells_of(readings["log_odds"], _keys(readings))

    def expected_losses(self, readings: Records) -> Floats:
        """In the units of `losses`."""
        return self.losses.expected[self.cells_of(readings)]

    def estimate(self, readings: Records) -> Estimate:
        return self.estimator.estimate_from(np.ascontiguousarray(readings["log_odds"]), _keys(readings))

    def from_outputs(self, readings: Records) -> Performance:
        return self.estimator.assess([self.estimator.count_cells(self.cells_of(readings))])[0]

    def count(self, rows: Records) -> Counts:
        """Of rows of the label window."""
        classes, labels = len(self.estimator.task.classes), rows["label"]
        # All the classes that the estimator never saw are one to it, so a mix-up among them must still be an error.
        labels = np.where(labels < classes, labels, np.where(labels == rows["key"], classes, FOREIGN))
        return self.estimator.count_cells(rows["cell"].copy(), labels, rows["chance"])

    def with_labels(self, rows: Records) -> Performance:
        (found,) = self.estimator.assess([self.count(rows)])
        return self._by_decisions.followed(found) if self._by_decisions and found.labelled_rows else found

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


def _keys(readings: Records) -> Ints:
    return readings["key"].astype(np.int32)
