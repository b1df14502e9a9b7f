"""Auditing one real shifted set."""

import numpy as np

from leery.auditing import sentences, views
from leery.auditing.home import Home
from leery.auditing.results import ShiftedResult
from leery.auditing.separating import left_out, ranked_scores, separations
from leery.auditing.steering import Steering, recalibration
from leery.auditing.tally import Measured, Tally
from leery.auditing.verdicts import damage
from leery.estimation import Estimator
from leery.predictions import Predictions
from leery.stats.arrays import Range
from leery.stats.intervals import Z90

_WEAKEST = 12


def audit_shifted(
    home: Home, rows: Predictions, steering: Steering | None, estimator: Estimator | None, seed: int
) -> ShiftedResult:
    rng = np.random.default_rng(seed)
    tally = Tally.of(rows)
    harm = damage(home.tally, tally, len(home.rows.classes))
    shown = home.tally.confidence - tally.confidence
    foreign = int(tally.rows[len(rows.classes) :].sum())
    scores = separations(home.scores, ranked_scores(rows))
    return ShiftedResult(
        **home.figures(rows, tally),
        verdict=harm.verdict() if harm else "unknown",
        reason=sentences.shifted_reason(home.tally, tally, harm, foreign),
        lost=harm.lost.value if harm else None,
        lost_range=_range(harm.lost) if harm else None,
        shown=shown.value,
        shown_range=_range(shown),
        foreign=foreign,
        weakest=_weakest(home, tally),
        auroc=scores["confidence"].auroc,
        auroc_range=scores["confidence"].auroc_range,
        noticed=sentences.noticed(scores["confidence"].auroc),
        scores=scores,
        scores_left_out=left_out(scores),
        best_score=max(scores, key=lambda name: round(scores[name].auroc, 9)),
        recalibration=recalibration(rows, home.fit.temperature if home.fit else None, steering, rng),
        confident_errors=home.confident_errors(rows),
        estimate=estimator.estimate(rows) if estimator else None,
        density=views.density(home.rows, rows),
        stream=views.stream(home.rows, rows, rng),
    )


def _range(fall: Measured) -> Range:
    return max(-1.0, fall.moved(-Z90)), min(1.0, fall.moved(Z90))


def _weakest(home: Home, tally: Tally) -> tuple[str, ...]:
    """The classes that surely lost most recall, so that a class of one row does not head the list."""
    fall = {}
    for i, name in enumerate(home.rows.classes):
        if home.tally.rows[i] and tally.rows[i]:
            one = np.array([i])
            fall[name] = (home.tally.balanced_accuracy(one) - tally.balanced_accuracy(one)).moved(-Z90)
    return tuple(sorted(fall, key=lambda name: (-fall[name], name))[:_WEAKEST])
