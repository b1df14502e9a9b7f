"""An `Explanation` and its parts. A `fall` is by how much its `metric` got worse, and a `part` is a share of that."""

import operator
from dataclasses import dataclass, field
from datetime import datetime
from functools import reduce
from typing import Any, Literal, TypeAlias

import polars as pl

from leery.estimation.details import Points
from leery.metrics import Figure
from leery.options import TaskKind
from leery.periods.columns import as_numbers
from leery.storage.codec import to_plain
from leery.words import Drawn, Worded

Test: TypeAlias = Literal["=", "≠", "≤", ">", "missing"]
CauseName: TypeAlias = Literal["class_mix", "bias", "input_mix", "same_inputs"]
FaultKind: TypeAlias = Literal["missing", "infinite", "text", "constant", "units", "new_values"]

_TESTS: dict[Test, Any] = {"=": operator.eq, "≠": operator.ne, "≤": operator.le, ">": operator.gt}


@dataclass(frozen=True)
class Change:
    """A figure in the reference, and in the rows in question."""

    then: Figure
    now: Figure


@dataclass(frozen=True)
class Mistake:
    """The share of a class's rows that were `predicted` as another."""

    predicted: str
    then: float | None
    now: float


@dataclass(frozen=True, kw_only=True)
class ClassChange(Worded):
    """One class or tag, set against itself in the reference. Without labels, only `predicted` is known now.

    Attributes:
        new: whether it stands for all the labels that the model has never seen. Its `name` lists the commonest.
        share: of the rows, those that belong to it. `predicted` is those that were predicted as it.
        fall: how much its errors grew, as a share of all rows.
        share_moved: by more than is slight, or than chance gives any of so many classes. So with `recall_fell`.
    """

    name: str
    new: bool
    labelled_rows: int
    share: Change
    predicted: Change
    recall: Change
    precision: Change
    fall: float | None
    part: float | None
    share_moved: bool
    recall_fell: bool
    confusions: tuple[Mistake, ...]
    text: str = field(init=False)

    @property
    def stands_out(self) -> bool:
        return self.new or self.share_moved or self.recall_fell


@dataclass(frozen=True)
class Condition:
    """A test of one feature, which `holds` numbers, numbers written as text, or categories.

    A missing value passes only the test `missing`.
    """

    column: str
    holds: Literal["numbers", "numerals", "categories"]
    test: Test = "missing"
    value: float | str | None = None

    @property
    def values(self) -> pl.Expr:
        column = pl.selectors.by_name(self.column).as_expr()
        if self.holds == "categories":
            return column.cast(pl.String).replace("", None)
        numbers = column.map_batches(as_numbers, pl.Float64) if self.holds == "numerals" else column.cast(pl.Float64)
        return numbers.fill_nan(None)

    @property
    def expr(self) -> pl.Expr:
        if self.test == "missing":
            return self.values.is_null()
        passed: pl.Expr = _TESTS[self.test](self.values, self.value)
        return passed.fill_null(False)


@dataclass(frozen=True, kw_only=True)
class Slice(Worded):
    """The rows that pass some `conditions`, which `text` spells.

    Attributes:
        measure: what `then` and `now` are: a metric or, without labels, the mean `confidence`, the mean `prediction`,
            or the share `predicted` as `of_class`.
        then: on the slice's own rows in the reference; None if that has next to none. `low` and `high` are of `now`.
    """

    conditions: tuple[Condition, ...]
    text: str = field(init=False)
    rows: int
    share: float
    labelled_rows: int
    measure: str
    of_class: str | None
    then: float | None
    now: float
    low: float
    high: float
    fall: float | None
    part: float | None
    sentence: str = field(init=False)

    @property
    def expr(self) -> pl.Expr:
        """A Polars expression over the features, which is true for these rows."""
        return reduce(operator.and_, (each.expr for each in self.conditions))


