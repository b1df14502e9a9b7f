"""Which score tells a shifted set from the reference best."""

import numpy as np

from leery.auditing.results import Separation
from leery.predictions import Predictions
from leery.stats.arrays import Floats
from leery.stats.intervals import wilson
from leery.stats.scores import SCORES, compute_scores
from leery.stats.separation import auroc, auroc_range, let_through

_LEAST_FIRST = ("top", "top_k", "probs", "logits")


def ranked_scores(rows: Predictions) -> dict[str, Floats]:
    """Every score that these outputs allow, each sorted."""
    scores = {"confidence": rows.log_odds}
    if rows.scores is not None:
        given = _LEAST_FIRST.index(rows.kind)
        names = [name for name, score in SCORES.items() if _LEAST_FIRST.index(score.needs) <= given]
        scores |= compute_scores(rows.scores, names, logits=rows.kind == "logits")
    return {name: np.sort(values) for name, values in scores.items()}


def separations(reference: dict[str, Floats], shifted: dict[str, Floats]) -> dict[str, Separation]:
    """For each score that both sets have."""
    return {name: _separation(reference[name], shifted[name]) for name in reference if name in shifted}


def _separation(reference: Floats, shifted: Floats) -> Separation:
    passed = let_through(reference, shifted)
    return Separation(
        auroc=auroc(reference, shifted),
        auroc_range=auroc_range(reference, shifted),
        let_through=passed,
        let_through_range=wilson(passed, len(shifted)),
    )
