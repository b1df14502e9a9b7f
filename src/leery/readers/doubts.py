"""What later rows may show to be amiss, though they can be read: logged decisions, times and embeddings."""

from collections.abc import Callable
from functools import partial

import numpy as np

from leery.errors import InputError, warn
from leery.predictions import Predictions
from leery.readers import cells
from leery.readers.formats.table import Table
from leery.readers.schema import Schema
from leery.stats.arrays import Bools, Floats, Ints

_Check = Callable[[Predictions, Table, Schema], str | None]
_TO_IGNORE = "to go by the scores alone, say --column predicted="


class Doubts:
    """Warns of each kind once. If `strict`, it refuses decisions that a threshold would explain."""

    def __init__(self, *, strict: bool) -> None:
        decisions = partial(_other_decisions, strict=strict)
        self._checks: list[_Check] = [decisions, _unread_times, _unread_embeddings]

    def look_at(self, rows: Predictions, table: Table, schema: Schema) -> None:
        for check in list(self._checks):
            if doubt := check(rows, table, schema):
                self._checks.remove(check)
                warn(doubt)


def _other_decisions(rows: Predictions, table: Table, schema: Schema, *, strict: bool) -> str | None:
    """A logged prediction that disagrees with the scores beside it shows a rule that leery has not been told."""
    column = schema.predicted
    if column is None or schema.decided or rows.scores is None or not cells.is_plain(table[column]):
        return None
    kept = _kept(rows, table)
    names = cells.names(table[column], f"column {column!r}")[kept]
    logged = names.spelt_as(rows.classes, positions=True).index_in(rows.classes)
    differ = _beyond_ties(rows, rows.scores, logged)
    if not differ.any():
        return None
    found = f"column {column!r} is not the class that the scores give, first in {table.place(kept[differ.argmax()])}"
    if strict and rows.threshold is None and (threshold := _threshold_that_gives(rows, logged)):
        raise InputError(
            f"{found}; it fits a threshold on {rows.positive!r}, so say --threshold {threshold} or, {_TO_IGNORE}"
        )
    return f"{found}, and the scores are followed; check the threshold and the order of the classes or, {_TO_IGNORE}"


def _unread_times(rows: Predictions, table: Table, schema: Schema) -> str | None:
    if schema.time is None or (rows.time is not None and not np.isnat(rows.time).any()):
        return None
    unread = _kept(rows, table) if rows.time is None else _kept(rows, table)[np.isnat(rows.time)]
    if (example := cells.first_given(table[schema.time].gather(unread))) is None:
        return None
    return (
        f"column {schema.time!r} has times such as {example!r} that are unreadable or could mean two dates, so they "
        "are left out; say how they are written, as in --time-format '%d/%m/%Y %H:%M'"
    )


def _unread_embeddings(rows: Predictions, table: Table, schema: Schema) -> str | None:
    lost = schema.embedding and len(rows) and rows.embeddings is None
    return f"column {schema.embedding[0]!r} lacks a whole vector in some rows, so it is left out" if lost else None


def _kept(rows: Predictions, table: Table) -> Ints:
    return np.delete(np.arange(table.rows), rows.skipped)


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
