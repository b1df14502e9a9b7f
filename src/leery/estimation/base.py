"""`Estimator`: fitted once on a reference, and asked about many targets, periods or stretches of a stream."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, Self, cast

import numpy as np

from leery.errors import InputError, located
from leery.estimation import saving
from leery.estimation.counts import Counts
from leery.estimation.harm import HarmRule
from leery.estimation.judging import judge
from leery.estimation.performance import Performance
from leery.estimation.result import Commonest, Estimate, Measured
from leery.estimation.rounds import as_one_round
from leery.estimation.selection import Selection
from leery.metrics import Figure
from leery.predictions import Predictions, Sweep
from leery.predictions.task import Task
from leery.stats.arrays import Floats, Ints
from leery.storage import archive, codec

_UNDEFINED = Figure.of(None, "outputs")


class Estimator(ABC):
    """What a labelled reference says about performance. It keeps none of its rows.

    `fit` and `from_bytes` give the subclass that has the task among its `tasks`.

    Attributes:
        unspoken_share: of the reference's rows, those of a kind that none of its labels speaks for.
    """

    tasks: ClassVar[tuple[str, ...]]
    task: Task
    unspoken_share: float

    @classmethod
    def fit(
        cls,
        reference: Predictions,
        *,
        sweeps: Mapping[str, Sweep] | None = None,
        seed: int = 0,
        methods: bool = True,
        costs: Any = None,
    ) -> Self:
        """See `estimate` for the arguments. Without `methods` it is quicker, and they get no temperature."""
        if not isinstance(reference, Predictions):
            raise InputError(f"the reference is a {type(reference).__name__}; give a leery.Predictions")
        if not reference.labelled.any():
            raise InputError("the reference has no labels, and an estimate learns from them; add labels")
        with located("the reference"):
            reference.check_labels(reference=True)
        return cls._for(reference.spec.task)._fit(reference, sweeps or {}, seed, methods, costs)

    @classmethod
    def from_bytes(cls, state: bytes) -> Self:
        with archive.readable(saving.FORMAT, "start again from the reference"):
            fields = codec.loads(dict, state)
            fields = saving.FORMAT.upgraded(fields, fields["format"])
            return codec.from_plain(cls._for(codec.from_plain(Task, fields["task"])), fields)

    def to_bytes(self) -> bytes:
        """JSON from which `from_bytes` rebuilds an estimator that gives the same answers."""
        return codec.dumps({"format": saving.FORMAT.version} | codec.to_plain(self))

    @property
    @abstractmethod
    def reference(self) -> Performance:
        """With the sampling error of the reference's own rows."""

    @cached_property
    def no_rows(self) -> Performance:
        """That of an empty period."""
        undefined = dict.fromkeys(self.reference.metrics, _UNDEFINED)
        return Performance(rows=0, labelled_rows=0, metrics=undefined, from_outputs=undefined)

    @property
    def commonest(self) -> Commonest | None:
        return None

    @property
    def features(self) -> tuple[str, ...]:
        """Those that `count` reads, if the rows have them."""
        return ()

    @abstractmethod
    def count(self, rows: Predictions, when: Any = None) -> Counts:
        """Of rows that are aligned to the reference, with whatever labels they have.

        `when` has their times, or else their places in a log. By default, the rows' own times or order.
        """

    @abstractmethod
    def assess(self, periods: Sequence[Counts], *, ordered: bool = True) -> list[Performance]:
        """Each period's metrics. Their labels are pooled: among neighbours if they are `ordered` in time."""

    @abstractmethod
    def estimate(
        self, target: Predictions | Iterable[Predictions], *, rule: HarmRule | None = None, methods: bool = True
    ) -> Estimate:
        """For rows that are aligned to the reference, whole or in pieces. Only their labels cost memory.

        With a `rule` the estimate has a state. A classifier's published `methods` take most of the time.
        """

    def estimate_of(self, counts: Counts, rule: HarmRule | None = None, found: Performance | None = None) -> Estimate:
        """The same from counts, and from what `assess` has `found` of them, if it has been asked."""
        if counts.rows == 0:
            raise InputError("the target has no rows; give at least one")
        found = found or self.assess([counts])[0]
        judgement = judge([found], rule.limits(self, strict=rule != HarmRule()))[0] if rule else None
        chosen = rule if rule and self.task.kind != "classification" else HarmRule()
        metric, free = chosen.metric_for(self.task.name).name, found.from_outputs.get("accuracy", _UNDEFINED)
        return Estimate(
            task=self.task.kind,
            metric=metric,
            accuracy=free.value,
            low=free.low,
            high=free.high,
            metrics=found.from_outputs,
            signs=found.signs,
            state=judgement.state if judgement else None,
            judgement=judgement,
            rows=counts.rows,
            reference_accuracy=self.reference.metrics.get("accuracy", _UNDEFINED).value,
            reference_metrics=self.reference.metrics,
            commonest=self.commonest,
            departure=found.departure,
            measured=_measured(found, metric) if counts.labelled_rows else None,
            labelled_rows=counts.labelled_rows,
        )

    @abstractmethod
    def loss(self, rows: Predictions) -> Floats:
        """Of each row: 1 for a wrong class, the absolute error, or the number of wrong tags. NaN without a label."""

    @abstractmethod
    def expected_loss(self, rows: Predictions) -> Floats:
        """The same as the reference leads one to expect it."""

    @abstractmethod
    def cells(self, rows: Predictions) -> Ints:
        """Each row's, as `count` has them."""

    def label_value(self, rows: Predictions) -> Floats:
        """How much a label on each row is worth."""
        return self._worth(self.cells(rows))

    def weights(self, rows: Predictions) -> Floats:
        """How many rows each row's label stands for, itself among them. It is 0 for a row without a label."""
        weights = np.zeros(len(rows))
        weights[rows.labelled] = 1 + self.selection(self.count(rows)).weights
        return weights

    def labels_by_class(self, counts: Counts) -> Ints:
        """How many of the labels name each class or tag."""
        return np.bincount(counts.labelled.labels, minlength=len(self.task.classes))

    def selection(self, counts: Counts) -> Selection:
        """Which rows the labels speak for, if they are from several rounds of `sample` too."""
        return Selection(as_one_round(counts, self._worth(counts.labelled.cells)))

    def _counted(
        self, target: Predictions | Iterable[Predictions], also: Callable[[Predictions], None] | None = None
    ) -> Counts:
        counts = Counts.total([])
        for piece in [target] if isinstance(target, Predictions) else target:
            counts += self.count(piece, counts.rows + np.arange(len(piece)) if piece.time is None else piece.time)
            if also:
                also(piece)
        return counts

    @abstractmethod
    def _worth(self, cells: Ints) -> Floats:
        """Of a label in each of these cells."""

    @classmethod
    @abstractmethod
    def _fit(
        cls, reference: Predictions, sweeps: Mapping[str, Sweep], seed: int, methods: bool, costs: Any
    ) -> Self: ...

    @classmethod
    def _for(cls, task: Task) -> type[Self]:
        return cast(type[Self], next(kind for kind in Estimator.__subclasses__() if task.name in kind.tasks))


def _measured(found: Performance, metric: str) -> Measured:
    now, free = found.metrics[metric].span, found.from_outputs[metric].span
    accuracy = found.metrics.get("accuracy", _UNDEFINED)
    return Measured(
        accuracy=accuracy.value,
        low=accuracy.low,
        high=accuracy.high,
        metrics=found.metrics,
        disagrees=bool(now and free and (now.high < free.low or now.low > free.high)),
        unspoken_share=found.unspoken_share,
        gaps=found.gaps,
    )
