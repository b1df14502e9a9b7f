"""What an audit finds. The fields are those of its JSON; each `_range` is a 90% interval."""

from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, Literal

from leery.auditing.gallery import Gallery
from leery.auditing.guard_results import GuardResult
from leery.auditing.verdicts import HARMLESS_LOSS, ROUNDING, RecallLoss, Verdict, severity
from leery.auditing.views import Density, Stream
from leery.auditing.weighting import Basis
from leery.errors import InputError
from leery.estimation import Estimate
from leery.stats.arrays import Range
from leery.stats.calibration import Reliability
from leery.words import Drawn

FORMAT = 1
_DRAWN_ONLY = {"json": False}


@dataclass(frozen=True, kw_only=True)
class ClassRecall:
    rows: int
    recall: float
    recall_range: Range


@dataclass(frozen=True, kw_only=True)
class Labelling:
    """How the labelled rows of a partly labelled set were picked, and the share of rows that no label speaks for."""

    basis: Basis
    uncovered: float
    note: str


@dataclass(frozen=True, kw_only=True)
class Figures:
    """One set's figures. Those that need labels are None without any.

    Accuracy and recall are corrected for the `labelling`; ECE and reliability are those of the labelled rows.
    `reliability` is at temperature 1, and `scaled` at the temperature fitted on the reference.
    """

    rows: int
    labelled: int
    confidence: float
    confidence_range: Range
    labelling: Labelling | None = None
    accuracy: float | None = None
    accuracy_range: Range | None = None
    balanced_accuracy: float | None = None
    balanced_accuracy_range: Range | None = None
    ece: float | None = None
    ece_range: Range | None = None
    recall: dict[str, ClassRecall] = field(default_factory=dict)
    reliability: Reliability | None = None
    scaled: Reliability | None = None


@dataclass(frozen=True, kw_only=True)
class ReferenceResult(Figures):
    """`temperature_note` says why there is no temperature, or that the fit hit a bound."""

    kind: str
    classes: tuple[str, ...]
    threshold: float | None
    positive: str | None
    temperature: float | None
    temperature_range: Range | None
    temperature_at_bound: bool
    temperature_note: str | None


@dataclass(frozen=True, kw_only=True)
class Separation:
    """`let_through` is the share of shifted rows that pass a cut which keeps 95% of the reference."""

    auroc: float
    auroc_range: Range
    let_through: float
    let_through_range: Range


@dataclass(frozen=True, kw_only=True)
class Recalibration:
    """A shifted set's ECE under four temperatures. `best` is the single one found with its own labels."""

    unscaled: float
    in_domain: float | None
    steered: float | None
    best: float
    best_temperature: float
    steering_works: bool | None
    finding: str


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
class ShiftedResult(Figures):
    """`foreign` counts the labels that are no class. `weakest` names the classes that lost most recall.

    `loss` says in words what was lost. `rows_needed` is set when the loss may be noise, and no gate then fails on it.
    `estimate` is what `leery.estimate` makes of the set without its labels.
    """

    verdict: Verdict
    reason: str
    loss: str | None
    rows_needed: int | None
    recall_losses: tuple[RecallLoss, ...]
    lost: float | None
    lost_range: Range | None
    shown: float
    shown_range: Range
    foreign: int
    weakest: tuple[str, ...]
    auroc: float
    auroc_range: Range
    noticed: str
    scores: dict[str, Separation]
    scores_left_out: dict[str, str]
    best_score: str
    recalibration: Recalibration | None
    confident_errors: ConfidentErrors | None
    estimate: Estimate | None
    density: Density = field(metadata=_DRAWN_ONLY, repr=False)
    stream: Stream = field(metadata=_DRAWN_ONLY, repr=False)


