"""A scikit-learn classifier or pipeline, or one with the same methods, as in LightGBM, XGBoost and CatBoost."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np

from leery.errors import InputError, listing, warn
from leery.labels import Labels
from leery.labels.classes import name_of
from leery.models.answers import Answer, as_scores, count
from leery.models.base import Forward, Model, Setup
from leery.models.fitted import frame_layout
from leery.predictions.deciding import two_columns
from leery.stats.arrays import Ints


class ScikitModel(Model):
    batch_size = 1024

    def __init__(self, estimator: Any) -> None:
        name = type(estimator).__name__
        if not hasattr(estimator, "classes_"):
            raise InputError(f"the {name} has no classes_; give a classifier that has been fitted")
        if np.ndim(estimator.classes_[0]) > 0:
            raise InputError(f"the {name} predicts several labels for each row; give a single-label classifier")
        self._estimator, self._layout = estimator, frame_layout(estimator)
        self.classes, self.columns = list(estimator.classes_), self._layout.columns
        last = _innermost(estimator)

        if hasattr(estimator, "predict_proba"):
            self._method, self.outputs = estimator.predict_proba, "probs"
        elif hasattr(estimator, "decision_function") and getattr(last, "decision_function_shape", "") != "ovo":
            self._method, self.outputs = estimator.decision_function, "logits"
            warn(
                f"the {name} gives no probabilities, so its decision_function is read as logits; "
                "wrap it in CalibratedClassifierCV for a confidence that means something"
            )
        else:
            raise InputError(f"the {name} gives no score for each class; wrap it in CalibratedClassifierCV")
        self._adopt_threshold(last)

    @contextmanager
    def running(self, setup: Setup) -> Iterator[Forward]:
        setup.refuse_embeddings(f"a {type(self._estimator).__name__}")
        yield self._answer

    def _answer(self, batch: Any) -> Answer:
        """The answer to the first form of the batch that the estimator accepts."""
        refusals = []
        for form in self._layout.forms_of(batch):
            try:
                scores = self._method(form)
            except Exception as error:  # each library has its own
                refusals.append(error)
                continue
            if np.ndim(scores) == 1 and self.outputs == "logits":  # for the second class, whichever is the positive one
                scores = two_columns(scores, "logits")
            return Answer(as_scores(scores, count(batch)), self._decisions(form))
        reason = str(refusals[0]).strip().partition("\n")[0] or type(refusals[0]).__name__
        raise InputError(
            f"the model refuses its inputs ({reason}); check which columns it is given "
            "(--input, --column label=NAME) and which sweeps (--perturb)"
        ) from refusals[0]

    def _decisions(self, batch: Any) -> Ints | None:
        """What `predict` says, which need not be the class with the top score."""
        if not hasattr(self._estimator, "predict"):
            return None
        classes = tuple(map(name_of, self._estimator.classes_))
        predicted = Labels.of(self._estimator.predict(batch), what="the model's predictions")
        decisions = predicted.spelt_as(classes, positions=False).index_in(classes)
        if (decisions < 0).any():
            raise InputError(
                f"the model predicts {listing(predicted[decisions < 0].used())}, which is not among its classes "
                f"({listing(classes)}); to audit its top scores instead, give a function that returns them"
            )
        return decisions

    def _adopt_threshold(self, estimator: Any) -> None:
        """That of a CatBoostClassifier, a FixedThresholdClassifier or a TunedThresholdClassifierCV."""
        if hasattr(estimator, "get_probability_threshold") and estimator.get_probability_threshold() != 0.5:
            self.threshold, self.positive = estimator.get_probability_threshold(), estimator.classes_[1]
        threshold = getattr(estimator, "best_threshold_", getattr(estimator, "threshold", None))
        if not isinstance(threshold, Real) or not hasattr(estimator, "response_method"):
            return
        if self.outputs == "probs" and estimator.response_method == "decision_function":
            return  # it is on another scale, so only the decisions can be kept
        tuned_for = getattr(estimator, "_curve_scorer", None)  # a tuned threshold has no public word for its class
        positive = estimator.pos_label if tuned_for is None else tuned_for._get_pos_label()
        self.positive = estimator.classes_[1] if positive is None else positive
        self.threshold = float(threshold) if self.outputs == "probs" else 1 / (1 + math.exp(-threshold))


def _innermost(estimator: Any) -> Any:
    """What makes the decisions, inside any pipelines and searches."""
    if hasattr(estimator, "steps"):
        return _innermost(estimator.steps[-1][1])
    return _innermost(estimator.best_estimator_) if hasattr(estimator, "best_estimator_") else estimator
