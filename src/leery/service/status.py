"""`Status`: how things stand, for /v1/status, the metrics and the live page."""

from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from typing import Any, Self

from leery.estimation import Estimate, Performance
from leery.metrics import Figure
from leery.monitoring import Monitor, Timeline
from leery.service.clock import Clock

RECENT_ROWS = 1000


@dataclass(frozen=True, kw_only=True)
class Status:
    """A monitor at one moment.

    Attributes:
        confidence: the mean of the latest `RECENT_ROWS` rows, and `estimate` is theirs from outputs alone.
        performance: of the latest rows, from their outputs and any labels.
        measured: from the latest labels alone.
    """

    timeline: Timeline
    confidence: float | None
    estimate: Estimate | None
    performance: Performance | None
    measured: dict[str, Figure]
    clock: Clock

    @classmethod
    def of(cls, monitor: Monitor, clock: Clock) -> Self:
        (confidence, estimate), labelled = monitor.latest(RECENT_ROWS), monitor.labelled
        return cls(
            timeline=monitor.timeline,
            confidence=confidence,
            estimate=estimate,
            performance=monitor.performance,
            measured=labelled.from_labels if labelled else {},
            clock=replace(clock),
        )

    @property
    def metrics(self) -> dict[str, Figure]:
        return self.performance.metrics if self.performance else {}

    def to_dict(self) -> dict[str, Any]:
        timeline, last = self.timeline, self.clock.last_row_at
        return {
            "rows": timeline.rows,
            "skipped": timeline.skipped,
            "labelled_rows": timeline.labelled_rows,
            "state": timeline.state,
            "reason": timeline.reason,
            "alarming": timeline.alarming,
            "episodes": timeline.episode_count,
            "episode": self.clock.as_posted(timeline.episodes[-1].to_dict()) if timeline.alarming else None,
            "confidence": self.confidence,
            "estimate": self.estimate and self.estimate.to_dict(),
            "metrics": {name: asdict(metric) for name, metric in self.metrics.items()},
            "measured": {name: asdict(metric) for name, metric in self.measured.items()},
            "last_row_at": last and datetime.fromtimestamp(last, UTC).isoformat().replace("+00:00", "Z"),
        }
