"""The table of metrics, the sums that they are computed from, and a metric's figure with its range."""

from leery.metrics.figures import Basis, Figure, Span
from leery.metrics.sums import Confusion, Ranking, Sums
from leery.metrics.table import METRICS, Metric, metric_named

__all__ = ["METRICS", "Basis", "Confusion", "Figure", "Metric", "Ranking", "Span", "Sums", "metric_named"]
