"""The answers to "how is the model doing?": `Performance` for one period among many, and `Estimate` for users."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

from leery.metrics import Figure
from leery.stats.arrays import Range

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Performance:
    """The six metrics of one period or segment.

    Attributes:
        metrics: the best that can be said, from outputs and labels together.
        from_outputs: without any label.
        from_labels: from these rows' own labels, with nothing borrowed from other periods. Empty if there are none.
        effective_rows: for each metric, the rows at which a plain share would be as noisy.
        departure: from 0, where the outputs look like the reference's up to their class mix, to 1, where they do not.
        moved: whether the outputs plainly differ from the reference's, in class mix or otherwise.
        reason: what the outputs showed, and what was assumed.
        unspoken_share: of the rows, those that no label speaks for, if there are labels. `unspoken` says which.
    """

    rows: int
    labelled_rows: int
    metrics: dict[str, Figure]
    from_outputs: dict[str, Figure]
    from_labels: dict[str, Figure] = field(default_factory=dict)
    effective_rows: dict[str, float] = field(default_factory=dict)
    departure: float = 0.0
    moved: bool = False
    reason: str
    unspoken_share: float = 0.0
    unspoken: str | None = None


@dataclass(frozen=True, kw_only=True)
class Measured:
    """A model's performance on a target, from its outputs and whatever labels it has.

    Attributes:
        accuracy: with `low` and `high`, its 90% range. With every row labelled, all three are the plain accuracy.
        metrics: all six, by name.
        disagrees: whether the labels contradict the estimate from outputs alone: the two ranges do not meet.
        unspoken_share: of the rows, those that no label speaks for. `unspoken` says which, if there are any.
    """

    accuracy: float
    low: float
    high: float
    metrics: dict[str, Figure]
    disagrees: bool
    unspoken_share: float
    unspoken: str | None


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """A model's performance on a target. Only `measured` and the `true_` figures depend on the target's labels.

    Attributes:
        accuracy: the best guess from outputs alone.
        low: with `high`, a 90% range. Under shift it is empirical, not a guarantee.
        reason: what was seen, and what was assumed.
        methods: what each published method says.
        rows: in the target.
        reference_accuracy: on the reference's labelled rows.
        departure: from 0, where the target looks like the reference up to its class mix, to 1, where it does not.
        temperature: the one that `methods` used; None if they could use none.
        precision: for binary models, of the positive class; None where it is undefined. Likewise `recall`.
        f1: of the positive class or, with many classes, the macro average. Likewise `roc_auc`.
        measured: the figures with the labels taken into account; None if the target has none.
        true_accuracy: on the target's labelled rows alone, however they were picked.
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
    f1: float | None = None
    f1_range: Range | None = None
    balanced_accuracy: float | None = None
    balanced_accuracy_range: Range | None = None
    roc_auc: float | None = None
    roc_auc_range: Range | None = None
    measured: Measured | None = None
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
        if measured := fields.get("measured"):
            metrics = {name: Figure(**metric) for name, metric in measured["metrics"].items()}
            fields["measured"] = Measured(**measured | {"metrics": metrics})
        return cls(**fields)
