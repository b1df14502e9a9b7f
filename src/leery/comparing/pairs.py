"""`Pair`: two models' answers for the same rows, over the same classes."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from leery.comparing.contrasts import Contrast, Side
from leery.errors import InputError, listing, located, warn
from leery.labels import FOREIGN, NO_ID, UNLABELLED, Labels, Strays, merged_chance
from leery.labels.keys import keys_of
from leery.metrics import Metric
from leery.metrics.costs import cost_matrix
from leery.periods.columns import column_of
from leery.predictions import Predictions
from leery.predictions.combining import in_order_of
from leery.stats.arrays import Bools, Floats, Ints

OUTCOMES = ("broken", "fixed", "neither", "unlabelled")
_MOST_SCORES = 50_000_000  # rows × classes; several such arrays are held at once


@dataclass(frozen=True, eq=False)
class Pair:
    """The rows that both models have, in the champion's order.

    Attributes:
        rows: the champion's, with the times and features of either model.
        classes: the champion's, then the challenger's others, and last None if some label is a class of neither.
        labels: as positions in `classes`, or `UNLABELLED`. `label_names` has them as they were given.
        own_classes: those that only the champion has, and those that only the challenger has.
    """

    rows: Predictions
    ids: pl.Series
    classes: tuple[str | None, ...]
    positive: int | None
    champion: Side
    challenger: Side
    labels: Ints
    label_names: Labels
    chance: Floats
    own_classes: tuple[tuple[str, ...], ...]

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
        old, new = _named(champion, challenger)[ours], _named(challenger, champion)[theirs]
        if set(old.classes).isdisjoint(new.classes):
            raise InputError(
                f"the models have no class in common ({listing(old.classes)} and {listing(new.classes)}); "
                "give both the same class names"
            )
        known = tuple(dict.fromkeys(old.classes + new.classes))
        if len(ours) * len(known) > _MOST_SCORES:
            raise InputError(f"there are over {_MOST_SCORES:,} scores, rows × classes; compare a sample of the rows")
        names, chance = _labels(old, new, known)
        labels = names.index_in(known)
        classes = (*known, None) if (labels == FOREIGN).any() else known
        positive = old.positive or new.positive
        return cls(
            rows=_with_inputs_of(new, old),
            ids=ids[ours].alias("id"),
            classes=classes,
            positive=known.index(positive) if positive and len(known) == 2 else None,
            champion=_side(-1, old, classes),
            challenger=_side(1, new, classes),
            labels=np.where(labels == FOREIGN, len(known), labels),
            label_names=names,
            chance=chance,
            own_classes=tuple(tuple(name for name in known if name not in rows.classes) for rows in (new, old)),
        )

    @property
    def labelled(self) -> Bools:
        return np.not_equal(self.labels, UNLABELLED)

    @property
    def differ(self) -> Bools:
        """Where the models decide otherwise."""
        return np.not_equal(self.champion.predicted, self.challenger.predicted)

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.champion, self.challenger

    @property
    def places(self) -> Ints:
        """Each row's place in time, or else in the log."""
        return np.arange(len(self.rows)) if self.rows.time is None else self.rows.time.argsort(kind="stable").argsort()

    def contrast(self, metric: Metric, costs: Any) -> Contrast:
        """The challenger's metric minus the champion's. An error on a label of no class costs the most that one can."""
        if metric.name != "cost":
            return Contrast(metric, self.sides, self.positive)
        matrix = cost_matrix(costs, tuple(name for name in self.classes if name is not None), self.positive)
        return Contrast(metric, self.sides, self.positive, np.pad(matrix, (0, self.classes.count(None)), "maximum"))

    def answers(self) -> pl.DataFrame:
        """Each row's position and id, and what each model says of it."""
        names, table = pl.Series(self.classes), {"id": self.ids}
        for name, side in zip(("champion", "challenger"), self.sides, strict=True):
            table |= {name: names[side.predicted], f"{name}_confidence": pl.Series(side.confidence)}
        return pl.DataFrame(table).with_row_index("row")

    def inputs(self, keep: Sequence[str], rows: pl.Series) -> pl.DataFrame:
        """The features that `keep` names."""
        names = dict.fromkeys([keep] if isinstance(keep, str) else keep)
        return pl.DataFrame([column_of(self.rows, name, "keep")[rows] for name in names])

    def disagreements(self) -> pl.DataFrame:
        """By outcome, and then with the challenger's most confident first."""
        outcome = np.select([*(self.labels == side.predicted for side in self.sides), self.labelled], [0, 1, 2], 3)
        label = pl.when(pl.Series(self.labelled)).then(pl.Series(self.label_names.names)[self.label_names.codes])
        table = self.answers().with_columns(outcome=pl.Series(OUTCOMES)[outcome], label=label).filter(self.differ)
        return table.sort("outcome", -pl.col("challenger_confidence"), maintain_order=True)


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


def _named(rows: Predictions, other: Predictions) -> Predictions:
    """Columns without names take the other model's, if it has as many."""
    nameless = [each.spec.naming in ("counted", "lone") for each in (rows, other)]
    if nameless != [True, False] or len(rows.classes) != len(other.classes):
        return rows
    classes = in_order_of(other.spec, lone=rows.spec.naming == "lone")
    labels = rows.columns.labels and rows.columns.labels.spelt_as(classes, positions=True)
    positive = rows.positive and classes[rows.classes.index(rows.positive)]
    return rows.with_spec(classes=classes, positive=positive).with_columns(labels=labels)


def _side(sign: int, rows: Predictions, classes: tuple[str | None, ...]) -> Side:
    """What the model does not say about, as in a log of winners, is spread evenly over its classes."""
    columns, own = np.array([classes.index(name) for name in rows.classes]), rows.probs
    probs = np.zeros((len(rows), len(classes)), np.float64 if own is None else own.dtype)
    if own is None:
        probs[:, columns] = (1 - rows.confidence[:, None]) / max(1, len(columns) - 1)
        probs[np.arange(len(rows)), columns[rows.predicted_index]] = rows.confidence
    else:
        probs[:, columns] = own
    return Side(sign, columns[rows.predicted_index], probs)


def _labels(champion: Predictions, challenger: Predictions, classes: tuple[str, ...]) -> tuple[Labels, Floats]:
    """Those of either model, with their chances. The champion's stand, since it is given the labels that lie apart."""
    size, models = len(champion), (champion, challenger)
    both = Labels.join([rows.columns.labels or Labels.missing(size) for rows in models])
    both = both.spelt_as(classes, positions=False)
    ours, theirs = both.index_in(classes).reshape(2, size)
    if conflicts := np.count_nonzero((ours != theirs) & (ours != UNLABELLED) & (theirs != UNLABELLED)):
        warn(
            f"{conflicts:,} rows have one label beside the champion and another beside the challenger; the first stands"
        )
    labels, strays = both[np.arange(size) + size * (ours == UNLABELLED)], Strays()
    strays.add(labels, classes)
    with located("the labels"):
        strays.check(classes, sound=bool((labels.index_in(classes) >= 0).any()))
    own, other = (np.full(size, np.nan) if rows.chance is None else rows.chance for rows in models)
    return labels, np.where((ours == UNLABELLED) & (theirs == UNLABELLED), np.nan, merged_chance(other, own))


def _with_inputs_of(other: Predictions, rows: Predictions) -> Predictions:
    columns = {each.name: each for model in (other, rows) if model.features is not None for each in model.features}
    time, features = other.time if rows.time is None else rows.time, pl.DataFrame(columns) if columns else None
    return rows.without_labels().with_columns(time=time, features=features, ids=None)
