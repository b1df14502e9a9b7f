"""`Expectation`: a regressor's or a multi-label model's reference boiled down, and what it says of any other row."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from leery.estimation.cells import BINS
from leery.estimation.counts import Counts
from leery.estimation.performance import Performance
from leery.estimation.regressors import ErrorModel
from leery.estimation.tags import TagModel
from leery.metrics import Figure, Metric, metrics_of
from leery.metrics.figures import spanning
from leery.metrics.terms import Tags
from leery.predictions import Predictions
from leery.stats.arrays import Floats, Ints, effective, sums

_STRETCHES = 10  # of the reference, which show how far it strays by itself
_STEP = 0.05  # a cell is a kind of output, and a bin of expected loss that is 5% wide
_FLOOR = 0.25  # of the usual loss is added to each row's when labels are chosen, in case the expectation is wrong
_AT_ONCE = 1_000_000  # outputs whose terms are in memory


class Noise(NamedTuple):
    """A metric's variance for one row, and as shares of that: what the outputs leave, and how far a stretch strays."""

    variance: float
    left: float
    strays: float

    @classmethod
    def of(cls, metric: Metric, actual: Floats, expected: Floats, weights: Floats) -> Self:
        if not (whole := metric.variance(actual, weights)):
            return cls(0.0, 1.0, 0.0)
        surprise = (actual - expected) @ metric.slopes(np.average(actual, axis=0, weights=weights))
        stretch = np.arange(len(actual)) * min(_STRETCHES, len(actual)) // len(actual)
        means = sums(stretch, weights * surprise, 1) / sums(stretch, weights, 1)
        left = float(np.average(surprise**2, weights=weights)) / whole
        return cls(whole, left, max(0.0, float(np.mean(means**2)) / whole - left * len(means) / len(actual)))


@dataclass(frozen=True, eq=False)
class Expectation:
    """It has a model of `errors` or one of `tags`.

    Attributes:
        totals: of the reference's terms, on as many rows as its labels are worth.
        sizes: its rows in each of the cells that it has `seen`.
    """

    errors: ErrorModel | None
    tags: TagModel | None
    totals: Floats
    seen: Ints
    sizes: Floats
    noise: dict[str, Noise]

    @classmethod
    def fit(cls, rows: Predictions, weights: Floats) -> Self:
        """On rows that all have labels, each of which stands for so many rows."""
        weights, none = weights / weights.mean(), np.empty(0, int)
        errors = ErrorModel.fit(rows, weights) if rows.task.kind == "regression" else None
        bare = cls(errors, None if errors else TagModel.fit(rows, weights), none, none, none, {})
        model, labels = bare.model, rows.label_values
        outputs = model.outputs_of(rows)
        totals = np.sum([weights[at] @ model.actual(outputs[at], labels[at]) for at in blocks(outputs)], axis=0)
        seen, places = np.unique(bare.cells(outputs), return_inverse=True)
        some = slice(None, None, len(blocks(outputs)))
        actual, expected = model.actual(outputs[some], labels[some]), model.expected(outputs[some])
        noise = {name: Noise.of(metric, actual, expected, weights[some]) for name, metric in bare.metrics.items()}
        totals *= effective(weights) / len(rows)
        return replace(bare, totals=totals, seen=seen, sizes=sums(places, weights, 1), noise=noise)

    @property
    def model(self) -> ErrorModel | TagModel:
        model = self.errors or self.tags
        assert model is not None
        return model

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        return metrics_of("regression" if self.errors else "multilabel")

    @cached_property
    def reference(self) -> Performance:
        rows, figures, dispersion = float(self.totals[0]), {}, {}
        for name, metric in self.metrics.items():
            span = spanning(metric.of(self.totals))
            scale = metric.scale.fitted(span.value, self.noise[name].variance) if span else metric.scale
            figures[name] = Figure.of(span and span.with_sampling(rows, scale), "labels", scale)
            dispersion[name] = scale.dispersion
        return Performance(
            rows=round(rows),
            labelled_rows=round(rows),
            metrics=figures,
            from_outputs=figures,
            effective_rows=dict.fromkeys(figures, rows),
            dispersion=dispersion,
            **recalls(self.totals, rows) if self.tags else {},
        )

    def cells(self, outputs: Floats) -> Ints:
        ratio = self.model.expected_loss(outputs) / (self.model.usual or 1)
        bins = (np.log(np.maximum(ratio, 1e-9)) / _STEP + (BINS + 1) / 2).clip(0, BINS - 1)
        cells: Ints = self.model.kinds(outputs).astype(np.int32) * BINS + bins.astype(np.int32)
        return cells

    def worth(self, cells: Ints) -> Floats:
        """Of a label: the standard deviation of its row's loss (Neyman's allocation)."""
        worth: Floats = (np.exp((cells % BINS - BINS // 2) * _STEP) + _FLOOR) ** self.model.power
        return worth

    def kept(self, counts: Counts) -> tuple[Floats, Floats]:
        """The outputs and the labels of the labelled rows, or of an even part of them if they are very many."""
        width, scores = 2 * len(self.tags.curves) if self.tags else 4, counts.scored.scores
        return (np.empty((0, width)), np.empty((0, 1))) if scores is None else (scores[:, :width], scores[:, width:])

    def departure(self, counts: Counts) -> float:
        """The share of rows that would have to move, beyond chance, to match the reference's kinds, or its losses."""
        shares = [0.0]
        for then, now in ((self.seen // BINS, counts.cells // BINS), (self.seen % BINS // 5, counts.cells % BINS // 5)):
            size = 1 + max(then.max(), now.max())
            usual = sums(then, self.sizes, size) / self.sizes.sum()
            by_chance = np.sqrt(2 / np.pi * usual * (1 - usual) * (1 / counts.rows + 1 / self.totals[0]))
            shares.append(float((abs(sums(now, counts.sizes, size) / counts.rows - usual) - by_chance).sum() / 2))
        return max(shares)


def recalls(totals: Floats, labels: float) -> dict[str, Any]:
    """The fields of a `Performance` that have each tag's recall, if the totals are worth so many random labels."""
    rows, hits, _, missed = Tags.of(totals)
    recall, present = hits / np.maximum(hits + missed, 1e-12), (hits + missed) / rows
    return {"class_recall": tuple(recall.tolist()), "class_rows": tuple((present * labels).tolist())}


def blocks(outputs: Floats) -> list[slice]:
    """Few enough rows at a time for their terms to fit in memory."""
    size = math.ceil(_AT_ONCE / outputs.shape[1])
    return [slice(start, start + size) for start in range(0, len(outputs), size)]
