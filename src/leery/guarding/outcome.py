"""`Outcome`: a guard's decisions on a set of rows, counted, and set against the labels if there are any."""

from dataclasses import astuple, dataclass
from typing import Any, Self

import numpy as np

from leery.guarding.decisions import Decisions
from leery.predictions import Predictions


@dataclass(frozen=True)
class Outcome:
    """Counts of rows. They add, so a log can be checked in pieces."""

    rows: int = 0
    unsure: int = 0
    unfamiliar: int = 0
    labelled_rows: int = 0
    labelled_accepted: int = 0
    errors: int = 0
    errors_accepted: int = 0

    @classmethod
    def of(cls, decisions: Decisions, rows: Predictions) -> Self:
        """`rows` are those decided on, aligned to the reference."""
        wrong = rows.labelled & ~rows.correct
        marks = [decisions.reason == "unsure", decisions.reason == "unfamiliar"]
        marks += [rows.labelled, rows.labelled & decisions.accepted, wrong, wrong & decisions.accepted]
        return cls(len(rows), *(int(np.count_nonzero(each)) for each in marks))

    def __add__(self, other: Self) -> Self:
        return type(self)(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))

    @property
    def rejected(self) -> float | None:
        """The share of the rows that were rejected."""
        return _share(self.unsure + self.unfamiliar, self.rows)

    @property
    def accuracy(self) -> float | None:
        """On all the labelled rows, as it is without a guard."""
        return _share(self.labelled_rows - self.errors, self.labelled_rows)

    @property
    def accepted_accuracy(self) -> float | None:
        """On the labelled rows that were accepted."""
        return _share(self.labelled_accepted - self.errors_accepted, self.labelled_accepted)

    @property
    def errors_caught(self) -> float | None:
        """The share of the wrong predictions that were rejected."""
        return _share(self.errors - self.errors_accepted, self.errors)

    def to_dict(self) -> dict[str, Any]:
        shares = ("rejected", "accuracy", "accepted_accuracy", "errors_caught")
        return vars(self) | {name: getattr(self, name) for name in shares}


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
