"""How a model has done period by period, where and after what change."""

from leery.explaining.differences import Movement
from leery.trending.episodes import Episode
from leery.trending.records import Period, Segment
from leery.trending.results import Trend
from leery.trending.trends import trend

__all__ = ["Episode", "Movement", "Period", "Segment", "Trend", "trend"]
