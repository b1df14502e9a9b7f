"""The models for Prometheus. alerts.yml holds the rules that go with these names.

All but the counts of requests is read from the sidecar at each scrape, and so survives a restart.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import product

from prometheus_client import PROCESS_COLLECTOR
from prometheus_client import Metric as Family
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from leery.estimation import STATES
from leery.metrics import METRICS, Figure
from leery.monitoring.fitted.measures import SIGNAL_NAMES
from leery.service.answers import Status
from leery.service.model import Model
from leery.service.tally import OUTCOMES


class Scrape:
    """The families of several models, with the label `model` on each sample of one that has a name."""

    def __init__(self) -> None:
        self._families: dict[str, Family] = {}

    def add(self, name: str, model: Model | None) -> None:
        """The model is None if it did not load."""
        loaded = GaugeMetricFamily("leery_loaded", "1 if the model is served, and 0 if it did not load.", bool(model))
        for family in [loaded, *(_families(model) if model else ())]:
            samples, family.samples = family.samples, []
            self._families.setdefault(family.name, family).samples += [
                each._replace(labels=each.labels | {"model": name}) if name else each for each in samples
            ]

    def collect(self) -> Iterable[Family]:
        return [*self._families.values(), *PROCESS_COLLECTOR.collect()]


def _families(model: Model) -> Iterator[Family]:
    status, timeline = model.sidecar.status(), model.sidecar.current()[0].timeline
    for name, route in (("leery_requests", "predictions"), ("leery_label_requests", "labels")):
        family = CounterMetricFamily(name, f"Posts of {route}.", labels=["outcome"])
        for outcome in OUTCOMES:
            family.add_metric([outcome], model.tally.counts[route, outcome])
        yield family
    yield from _counters(status)
    yield from _gauges(status, timeline.reference_confidence)
    signal, course = (status.episode.signal, status.episode.course) if status.episode else (None, None)
    yield _one_of("state", "1 for the present state.", "state", STATES, status.state)
    signals = [*SIGNAL_NAMES[timeline.task.kind].values(), "embeddings", "labels"]
    yield _one_of("episode_signal", "1 if it explains the open episode.", "signal", signals, signal)
    yield _one_of("episode_course", "1 if the open episode is.", "course", ["worsening", "easing"], course)
    yield from _performance("performance", "Of recent rows, from outputs and any labels", status.metrics)
    yield from _performance("labelled_performance", "From the latest labels alone", status.measured)
    yield from _performance("reference_performance", "Of the reference", timeline.reference_metrics)


def _counters(status: Status) -> Iterator[Family]:
    for name, meaning, value in [
        ("rows", "Predictions received, skipped ones included.", status.rows),
        ("skipped_rows", "Malformed predictions that were skipped.", status.skipped),
        ("repeated_rows", "Predictions that had come before, and were passed over.", status.intake.repeated_rows),
        ("labelled_rows", "Predictions that have got a label.", status.labelled_rows),
        ("corrected_labels", "Labels that were replaced by another.", status.intake.labels.corrected),
        ("no_answer_labels", "Labels such as 'unsure', which were passed over.", status.intake.labels.no_answer),
        ("episodes", "Episodes that have started.", status.episodes),
    ]:
        yield CounterMetricFamily(f"leery_{name}", meaning, value)


def _gauges(status: Status, reference_confidence: float | None) -> Iterator[Family]:
    last_row_at = status.last_row_at.timestamp() if status.last_row_at else 0
    for name, meaning, value in [
        ("alarming", "1 while an episode is open.", status.alarming),
        ("unmatched_labels", "Labels that have found no row so far.", status.unmatched_labels),
        ("new_class_labels", "Labels of a class that the model lacks.", sum(status.intake.new_classes.values())),
        ("last_row_timestamp_seconds", "When the last row was received; 0 if none was.", last_row_at),
        ("confidence_ratio", "Mean confidence of the last 1,000 rows.", status.confidence),
        ("reference_confidence_ratio", "Mean confidence of the reference.", reference_confidence),
    ]:
        if value is not None:
            yield GaugeMetricFamily(f"leery_{name}", meaning, value)


def _one_of(name: str, meaning: str, label: str, choices: Iterable[str], chosen: str | None) -> Family:
    family = GaugeMetricFamily(f"leery_{name}", meaning, labels=[label])
    for choice in choices:
        family.add_metric([choice], choice == chosen)
    return family


def _performance(name: str, source: str, metrics: Mapping[str, Figure]) -> Iterator[Family]:
    """Gauges with the label `metric`: the value, and the ends of its range. Those up to 1 are named as ratios."""
    parts = {"value": "each metric", "low": "the low end of its 90% range", "high": "the high end of its 90% range"}
    for (part, meaning), is_ratio in product(parts.items(), (True, False)):
        suffix = f"_{part}" * (part != "value") + "_ratio" * is_ratio
        family = GaugeMetricFamily(f"leery_{name}{suffix}", f"{source}: {meaning}.", labels=["metric"])
        for metric_name, metric in metrics.items():
            if (figure := getattr(metric, part)) is not None and (METRICS[metric_name].scale.most == 1) == is_ratio:
                family.add_metric([metric_name], figure)
        yield family
