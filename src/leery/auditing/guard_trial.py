"""Does a guard catch the errors that confidence hides?

The guard is fitted on a sample of the reference and tried on samples of the rest, so its cost does not grow with them.
"""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from leery.auditing.guard_results import BlindSpot, GuardedSet, GuardResult
from leery.auditing.reference import Reference
from leery.auditing.results import ShiftedResult, SweepResult
from leery.auditing.screening import Sample, Scored, risk_coverage
from leery.auditing.tally import Tally
from leery.auditing.verdicts import HIDING, damage
from leery.errors import InputError, LeeryWarning
from leery.guarding import Guard
from leery.guarding.thresholds import threshold_for_share
from leery.predictions import Predictions, Sweep
from leery.stats.intervals import Z90

REJECT = 0.05
CLOSED, NARROWED = 0.9, 0.5
"""The shares of a blind spot's errors that a guard must catch to close it, and to narrow it."""

_FITTED_ROWS = 10_000  # which set the threshold to within about 0.4 points of the share rejected
_TRIED_ROWS = 4_000  # of each set, and of each sweep's levels together
_SOURCES = ("embeddings", "features")
_VERBS: dict[BlindSpot, str] = {"closed": "closes", "narrowed": "only narrows", "open": "does not close"}


def try_guard(
    reference: Reference,
    shifted: Mapping[str, tuple[Predictions, ShiftedResult]],
    sweeps: Mapping[str, tuple[Sweep, SweepResult]],
    seed: int,
) -> GuardResult | None:
    """None if no guard can be fitted, as on a reference of a few rows."""
    real = {name: ([rows], result) for name, (rows, result) in shifted.items()}
    swept = {name: (_telling_levels(sweep, result), result) for name, (sweep, result) in sweeps.items()}
    targets = [rows for sets, _ in (*real.values(), *swept.values()) for rows in sets]
    given = [source for source in _SOURCES if getattr(reference.rows, source) is not None]
    lacking = [source for source in given if any(getattr(rows, source) is None for rows in targets)]
    try:
        trial = _Trial(reference, reference.rows.with_columns(**dict.fromkeys(lacking)), seed)
    except InputError:
        return None
    trial.notes += [
        f"The guard does without the reference's {source}, since some sets have none." for source in lacking
    ]
    return trial.result(trial.on_each(real), trial.on_each(swept))


def _telling_levels(sweep: Sweep, result: SweepResult) -> list[Predictions]:
    hiding = [rows for rows, verdict in zip(sweep.predictions, result.verdicts, strict=True) if verdict in HIDING]
    return hiding or [rows for rows, level in zip(sweep.predictions, sweep.levels, strict=True) if level > 0]


