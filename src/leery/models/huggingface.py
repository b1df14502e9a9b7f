"""A Hugging Face text or image classifier, with its own preprocessing."""

from typing import Any, Self

from transformers import AutoConfig, AutoModelForImageClassification, AutoModelForSequenceClassification

from leery.errors import InputError, listing
from leery.models.base import Takes
from leery.models.pretrained import Preprocessing, classes_of, loading, synonyms_of
from leery.models.pytorch import TorchModel

_NETWORKS: dict[Takes, Any] = {"text": AutoModelForSequenceClassification, "images": AutoModelForImageClassification}


class HuggingFaceModel(TorchModel):
    def __init__(self, network: Any, preprocessing: Preprocessing) -> None:
        super().__init__(network)
        self.preprocessing = preprocessing
        self.takes, self.batch_size = preprocessing.takes, preprocessing.batch_size
        self.classes = classes_of(network.config)
        self.synonyms = synonyms_of(self.classes or [])

    @classmethod
    def named(cls, name: str) -> Self:
        """From the hub or a folder. No code from there is run, and no pickle opened."""
        with loading():
            config = AutoConfig.from_pretrained(name, trust_remote_code=False)
            takes = _takes(config.architectures or [])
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
        return cls(pipeline.model, Preprocessing(takes, processor, pipeline.model.config))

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
