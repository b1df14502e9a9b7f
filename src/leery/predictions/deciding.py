"""From a row's scores to its predicted class and its confidence."""

import numpy as np

from leery.predictions.classes import name_order
from leery.predictions.spec import Spec
from leery.stats.arrays import Floats, Ints
from leery.stats.softmax import odds_against, top_class


def decide(spec: Spec, scores: Floats) -> Ints:
    """The top class, or for a binary model with a threshold, the side of it that each row is on."""
    if spec.threshold is None or spec.positive is None:
        return top_class(scores, name_order(spec.classes))
    positive = spec.classes.index(spec.positive)
    if spec.kind == "logits":
        with np.errstate(invalid="ignore"):
            lead = np.subtract(scores[:, positive], scores[:, 1 - positive], dtype=np.float64)
        reached = lead >= np.log(spec.threshold / (1 - spec.threshold))
    else:
        reached = scores[:, positive] >= spec.threshold
    return np.where(reached, positive, 1 - positive).astype(np.int32)


def confidence_in(spec: Spec, scores: Floats, predicted: Ints) -> tuple[Floats, Floats | None]:
    """The probability of each row's predicted class and, for logits, the odds against it."""
    if spec.kind != "logits":
        confidence = scores[np.arange(len(scores)), predicted].astype(np.float64)
        return np.minimum(np.maximum(confidence, 0.0), 1.0), None
    odds = odds_against(scores, predicted)
    confidence = odds + 1
    return np.reciprocal(confidence, confidence), odds


def two_columns(positive: Floats, kind: str) -> Floats:
    """A binary model's one score, as a column for the other class and then its own."""
    return np.column_stack([np.zeros_like(positive) if kind == "logits" else 1 - positive, positive])
