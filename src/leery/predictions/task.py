"""`Task`: what a model's output is, and what a label is."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Task:
    """An output is one of the `classes`, with scores, and a label is one of them too.

    Attributes:
        positive: the position of a binary model's positive class.
    """

    classes: tuple[str, ...]
    positive: int | None = None

    @property
    def name(self) -> Literal["binary", "multiclass"]:
        """As the table of metrics has it."""
        return "multiclass" if self.positive is None else "binary"
