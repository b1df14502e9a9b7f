"""Each of a classifier's metrics, by scikit-learn or by its definition."""

from functools import partial

import numpy as np
from sklearn import metrics as theirs


def costs_for(classes):
    return np.arange(1, classes**2 + 1).reshape(classes, classes)[::-1] * (1 - np.eye(classes))


def by_scikit_learn(name, probs, truth, predicted=None):
    classes, predicted = probs.shape[1], probs.argmax(axis=1) if predicted is None else predicted
    scores, confidence = probs[:, 1] if classes == 2 else probs, probs[np.arange(len(probs)), predicted]
    if name == "cost":
        return (theirs.confusion_matrix(truth, predicted) * costs_for(classes)).sum() / len(truth)
    if name == "ece":
        bins = np.ceil(confidence * 15 - 1e-12)
        gaps = confidence - (predicted == truth)
        return sum(abs(gaps[bins == each].sum()) for each in set(bins)) / len(truth)
    of_scores = {
        "roc_auc": partial(theirs.roc_auc_score, multi_class="ovr"),
        "average_precision": theirs.average_precision_score,
        "log_loss": theirs.log_loss,
        "brier": theirs.brier_score_loss,
    }
    if name in of_scores:
        return of_scores[name](truth, scores)
    average = {} if "accuracy" in name else {"average": "binary" if classes == 2 else "macro", "zero_division": 0}
    return getattr(theirs, f"{name}_score")(truth, predicted, **average)
