"""The sidecar for Prometheus. alerts.yml holds the rules that go with these names."""

from collections.abc import Iterable, Iterator, Mapping

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client import Metric as Family
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from leery.estimation import STATES
from leery.metrics import Figure
from leery.monitoring import SIGNALS, Timeline
from leery.service.sidecar import Sidecar
from leery.service.status import RECENT_ROWS, Status
from leery.service.tally import OUTCOMES, Tally


class Metrics:
    """All but the counts of requests is read from the sidecar at each scrape, and so survives a restart."""

    def __init__(self, sidecar: Sidecar, tally: Tally) -> None:
        self._sidecar, self._tally, self._registry = sidecar, tally, CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Family]:
        status = self._sidecar.status()
        yield self._requests("leery_requests", "predictions")
        yield self._requests("leery_label_requests", "labels")
        yield from _counts(status.timeline)
        yield from _states(status.timeline)
        yield from _gauges(status)
        yield from _performance("performance", "Of recent rows, from outputs and any labels", status.metrics)
        yield from _performance("labelled_performance", "From the latest labels alone", status.measured)
        yield from _performance("reference_performance", "Of the reference", status.timeline.reference_metrics)

    def _requests(self, name: str, route: str) -> Family:
        family = CounterMetricFamily(name, f"Posts of {route}.", labels=["outcome"])
        for outcome in OUTCOMES:
            family.add_metric([outcome], self._tally.counts[route, outcome])
        return family


def _counts(timeline: Timeline) -> Iterator[Family]:
    yield CounterMetricFamily("leery_rows", "Predictions received, skipped ones included.", timeline.rows)
    yield CounterMetricFamily("leery_skipped_rows", "Malformed predictions that were skipped.", timeline.skipped)
    yield CounterMetricFamily("leery_labelled_rows", "Predictions that have got a label.", timeline.labelled_rows)
    yield CounterMetricFamily("leery_episodes", "Episodes that have started.", timeline.episode_count)


def _states(timeline: Timeline) -> Iterator[Family]:
    episode = timeline.episodes[-1] if timeline.alarming else None
    states = [state for state in STATES if state != "unknown"]
    yield _one_of("leery_state", "1 for the present state.", "state", states, timeline.state)
    signal, course = (episode.signal, episode.course) if episode else (None, None)
    yield _one_of("leery_episode_signal", "1 if it explains the open episode.", "signal", [*SIGNALS, "labels"], signal)
    yield _one_of("leery_episode_course", "1 if the open episode is.", "course", ["worsening", "easing"], course)


def _one_of(name: str, meaning: str, label: str, choices: Iterable[str], chosen: str | None) -> Family:
    family = GaugeMetricFamily(name, meaning, labels=[label])
    for choice in choices:
        family.add_metric([choice], choice == chosen)
    return family


def _gauges(status: Status) -> Iterator[Family]:
    timeline, guess, recent = status.timeline, status.estimate, f"the last {RECENT_ROWS} rows"
    gauges = {
        "alarming": ("1 while an episode is open.", timeline.alarming),
        "last_row_timestamp_seconds": ("When the last row was received; 0 if none was.", status.clock.last_row_at or 0),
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


def _performance(name: str, source: str, metrics: Mapping[str, Figure]) -> Iterator[Family]:
    """Three gauges with the label `metric`: the value, and the ends of its range."""
    parts = {"value": "each metric", "low": "the low end of its 90% range", "high": "the high end of its 90% range"}
    for part, meaning in parts.items():
        suffix = "" if part == "value" else f"_{part}"
        family = GaugeMetricFamily(f"leery_{name}{suffix}_ratio", f"{source}: {meaning}.", labels=["metric"])
        for metric_name, metric in metrics.items():
            if (figure := getattr(metric, part)) is not None:
                family.add_metric([metric_name], figure)
        yield family
