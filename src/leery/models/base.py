"""`Model`: what leery needs to know of a classifier in order to run it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, TypeAlias

Forward: TypeAlias = Callable[[Any], Any]
Outputs: TypeAlias = Literal["logits", "probs"]
Takes: TypeAlias = Literal["text", "images"]


class Model:
    """A plain function from a batch to its scores. The adapters build on it with what their models know.

    Attributes:
        outputs: what the scores are; None if they must be looked at to tell.
        classes: the name of each column of scores, if the model says.
        synonyms: other names that labels may use for those classes, in lower case.
        threshold, positive: a binary model's own decision rule.
        takes: what a model with its own preprocessing must be given. Images reach it as Pillow images.
        columns: the names of the columns that it was fitted on, if it takes a data frame.
        batch_size: how many rows suit it at a time.
        reload: makes the model anew in another process, where a copy would not do.
    """

    outputs: Outputs | None = "logits"
    classes: Sequence[Any] | None = None
    synonyms: Mapping[str, str] = {}
    threshold: float | None = None
    positive: Any = None
    takes: Takes | None = None
    columns: Sequence[str] = ()
    batch_size = 128
    reload: Callable[[], "Model"] | None = None

    def __init__(self, forward: Forward) -> None:
        self.forward = forward

    @contextmanager
    def running(self, device: str | None) -> Iterator[Forward]:
        """Get ready to be called, and afterwards leave everything as it was found."""
        yield self.forward

    def class_called(self, label: str) -> str:
        """The class that a label is a synonym of, or else the label as it is."""
        return self.synonyms.get(label.casefold(), label)

    def words(self) -> Sequence[str] | None:
        """The vocabulary of a text model."""
        return None
