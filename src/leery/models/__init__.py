"""Adapters that give every kind of model one shape: a batch in, an `Answer` out."""

from leery.models.answers import Answer
from leery.models.base import Forward, Model, Outputs, Setup
from leery.models.loading import load_model

__all__ = ["Answer", "Forward", "Model", "Outputs", "Setup", "load_model"]
