"""A metric that ranks rows among many classes, followed through the model's decisions.

A stream keeps only each row's decision and confidence, so labels cannot rank it. They do measure balanced accuracy,
and errors beyond those that the outputs expect are taken to rank at random. The metric then loses the same share of its
lead over chance as balanced accuracy does.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from leery.estimation import Estimator, Limit, Performance
from leery.metrics import METRICS, Figure, Ranking, Span, Sums

_MEASURED = "balanced_accuracy"


@dataclass(frozen=True)
class ByDecisions:
    """`chance` and `usual` are each balanced accuracy and then the metric: of guesses, and of the reference."""

    limit: Limit
    chance: tuple[float, float]
    usual: tuple[float, float]

    @classmethod
    def of(cls, limit: Limit, estimator: Estimator) -> Self | None:
        """None if labels can measure the limit's metric itself."""
        profile, metric = estimator.profile, METRICS[limit.metric]
        if not metric.ranks or profile.positive is not None:
            return None
        share = 1 / np.count_nonzero(profile.class_mix)
        at_random = metric.value(Sums(profile.confusion, None, (Ranking(np.array([share]), np.array([1 - share])),)))
        return cls(limit, (share, at_random or 0.0), (estimator.reference.metrics[_MEASURED].value or 0.0, limit.usual))

    @property
    def measured(self) -> Limit:
        """The limit on balanced accuracy that stands for the metric's."""
        lost = self.limit.margin / max(abs(self.usual[1] - self.chance[1]), self.limit.margin, 1e-9)
        floor = self.usual[0] - lost * (self.usual[0] - self.chance[0])
        return replace(self.limit, metric=_MEASURED, usual=self.usual[0], floor=floor)

    def followed(self, found: Performance) -> Performance:
        """With the metric's figures as the labels among these rows imply."""
        name, points = self.limit.metric, [self.chance, self.usual]
        decided, ranked = (found.from_outputs[each].value for each in (_MEASURED, name))
        if decided is not None and ranked is not None and self.chance[0] < decided < self.usual[0]:
            points.insert(1, (decided, ranked))

        def implied(figures: dict[str, Figure]) -> dict[str, Figure]:
            if not figures or (span := figures[_MEASURED].span) is None:
                return figures
            ends = np.interp(span, *zip(*points, strict=True)).tolist()
            return figures | {name: Figure.of(Span(min(ends), ends[1], max(ends)), figures[_MEASURED].basis)}

        return replace(found, metrics=implied(found.metrics), from_labels=implied(found.from_labels))
