import numpy as np
import pytest

from leery import Predictions


@pytest.fixture
def model():
    """Rows from a made-up, calibrated model. At a `signal` of 0 it is guessing."""
    rng = np.random.default_rng(0)

    def rows(count, *, classes=10, margin=3.0, signal=1.0, mix=None, favour=0.0, scale=1.0, **options):
        labels = rng.choice(classes, size=count, p=mix)
        logits = rng.normal(size=(count, classes))
        logits[np.arange(count), labels] += margin * signal
        logits[:, 0] += favour
        return Predictions.from_logits(scale * margin * logits, labels, **options)

    return rows
