"""A metric's value with its range."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self, TypeAlias

from leery.metrics.scales import SHARE, Scale

Basis: TypeAlias = Literal["outputs", "labels", "both"]


@dataclass(frozen=True)
class Figure:
    """A metric's value with its 90% range, and what it rests on. All three numbers are None where it is undefined."""

    value: float | None
    low: float | None
    high: float | None
    basis: Basis

    @classmethod
    def of(cls, span: "Span | None", basis: Basis, scale: Scale = SHARE) -> Self:
        if span is None:
            return cls(None, None, None, basis)
        low, value, high = span.ordered(scale)
        return cls(value, low, high, basis)

    @property
    def span(self) -> "Span | None":
        if self.value is None or self.low is None or self.high is None:
            return None
        return Span(self.low, self.value, self.high)

    def with_sampling(self, rows: float, scale: Scale) -> Self:
        return self.of(self.span and self.span.with_sampling(rows, scale), self.basis, scale)


class Span(NamedTuple):
    """A figure between the ends of its 90% range. It is taken for a share, unless another `scale` is given."""

    low: float
    value: float
    high: float

    def ordered(self, scale: Scale = SHARE) -> "Span":
        """Within the scale, with the ends stretched to hold the figure."""
        low, value, high = map(scale.clip, self)
        return Span(min(low, value), value, max(high, value))

    def widened(self, other: "Span", scale: Scale = SHARE) -> "Span":
        """With the doubt of an independent source added, in quadrature (Zou and Donner's MOVER)."""
        down = math.hypot(self.value - self.low, other.value - other.low)
        up = math.hypot(self.high - self.value, other.high - other.value)
        return Span(self.value - down, self.value, self.value + up).ordered(scale)

    def with_sampling(self, rows: float, scale: Scale = SHARE) -> "Span":
        """Widened by the sampling error of so many rows."""
        span = self.ordered(scale)
        low, high = scale.interval(span.value, rows)
        return span.widened(Span(low, span.value, high), scale)

    def times(self, sign: int) -> "Span":
        """The same figure, or its negative."""
        return self if sign > 0 else Span(-self.high, -self.value, -self.low)


def spanning(value: float | None, *others: float | None) -> Span | None:
    """From the least to the greatest of the figures that are defined."""
    if value is None:
        return None
    known = [value, *(other for other in others if other is not None)]
    return Span(min(known), value, max(known))


def deviation(*shares: float) -> float:
    """The standard deviation of one row, at whichever of these shares makes it largest."""
    return math.sqrt(max(0.0, *(share * (1 - share) for share in shares)))
