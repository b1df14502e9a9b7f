"""The sidecar's repair, across a restart."""

from pathlib import Path

import numpy as np

import leery
from leery.service.learner import Learner

STORED = Path(__file__).parents[1] / "fixtures" / "repair-1" / "model.repair"


def test_a_repair_of_an_older_format_is_kept_unless_its_aim_has_changed():
    """The stored one has the costs fn=2, fp=1."""
    stored = leery.Repair.load(STORED)
    assert stored.labels
    probs = np.random.default_rng(0).dirichlet([1] * len(stored.like.classes), 1000)
    reference = leery.Predictions.from_probs(probs, probs.argmax(axis=1), classes=stored.like.classes)
    for missed, labels in ((2, stored.labels), (5, 0)):
        learner = Learner(leery.Repair(reference, costs={"fn": missed, "fp": 1}), 1000)
        learner.restore(STORED.read_bytes(), leery.Monitor(reference))
        assert learner.repair.labels == labels
