"""`Performance`: how a model did on one set of rows, such as a period or a segment."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from leery.estimation.signs import Signs
from leery.estimation.states import Limit
from leery.metrics import METRICS, Basis, Figure, Scale, Span
from leery.stats.arrays import Range
from leery.words import Worded

Drawn: TypeAlias = Literal["random", "chance", "outputs"]


@dataclass(frozen=True, kw_only=True)
class Gaps:
    """Which of the unlabelled rows no label speaks for.

    Attributes:
        classes: predicted classes that have no label. None stands for one that the reference lacks.
        confidence: in the other classes, a range of confidence: `all` of its rows, or some.
        outputs: for other tasks than classifying, whether rows with some kind of output have no label.
        stretch: the share of the rows that lie in a stretch of time with few labels or none.
        chance_conflict: whether the labels' chances say that they stand for far fewer rows than there are, or far
            more. That number is `chance_rows`.
        contradicted: whether the labels show the outputs to be too hopeful about the rows that they do speak for.
        not_random: whether every label is declared to speak for its own row alone.
    """

    classes: tuple[str | None, ...] = ()
    confidence: Range | None = None
    all: bool = False
    outputs: bool = False
    stretch: float = 0.0
    chance_conflict: bool = False
    chance_rows: int = 0
    contradicted: bool = False
    not_random: bool = False


@dataclass(frozen=True, kw_only=True)
class Performance(Worded):
    """Every metric of the model's task, by name.

    Attributes:
        metrics: the best that can be said, from outputs and labels together.
        from_outputs: without any label.
        from_labels: from these rows' own labels, with nothing borrowed from other periods. Empty if there are none.
        effective_rows: for each metric, the rows at which a plain mean would be as noisy.
        dispersion: of the reference, for each metric that is not as noisy as a share: that of its `Scale`.
        inflation: by how much noise raises a figure of `from_labels`, as it does ECE. Judging allows for it.
        class_recall: of each of the reference's classes, on so many effective `class_rows`. Without labels, only a
            binary model's outputs say anything of it, and for other models both are empty.
        unpredicted: the positions of the classes that no row was predicted as.
        departure: from 0, where the outputs look like the reference's up to their class mix, to 1, where they do not.
        moved: whether the outputs plainly differ from the reference's, in class mix or otherwise.
        mislabelled: whether a regressor's labels are in other units, so that they say nothing of other periods.
        signs: what the outputs showed, and what was assumed. `reason` says it in words.
        drawn: how the labels were taken to be picked: at `random`, by their `chance`, or by the rows' `outputs`.
        unspoken_share: of the rows, those that no label speaks for, if there are labels. `gaps` says which, and
            `unspoken` says it in words.
    """

    rows: int
    labelled_rows: int
    metrics: dict[str, Figure]
    from_outputs: dict[str, Figure]
    from_labels: dict[str, Figure] = field(default_factory=dict)
    effective_rows: dict[str, float] = field(default_factory=dict)
    dispersion: dict[str, float] = field(default_factory=dict)
    inflation: dict[str, float] = field(default_factory=dict)
    class_recall: tuple[float, ...] = ()
    class_rows: tuple[float, ...] = ()
    unpredicted: tuple[int, ...] = ()
    departure: float = 0.0
    moved: bool = False
    mislabelled: bool = False
    signs: Signs | None = None
    reason: str = field(init=False)
    drawn: Drawn = "random"
    unspoken_share: float = 0.0
    gaps: Gaps | None = None
    unspoken: str | None = field(init=False)

    def scale(self, name: str) -> Scale:
        """A metric's, with the noise that the reference's rows have."""
        return replace(METRICS[name].scale, dispersion=self.dispersion.get(name, 1.0))

    def reading(self, limit: Limit) -> tuple[Figure, float, Figure | None]:
        """The figure that a limit is about, its effective rows, and the same figure from these rows' labels alone."""
        if limit.position is None:
            name = limit.metric
            return self.metrics[name], self.effective_rows.get(name, 0.0), self.from_labels.get(name)
        figure = self.recall_of(limit.position)
        rows = self.class_rows[limit.position] if self.class_rows else 0.0
        return figure, rows, figure if self.labelled_rows else None

    def recall_of(self, position: int) -> Figure:
        """Of the class at this position among the reference's."""
        basis: Basis = "labels" if self.labelled_rows == self.rows else "both" if self.labelled_rows else "outputs"
        if not self.class_rows or not (rows := self.class_rows[position]):
            return Figure.of(None, basis)
        span = Span(*[self.class_recall[position]] * 3)
        if basis == "outputs" and position not in self.unpredicted:
            return self._recall_from_outputs(span.value)
        exact = basis == "labels" or position in self.unpredicted
        return Figure.of(span if exact else span.with_sampling(rows), basis)

    def _recall_from_outputs(self, value: float) -> Figure:
        """The positive class's is in the table. The other's may move twice as far as the mean of the two may."""
        if (positive := self.from_outputs["recall"]).value is not None and math.isclose(positive.value, value):
            return positive
        low, mean, high = self.from_outputs["balanced_accuracy"].span or (0, value, 1)
        return Figure.of(Span(value - 2 * (mean - low), value, value + 2 * (high - mean)), "outputs")
