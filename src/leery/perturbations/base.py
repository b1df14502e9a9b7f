"""What all perturbations share: their signature, and handing a batch back in the container it came in."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from leery.errors import InputError

Perturbation: TypeAlias = Callable[[Any, float, Generator], Any]


def suited(perturbation: Perturbation, inputs: Any) -> Perturbation:
    """The perturbation, once it has learnt what it needs from the whole data set.

    One that depends on the data (its range, its spread, its words) has a method `suited_to(inputs)`,
    so that no batch is degraded by a measure of its own.
    """
    if isinstance(perturbation, type) or not callable(perturbation):
        raise InputError(
            f"{perturbation!r} is not a perturbation; give one such as GaussianNoise(), or f(batch, level, rng)"
        )
    learn = getattr(perturbation, "suited_to", None)
    return learn(inputs) if learn else perturbation


def check_level(level: float) -> None:
    if not 0 <= level <= 1:
        raise InputError(f"level is {level}; levels run from 0 (untouched) to 1")


def is_frame(batch: Any) -> bool:
    """Whether this is a data frame, of pandas or Polars."""
    return hasattr(batch, "columns")


def with_columns(frame: Any, columns: Mapping[Any, Any]) -> Any:
    """A copy of a data frame, with some columns replaced."""
    if hasattr(frame, "iloc"):
        frame = frame.copy()
        for name, values in columns.items():
            frame[name] = values
        return frame
    import polars as pl

    return frame.with_columns(pl.Series(name, values, nan_to_null=True) for name, values in columns.items())


def like(original: Any, values: NDArray[Any]) -> Any:
    """The values as a tensor or a Pillow image, if that is what the original is."""
    if hasattr(original, "new_tensor"):
        promoted = values.dtype.kind == "f" and not original.is_floating_point()
        return (original.double() if promoted else original).new_tensor(np.ascontiguousarray(values))
    if hasattr(original, "getbands"):
        from PIL import Image

        return Image.fromarray(values)
    return values
