"""An ONNX file, run by onnxruntime."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leery.errors import InputError, listing, located, require
from leery.models.answers import Answer
from leery.models.base import Forward, Model, Setup, Takes
from leery.models.frames import in_order
from leery.models.onnx_graph import Graph
from leery.models.onnx_inputs import MEAN_AND_SPREAD, Input, Pixels
from leery.models.onnx_outputs import Reading, names_its_classes
from leery.models.pretrained import Preprocessing, adopt_classes, check_single_label, loading

_PUBLISHED: dict[str, tuple[Takes, str]] = {  # an input's name, and the file that says how to make it
    "input_ids": ("text", "tokenizer_config.json"),
    "pixel_values": ("images", "preprocessor_config.json"),
}


class OnnxModel(Model):
    outputs = None
    batch_size = 64

    def __init__(self, path: Path, pixels: Pixels | None = None) -> None:
        require("onnxruntime", extra="onnx", purpose="an ONNX model")
        if not path.is_file():
            raise InputError("there is no such file; check the path")
        if pixels is not None and pixels not in MEAN_AND_SPREAD:
            raise InputError(f"pixels is {pixels!r}; choose from {listing(MEAN_AND_SPREAD)}")
        self.path, self.pixels = path.absolute(), pixels
        session = self._session("cpu")
        self.inputs = [Input.of(declared) for declared in session.get_inputs()]
        graph = Graph(path) if names_its_classes(session.get_outputs()) else None
        self._reading = Reading.of(session.get_outputs(), graph)
        self._missing_text = graph.missing_text() if graph else ""
        self.classes = self._reading.classes
        self.preprocessing = None if pixels else self._adopt_published()
        self.takes = "images" if pixels else self.takes
        if len(self.inputs) > 1 and all(each.shape in ((), (1,)) for each in self.inputs):
            self.columns = [each.name for each in self.inputs]

    def _adopt_published(self) -> Preprocessing | None:
        """The preprocessing and classes that a Hugging Face export keeps in the same folder, or the one above."""
        for takes, file in (_PUBLISHED[each.name] for each in self.inputs if each.name in _PUBLISHED):
            for folder in (str(folder) for folder in self.path.parents[:2] if (folder / file).is_file()):
                require("transformers", extra="torch", purpose="this export's preprocessing")
                from transformers import AutoConfig

                with loading():
                    config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
                    check_single_label(config)
                    adopt_classes(self, config)
                    self.takes, self.outputs = takes, "logits"
                    return Preprocessing.named(folder, takes, config)
        return None

    def words(self) -> list[str] | None:
        return self.preprocessing.words() if self.preprocessing else None

    @contextmanager
    def running(self, setup: Setup) -> Iterator[Forward]:
        with located(self.path.name):
            reading = self._reading.set_up(setup.embeddings, setup.classes or self.classes)
        forward = partial(self._answer, self._session(setup.device), reading)
        yield partial(self.preprocessing.as_if_alone, forward) if self.preprocessing else forward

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
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3  # errors only: it warns on every batch about shapes that exporters misstate
        try:
            return onnxruntime.InferenceSession(self.path, options, providers=providers)
        except Exception as error:  # its errors have no base class of their own
            raise InputError(f"onnxruntime cannot load it ({error}); export the model again") from error

    def _answer(self, session: Any, reading: Reading, batch: Any) -> Answer:
        feed = self._feed(batch)
        rows = len(feed[self.inputs[0].name])
        step = self.inputs[0].rows or rows  # many exports fix their batch size, so the last batch is filled up
        answers = []
        for start in range(0, rows, step):
            chosen = np.arange(start, start + step).clip(max=rows - 1)
            part = {name: values[chosen] for name, values in feed.items()}
            try:
                outputs = dict(zip(reading.names, session.run(reading.names, part), strict=True))
            except Exception as error:
                raise InputError(f"the ONNX model refuses its inputs ({error}); check what it is given") from error
            answers.append(reading.answer(outputs, step, part.get("attention_mask")))
        return Answer.join(answers)[:rows]

    def _feed(self, batch: Any) -> dict[str, NDArray[Any]]:
        if self.preprocessing:
            batch = self.preprocessing(batch)
        elif self.pixels:
            return {self.inputs[0].name: self.inputs[0].from_images(batch, self.pixels)}
        elif self.columns and hasattr(batch, "columns"):
            frame = in_order(batch, self.columns)
            self._check_given(frame.columns)
            return {each.name: each.from_column(frame[each.name], self._missing_text) for each in self.inputs}
        if not isinstance(batch, Mapping):
            batch = {self.inputs[0].name: batch}
        self._check_given(batch)
        return {each.name: each.filled(batch[each.name]) for each in self.inputs}

    def _check_given(self, names: Any) -> None:
        if missing := [each.name for each in self.inputs if each.name not in names]:
            raise InputError(
                f"the ONNX model also takes {listing(missing)}; give a data frame or a dict of inputs, or for text "
                "keep the tokenizer and config.json beside the file"
            )
