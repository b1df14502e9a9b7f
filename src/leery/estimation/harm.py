"""The one rule for harm: a fall of more than a margin in a metric, against the reference. A change is not harm."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Literal, NamedTuple, TypeAlias, get_args

from leery.errors import InputError
from leery.estimation.metrics import METRICS
from leery.estimation.result import Performance
from leery.metrics import Figure

State: TypeAlias = Literal["steady", "changed", "at_risk", "hurt", "unknown"]
STATES: tuple[State, ...] = get_args(State)
FEWEST_ROWS = 30
"""A period with fewer rows is `unknown`: by the usual rule of thumb, a share of them has no useful range."""

# An estimate is drawn towards the reference, so a share of the margin is enough to put a period at risk. Outputs see
# less of a fall than labels do. Each share keeps under one in ten of the development streams' fine periods at risk;
# `benchmarks/fitting/estimate.py` prints what others would give.
_SHOWN = {"outputs": 0.5, "both": 0.75, "labels": 1.0}
# The fall must also be this many standard errors, which chance gives one time in ten; or for `hurt`, in twenty.
_ERRORS = {"outputs": 1.28, "both": 1.28, "labels": 1.64}


class Judgement(NamedTuple):
    state: State
    reason: str


@dataclass(frozen=True)
class HarmRule:
    """Decides a period's state. Enough labels always overrule the outputs, in both directions."""

    metric: str = "accuracy"
    margin: float = 0.05

    def __post_init__(self) -> None:
        if self.metric not in METRICS:
            raise InputError(f"there is no metric {self.metric!r}; choose from {', '.join(METRICS)}")
        if not isinstance(self.margin, Real) or not 0 <= float(self.margin) < 1:
            raise InputError(f"margin is {self.margin!r}; give a fall from 0 to under 1, such as 0.05 for five points")

    def judge(self, performance: Performance, reference: Mapping[str, Figure], *, changed: bool) -> Judgement:
        """`changed` says whether the outputs or the features have moved."""
        if performance.rows < FEWEST_ROWS:
            rows = {0: "There are no rows", 1: "One row is too few"}.get(performance.rows)
            return Judgement("unknown", f"{rows or f'{performance.rows} rows are too few'} to judge.")
        name, now, usual = NAMES[self.metric], performance.metrics[self.metric], reference[self.metric].value
        if usual is None or now.value is None or now.low is None or now.high is None:
            where = "the reference" if usual is None else "these rows"
            return Judgement("unknown", f"There is no {name} to judge: it is undefined on {where}.")

        limit, fall = usual - self.margin - 1e-12, usual - now.value
        figure = f"{name} {_figure(now)}, against {usual:.1%} in the reference"
        error = math.sqrt(usual * (1 - usual) / max(performance.effective_rows[self.metric], 1))
        by_chance = _ERRORS[now.basis] * error
        if now.low < limit and fall > _SHOWN[now.basis] * self.margin:
            if fall <= by_chance and now.basis == "labels":
                return Judgement("unknown", f"By the labels {figure}, but on so few rows that may well be chance.")
            if fall > by_chance:
                return self._harm(performance, figure, limit, usual)
        if not changed:
            return Judgement("steady", f"No sign of change or harm: {figure}.")
        return Judgement("changed", f"Something moved, with no sign of harm: {figure}.")

    def _harm(self, performance: Performance, figure: str, limit: float, usual: float) -> Judgement:
        """It is `hurt` only if the whole range is past the margin, and the period's own labels show a fall too."""
        now, own = performance.metrics[self.metric], performance.from_labels.get(self.metric)
        if own is not None and own.high is not None and now.high is not None and now.high < limit and own.high < usual:
            return Judgement("hurt", f"Labels show harm: {figure}.")
        if now.basis == "outputs":
            return Judgement("at_risk", f"The outputs point to harm: {figure}. Label some rows to settle it.")
        source = "The labels so far" if performance.labelled_rows else "The labels of other periods"
        return Judgement("at_risk", f"{source} and the outputs point to harm: {figure}. Label more rows to settle it.")


NAMES = {name: name.replace("_", " ") for name in METRICS} | {"f1": "F1", "roc_auc": "ROC AUC"}
"""What each metric is called in a sentence."""


def _figure(metric: Figure) -> str:
    if metric.low == metric.high:
        return f"is {metric.value:.1%}"
    return f"is about {metric.value:.1%} ({metric.low:.1%} to {metric.high:.1%})"
