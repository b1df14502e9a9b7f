"""`HarmRule`: what counts as harm. A change is not harm. `judging` says whether some rows show it."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Protocol

from leery.errors import InputError
from leery.estimation.performance import Performance
from leery.estimation.states import MARGIN, Limit
from leery.metrics import Metric, Scale, metric_named
from leery.predictions.task import Task

_JUDGED_BY = {"regression": "mae", "multilabel": "micro_f1"}
WORSE_BY = 0.25  # for a metric such as a loss, the default margin is this share of its size
_NEEDS = {
    "cost": "say what errors cost, as in --cost fn=50,fp=1 (costs=)",
    "coverage": "give the ends of the model's interval, or choose another metric",
    "r2": "give a reference whose labels vary, or choose another metric",
}


class Fitted(Protocol):
    """What the rule needs of an `Estimator`."""

    @property
    def task(self) -> Task: ...

    @property
    def reference(self) -> Performance: ...

    @property
    def unspoken_share(self) -> float: ...


@dataclass(frozen=True)
class HarmRule:
    """With a `metric` or a `margin`, harm is a fall of that margin in that metric, in the metric's own units.

    By default a classifier is harmed by any of three things: accuracy falls by more than 0.05, errors more than double,
    or a class loses more than half of its recall. A regressor is harmed by a mean absolute error over 1.25 times the
    reference's, and a multi-label model by a fall of 0.05 in micro-F1.
    """

    metric: str | None = None
    margin: float | None = None

    def __post_init__(self) -> None:
        if self.metric is not None:
            self._check_margin(metric_named(self.metric))
        elif self.margin is not None and not (isinstance(self.margin, Real) and 0 <= float(self.margin) < math.inf):
            raise InputError(f"margin is {self.margin!r}; give a fall from 0 up, such as 0.05 for five points")

    def metric_for(self, task: str) -> Metric:
        """The main limit's, for a model of the task of this name."""
        metric = metric_named(self.metric or _JUDGED_BY.get(task, "accuracy"), task)
        self._check_margin(metric)
        return metric

    @property
    def margin_of_a_share(self) -> float | None:
        """The margin, unless it is in the units of a loss."""
        return None if self.metric and metric_named(self.metric).relative else self.margin

    def limits(self, fitted: Fitted, *, strict: bool = True) -> tuple[Limit, ...]:
        """The main limit, and then any for classes. Unless `strict`, none if the reference has no figure."""
        reference, metric = fitted.reference, self.metric_for(fitted.task.name)
        name, usual = metric.name, reference.metrics[metric.name].value
        hidden = max(0 if metric.relative else self.margin or 0, MARGIN)
        partial = fitted.unspoken_share > hidden  # those rows alone could hide a fall of the margin
        if not strict and (usual is None or partial):
            return ()
        if partial:
            raise InputError(
                f"no label speaks for {fitted.unspoken_share:.0%} of the reference's rows, so there is no {name} to "
                "compare with; label a random sample of it, or leave out its unlabelled rows"
            )
        if usual is None:
            raise InputError(
                f"{name} is undefined on the reference, so no fall in it could be seen; {_remedy(metric, fitted.task)}"
            )
        rows, scale = reference.effective_rows[name], reference.scale(name)
        margin = usual_margin(metric, scale, usual, rows) if self.margin is None else float(self.margin)
        floor = metric.after(usual, margin)
        main = Limit(kind="margin", metric=name, usual=usual, floor=floor, rows=rows, dispersion=scale.dispersion)
        if self != HarmRule() or name != "accuracy":
            return (main,)
        if (errors := max(1 - usual, 1 / rows)) < margin:  # a reference without errors counts as having one
            main = Limit(kind="errors", metric=name, usual=usual, floor=usual - errors, rows=rows)
        classes = enumerate(zip(fitted.task.classes, reference.class_recall, reference.class_rows, strict=True))
        return main, *(
            Limit(kind="class", metric="recall", usual=recall, floor=recall / 2, rows=rows, of_class=name, position=at)
            for at, (name, recall, rows) in classes
            if recall
        )

    def _check_margin(self, metric: Metric) -> None:
        width = metric.scale.most - metric.scale.least
        if self.margin is not None and not (isinstance(self.margin, Real) and 0 <= float(self.margin) < width):
            share = f"from 0 to under {width:g}, such as 0.05 for five points"
            wanted = share if width < math.inf else f"from 0 up, in the units of {metric.name}"
            raise InputError(f"margin is {self.margin!r}; give a fall {wanted}")


def _remedy(metric: Metric, task: Task) -> str:
    if metric.scored and task.positive is None:
        return "it needs every class's probability, which a log of winners lacks; log those, or choose another metric"
    usual = "choose another metric, or give a reference in which each class is predicted and occurs"
    return _NEEDS.get(metric.name, usual)


def usual_margin(metric: Metric, scale: Scale, usual: float, rows: float) -> float:
    """A loss's size is its distance from perfect, and a bias's is a row's spread. One bad row is never harm."""
    if metric.signed:
        return WORSE_BY * math.sqrt(scale.variance(usual))
    if metric.relative:
        return max(WORSE_BY * abs(usual - (scale.most if metric.higher_is_better else scale.least)), scale.step / rows)
    return usual / 2 if usual <= MARGIN and metric.higher_is_better else MARGIN  # or no fall could ever pass it
