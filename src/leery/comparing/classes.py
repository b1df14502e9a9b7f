"""Two classifiers, over the same classes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.optimize import minimize
from scipy.special import log_softmax

from leery.comparing.class_contrasts import ClassContrast
from leery.comparing.contrasts import Side
from leery.comparing.pairs import MODELS, Pair, fifths, standing
from leery.errors import located
from leery.labels import FOREIGN, Labels, Strays
from leery.metrics import Metric
from leery.metrics.costs import cost_matrix
from leery.predictions import Predictions
from leery.predictions.combining import in_order_of
from leery.stats.arrays import Floats, Ints, effective, row_blocks
from leery.stats.softmax import softmax

_DOUBT = 0.02  # the probability, over all classes, that is added to each model's
_RIDGE = 4  # the guess's coefficients are expected within a half of the plain ones
_MOST_FITTED = 2000  # labels; more would hardly change the guess


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassPair(Pair):
    """Its `labels` are positions in `classes`, and `label_names` has them as they were given."""

    positive: int | None
    label_names: Labels

    def contrast(self, metric: Metric, costs: Any) -> ClassContrast:
        """An error on a label of no class costs the most that one can."""
        if metric.name != "cost":
            return ClassContrast(metric, self.sides, self.positive)
        matrix = cost_matrix(costs, tuple(name for name in self.classes if name is not None), self.positive)
        return ClassContrast(
            metric, self.sides, self.positive, np.pad(matrix, (0, self.classes.count(None)), "maximum")
        )

    def guess(self, weights: Floats | None = None) -> Floats:
        return guessed(self.sides, len(self.classes) - self.classes.count(None), self.labels, weights)

    def known(self) -> Floats:
        known: Floats = np.eye(len(self.classes))[self.labels[self.labelled]]
        return known

    def strata(self, side: Side) -> Iterator[Ints]:
        yield from (side.predicted, fifths(side.confidence))

    def loss(self, side: Side) -> Any:
        return 1 * (self.labels != side.predicted)

    def written(self, values: Any) -> pl.Series:
        return pl.Series(self.classes).gather(values)

    def answers(self) -> pl.DataFrame:
        table = super().answers()
        for name, side in zip(MODELS, self.sides, strict=True):
            table.insert_column(table.columns.index(name) + 1, pl.Series(f"{name}_confidence", side.confidence))
        return table

    @property
    def _label(self) -> pl.Series:
        return pl.Series(self.label_names.names).gather(self.label_names.codes)

    def _striking(self, change: Floats) -> Floats:
        return self.challenger.confidence

    @staticmethod
    def _named(rows: Predictions, other: Predictions) -> Predictions:
        """Columns without names take the other model's, if it has as many."""
        nameless = [each.spec.naming in ("counted", "lone") for each in (rows, other)]
        if nameless != [True, False] or len(rows.classes) != len(other.classes):
            return rows
        classes = in_order_of(other.spec, lone=rows.spec.naming == "lone")
        labels = rows.columns.labels and rows.columns.labels.spelt_as(classes, positions=True)
        positive = rows.positive and classes[rows.classes.index(rows.positive)]
        return rows.with_spec(classes=classes, positive=positive).with_columns(labels=labels)

    @classmethod
    def _own_fields(cls, old: Predictions, new: Predictions, classes: tuple[str, ...]) -> dict[str, Any]:
        both = Labels.join([rows.columns.labels or Labels.missing(len(old)) for rows in (old, new)])
        both = both.spelt_as(classes, positions=False)
        names, strays = both[standing(old, new, both.index_in(classes))], Strays()
        labels, positive = names.index_in(classes), old.positive or new.positive
        strays.add(names, classes)
        with located("the labels"):
            strays.check(classes, sound=bool((labels >= 0).any()))
        every = (*classes, None) if (labels == FOREIGN).any() else classes
        return {
            "classes": every,
            "positive": classes.index(positive) if positive and len(classes) == 2 else None,
            "champion": _side(-1, old, every),
            "challenger": _side(1, new, every),
            "labels": np.where(labels == FOREIGN, len(classes), labels),
            "label_names": names,
        }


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


def guessed(sides: Sequence[Side], known: int, labels: Ints, weights: Floats | None) -> Floats:
    """The geometric mean of the two models' probabilities, recalibrated by a logistic fit to any weighted labels.

    Only the first `known` classes are the models' own.
    """
    size = sides[0].scores.shape[1]
    guess, columns = np.empty(sides[0].scores.shape), np.arange(size)

    def signs_of(rows: Ints | slice) -> tuple[Floats, list[Floats]]:
        logs = [np.log(side.scores[rows] + np.float64(_DOUBT / known)) for side in sides]
        return np.mean(logs, axis=0), logs + [side.predicted[rows, None] == columns for side in sides]

    if weights is None or not weights.any():
        fit = np.r_[np.where(columns < known, 0, -np.inf), np.zeros(2 * len(sides))]
    else:
        rows = np.flatnonzero(weights)
        rows = rows[:: 1 + len(rows) // _MOST_FITTED]
        fit = _logistic_fit(*signs_of(rows), np.eye(size)[labels[rows]], weights[rows])
    for block in row_blocks(guess):
        plain, signs = signs_of(block)
        guess[block] = softmax(plain + fit[:size] + sum(map(np.multiply, fit[size:], signs)))
    return guess


def _logistic_fit(plain: Floats, signs: list[Floats], truth: Floats, weights: Floats) -> Floats:
    """What to add to the `plain` logits: an offset for each class, and then a slope for each of the signs."""
    size, features = plain.shape[1], np.stack(signs, axis=2)
    counts = weights[:, None] * effective(weights) / weights.sum()

    def loss(fit: Floats) -> tuple[float, Floats]:
        logs = log_softmax(plain + fit[:size] + features @ fit[size:], axis=1)
        misses = counts * (np.exp(logs) - truth)
        slopes = np.append(misses.sum(axis=0), np.tensordot(misses, features))
        return _RIDGE * fit @ fit / 2 - (counts * truth * logs).sum(), _RIDGE * fit + slopes

    fit: Floats = minimize(loss, np.zeros(size + len(signs)), jac=True, method="L-BFGS-B").x
    return fit