@dataclass(frozen=True, kw_only=True)
class Cause(Worded):
    """A new mix of classes or tags, a regressor's bias, a new mix of inputs, or the same inputs now wrong.

    A `fall` may be negative. A bias has the `side` on which the predictions err, unless only their scale is off.
    """

    name: CauseName
    metric: str
    fall: float
    part: float | None
    side: Literal["high", "low"] | None = None
    text: str = field(init=False)
    advice: str = field(init=False)


@dataclass(frozen=True, kw_only=True)
class Fault(Worded):
    """Something wrong with a column, in the `periods` of these names.

    Attributes:
        start: of the first of those, if the log has times. It is `ongoing` if it has not been seen to end.
        before: in the reference, and `now` in the worst period: the mean if the column is constant or in other units,
            or else the share of the rows. For labels they are 1 and the factor.
        factor: by how much the values have been multiplied, if their units changed.
        offset: what was then added, if the column is a regressor's label; for a feature it is None.
    """

    column: str
    kind: FaultKind
    periods: tuple[str, ...]
    start: datetime | None
    ongoing: bool
    before: float
    now: float
    factor: float | None
    offset: float | None = None
    examples: tuple[str, ...]
    text: str = field(init=False)

    @property
    def of_labels(self) -> bool:
        return self.offset is not None

    @property
    def total(self) -> bool:
        """Whether it spoils next to all of its periods' rows."""
        return self.kind in ("constant", "units") or self.now > 0.9


@dataclass(frozen=True, kw_only=True)
class Example:
    """A row, by its id and its place in the log, with its `text` if some feature is free text."""

    id: str | None
    row: int
    predicted: str
    label: str | None
    text: str | None


@dataclass(frozen=True, kw_only=True)
class Group(Worded):
    """Rows whose embeddings are like each other, and unlike the reference's.

    Attributes:
        start: when they began to come, if the log has times. They lie mostly from the period `first` to the `last`.
        by_period: their share of each period's rows.
        figure: the `metric` on their labels.
        predicted: what most of them were predicted as; for a regressor, the median.
        examples: those nearest to the group's centre.
    """

    rows: int
    share: float
    start: datetime | None
    first: str
    last: str
    by_period: dict[str, float]
    labelled_rows: int
    metric: str
    figure: Figure
    predicted: str
    examples: tuple[Example, ...]
    text: str = field(init=False)


@dataclass(frozen=True, kw_only=True)
class Explanation(Worded, Drawn):
    """Which classes and rows lost the accuracy, and for what kind of reason. Each list has the worst first.

    Attributes:
        first: the name of the first period that is explained, and `last` of the last.
        then: the task's main `metric` on the reference, and `now` on these rows.
        fell: whether the `fall` is more than chance gives.
        measured: whether labels speak for most of the rows. If not, there are no `causes`.
        unspoken: which rows no label speaks for, in words.
        searched: the features that slices were looked for in.
        slices: empty unless one stands out from chance.
        causes: parts of the fall that add up.
        unfamiliar: the share of the rows whose embeddings are odder than 95% of the reference's, if there are any.
        points: some of a regressor's predictions and labels.
        summary: the findings in words, by topic.
    """

    format: Literal[1] = 1
    first: str
    last: str
    rows: int
    labelled_rows: int
    task: TaskKind
    metric: str
    then: Figure
    now: Figure
    fall: float
    fell: bool
    measured: bool
    unspoken: str | None
    classes: tuple[ClassChange, ...]
    searched: tuple[str, ...]
    slices: tuple[Slice, ...]
    causes: tuple[Cause, ...]
    faults: tuple[Fault, ...]
    unfamiliar: float | None
    groups: tuple[Group, ...]
    points: Points | None = None
    reference_points: Points | None = None
    headline: str = field(init=False)
    summary: dict[str, str] = field(init=False)
    advice: str = field(init=False)

    def to_dict(self) -> dict[str, Any]:
        plain: dict[str, Any] = to_plain(self)
        return plain
