"""The sidecar for Prometheus. alerts.yml holds the rules that go with these names."""

from collections.abc import Iterator
from enum import StrEnum

from prometheus_client import CollectorRegistry, Counter, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from leery.monitoring import SIGNALS
from leery.service.sidecar import RECENT_ROWS, Sidecar


class Outcome(StrEnum):
    """What became of a request with predictions."""

    ACCEPTED = "accepted"
    REPEATED = "repeated"
    REFUSED = "refused"
    FAILED = "failed"


class Metrics:
    """All but the count of requests is read from the sidecar at each scrape, and so survives a restart."""

    def __init__(self, sidecar: Sidecar) -> None:
        self._sidecar, self._registry = sidecar, CollectorRegistry()
        requests = Counter("leery_requests", "Posts of predictions.", ["outcome"], registry=self._registry)
        self._requests = {outcome: requests.labels(outcome) for outcome in Outcome}
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def count(self, outcome: Outcome) -> None:
        self._requests[outcome].inc()

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        status = self._sidecar.status()
        timeline, guess, recent = status.timeline, status.estimate, f"the last {RECENT_ROWS} rows"
        yield CounterMetricFamily("leery_rows", "Predictions received, skipped ones included.", timeline.rows)
        yield CounterMetricFamily("leery_skipped_rows", "Malformed predictions that were skipped.", timeline.skipped)
        yield CounterMetricFamily("leery_episodes", "Episodes that have started.", timeline.episode_count)

        explained = GaugeMetricFamily("leery_episode_signal", "1 if it explains the open episode.", labels=["signal"])
        for signal in SIGNALS:
            explained.add_metric([signal], timeline.alarming and timeline.episodes[-1].signal == signal)
        yield explained

        gauges = {
            "alarming": ("1 while an episode is open.", timeline.alarming),
            "last_row_timestamp_seconds": ("When the last row was received; 0 if none was.", status.last_row_at or 0),
            "confidence_ratio": (f"Mean confidence of {recent}.", status.confidence),
            "reference_confidence_ratio": ("Mean confidence of the reference.", timeline.reference_confidence),
        }
        if guess is not None:
            gauges |= {
                "estimated_accuracy_ratio": (f"Estimated accuracy on {recent}.", guess.accuracy),
                "estimated_accuracy_low_ratio": ("The low end of the estimate's 90% range.", guess.low),
                "estimated_accuracy_high_ratio": ("The high end of the estimate's 90% range.", guess.high),
                "reference_accuracy_ratio": ("Accuracy on the reference.", guess.reference_accuracy),
            }
        for name, (meaning, value) in gauges.items():
            if value is not None:
                yield GaugeMetricFamily(f"leery_{name}", meaning, value)
