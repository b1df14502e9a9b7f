"""`Pair`: two models' answers for the same rows. Each task has its own kind."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from leery.comparing.contrasts import Contrast, Side
from leery.errors import InputError, listing, warn
from leery.labels import NO_ID, merged_chance
from leery.labels.keys import keys_of
from leery.metrics import Metric
from leery.periods.columns import column_of
from leery.predictions import Predictions
from leery.stats.arrays import Bools, Floats, Ints

MODELS = ("champion", "challenger")
OUTCOMES = ("broken", "fixed", "neither", "unlabelled")
_MOST_SCORES = 50_000_000  # rows × classes; several such arrays are held at once


@dataclass(frozen=True, eq=False, kw_only=True)
class Pair(ABC):
    """The rows that both models have, in the champion's order.

    Attributes:
        rows: the champion's, with the times and features of either model.
        labels: laid out as the sides' `predicted` are. They mean nothing where a row is not `labelled`.
        classes: or tags: the champion's, then the challenger's others. None stands for a label that is of neither.
        own_classes: those that only the champion has, and those that only the challenger has.
    """

    rows: Predictions
    ids: pl.Series
    champion: Side
    challenger: Side
    labelled: Bools
    labels: Any
    chance: Floats
    classes: tuple[str | None, ...] = ()
    own_classes: tuple[tuple[str, ...], ...] = ((), ())

    @classmethod
    def of(cls, champion: Predictions, challenger: Predictions) -> Self:
        ids, other_ids = _ids(champion, challenger)
        _, ours, theirs = np.intersect1d(keys_of(ids), keys_of(other_ids), return_indices=True)
        if not len(ours):
            raise InputError(
                f"the models have no row in common: the champion's ids look like {listing(ids[:2])}, and the "
                f"challenger's like {listing(other_ids[:2])}; run both on the same rows, with the same ids"
            )
        ours, theirs = np.sort(ours), theirs[ours.argsort()]
        old, new = cls._named(champion, challenger)[ours], cls._named(challenger, champion)[theirs]
        if old.classes and set(old.classes).isdisjoint(new.classes):
            raise InputError(
                f"the models have no class in common ({listing(old.classes)} and {listing(new.classes)}); "
                "give both the same class names"
            )
        known = tuple(dict.fromkeys(old.classes + new.classes))
        if len(ours) * len(known) > _MOST_SCORES:
            raise InputError(f"there are over {_MOST_SCORES:,} scores, rows × classes; compare a sample of the rows")
        own, other = (np.full(len(old), np.nan) if rows.chance is None else rows.chance for rows in (old, new))
        labelled = old.labelled | new.labelled
        return cls(
            rows=_with_inputs_of(new, old),
            ids=ids[ours].alias("id"),
            labelled=labelled,
            chance=np.where(labelled, merged_chance(other, own), np.nan),
            own_classes=tuple(tuple(name for name in known if name not in rows.classes) for rows in (new, old)),
            **cls._own_fields(old, new, known),
        )

    @property
    def differ(self) -> Bools:
        """Where the models answer otherwise."""
        differ: Bools = (self.champion.predicted != self.challenger.predicted).reshape(len(self.rows), -1).any(axis=1)
        return differ

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.champion, self.challenger

    @property
    def places(self) -> Ints:
        """Each row's place in time, or else in the log."""
        return np.arange(len(self.rows)) if self.rows.time is None else self.rows.time.argsort(kind="stable").argsort()

    @abstractmethod
    def contrast(self, metric: Metric, costs: Any) -> Contrast:
        """The challenger's metric minus the champion's."""

    @abstractmethod
    def guess(self, weights: Floats | None = None) -> Floats:
        """The labels that the outputs suggest, as a contrast takes them, after a fit to any weighted labels."""

    @abstractmethod
    def known(self) -> Floats:
        """The labelled rows' own, in the same form."""

    @abstractmethod
    def strata(self, side: Side) -> Iterator[Ints]:
        """The kinds of row, by what a model says of them, among which people may label unevenly."""

    @abstractmethod
    def loss(self, side: Side) -> Any:
        """How wrong a model is on each labelled row."""

    @abstractmethod
    def written(self, values: Any) -> pl.Series:
        """Answers or labels, as people read them."""

    def answers(self) -> pl.DataFrame:
        """Each row's position and id, and what each model says of it."""
        said = {name: self.written(side.predicted) for name, side in zip(MODELS, self.sides, strict=True)}
        return pl.DataFrame({"id": self.ids} | said).with_row_index("row")

    def inputs(self, keep: Sequence[str], rows: pl.Series) -> pl.DataFrame:
        """The features that `keep` names."""
        names = dict.fromkeys([keep] if isinstance(keep, str) else keep)
        return pl.DataFrame([column_of(self.rows, name, "keep")[rows] for name in names])

    def disagreements(self) -> pl.DataFrame:
        """By outcome, and then with the most striking first."""
        change = np.where(self.labelled, self.loss(self.challenger) - self.loss(self.champion), 0)
        outcome = pl.Series(OUTCOMES)[np.select([change > 0, change < 0, self.labelled], [0, 1, 2], 3)]
        table = self.answers().with_columns(outcome=outcome, label=pl.when(pl.Series(self.labelled)).then(self._label))
        order = np.argsort(-self._striking(change), kind="stable")
        return table[order[self.differ[order]]].sort("outcome", maintain_order=True)

    @property
    def _label(self) -> pl.Series:
        return self.written(self.labels)

    def _striking(self, change: Floats) -> Floats:
        """By how much the loss has changed or, without a label, how far apart the answers are."""
        apart = abs(1.0 * self.champion.predicted - self.challenger.predicted).reshape(len(change), -1).sum(axis=1)
        return np.where(self.labelled, abs(change), apart)

    @staticmethod
    def _named(rows: Predictions, other: Predictions) -> Predictions:
        return rows

    @classmethod
    @abstractmethod
    def _own_fields(cls, old: Predictions, new: Predictions, classes: tuple[str, ...]) -> dict[str, Any]:
        """The sides and the labels, and any fields of the task's own."""


