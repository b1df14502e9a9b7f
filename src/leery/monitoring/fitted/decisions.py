"""A metric that ranks rows among many classes, followed through the model's decisions.

A stream keeps only each row's decision and confidence, so labels cannot rank it. They do measure balanced accuracy.
If the outputs are as they were, new errors rank at random, and the metric loses as much of its lead over chance as
balanced accuracy does. If the rows have grown harder it loses less, as a binormal model's does. The figure lies between
the two by how far the outputs have departed, and its range reaches to the worse.
"""

from bisect import bisect
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from leery.estimation import ClassEstimator, Limit, Performance, areas
from leery.estimation.profile import Profile
from leery.metrics import METRICS, Figure, Ranking, Span, Sums
from leery.stats.arrays import Floats

_MEASURED = "balanced_accuracy"
_LEVELS = 1000  # of it, among which its floor is sought


@dataclass(frozen=True)
class ByDecisions:
    """`decided` is the balanced accuracy of guesses and then of the reference, and `ranked` the limit's metric."""

    limit: Limit
    profile: Profile
    decided: tuple[float, float]
    ranked: tuple[float, float]

    @classmethod
    def of(cls, limit: Limit, estimator: ClassEstimator) -> Self | None:
        """None if labels can measure the limit's metric itself."""
        profile, metric, usual = estimator.profile, METRICS[limit.metric], estimator.reference.metrics[_MEASURED].value
        if not metric.ranks or profile.positive is not None or not usual:
            return None
        share = 1 / np.count_nonzero(profile.class_mix)
        at_random = metric.value(Sums(profile.confusion, None, (Ranking(np.array([share]), np.array([1 - share])),)))
        return cls(limit, profile, (share, usual), (at_random or 0.0, limit.usual))

    def measured(self, *, changed: bool) -> Limit:
        """The limit on balanced accuracy that stands for the metric's, by whether the outputs have `changed`."""
        levels = np.linspace(*self.decided, _LEVELS)
        implied = self._harder if changed else self._at_random
        at = bisect(levels[:-1], -self.limit.margin, key=lambda level: -self.limit.fall(implied(Span(*[level] * 3))[1]))
        return replace(self.limit, metric=_MEASURED, usual=self.decided[1], floor=float(levels[at]))

    def followed(self, found: Performance) -> Performance:
        """With the metric's figures as the labels among these rows imply."""
        metrics, own = (self._implied(each, found.departure) for each in (found.metrics, found.from_labels))
        return replace(found, metrics=metrics, from_labels=own)

    def _implied(self, figures: dict[str, Figure], departure: float) -> dict[str, Figure]:
        if not figures or (span := figures[_MEASURED].span) is None:
            return figures
        at_random = self._at_random(span)
        likely = at_random + departure * (self._harder(span) - at_random)
        span = Span(min(*likely, *at_random), likely[1], max(likely))
        return figures | {self.limit.metric: Figure.of(span, figures[_MEASURED].basis)}

    def _at_random(self, decided: Span) -> Floats:
        return np.interp(decided, self.decided, self.ranked)

    def _harder(self, decided: Span) -> Floats:
        name, (predicted, right, _) = self.limit.metric, self.profile.confusion
        ends = tuple(np.minimum(right / np.maximum(predicted, 1e-9) * end / self.decided[1], 1) for end in decided)
        found = areas.macro(self.profile, predicted, ends, {name: self.limit.usual})
        return np.array(found[name]) if found else self._at_random(decided)
