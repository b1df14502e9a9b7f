"""`Estimator`: fitted once on a reference, and asked about many targets, periods or stretches of a stream."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from leery.errors import InputError, located
from leery.estimation import saving
from leery.estimation.counts import Counts
from leery.estimation.harm import HarmRule
from leery.estimation.performance import Performance
from leery.estimation.result import Commonest, Estimate
from leery.estimation.rounds import as_one_round
from leery.estimation.selection import Selection
from leery.predictions import Predictions, Sweep
from leery.predictions.task import Task
from leery.stats.arrays import Floats, Ints
from leery.storage import archive, codec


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
        cls, reference: Predictions, *, sweeps: Mapping[str, Sweep] | None = None, seed: int = 0, methods: bool = True
    ) -> Self:
        """See `estimate` for the arguments. Without `methods` it is quicker, and they get no temperature."""
        if not isinstance(reference, Predictions):
            raise InputError(f"the reference is a {type(reference).__name__}; give a leery.Predictions")
        if not reference.labelled.any():
            raise InputError("the reference has no labels, and an estimate learns from them; add labels")
        with located("the reference"):
            reference.check_labels(reference=True)
        return cls._for(reference.spec.task)._fit(reference, sweeps or {}, seed, methods)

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

    @abstractmethod
    def loss(self, rows: Predictions) -> Floats:
        """Of each row: 1 for a wrong class, the absolute error, or the number of wrong tags. NaN without a label."""

    @abstractmethod
    def expected_loss(self, rows: Predictions) -> Floats:
        """The same as the reference leads one to expect it."""

    @abstractmethod
    def label_value(self, rows: Predictions) -> Floats:
        """How much a label on each row is worth."""

    def weights(self, rows: Predictions) -> Floats:
        """How many rows each row's label stands for, itself among them. It is 0 for a row without a label."""
        weights = np.zeros(len(rows))
        weights[rows.labelled] = 1 + self.selection(self.count(rows)).weights
        return weights

    def selection(self, counts: Counts) -> Selection:
        """Which rows the labels speak for, if they are from several rounds of `sample` too."""
        return Selection(as_one_round(counts, self._worth(counts.labelled.cells)))

    @abstractmethod
    def _worth(self, cells: Ints) -> Floats:
        """Of a label in each of these cells."""

    @classmethod
    @abstractmethod
    def _fit(cls, reference: Predictions, sweeps: Mapping[str, Sweep], seed: int, methods: bool) -> Self: ...

    @classmethod
    def _for(cls, task: Task) -> Any:
        return next(kind for kind in Estimator.__subclasses__() if task.name in kind.tasks)