def standing(old: Predictions, new: Predictions, values: Any) -> Ints:
    """Given the labels of one model and then of the other: the place among those of the one that stands for each row.

    The champion's stand, since it is given the labels that lie apart.
    """
    size = len(old)
    differ = (values[:size] != values[size:]).reshape(size, -1).any(axis=1)
    if conflicts := np.count_nonzero(differ & old.labelled & new.labelled):
        warn(
            f"{conflicts:,} rows have one label beside the champion and another beside the challenger; the first stands"
        )
    places: Ints = np.arange(size) + size * ~old.labelled
    return places


def fifths(values: Floats) -> Ints:
    return np.quantile(values, [0.2, 0.4, 0.6, 0.8]).searchsorted(values)


def _ids(champion: Predictions, challenger: Predictions) -> list[pl.Series]:
    """If neither model has ids, and they have as many rows, a row's id is its place in the input."""
    models = {"champion": champion, "challenger": challenger}
    sizes = {len(rows) + len(rows.skipped) for rows in models.values()}
    if champion.ids is None and challenger.ids is None and len(sizes) == 1:
        logging.getLogger("leery").info("neither model has ids, so their rows are paired in order")
        return [pl.Series("id", np.delete(np.arange(*sizes), rows.skipped)) for rows in models.values()]
    found = []
    for name, rows in models.items():
        if (ids := rows.columns.ids) is None or (keys_of(ids) == NO_ID).any():
            raise InputError(f"the {name} has rows without an id; give every row one (ids=, or --column id=NAME)")
        if len(again := ids.filter(ids.is_duplicated())):
            raise InputError(f"the {name} has the id {again[0]!r} on two different rows; give each row its own")
        found.append(ids)
    return found


def _with_inputs_of(other: Predictions, rows: Predictions) -> Predictions:
    columns = {each.name: each for model in (other, rows) if model.features is not None for each in model.features}
    time, features = other.time if rows.time is None else rows.time, pl.DataFrame(columns) if columns else None
    return rows.without_labels().with_columns(time=time, features=features, ids=None)
