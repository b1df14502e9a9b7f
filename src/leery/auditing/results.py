"""What an audit finds. The fields are those of its JSON; each `_range` is a 90% interval."""

from dataclasses import dataclass, field

from leery.auditing.verdicts import Damage, RecallLoss, Verdict
from leery.estimation import Commonest, Estimate, State
from leery.estimation.performance import Drawn, Gaps
from leery.metrics import Figure
from leery.predictions import Predictions
from leery.stats.arrays import Range
from leery.stats.calibration import Reliability
from leery.words import Worded


@dataclass(frozen=True, kw_only=True)
class ClassRecall:
    rows: int
    recall: float
    recall_range: Range


@dataclass(frozen=True, kw_only=True)
class Labelling(Worded):
    """How the labelled rows of a partly labelled set were picked, and the share of rows that no label speaks for.

    `gaps` says which rows those are, and `unspoken` says it in words.
    """

    basis: Drawn
    uncovered: float
    gaps: Gaps | None = None
    unspoken: str | None = None
    note: str = field(init=False)


@dataclass(frozen=True, kw_only=True)
class Figures:
    """One set's figures. Those that need labels are None without any.

    `metrics` are those of these very rows, as `estimate` gives them, and each `_range` takes the rows for a sample.
    Both are corrected for the `labelling`; ECE and reliability are those of the labelled rows.
    `reliability` is at temperature 1, and `scaled` at the temperature fitted on the reference.
    """

    rows: int
    labelled: int
    confidence: float
    confidence_range: Range
    labelling: Labelling | None = None
    metrics: dict[str, Figure] = field(default_factory=dict)
    accuracy: float | None = None
    accuracy_range: Range | None = None
    balanced_accuracy: float | None = None
    balanced_accuracy_range: Range | None = None
    ece: float | None = None
    ece_range: Range | None = None
    recall: dict[str, ClassRecall] = field(default_factory=dict)
    reliability: Reliability | None = None
    scaled: Reliability | None = None

    def as_drawn(self, rows: Predictions) -> Predictions:
        """The set's rows, without labels that are no random sample, since their plain mean is not its accuracy."""
        how = self.labelling
        return rows if how is None or (how.basis == "random" and not how.uncovered) else rows.without_labels()


@dataclass(frozen=True, kw_only=True)
class ReferenceResult(Figures, Worded):
    """`temperature_note` says why there is no temperature, or that the fit hit a bound.

    `commonest` is set if the model is no better than always answering that class.
    """

    kind: str
    classes: tuple[str, ...]
    threshold: float | None
    positive: str | None
    temperature: float | None
    temperature_range: Range | None
    temperature_at_bound: bool
    temperature_note: str | None = field(init=False)
    commonest: Commonest | None = None


@dataclass(frozen=True, kw_only=True)
class Separation:
    """`let_through` is the share of shifted rows that pass a cut which keeps 95% of the reference."""

    auroc: float
    auroc_range: Range
    let_through: float
    let_through_range: Range


@dataclass(frozen=True, kw_only=True)
class Recalibration(Worded):
    """A shifted set's ECE under four temperatures. `best` is the single one found with its own labels."""

    unscaled: float
    in_domain: float | None
    steered: float | None
    best: float
    best_temperature: float
    steering_works: bool | None
    finding: str = field(init=False)


@dataclass(frozen=True, kw_only=True)
class Absorber:
    """A class's share of the confident errors, beside its share of the reference's predictions."""

    name: str
    errors: int
    share: float
    home_share: float


@dataclass(frozen=True, kw_only=True)
class ConfidentErrors:
    """The wrong predictions with a confidence of `cut` or more, and the classes that take most of them."""

    cut: float
    errors: int
    share_of_rows: float
    absorbers: tuple[Absorber, ...]


@dataclass(frozen=True, kw_only=True)
class ShiftedResult(Figures, Damage, Worded):
    """`foreign` counts the labels that are no class. `weakest` names the classes that lost most recall.

    `loss` says in words what was lost. `estimate` is what `leery.estimate` makes of the set without its labels.
    """

    reason: str = field(init=False)
    loss: str | None = field(init=False, default=None)
    foreign: int
    weakest: tuple[str, ...]
    auroc: float
    auroc_range: Range
    noticed: str = field(init=False)
    scores: dict[str, Separation]
    scores_left_out: dict[str, str] = field(init=False)
    best_score: str
    recalibration: Recalibration | None
    confident_errors: ConfidentErrors | None
    estimate: Estimate | None


@dataclass(frozen=True, kw_only=True)
class SweepResult(Worded):
    """The tuples from `levels` to `verdicts` have one entry per level.

    `worst` is the damage at `worst_level`, and gives the `verdict`, `lost` and `shown`. `loss`, `rows_needed` and
    `recall_losses` are those of the `costliest` level: the same one if confidence hides a loss, and otherwise the one
    that loses most. `hiding` has the levels at which confidence surely hides most of a loss.
    """

    levels: tuple[float, ...]
    rows: tuple[int, ...]
    confidence: tuple[float, ...]
    confidence_range: tuple[Range, ...]
    accuracy: tuple[float | None, ...]
    accuracy_range: tuple[Range | None, ...]
    balanced_accuracy: tuple[float | None, ...]
    auroc: tuple[float, ...]
    metrics: tuple[dict[str, Figure], ...] = ()
    states: tuple[State, ...] = ()
    verdicts: tuple[Verdict, ...]
    verdict: Verdict
    reason: str = field(init=False)
    loss: str | None = field(init=False, default=None)
    rows_needed: int | None = None
    recall_losses: tuple[RecallLoss, ...] = ()
    labelling: Labelling | None = None
    noticed: str = field(init=False)
    hiding: tuple[float, ...] = ()
    holds_until: float | None
    worst_level: float | None
    worst: Damage | None = None
    costliest_level: float | None = None
    costliest: Damage | None = None
    lost: float | None
    shown: float | None
    rebounds: tuple[Range, ...]
    plateaus: tuple[Range, ...]
    confident_errors: ConfidentErrors | None

    @property
    def worst_index(self) -> int:
        """The position of `worst_level`, or of the last level if none could be judged."""
        return len(self.levels) - 1 if self.worst_level is None else self.levels.index(self.worst_level)


@dataclass(frozen=True, kw_only=True)
class Crossing:
    level: float
    accuracy: float | None


@dataclass(frozen=True, kw_only=True)
class Match:
    """A real set beside the places where a sweep has the same mean confidence."""

    shifted: str
    sweep: str
    confidence: float
    real_accuracy: float | None
    sweep_accuracy: float | None
    crossings: tuple[Crossing, ...]