@dataclass(frozen=True, kw_only=True)
class SweepResult:
    """The tuples from `levels` to `verdicts` have one entry per level.

    `lost`, `shown` and `confident_errors` are those of `worst_level`. So are `loss`, `rows_needed` and
    `recall_losses` if confidence hides a loss, and otherwise they are those of the level that loses most.
    """

    levels: tuple[float, ...]
    rows: tuple[int, ...]
    confidence: tuple[float, ...]
    confidence_range: tuple[Range, ...]
    accuracy: tuple[float | None, ...]
    accuracy_range: tuple[Range | None, ...]
    balanced_accuracy: tuple[float | None, ...]
    auroc: tuple[float, ...]
    verdicts: tuple[Verdict, ...]
    verdict: Verdict
    reason: str
    loss: str | None
    rows_needed: int | None
    recall_losses: tuple[RecallLoss, ...]
    labelling: Labelling | None
    noticed: str
    holds_until: float | None
    worst_level: float | None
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


@dataclass(frozen=True, kw_only=True, repr=False)
class Audit(Drawn):
    """The whole audit. Its verdict is that of its worst part, which `decided_by` names.

    A part whose loss may be noise decides only if no other part surely loses, and `proven` is then false.
    """

    verdict: Verdict
    proven: bool
    decided_by: str | None
    decided_by_kind: Literal["shifted", "sweep"] | None
    headline: str
    findings: tuple[str, ...]
    advice: str
    reference: ReferenceResult
    shifted: dict[str, ShiftedResult]
    sweeps: dict[str, SweepResult]
    matched: tuple[Match, ...]
    guard: GuardResult | None
    gallery: Gallery | None = field(default=None, metadata=_DRAWN_ONLY)

    def fails(self, gate: Verdict | None = None, *, max_loss: float | None = None) -> bool:
        """Is the verdict `gate` or worse, or does a real shifted set lose more than `max_loss`?

        A loss that may be noise fails neither gate. A gate fails if the audit has nothing to hold against it.
        """
        if gate is None and max_loss is None:
            raise InputError("there is no gate to fail; give a verdict, max_loss or both")
        return bool(self.failures(gate, max_loss=max_loss))

    def failures(self, gate: Verdict | None = None, *, max_loss: float | None = None) -> list[str]:
        """Each reason why the audit `fails`, in words."""
        return [*(self._too_bad(gate) if gate else []), *([] if max_loss is None else self._too_costly(max_loss))]

    def _too_bad(self, gate: Verdict) -> list[str]:
        if gate != "unknown" and severity(gate) < 0:
            raise InputError(f"{gate!r} is no verdict; choose harmless, tracks, understates or blind")
        verdict = self.verdict if self.proven else "harmless"
        return (
            [f"the verdict is {self.verdict}"]
            if self.verdict == "unknown" or 0 <= severity(gate) <= severity(verdict)
            else []
        )

    def _too_costly(self, max_loss: float) -> list[str]:
        check_max_loss(max_loss)
        losses = [
            (name, s.lost, s.lost_range) for name, s in self.shifted.items() if s.lost is not None and s.lost_range
        ]
        if not losses:
            return ["no real shifted set has the labels to show what it loses"]
        return [
            f"{name} loses {100 * lost:.1f} points of accuracy or balanced accuracy, and {100 * max_loss:g} are allowed"
            for name, lost, (least, _) in losses
            if lost > max_loss + ROUNDING and least > min(max_loss, HARMLESS_LOSS)
        ]

    def to_dict(self) -> dict[str, Any]:
        """The audit as plain JSON values, as schemas/audit.json describes them."""
        return {"format": FORMAT, **_plain(self)}

    def __repr__(self) -> str:
        return f"<Audit: {self.verdict}. {self.headline}>"


def check_max_loss(max_loss: float) -> None:
    if not 0 <= max_loss < 1:
        raise InputError(f"the greatest loss allowed is {max_loss:g}; give a share below 1, such as 0.05 for 5 points")


def _plain(value: Any) -> Any:
    if isinstance(value, Estimate):
        return value.to_dict()
    if is_dataclass(value):
        return {f.name: _plain(getattr(value, f.name)) for f in fields(value) if f.metadata.get("json", True)}
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, tuple) else value
