"""`Explainer`: fitted once on a reference, and asked about any stretch of a log."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from leery.estimation import Counts, Estimator
from leery.estimation.selection import Selection
from leery.explaining import losses
from leery.explaining.causes import Split
from leery.explaining.classes import changes, tag_changes
from leery.explaining.comparison import Comparison, Side
from leery.explaining.excerpts import Excerpt, Kept
from leery.explaining.fall import Fall
from leery.explaining.groups import Grouper, described
from leery.explaining.movements import Numbers, is_free_text, kind_of
from leery.explaining.records import Condition, Explanation, Fault, Group
from leery.explaining.slices import slices_of
from leery.guarding.familiarity import FEWEST_ROWS
from leery.periods import Slot
from leery.predictions import Predictions
from leery.predictions.ordering import order_of
from leery.stats.arrays import Bools, Floats


class Explainer:
    """`features` names the columns that the reference and the log both have. Free text serves only in examples."""

    def __init__(self, reference: Predictions, estimator: Estimator, features: Sequence[str], seed: int = 0) -> None:
        self._reference, self._estimator, self._seed = reference, estimator, seed
        columns, order = [pl.DataFrame(reference.features)[name] for name in features], order_of(reference)
        self._texts = [column.name for column in columns if is_free_text(column)]
        self._kinds = {each.name: kind_of(each, order) for each in columns if each.name not in self._texts}

    def explain(
        self,
        counts: Counts,
        excerpt: Excerpt,
        slots: Sequence[Slot],
        faults: Iterable[Fault] = (),
        new_labels: Iterable[str] = (),
    ) -> Explanation:
        """Of the periods in these `slots`, whose rows are all in the `counts`. The rest may be of the whole log."""
        fall, numbers = Fall(self._estimator, counts), {slot.name: slot.number for slot in slots}
        faults = tuple(fault for fault in faults if numbers.keys() & fault.periods)
        kept, stands = excerpt.within(list(numbers.values()))
        now = self._side(kept.rows, stands, counts)
        unfamiliar, grouped, groups = self._groups(kept, now, slots)
        total = [each for each in faults if each.total and each.column in self._kinds]  # not those never logged
        faulty = np.isin(kept.period, [numbers.get(name, -1) for each in total for name in each.periods])
        broken = frozenset(each.column for each in total)
        comparison = Comparison(self._then, now, self._columns(kept.rows), fall, grouped, faulty, broken)
        if (kind := self._reference.task.kind) == "classification":
            classes, causes = changes(fall, new_labels), Split(fall, comparison if now.weights.any() else None).causes()
        else:
            classes, causes = tag_changes(comparison) if kind == "multilabel" else (), losses.causes(comparison)
        return Explanation(
            first=slots[0].name,
            last=slots[-1].name,
            rows=counts.rows,
            labelled_rows=counts.labelled_rows,
            task=kind,
            metric=fall.metric.name,
            then=fall.then,
            now=fall.now,
            fall=fall.size,
            fell=fall.is_plain,
            measured=fall.measured,
            unspoken=fall.performance.unspoken,
            classes=classes,
            searched=tuple(each.column for each in comparison.columns),
            slices=slices_of(comparison),
            causes=causes,
            faults=faults,
            unfamiliar=unfamiliar,
            groups=groups,
            points=now.points,
            reference_points=self._then.points,
        )

    def groups(self, excerpt: Excerpt, slots: Sequence[Slot]) -> tuple[Group, ...]:
        """The groups of unfamiliar rows in these periods. There are none unless both sets have embeddings."""
        kept, stands = excerpt.within([slot.number for slot in slots])
        if kept.rows.embeddings is None or not len(stands):
            return ()
        return self._groups(kept, self._side(kept.rows, stands), slots)[2]

    def _groups(self, kept: Kept, now: Side, slots: Sequence[Slot]) -> tuple[float | None, Bools, tuple[Group, ...]]:
        """With the share of the rows that are unfamiliar, and which are in a group."""
        grouped = np.zeros(len(kept.rows), dtype=bool)
        if kept.rows.embeddings is None or not len(grouped) or self._grouper is None:
            return None, grouped, ()
        unfamiliar, found = self._grouper.find(kept.rows.embeddings, now.stands, kept.key)
        for members in found:
            grouped[members] = True
        groups = tuple(described(members, kept, now.stands, now.weights, slots, self._texts) for members in found)
        return float(np.average(unfamiliar, weights=now.stands)), grouped, groups

    @cached_property
    def _grouper(self) -> Grouper | None:
        rows = self._reference
        if rows.embeddings is None or len(rows) < FEWEST_ROWS:
            return None
        classes = rows.predicted_index if rows.task.kind == "classification" else np.zeros(len(rows), int)
        return Grouper.fit(rows.embeddings, classes, self._seed)

    @cached_property
    def _then(self) -> Side:
        rows, excerpt = self._reference.with_columns(embeddings=None), Excerpt(self._seed + 1)
        excerpt.add(rows, np.zeros(len(rows), int), np.arange(len(rows)))
        kept, stands = excerpt.within([0])
        return self._side(kept.rows, stands)

    def _side(self, rows: Predictions, stands: Floats, counts: Counts | None = None) -> Side:
        """With labels weighted by how they were picked from the `counts`, or else from what these rows stand for."""
        known, cells = rows.labelled, self._estimator.cells(rows)
        if counts is None:
            counts = self._estimator.count(rows)
            sizes = np.bincount(np.searchsorted(counts.cells, cells), stands / stands[known].max(initial=1))
            counts = replace(counts, sizes=np.ceil(sizes).astype(np.int64))
        weights, chance = np.zeros(len(rows)), np.full(len(rows), np.nan) if rows.chance is None else rows.chance
        weights[known] = 1 + Selection(counts).weigh(np.searchsorted(counts.cells, cells[known]), chance[known])
        return Side(rows, stands, weights, cells)

    def _columns(self, rows: Predictions) -> list[Condition]:
        """Those that can be in a condition."""
        ours, theirs = (pl.DataFrame(each.features).schema for each in (self._reference, rows))
        found = []
        for name, kind in self._kinds.items():
            if kind and name in theirs and not theirs[name].is_nested() and len(rows):
                plain = all(schema[name].is_numeric() for schema in (ours, theirs))
                found.append(
                    Condition(name, "categories" if kind is not Numbers else "numbers" if plain else "numerals")
                )
        return found
