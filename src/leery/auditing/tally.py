"""What a verdict reads of one set: its mean confidence, and its `Performance` as a sample of its kind."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from leery.estimation import Performance
from leery.metrics import METRICS, Figure, Span
from leery.predictions import Predictions
from leery.stats.arrays import Floats, Range
from leery.stats.intervals import Z90, standard_error


@dataclass(frozen=True)
class Tally:
    """`spans` has the shares that labels show. Unlike the `performance`'s, their ranges allow for sampling error.

    `recall` and `recall_rows`, on which it rests, go by class.
    """

    labelled: int
    confidence: Span
    performance: Performance | None
    spans: dict[str, Span]
    recall: Floats
    recall_rows: Floats

    @classmethod
    def of(cls, rows: Predictions, found: Performance | None, *, sampled: bool = False) -> Self:
        """`sampled` says that the performance's ranges allow for sampling error already, as a reference's do."""
        labelled, mean = int(rows.labelled.sum()), float(rows.confidence.mean())
        reach = Z90 * standard_error(rows.confidence)
        confidence = Span(mean - reach, mean, mean + reach)
        if found is None or not labelled:
            return cls(labelled, confidence, found, {}, *np.zeros((2, len(rows.classes))))
        spans = {
            name: open_ended(figure.span if sampled else figure.span.with_sampling(found.effective_rows[name]), found)
            for name, figure in found.metrics.items()
            if figure.span and not METRICS[name].relative
        }
        by_class = np.zeros((2, len(rows.classes)))  # the rows may have classes that the reference lacks
        by_class[:, : len(found.class_rows)] = found.class_recall, found.class_rows
        return cls(labelled, confidence, found, spans, *by_class)

    @property
    def metrics(self) -> dict[str, Figure]:
        return self.performance.metrics if self.performance else {}

    def value(self, metric: str) -> float | None:
        return self.spans[metric].value if metric in self.spans else None

    def range(self, metric: str) -> Range | None:
        return ends(self.spans[metric]) if metric in self.spans else None

    @property
    def recall_variance(self) -> Floats:
        """With half a hit and half a miss added, so that no class is without doubt."""
        share = (self.recall * self.recall_rows + 0.5) / (self.recall_rows + 1)
        return share * (1 - share) / np.maximum(self.recall_rows, 1)


def open_ended(span: Span, found: Performance | None) -> Span:
    """Rows that no label speaks for are estimated from their outputs, which are on trial, so they may hold anything."""
    unspoken = found.unspoken_share if found else 0.0
    return Span(span.low - unspoken, span.value, span.high + unspoken).ordered()


def ends(span: Span) -> Range:
    """Within −1 and 1, as a share or a fall in one must be."""
    return max(-1.0, span.low), min(1.0, span.high)
