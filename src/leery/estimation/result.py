"""`Estimate`: the answer to "how accurate is the model now?"."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

from leery.stats.arrays import Range

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """A model's accuracy on a target, worked out without the target's labels.

    Attributes:
        accuracy: the best guess.
        low: with `high`, a 90% range. Under shift it is empirical, not a guarantee.
        reason: what was seen, and what was assumed.
        methods: what each published method says.
        rows: in the target.
        reference_accuracy: on the reference's labelled rows.
        departure: from 0, where the target looks like the reference up to its class mix, to 1, where it does not.
        temperature: the one that `methods` used; None if they could use none.
        precision: for binary models, of the positive class; None where it is undefined. Likewise `recall`.
        true_accuracy: on the target's labelled rows, if it has any. Nothing else here depends on them.
    """

    accuracy: float
    low: float
    high: float
    reason: str
    methods: dict[str, float] = field(default_factory=dict)
    rows: int
    reference_accuracy: float
    departure: float
    temperature: float | None = None
    precision: float | None = None
    precision_range: Range | None = None
    recall: float | None = None
    recall_range: Range | None = None
    labelled_rows: int = 0
    true_accuracy: float | None = None
    true_precision: float | None = None
    true_recall: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """The record that `leery estimate --json` prints."""
        fields = {name: list(value) if isinstance(value, tuple) else value for name, value in asdict(self).items()}
        return {"format": FORMAT, **fields}

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> Self:
        """The inverse of `to_dict`."""
        fields: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in record.items() if k != "format"}
        return cls(**fields)
