"""`Schema`: all that was decided about a source, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from leery.errors import InputError, listing
from leery.options import Outputs
from leery.predictions import Kind
from leery.predictions.spec import Naming
from leery.readers.features import FeatureType
from leery.readers.formats.table import NAMELESS
from leery.storage import Format, codec

ROLES = ("label", "predicted", "time", "level", "id")  # that one column plays
FORMAT = Format("the schema")
_WORDS = {"logits": "logits", "probs": "probabilities", "logprobs": "log-probabilities"}


@dataclass(frozen=True, kw_only=True)
class Schema:
    """Which column plays which role, and what its values are. A column may be a path into nested records.

    Attributes:
        shape: `columns` of numbers, a `list` of numbers per row, a `ranking` that names its classes (in one
            column, or as a list of names and a list of scores), or the `top` class and its confidence.
        scores: where those are; names come before numbers, and a regressor's prediction before its bounds.
        outputs: what the numbers are, once that is known, and `kind`, the kind of predictions that they make.
        width: how many numbers a row of `columns` or a `list` has. A single one scores the second of two classes.
        order: where each of `classes` is among those numbers, unless they are in order.
        classes: None if the columns only have positions. Rankings and winners may bring `more_classes`: any that
            they list, or those and any that only labels have.
        listed: the classes that came beside the scores.
        marks: the columns that hold labels as a 0 or 1 for each tag, in the place of `label`.
        decided: whether `predicted` holds the model's own decisions. Otherwise it is only checked.
        needs_embedding: whether a row without one is a bad row. Otherwise it costs its table the embeddings.
        features: the name and type of each.
        clock: the time of day, if `time` has only dates.
        day_first: whether 01/02/2026 is in February. None if nothing showed it.
        settled: False if the rows fit another reading as well, so that this one must not be kept.
    """

    shape: Literal["columns", "list", "ranking", "top"]
    scores: tuple[str, ...]
    outputs: Outputs | None = None
    kind: Kind = "top"
    width: int | None = None
    order: tuple[int, ...] | None = None
    classes: tuple[str, ...] | None = None
    more_classes: Literal["none", "listed", "labelled"] = "none"
    naming: Naming = "named"
    listed: tuple[str, ...] | None = None
    threshold: float | None = None
    thresholds: tuple[float, ...] = ()
    positive: str | None = None
    decided: bool = False
    label: str | None = None
    marks: tuple[str, ...] = ()
    predicted: str | None = None
    id: str | None = None
    level: str | None = None
    embedding: tuple[str, ...] = ()
    needs_embedding: bool = False
    features: tuple[tuple[str, FeatureType | None], ...] = ()
    time: str | None = None
    clock: str | None = None
    time_format: str | None = None
    day_first: bool | None = None
    settled: bool = True

    def __str__(self) -> str:
        """What the scores were taken for.

        >>> print(Schema(shape="list", scores=("out",), outputs="logits", kind="logits", width=3, id="request"))
        logits of 3 classes in 'out'; ids in 'request'
        """
        words, count = _WORDS[self.outputs or "probs"], len(self.classes or ()) or self.width or 0
        partial = {"top": "the predicted class and its confidence", "top_k": f"{words} of the best few classes"}
        partial |= {"values": "predictions" + " and their interval" * bool(self.scores[1:])}
        text = partial.get(self.kind, f"{words} of {count:,} {'tags' if self.kind == 'tags' else 'classes'}")
        if self.scores != (NAMELESS,):
            text += f" in {listing(self.scores, most=3 if self.kind == 'values' else 2)}"
        if self.id:
            text += f"; ids in {self.id!r}"
        return f"{text}; embeddings in {listing(self.embedding, most=2)}" if self.embedding else text

    @property
    def labels(self) -> tuple[str, ...]:
        """The columns that hold them."""
        return (self.label,) if self.label else self.marks

    @property
    def columns(self) -> list[str]:
        """All those that are read."""
        single = (getattr(self, role) for role in (*ROLES, "clock"))
        return [*self.scores, *self.marks, *self.embedding, *dict(self.features), *filter(None, single)]

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON, for `from_dict`."""
        return {"format": FORMAT.version} | dict(codec.to_plain(self))

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> Self:
        fields = FORMAT.upgraded(record, record.get("format"))
        try:
            return codec.from_plain(cls, fields)
        except ValueError as error:
            raise InputError(f"the schema is damaged ({error}); remove the state that keeps it") from None
