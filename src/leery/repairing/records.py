"""What a replay of a log finds."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, TypeAlias

from leery.options import TaskKind
from leery.repairing.aims import Effect
from leery.words import Worded

Verdict: TypeAlias = Literal["helps", "partly", "retrain", "not_needed", "unknown"]


@dataclass(frozen=True)
class Coverage:
    """The share of a regressor's labels that the repair's interval `held`, and its mean `width`.

    `fixed` is the share that would have been held without repair, by the interval that suited the reference.
    """

    aim: float
    held: float
    width: float
    fixed: float | None


@dataclass(frozen=True)
class RepairedTag:
    """One tag's F1 on recent labels, without and with the repair, and whether it is `active` for that tag now."""

    name: str
    raw: float | None
    repaired: float | None
    active: bool


@dataclass(frozen=True, kw_only=True)
class RepairedPeriod:
    """One period, repaired from the labels of those before it.

    Attributes:
        active: whether its outputs were changed. `changed_rows` got another class, number or set of tags.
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
    interval: Coverage | None = None


@dataclass(frozen=True, kw_only=True)
class RepairRecord(Worded):
    """How a model would have done with a repair beside it.

    Attributes:
        verdict: `helps`; helps `partly`, and harm remains; cannot help, so `retrain`; `not_needed`; or `unknown`.
        metric: a metric's name, or `cost`. `reference` is the raw model's value of it there.
        effect: over the whole log. `recent` is over its last `recent_periods`, on which the verdict mostly rests.
        new_class_share: of those recent rows, the share of classes that the model lacks, which no repair can mend.
        signals: what the repair reads of a row.
        active: whether it changes outputs at the end of the log. `threshold` is any that it has chosen by then.
        interval: a regressor's, over the whole log.
    """

    format: Literal[1] = 1
    verdict: Verdict
    headline: str = field(init=False)
    summary: list[str] = field(init=False)
    advice: str = field(init=False)
    task: TaskKind = "classification"
    metric: str
    reference: float | None
    effect: Effect | None
    recent: Effect | None
    recent_periods: int
    new_class_share: float
    signals: tuple[str, ...]
    active: bool
    threshold: float | None
    interval: Coverage | None = None
    tags: tuple[RepairedTag, ...] = ()
    rows: int
    labelled_rows: int
    every: int | str
    unit: str
    periods: tuple[RepairedPeriod, ...]
