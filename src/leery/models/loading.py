"""Choosing the adapter for whatever the user calls a model."""

from typing import Any

from leery.errors import InputError
from leery.models.base import Model


def as_model(model: Any) -> Model:
    if isinstance(model, Model):
        return model
    if hasattr(model, "named_parameters"):
        from leery.models.pytorch import TorchModel

        return TorchModel(model)
    if not callable(model):
        raise InputError(f"the model is a {type(model).__name__}; give a function from a batch to its logits")
    return Model(model)
