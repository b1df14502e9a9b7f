import numpy as np
import pytest

from leery import Predictions


class Traffic:
    """A calibrated synthetic classifier. Each call draws fresh rows."""

    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)

    def logits(self, rows, *, classes=10, lead=3.0, mix=None):
        labels = self.rng.choice(classes, size=rows, p=mix)
        logits = self.rng.normal(size=(rows, classes))
        logits[np.arange(rows), labels] += lead
        return logits * 3, labels

    def __call__(self, rows, *, labelled=False, scale=1.0, **options):
        logits, labels = self.logits(rows, **options)
        return Predictions.from_logits(logits * scale, labels if labelled else None)

    def interrupted(self, *, before=500, during=700, after=800, lead=0.0, **options):
        return Predictions.concat([self(before), self(during, lead=lead, **options), self(after)])


@pytest.fixture
def traffic():
    return Traffic()
