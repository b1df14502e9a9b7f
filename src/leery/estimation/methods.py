"""The published estimators of accuracy, which are shown beside the headline."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from leery.estimation.transport import transport_cost
from leery.predictions import Predictions
from leery.stats.arrays import Floats, Ints, row_blocks
from leery.stats.softmax import as_logits, confidence_at, softmax
from leery.stats.temperature import fit_temperature

_COMPLETE = ("logits", "probs")
_TEMPERATURE_ROWS = 100_000
_TRANSPORT_ROWS = 20_000


@dataclass(frozen=True)
class Baseline:
    """The reference's confidence at one temperature.

    ATC counts the rows above `threshold`, and `tied_share` of those exactly on it. So it reproduces
    the reference's accuracy even when many rows tie, as a forest's do.
    """

    temperature: float | None
    accuracy: float
    confidence: float
    threshold: float
    tied_share: float

    @classmethod
    def of(cls, reference: Predictions, temperature: float | None) -> Self:
        confidence, right = _confidence(reference, temperature), int(np.count_nonzero(reference.correct))
        accuracy, errors = right / len(reference), len(reference) - right
        if right == 0 or errors == 0:
            return cls(temperature, accuracy, float(confidence.mean()), 1.0 if right == 0 else 0.0, accuracy)
        threshold = float(np.partition(confidence, errors)[errors])
        tied_share = (right - np.count_nonzero(confidence > threshold)) / np.count_nonzero(confidence == threshold)
        return cls(temperature, accuracy, float(confidence.mean()), threshold, float(tied_share))

    def apply(self, target: Predictions, label_shares: Floats, seed: int) -> dict[str, float]:
        """Each method's estimate. COT is among them only where there is a temperature."""
        confidence = _confidence(target, self.temperature)
        mean = float(confidence.mean())
        above = (confidence > self.threshold).mean() + self.tied_share * (confidence == self.threshold).mean()
        methods = {
            "average_confidence": mean,
            "difference_of_confidences": min(1.0, max(0.0, self.accuracy + mean - self.confidence)),  # Guillory, 2021
            "atc": min(1.0, float(above)),  # Garg et al. 2022
        }
        if self.temperature is not None:
            probs = softmax(_logits(target, _sample(target, _TRANSPORT_ROWS, seed)), temperature=self.temperature)
            methods["cot"] = 1 - transport_cost(probs, label_shares[: probs.shape[1]])  # Lu et al. 2023
        return methods


def can_scale(rows: Predictions) -> bool:
    """A temperature needs every class's score."""
    return rows.kind in _COMPLETE


def temperature_of(reference: Predictions, seed: int) -> float:
    """The fitted temperature, or 1 if none is best, as when the reference has no errors."""
    rows = _sample(reference, _TEMPERATURE_ROWS, seed)
    fit = fit_temperature(_logits(reference, rows), reference.label_index[rows])
    return 1.0 if fit.at_bound else fit.temperature


def _confidence(rows: Predictions, temperature: float | None) -> Floats:
    if temperature is None or rows.scores is None:
        return rows.confidence
    blocks = row_blocks(rows.scores)
    return np.concatenate([confidence_at(_logits(rows, b), rows.predicted_index[b], temperature) for b in blocks])


def _logits(rows: Predictions, chosen: slice | Ints) -> Floats:
    """Part of `rows.scalable`, without making the whole."""
    assert rows.scores is not None
    return rows.scores[chosen] if rows.kind == "logits" else as_logits(rows.scores[chosen])


def _sample(rows: Predictions, most: int, seed: int) -> slice | Ints:
    return slice(None) if len(rows) <= most else np.random.default_rng(seed).choice(len(rows), most, replace=False)
