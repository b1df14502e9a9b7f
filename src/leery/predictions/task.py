"""`Task`: what a model's output is, and what a label is."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from numpy.typing import NDArray

from leery.errors import InputError
from leery.labels import Delivery, Labels, Numbers, tags
from leery.options import TaskKind

NOUNS = {"classification": "a classifier", "regression": "a regressor", "multilabel": "a multi-label model"}
_OUTPUTS = {"classification": "one class", "regression": "a number", "multilabel": "any number of tags"}


@dataclass(frozen=True)
class Task:
    """An output, and likewise a label, is one of the `classes`, a number, or any number of them as tags.

    Attributes:
        classes: a regressor has none.
        positive: the position of a binary model's positive class.
        thresholds: the probability from which a multi-label model gives each tag.
        interval: whether a regressor gives a low and a high bound with each prediction.
    """

    classes: tuple[str, ...]
    positive: int | None = None
    kind: TaskKind = "classification"
    thresholds: tuple[float, ...] = ()
    interval: bool = False

    @property
    def name(self) -> Literal["binary", "multiclass", "regression", "multilabel"]:
        """As the table of metrics has it."""
        if self.kind != "classification":
            return self.kind
        return "multiclass" if self.positive is None else "binary"

    @property
    def noun(self) -> str:
        """What sentences call such a model."""
        return NOUNS[self.kind]

    def require(self, *kinds: TaskKind, by: str) -> None:
        """Refuse a verb, an option or an attribute that has a meaning only for these kinds of task.

        >>> Task((), kind="regression").require("classification", by="confidence")
        Traceback (most recent call last):
        leery.errors.InputError: confidence has no meaning for a regressor, whose output is a number
        """
        if self.kind not in kinds:
            raise InputError(f"{by} has no meaning for {self.noun}, whose output is {_OUTPUTS[self.kind]}")

    def labels_of(self, values: Any) -> Labels:
        """From whatever users hold: a class, a number, or some tags for each row."""
        if self.kind == "multilabel":
            return tags.tag_sets(tags.written(values), self.classes)
        return Numbers.of(values) if self.kind == "regression" else Labels.of(values)

    def spelt(self, delivery: Delivery, *, positions: bool) -> Delivery:
        """Labels that came apart, as the ledger needs them. See `Delivery.spelt_as`."""
        if self.kind == "classification":
            return delivery.spelt_as(self.classes, positions=positions)
        return replace(delivery, labels=self.labels_of(delivery.labels))

    def values_of(self, labels: Labels) -> NDArray[Any]:
        """For arithmetic: numbers, rows × tags of truths, or positions in `classes`."""
        if self.kind == "multilabel":
            return tags.as_marks(labels, self.classes)
        return Numbers.of(labels).values if self.kind == "regression" else labels.index_in(self.classes)

    def names_in(self, labels: Labels | None) -> Labels | None:
        """The classes or tags that some labels name, for `Strays` to find those that the model lacks."""
        if labels is None or self.kind == "regression":
            return None
        return tags.one_by_one(labels) if self.kind == "multilabel" else labels
