"""`Model`: what leery needs to know of a classifier in order to run it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeAlias

from leery.errors import InputError
from leery.models.answers import Answer, as_embeddings, as_scores, count, unpacked

Forward: TypeAlias = Callable[[Any], Answer]
Outputs: TypeAlias = Literal["logits", "probs"]
Takes: TypeAlias = Literal["text", "images"]


@dataclass(frozen=True, kw_only=True)
class Setup:
    """The options of `predict` that bear on the model itself."""

    device: str | None = None
    embeddings: bool | str | None = None
    classes: Sequence[Any] | None = None

    def refuse_embeddings(self, model: str) -> None:
        if self.embeddings:
            raise InputError(f"{model} has no embeddings to capture; give a function that returns (scores, embeddings)")


class Model:
    """A plain function from a batch to its scores. The adapters build on it with what their models know.

    Attributes:
        outputs: what the scores are; None if they must be looked at to tell.
        classes: the name of each column of scores, if the model says.
        synonyms: other names that labels may use for those classes, in lower case.
        namesakes: for each name that the model gives to several classes, in lower case, their columns.
        threshold, positive: a binary model's own decision rule.
        takes: what a model with its own preprocessing must be given. Images reach it as Pillow images.
        columns: the names of the columns that it was fitted on, if it takes a data frame.
        batch_size: how many rows suit it at a time.
        reload: makes the model anew in another process, where a copy would not do.
    """

    outputs: Outputs | None = "logits"
    classes: Sequence[Any] | None = None
    synonyms: Mapping[str, str] = {}
    namesakes: Mapping[str, Sequence[int]] = {}
    threshold: float | None = None
    positive: Any = None
    takes: Takes | None = None
    columns: Sequence[str] = ()
    batch_size = 128
    reload: Callable[[], "Model"] | None = None

    def __init__(self, forward: Callable[[Any], Any]) -> None:
        self.forward = forward

    @contextmanager
    def running(self, setup: Setup) -> Iterator[Forward]:
        """Get ready to be called, and afterwards leave everything as it was found."""
        if isinstance(setup.embeddings, str):
            raise InputError("a function has no named layers; return (scores, embeddings) from it, and name none")
        yield partial(_call, self.forward, embeddings=setup.embeddings)

    def class_called(self, label: str) -> str:
        """The class that a label is a synonym of, or else the label as it is."""
        return self.synonyms.get(label.casefold(), label)

    def words(self) -> Sequence[str] | None:
        """The vocabulary of a text model."""
        return None


def _call(function: Callable[[Any], Any], batch: Any, *, embeddings: bool | None) -> Answer:
    rows = count(batch)
    scores, second = unpacked(function(batch))
    if second is None and embeddings:
        raise InputError("the function returned scores alone; return (scores, embeddings) from it")
    vectors = None if second is None or embeddings is False else as_embeddings(second, rows)
    return Answer(as_scores(scores, rows), embeddings=vectors)
