"""What the rule for harm answers: a `State`, and the limit and the figure that led to it."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self, TypeAlias, get_args

from leery.metrics import METRICS, Figure, Scale
from leery.words import Worded

State: TypeAlias = Literal["steady", "changed", "at_risk", "hurt", "unknown"]
STATES: tuple[State, ...] = get_args(State)
"""From the best to the worst, and then `unknown`."""
Doubt: TypeAlias = Literal["few_rows", "undefined", "chance", "after_harm"]
HARMED: tuple[State, ...] = ("at_risk", "hurt")
MARGIN = 0.05
"""The fall that is harm in a share, unless the user gives another."""
FEWEST_ROWS = 30
"""Fewer rows are never called steady: by the usual rule of thumb, a share of them has no useful range."""


@dataclass(frozen=True, kw_only=True)
class Limit:
    """One way of being harmed: a metric that was `usual` in the reference goes past `floor`.

    For a metric that has a sign, as bias does, the floor is a size.

    Attributes:
        kind: what set the floor: the margin, twice the reference's errors, or half of a class's recall.
        rows: how many of the reference's rows `usual` is worth, at the `dispersion` of the metric's `Scale`.
        of_class: that class, which is at `position` among the reference's.
    """

    kind: Literal["margin", "errors", "class"]
    metric: str
    usual: float
    floor: float
    rows: float
    of_class: str | None = None
    position: int | None = None
    dispersion: float = 1.0

    @property
    def scale(self) -> Scale:
        return replace(METRICS[self.metric].scale, dispersion=self.dispersion)

    @property
    def margin(self) -> float:
        return self.fall(self.floor)

    def fall(self, value: float) -> float:
        """By how much a value is worse than the reference's."""
        return METRICS[self.metric].fall(self.usual, value)

    def allowing(self, fall: float) -> Self:
        """The same limit, once a fall of this size is let pass."""
        usual, floor = (METRICS[self.metric].after(value, fall) for value in (self.usual, self.floor))
        return replace(self, usual=self.scale.clip(usual), floor=floor)


@dataclass(frozen=True, kw_only=True)
class Judgement(Worded):
    """A period's state, and what it rests on.

    Attributes:
        limit: the one that was passed, or else the main one. None if the reference has no figure to compare with.
        figure: that limit's metric, on the `rows` that were judged, of which `labelled_rows` have labels.
        before: with `after`, how many neighbouring periods those rows take in.
        doubt: why the state is `unknown`: too few rows, a metric without a value, or a fall that may be chance. Or
            why it is `at_risk` although its figure is not: labels showed harm earlier, and too few have come since.
    """

    state: State
    limit: Limit | None
    figure: Figure
    rows: int
    labelled_rows: int
    before: int = 0
    after: int = 0
    doubt: Doubt | None = None
    reason: str = field(init=False)

    @property
    def harmed(self) -> bool:
        return self.state in HARMED

    @property
    def fall(self) -> float | None:
        return None if self.limit is None or self.figure.value is None else self.limit.fall(self.figure.value)
