"""`HarmRule`: what counts as harm. A change is not harm. `judging` says whether some rows show it."""

from dataclasses import dataclass
from numbers import Real
from typing import Protocol

from leery.errors import InputError
from leery.estimation.performance import Performance
from leery.estimation.states import MARGIN, Limit
from leery.metrics import METRICS, metric_named
from leery.predictions.task import Task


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
    """By default, harm is any of three things: accuracy falls by more than 0.05, errors more than double, or a class
    loses more than half of its recall. With a `metric` or a `margin`, it is a fall of that margin in that metric.
    """

    metric: str | None = None
    margin: float | None = None

    def __post_init__(self) -> None:
        metric_named(self.judged_by)
        if self.margin is not None and not (isinstance(self.margin, Real) and 0 <= float(self.margin) < 1):
            raise InputError(f"margin is {self.margin!r}; give a fall from 0 to under 1, such as 0.05 for five points")

    @property
    def judged_by(self) -> str:
        """The name of the main limit's metric."""
        return "accuracy" if self.metric is None else self.metric

    def limits(self, fitted: Fitted, *, strict: bool = True) -> tuple[Limit, ...]:
        """The main limit, and then any for classes. Unless `strict`, none if the reference has no figure."""
        reference, name = fitted.reference, self.judged_by
        margin, usual = MARGIN if self.margin is None else float(self.margin), reference.metrics[name].value
        partial = fitted.unspoken_share > max(margin, MARGIN)  # those rows alone could hide a fall of the margin
        if not strict and (usual is None or partial):
            return ()
        if partial:
            raise InputError(
                f"no label speaks for {fitted.unspoken_share:.0%} of the reference's rows, so there is no {name} to "
                "compare with; label a random sample of it, or leave out its unlabelled rows"
            )
        if usual is None:
            raise InputError(
                f"{name} is undefined on the reference, so no fall in it could be seen; "
                "choose another metric, or give a reference in which each class is predicted and occurs"
            )
        rows = reference.effective_rows[name]
        if self.margin is None and usual <= margin and METRICS[name].higher_is_better:
            margin = usual / 2  # or no fall could ever pass it
        floor = usual - margin if METRICS[name].higher_is_better else usual + margin
        main = Limit(kind="margin", metric=name, usual=usual, floor=floor, rows=rows)
        if self != HarmRule():
            return (main,)
        if (errors := max(1 - usual, 1 / rows)) < margin:  # a reference without errors counts as having one
            main = Limit(kind="errors", metric=name, usual=usual, floor=usual - errors, rows=rows)
        classes = enumerate(zip(fitted.task.classes, reference.class_recall, reference.class_rows, strict=True))
        return main, *(
            Limit(kind="class", metric="recall", usual=recall, floor=recall / 2, rows=rows, of_class=name, position=at)
            for at, (name, recall, rows) in classes
            if recall
        )
