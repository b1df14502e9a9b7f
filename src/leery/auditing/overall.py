"""The whole audit: which of its parts decides the verdict, and whether it passes a gate."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple

from leery.auditing.gallery import Gallery
from leery.auditing.guard_results import GuardResult
from leery.auditing.results import Match, ReferenceResult, ShiftedResult, SweepResult
from leery.auditing.verdicts import ROUNDING, Damage, Verdict, severity
from leery.auditing.views import Views
from leery.errors import InputError
from leery.estimation import HarmRule
from leery.estimation.states import MARGIN
from leery.storage import codec
from leery.words import Drawn, Worded


class Part(NamedTuple):
    """A shifted set, or a sweep. A sweep's `damage` is that of its worst level."""

    name: str
    kind: Literal["shifted", "sweep"]
    result: ShiftedResult | SweepResult
    damage: Damage

    @property
    def covered(self) -> bool:
        """Whether labels speak for all of it."""
        result = self.result
        verdicts = result.verdicts if isinstance(result, SweepResult) else ()
        unspoken = result.labelling.uncovered if result.labelling else 0
        return unspoken <= MARGIN and "unknown" not in (result.verdict, *verdicts)


def parts_of(shifted: dict[str, ShiftedResult], sweeps: dict[str, SweepResult]) -> list[Part]:
    real = [Part(name, "shifted", result, result) for name, result in shifted.items()]
    return real + [Part(name, "sweep", result, result.worst) for name, result in sweeps.items() if result.worst]


def deciding(parts: list[Part]) -> Part | None:
    """The worst that has a verdict. Of two with the same, a real set goes before a sweep."""
    judged = [part for part in parts if part.damage.verdict != "unknown"]
    return max(judged, key=lambda part: (*part.damage.rank[:2], part.kind == "shifted", part.damage.rank), default=None)


@dataclass(frozen=True)
class Failure(Worded):
    """Why a gate is not passed: a `part` is too bad by its `verdict` or its `loss`, or the gate cannot tell.

    It cannot when that may be `noise`, or for want of `labels`. Without a part, there is nothing to judge.
    """

    cause: Literal["verdict", "loss", "noise", "labels"]
    part: Part | None
    max_loss: float | None = None
    reason: str = field(init=False)

    @property
    def sure(self) -> bool:
        return self.cause in ("verdict", "loss")


@dataclass(frozen=True, kw_only=True)
class AuditRecord(Worded):
    """The whole audit. Its verdict is that of its worst part, which `decided_by` names.

    A part whose loss may be noise decides only if no other part surely loses, and `proven` is then false.
    `doubt` is the warning, if any, that the reference's labels may not mean the model's classes.
    """

    format: Literal[1] = 1
    verdict: Verdict
    proven: bool = True
    decided_by: str | None
    decided_by_kind: Literal["shifted", "sweep"] | None
    headline: str = field(init=False)
    findings: tuple[str, ...] = field(init=False)
    advice: str = field(init=False)
    rule: HarmRule = field(default_factory=HarmRule)
    doubt: str | None = None
    reference: ReferenceResult
    shifted: dict[str, ShiftedResult]
    sweeps: dict[str, SweepResult]
    matched: tuple[Match, ...]
    guard: GuardResult | None = None

    @property
    def parts(self) -> list[Part]:
        return parts_of(self.shifted, self.sweeps)


@dataclass(frozen=True, kw_only=True, repr=False)
class Audit(AuditRecord, Drawn):
    """The fields of the audit's JSON, and what only its page shows: each real set's `views`, and a `gallery`."""

    views: dict[str, Views]
    gallery: Gallery | None = None

    def fails(self, gate: Verdict | None = None, *, max_loss: float | None = None) -> bool:
        """Is some verdict `gate` or worse, or does a real shifted set lose more than `max_loss`?

        A gate that cannot tell fails too: where a loss may be noise, or a part lacks the labels for a verdict.
        """
        if gate is None and max_loss is None:
            raise InputError("there is no gate to fail; give a verdict, max_loss or both")
        return bool(self.objections(gate, max_loss=max_loss))

    def failures(self, gate: Verdict | None = None, *, max_loss: float | None = None) -> list[str]:
        """Each reason why the audit `fails`, in words."""
        return list(dict.fromkeys(each.reason for each in self.objections(gate, max_loss=max_loss)))

    def objections(self, gate: Verdict | None = None, *, max_loss: float | None = None) -> list[Failure]:
        """The same as data, with those that are `sure` first."""
        found = [*(self._too_bad(gate) if gate else []), *([] if max_loss is None else self._too_costly(max_loss))]
        return sorted(found, key=lambda each: not each.sure)

    def _too_bad(self, gate: Verdict) -> Iterator[Failure]:
        if gate != "unknown" and severity(gate) < 0:
            raise InputError(f"{gate!r} is no verdict; choose harmless, tracks, understates or blind")
        if not self.parts:
            yield Failure("labels", None)
        for part in self.parts:
            harm = part.damage
            # At the far ends of its ranges, the worst of a sweep's many levels would nearly always look worse.
            doubts = harm.could_be if harm.rows_needed or part.kind == "shifted" else ()
            if harm.rows_needed is None and 0 <= severity(gate) <= severity(harm.verdict):
                yield Failure("verdict", part)
            elif not part.covered:
                yield Failure("labels", part)
            elif 0 <= severity(gate) <= max(map(severity, (harm.verdict, *doubts))):
                yield Failure("noise", part)

    def _too_costly(self, max_loss: float) -> Iterator[Failure]:
        check_max_loss(max_loss)
        if not self.shifted:
            yield Failure("labels", None, max_loss)
        for part in parts_of(self.shifted, {}):
            lost, lost_range = part.damage.lost, part.damage.lost_range
            if lost is not None and lost_range and lost > max_loss + ROUNDING:
                yield Failure("loss" if lost_range[0] > min(max_loss, MARGIN) else "noise", part, max_loss)
            elif not part.covered:
                yield Failure("labels", part, max_loss)

    def to_dict(self) -> dict[str, Any]:
        """The audit as plain JSON values, as schemas/audit.json describes them."""
        record: dict[str, Any] = codec.to_plain({each.name: getattr(self, each.name) for each in fields(AuditRecord)})
        return record

    def __repr__(self) -> str:
        return f"<Audit: {self.verdict}. {self.headline}>"


def check_max_loss(max_loss: float) -> None:
    if not 0 <= max_loss < 1:
        raise InputError(f"the greatest loss allowed is {max_loss:g}; give a share below 1, such as 0.05 for 5 points")
