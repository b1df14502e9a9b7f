"""`Fall`: some rows beside the reference, from their counts alone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leery.estimation import Counts, Estimator, Performance
from leery.estimation.correction import Correction
from leery.metrics import Span

_MOST_UNSPOKEN = 0.5  # of the rows; beyond it, the figures are more the outputs' than the labels'


@dataclass(frozen=True, eq=False)
class Fall:
    """How far accuracy fell, and the weighted labels that its parts are measured by."""

    estimator: Estimator
    counts: Counts

    @cached_property
    def performance(self) -> Performance:
        return self.estimator.assess([self.counts])[0]

    @cached_property
    def correction(self) -> Correction:
        return Correction(self.estimator.profile, self.counts, self.estimator.outlook(self.counts))

    @property
    def measured(self) -> bool:
        return self.counts.labelled_rows > 0 and self.performance.unspoken_share <= _MOST_UNSPOKEN

    @property
    def size(self) -> float:
        return self._then.value - self._now.value

    @property
    def is_plain(self) -> bool:
        """Whether labels show a fall of more than chance gives."""
        now = self._now.with_sampling(self.counts.rows)
        return self.measured and self.size > np.hypot(self._then.value - self._then.low, now.high - now.value)

    def part(self, fall: float) -> float | None:
        """As a share of the whole fall. There are no shares of one that may be luck."""
        return fall / self.size if self.is_plain else None

    @cached_property
    def _then(self) -> Span:
        return _accuracy(self.estimator.reference)

    @cached_property
    def _now(self) -> Span:
        return _accuracy(self.performance)


def _accuracy(performance: Performance) -> Span:
    span = performance.metrics["accuracy"].span
    assert span is not None
    return span
