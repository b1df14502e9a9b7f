"""A scikit-learn classifier or pipeline, or anything with the same methods."""

import math
import warnings
from numbers import Real
from typing import Any

import numpy as np

from leery.errors import InputError, LeeryWarning
from leery.models.base import Model
from leery.predictions.deciding import two_columns


class ScikitModel(Model):
    batch_size = 1024

    def __init__(self, estimator: Any) -> None:
        name = type(estimator).__name__
        if not hasattr(estimator, "classes_"):
            raise InputError(f"the {name} has no classes_; give a classifier that has been fitted")
        if np.ndim(estimator.classes_[0]) > 0:
            raise InputError(f"the {name} predicts several labels for each row; give a single-label classifier")
        self.classes = list(estimator.classes_)
        self.columns = list(getattr(estimator, "feature_names_in_", ()))
        last = _innermost(estimator)

        if hasattr(estimator, "predict_proba"):
            self._method, self.outputs = estimator.predict_proba, "probs"
        elif hasattr(estimator, "decision_function") and getattr(last, "decision_function_shape", "") != "ovo":
            self._method, self.outputs = estimator.decision_function, "logits"
            _warn(
                f"the {name} gives no probabilities, so its decision_function is read as logits; "
                "wrap it in CalibratedClassifierCV for a confidence that means something"
            )
        else:
            raise InputError(f"the {name} gives no score for each class; wrap it in CalibratedClassifierCV")
        super().__init__(self._scores)
        self._adopt_threshold(last)

    def _scores(self, batch: Any) -> Any:
        try:
            scores = self._method(batch)
        except ValueError as error:
            raise InputError(
                f"the model refuses its inputs ({str(error).strip().splitlines()[0]}); check which columns it is given "
                "(--input, --column label=NAME) and which sweeps (--perturb)"
            ) from error
        # A lone decision_function scores the second class, whichever is the positive one.
        return two_columns(scores, "logits") if np.ndim(scores) == 1 and self.outputs == "logits" else scores

    def _adopt_threshold(self, estimator: Any) -> None:
        """That of a FixedThresholdClassifier or a TunedThresholdClassifierCV."""
        threshold = getattr(estimator, "best_threshold_", getattr(estimator, "threshold", None))
        if not isinstance(threshold, Real) or not hasattr(estimator, "response_method"):
            return
        if self.outputs == "probs" and estimator.response_method == "decision_function":
            _warn("the model's threshold is on its decision_function, so it is left out; give one on its probability")
            return
        tuned_for = getattr(estimator, "_curve_scorer", None)  # a tuned threshold has no public word for its class
        positive = estimator.pos_label if tuned_for is None else tuned_for._get_pos_label()
        self.positive = estimator.classes_[1] if positive is None else positive
        self.threshold = float(threshold) if self.outputs == "probs" else 1 / (1 + math.exp(-threshold))


def _innermost(estimator: Any) -> Any:
    """What makes the decisions, inside any pipelines and searches."""
    if hasattr(estimator, "steps"):
        return _innermost(estimator.steps[-1][1])
    return _innermost(estimator.best_estimator_) if hasattr(estimator, "best_estimator_") else estimator


def _warn(message: str) -> None:
    warnings.warn(message, LeeryWarning, stacklevel=3)
