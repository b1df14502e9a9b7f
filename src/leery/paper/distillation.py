"""Distilling a fine-tuned transformer into a BiLSTM, after Tang et al. (2019)."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

import leery
from leery.paper.bilstm import EMBEDDING_WIDTH, MASK, BiLSTM, sides, words_of
from leery.paper.data import Data, Split, Text
from leery.paper.fine_tuning import FineTuning, Transformer
from leery.paper.training import Batch, Trained, fit, plan_batches
from leery.paper.workspace import Workspace
from leery.stats.arrays import Floats

_MASK_RATE = 0.1
_SWAP_RATE = 0.1
_CROP_RATE = 0.25
_LONGEST_CROP = 5
_LABELLING_BATCH = 250
_NO_LABEL = -100  # what cross_entropy ignores


@dataclass(frozen=True, kw_only=True)
class Distillation:
    """A student that learns from the teacher's logits and from the true labels.

    The teacher labels the first `taught_rows` training texts (None: all) and `augmented_rows`
    altered copies. Its own accuracy is measured on the first `teacher_test_rows` test texts.
    """

    teacher: FineTuning
    augmented_rows: int
    words: int
    epochs: int
    taught_rows: int | None = None
    teacher_test_rows: int | None = None
    learning_rate: float = 3e-3
    batch_size: int = 50
    dropout: float = 0.2

    def train(self, data: Data, workspace: Workspace) -> Trained:
        """Fine-tune the teacher, have it label texts, and train the student."""
        teacher = self.teacher.tune(data, workspace, stage="teacher")
        label = workspace.remembering(Trained(teacher.embed, teacher.head).model, "labelling")

        def logits_of(texts: list[Text]) -> Floats:
            return np.asarray(leery.predict(label, texts, batch_size=_LABELLING_BATCH).logits)

        originals = data.train.inputs
        copies = augment(originals, self.augmented_rows, seed=workspace.seed)
        taught = originals[: self.taught_rows]
        targets = np.full((len(originals) + len(copies), len(data.classes)), np.nan, np.float32)
        targets[: len(taught)] = logits_of(taught)
        targets[len(originals) :] = logits_of(copies)
        labels = np.concatenate([data.train.labels, np.full(len(copies), _NO_LABEL)])

        tested = data.test.first(self.teacher_test_rows)
        right = logits_of(tested.inputs).argmax(axis=1) == tested.labels
        facts = {"teacher_accuracy": float(right.mean()), "teacher_test_rows": len(right)}

        vocabulary = _vocabulary(originals)
        torch.manual_seed(workspace.seed)
        student = BiLSTM(
            vocabulary,
            _word_vectors(vocabulary, teacher),
            classes=len(data.classes),
            pairs=len(sides(originals[0])) == 2,
            words=self.words,
            dropout=self.dropout,
        ).to(workspace.device)
        self._teach(student, Split(originals + copies, labels), targets, workspace)
        return Trained(student.embed, student.last_layer, [word for word in vocabulary if word.isalpha()], facts)

    def _teach(self, student: BiLSTM, lessons: Split, targets: NDArray[np.float32], workspace: Workspace) -> None:
        def loss_of(rows: Batch) -> Tensor:
            return distillation_loss(
                student([lessons.inputs[row] for row in rows]),
                torch.as_tensor(targets[rows], device=workspace.device),
                torch.as_tensor(lessons.labels[rows], device=workspace.device),
            )

        optimiser = torch.optim.AdamW(student.parameters(), self.learning_rate, fused=True)
        lengths = [student.length(text) for text in lessons.inputs]
        batches = plan_batches(lengths, epochs=self.epochs, size=self.batch_size, seed=workspace.seed)
        fit(
            student,
            optimiser,
            loss_of,
            batches,
            workspace=workspace,
            stage="training",
            max_gradient_norm=1.0,
        )


def distillation_loss(logits: Tensor, targets: Tensor, labels: Tensor) -> Tensor:
    """Squared error where a row has the teacher's logits (not NaN), plus cross-entropy."""
    errors = torch.where(targets.isnan(), 0, logits - targets.nan_to_num())
    surprise = functional.cross_entropy(logits, labels, ignore_index=_NO_LABEL, reduction="none")
    return (errors.square().mean(dim=1) + surprise).mean()


def augment(texts: Sequence[Text], count: int, *, seed: int) -> list[Text]:
    """Copies of random texts with some words masked or swapped, and some cropped to an n-gram."""
    rng = np.random.default_rng(seed)
    corpus = [word for text in texts for side in sides(text) for word in side.split()]

    def alter(sentence: str) -> str:
        words = sentence.split()
        if rng.random() < _CROP_RATE:
            size = int(rng.integers(1, _LONGEST_CROP + 1))
            start = int(rng.integers(max(len(words) - size, 0) + 1))
            words = words[start : start + size]
        draws = rng.random(len(words))
        for position in np.flatnonzero(draws < _MASK_RATE + _SWAP_RATE):
            masked = draws[position] < _MASK_RATE
            words[position] = MASK if masked else corpus[rng.integers(len(corpus))]
        return " ".join(words)

    chosen = (texts[row] for row in rng.integers(len(texts), size=count))
    return [alter(text) if isinstance(text, str) else (alter(text[0]), alter(text[1])) for text in chosen]


def _vocabulary(texts: Sequence[Text]) -> list[str]:
    counts = Counter(word for text in texts for side in sides(text) for word in words_of(side))
    return sorted(word for word, count in counts.items() if count > 1)


def _word_vectors(vocabulary: Sequence[str], teacher: Transformer) -> Tensor:
    """The mean of the teacher's embeddings of each word's pieces, on their principal axes."""
    table = teacher.encoder.get_input_embeddings().weight.detach().cpu()
    spaced = [f" {word}" for word in vocabulary]
    pieces = teacher.tokenizer(spaced, add_special_tokens=False)["input_ids"]
    vectors = torch.stack([table[ids].mean(dim=0) for ids in pieces])
    vectors -= vectors.mean(dim=0)
    _, axes = torch.linalg.eigh(vectors.T @ vectors)
    projected: Tensor = vectors @ axes[:, -EMBEDDING_WIDTH:]
    return projected / projected.std() / 2
