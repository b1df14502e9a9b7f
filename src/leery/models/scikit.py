"""A scikit-learn classifier or pipeline, or anything with the same methods."""

import warnings
from typing import Any

import numpy as np

from leery.errors import InputError, LeeryWarning
from leery.models.base import Model


class ScikitModel(Model):
    batch_size = 1024

    def __init__(self, estimator: Any) -> None:
        name = type(estimator).__name__
        if not hasattr(estimator, "classes_"):
            raise InputError(f"the {name} has no classes_; give a classifier that has been fitted")
        if np.ndim(estimator.classes_[0]) > 0:
            raise InputError(f"the {name} predicts several labels for each row; give a single-label classifier")
        self.classes = list(estimator.classes_)
        last = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator

        if hasattr(estimator, "predict_proba"):
            self.forward, self.outputs = estimator.predict_proba, "probs"
            self._adopt_threshold(last)
        elif hasattr(estimator, "decision_function") and getattr(last, "decision_function_shape", "") != "ovo":
            self.forward, self.outputs = estimator.decision_function, "logits"
            warnings.warn(
                f"the {name} gives no probabilities, so its decision_function is read as logits; "
                "wrap it in CalibratedClassifierCV for a confidence that means something",
                LeeryWarning,
                stacklevel=2,
            )
        else:
            raise InputError(f"the {name} gives no score for each class; wrap it in CalibratedClassifierCV")

    def _adopt_threshold(self, estimator: Any) -> None:
        """That of a FixedThresholdClassifier or a TunedThresholdClassifierCV."""
        threshold = getattr(estimator, "best_threshold_", getattr(estimator, "threshold", None))
        if isinstance(threshold, float) and getattr(estimator, "response_method", "") in ("auto", "predict_proba"):
            positive = getattr(estimator, "pos_label", None)
            self.threshold = float(threshold)
            self.positive = estimator.classes_[1] if positive is None else positive
