"""Two multi-label models. The labels' columns are the tags, and hold the chance of each."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from leery.comparing.classes import guessed
from leery.comparing.contrasts import Contrast, Side, mean_under
from leery.comparing.pairs import Pair, fifths, standing
from leery.labels import Labels, tags
from leery.metrics import Metric
from leery.metrics.terms import Tags
from leery.predictions import Predictions
from leery.sampling.sheets import tags_as_text
from leery.stats.arrays import Floats, Ints


class TagContrast(Contrast):
    def value(self, labels: Floats) -> float:
        values = [self.metric.of(_totals(side, labels)) for side in self.sides]
        return float(np.array(values, float) @ [side.sign for side in self.sides])

    def influence(self, labels: Floats) -> Floats:
        """Rows × tags. If a row has a tag, a false positive turns true where it is given, and else it is missed."""
        found = np.zeros(labels.shape)
        for side in self.sides:
            slopes = Tags.of(self.metric.slopes(_totals(side, labels)))
            found += side.sign * np.where(side.predicted, slopes.tp - slopes.fp, slopes.fn)
        return found

    def surprises(self, influence: Floats, labels: Floats, guess: Floats) -> tuple[Floats, Floats]:
        return mean_under(labels - guess, influence), mean_under(guess * (1 - guess), influence**2)

    def _best(self, influence: Floats) -> Floats:
        return 1.0 * (influence > 0)


@dataclass(frozen=True, eq=False, kw_only=True)
class TagPair(Pair):
    """A model never gives a tag that it lacks."""

    def contrast(self, metric: Metric, costs: Any) -> Contrast:
        return TagContrast(metric, self.sides)

    def guess(self, weights: Floats | None = None) -> Floats:
        """Each tag of each row is taken for a row of a binary model."""
        sides = [Side(sign, said.ravel(), np.c_[1 - probs.ravel(), probs.ravel()]) for sign, said, probs in self.sides]
        each = None if weights is None else weights.repeat(len(self.classes))
        return guessed(sides, 2, self.labels.ravel().astype(np.int8), each)[:, 1].reshape(self.labels.shape).copy()

    def known(self) -> Floats:
        known: Floats = 1.0 * self.labels[self.labelled]
        return known

    def strata(self, side: Side) -> Iterator[Ints]:
        yield (1 + side.scores.argmax(axis=1)) * side.predicted.any(axis=1)
        yield fifths(mean_under(side.scores, 1 - side.scores))

    def loss(self, side: Side) -> Any:
        return (self.labels != side.predicted).sum(axis=1)

    def written(self, values: Any) -> pl.Series:
        return tags_as_text(values, [*map(str, self.classes)])

    @classmethod
    def _own_fields(cls, old: Predictions, new: Predictions, classes: tuple[str, ...]) -> dict[str, Any]:
        def side(sign: int, rows: Predictions) -> Side:
            columns, shape = [classes.index(name) for name in rows.classes], (len(rows), len(classes))
            given, probs = np.zeros(shape, bool), np.zeros(shape)
            given[:, columns], probs[:, columns] = rows.predicted_values, rows.probs
            return Side(sign, given, probs)

        marks = np.vstack(
            [tags.as_marks(rows.columns.labels or Labels.missing(len(old)), classes) for rows in (old, new)]
        )
        labels = marks[standing(old, new, marks)]
        return {"classes": classes, "champion": side(-1, old), "challenger": side(1, new), "labels": labels}


def _totals(side: Side, labels: Floats) -> Floats:
    hits = np.einsum("rt,rt->t", side.predicted, labels)
    totals: Floats = np.r_[len(labels), hits, side.predicted.sum(axis=0) - hits, labels.sum(axis=0) - hits]
    return totals
