"""`LossEstimator`: the estimator for a regressor and for a multi-label model, whose metrics are functions of totals.

An `Expectation` says what terms to expect of each row, `Totals` corrects those by a period's labels, and `pooling`
shares that correction between periods.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from leery.estimation import pooling
from leery.estimation.base import Estimator
from leery.estimation.counts import NO_LABELS, Counts, Labelled, chances_of, times_of
from leery.estimation.details import Points, TagFigures, by_tag
from leery.estimation.expectation import Expectation, blocks
from leery.estimation.harm import HarmRule
from leery.estimation.performance import Performance
from leery.estimation.regressors import ErrorModel
from leery.estimation.result import Estimate
from leery.estimation.tags import TagModel
from leery.estimation.totals import Totals
from leery.estimation.units import Units, changes_of_units
from leery.metrics import Span
from leery.metrics.terms import Tags
from leery.predictions import Predictions, Sweep
from leery.predictions.task import Task
from leery.stats.arrays import Bools, Floats, Ints

_MOST_STRETCHES, _STRETCH_LABELS = 40, 50  # that one target's labels are cut into, to look for a change of units


@dataclass(frozen=True, eq=False)
class LossEstimator(Estimator):
    """Its `Counts` have `totals`, and each labelled row's outputs and then its label as `scores`."""

    tasks = ("regression", "multilabel")

    task: Task
    expectation: Expectation
    unspoken_share: float = 0.0

    @classmethod
    def _fit(cls, reference: Predictions, sweeps: Mapping[str, Sweep], seed: int, methods: bool, costs: Any) -> Self:
        if sweeps:
            reference.task.require("classification", by="a sweep")
        rows = reference if reference.labelled.all() else reference[reference.labelled]
        fitted = cls(rows.task, Expectation.fit(rows, np.ones(len(rows))))
        if rows is reference or (selection := fitted.selection(fitted.count(reference))).basis == "random":
            return fitted
        unspoken = selection.unlabelled @ ~selection.spoken / len(reference)
        return cls(rows.task, Expectation.fit(rows, 1 + selection.weights), float(unspoken))

    @property
    def model(self) -> ErrorModel | TagModel:
        return self.expectation.model

    @property
    def reference(self) -> Performance:
        return self.expectation.reference

    @property
    def features(self) -> tuple[str, ...]:
        errors = self.expectation.errors
        return tuple(each.name for each in errors.factors if each.name is not None) if errors else ()

    def cells(self, rows: Predictions) -> Ints:
        return self.expectation.cells(self.model.outputs_of(rows))

    def loss(self, rows: Predictions) -> Floats:
        return np.where(rows.labelled, self.model.loss(self.model.outputs_of(rows), rows.label_values), np.nan)

    def expected_loss(self, rows: Predictions) -> Floats:
        return self.model.expected_loss(self.model.outputs_of(rows))

    def count(self, rows: Predictions, when: Any = None) -> Counts:
        when = rows.time if when is None else when
        return self.count_outputs(self.model.outputs_of(rows), rows.label_values, rows.labelled, rows.chance, when)

    def count_outputs(
        self, outputs: Floats, labels: Any, known: Bools, chance: Floats | None = None, when: Any = None
    ) -> Counts:
        """The same from `model.outputs_of`, for a stream. Only the `known` labels are read."""
        outputs, times, model = np.asarray(outputs, np.float64), times_of(when, len(outputs)), self.model
        cells, labelled = self.expectation.cells(outputs), NO_LABELS
        totals = np.zeros((3, len(self.expectation.totals)))
        for at in blocks(outputs):
            expected, own = model.expected(outputs[at]), known[at]
            totals += ~own @ expected, own @ expected, model.actual(outputs[at][own], labels[at][own]).sum(axis=0)
        if known.any():
            scores, classes = np.column_stack([outputs[known], labels[known]]), np.zeros(known.sum(), np.int8)
            labelled = Labelled(cells[known], classes, chances_of(chance, known), times[known], scores)
        return replace(Counts.of(cells, times, labelled), totals=totals)

    def assess(self, periods: Sequence[Counts], *, ordered: bool = True) -> list[Performance]:
        """Labels in other units say nothing of the periods about them."""
        used = {at: Totals(self.expectation, self.selection(each)) for at, each in enumerate(periods) if each.rows}
        runs = [each.span for each in self.units(periods)] if ordered and len(used) > 1 else []
        pooled: dict[int, dict[str, Span | None]] = {at: {} for at in used}
        faulty = {at for run in runs for at in run}
        for group in (*runs, used.keys() - faulty):
            for name, metric in self.expectation.metrics.items():
                readings = {at: found for at in used if at in group and (found := used[at].reading(name))}
                scale = self.reference.scale(name)
                spans = pooling.in_proportion([*readings.values()], ordered=ordered, scale=scale, worse=metric.worse)
                for at, span in zip(readings, spans, strict=True):
                    pooled[at][name] = span
        figures = (used[at].performance(pooled[at]) if at in used else self.no_rows for at in range(len(periods)))
        return [replace(each, mislabelled=True) if at in faulty else each for at, each in enumerate(figures)]

    def estimate(
        self, target: Predictions | Iterable[Predictions], *, rule: HarmRule | None = None, methods: bool = True
    ) -> Estimate:
        counts = self._counted(target)
        return replace(self.estimate_of(counts, rule), tags=self.by_tag(counts), units=self.units_within(counts))

    def units_within(self, counts: Counts) -> tuple[Units, ...]:
        """The runs of these rows' labels that are in other units."""
        (outputs, labels), order = self.expectation.kept(counts), counts.scored.times.argsort(kind="stable")
        parts = np.array_split(order, min(_MOST_STRETCHES, max(1, len(order) // _STRETCH_LABELS)))
        units, starts = self._units([(outputs[at], labels[at]) for at in parts]), np.cumsum([0, *map(len, parts)])
        starts = (starts * counts.labelled_rows // max(len(order), 1)).tolist()
        return tuple(replace(each, first=starts[each.first], last=starts[each.last + 1] - 1) for each in units)

    def units(self, periods: Sequence[Counts]) -> tuple[Units, ...]:
        """The runs of periods, which are in order of time, in which a regressor's labels are in other units."""
        return self._units([self.expectation.kept(each) for each in periods])

    def by_tag(self, counts: Counts) -> tuple[TagFigures, ...]:
        """Of a multi-label model, by these rows' outputs and their own labels."""
        if not self.task.classes:
            return ()
        return by_tag(self.task.classes, self.expectation.totals, Totals(self.expectation, self.selection(counts)))

    def labels_by_class(self, counts: Counts) -> Ints:
        assert counts.totals is not None
        known = Tags.of(counts.totals[2])
        labels: Ints = np.rint(known.tp + known.fn).astype(np.int64)
        return labels

    def points(self, counts: Counts) -> Points | None:
        """Of a regressor, if any rows have labels."""
        outputs, labels = self.expectation.kept(counts)
        if self.task.classes or not len(labels):
            return None
        return replace(Points.of(outputs[:, 0], labels[:, 0]), rows=counts.labelled_rows)

    def _units(self, labelled: Sequence[tuple[Floats, Floats]]) -> tuple[Units, ...]:
        return tuple(changes_of_units(self.expectation.errors, labelled)) if self.expectation.errors else ()

    def _worth(self, cells: Ints) -> Floats:
        return self.expectation.worth(cells)
