"""A guard's decisions on a set of rows, counted, and set against the labels if there are any."""

from dataclasses import dataclass, field, fields
from typing import Literal, Self

import numpy as np

from leery.guarding.decisions import Decisions
from leery.predictions import Predictions


@dataclass(frozen=True)
class Outcome:
    """Counts of rows, and the shares that follow from them. They add, so a log can be checked in pieces.

    Attributes:
        unsure: the rows that were rejected for their outputs.
        unfamiliar: those that were rejected for their distance from the reference.
        rejected: the share of both.
        accuracy: on all the labelled rows, as it is without a guard. A share of no rows is None.
        accepted_accuracy: on the labelled rows that were accepted.
        errors_caught: the share of the wrong predictions that were rejected.
    """

    rows: int = 0
    unsure: int = 0
    unfamiliar: int = 0
    labelled_rows: int = 0
    labelled_accepted: int = 0
    errors: int = 0
    errors_accepted: int = 0
    rejected: float | None = field(default=None, init=False)
    accuracy: float | None = field(default=None, init=False)
    accepted_accuracy: float | None = field(default=None, init=False)
    errors_caught: float | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        vars(self).update(
            rejected=_share(self.unsure + self.unfamiliar, self.rows),
            accuracy=_share(self.labelled_rows - self.errors, self.labelled_rows),
            accepted_accuracy=_share(self.labelled_accepted - self.errors_accepted, self.labelled_accepted),
            errors_caught=_share(self.errors - self.errors_accepted, self.errors),
        )

    @classmethod
    def of(cls, decisions: Decisions, rows: Predictions) -> Self:
        """`rows` are those decided on, aligned to the reference."""
        wrong = rows.labelled & ~rows.correct
        marks = [decisions.reason == "unsure", decisions.reason == "unfamiliar"]
        marks += [rows.labelled, rows.labelled & decisions.accepted, wrong, wrong & decisions.accepted]
        return cls(len(rows), *(int(np.count_nonzero(each)) for each in marks))

    def __add__(self, other: Self) -> Self:
        counts = (each.name for each in fields(self) if each.init)
        return type(self)(*(getattr(self, name) + getattr(other, name) for name in counts))


@dataclass(frozen=True, kw_only=True)
class Summary:
    """What a guard was asked for, what it uses, and how it does.

    Attributes:
        reject: the share of in-domain rows that was to be rejected; None if an accuracy was asked for.
        accuracy: what accepted in-domain rows reach with 90% assurance, if that was asked for.
        threshold: the lowest score that is accepted.
        temperature: what the logits are divided by; None if probabilities are not calibrated.
        signals: what the score is made of: confidence, embeddings and features.
        features: those that each row must have.
        reference: on the reference, each row held out.
        target: on the rows that were checked, if any.
    """

    format: Literal[1] = 1
    reject: float | None
    accuracy: float | None
    threshold: float
    temperature: float | None
    classes: tuple[str, ...]
    signals: tuple[str, ...]
    features: list[str]
    reference: Outcome
    target: Outcome | None


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
