"""`Signs`: what the outputs showed, and what the estimate assumes."""

from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

from leery.estimation.outputs import Outlook
from leery.estimation.states import FEWEST_ROWS

WORTH_SAYING = 0.02

Assumed: TypeAlias = Literal[
    "fewer_flags",
    "class_mix",
    "temperature",
    "sweep",
    "broken",
    "few_rows",
    "moved",
    "a_little",
    "nothing",
    "errors",
    "tags",
]


@dataclass(frozen=True, kw_only=True)
class Signs:
    """See `Shift` for `rank`, `uncovered` and `crowded`.

    Attributes:
        assumed: what the estimate takes to have happened.
        sweep: the one that the target resembles, at `level`, where the accuracy was `accuracy`.
        trust: from 0 to 1, how far a regressor's errors are taken to follow its features and its predictions.
    """

    assumed: Assumed
    rank: float = 0.5
    uncovered: float = 0.0
    crowded: float = 0.0
    sweep: str | None = None
    level: float | None = None
    accuracy: float | None = None
    trust: float | None = None

    @classmethod
    def of(cls, view: Outlook) -> Self:
        shift, assumed = view.shift, _assumed(view)
        level = view.match.level if view.match and assumed == "sweep" else None
        return cls(
            assumed=assumed,
            rank=shift.rank,
            uncovered=shift.uncovered,
            crowded=shift.crowded,
            sweep=level.sweep if level else None,
            level=level.level if level else None,
            accuracy=float(level.shares @ level.accuracy) if level else None,
        )


def _assumed(view: Outlook) -> Assumed:
    departure = view.shift.departure
    if view.unseen and departure < 0.5:
        return "fewer_flags"
    if view.match is not None and view.match.weight > 0.5:
        return view.match.kind
    if view.overall(view.calibrated - view.accuracy) > WORTH_SAYING:
        return "broken"
    if view.predicted.sum() < FEWEST_ROWS:
        return "few_rows"
    return "moved" if departure > 0.5 else "a_little" if view.shift.significant else "nothing"
