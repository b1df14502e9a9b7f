"""Training an image classifier from scratch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from leery.paper import convnets
from leery.paper.data import Data
from leery.paper.training import Batch, Trained, fit, plan_batches
from leery.paper.workspace import Workspace

_ARCHITECTURES = {"resnet18": convnets.resnet18, "dla": convnets.dla}


@dataclass(frozen=True, kw_only=True)
class ImageRecipe:
    """SGD with Nesterov momentum. `shift` is the most pixels by which a padded crop moves."""

    architecture: Literal["resnet18", "dla"]
    epochs: int
    learning_rate: float
    batch_size: int
    width: int = 64
    weight_decay: float = 5e-4
    shift: int = 0
    flip: bool = False

    def normaliser(self, images: Tensor) -> Callable[[Tensor], Tensor]:
        """What is done to every batch: each channel is standardised as over the training images."""
        spread, mean = torch.std_mean(images, dim=(0, 2, 3), keepdim=True)
        return lambda batch: (batch - mean) / spread

    def train(self, data: Data, workspace: Workspace) -> Trained:
        """Train on the whole set held as one tensor on the device."""
        images = torch.as_tensor(data.train.inputs, device=workspace.device)
        labels = torch.as_tensor(data.train.labels, device=workspace.device)
        normalised = self.normaliser(images)

        torch.manual_seed(workspace.seed)
        network = _ARCHITECTURES[self.architecture](images.shape[1], len(data.classes), self.width)
        network.to(workspace.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

        *pooling, last_layer = network[-1].children()
        assert isinstance(last_layer, nn.Linear)
        body = nn.Sequential(network[:-1], *pooling)

        def embedded(batch: Tensor) -> Tensor:
            embeddings: Tensor = body(normalised(batch).contiguous(memory_format=torch.channels_last))
            return embeddings

        def loss_of(rows: Batch) -> Tensor:
            chosen = torch.as_tensor(rows).to(workspace.device, non_blocking=True)
            batch = augment(images[chosen], shift=self.shift, flip=self.flip)
            return functional.cross_entropy(last_layer(embedded(batch)), labels[chosen])

        @torch.inference_mode()
        def embed(batch: NDArray[np.float32]) -> NDArray[np.float32]:
            return embedded(torch.tensor(batch, device=workspace.device)).cpu().numpy()

        optimiser = torch.optim.SGD(
            network.parameters(),
            self.learning_rate,
            momentum=0.9,
            nesterov=True,
            weight_decay=self.weight_decay,
            fused=True,
        )
        batches = plan_batches([1] * len(images), epochs=self.epochs, size=self.batch_size, seed=workspace.seed)
        fit(network, optimiser, loss_of, batches, workspace=workspace, stage="training")
        return Trained(embed, last_layer)


def augment(images: Tensor, *, shift: int, flip: bool) -> Tensor:
    """Move each square image by up to `shift` pixels over black; with `flip`, mirror about half."""
    count, size, device = len(images), images.shape[-1], images.device
    corners = torch.randint(2 * shift + 1, (2, count, 1), device=device)
    ys, xs = corners + torch.arange(size, device=device)
    if flip:
        xs = torch.where(torch.rand(count, 1, device=device) < 0.5, xs.flip(1), xs)
    padded = functional.pad(images, [shift] * 4)
    each = torch.arange(count, device=device)
    return padded[each[:, None, None], :, ys[:, :, None], xs[:, None, :]].permute(0, 3, 1, 2)
