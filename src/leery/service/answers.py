"""The sidecar's answers. OpenAPI and the published schemas are made from these types."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from leery.estimation import Estimate, State
from leery.metrics import Figure
from leery.monitoring import Episode, Event, Intake
from leery.repairing import Effect


@dataclass(frozen=True, kw_only=True)
class Answer:
    format: Literal[1] = 1


@dataclass(frozen=True, kw_only=True)
class Receipt(Answer):
    """How things stand after a post: the `rows` so far, whether an episode is open, and the `events` that it raised."""

    rows: int
    alarming: bool
    state: State
    events: list[Event]


@dataclass(frozen=True, kw_only=True)
class RowsReceipt(Receipt):
    """A batch's rows were `accepted`, `skipped` by --skip-bad, or `repeated`: they had come before, and count once."""

    accepted: int
    skipped: int
    repeated: int = 0


@dataclass(frozen=True, kw_only=True)
class LabelsReceipt(Receipt):
    """What became of each label.

    Attributes:
        matched: its row had no label yet.
        unknown: no row has its id, so it is kept for one that is yet to come.
        repeated: it had come before.
        conflicting: a later one stands.
        corrected: it replaced its row's label.
        no_answer: it says "unsure" or the like, and was passed over.
        new_class: how many of the matched and the corrected name a class that the model lacks.
    """

    matched: int
    unknown: int
    repeated: int
    conflicting: int
    corrected: int = 0
    no_answer: int = 0
    new_class: int = 0


@dataclass(frozen=True, kw_only=True)
class RebaselineReceipt(Receipt):
    """The new normal has `reference_rows`, of which `labelled_rows` have a label."""

    reference_rows: int
    labelled_rows: int


@dataclass(frozen=True, kw_only=True)
class Status(Answer):
    """How things stand. The counts are since the state was made, and `rows` includes the `skipped`.

    Attributes:
        episode: the open one.
        confidence: the mean of the last 1,000 rows, if the model has any. `estimate` is theirs from outputs alone.
        metrics: of the latest rows, from their outputs and any labels. `measured` is from the latest labels alone.
        unmatched_labels: those that have found no row so far. `intake` has what became of the rest.
    """

    rows: int
    skipped: int
    labelled_rows: int
    state: State
    reason: str
    alarming: bool
    episodes: int
    episode: Episode | None
    confidence: float | None
    estimate: Estimate | None
    metrics: dict[str, Figure]
    measured: dict[str, Figure]
    last_row_at: datetime | None
    unmatched_labels: int
    intake: Intake


@dataclass(frozen=True, kw_only=True)
class Models(Answer):
    """The state of each model of leery.toml that is served, and why each of the `failures` is not."""

    models: dict[str, State]
    failures: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class Events(Answer):
    """Past events, oldest first. Pass `next` as `after` for those that follow; `more` is whether some do already."""

    events: list[Event]
    next: int
    more: bool


@dataclass(frozen=True, kw_only=True)
class Checked(Answer):
    """The guard's decisions, with an item for each row. `probs` are calibrated, and in the order of `classes`."""

    accepted: list[bool]
    score: list[float]
    reason: list[Literal["unsure", "unfamiliar"] | None]
    predicted: list[str | int]
    confidence: list[float]
    probs: list[list[float]] | None
    classes: list[str]
    ids: list[str | int | None] | None


@dataclass(frozen=True, kw_only=True)
class Repaired(Answer):
    """The repaired rows, with an item for each. `probs` follow `classes`, and are as they came unless `active`.

    What is `predicted` is a class, a list of tags or a number. A regressor has no `probs`, but an interval from `low`
    to `high`, once there are labels to make it from.
    """

    active: bool
    predicted: list[str | int | float | list[str]]
    changed: list[bool]
    probs: list[list[float]] | None
    low: list[float] | None = None
    high: list[float] | None = None
    classes: list[str]
    ids: list[str | int | None] | None


@dataclass(frozen=True, kw_only=True)
class RepairStatus(Answer):
    """Whether the repair changes probabilities, any threshold that it has chosen, and its `effect` on the `metric`."""

    active: bool
    threshold: float | None
    metric: str
    effect: Effect | None


ANSWERS = {
    "serve-receipt": (RowsReceipt, "leery serve: POST /v1/predictions"),
    "serve-labels": (LabelsReceipt, "leery serve: POST /v1/labels"),
    "serve-rebaseline": (RebaselineReceipt, "leery serve: POST /v1/rebaseline"),
    "serve-check": (Checked, "leery serve: POST /v1/check"),
    "serve-repair": (Repaired, "leery serve: POST /v1/repair"),
    "serve-repair-status": (RepairStatus, "leery serve: GET /v1/repair"),
    "serve-status": (Status, "leery serve: GET /v1/status"),
    "serve-models": (Models, "leery serve: GET /v1/models"),
    "serve-events": (Events, "leery serve: GET /v1/events"),
}
