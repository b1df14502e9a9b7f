"""How much time a sweep adds to ResNet-18's own. The aim is at most 10%.

    python -m benchmarks.speed.sweeps [--rows N] [--n-levels N]

The model's own time is that inside its `forward`. All the rest counts as the harness's: sampling,
copying, perturbing, making tensors and checking the outputs.
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
import torch

import leery
from leery.paper.convnets import resnet18
from leery.perturbations import choose

MOST = 0.10
SHAPES = {"MNIST": (1, 28, 28), "CIFAR-10": (3, 32, 32), "ImageNet": (3, 224, 224)}


class Timed(torch.nn.Module):
    def __init__(self, network: torch.nn.Module, clock: Callable[[], float]) -> None:
        super().__init__()
        self.network, self.clock, self.seconds = network, clock, 0.0

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        start = self.clock()
        logits = self.network(batch)
        self.seconds += self.clock() - start
        return logits


def overhead(model: Timed, images: np.ndarray, perturbation: Callable, n_levels: int) -> float:
    labels = np.arange(len(images)) % 10
    model.seconds, start = 0.0, model.clock()
    leery.sweep(model, images, labels, perturbation, n_levels=n_levels, device="cpu")
    return (model.clock() - start) / model.seconds - 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1024, help="of the small images; ImageNet's take a thirty-second")
    parser.add_argument("--n-levels", type=int, default=10)
    parser.add_argument("--cpu-time", action="store_true", help="use CPU time, for one thread on a busy machine")
    args = parser.parse_args()

    worst = 0.0
    print(f"{torch.get_num_threads()} threads")
    for name, shape in SHAPES.items():
        rows = args.rows // 32 if name == "ImageNet" else args.rows
        images = np.random.default_rng(0).random((rows, *shape), dtype=np.float32)
        model = Timed(resnet18(shape[0], 10, 64), time.process_time if args.cpu_time else time.perf_counter)
        leery.predict(model, images[:8], device="cpu")  # compiles and warms up
        for sweep, perturbation in choose(["noise", "grey"], images).items():
            added = overhead(model, images, perturbation, args.n_levels)
            worst = max(worst, added)
            print(
                f"{name:9} {sweep:6} model {rows * args.n_levels / model.seconds:6.0f} images/s, harness {added:+.1%}"
            )
    if worst > MOST:
        raise SystemExit(f"the harness adds more than {MOST:.0%}")


if __name__ == "__main__":
    main()
