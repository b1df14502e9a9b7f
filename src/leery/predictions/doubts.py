"""Warnings about predictions that are well formed, but more likely a slip than what was meant."""

import warnings
from typing import TYPE_CHECKING

import numpy as np

from leery.errors import LeeryWarning, listing
from leery.predictions.classes import obvious_positive

if TYPE_CHECKING:
    from leery.predictions.rows import Predictions

_ENOUGH_TO_JUDGE = 30
_CLEAR_OF_CHANCE = 0.05
_COMMON_LABEL = 0.05


def warn_if_threshold_misplaced(rows: "Predictions") -> None:
    """A low threshold is for the rare class, so one that fell to the common class by default is suspect."""
    if rows.threshold is None or rows.threshold >= 0.5 or obvious_positive(rows.classes):
        return
    first, second = (int(np.count_nonzero(rows.label_index == index)) for index in (0, 1))
    if second > max(2 * first, _ENOUGH_TO_JUDGE):
        _warn(f"the threshold is on {rows.positive!r}, which most labels are; say which class it is for, as positive")


def warn_if_one_row(rows: "Predictions") -> None:
    """A flat pair of scores has been read as two rows of a binary model."""
    assert rows.scores is not None
    if rows.kind == "logits" or abs(rows.scores[:, 1].sum() - 1) < 1e-4:
        _warn("two scores in a flat array are read as two rows; write [[a, b]] for one row, or [[a], [b]] for two")


def warn_about_labels(reference: "Predictions") -> None:
    """A model that is at chance at home has no accuracy to lose. The usual cause lies in how it was read or called."""
    labelled = reference.label_index >= 0
    total, width = np.count_nonzero(labelled), len(reference.classes)
    if total < _ENOUGH_TO_JUDGE:
        return
    rows = np.bincount(reference.label_index[labelled], minlength=width)
    hits = np.bincount(reference.label_index[reference.correct], minlength=width)
    balanced, chance = np.mean(hits[rows > 0] / rows[rows > 0]), 1 / width
    unheard = (rows >= max(_COMMON_LABEL * total, 10)) & (np.bincount(reference.predicted_index, minlength=width) == 0)

    if np.count_nonzero(rows) == 1:
        if total < len(reference):
            _warn("the reference's labels are all one class or else missing; if -1 is a class, name the classes")
    elif balanced < chance + _CLEAR_OF_CHANCE:
        _warn(
            f"the model's balanced accuracy on the reference is {balanced:.1%}, and guessing gives {chance:.1%}; "
            "check that the scores and the labels mean the same classes, and that the model got inputs as in training"
        )
    elif unheard.any():
        names = listing(reference.classes[index] for index in np.flatnonzero(unheard))
        _warn(f"the reference often has the label {names}, which is never predicted; if it is misspelt, map it")


def _warn(message: str) -> None:
    warnings.warn(message, LeeryWarning, stacklevel=2)
