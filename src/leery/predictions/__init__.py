"""What every answer is computed from: a model's outputs, checked once."""

from leery.predictions.joining import LabelsById
from leery.predictions.rows import Predictions
from leery.predictions.spec import Kind, Spec
from leery.predictions.sweep import Sweep

__all__ = ["Kind", "LabelsById", "Predictions", "Spec", "Sweep"]
