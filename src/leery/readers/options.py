"""What a user can say about a source of predictions, where the source does not say it itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

from leery.errors import InputError, listing

Outputs: TypeAlias = Literal["logits", "probs", "logprobs"]
ROLES = ("scores", "confidence", "predicted", "label", "time", "level", "id", "embedding")


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords that every way of reading takes.

    Attributes:
        columns: which column has which role, such as {"label": "employed"}. The roles are `scores` (one
            name, several, or a pattern with *), `confidence`, `predicted`, `label`, `time`, `level`, `id` and
            `embedding`. A name may be a path into nested records. An empty one says that no column has the role.
        classes: names for columns of scores that have none, in order.
        outputs: what the scores are: "logits", "probs" or "logprobs".
        threshold: a binary model decides on its positive class from this probability up.
        positive: that class. A lone column of scores is its score.
        labels: a file, a folder or an object. They are joined by id if they share a key with the rows, and
            otherwise taken in order.
        features: the columns to keep as features, or True for all that have no role.
        label_map: new names for labels. Those that it leaves out stay as they are.
        foreign: no row belongs to any class, so every prediction is an error.
        time_format: how times are written, such as "%d/%m/%Y %H:%M".
        skip_bad: drop malformed rows, noting them in `skipped`, instead of raising.
    """

    columns: Mapping[str, Any] | None = None
    classes: Sequence[Any] | None = None
    outputs: Outputs | None = None
    threshold: float | None = None
    positive: Any = None
    labels: Any = None
    features: bool | Sequence[str] = False
    label_map: Mapping[Any, Any] | None = None
    foreign: bool = False
    time_format: str | None = None
    skip_bad: bool = False

    def __post_init__(self) -> None:
        if self.outputs is not None and self.outputs not in get_args(Outputs):
            raise InputError(f"outputs is {self.outputs!r}; choose from {listing(get_args(Outputs))}")
        for name, example in (("columns", "{'label': 'employed'}"), ("label_map", "{'tabby': 'cat'}")):
            if not isinstance(getattr(self, name), Mapping | None):
                raise InputError(f"{name} is not a dict; give one such as {example}")
        if isinstance(self.features, str) or self.features is None:
            object.__setattr__(self, "features", [self.features] if self.features else False)
        if unknown := [role for role in self.columns or {} if role not in ROLES]:
            raise InputError(f"{listing(unknown)} is no role of a column; choose from {listing(ROLES, most=9)}")
