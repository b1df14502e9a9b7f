"""A Hugging Face text or image classifier, with its own preprocessing."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Self

import torch
from transformers import AutoConfig, AutoModelForImageClassification, AutoModelForSequenceClassification

from leery.errors import InputError, listing
from leery.models.base import Forward, Setup, Takes
from leery.models.pretrained import BATCH_SIZE, TOLERANCE, Preprocessing, adopt_classes, check_single_label, loading
from leery.models.pytorch import TorchModel, precision

_NETWORKS: dict[Takes, Any] = {"text": AutoModelForSequenceClassification, "images": AutoModelForImageClassification}


class HuggingFaceModel(TorchModel):
    batch_size = BATCH_SIZE

    def __init__(self, network: Any, preprocessing: Preprocessing, function: str | None = None) -> None:
        check_single_label(network.config, function)
        super().__init__(network)
        self.preprocessing = preprocessing
        self.takes = preprocessing.takes
        adopt_classes(self, network.config)

    @classmethod
    def named(cls, name: str) -> Self:
        """From the hub or a folder. No code from there is run, and no pickle opened."""
        with loading():
            config = AutoConfig.from_pretrained(name, trust_remote_code=False)
            takes: Takes = "images" if config.model_type == "timm_wrapper" else _takes(config.architectures or [])
            network, report = _NETWORKS[takes].from_pretrained(
                name, trust_remote_code=False, use_safetensors=True, output_loading_info=True
            )
            if untrained := sorted(report["missing_keys"]):
                raise InputError(f"it has no weights for {listing(untrained)}; give a classifier that has been trained")
            return cls(network, Preprocessing.named(name, takes, config))

    @classmethod
    def in_pipeline(cls, pipeline: Any) -> Self:
        takes = _takes([type(pipeline.model).__name__])
        processor = pipeline.tokenizer if takes == "text" else pipeline.image_processor
        preprocessing = Preprocessing(takes, processor, pipeline.model.config, pipeline._preprocess_params)
        function = pipeline._postprocess_params.get("function_to_apply")
        return cls(pipeline.model, preprocessing, function and function.value)

    @contextmanager
    def running(self, setup: Setup) -> Iterator[Forward]:
        rounding = 8 * torch.finfo(precision(self.module) or torch.float32).eps  # much more in half precision
        with super().running(setup) as forward:
            yield partial(self.preprocessing.as_if_alone, forward, tolerance=max(TOLERANCE, rounding))

    def words(self) -> list[str] | None:
        return self.preprocessing.words()

    def _prepared(self, batch: Any) -> dict[str, Any]:
        return self.preprocessing(batch)


def _takes(architectures: list[str]) -> Takes:
    if any("ImageClassification" in name for name in architectures):
        return "images"
    if any("SequenceClassification" in name for name in architectures):
        return "text"
    kind = listing(architectures) or "model of no stated architecture"
    raise InputError(f"it is a {kind}; give one that was trained for sequence or image classification")
