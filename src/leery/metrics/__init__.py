"""The table of metrics, the sums that they are computed from, and a metric's figure with its range."""

from leery.metrics.figures import Basis, Figure, Span
from leery.metrics.metric import Metric
from leery.metrics.scales import SHARE, Scale
from leery.metrics.sums import Confusion, Ranking, Sums
from leery.metrics.table import METRICS, metric_named, metrics_of

__all__ = [
    "METRICS",
    "SHARE",
    "Basis",
    "Confusion",
    "Figure",
    "Metric",
    "Ranking",
    "Scale",
    "Span",
    "Sums",
    "metric_named",
    "metrics_of",
]
