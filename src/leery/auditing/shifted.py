"""Auditing one real shifted set."""

import numpy as np

from leery.auditing import sentences, views
from leery.auditing.reference import Reference
from leery.auditing.results import ShiftedResult
from leery.auditing.separating import left_out, ranked_scores, separations
from leery.auditing.shares import Measured
from leery.auditing.steering import Steering, recalibration
from leery.auditing.tally import Tally
from leery.auditing.verdicts import damage
from leery.estimation import Estimator
from leery.predictions import Predictions
from leery.stats.arrays import Range
from leery.stats.intervals import Z90

_WEAKEST = 12


def audit_shifted(
    reference: Reference, rows: Predictions, steering: Steering | None, estimator: Estimator | None, seed: int
) -> ShiftedResult:
    rng = np.random.default_rng(seed)
    tally = Tally.of(rows, reference.rows)
    harm = damage(reference.tally, tally, reference.rows.classes)
    shown = reference.tally.confidence - tally.confidence
    foreign = int(tally.labels[len(rows.classes) :].sum())
    scores = separations(reference.scores, ranked_scores(rows))
    return ShiftedResult(
        **reference.figures(rows, tally),
        verdict=harm.verdict() if harm else "unknown",
        reason=sentences.shifted_reason(reference.tally, tally, harm, foreign),
        loss=sentences.loss(harm) if harm else None,
        rows_needed=harm.rows_needed(allowing=Z90) if harm else None,
        recall_losses=harm.recall_losses() if harm else (),
        lost=harm.lost.value if harm else None,
        lost_range=_range(harm.lost) if harm else None,
        shown=shown.value,
        shown_range=_range(shown),
        foreign=foreign,
        weakest=_weakest(reference, tally),
        auroc=scores["confidence"].auroc,
        auroc_range=scores["confidence"].auroc_range,
        noticed=sentences.noticed(scores["confidence"].auroc),
        scores=scores,
        scores_left_out=left_out(scores),
        best_score=max(scores, key=lambda name: round(scores[name].auroc, 9)),
        recalibration=recalibration(rows, reference.fit.temperature if reference.fit else None, steering, rng),
        confident_errors=reference.confident_errors(rows),
        estimate=estimator.estimate(rows) if estimator else None,
        density=views.density(reference.rows, rows),
        stream=views.stream(_as_drawn(reference.rows, reference.tally), _as_drawn(rows, tally), rng),
    )


def _as_drawn(rows: Predictions, tally: Tally) -> Predictions:
    """Without labels that are no random sample, since their plain mean is not the set's accuracy."""
    return rows if tally.weighting.basis in ("all", "random") else rows.without_labels()


def _range(fall: Measured) -> Range:
    return max(-1.0, fall.moved(-Z90)), min(1.0, fall.moved(Z90))


def _weakest(reference: Reference, tally: Tally) -> tuple[str, ...]:
    """The classes that surely lost most recall, so that a class of one row does not head the list."""
    fall = {}
    for i, name in enumerate(reference.rows.classes):
        if reference.tally.seen[i] and tally.seen[i]:
            one = np.array([i])
            fall[name] = (reference.tally.balanced_accuracy(one) - tally.balanced_accuracy(one)).moved(-Z90)
    return tuple(sorted(fall, key=lambda name: (-fall[name], name))[:_WEAKEST])
