"""`Fall`: some rows beside the reference, from their counts alone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leery.estimation import ClassEstimator, Counts, Estimator, HarmRule, Performance
from leery.estimation.correction import Correction
from leery.metrics import Figure, Metric, Span
from leery.metrics.terms import Tags, value_terms
from leery.predictions import Predictions
from leery.stats.arrays import Floats, effective

_MOST_UNSPOKEN = 0.5  # of the rows; beyond it, the figures are more the outputs' than the labels'


@dataclass(frozen=True, eq=False)
class Fall:
    """How far the task's main metric got worse."""

    estimator: Estimator
    counts: Counts

    @cached_property
    def performance(self) -> Performance:
        return self.estimator.assess([self.counts])[0]

    @cached_property
    def correction(self) -> Correction:
        """Of a classifier: the weighted labels that its parts are measured by."""
        assert isinstance(self.estimator, ClassEstimator)
        return Correction(self.estimator.profile, self.counts, self.estimator.outlook(self.counts))

    @property
    def metric(self) -> Metric:
        return HarmRule().metric_for(self.estimator.task.name)

    @property
    def then(self) -> Figure:
        return self.estimator.reference.metrics[self.metric.name]

    @property
    def now(self) -> Figure:
        return self.performance.metrics[self.metric.name]

    @property
    def measured(self) -> bool:
        return self.counts.labelled_rows > 0 and self.performance.unspoken_share <= _MOST_UNSPOKEN

    @property
    def size(self) -> float:
        return self.metric.fall(self.then.value or 0, self.now.value or 0)

    @property
    def is_plain(self) -> bool:
        """Whether labels show a fall of more than chance gives."""
        then, now = self.then.span, self.now.span
        if not self.measured or then is None or now is None:
            return False
        now = now.with_sampling(self.counts.rows, self.estimator.reference.scale(self.metric.name))
        ends = (then.low, now.high) if self.metric.higher_is_better else (then.high, now.low)
        return bool(self.size > np.hypot(then.value - ends[0], now.value - ends[1]))

    def part(self, fall: float) -> float | None:
        """As a share of the whole fall. There are no shares of one that may be luck."""
        return fall / self.size if self.is_plain else None


def main_metric(rows: Predictions) -> Metric:
    return HarmRule().metric_for(rows.task.name)


def terms_of(rows: Predictions) -> Floats:
    """Of a regressor, or of all tags as one. Those of a row without a label mean nothing."""
    given, truth = rows.predicted_values, rows.label_values
    if rows.task.kind == "regression":
        return value_terms(given, np.nan_to_num(truth))
    return np.column_stack(
        Tags(np.ones(len(rows)), *(each.sum(axis=1) for each in (given & truth, given > truth, given < truth)))
    )


def on_labels(rows: Predictions, weights: Floats) -> Span:
    """The main metric of these weighted labels, with their sampling error."""
    metric = main_metric(rows)
    if rows.task.kind == "classification":
        value, scale = float(np.average(rows.correct, weights=weights)), metric.scale
    else:
        terms = terms_of(rows)
        if (found := metric.of(weights @ terms)) is None:
            return Span(0, 1, 1)  # no tag is present, and none is given
        value, scale = found, metric.scale.fitted(found, metric.variance(terms, weights))
    return Span(value, value, value).with_sampling(effective(weights), scale)
