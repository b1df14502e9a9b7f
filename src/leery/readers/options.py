"""What a user can say about a source of predictions, where the source does not say it itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

Outputs: TypeAlias = Literal["logits", "probs", "logprobs"]


@dataclass(frozen=True, kw_only=True)
class Options:
    """See `leery.read`."""

    columns: Mapping[str, Any] | None = None
    classes: Sequence[Any] | None = None
    outputs: Outputs | None = None
    threshold: float | None = None
    positive: Any = None
    labels: Any = None
    label_map: Mapping[Any, Any] | None = None
    foreign: bool = False
    skip_bad: bool = False
