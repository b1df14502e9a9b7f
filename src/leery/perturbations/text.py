"""Degrading text: strings, pairs of strings, or the text columns of a data frame."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from leery.errors import InputError
from leery.perturbations.base import check_level, is_frame, with_columns

_WORD = re.compile(r"(\S+)")
_LETTER = re.compile(r"[^\W\d_]")
_KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_BESIDE = {key: row[max(i - 1, 0) : i] + row[i + 1 : i + 2] for row in _KEYBOARD for i, key in enumerate(row)}


def is_text(row: Any) -> bool:
    """Whether one input is a string or a pair of them."""
    if isinstance(row, tuple | list):
        return bool(row) and all(isinstance(part, str) for part in row)
    return isinstance(row, str)


def text_columns(frame: Any) -> list[Any]:
    return [name for name in frame.columns if all(isinstance(value, str) for value in frame[name])]


class _OnText(ABC):
    def __call__(self, batch: Any, level: float, rng: Generator) -> Any:
        check_level(level)
        if is_frame(batch):
            return with_columns(batch, {name: self(list(batch[name]), level, rng) for name in self._columns(batch)})
        return [self._on_row(row, level, rng) for row in batch]

    def _columns(self, frame: Any) -> list[Any]:
        if columns := text_columns(frame):
            return columns
        raise InputError(f"{type(self).__name__} is for text, and no column holds only text; fill in missing ones")

    def _on_row(self, row: Any, level: float, rng: Generator) -> Any:
        if isinstance(row, str):
            return self._degrade(row, level, rng)
        if not is_text(row.tolist() if isinstance(row, np.ndarray) else row):
            raise InputError(f"{type(self).__name__} was given a {type(row).__name__}; give strings or pairs of them")
        parts = [self._degrade(part, level, rng) for part in row]
        return parts if isinstance(row, list) else tuple(parts)

    @abstractmethod
    def _degrade(self, text: str, level: float, rng: Generator) -> str: ...


class WordSwap(_OnText):
    """The study's text sweep: each word becomes a random one of `words`, with the level as its chance.

    By default the words are the model's vocabulary if it has one, or else those of the inputs.

    >>> WordSwap(["spam"])(["green  eggs"], 1.0, np.random.default_rng(0))
    ['spam  spam']
    """

    def __init__(self, words: Iterable[str] | None = None) -> None:
        if isinstance(words, str):
            raise InputError("words is one string; give a list of words")
        if isinstance(words, Set | Mapping):
            words = sorted(words)  # their own order changes from one process to the next
        self.words = None if words is None else tuple(map(str, words))
        if self.words == ():
            raise InputError("there are no words to swap in; give at least one")

    def __repr__(self) -> str:
        return "WordSwap()" if self.words is None else f"WordSwap(<{len(self.words):,} words>)"

    def __call__(self, batch: Any, level: float, rng: Generator) -> Any:
        return _OnText.__call__(self.suited_to(batch), batch, level, rng)

    def suited_to(self, inputs: Any) -> "WordSwap":
        return self if self.words else WordSwap({word for text in _texts(inputs) for word in text.split()})

    def _degrade(self, text: str, level: float, rng: Generator) -> str:
        assert self.words is not None
        pieces = _WORD.split(text)  # the words are the odd pieces
        swapped = np.flatnonzero(rng.random(len(pieces) // 2) < level)
        for place, word in zip(swapped.tolist(), rng.integers(len(self.words), size=len(swapped)), strict=True):
            pieces[2 * place + 1] = self.words[word]
        return "".join(pieces)


def _texts(inputs: Any) -> Iterator[str]:
    for row in (list(inputs[name]) for name in text_columns(inputs)) if is_frame(inputs) else inputs:
        if is_text(row):
            yield from [row] if isinstance(row, str) else row


@dataclass(frozen=True)
class Typos(_OnText):
    """Letters are dropped, doubled, swapped with the next or missed by one key: `most` of them at level 1."""

    most: float = 0.5

    def _degrade(self, text: str, level: float, rng: Generator) -> str:
        typed = [*text, ""]
        for i in np.flatnonzero(rng.random(len(text)) < level * self.most).tolist():
            if not _LETTER.match(typed[i]):
                continue
            slip, letter = rng.integers(4), typed[i]
            if slip == 0 and _LETTER.match(typed[i + 1]):
                typed[i], typed[i + 1] = typed[i + 1], letter
            elif slip == 1 and (keys := _BESIDE.get(letter.lower())):
                key = keys[rng.integers(len(keys))]
                typed[i] = key.upper() if letter.isupper() else key
            else:
                typed[i] = 2 * letter if slip == 2 else ""
        return "".join(typed)


@dataclass(frozen=True)
class Truncation(_OnText):
    """The level is the share of characters cut off the end. Level 1 leaves an empty string.

    >>> Truncation()(["not bad at all"], 0.5, np.random.default_rng(0))
    ['not bad']
    """

    def _degrade(self, text: str, level: float, rng: Generator) -> str:
        return text[: round((1 - level) * len(text))]