class _Trial:
    """A guard and a cut on confidence that each reject the same share of the reference."""

    def __init__(self, reference: Reference, rows: Predictions, seed: int) -> None:
        self._reference, self._seed = reference, seed
        sample = Sample.of(rows, _FITTED_ROWS, np.random.default_rng(seed))
        with warnings.catch_warnings(action="ignore", category=LeeryWarning):  # the result has the share rejected
            self._guard = Guard(rows[sample.chosen], reject=REJECT, seed=seed)
        assert self._guard.held_out is not None
        self._in_domain = Scored.of(rows[sample.chosen], sample, self._guard.held_out.score)
        self._least_confidence = threshold_for_share(self._in_domain.confidence, REJECT)
        self._tried: list[Scored] = []
        self.notes: list[str] = []

    def on_each(
        self, parts: Mapping[str, tuple[list[Predictions], ShiftedResult | SweepResult]]
    ) -> dict[str, GuardedSet]:
        found = {}
        for name, (sets, result) in parts.items():
            try:
                found[name] = self._on(sets, result)
            except InputError as error:
                self.notes.append(f"The guard could not be tried on {name}: {error}.")
        return found

    def result(self, shifted: dict[str, GuardedSet], sweeps: dict[str, GuardedSet]) -> GuardResult:
        labelled = [scored for scored in self._tried if scored.label_weights.any()]
        known = self._in_domain.label_weights.any()
        halves = [0.5, *(0.5 / len(labelled) for _ in labelled)]
        return GuardResult(
            reject=REJECT,
            signals=self._guard.signals,
            reference=self._counted(self._in_domain),
            shifted=shifted,
            sweeps=sweeps,
            in_domain=risk_coverage([self._in_domain], [1.0]) if known else None,
            mixed=risk_coverage([self._in_domain, *labelled], halves) if known and labelled else None,
            notes=tuple(self.notes),
        )

    def _on(self, sets: Sequence[Predictions], result: ShiftedResult | SweepResult) -> GuardedSet:
        rng = np.random.default_rng(self._seed)
        samples = [Sample.of(rows, -(-_TRIED_ROWS // len(sets)), rng) for rows in sets]
        drawn = [rows[sample.chosen] for rows, sample in zip(sets, samples, strict=True)]
        each = [
            Scored.of(rows, sample, self._guard.check(rows).score) for rows, sample in zip(drawn, samples, strict=True)
        ]
        scored = Scored.joined(each)
        self._tried.append(scored)
        counted = self._counted(scored)
        if result.verdict not in HIDING or result.rows_needed is not None:
            return counted
        accepted = [rows[one.guard >= self._guard.threshold] for rows, one in zip(drawn, each, strict=True)]
        blind_spot, finding = self._judged(counted, scored, accepted, result)
        return replace(counted, blind_spot=blind_spot, finding=finding)

    def _counted(self, scored: Scored) -> GuardedSet:
        return GuardedSet(
            rows=len(scored.wrong),
            errors=int(scored.wrong.sum()),
            guard=scored.screening(scored.guard < self._guard.threshold),
            confidence=scored.screening(scored.confidence < self._least_confidence),
            blind_spot=None,
            finding=None,
        )

    def _judged(
        self, counted: GuardedSet, scored: Scored, accepted: list[Predictions], result: ShiftedResult | SweepResult
    ) -> tuple[BlindSpot | None, str]:
        """What the guard does to a blind spot, as a word and as a sentence."""
        caught = counted.guard.errors_caught
        if caught is None:
            return None, "Whether the guard closes this blind spot is not known: the labels miss too many of its rows."
        figures = (
            f"it catches {caught:.1%} of the errors by rejecting {counted.guard.rejected:.1%} of the rows, "
            f"where confidence alone catches {counted.confidence.errors_caught:.1%}"
        )
        if caught < CLOSED and all(map(self._is_harmless, accepted)):
            return (
                "closed",
                f"The guard closes this blind spot: {figures}. Accuracy holds on the rows that it accepts.",
            )

        # A rare class's errors are few among all errors, and may be the very ones that get through.
        for loss in result.recall_losses[:1]:
            missed = scored.wrong & (scored.label == self._reference.rows.classes.index(loss.name))
            in_class = scored.caught(scored.guard < self._guard.threshold, missed)
            if in_class and in_class.range[1] < caught and _grade(in_class.range[1]) != _grade(caught):
                caught = in_class.mean.value
                figures += f". It catches only {caught:.1%} of those in the class {loss.name}"
        return _grade(caught), f"The guard {_VERBS[_grade(caught)]} this blind spot: {figures}."

    def _is_harmless(self, rows: Predictions) -> bool:
        """Do these rows surely pass the audit's own rule, with every class judged?"""
        if not len(rows) or not rows.labelled.all():
            return False
        harm = damage(self._reference.tally, Tally.of(rows), self._reference.rows.classes)
        return harm is not None and not harm.scarce and harm.verdict(allowing=-Z90) == "harmless"


def _grade(caught: float) -> BlindSpot:
    return "closed" if caught >= CLOSED else "narrowed" if caught >= NARROWED else "open"
