"""From a row's scores to its predicted class and its confidence."""

import numpy as np

from leery.labels.classes import name_order
from leery.predictions.spec import Spec
from leery.stats.arrays import Bools, Floats, Ints
from leery.stats.softmax import odds_against, top_and_odds, top_class


def decide(spec: Spec, scores: Floats, own: Ints | None) -> tuple[Ints, Floats, Floats | None]:
    """Each row's class, that class's probability and, for logits, the odds against it.

    The class is the model's `own` if it gave one; or else the side of its threshold; or else the top one.
    """
    if own is None and spec.threshold is not None and spec.positive is not None:
        own = _at_threshold(spec.kind, scores, spec.classes.index(spec.positive), spec.threshold)
    if spec.kind != "logits":
        index = top_class(scores, name_order(spec.classes)) if own is None else own
        confidence = scores[np.arange(len(scores)), index].astype(np.float64)
        return index, np.minimum(np.maximum(confidence, 0.0), 1.0), None
    index, odds = top_and_odds(scores, name_order(spec.classes)) if own is None else (own, odds_against(scores, own))
    total = odds + 1
    return index, np.reciprocal(total, total), odds


def _at_threshold(kind: str, scores: Floats, positive: int, threshold: float) -> Ints:
    if kind == "logits":
        with np.errstate(invalid="ignore"):
            lead = np.subtract(scores[:, positive], scores[:, 1 - positive], dtype=np.float64)
        reached = lead >= np.log(threshold / (1 - threshold))
    else:
        reached = scores[:, positive] >= threshold
    return np.where(reached, positive, 1 - positive).astype(np.int32)


def tags_given(spec: Spec, probs: Floats) -> Bools:
    """rows × tags: those that reach their thresholds, at the precision that the probabilities have."""
    return probs >= np.array(spec.thresholds, probs.dtype)


def two_columns(positive: Floats, kind: str) -> Floats:
    """A binary model's one score, as a column for the other class and then its own."""
    return np.column_stack([np.zeros_like(positive) if kind == "logits" else 1 - positive, positive])
