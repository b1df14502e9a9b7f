"""Fine-tuning a pretrained BERT or RoBERTa as a classifier of texts or pairs."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel, AutoTokenizer

from leery.errors import InputError
from leery.models.pretrained import without_conversion
from leery.paper.data import Data, Text
from leery.paper.training import Batch, Trained, fit, mixed_precision, plan_batches
from leery.paper.workspace import Workspace

_INFERENCE_BATCH = 32
_HEAD_RATE = 2e-3


@dataclass(frozen=True, kw_only=True)
class FineTuning:
    """AdamW on the top `tuned_layers` layers, or on everything when that is None.

    The model trains on the first `rows` texts, cut to `train_tokens`, and then reads `tokens`. With
    `window_words`, each visit to a longer text starts at a random word that leaves that many, so that
    short inputs still cover it.
    """

    pretrained: str
    epochs: int
    learning_rate: float
    batch_size: int
    train_tokens: int
    tokens: int
    rows: int | None = None
    tuned_layers: int | None = None
    window_words: int | None = None
    dropout: float = 0.1

    def train(self, data: Data, workspace: Workspace) -> Trained:
        """Fine-tune; the model's vocabulary is the whole words that its tokenizer has."""
        network = self.tune(data, workspace, stage="training")
        words = sorted(token for token in network.tokenizer.get_vocab() if token.isalpha())
        return Trained(network.embed, network.head, words)

    def tune(self, data: Data, workspace: Workspace, *, stage: str) -> "Transformer":
        """The fine-tuned network itself, which a student also takes its embeddings from."""
        train = data.train.first(self.rows)
        torch.manual_seed(workspace.seed)
        network = Transformer(self, len(data.classes)).to(workspace.device)
        labels = torch.as_tensor(train.labels, device=workspace.device)

        def loss_of(rows: Batch) -> Tensor:
            texts = [_window(train.inputs[row], self.window_words) for row in rows]
            return functional.cross_entropy(network(texts, self.train_tokens), labels[rows])

        lengths = network.lengths(train.inputs, self.train_tokens)
        batches = plan_batches(lengths, epochs=self.epochs, size=self.batch_size, seed=workspace.seed)
        fit(
            network,
            self._optimiser(network),
            loss_of,
            batches,
            workspace=workspace,
            stage=stage,
            max_gradient_norm=1.0,
        )
        return network

    def _optimiser(self, network: "Transformer") -> torch.optim.Optimizer:
        tuned = [weights for weights in network.encoder.parameters() if weights.requires_grad]
        optimiser = torch.optim.AdamW(tuned, self.learning_rate, fused=True)
        optimiser.add_param_group({"params": network.head.parameters(), "lr": _HEAD_RATE})
        return optimiser


@dataclass(frozen=True, kw_only=True)
class WordTuning(FineTuning):
    """Tunes the word embeddings beside the top `tuned_layers`, at a rate of their own.

    A rare word is in few batches, so in a short training its embedding learns little at the layers' rate.
    """

    tuned_layers: int = field()  # without the default, which tunes every weight at one rate
    word_rate: float

    def _optimiser(self, network: "Transformer") -> torch.optim.Optimizer:
        optimiser = super()._optimiser(network)
        words = network.encoder.get_input_embeddings().requires_grad_(True)
        optimiser.add_param_group({"params": words.parameters(), "lr": self.word_rate})
        return optimiser


def _window(text: Text, least_words: int | None) -> Text:
    if least_words is None or not isinstance(text, str):
        return text
    words = text.split()
    return " ".join(words[int(torch.randint(max(len(words) - least_words, 0) + 1, ())) :])


class Transformer(nn.Module):
    """A pretrained encoder, and a linear layer on the mean of its last states."""

    def __init__(self, recipe: FineTuning, classes: int) -> None:
        super().__init__()
        try:
            with without_conversion():
                self.tokenizer = AutoTokenizer.from_pretrained(recipe.pretrained)
                self.encoder = AutoModel.from_pretrained(
                    recipe.pretrained,
                    add_pooling_layer=False,
                    hidden_dropout_prob=recipe.dropout,
                    attention_probs_dropout_prob=recipe.dropout,
                )
        except OSError as error:
            raise InputError(
                f"cannot load {recipe.pretrained} ({error}); run `hf download {recipe.pretrained}` "
                "where the Hub can be reached, and point HF_HOME at a copy of that cache"
            ) from error
        if recipe.tuned_layers is not None:
            self.encoder.requires_grad_(False)
            self.encoder.encoder.layer[-recipe.tuned_layers :].requires_grad_(True)
        self.head = nn.Linear(self.encoder.config.hidden_size, classes)
        self.tokens = recipe.tokens

    def forward(self, texts: list[Text], tokens: int) -> Tensor:
        """Logits from the first `tokens` tokens of each text."""
        logits: Tensor = self.head(self._mean_state(texts, tokens))
        return logits

    def _mean_state(self, texts: list[Text], tokens: int) -> Tensor:
        device = self.head.weight.device
        batch = self.tokenizer(texts, truncation=True, max_length=tokens, padding=True, return_tensors="pt").to(device)
        with mixed_precision(device):
            states = self.encoder(**batch).last_hidden_state.float()
        present = batch["attention_mask"].unsqueeze(-1)
        mean: Tensor = (states * present).sum(1) / present.sum(1)
        return mean

    def lengths(self, texts: Sequence[Text], tokens: int) -> list[int]:
        """How many tokens of each text are read."""
        encoded = self.tokenizer(list(texts), truncation=True, max_length=tokens)
        return [len(ids) for ids in encoded["input_ids"]]

    @torch.inference_mode()
    def embed(self, texts: Sequence[Text]) -> NDArray[np.float32]:
        """Mean states in the order given, computed in order of length so that little is padding."""
        order = np.argsort(self.lengths(texts, self.tokens))
        states = np.empty((len(texts), self.head.in_features), np.float32)
        for start in range(0, len(texts), _INFERENCE_BATCH):
            rows = order[start : start + _INFERENCE_BATCH]
            states[rows] = self._mean_state([texts[row] for row in rows], self.tokens).cpu().numpy()
        return states
