"""A torch module: run in eval mode, on a GPU if there is one, and then put back as it was."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch

from leery.errors import InputError
from leery.models.answers import Answer, as_embeddings, as_scores, count, unpacked
from leery.models.base import Forward, Model, Setup
from leery.models.layers import Capture, capturing


class TorchModel(Model):
    def __init__(self, module: torch.nn.Module) -> None:
        self.module = module

    @contextmanager
    def running(self, setup: Setup) -> Iterator[Forward]:
        layer = setup.embeddings if isinstance(setup.embeddings, str) else None
        with (
            _evaluating(self.module),
            _placed(self.module, setup.device) as device,
            capturing(self.module, layer) if setup.embeddings else nullcontext() as capture,
        ):
            yield partial(self._answer, device=device, dtype=precision(self.module), capture=capture)

    def _prepared(self, batch: Any) -> Any:
        """The module's input, made from a batch."""
        return batch

    def _answer(
        self, batch: Any, *, device: torch.device, dtype: torch.dtype | None, capture: Capture | None
    ) -> Answer:
        rows, given = count(batch), _as_tensors(self._prepared(batch), device, dtype)
        logits, second = unpacked(self._called(given))
        scores = as_scores(logits, rows)
        if capture is None:
            return Answer(scores)
        captured = capture(torch.from_numpy(scores))
        if captured is None and second is None:
            raise InputError("the module has no linear layer; name the layer whose output the embeddings are")
        mask = given.get("attention_mask") if isinstance(given, dict) else None
        return Answer(scores, embeddings=as_embeddings(second if captured is None else captured, rows, mask))

    def _called(self, given: Any) -> Any:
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


def precision(module: torch.nn.Module) -> torch.dtype | None:
    return next((weight.dtype for weight in module.parameters() if weight.is_floating_point()), None)


@contextmanager
def _evaluating(module: torch.nn.Module) -> Iterator[None]:
    modes = [(part, part.training) for part in module.modules()]
    try:
        module.eval()
        yield
    finally:
        module.train(modes[0][1])  # some modules do more in `train` than set the flag
        for part, training in modes:
            part.training = training


@contextmanager
def _placed(module: torch.nn.Module, device: str | None) -> Iterator[torch.device]:
    """Move the module to where it should run, and afterwards back."""
    tensors = [*module.parameters(), *module.buffers()]
    origins = list(dict.fromkeys(tensor.device for tensor in tensors))
    target = default_device(tensors) if device is None else _named_device(device, origins)
    moves = len(origins) == 1 and origins[0] != target
    try:
        if moves:
            module.to(target)
        yield target
    finally:
        if moves:
            module.to(origins[0])


def default_device(tensors: Sequence[torch.Tensor]) -> torch.device:
    """A GPU, if there is one. A module that is on one already, or spread over several devices, stays there."""
    if not tensors:
        return torch.device("cpu")
    if any(tensor.device.type != "cpu" for tensor in tensors):
        return tensors[0].device
    if torch.cuda.is_available():
        return torch.device("cuda")
    fits_mps = all(tensor.dtype != torch.float64 for tensor in tensors)
    return torch.device("mps" if fits_mps and torch.backends.mps.is_available() else "cpu")


def _named_device(device: str, origins: list[torch.device]) -> torch.device:
    if len(origins) > 1:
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
