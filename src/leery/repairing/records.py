"""What a replay of a log finds."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, TypeAlias

from leery.repairing.aims import Effect
from leery.words import Worded

Verdict: TypeAlias = Literal["helps", "partly", "retrain", "not_needed", "unknown"]


@dataclass(frozen=True, kw_only=True)
class RepairedPeriod:
    """One period, repaired from the labels of those before it.

    Attributes:
        active: whether its probabilities were changed. `changed_rows` got another decision.
        effect: on its own labels, unless there are under 10.
    """

    name: str
    start: datetime | None
    end: datetime | None
    rows: int
    labelled_rows: int
    active: bool
    changed_rows: int
    effect: Effect | None


@dataclass(frozen=True, kw_only=True)
class RepairRecord(Worded):
    """How a model would have done with a repair beside it.

    Attributes:
        verdict: `helps`; helps `partly`, and harm remains; cannot help, so `retrain`; `not_needed`; or `unknown`.
        metric: a metric's name, or `cost`. `reference` is the raw model's value of it there.
        effect: over the whole log. `recent` is over its last `recent_periods`, on which the verdict mostly rests.
        new_class_share: of those recent rows, the share of classes that the model lacks, which no repair can mend.
        signals: what the repair reads of a row.
        active: whether it changes probabilities at the end of the log. `threshold` is any that it has chosen by then.
    """

    format: Literal[1] = 1
    verdict: Verdict
    headline: str = field(init=False)
    summary: list[str] = field(init=False)
    advice: str = field(init=False)
    metric: str
    reference: float | None
    effect: Effect | None
    recent: Effect | None
    recent_periods: int
    new_class_share: float
    signals: tuple[str, ...]
    active: bool
    threshold: float | None
    rows: int
    labelled_rows: int
    every: int | str
    unit: str
    periods: tuple[RepairedPeriod, ...]
