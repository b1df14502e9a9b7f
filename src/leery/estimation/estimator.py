"""`Estimator`: fitted once on a reference, then asked about any number of targets."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass

import numpy as np

from leery.errors import InputError
from leery.estimation.result import Estimate
from leery.predictions import Predictions, Sweep
from leery.stats.intervals import wilson


@dataclass(frozen=True)
class Estimator:
    """What a labelled reference says about accuracy."""

    accuracy: float
    confidence: float
    threshold: float

    @classmethod
    def fit(cls, reference: Predictions, *, sweeps: Mapping[str, Sweep] | None = None, seed: int = 0) -> "Estimator":
        rows = reference[reference.labelled]
        if not len(rows):
            raise InputError("the reference has no labels")
        accuracy = float(rows.correct.mean())
        return cls(accuracy, float(rows.confidence.mean()), float(np.quantile(rows.confidence, 1 - accuracy)))

    def estimate(self, target: Predictions, *, methods: bool = True) -> Estimate:
        atc = float((target.confidence >= self.threshold).mean())
        low, high = wilson(atc, len(target))
        truth = float(target.correct[target.labelled].mean()) if target.labelled.any() else None
        return Estimate(
            accuracy=atc,
            low=low,
            high=high,
            reason="This is ATC, with sampling error alone.",
            methods={"atc": atc} if methods else {},
            rows=len(target),
            true_accuracy=truth,
        )

    def to_bytes(self) -> bytes:
        return json.dumps(asdict(self)).encode()

    @classmethod
    def from_bytes(cls, state: bytes) -> "Estimator":
        return cls(**json.loads(state))


def estimate(
    reference: Predictions, target: Predictions, *, sweeps: Mapping[str, Sweep] | None = None, seed: int = 0
) -> Estimate:
    """Estimate accuracy on `target` without its labels."""
    return Estimator.fit(reference, sweeps=sweeps, seed=seed).estimate(target.aligned_to(reference))
