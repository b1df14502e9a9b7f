"""What a run finds beside its audit. The fields are those of NAME/findings.json and NAME/seeds.json."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Stage:
    """What a stage of a run cost, summed over every sitting."""

    hardware: tuple[str, ...] = ()
    seconds: float = 0.0
    cpu_seconds: float = 0.0


@dataclass(frozen=True)
class Caught:
    """The share of a set that a guard rejects, and of its errors that the guard and confidence alone catch."""

    rejected: float
    errors_caught: float | None
    errors_caught_by_confidence: float | None


@dataclass(frozen=True, kw_only=True)
class Run:
    """What it takes to repeat a run, and what it cost."""

    experiment: str
    scale: str
    seed: int
    plan: dict[str, Any]
    rows: dict[str, int]
    teacher_accuracy: float | None = None
    teacher_test_rows: int | None = None
    guarding_with_embeddings: dict[str, Caught] = field(default_factory=dict)
    stages: dict[str, Stage]
    versions: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class Delays:
    """The rows of a shifted set that a monitor needed, over the trials that were neither `early` nor `missed`."""

    trials: int
    early: int
    missed: int
    median_rows: int | None
    most_rows: int | None
    signal: str | None


@dataclass(frozen=True)
class Checked:
    """How one of the study's claims fared. `evidence` puts the `measure` and its `figures` into words."""

    claim: str
    outcome: str
    evidence: str
    measure: str = ""
    figures: dict[str, float | None] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Findings:
    format: Literal[1] = 1
    run: Run
    watch: dict[str, Delays]
    guarding: dict[str, Caught] = field(default_factory=dict)
    claims: tuple[Checked, ...]


@dataclass(frozen=True)
class Figures:
    """A row of the study's table. The last two figures are a sweep's accuracy at the shifted set's confidence."""

    confidence: float
    accuracy: float
    shifted_confidence: float
    shifted_accuracy: float
    noise_accuracy: float | None
    grey_accuracy: float | None = None
    verdict: str | None = None


@dataclass(frozen=True, kw_only=True)
class Seed(Findings):
    """A run's findings with its figures on each shifted set, which outlast its predictions."""

    seed: int
    figures: dict[str, Figures]


@dataclass(frozen=True, kw_only=True)
class Seeds:
    format: Literal[1] = 1
    experiment: str
    seeds: tuple[Seed, ...]
