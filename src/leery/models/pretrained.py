"""What is published beside a Hugging Face model's weights: its classes, and its tokenizer or image processor."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from leery.errors import InputError
from leery.models.answers import Answer
from leery.models.base import Forward, Model, Takes

BATCH_SIZE = 32
TOLERANCE = 1e-3  # in float32, rounding moves a logit by less than this from one batch to another
# RoBERTa and its many kin reserve two positions, and so may any model that is not listed here.
_USE_EVERY_POSITION = ("albert", "bart", "bert", "deberta", "deberta-v2", "distilbert", "electra", "gpt2", "modernbert")
_NO_CONVERSION = "DISABLE_SAFETENSORS_CONVERSION"
_WORD_STARTS = ("Ġ", "▁")  # how byte-level and SentencePiece vocabularies mark a leading space


@contextmanager
def without_conversion() -> Iterator[None]:
    """Or else transformers sends the name of a model that lacks safetensors to an outside service, to be converted."""
    before, os.environ[_NO_CONVERSION] = os.environ.get(_NO_CONVERSION), "1"
    try:
        yield
    finally:
        del os.environ[_NO_CONVERSION]
        os.environ.update({} if before is None else {_NO_CONVERSION: before})


@contextmanager
def loading() -> Iterator[None]:
    """Keep transformers quiet, and turn its reasons for not loading something into ours."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        with without_conversion():
            yield
    except InputError:
        raise
    except ImportError as error:
        raise InputError(
            f"transformers needs another package for it ({_in_brief(error)}); install that, or export the model to ONNX"
        ) from error
    except (OSError, ValueError) as error:
        raise InputError(
            f"transformers cannot load it ({_in_brief(error)}); check the name. leery loads "
            "safetensors weights and runs no remote code, so for other models give module:function"
        ) from error
    finally:
        logging.set_verbosity(verbosity)


def _in_brief(error: Exception) -> str:
    return " ".join(str(error).split())[:400]


def check_single_label(config: Any, function: str | None = None) -> None:
    """Refuse a model whose scores are not shares of one whole. `function` is a pipeline's `function_to_apply`."""
    several = config.num_labels > 1
    if function == "sigmoid" and several:
        raise InputError(
            "the pipeline applies a sigmoid to each class, so it is multi-label; give a single-label classifier, "
            "or function_to_apply='softmax'"
        )
    if function == ("softmax" if several else "sigmoid"):
        return
    if config.problem_type == "regression" or (several and config.problem_type == "multi_label_classification"):
        raise InputError(f"the model is for {config.problem_type.replace('_', ' ')}; give a single-label classifier")


def adopt_classes(model: Model, config: Any) -> None:
    """Give a model the classes of its config. A name used twice, as "crane" is in ImageNet, gets its position added."""
    names = [str(name) for _, name in sorted(config.id2label.items())]
    if len(names) == 1:  # one logit, for the class 1 against the class 0
        model.synonyms = {names[0].casefold(): "1"}
        return
    shared = {name for name, uses in Counter(names).items() if uses > 1}
    model.classes = [f"{name} ({i})" if name in shared else name for i, name in enumerate(names)]
    model.namesakes = {name.casefold(): [i for i, each in enumerate(names) if each == name] for name in shared}
    model.synonyms = synonyms_of(model.classes)


def synonyms_of(classes: Sequence[str]) -> dict[str, str]:
    """Each part of a name like "tabby, tabby cat" that belongs to one class only, with spaces or underscores.

    >>> synonyms_of(["tabby, tabby cat"])["tabby_cat"]
    'tabby, tabby cat'
    """
    owners: dict[str, set[str]] = {}
    for name in classes:
        for part in name.casefold().split(", "):
            for spelling in (part, part.replace(" ", "_")):
                owners.setdefault(spelling, set()).add(name)
    return {spelling: names.pop() for spelling, names in owners.items() if len(names) == 1}


@dataclass(frozen=True)
class Preprocessing:
    """From a batch of texts or Pillow images to the arrays that the network takes.

    `options` are a pipeline's own keywords for its tokenizer, such as `max_length`.
    """

    takes: Takes
    processor: Any
    config: Any
    options: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def named(cls, name: str, takes: Takes, config: Any) -> "Preprocessing":
        from transformers import AutoImageProcessor, AutoTokenizer

        auto: Any = AutoTokenizer if takes == "text" else AutoImageProcessor
        processor = auto.from_pretrained(name, trust_remote_code=False)
        if takes == "text" and len(processor) <= len(processor.all_special_tokens):
            raise InputError("it has no vocabulary; save the tokenizer in the same folder as the model")
        return cls(takes, processor, config)

    def __call__(self, batch: Any) -> dict[str, Any]:
        if self.takes == "images":
            mode = "L" if getattr(self.config, "num_channels", 3) == 1 else "RGB"
            return dict(self.processor([image.convert(mode) for image in batch], return_tensors="np"))
        return dict(self._tokenized(batch, padding=len(batch) > 1, return_tensors="np"))

    def as_if_alone(self, forward: Forward, batch: Any, *, tolerance: float = TOLERANCE) -> Answer:
        """The answers that texts get one at a time, as in a pipeline, from one padded batch if that gives the same.

        It does not for a decoder with no pad id, the wrong one or the wrong side, nor for BART when some text
        contains its end token. So the text with the most padding is also run alone, and the two answers compared.
        """
        if self.takes != "text" or len(batch) == 1:
            return forward(batch)
        texts = _texts(batch)
        lengths = [len(ids) for ids in self._tokenized(texts)["input_ids"]]
        shortest = lengths.index(min(lengths))
        with suppress(ValueError):  # a fault that is not the batch's is raised again below
            together = forward(texts)
            if min(lengths) == max(lengths):
                return together
            if np.allclose(together.scores[shortest], forward([texts[shortest]]).scores, tolerance, tolerance):
                return together
        return Answer.join([forward([text]) for text in texts])

    def _tokenized(self, batch: Any, **layout: Any) -> Any:
        texts = _texts(batch)
        sides = [texts] if isinstance(texts[0], str) else [list(side) for side in zip(*texts, strict=True)]
        if len(sides) > 2:
            raise InputError(f"each input has {len(sides)} texts; give one, or a pair")
        return self.processor(*sides, **{"truncation": True, "max_length": self._longest(), **layout, **self.options})

    def _longest(self) -> int | None:
        stated: int = self.processor.model_max_length  # enormous where the tokenizer does not say
        positions: int = getattr(self.config, "max_position_embeddings", None) or -1
        if 0 < positions < stated:
            return positions if self.config.model_type in _USE_EVERY_POSITION else positions - 2
        return stated if stated < 1 << 30 else None

    def words(self) -> list[str] | None:
        """The tokens that are words by themselves, without the fragments, marks and special tokens."""
        if self.takes != "text":
            return None
        tokens = sorted(set(self.processor.get_vocab()) - set(self.processor.all_special_tokens))
        starts = [token for token in tokens if token.startswith(_WORD_STARTS)]
        if len(starts) > len(tokens) / 10:
            tokens = [self.processor.convert_tokens_to_string([token]).strip() for token in starts]
        return [token for token in tokens if token.isalpha()] or tokens


def _texts(batch: Any) -> list[Any]:
    """A list of texts or of pairs, also from a frame."""
    return list(zip(*(batch[name] for name in batch.columns), strict=True)) if hasattr(batch, "columns") else batch
