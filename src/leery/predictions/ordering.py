"""The order in which a reference's rows came, and the features that only tell that order."""

from typing import TYPE_CHECKING

import numpy as np

from leery.predictions.rows import Predictions
from leery.stats.arrays import Ints, distinct

if TYPE_CHECKING:
    import polars as pl

_EVEN = 1 / 3  # the middle half of a counter's values spans half of their range, and of a bell's, a quarter or less


def order_of(reference: Predictions) -> Ints:
    """For each row, how many came before it: by their times, or else in the file.

    A file that was sorted by outputs, labels or a measured feature does not tell, so its rows count as simultaneous.
    """
    if reference.time is not None and len(distinct(reference.time.view(np.int64))) > 1:
        return np.sort(reference.time).searchsorted(reference.time)
    if reference.task.kind == "classification":
        keys, classes = [reference.confidence], [reference.label_index[reference.labelled], reference.predicted_index]
    else:
        keys, classes = [reference.predicted_values, reference.label_values[reference.labelled]], []
    steps = (np.diff(each).round(6) for each in keys if each.ndim == 1)
    by_value = any(each.any() and ((each >= 0).all() or (each <= 0).all()) for each in steps)
    by_class = any(0 < np.count_nonzero(np.diff(each)) < len(np.unique(each)) for each in classes)
    by_feature = reference.features is not None and any(map(_sorts_the_rows, reference.features))
    return np.arange(len(reference)) * (not (by_value or by_class or by_feature))


def is_a_clock(column: "pl.Series", order: Ints) -> bool:
    """Whether it is a year, or a counter: a number that is mostly new, and grows with `order` at a fairly even pace."""
    if not column.dtype.is_numeric():
        return False
    values, later = column.to_numpy(), order > order.max() / 2
    rises = later.any() and values[~later].max() <= values[later].min()  # which spares most columns the sorting
    counts = bool(rises) and column[np.lexsort([values, order])].is_sorted() and _is_varied(column) and _is_even(column)
    return counts or column.name.lower() == "year"


def _sorts_the_rows(column: "pl.Series") -> bool:
    known = column.drop_nulls()
    is_sorted = known.dtype.is_numeric() and (known.is_sorted() or known.is_sorted(descending=True))
    return is_sorted and _is_varied(known) and not _is_even(known)


def _is_varied(column: "pl.Series") -> bool:
    return column.n_unique() > len(column) / 2 > 0


def _is_even(column: "pl.Series") -> bool:
    least, low, high, greatest = np.quantile(column.cast(float).to_numpy(), [0, 0.25, 0.75, 1], method="nearest")
    return bool(high - low >= _EVEN * (greatest - least))
