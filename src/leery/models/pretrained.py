"""What is published beside a Hugging Face model's weights: its classes, and its tokenizer or image processor."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from leery.errors import InputError
from leery.models.base import Takes

_WORD_STARTS = ("Ġ", "▁")  # how byte-level and SentencePiece vocabularies mark a leading space


@contextmanager
def loading() -> Iterator[None]:
    """Keep transformers quiet, and turn its reasons for not loading something into ours."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(
            f"transformers cannot load it ({' '.join(str(error).split())[:400]}); check the name. leery loads "
            "safetensors weights and runs no remote code, so for other models give module:function"
        ) from error
    finally:
        logging.set_verbosity(verbosity)


def classes_of(config: Any) -> list[str] | None:
    """The config's class names. One that is used twice, as "crane" is in ImageNet, gets its position added."""
    if config.problem_type in ("multi_label_classification", "regression"):
        raise InputError(f"the model is for {config.problem_type.replace('_', ' ')}; give a single-label classifier")
    names = [str(name) for _, name in sorted(config.id2label.items())]
    uses = Counter(names)
    return [name if uses[name] == 1 else f"{name} ({i})" for i, name in enumerate(names)] if names[1:] else None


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
    """From a batch of texts or Pillow images to the arrays that the network takes."""

    takes: Takes
    processor: Any
    config: Any

    @classmethod
    def named(cls, name: str, takes: Takes, config: Any) -> "Preprocessing":
        from transformers import AutoImageProcessor, AutoTokenizer

        auto: Any = AutoTokenizer if takes == "text" else AutoImageProcessor
        processor = auto.from_pretrained(name, trust_remote_code=False)
        if takes == "text" and len(processor) <= len(processor.all_special_tokens):
            raise InputError("it has no vocabulary; save the tokenizer in the same folder as the model")
        return cls(takes, processor, config)

    @property
    def batch_size(self) -> int:
        return 1 if self.takes == "text" and self.processor.pad_token is None else 32

    def __call__(self, batch: Any) -> dict[str, Any]:
        if self.takes == "images":
            mode = "L" if getattr(self.config, "num_channels", 3) == 1 else "RGB"
            return dict(self.processor([image.convert(mode) for image in batch], return_tensors="np"))
        if hasattr(batch, "columns"):
            sides = [list(batch[name]) for name in batch.columns]
        else:
            sides = [batch] if isinstance(batch[0], str) else [list(side) for side in zip(*batch, strict=True)]
        if len(sides) > 2:
            raise InputError(f"each input has {len(sides)} texts; give one, or a pair")
        return dict(
            self.processor(
                *sides, padding=len(sides[0]) > 1, truncation=True, max_length=self._longest(), return_tensors="np"
            )
        )

    def _longest(self) -> int | None:
        stated: int = self.processor.model_max_length  # enormous where the tokenizer does not say
        positions: int = getattr(self.config, "max_position_embeddings", None) or -1
        if 0 < positions < stated:
            return positions - 2  # RoBERTa and its kin reserve two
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
