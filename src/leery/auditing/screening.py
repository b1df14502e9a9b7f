"""Scoring a sample of rows by the guard and by confidence alone, and counting what each would reject."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from leery.auditing.guard_results import RiskCoverage, Screening
from leery.metrics import Span
from leery.predictions import Predictions
from leery.stats.arrays import Bools, Floats, Ints, effective

_COVERAGE = np.arange(2, 41) / 40


def sample(order: Ints, labelled: Bools, most: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """At most so many labelled rows, and as many without labels, with the number of rows that each stands for."""
    groups = [order[side] for side in (labelled[order], ~labelled[order]) if side.any()]
    drawn = [group if len(group) <= most else rng.choice(group, most, replace=False) for group in groups]
    weights = [np.full(len(some), len(of) / len(some)) for some, of in zip(drawn, groups, strict=True)]
    return np.concatenate(drawn), np.concatenate(weights)


@dataclass(frozen=True)
class Scored:
    """A sample's rows, with the guard's score and with confidence, as log-odds.

    Each has one weight among all the set's rows, and another among its labels.
    """

    guard: Floats
    confidence: Floats
    label: Ints
    wrong: Bools
    row_weights: Floats
    label_weights: Floats

    @classmethod
    def of(cls, rows: Predictions, guard: Floats, row_weights: Floats, label_weights: Floats) -> Self:
        return cls(guard, rows.log_odds, rows.label_index, rows.labelled & ~rows.correct, row_weights, label_weights)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def screening(self, rejected: Bools) -> Screening:
        caught = self.caught(rejected, self.wrong)
        return Screening(
            rejected=float(np.average(rejected, weights=self.row_weights)),
            errors_caught=caught.value if caught else None,
            errors_caught_range=(caught.low, caught.high) if caught else None,
        )

    def caught(self, rejected: Bools, errors: Bools) -> Span | None:
        """The share of these errors that is rejected. Weighted rows count as the fewer that they are worth (Kish)."""
        weights = self.label_weights[errors]
        if not weights.any():
            return None
        share = float(np.average(rejected[errors], weights=weights))
        return Span(share, share, share).with_sampling(effective(weights))


def risk_coverage(parts: Sequence[Scored], shares: Sequence[float]) -> RiskCoverage:
    """Over a mix in which each part, which must have labels, has its share of the rows."""
    mix = Scored.joined(parts)
    weights = np.concatenate(
        [share * part.label_weights / part.label_weights.sum() for part, share in zip(parts, shares, strict=True)]
    )
    return RiskCoverage(
        coverage=tuple(_COVERAGE.tolist()),
        guard=_risks(mix.guard, mix.wrong, weights),
        confidence=_risks(mix.confidence, mix.wrong, weights),
    )


def _risks(scores: Floats, wrong: Bools, weights: Floats) -> tuple[float, ...]:
    """Of rows with equal scores, a random share is accepted."""
    known = weights > 0
    _, place = np.unique(-scores[known], return_inverse=True)
    accepted, errors = (np.cumsum(np.bincount(place + 1, each[known])) for each in (weights, weights * wrong))
    return tuple((np.interp(_COVERAGE, accepted, errors) / _COVERAGE).tolist())
