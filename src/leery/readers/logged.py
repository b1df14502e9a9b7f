"""A logged prediction that disagrees with the scores beside it shows a rule that leery has not been told."""

import warnings

import numpy as np

from leery.errors import InputError, LeeryWarning
from leery.predictions import Predictions
from leery.readers import cells
from leery.readers.table import Table
from leery.stats.arrays import Bools, Floats, Ints

_TO_IGNORE = "to go by the scores alone, say --column predicted="


def agrees(rows: Predictions, table: Table, column: str, *, strict: bool) -> bool:
    """Whether a column of predicted classes agrees with the scores. Warns if it does not.

    With `strict`, refuses instead if a threshold would explain it, since that is then easily put right.
    """
    if rows.scores is None or any(isinstance(cell, list | dict) for cell in cells.first_values(table[column])):
        return True
    kept = np.delete(np.arange(table.rows), rows.skipped)
    names = cells.names(table[column], f"column {column!r}")[kept]
    logged = names.spelt_as(rows.classes, positions=True).index_in(rows.classes)
    differ = _beyond_ties(rows, rows.scores, logged)
    if not differ.any():
        return True

    place = table.place(int(kept[differ.argmax()]))
    found = f"column {column!r} is not the class that the scores give, first in {place}"
    if strict and rows.threshold is None and (threshold := _threshold_that_gives(rows, logged)):
        raise InputError(
            f"{found}; it fits a threshold on {rows.positive!r}, so say --threshold {threshold} or, {_TO_IGNORE}"
        )
    remedy = f"check the threshold and the order of the classes or, {_TO_IGNORE}"
    warnings.warn(f"{found}, and the scores are followed; {remedy}", LeeryWarning, stacklevel=2)
    return False


def _beyond_ties(rows: Predictions, scores: Floats, logged: Ints) -> Bools:
    """Where the two differ. A tie may go either way, and so may a score that is exactly at the threshold."""
    differ: Bools = (logged >= 0) & (logged != rows.predicted_index)
    (at,) = differ.nonzero()
    if rows.threshold is None:
        differ[at] = scores[at, logged[at]] != scores[at, rows.predicted_index[at]]
    else:
        differ[at] = np.abs(_of_positive(rows[at]) - rows.threshold) > 1e-7
    return differ


def _threshold_that_gives(rows: Predictions, logged: Ints) -> float | None:
    """Of the thresholds that give the logged classes, the one with the fewest decimals."""
    if rows.positive is None:
        return None
    positive, probs = rows.classes.index(rows.positive), _of_positive(rows)
    low, high = float(probs[logged == 1 - positive].max(initial=0)), float(probs[logged == positive].min(initial=1))
    if low > high:
        return None
    rounded = (round((low + high) / 2, decimals) for decimals in range(1, 16))
    return next((value for value in rounded if low < value <= high and value < 1), high)


def _of_positive(rows: Predictions) -> Floats:
    assert rows.positive is not None
    return np.asarray(rows.probs)[:, rows.classes.index(rows.positive)]
