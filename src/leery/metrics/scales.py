"""`Scale`: where a metric's values lie, and how noisy a row is at each of them.

It is Wedderburn's quasi-likelihood. A row's variance is in proportion to the value's distance from each end that the
scale has. With two ends that is binomial noise. With one it is Poisson's, whose ranges lean away from the end, as those
of a loss with a long tail must. With none it is normal.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from leery.stats.arrays import Range
from leery.stats.intervals import Z90


@dataclass(frozen=True)
class Scale:
    """An end that is absent is infinite. A share of the rows has a `dispersion` of 1, and any other is `fitted`.

    >>> errors = Scale(0, math.inf).fitted(10, variance=400)
    >>> [round(end, 1) for end in errors.interval(10, rows=50)]
    [6.3, 15.9]
    """

    least: float = 0.0
    most: float = 1.0
    dispersion: float = 1.0

    @cached_property
    def ends(self) -> tuple[float, ...]:
        return tuple(end for end in (self.least, self.most) if math.isfinite(end))

    @cached_property
    def step(self) -> float:
        """What one more bad row adds to a sum, if its noise is to be taken for that of a count."""
        return self.dispersion * (self.most - self.least if len(self.ends) == 2 else len(self.ends))

    def fitted(self, value: float, variance: float) -> Self:
        """With the dispersion at which one row has this variance at this value, unless either shows no noise."""
        now = self.variance(value)
        return replace(self, dispersion=self.dispersion * variance / now) if now > 0 and variance > 0 else self

    def times(self, sign: int) -> "Scale":
        """The scale of the values, or of their negatives."""
        return self if sign > 0 else Scale(-self.most, -self.least, self.dispersion)

    def clip(self, value: float) -> float:
        return min(self.most, max(self.least, float(value)))

    def variance(self, value: Any) -> Any:
        """Of one row, at a value or at each of an array's."""
        found = self.dispersion + 0 * value
        for end in self.ends:
            found = found * abs(value - end)
        return found

    def rows(self, value: float, variance: float) -> float:
        """How many rows a figure with this variance is worth."""
        return float(self.variance(value) / variance) if variance else math.inf

    def interval(self, value: float, rows: float) -> Range:
        """The values from which chance gives this one nine times in ten. For a share, that is Wilson's interval."""
        if rows <= 0:
            return self.least, self.most
        pull = Z90**2 / rows
        if len(self.ends) == 2:
            slope, bend = self.dispersion * (self.least + self.most - 2 * value), 1 + pull * self.dispersion
        else:
            slope, bend = self.step * (1 if math.isfinite(self.least) else -1), 1
        lean = pull * slope / 2
        reach = math.sqrt(lean**2 + bend * pull * self.variance(value))
        return self.clip(value + (lean - reach) / bend), self.clip(value + (lean + reach) / bend)

    def divergence(self, value: float, other: Any, log: Any = math.log) -> Any:
        """The log-likelihood that is lost for each row, if rows that show `value` are put down to `other`.

        For an array of others, give NumPy's `log`.
        """
        if not self.ends:
            return (value - other) ** 2 / (2 * self.dispersion)
        distances = ((abs(value - end), abs(other - end)) for end in self.ends)
        return sum((a * log(a / b) if a else 0) - a + b for a, b in distances) / self.step


SHARE = Scale()
LOSS = Scale(0, math.inf)
