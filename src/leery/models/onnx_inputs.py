"""Fitting a batch to the inputs that an ONNX graph declares."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from leery.errors import InputError
from leery.labels.convert import to_array
from leery.models.frames import Categorical, values_of

Pixels: TypeAlias = Literal["unit", "imagenet", "raw"]

MEAN_AND_SPREAD: dict[Pixels, tuple[Any, Any]] = {
    "unit": (0, 255),
    "imagenet": ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
    "raw": (0, 1),
}
_DTYPES = {"float": "float32", "double": "float64", "string": "object"}


@dataclass(frozen=True)
class Input:
    """One of the graph's inputs. A size is None where it is free."""

    name: str
    dtype: np.dtype[Any]
    rows: int | None
    shape: tuple[int | None, ...]

    @classmethod
    def of(cls, declared: Any) -> "Input":
        element = declared.type.removeprefix("tensor(").removesuffix(")")
        rows, *shape = [size if isinstance(size, int) else None for size in declared.shape or [None]]
        return cls(declared.name, np.dtype(_DTYPES.get(element, element)), rows, tuple(shape))

    def filled(self, values: Any) -> NDArray[Any]:
        """The values in this input's type and shape, if that takes no guess."""
        array = to_array(values, "the batch")
        if array.dtype == np.uint8 and array.ndim > 2 and self.dtype.kind == "f":
            raise InputError(
                "the images are uint8 and the ONNX model takes floats; say on which scale, with --pixels "
                "unit, imagenet or raw (in Python, load_model(path, pixels=...))"
            )
        whole = array.dtype.kind == "f" and self.dtype.kind in "iub" and (array % 1 == 0).all()  # as a table is read
        if self.dtype.kind != "O" and not (whole or np.can_cast(array.dtype, self.dtype, "same_kind")):
            raise InputError(f"the ONNX input {self.name!r} takes {self.dtype}, not {array.dtype}; convert the inputs")
        for shape in (array.shape[1:], (1, *array.shape[1:]), (*array.shape[1:], 1), (array[:1].size,)):
            if len(shape) == len(self.shape) and all(a in (b, None) for a, b in zip(self.shape, shape, strict=True)):
                return array.reshape(len(array), *shape).astype(self.dtype, copy=False)
        raise InputError(
            f"the ONNX input {self.name!r} takes rows of shape {self.shape}, not {array.shape[1:]}; reshape the inputs"
        )

    def from_column(self, column: Any, missing_text: str) -> NDArray[Any]:
        """A column of a frame, in this input's type."""
        if self.dtype.kind != "O":
            return self.filled(column.to_numpy())
        values = Categorical().respelt(values_of(column))
        return self.filled(np.array([str(value) if value == value else missing_text for value in values], object))

    def from_images(self, images: list[Any], pixels: Pixels) -> NDArray[Any]:
        """Pillow images, resized, scaled and laid out for this input."""
        if len(self.shape) != 3:
            raise InputError(
                f"the ONNX input {self.name!r} has shape {self.shape}, which is no image; leave pixels out"
            )
        first = self.shape[0] in (1, 3)
        channels, height, width = self.shape if first else (self.shape[2], *self.shape[:2])
        images = [image.convert("L" if channels == 1 else "RGB") for image in images]
        images = [image.resize((width or image.width, height or image.height)) for image in images]
        stack = to_array([np.atleast_3d(image) for image in images], "the batch of images")
        mean, spread = map(np.float32, MEAN_AND_SPREAD[pixels])
        scaled: NDArray[Any] = ((stack - mean) / spread).astype(self.dtype)
        return np.moveaxis(scaled, 3, 1) if first else scaled
