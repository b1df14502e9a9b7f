"""What harm is measured with and against: the estimator of a labelled reference, and the user's rule."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from leery.estimation import Estimate, Estimator, HarmRule, Performance
from leery.metrics import Figure
from leery.monitoring.fitted import dependence, losses
from leery.monitoring.records import Records
from leery.monitoring.settings import Settings
from leery.predictions import Predictions
from leery.predictions.labels import FOREIGN
from leery.stats.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Yardstick:
    """It outlasts a rebaseline on rows without labels, so it keeps what it needs of its reference.

    Attributes:
        cells: those of the estimator's cells that occur in the reference, and `cell_shares` how often.
        label_shares: likewise of each label, and last a 0 for labels that are no class.
        positive: a binary model's positive class, as a position.
        redundancy: of the reference's errors. See `dependence`.
    """

    estimator: Estimator
    rule: HarmRule
    cells: Ints
    cell_shares: Floats
    label_shares: Floats
    positive: int | None
    redundancy: float

    @classmethod
    def fit(cls, rows: Predictions, settings: Settings) -> Self:
        """From rows of which some or all have labels."""
        estimator, known = Estimator.fit(rows, seed=settings.seed, methods=False), rows.labelled
        cells = estimator.cells_of(rows.log_odds, rows.predicted_index)
        surprises = rows.correct[known] - estimator.expected_accuracy(cells[known])
        used, counts = np.unique(cells, return_counts=True)
        return cls(
            estimator=estimator,
            rule=HarmRule(metric=settings.metric, margin=settings.margin),
            cells=used,
            cell_shares=counts / len(rows),
            label_shares=np.bincount(rows.label_index[known], minlength=len(rows.classes) + 1) / len(surprises),
            positive=None if rows.positive is None else rows.classes.index(rows.positive),
            redundancy=dependence.unless_sorted(surprises),
        )

    @cached_property
    def usual(self) -> float | None:
        """The rule's metric on the reference, unless it is undefined there."""
        return self.estimator.reference_metrics[self.rule.metric].value

    @cached_property
    def losses(self) -> losses.Losses:
        predicted, margin = self.estimator.cell_classes, self.rule.margin
        shares = np.bincount(self.cells, self.cell_shares, len(predicted)).astype(np.float64)
        cells = losses.Cells(predicted, self.estimator.expected_accuracy(np.arange(len(predicted))), shares)
        floor = (self.usual or 0.0) - margin
        return losses.for_metric(self.rule.metric, floor, margin, cells, self.label_shares, self.positive)

    @cached_property
    def scatter(self) -> float:
        """The standard deviation of what one row of the reference adds to the metric, going by its outputs."""
        return self.losses.scale * math.sqrt(
            self.cell_shares @ (self.losses.expected[self.cells] - self.losses.usual) ** 2
        )

    def cells_of(self, readings: Records) -> Ints:
        """Of readings, or of rows of the label window. Cells go by single precision, which is what that keeps."""
        return self.estimator.cells_of(readings["log_odds"], _keys(readings))

    def estimate(self, readings: Records) -> Estimate:
        return self.estimator.estimate_from(np.ascontiguousarray(readings["log_odds"]), _keys(readings))

    def from_outputs(self, readings: Records) -> Performance:
        return self.estimator.assess([self.estimator.count_cells(self.cells_of(readings))])[0]

    def with_labels(self, rows: Records) -> Performance:
        """For rows of the label window."""
        classes, labels = len(self.label_shares) - 1, rows["label"]
        # All the classes that the estimator never saw are one to it, so a mix-up among them must still be an error.
        labels = np.where(labels < classes, labels, np.where(labels == rows["key"], classes, FOREIGN))
        counts = self.estimator.count_cells(rows["cell"].copy(), labels, rows["chance"])
        return self.estimator.assess([counts])[0]

    def fall(self, performance: Performance) -> float:
        """How far the rule's metric is below the reference's; 0 where either is undefined."""
        now = performance.metrics[self.rule.metric].value
        return 0.0 if self.usual is None or now is None else self.usual - now

    def harmed(self, performance: Performance, *, allowance: float = 0.0) -> bool:
        """Whether the rule finds harm, once a fall of `allowance` is let pass."""
        if self.usual is None:
            return False
        standard = Figure(min(max(self.usual - allowance, 0.0), 1.0), None, None, "labels")
        return self.rule.judge(performance, {self.rule.metric: standard}, changed=True).state in ("at_risk", "hurt")


def _keys(readings: Records) -> Ints:
    return readings["key"].astype(np.int32)
