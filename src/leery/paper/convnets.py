"""ResNet-18 (He et al. 2016) and the CIFAR variant of Deep Layer Aggregation (Yu et al. 2018)."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def resnet18(channels: int, classes: int, width: int) -> nn.Sequential:
    """ResNet-18 with the ImageNet stem; the published network has `width` 64."""
    layers = [_conv(channels, width, size=7, stride=2), nn.MaxPool2d(3, 2, padding=1), nn.ReLU()]  # they commute
    for into, out, stride in _stages(width):
        layers += [_Residual(into, out, stride), _Residual(out, out, 1)]
    return nn.Sequential(*layers, _head(8 * width, classes))


def dla(channels: int, classes: int, width: int) -> nn.Sequential:
    """Three plain layers, then four trees of residual blocks; the usual network has `width` 64."""
    layers: list[nn.Module] = []
    for into, out in [(channels, width // 4), (width // 4, width // 4), (width // 4, width // 2)]:
        layers += [_conv(into, out), nn.ReLU()]
    stages = [(width // 2, width, 1), *_stages(width)[1:]]
    layers += [_Tree(*stage, depth) for stage, depth in zip(stages, (1, 2, 2, 1), strict=True)]
    return nn.Sequential(*layers, _head(8 * width, classes))


class _Residual(nn.Module):
    def __init__(self, into: int, out: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(_conv(into, out, stride=stride), nn.ReLU(), _conv(out, out))
        same_shape = into == out and stride == 1
        self.shortcut = nn.Identity() if same_shape else _conv(into, out, size=1, stride=stride)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.body(x) + self.shortcut(x))


class _Tree(nn.Module):
    """Two branches in sequence, and a root that merges the outputs of both."""

    def __init__(self, into: int, out: int, stride: int, depth: int) -> None:
        super().__init__()
        self.first = _branch(into, out, stride, depth - 1)
        self.second = _branch(out, out, 1, depth - 1)
        self.root = _conv(2 * out, out, size=1)

    def forward(self, x: Tensor) -> Tensor:
        first = self.first(x)
        return torch.relu(self.root(torch.cat([first, self.second(first)], dim=1)))


class _Convolution(nn.Conv2d):
    """On the tiny maps of ResNet's last stages, most of a kernel meets only padding. One matrix product skips that."""

    def forward(self, x: Tensor) -> Tensor:
        if self.kernel_size != (3, 3) or x.shape[2:] not in [(1, 1), (2, 2)]:
            return super().forward(x)
        side, kernel = x.shape[-1], self.weight.permute(0, 2, 3, 1)
        windows = [slice(1 - centre, 1 - centre + side) for centre in range(0, side, self.stride[0])]
        matrix = torch.cat([kernel[:, down, across].flatten(1) for down in windows for across in windows])
        pixels = functional.linear(x.permute(0, 2, 3, 1).flatten(1), matrix)
        return pixels.view(len(x), len(windows), len(windows), -1).permute(0, 3, 1, 2)


def _branch(into: int, out: int, stride: int, depth: int) -> nn.Module:
    return _Tree(into, out, stride, depth) if depth else _Residual(into, out, stride)


def _stages(width: int) -> list[tuple[int, int, int]]:
    """Channels in, channels out and stride of the four stages."""
    return [(width, width, 1), *((n * width, 2 * n * width, 2) for n in (1, 2, 4))]


def _conv(into: int, out: int, *, size: int = 3, stride: int = 1) -> nn.Module:
    convolution = _Convolution(into, out, size, stride, padding=size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(out))


def _head(channels: int, classes: int) -> nn.Module:
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, classes))
