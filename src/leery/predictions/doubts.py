"""Warnings about predictions that are well formed, but more likely a slip than what was meant."""

import warnings

import numpy as np

from leery.errors import LeeryWarning, listing
from leery.predictions.rows import Predictions
from leery.stats.arrays import Ints

_ENOUGH_TO_JUDGE = 30
_CLEAR_OF_CHANCE = 0.05
_COMMON_LABEL = 0.05
_ROWS_TO_SWAP = 8
_MOSTLY = 2 / 3
_SWAPS_SHOWN = 4


def warn_about_labels(reference: Predictions) -> str | None:
    """Warn if the labels and the predictions seem not to mean the same classes, and return what was said."""
    doubt = _doubt_about_labels(reference) if reference.task.kind == "classification" else None
    if doubt:
        warnings.warn(doubt, LeeryWarning, stacklevel=3)
    return doubt


def _doubt_about_labels(reference: Predictions) -> str | None:
    labelled = reference.label_index >= 0
    total, width = np.count_nonzero(labelled), len(reference.classes)
    if total < _ENOUGH_TO_JUDGE:
        return None
    rows = np.bincount(reference.label_index[labelled], minlength=width)
    if np.count_nonzero(rows) == 1:
        doubt = "the reference's labels are all one class or else missing; if -1 is a class, name the classes"
        return doubt if total < len(reference) else None

    if swaps := _swaps(reference, rows):
        pairs = ", ".join(f"{reference.classes[a]!r} as {reference.classes[b]!r}" for a, b in swaps[:_SWAPS_SHOWN])
        return (
            f"the model takes {len(swaps)} of the reference's classes for one another ({pairs}); "
            "if the labels count the classes in another order than the model's, give a label map"
        )
    hits = np.bincount(reference.label_index[reference.correct], minlength=width)
    balanced, chance = np.mean(hits[rows > 0] / rows[rows > 0]), 1 / width
    if balanced < chance + _CLEAR_OF_CHANCE and not _ranks_well(reference):
        return (
            f"the model's balanced accuracy on the reference is {balanced:.1%}, and guessing gives {chance:.1%}; "
            "check that the scores and the labels mean the same classes, and that the model got inputs as in training"
        )
    unheard = (rows >= max(_COMMON_LABEL * total, 10)) & (np.bincount(reference.predicted_index, minlength=width) == 0)
    if unheard.any():
        names = listing(reference.classes[index] for index in np.flatnonzero(unheard))
        return f"the reference often has the label {names}, which is never predicted; if it is misspelt, map it"
    return None


def _ranks_well(reference: Predictions) -> bool:
    """A binary model may seldom decide on its rare class, and still give that class's rows the higher scores."""
    if len(reference.classes) != 2:
        return False
    second = np.where(reference.predicted_index == 1, reference.confidence, 1 - reference.confidence)
    lower, higher = (np.sort(second[reference.label_index == index]) for index in (0, 1))
    beaten = (lower.searchsorted(higher) + lower.searchsorted(higher, "right")) / 2  # `auroc` would load Numba
    return bool(beaten.mean() / len(lower) > 0.5 + _CLEAR_OF_CHANCE)


def _swaps(reference: Predictions, rows: Ints) -> list[tuple[int, int]]:
    """The labels that are mostly predicted as another class, with that class, if they just change places."""
    labelled, width = reference.label_index >= 0, len(rows)
    wrong = labelled & ~reference.correct
    cells = reference.label_index[wrong].astype(np.int64) * width + reference.predicted_index[wrong]
    cells, counts = np.unique(cells, return_counts=True)
    label, predicted = np.divmod(cells, width)
    mostly = (counts >= _ROWS_TO_SWAP) & (counts >= _MOSTLY * rows[label])
    label, predicted = label[mostly].tolist(), predicted[mostly].tolist()
    return list(zip(label, predicted, strict=True)) if sorted(predicted) == label else []
