"""The one training loop, which checkpoints as it goes, and what every recipe gives back."""

import logging
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from leery.paper.data import Data
from leery.paper.workspace import Model, Workspace
from leery.storage import replacing

Batch = NDArray[np.int64]

_CHECKPOINT_SECONDS = 60.0
_WARM_UP_SHARE = 0.1
_BATCHES_SORTED_TOGETHER = 20

_log = logging.getLogger("leery")


@dataclass(frozen=True)
class Trained:
    """A finished network, the words that it knows, and figures to record with the result.

    `embed` is all of the network up to its `last_layer`.
    """

    embed: Model
    last_layer: nn.Linear
    vocabulary: Sequence[str] = ()
    facts: Mapping[str, float] = field(default_factory=dict)

    def model(self, inputs: Any) -> NDArray[np.float32]:
        """The logits of these inputs."""
        return self.classify(self.embed(inputs))

    @torch.inference_mode()
    def classify(self, embeddings: NDArray[np.float32]) -> NDArray[np.float32]:
        """The logits of inputs that are already embedded."""
        logits: Tensor = self.last_layer(torch.tensor(embeddings, device=self.last_layer.weight.device))
        return logits.cpu().numpy()


class Recipe(Protocol):
    """A frozen record of settings that can turn data into a model."""

    def train(self, data: Data, workspace: Workspace) -> Trained:
        """Train on `data.train`, carrying on from whatever the workspace holds."""


def plan_batches(lengths: Sequence[int], *, epochs: int, size: int, seed: int) -> list[Batch]:
    """The rows of every step, shuffled, with like lengths together so that little is padding."""
    rng = np.random.default_rng(seed)
    length = np.asarray(lengths)
    planned = []
    for _ in range(epochs):
        batches = []
        for pool in _cut(rng.permutation(len(length)), size * _BATCHES_SORTED_TOGETHER):
            batches += _cut(pool[np.argsort(length[pool], kind="stable")], size)
        planned += [batches[position] for position in rng.permutation(len(batches))]
    return planned


def fit(
    network: nn.Module,
    optimiser: torch.optim.Optimizer,
    loss_of: Callable[[Batch], Tensor],
    batches: Sequence[Batch],
    *,
    workspace: Workspace,
    stage: str,
    max_gradient_norm: float | None = None,
) -> None:
    """Take one step per batch, and leave the network in evaluation mode.

    The optimiser's rates are the peaks of a warm-up and a cosine decay. Rate and randomness depend
    on the step's number alone, so a resumed run ends with the weights of an unbroken one.
    """
    peaks = [group["lr"] for group in optimiser.param_groups]

    def take(step: int) -> Tensor:
        torch.manual_seed(workspace.seed * len(batches) + step)
        for group, peak in zip(optimiser.param_groups, peaks, strict=True):
            group["lr"] = peak * _share_of_peak((step + 0.5) / len(batches))
        with mixed_precision(workspace.device):
            loss = loss_of(batches[step])
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        if max_gradient_norm is not None:
            nn.utils.clip_grad_norm_(network.parameters(), max_gradient_norm)
        optimiser.step()
        return loss.detach()

    step = _restore(network, optimiser, workspace, stage)
    network.train()
    while step < len(batches):
        started, losses = time.perf_counter(), []
        with workspace.timing(stage):
            while step < len(batches):
                losses.append(take(step))
                step += 1
                if time.perf_counter() - started >= _CHECKPOINT_SECONDS:
                    break
            _save(network, optimiser, step, workspace, stage)
        _log_progress(stage, step, len(batches), losses, time.perf_counter() - started)
    network.eval()


def _cut(rows: Batch, size: int) -> list[Batch]:
    """Near-equal parts of at most `size` rows: a last batch of one would break batch norm."""
    return np.array_split(rows, math.ceil(len(rows) / size))


def _share_of_peak(progress: float) -> float:
    return min(1.0, progress / _WARM_UP_SHARE) * (1 + math.cos(math.pi * progress)) / 2


def mixed_precision(device: torch.device) -> torch.autocast:
    """bf16 where the hardware has it; emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, dtype=torch.bfloat16, enabled=native)


def _save(network: nn.Module, optimiser: torch.optim.Optimizer, step: int, workspace: Workspace, stage: str) -> None:
    with replacing(workspace.folder / f"{stage}.pt") as file:
        torch.save({"step": step, "network": network.state_dict(), "optimiser": optimiser.state_dict()}, file)


def _restore(network: nn.Module, optimiser: torch.optim.Optimizer, workspace: Workspace, stage: str) -> int:
    """Load the stage's checkpoint if there is one, and return the number of steps already taken."""
    path = workspace.folder / f"{stage}.pt"
    if not path.exists():
        return 0
    state = torch.load(path, map_location="cpu", weights_only=True)
    network.load_state_dict(state["network"])
    optimiser.load_state_dict(state["optimiser"])
    return int(state["step"])


def _log_progress(stage: str, step: int, steps: int, losses: list[Tensor], seconds: float) -> None:
    left = timedelta(seconds=round(seconds / len(losses) * (steps - step)))
    loss = torch.stack(losses).mean().item()
    _log.info("%s: step %d of %d, loss %.3f, %s left", stage, step, steps, loss, left)
