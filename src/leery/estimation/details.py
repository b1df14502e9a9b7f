"""What a task shows beside its metrics: the figures of each tag, or some of a regressor's predictions and labels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from leery.estimation.totals import Totals
from leery.metrics import Basis, Figure, Span
from leery.metrics.terms import Tags
from leery.stats.arrays import Floats

_MOST_POINTS = 600


@dataclass(frozen=True)
class Points:
    """A few hundred labelled rows at most, spread evenly over all `rows` that have labels."""

    rows: int
    predicted: tuple[float, ...]
    actual: tuple[float, ...]

    @classmethod
    def of(cls, predicted: Floats, actual: Floats) -> Self:
        order = np.lexsort([actual, predicted])  # so that the order of the rows does not matter
        some = order[np.unique(np.linspace(0, len(order) - 1, min(len(order), _MOST_POINTS)).round().astype(int))]
        return cls(len(order), tuple(predicted[some].tolist()), tuple(actual[some].tolist()))


@dataclass(frozen=True, kw_only=True)
class TagFigures:
    """One tag's precision, recall and F1 in the `reference`, and in the rows in question.

    Attributes:
        share: of those rows that have the tag, against `reference_share`.
        more_errors: by how much the share of rows on which it is wrong has grown.
    """

    name: str
    share: float
    reference_share: float
    more_errors: float
    reference: dict[str, float | None]
    metrics: dict[str, Figure]


def by_tag(names: tuple[str, ...], reference: Floats, totals: Totals) -> tuple[TagFigures, ...]:
    """The tag whose errors grew most is first. `reference` has the reference's totals."""
    counts = totals.counts
    basis: Basis = "labels" if counts.labelled_rows == counts.rows else "both" if counts.labelled_rows else "outputs"

    def figure(value: float | None, whole: float) -> Figure:
        span = None if value is None else Span(value, value, value)
        if span and totals.labels_worth:
            span = span.with_sampling(whole * totals.labels_worth)
        elif span and basis != "labels":  # a rare tag's figures drift further, though less than its few rows suggest
            drift = whole**0.5 / totals.outputs_worth("macro_f1")
            span = span.with_sampling(whole / (1 / counts.rows + 1 / reference[0] + drift))
        return Figure.of(span, basis)

    found, (then, now) = [], (np.column_stack(Tags.of(each / each[0])[1:]) for each in (reference, totals.best))
    for name, before, after in zip(names, then.tolist(), now.tolist(), strict=True):
        found.append(
            TagFigures(
                name=name,
                share=after[0] + after[2],
                reference_share=before[0] + before[2],
                more_errors=sum(after[1:]) - sum(before[1:]),
                reference={metric: value for metric, (value, _) in _shares(*before).items()},
                metrics={metric: figure(*share) for metric, share in _shares(*after).items()},
            )
        )
    return tuple(sorted(found, key=lambda each: -each.more_errors))


def _shares(tp: float, fp: float, fn: float) -> dict[str, tuple[float | None, float]]:
    """Each metric, and the share of the rows that it is a share of."""
    wholes = {"precision": tp + fp, "recall": tp + fn, "f1": tp + (fp + fn) / 2}
    return {name: (tp / whole if whole else None, whole) for name, whole in wholes.items()}
