"""`Estimate`: the answer to "how is the model doing?"."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self

from leery.estimation.details import TagFigures
from leery.estimation.performance import Gaps
from leery.estimation.signs import Signs
from leery.estimation.states import Judgement, State
from leery.estimation.units import Units
from leery.metrics import Figure
from leery.options import TaskKind
from leery.storage import Format, codec
from leery.words import Worded


def _from_version_1(record: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had two fields for each metric, such as `recall` and `recall_range`, and no `metrics`."""
    ranges = {name.removesuffix("_range"): ends for name, ends in record.items() if name.endswith("_range")}
    metrics = {
        name: {"value": record[name], "low": ends and ends[0], "high": ends and ends[1], "basis": "outputs"}
        for name, ends in ({"accuracy": (record["low"], record["high"])} | ranges).items()
    }
    return record | {"format": 2, "metrics": metrics}


FORMAT = Format("the estimate", 2, migrations={1: _from_version_1})


@dataclass(frozen=True, kw_only=True)
class Commonest(Worded):
    """The reference's commonest class, where always answering it would be as accurate as the model is."""

    name: str
    share: float
    accuracy: float
    sentence: str = field(init=False)


@dataclass(frozen=True, kw_only=True)
class Measured(Worded):
    """A model's performance on a target, from its outputs and whatever labels it has.

    Attributes:
        accuracy: a classifier's, with its 90% range from `low` to `high`. With every row labelled, it is exact.
        metrics: all those of the task, by name.
        disagrees: whether the labels contradict the estimate from outputs alone: the two ranges do not meet.
        unspoken_share: of the rows, those that no label speaks for. `gaps` says which, and `unspoken` in words.
    """

    accuracy: float | None
    low: float | None
    high: float | None
    metrics: dict[str, Figure]
    disagrees: bool
    unspoken_share: float
    gaps: Gaps | None = None
    unspoken: str | None = field(init=False)


@dataclass(frozen=True, kw_only=True)
class Estimate(Worded):
    """A model's performance on a target. Only `measured`, the state and the `true_` figures use the target's labels.

    Attributes:
        metric: the one that the task is first judged by, or the rule's if the model is no classifier.
        accuracy: the best guess from outputs alone. Like all else about accuracy, it is None for other tasks.
        low: with `high`, a 90% range. Under shift it is empirical, not a guarantee.
        metrics: all those of the task, by name, from outputs alone.
        signs: what was seen, and what was assumed. `reason` says it in words.
        state: by the rule for harm, and `judgement` is what that rests on. None where no rule was applied.
        methods: what each published method says.
        rows: in the target.
        reference_accuracy: on the reference's labelled rows, as are `reference_metrics`.
        commonest: set if that is no better than always answering the commonest class.
        departure: from 0, where the target looks like the reference up to its class mix, to 1, where it does not.
        temperature: the one that `methods` used; None if they could use none.
        measured: the figures with the labels taken into account; None if the target has none.
        true_accuracy: on the target's labelled rows alone, however they were picked. The other two are for binary
            models.
        tags: a multi-label model's figures by tag, with the one whose errors grew most first.
        units: where a regressor's labels look to be in other units than the reference's, which is a data fault.
    """

    format: Literal[2] = 2
    task: TaskKind = "classification"
    metric: str = "accuracy"
    accuracy: float | None
    low: float | None
    high: float | None
    metrics: dict[str, Figure] = field(hash=False)
    signs: Signs | None = None
    reason: str = field(init=False)
    state: State | None = None
    judgement: Judgement | None = None
    methods: dict[str, float] = field(default_factory=dict, hash=False)
    rows: int
    reference_accuracy: float | None
    reference_metrics: dict[str, Figure] = field(default_factory=dict, hash=False)
    commonest: Commonest | None = None
    departure: float
    temperature: float | None = None
    measured: Measured | None = None
    labelled_rows: int = 0
    true_accuracy: float | None = None
    true_precision: float | None = None
    true_recall: float | None = None
    tags: tuple[TagFigures, ...] = field(default=(), hash=False)
    units: tuple[Units, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """The record that `leery estimate --json` prints."""
        record: dict[str, Any] = codec.to_plain(self)
        return record

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> Self:
        """The inverse of `to_dict`, for the record of any release."""
        return codec.from_plain(cls, FORMAT.upgraded(record, record.get("format")))
