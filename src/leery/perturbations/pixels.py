"""How images are stored: which values are black and white, and which axis holds the channels."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from leery.errors import InputError
from leery.labels.convert import to_array
from leery.stats.arrays import Range

if TYPE_CHECKING:
    from PIL import Image

_CHANNELS = (1, 3, 4)


def pixels_of(images: Any) -> NDArray[Any]:
    """One image, or a stack of them, as an array of numbers."""
    if getattr(images, "mode", None) in ("P", "1", "CMYK"):  # Pillow's modes whose values are not brightness
        images = images.convert("RGB")
    pixels = to_array(images, "the batch of images")
    if pixels.dtype.kind not in "iuf" or pixels.ndim == 0:
        raise InputError(f"an image perturbation was given values of type {pixels.dtype}; give uint8 or float pixels")
    return pixels


def pixel_range(images: Any) -> Range:
    """The values of black and white: a usual scale if the images fit one, or else their extremes.

    >>> pixel_range(np.array([[0.2, 0.7]])), pixel_range(np.array([[-0.4, 2.8]]))
    ((0.0, 1.0), (-0.4, 2.8))
    """
    low, high = np.inf, -np.inf
    for image in images:
        pixels = pixels_of(image)
        if pixels.dtype == np.uint8:
            return 0.0, 255.0
        low, high = min(low, float(np.nanmin(pixels))), max(high, float(np.nanmax(pixels)))
    if low >= -1 and high <= 1:
        return (0.0 if low >= 0 else -1.0), 1.0
    return (0.0, 255.0) if low >= 0 and 127 < high <= 255 else (low, high)


def channels_last(stack: NDArray[Any]) -> NDArray[Any]:
    """A view of a stack of images as rows × height × width × channels."""
    if stack.ndim == 3:
        return stack[..., None]
    if stack.ndim != 4:
        raise InputError(f"each image has shape {stack.shape[1:]}; give height × width, with or without channels")
    first, last = stack.shape[1], stack.shape[3]
    comes_first = (first not in _CHANNELS, first) < (last not in _CHANNELS, last)
    return np.moveaxis(stack, 1, 3) if comes_first else stack


def to_bytes(pixels: NDArray[Any], black_white: Range) -> NDArray[np.uint8]:
    """Pixels on the scale from 0 to 255."""
    black, white = black_white
    return as_stored((pixels - black) * (255 / (white - black or 1)), np.dtype(np.uint8))


def as_stored(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Computed pixels in their own type again. Integers are rounded and clipped; floats are not."""
    if dtype.kind != "f":
        limits = np.iinfo(dtype)
        values = np.rint(values).clip(limits.min, limits.max)
    return values.astype(dtype, copy=False)


def pictures(batch: Any, black_white: Range) -> list["Image.Image"]:
    """Each image of a batch as a Pillow image, grey or RGB."""
    from PIL import Image

    images = (channels_last(pixels_of(image)[None])[0] for image in batch)
    shown = (image[..., :3] if image.shape[2] >= 3 else image[..., 0] for image in images)
    return [Image.fromarray(image if image.dtype == np.uint8 else to_bytes(image, black_white)) for image in shown]
