"""What later rows may show to be amiss, though they can be read: logged decisions, times and embeddings."""

from collections.abc import Iterator

import numpy as np

from leery.errors import InputError
from leery.predictions import Predictions
from leery.readers import cells
from leery.readers.extract import tags_logged
from leery.readers.formats.table import Table
from leery.readers.schema import Schema
from leery.stats.arrays import Floats, Ints


def doubts_in(rows: Predictions, table: Table, schema: Schema, *, strict: bool) -> Iterator[tuple[str, str]]:
    """Each with its column. If `strict`, decisions that a threshold would explain are refused."""
    if schema.predicted and not schema.decided and (doubt := _other_decisions(rows, table, schema.predicted, strict)):
        yield schema.predicted, doubt
    if schema.time and (rows.time is None or np.isnat(rows.time).any()):
        unread = _kept(rows, table)[slice(None) if rows.time is None else np.isnat(rows.time)]
        if example := cells.first_given(table[schema.time].gather(unread)):
            remedy = "so they are left out; say how they are written, as in --time-format '%d/%m/%Y %H:%M'"
            yield schema.time, f"has times such as {example!r} that are unreadable or could mean two dates, {remedy}"
    if schema.embedding and len(rows) and rows.embeddings is None:
        yield schema.embedding[0], "lacks a whole vector in some rows, so it is left out"


def _other_decisions(rows: Predictions, table: Table, column: str, strict: bool) -> str | None:
    """A logged prediction that disagrees with the scores beside it shows a rule that leery has not been told."""
    if rows.kind == "tags" and table[column].null_count() < table.rows:
        differs = (tags_logged(table, column, rows.classes)[_kept(rows, table)] != rows.predicted_values).any()
        return "is not the tags that reach their thresholds, which are followed; give --threshold" if differs else None
    if (scores := rows.scores) is None or not cells.is_plain(table[column]):
        return None
    kept, given = _kept(rows, table), rows.predicted_index
    names = cells.names(table[column], f"column {column!r}")[kept]
    logged = names.spelt_as(rows.classes, positions=True).index_in(rows.classes)
    (at,) = ((logged >= 0) & (logged != given)).nonzero()
    if rows.threshold is None:  # a tie may go either way, and so may a score that is exactly at the threshold
        at = at[scores[at, logged[at]] != scores[at, given[at]]]
    else:
        at = at[np.abs(_of_positive(rows[at]) - rows.threshold) > 1e-7]
    if not len(at):
        return None
    found = f"is not the class that the scores give, first in {table.place(kept[at[0]])}"
    remedy = "or, to go by the scores alone, say --column predicted="
    if strict and rows.threshold is None and rows.positive and (threshold := _threshold_that_gives(rows, logged)):
        fits = f"it fits a threshold on {rows.positive!r}, so say --threshold {threshold}"
        raise InputError(f"column {column!r} {found}; {fits} {remedy}")
    return f"{found}, and the scores are followed; check the threshold and the order of the classes {remedy}"


def _threshold_that_gives(rows: Predictions, logged: Ints) -> float | None:
    """Of the thresholds that give the logged classes, the one with the fewest decimals."""
    positive, probs = rows.classes.index(rows.positive), _of_positive(rows)
    low, high = float(probs[logged == 1 - positive].max(initial=0)), float(probs[logged == positive].min(initial=1))
    rounded = (round((low + high) / 2, decimals) for decimals in range(1, 16))
    return next((value for value in rounded if low < value <= high and value < 1), high) if low <= high else None


def _of_positive(rows: Predictions) -> Floats:
    return np.asarray(rows.probs)[:, rows.classes.index(rows.positive)]


def _kept(rows: Predictions, table: Table) -> Ints:
    return np.delete(np.arange(table.rows), rows.skipped)
