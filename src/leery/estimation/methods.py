"""The published estimators of accuracy, which are shown beside leery's own.

They are average confidence, the difference of confidences (Guillory et al. 2021), ATC (Garg et al. 2022) and COT
(Lu et al. 2023).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from leery.estimation.transport import transport_cost
from leery.predictions import Predictions
from leery.stats.arrays import Floats, Ints, row_blocks
from leery.stats.softmax import as_logits, confidence_at, softmax
from leery.stats.temperature import fit_temperature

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


class Published:
    """Each method's estimate for a target that comes in pieces. COT is among them only where there is a temperature."""

    def __init__(self, unscaled: Baseline, scaled: Baseline | None, seed: int) -> None:
        self.baseline, self._scaled = unscaled, scaled
        self._rng = np.random.default_rng(seed)
        self._rows, self._confidence, self._above = 0, 0.0, 0.0
        self._sample: list[tuple[Floats, Floats]] = []  # random keys, and the logits of the rows with the lowest

    def add(self, rows: Predictions) -> None:
        if not len(rows):
            return
        if self._scaled is not None and rows.spec.complete:
            self.baseline = self._scaled
            self._keep_some(rows)
        confidence, threshold = _confidence(rows, self.baseline.temperature), self.baseline.threshold
        self._rows += len(rows)
        self._confidence += float(confidence.sum())
        self._above += (confidence > threshold).sum() + self.baseline.tied_share * (confidence == threshold).sum()

    def estimates(self, label_shares: Floats) -> dict[str, float]:
        baseline, mean = self.baseline, self._confidence / self._rows
        methods = {
            "average_confidence": mean,
            "difference_of_confidences": min(1.0, max(0.0, baseline.accuracy + mean - baseline.confidence)),
            "atc": min(1.0, float(self._above / self._rows)),
        }
        if baseline.temperature is not None:
            probs = softmax(self._sample[0][1], temperature=baseline.temperature)
            methods["cot"] = 1 - transport_cost(probs, label_shares[: probs.shape[1]])
        return methods

    def _keep_some(self, rows: Predictions) -> None:
        """A uniform sample of all the rows so far, which does not depend on how they were cut into pieces."""
        keys = self._rng.random(len(rows))
        chosen = _lowest(keys)
        keys, logits = map(np.concatenate, zip(*self._sample, (keys[chosen], _logits(rows, chosen)), strict=True))
        chosen = _lowest(keys)
        self._sample = [(keys[chosen], logits[chosen])]


def _lowest(keys: Floats) -> slice | Ints:
    if len(keys) <= _TRANSPORT_ROWS:
        return slice(None)
    return np.sort(np.argpartition(keys, _TRANSPORT_ROWS)[:_TRANSPORT_ROWS])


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
