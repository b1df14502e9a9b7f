"""Auditing one real shifted set."""

import numpy as np

from leery.auditing.reference import Reference
from leery.auditing.results import ShiftedResult
from leery.auditing.separating import ranked_scores, separations
from leery.auditing.steering import Steering, recalibration
from leery.auditing.tally import Tally
from leery.labels import FOREIGN
from leery.predictions import Predictions
from leery.stats.intervals import Z90

_WEAKEST = 12


def audit_shifted(reference: Reference, rows: Predictions, steering: Steering | None, seed: int) -> ShiftedResult:
    tally = reference.tally_of(rows)
    scores = separations(reference.scores, ranked_scores(rows))
    temperature = reference.fit.temperature if reference.fit else None
    return ShiftedResult(
        **reference.figures(rows, tally),
        **vars(reference.damage(tally)),
        foreign=int(np.count_nonzero(rows.label_index == FOREIGN)),
        weakest=_weakest(reference.tally, tally, rows),
        auroc=scores["confidence"].auroc,
        auroc_range=scores["confidence"].auroc_range,
        scores=scores,
        best_score=max(scores, key=lambda name: round(scores[name].auroc, 9)),
        recalibration=recalibration(rows, temperature, steering, np.random.default_rng(seed)),
        confident_errors=reference.confident_errors(rows),
        estimate=reference.estimator.estimate(rows) if reference.estimator else None,
    )


def _weakest(before: Tally, after: Tally, rows: Predictions) -> tuple[str, ...]:
    """The classes that surely lost most recall, so that a class of one row does not head the list."""
    fall = before.recall - after.recall - Z90 * np.sqrt(before.recall_variance + after.recall_variance)
    seen = np.flatnonzero(np.minimum(before.recall_rows, after.recall_rows))
    return tuple(rows.classes[at] for at in sorted(seen, key=lambda at: (-fall[at], rows.classes[at]))[:_WEAKEST])
