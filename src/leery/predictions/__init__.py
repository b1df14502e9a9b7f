"""What every answer is computed from: a model's outputs, checked once."""

from leery.predictions.joining import LabelJoin
from leery.predictions.pieces import SeenRows, SeenState, aligned
from leery.predictions.rows import Predictions
from leery.predictions.spec import Kind, Spec
from leery.predictions.sweep import Sweep
from leery.predictions.task import Task

__all__ = ["Kind", "LabelJoin", "Predictions", "SeenRows", "SeenState", "Spec", "Sweep", "Task", "aligned"]
