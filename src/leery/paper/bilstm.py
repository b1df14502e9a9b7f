"""The one-layer BiLSTM of Tang et al. (2019), for texts or pairs of texts."""

import re
from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from leery.paper.data import Text

EMBEDDING_WIDTH = 300
MASK = "<mask>"

_UNITS = 150
_HIDDEN = 200
_UNKNOWN = 0


def sides(text: Text) -> tuple[str, ...]:
    """The two sentences of a pair, or a lone text as a tuple of one."""
    return (text,) if isinstance(text, str) else tuple(text)


def words_of(sentence: str) -> list[str]:
    """Lower-case words and punctuation marks.

    >>> words_of("A <mask> runs.")
    ['a', '<mask>', 'runs', '.']
    """
    return re.findall(rf"{MASK}|\w+|[^\w\s]", sentence.lower())


class BiLSTM(nn.Module):
    """Reads the first `words` words each way, and classifies from the two final states.

    `vectors` has one row per word of `vocabulary`. In training, `dropout` applies to whole words,
    to their embeddings and to the final states.
    """

    def __init__(
        self,
        vocabulary: Sequence[str],
        vectors: Tensor,
        *,
        classes: int,
        pairs: bool,
        words: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.positions = {word: position for position, word in enumerate(vocabulary, _UNKNOWN + 1)}
        self.words = words
        with_unknown = torch.cat([torch.zeros(1, EMBEDDING_WIDTH), vectors])
        self.embedding = nn.Embedding.from_pretrained(with_unknown, freeze=False, padding_idx=_UNKNOWN)
        self.dropout = nn.Dropout(dropout)
        # Two one-way LSTMs need no packed sequences, which are several times slower on a CPU.
        self.forwards = nn.LSTM(EMBEDDING_WIDTH, _UNITS, batch_first=True)
        self.backwards = nn.LSTM(EMBEDDING_WIDTH, _UNITS, batch_first=True)
        features = 2 * _UNITS * (4 if pairs else 1)
        self.head = nn.Sequential(nn.Linear(features, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, classes))
        for lstm in self.forwards, self.backwards:
            _open_forget_gates(lstm)

    @property
    def last_layer(self) -> nn.Linear:
        return cast(nn.Linear, self.head[-1])

    def forward(self, texts: Sequence[Text]) -> Tensor:
        """Logits."""
        logits: Tensor = self.last_layer(self._hidden(texts))
        return logits

    def length(self, text: Text) -> int:
        """How many words of the text are read."""
        return sum(len(self._ids(side)) for side in sides(text))

    @torch.inference_mode()
    def embed(self, texts: Sequence[Text]) -> NDArray[np.float32]:
        """What the last layer reads, as an array."""
        return self._hidden(texts).cpu().numpy()

    def _hidden(self, texts: Sequence[Text]) -> Tensor:
        """The two sides of a pair share the encoder."""
        states = [self._encode(side) for side in zip(*map(sides, texts), strict=True)]
        if len(states) == 2:
            a, b = states
            states += [(a - b).abs(), a * b]
        hidden: Tensor = self.head[:-1](torch.cat(states, dim=1))
        return hidden

    def _ids(self, sentence: str) -> Tensor:
        words = words_of(sentence)[: self.words]
        return torch.tensor([self.positions.get(word, _UNKNOWN) for word in words] or [_UNKNOWN])

    def _encode(self, sentences: Sequence[str]) -> Tensor:
        ids = [self._ids(sentence) for sentence in sentences]
        if self.training:
            ids = [row.masked_fill(torch.rand(len(row)) < self.dropout.p, _UNKNOWN) for row in ids]
        forwards = self._final_state(self.forwards, ids)
        backwards = self._final_state(self.backwards, [row.flip(0) for row in ids])
        state: Tensor = self.dropout(torch.cat([forwards, backwards], dim=1))
        return state

    def _final_state(self, lstm: nn.LSTM, ids: list[Tensor]) -> Tensor:
        padded = pad_sequence(ids, batch_first=True).to(self.embedding.weight.device)
        states: Tensor = lstm(self.dropout(self.embedding(padded)))[0]
        return states[list(range(len(ids))), [len(row) - 1 for row in ids]]


def _open_forget_gates(lstm: nn.LSTM) -> None:
    """Start with memories of mixed lengths, or a final state knows only the last few words."""
    bias = lstm.get_parameter("bias_hh_l0").detach()
    span = torch.empty(_UNITS).uniform_(1, 50).log()  # Tallec and Ollivier 2018
    bias[:_UNITS], bias[_UNITS : 2 * _UNITS] = -span, span
