"""Capturing embeddings from inside a torch module while it runs."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn

from leery.errors import InputError, listing

Capture: TypeAlias = Callable[[Tensor], Tensor | None]
"""From the logits of the batch that has just run to the activations captured for it, if there are any."""


@contextmanager
def capturing(module: nn.Module, layer: str | None) -> Iterator[Capture]:
    """Watch the output of the named layer, or else the input of the last linear one."""
    if isinstance(module, torch.jit.ScriptModule):
        raise InputError("a TorchScript module hides its layers; give a function that returns (scores, embeddings)")
    watcher = _LastLinear() if layer is None else _Named(layer)
    layers = (
        [part for part in module.modules() if isinstance(part, nn.Linear)] if layer is None else [_found(module, layer)]
    )
    with ExitStack() as hooks:
        for part in layers:
            hooks.enter_context(part.register_forward_hook(watcher.note, with_kwargs=True))
        yield watcher.take


def _found(module: nn.Module, layer: str) -> nn.Module:
    try:
        return module.get_submodule(layer)
    except AttributeError:
        last = [name for name, _ in module.named_modules() if name][:-9:-1]
        raise InputError(f"the module has no layer {layer!r}; its last ones are {listing(last, most=8)}") from None


class _Named:
    def __init__(self, name: str) -> None:
        self._name = name
        self._outputs: list[Tensor] = []

    def note(self, _layer: nn.Module, _args: Any, _keywords: Any, output: Any) -> None:
        first: Any = output if isinstance(output, Tensor) else output[0]
        self._outputs[:] = [first.clone()]  # the next layer may work in place

    def take(self, _logits: Tensor) -> Tensor:
        if not self._outputs:
            raise InputError(f"the module did not call its layer {self._name!r}; name another")
        return self._outputs.pop()


class _LastLinear:
    """The last to run of those with an output for each logit, so that a second head does not mislead."""

    def __init__(self) -> None:
        self._by_width: dict[int, tuple[Tensor, Tensor]] = {}

    def note(self, _layer: nn.Module, args: Any, keywords: Any, output: Tensor) -> None:
        self._by_width.pop(output.shape[-1], None)  # so that the latest call comes last
        self._by_width[output.shape[-1]] = (args[0] if args else keywords["input"], output)

    def take(self, logits: Tensor) -> Tensor | None:
        calls, self._by_width = self._by_width, {}
        if not calls:
            return None
        given, made = calls.get(logits.shape[1], list(calls.values())[-1])
        if made.ndim == 3 and made.shape[::2] == logits.shape:
            # A decoder scores every token, and keeps the scores of one.
            kept = (made.to(logits) == logits[:, None]).all(dim=2)
            if kept.any(dim=1).all():
                return given[torch.arange(len(given)), kept.int().argmax(dim=1).to(given.device)]
        return given
