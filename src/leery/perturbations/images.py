"""Degrading images: uint8 or float, grey or colour, channels first or last, stacked or in a list."""

import io
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from leery.errors import InputError, listing
from leery.perturbations.base import check_level, is_frame, like
from leery.perturbations.pixels import as_stored, channels_last, pixel_range, pixels_of, to_bytes
from leery.stats.arrays import Floats, Range

SHADES = {"black": 0.0, "grey": 0.5, "white": 1.0}
_QUANTILES = 1 << 16


@dataclass(frozen=True)
class _OnImages(ABC):
    def __call__(self, batch: Any, level: float, rng: Generator) -> Any:
        check_level(level)
        if is_frame(batch):
            raise InputError(f"{type(self).__name__} is for images; for a table use ColumnNoise or MissingValues")
        if isinstance(batch, list | tuple):  # their sizes may differ
            return [like(image, self._on_stack(pixels_of(image)[None], level, rng)[0]) for image in batch]
        return like(batch, self._on_stack(pixels_of(batch), level, rng))

    def _on_stack(self, stack: Any, level: float, rng: Generator) -> Any:
        if level == 0:
            return stack.copy()
        floats = stack.astype(np.result_type(stack.dtype, np.float32), order="C")
        return as_stored(self._degrade(floats, level, rng), stack.dtype)

    @abstractmethod
    def _degrade(self, images: Floats, level: float, rng: Generator) -> Floats:
        """Degrade a stack of images, which is a copy and may be overwritten."""


@dataclass(frozen=True)
class _OnShades(_OnImages):
    """A perturbation that must know which values are black and white."""

    black_white: Range | None = field(default=None, kw_only=True)

    def suited_to(self, inputs: Any) -> Self:
        return self if self.black_white or is_frame(inputs) else replace(self, black_white=pixel_range(inputs))

    def __call__(self, batch: Any, level: float, rng: Generator) -> Any:
        return _OnImages.__call__(self.suited_to(batch), batch, level, rng)

    @property
    def _range(self) -> Range:
        assert self.black_white is not None
        return self.black_white


@dataclass(frozen=True)
class GaussianNoise(_OnImages):
    """The study's noise: √(1−t)·x + √t·ε on the standardised image, which then gets its mean and variance back.

    Level 1 is pure noise. Floats are not clipped. Integers are, which takes some of the variance away.
    """

    def _degrade(self, images: Floats, level: float, rng: Generator) -> Floats:
        flat = images.reshape(len(images), -1)
        mean, spread = _centre(flat)
        noise = _normal_quantiles().take(rng.integers(_QUANTILES, size=flat.shape, dtype=np.uint16))
        noise *= math.sqrt(level) * spread
        flat *= math.sqrt(1 - level)
        flat += noise
        _, mixed_spread = _centre(flat)
        flat *= spread / np.where(mixed_spread > 0, mixed_spread, 1)
        flat += mean
        return images


@cache
def _normal_quantiles() -> Floats:
    """Drawing from this table is three times as fast as drawing normals. Its tails end at 4.3 σ."""
    from scipy.special import ndtri

    quantiles: Floats = ndtri((np.arange(_QUANTILES) + 0.5) / _QUANTILES).astype(np.float32)
    return quantiles


def _centre(flat: Floats) -> tuple[Floats, Floats]:
    """Take each row's mean off it, in place. Returns the means and the standard deviations."""
    mean = flat.mean(axis=1, keepdims=True)
    flat -= mean
    return mean, np.sqrt(np.vecdot(flat, flat) / flat.shape[1])[:, None]


@dataclass(frozen=True)
class ToConstant(_OnShades):
    """The study's fade: (1−t)·x + t·c, so that level 1 is one flat shade.

    Args:
        value: "black", "grey", "white", or a pixel value. Where black is 0, a number up to 1 is a
            share of white, so 0.5 is grey both for uint8 and for floats from 0 to 1.
        black_white: the values of black and white, if the data do not show them.

    >>> ToConstant(0.5)(np.array([[0, 255]], dtype=np.uint8), 1.0, np.random.default_rng(0)).tolist()
    [[128, 128]]
    """

    value: float | str = "grey"

    def __post_init__(self) -> None:
        if not (self.value in SHADES if isinstance(self.value, str) else math.isfinite(self.value)):
            raise InputError(f"the constant is {self.value!r}; give a pixel value or one of {listing(SHADES)}")

    def _degrade(self, images: Floats, level: float, rng: Generator) -> Floats:
        images *= 1 - level
        images += level * self._constant()
        return images

    def _constant(self) -> float:
        black, white = self._range
        if isinstance(self.value, str):
            return black + SHADES[self.value] * (white - black)
        return self.value * white if black == 0 and 0 <= self.value <= 1 else self.value


@dataclass(frozen=True)
class Brightness(_OnShades):
    """Exposure, changed by up to `stops` doublings: darker if negative, and if positive brighter until it clips."""

    stops: float = -5.0

    def _degrade(self, images: Floats, level: float, rng: Generator) -> Floats:
        black, white = self._range
        exposed: Floats = black + (images - black) * 2 ** (self.stops * level)
        return exposed.clip(max=white)


@dataclass(frozen=True)
class Blur(_OnImages):
    """Gaussian blur, whose standard deviation grows to `most` of the image's shorter side."""

    most: float = 0.1

    def _degrade(self, images: Floats, level: float, rng: Generator) -> Floats:
        from scipy.ndimage import gaussian_filter

        view = channels_last(images)
        view[:] = gaussian_filter(view, level * self.most * min(view.shape[1:3]), axes=(1, 2))
        return images


@dataclass(frozen=True)
class Shift(_OnShades):
    """Each image slides in a direction of its own, by up to `most` of its size. Black fills the gap."""

    most: float = 0.5

    def _degrade(self, images: Floats, level: float, rng: Generator) -> Floats:
        from scipy.ndimage import shift

        for image in channels_last(images):
            angle = rng.uniform(0, 2 * math.pi)
            reach = level * self.most * np.array([math.sin(angle), math.cos(angle), 0])
            image[:] = shift(image, np.rint(reach * image.shape), order=0, cval=self._range[0])
        return images


@dataclass(frozen=True)
class JPEG(_OnShades):
    """JPEG compression, with quality falling from 100 to 1."""

    def _degrade(self, images: Floats, level: float, rng: Generator) -> Floats:
        black, white = self._range
        quality = round(100 - 99 * level)
        for image in channels_last(images):
            channels = image.shape[2]
            planes = [image[..., :3]] if channels in (3, 4) else [image[..., i] for i in range(channels)]
            for plane in planes:
                plane[:] = black + _compressed(to_bytes(plane, self._range), quality) * ((white - black) / 255)
        return images


def _compressed(pixels: Any, quality: int) -> Any:
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file))
