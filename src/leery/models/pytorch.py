"""A torch module: run in eval mode, on a GPU if there is one, and then put back as it was."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch

from leery.errors import InputError
from leery.models.base import Forward, Model


class TorchModel(Model):
    def __init__(self, module: torch.nn.Module) -> None:
        self.module = module

    @contextmanager
    def running(self, device: str | None) -> Iterator[Forward]:
        modes = [(part, part.training) for part in self.module.modules()]
        homes = list(dict.fromkeys(tensor.device for tensor in chain(self.module.parameters(), self.module.buffers())))
        target = _target(device, homes)
        moves = len(homes) == 1 and homes[0] != target
        try:
            self.module.eval()
            if moves:
                self.module.to(target)
            floats = (weight.dtype for weight in self.module.parameters() if weight.is_floating_point())
            yield partial(self._forward, device=target, dtype=next(floats, None))
        finally:
            if moves:
                self.module.to(homes[0])
            self.module.train(modes[0][1])  # some modules do more in `train` than set the flag
            for part, training in modes:
                part.training = training

    def _prepared(self, batch: Any) -> Any:
        """The module's input, made from a batch."""
        return batch

    def _forward(self, batch: Any, *, device: torch.device, dtype: torch.dtype | None) -> Any:
        given = _as_tensors(self._prepared(batch), device, dtype)
        try:
            with torch.no_grad():
                return self.module(**given) if isinstance(given, dict) else self.module(given)
        except RuntimeError as error:
            if getattr(given, "dtype", None) != torch.uint8 or "type" not in str(error):
                raise
            raise InputError(
                f"the module does not take uint8 ({error}), and only you know the scale that it was trained on; "
                "give floats on that scale, such as images / 255"
            ) from error


def _target(device: str | None, homes: list[torch.device]) -> torch.device:
    """Where to run. A module that is on a GPU already, or spread over several devices, stays there."""
    if device is None:
        if len(homes) > 1 or (homes and homes[0].type != "cpu"):
            return homes[0]
        return torch.device("cuda" if homes and torch.cuda.is_available() else "cpu")
    if len(homes) > 1:
        raise InputError("the module is spread over several devices, so it cannot be moved; leave the device out")
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"cannot use the device {device!r} ({error}); choose another, such as 'cpu'") from None


def _as_tensors(batch: Any, device: torch.device, dtype: torch.dtype | None) -> Any:
    """Numbers as tensors, floats in the module's own precision. Text and ragged rows pass as they are."""
    if isinstance(batch, Mapping):
        return {name: _as_tensors(column, device, dtype) for name, column in batch.items()}
    if isinstance(batch, list) and isinstance(batch[0], torch.Tensor):
        if len({row.shape for row in batch}) > 1:
            return [_as_tensors(row, device, dtype) for row in batch]
        batch = torch.stack(batch)
    if not isinstance(batch, torch.Tensor):
        if isinstance(batch, list) and (isinstance(batch[0], str) or len(set(map(np.shape, batch))) > 1):
            return batch
        array = np.asarray(batch)
        if array.dtype.kind not in "biuf":
            return batch
        batch = torch.from_numpy(np.require(array, requirements=["C", "W"]))
    return batch.to(device, dtype if batch.is_floating_point() else None)
