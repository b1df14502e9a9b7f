"""Adapters that give every kind of model one shape: a batch in, a row of scores for each input out."""

from leery.models.base import Forward, Model, Outputs
from leery.models.loading import load_model

__all__ = ["Forward", "Model", "Outputs", "load_model"]
