"""An ONNX file, run by onnxruntime."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from leery.errors import InputError, listing, require
from leery.models.base import Forward, Model, Takes
from leery.models.pretrained import Preprocessing, classes_of, loading, synonyms_of
from leery.predictions.convert import to_array

Pixels: TypeAlias = Literal["unit", "imagenet", "raw"]

_MEAN_AND_SPREAD: dict[Pixels, tuple[Any, Any]] = {
    "unit": (0, 255),
    "imagenet": ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
    "raw": (0, 1),
}
_DTYPES = {"float": "float32", "double": "float64", "string": "object"}
_PUBLISHED: dict[str, tuple[Takes, str]] = {  # an input's name, and the file that says how to make it
    "input_ids": ("text", "tokenizer_config.json"),
    "pixel_values": ("images", "preprocessor_config.json"),
}


@dataclass(frozen=True)
class _Input:
    """One of the graph's inputs. A size is None where it is free."""

    name: str
    dtype: np.dtype[Any]
    rows: int | None
    shape: tuple[int | None, ...]

    @classmethod
    def of(cls, declared: Any) -> "_Input":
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
        if self.dtype.kind != "O" and not np.can_cast(array.dtype, self.dtype, "same_kind"):
            raise InputError(f"the ONNX input {self.name!r} takes {self.dtype}, not {array.dtype}; convert the inputs")
        for shape in (array.shape[1:], (1, *array.shape[1:]), (*array.shape[1:], 1), (array[0].size,)):
            if len(shape) == len(self.shape) and all(a in (b, None) for a, b in zip(self.shape, shape, strict=True)):
                return array.reshape(len(array), *shape).astype(self.dtype, copy=False)
        raise InputError(
            f"the ONNX input {self.name!r} takes rows of shape {self.shape}, not {array.shape[1:]}; reshape the inputs"
        )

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
        mean, spread = map(np.float32, _MEAN_AND_SPREAD[pixels])
        scaled: NDArray[Any] = ((stack - mean) / spread).astype(self.dtype)
        return np.moveaxis(scaled, 3, 1) if first else scaled


class OnnxModel(Model):
    outputs = None
    batch_size = 64

    def __init__(self, path: Path, pixels: Pixels | None = None) -> None:
        require("onnxruntime", extra="onnx", purpose="an ONNX model")
        if not path.is_file():
            raise InputError("there is no such file; check the path")
        if pixels is not None and pixels not in _MEAN_AND_SPREAD:
            raise InputError(f"pixels is {pixels!r}; choose from {listing(_MEAN_AND_SPREAD)}")
        self.path, self.pixels = path.absolute(), pixels
        session = self._session("cpu")
        self.inputs = [_Input.of(declared) for declared in session.get_inputs()]
        self.output = _scores_output(session)
        self.preprocessing = None if pixels else self._adopt_published()
        self.takes = "images" if pixels else self.takes
        if "map(" in {each.name: each.type for each in session.get_outputs()}[self.output]:
            self._adopt_keys(session)

    def _adopt_published(self) -> Preprocessing | None:
        """The preprocessing and classes that a Hugging Face export keeps in the same folder, or the one above."""
        for takes, file in (_PUBLISHED[each.name] for each in self.inputs if each.name in _PUBLISHED):
            for folder in (str(folder) for folder in self.path.parents[:2] if (folder / file).is_file()):
                require("transformers", extra="torch", purpose="this export's preprocessing")
                from transformers import AutoConfig

                with loading():
                    config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
                    self.takes, self.classes, self.outputs = takes, classes_of(config), "logits"
                    self.synonyms = synonyms_of(self.classes or [])
                    return Preprocessing.named(folder, takes, config)
        return None

    def _adopt_keys(self, session: Any) -> None:
        """scikit-learn's exports answer with a dict for each row, whose keys are the classes."""
        blank = {
            each.name: np.zeros([size or 1 for size in (each.rows, *each.shape)], each.dtype) for each in self.inputs
        }
        self.classes = list(session.run([self.output], blank)[0][0])

    def words(self) -> list[str] | None:
        return self.preprocessing.words() if self.preprocessing else None

    @contextmanager
    def running(self, device: str | None) -> Iterator[Forward]:
        yield partial(self._forward, self._session(device))

    def _session(self, device: str | None) -> Any:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when it is imported
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        providers: list[Any] = ["CPUExecutionProvider"]
        kind, _, index = str(device or "cuda").partition(":")
        if kind == "cuda" and "CUDAExecutionProvider" in onnxruntime.get_available_providers():
            providers.insert(0, ("CUDAExecutionProvider", {"device_id": index or 0}))
        elif device not in (None, "cpu"):
            raise InputError(f"this onnxruntime cannot use the device {device!r}; choose 'cpu', or get onnxruntime-gpu")
        try:
            return onnxruntime.InferenceSession(self.path, providers=providers)
        except Exception as error:  # its errors have no base class of their own
            raise InputError(f"onnxruntime cannot load it ({error}); export the model again") from error

    def _forward(self, session: Any, batch: Any) -> NDArray[Any]:
        feed = self._feed(batch)
        rows = len(feed[self.inputs[0].name])
        step = self.inputs[0].rows or rows  # many exports fix their batch size, so the last batch is filled up
        answers: list[Any] = []
        for start in range(0, rows, step):
            chosen = np.arange(start, start + step).clip(max=rows - 1)
            answers.extend(session.run([self.output], {name: values[chosen] for name, values in feed.items()})[0])
        if isinstance(answers[0], dict):
            answers = [[answer[name] for name in self.classes or []] for answer in answers]
        return np.array(answers[:rows])

    def _feed(self, batch: Any) -> dict[str, NDArray[Any]]:
        if self.preprocessing:
            batch = self.preprocessing(batch)
        elif self.pixels:
            return {self.inputs[0].name: self.inputs[0].from_images(batch, self.pixels)}
        if not isinstance(batch, Mapping):
            batch = {self.inputs[0].name: batch}
        if missing := [each.name for each in self.inputs if each.name not in batch]:
            raise InputError(
                f"the ONNX model also takes {listing(missing)}; give a dict of inputs, or for text keep the "
                "tokenizer and config.json beside the file"
            )
        return {each.name: each.filled(batch[each.name]) for each in self.inputs}


def _scores_output(session: Any) -> str:
    """Which of the graph's outputs holds the scores."""
    floats = [each.name for each in session.get_outputs() if "float" in each.type or "double" in each.type]
    named = [name for name in floats if "logit" in name.lower()] or [name for name in floats if "prob" in name.lower()]
    if len(named or floats) != 1:
        names = listing(each.name for each in session.get_outputs())
        raise InputError(f"cannot tell which of its outputs ({names}) holds the scores; call that one 'logits'")
    return str((named or floats)[0])
