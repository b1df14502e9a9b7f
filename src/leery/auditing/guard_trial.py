"""Does a guard catch the errors that confidence hides?

The guard is fitted on a sample of the reference and tried on samples of the rest, so its cost does not grow with them.
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from leery.auditing.guard_results import BlindSpot, GuardedSet, GuardResult
from leery.auditing.overall import Part
from leery.auditing.reference import Reference
from leery.auditing.results import Labelling, SweepResult
from leery.auditing.screening import Scored, risk_coverage, sample
from leery.auditing.verdicts import HIDING, Damage
from leery.errors import InputError, LeeryWarning
from leery.estimation.states import MARGIN
from leery.guarding import Guard
from leery.guarding.thresholds import threshold_for_share
from leery.predictions import Predictions, Sweep
from leery.stats.arrays import Floats

REJECT = 0.05
CLOSED, NARROWED = 0.9, 0.5
"""The shares of a blind spot's errors that a guard must catch to close it, and to narrow it."""

_FITTED_ROWS = 10_000  # which set the threshold to within about 0.4 points of the share rejected
_TRIED_ROWS = 4_000  # of each set, and of each sweep's levels together
_SOURCES = ("embeddings", "features")


def try_guard(reference: Reference, parts: Sequence[tuple[Part, Predictions | Sweep]], seed: int) -> GuardResult | None:
    """None if no guard can be fitted, as on a reference of a few rows."""
    targets = [(part, _telling(part, rows)) for part, rows in parts]
    given = [source for source in _SOURCES if getattr(reference.rows, source) is not None]
    without = [source for source in given if any(getattr(rows, source) is None for _, sets in targets for rows in sets)]
    try:
        trial = _Trial(reference, reference.rows.with_columns(**dict.fromkeys(without)), seed)
    except InputError:
        return None

    found: dict[str, dict[str, GuardedSet]] = {"shifted": {}, "sweep": {}}
    labelled, refused = [], {}
    for part, sets in targets:
        try:
            scored, found[part.kind][part.name] = trial.on(sets, part)
            labelled += [scored] if scored.label_weights.any() else []
        except InputError as error:
            refused[part.name] = str(error)
    known, halves = trial.in_domain.label_weights.any(), [0.5, *(0.5 / len(labelled) for _ in labelled)]
    return GuardResult(
        reject=REJECT,
        signals=trial.guard.signals,
        reference=trial.counted(trial.in_domain),
        shifted=found["shifted"],
        sweeps=found["sweep"],
        in_domain=risk_coverage([trial.in_domain], [1.0]) if known else None,
        mixed=risk_coverage([trial.in_domain, *labelled], halves) if known and labelled else None,
        without=tuple(without),
        refused=refused,
    )


def _telling(part: Part, rows: Predictions | Sweep) -> list[Predictions]:
    """A real set, or the levels of a sweep that hide a loss, or else all its degraded ones."""
    if isinstance(rows, Predictions):
        return [rows]
    assert isinstance(part.result, SweepResult)
    return [rows.at(level) for level in part.result.hiding or [level for level in rows.levels if level > 0] or [0]]


class _Trial:
    """A guard and a cut on confidence that each reject the same share of the reference."""

    def __init__(self, reference: Reference, rows: Predictions, seed: int) -> None:
        self._reference, self._seed = reference, seed
        order = np.lexsort((rows.label_index, rows.predicted_index, rows.log_odds))  # whatever order they came in
        chosen, weights = sample(order, rows.labelled, _FITTED_ROWS, np.random.default_rng(seed))
        with warnings.catch_warnings(action="ignore", category=LeeryWarning):  # the result has the share rejected
            self.guard = Guard(rows[chosen], reject=REJECT, seed=seed)
        assert self.guard.held_out is not None
        by_label = weights * self._label_weights(rows, reference.labelling)[chosen]
        self.in_domain = Scored.of(rows[chosen], self.guard.held_out.score, weights, by_label)
        self._least_confidence = threshold_for_share(self.in_domain.confidence, REJECT)

    def on(self, sets: Sequence[Predictions], part: Part) -> tuple[Scored, GuardedSet]:
        rng, each, accepted = np.random.default_rng(self._seed), [], []
        for rows in sets:
            chosen, weights = sample(np.arange(len(rows)), rows.labelled, -(-_TRIED_ROWS // len(sets)), rng)
            drawn, by_label = rows[chosen], weights * self._label_weights(rows, part.result.labelling)[chosen]
            each.append(Scored.of(drawn, self.guard.check(drawn).score, weights, by_label))
            accepted.append(drawn[each[-1].guard >= self.guard.threshold])
        scored = Scored.joined(each)
        if part.damage.surely_loses and part.damage.verdict in HIDING:
            return scored, self._judged(scored, accepted, part.damage)
        return scored, self.counted(scored)

    def counted(self, scored: Scored) -> GuardedSet:
        return GuardedSet(
            rows=len(scored.wrong),
            errors=int(scored.wrong.sum()),
            guard=scored.screening(scored.guard < self.guard.threshold),
            confidence=scored.screening(scored.confidence < self._least_confidence),
        )

    def _judged(self, scored: Scored, accepted: list[Predictions], damage: Damage) -> GuardedSet:
        """With what the guard does to the blind spot."""
        counted = replace(self.counted(scored), hides=True)
        if (caught := counted.guard.errors_caught) is None:
            return counted
        if caught < CLOSED and all(map(self._is_harmless, accepted)):
            return replace(counted, blind_spot="closed", accuracy_holds=True)

        # A rare class's errors are few among all errors, and may be the very ones that get through.
        for loss in damage.recall_losses[:1]:
            missed = scored.wrong & (scored.label == self._reference.rows.classes.index(loss.name))
            in_class = scored.caught(scored.guard < self.guard.threshold, missed)
            if in_class and in_class.high < caught and _grade(in_class.high) != _grade(caught):
                return replace(counted, blind_spot=_grade(in_class.value), in_class=(loss.name, in_class.value))
        return replace(counted, blind_spot=_grade(caught))

    def _is_harmless(self, rows: Predictions) -> bool:
        """Do these rows surely pass the rule for harm, with every class judged?"""
        if not len(rows) or not rows.labelled.all():
            return False
        harm = self._reference.damage(self._reference.tally_of(rows))
        return harm.verdict == "harmless" and not harm.scarce and max(harm.lost_range or [1]) < MARGIN

    def _label_weights(self, rows: Predictions, how: Labelling | None) -> Floats:
        """None counts if the labels leave out too many rows."""
        estimator = self._reference.estimator
        if how is None or estimator is None:
            return rows.labelled.astype(np.float64)
        return estimator.weights(rows) * (how.uncovered <= MARGIN)


def _grade(caught: float) -> BlindSpot:
    return "closed" if caught >= CLOSED else "narrowed" if caught >= NARROWED else "open"
