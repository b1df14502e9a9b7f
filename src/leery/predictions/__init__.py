"""What every answer is computed from: a model's outputs, checked once."""

from leery.predictions.rows import Kind, Predictions
from leery.predictions.sweep import Sweep

__all__ = ["Kind", "Predictions", "Sweep"]
