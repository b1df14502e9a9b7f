"""The parts of a trend: the reference, each period, and what moved and which segments there are in it."""

from dataclasses import dataclass, field
from datetime import datetime

from leery.estimation import FEWEST_ROWS, Commonest, Judgement, Limit, State
from leery.estimation.details import Points, TagFigures
from leery.explaining.differences import Movement
from leery.metrics import Figure


@dataclass(frozen=True, kw_only=True)
class Judged:
    """What periods and segments share. `state` and `reason` are those of the `judgement`."""

    rows: int
    labelled_rows: int
    state: State = field(init=False)
    reason: str = field(init=False)
    judgement: Judgement
    metrics: dict[str, Figure]

    def __post_init__(self) -> None:
        vars(self).update(state=self.judgement.state, reason=self.judgement.reason)

    @property
    def harmed(self) -> bool:
        return self.judgement.harmed

    @property
    def awaits_labels(self) -> bool:
        """Whether it is at risk only for the harm before it, so that its own figure shows none."""
        return self.judgement.doubt == "after_harm"


@dataclass(frozen=True, kw_only=True)
class Segment(Judged):
    """The rows of one period that share a `value` in `column`.

    Attributes:
        value: as text; None for the rows where it is missing.
        pooled: whether these are all the values that are too rare to judge one by one.
        metric: the trend's or, for a class, the share of its rows that are right.
        reference: that metric on the rows that this segment is compared with.
        reference_rows: how many those are; None if they are the whole reference.
    """

    column: str
    value: str | None
    pooled: bool
    metric: str
    reference: Figure
    reference_rows: int | None

    @property
    def name(self) -> str:
        return f"{self.column} = {'(missing)' if self.value is None else self.value}"

    @property
    def figure(self) -> Figure:
        return self.metrics[self.metric]


@dataclass(frozen=True, kw_only=True)
class Period(Judged):
    """One period of the log.

    Attributes:
        name: its first day, its range of rows, or its value of the column that makes the periods.
        start_row: how many rows the earlier periods have.
        start: where a calendar span begins, and otherwise the time of the first row; None in a log without times.
        end: where the next span begins, or the time of the last row.
        metrics: the best figures, from outputs and labels together. `from_outputs` and `from_labels` use one alone.
        class_recall: of each class that has one of the trend's `limits`.
        unspoken: which rows no label speaks for, if the labels were picked so as to leave some kind out.
        outputs: the movement of the model's outputs, such as the confidence and the predicted class.
        features: every feature's movement, the most moved first.
    """

    name: str
    start_row: int
    start: datetime | None
    end: datetime | None
    from_outputs: dict[str, Figure]
    from_labels: dict[str, Figure]
    class_recall: dict[str, Figure]
    unspoken: str | None
    outputs: tuple[Movement, ...]
    features: tuple[Movement, ...]
    segments: tuple[Segment, ...]

    def figure(self, limit: Limit) -> Figure:
        """The one that a limit of the trend is about, in this period alone."""
        return self.metrics[limit.metric] if limit.of_class is None else self.class_recall[limit.of_class]

    def judged_figure(self, limit: Limit) -> Figure:
        """The same as it was judged, which may be together with its neighbours."""
        return self.judgement.figure if self.judgement.limit == limit else self.figure(limit)

    @property
    def too_small(self) -> bool:
        return self.rows < FEWEST_ROWS

    @property
    def leads(self) -> list[Movement]:
        """The two features that moved most."""
        return [each for each in self.features[:2] if each.moved and not self.too_small]


@dataclass(frozen=True, kw_only=True)
class Lead:
    """A figure of a feature that the summary speaks of, such as its mean or its share missing, in each period."""

    feature: str
    statistic: str
    reference: float
    values: tuple[float | None, ...]


@dataclass(frozen=True, kw_only=True)
class Detail:
    """Of the periods from position `first` to `last`: figures by tag, or a regressor's labelled rows."""

    first: int
    last: int
    tags: tuple[TagFigures, ...]
    points: Points | None
    reference_points: Points | None


@dataclass(frozen=True, kw_only=True)
class Reference:
    """What the periods are compared with. `commonest` is set if always answering that class would do as well."""

    rows: int
    start: datetime | None
    end: datetime | None
    metrics: dict[str, Figure]
    commonest: Commonest | None = None
