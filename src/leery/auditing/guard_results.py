"""What an audit finds when it tries a guard. The fields are those of its JSON."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from leery.stats.arrays import Range
from leery.words import Worded

BlindSpot: TypeAlias = Literal["closed", "narrowed", "open"]


@dataclass(frozen=True, kw_only=True)
class Screening:
    """What one way of rejecting rows does to a set. `errors_caught` is None if no labels show any errors."""

    rejected: float
    errors_caught: float | None
    errors_caught_range: Range | None


@dataclass(frozen=True, kw_only=True)
class GuardedSet(Worded):
    """The guard beside confidence alone, on a sample of `rows` rows that has `errors` known errors.

    `blind_spot` is what the guard does to a set whose confidence `hides` a loss, if the labels can tell. It may be
    closed because `accuracy_holds` on the accepted rows, or go by the share caught of one class's errors: `in_class`.
    """

    rows: int
    errors: int
    guard: Screening
    confidence: Screening
    hides: bool = False
    blind_spot: BlindSpot | None = None
    accuracy_holds: bool = False
    in_class: tuple[str, float] | None = None
    finding: str | None = field(init=False)


@dataclass(frozen=True, kw_only=True)
class RiskCoverage:
    """The share of errors among the accepted rows, when each `coverage` of the rows is accepted, best scores first."""

    coverage: tuple[float, ...]
    guard: tuple[float, ...]
    confidence: tuple[float, ...]


@dataclass(frozen=True, kw_only=True)
class GuardResult(Worded):
    """A guard that is fitted on the reference to `reject` that share of it, and tried on every set and sweep.

    A sweep counts with the levels at which confidence hides a loss, or with all its degraded levels if there are none.
    `mixed` is over rows of which half are the reference's, and half come evenly from the labelled sets and sweeps.
    `notes` says what the guard did `without`, since some sets lack it, and which sets it `refused`, with the error.
    """

    reject: float
    signals: tuple[str, ...]
    reference: GuardedSet
    shifted: dict[str, GuardedSet]
    sweeps: dict[str, GuardedSet]
    in_domain: RiskCoverage | None
    mixed: RiskCoverage | None
    without: tuple[str, ...] = ()
    refused: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = field(init=False)
