"""The parts of a trend: the reference, each period, and what moved and which segments there are in it."""

from dataclasses import dataclass, field
from datetime import datetime

from leery.estimation import FEWEST_ROWS, METRICS
from leery.metrics import Figure

HARMED = ("at_risk", "hurt")


def _no_figures() -> dict[str, Figure]:
    return dict.fromkeys(METRICS, Figure.of(None, "outputs"))


@dataclass(frozen=True, kw_only=True)
class Movement:
    """How far one feature is from the reference in one period.

    Attributes:
        size: 1 is as far as the reference strays from itself over as many rows; above that the feature has `moved`.
        detail: the main difference, in words.
        distance: the share of rows, from 0 to 1, that would have to change to match the reference.
        statistic: one figure that is followed through all periods, such as the mean or a category's share.
        value: that figure in this period. `reference` is the same in the reference.
    """

    name: str
    size: float
    detail: str
    moved: bool
    distance: float
    statistic: str
    value: float | None
    reference: float


@dataclass(frozen=True, kw_only=True)
class Segment:
    """The rows of one period that share a `value` in `column`.

    Attributes:
        value: as text; None for the rows where it is missing.
        pooled: whether these are all the values that are too rare to judge one by one.
        reference: the trend's metric on the rows that this segment is compared with.
        reference_rows: how many those are; None if they are the whole reference.
    """

    column: str
    value: str | None
    pooled: bool
    rows: int
    labelled_rows: int
    state: str
    reason: str
    metrics: dict[str, Figure]
    reference: Figure
    reference_rows: int | None

    @property
    def name(self) -> str:
        return f"{self.column} = {'(missing)' if self.value is None else self.value}"

    @property
    def harmed(self) -> bool:
        return self.state in HARMED


@dataclass(frozen=True, kw_only=True)
class Period:
    """One period of the log.

    Attributes:
        name: its first day, its range of rows, or its value of the column that makes the periods.
        start_row: how many rows the earlier periods have.
        start: where a calendar span begins, and otherwise the time of the first row; None in a log without times.
        end: where the next span begins, or the time of the last row.
        metrics: the best figures, from outputs and labels together. `from_outputs` and `from_labels` use one alone.
        unspoken: which rows no label speaks for, if the labels were picked so as to leave some kind out.
        outputs: the movement of the confidence and of the predicted class.
        features: every feature's movement, the most moved first.
    """

    name: str
    start_row: int
    rows: int = 0
    start: datetime | None
    end: datetime | None
    labelled_rows: int = 0
    state: str = "unknown"
    reason: str = "There are no rows to judge."
    metrics: dict[str, Figure] = field(default_factory=_no_figures)
    from_outputs: dict[str, Figure] = field(default_factory=_no_figures)
    from_labels: dict[str, Figure] = field(default_factory=dict)
    unspoken: str | None = None
    outputs: tuple[Movement, ...] = ()
    features: tuple[Movement, ...] = ()
    segments: tuple[Segment, ...] = ()

    @property
    def harmed(self) -> bool:
        return self.state in HARMED

    @property
    def too_small(self) -> bool:
        return self.rows < FEWEST_ROWS


@dataclass(frozen=True, kw_only=True)
class Reference:
    """What the periods are compared with."""

    rows: int
    start: datetime | None
    end: datetime | None
    metrics: dict[str, Figure]
