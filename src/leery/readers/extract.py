"""A table and its `Schema` in, `Predictions` out. Nothing here guesses, so every table of a source is read alike."""

import reprlib
from typing import Any

import numpy as np
import polars as pl

from leery.errors import InputError, listing
from leery.labels import FOREIGN, Labels
from leery.labels.classes import is_integer, sort_names
from leery.predictions import Predictions
from leery.predictions.checks import RowError, refuse_probs_as_logits
from leery.predictions.deciding import two_columns
from leery.readers import cells, times
from leery.readers.formats.table import BadRow, Table
from leery.readers.rankings import Listed, natural_order, probabilities
from leery.readers.schema import Schema
from leery.stats.arrays import Floats

Names = tuple[str, ...]
Extras = dict[str, Any]
"""The keywords that `Predictions.from_scores` and `from_top` share."""
Faults = dict[int, str]
"""Why some rows' scores are NaN."""


def extract(table: Table, schema: Schema, labels: Labels | None, chance: Any, *, skip_bad: bool) -> Predictions:
    """The labels come apart, since they need not be in the table. Raises `BadRow` for the first unusable row."""
    extras = {"labels": labels, "chance": chance, "skip_bad": skip_bad} | _beside_the_scores(table, schema)
    found: Faults = {}
    take = {"ranking": _from_ranking, "top": _from_winners}.get(schema.shape, _from_numbers)
    try:
        rows = take(table, schema, extras, found)
    except RowError as error:
        raise _in_file(error, table, schema, {**found, **table.faults}) from None
    return rows.with_spec(naming=schema.naming) if schema.naming in ("unordered", "lone") else rows


def _in_file(error: RowError, table: Table, schema: Schema, faults: Faults) -> BadRow:
    """A complaint about a row of an array, put in terms of the user's file."""
    if error.what == "embeddings" and error.row not in table.faults:
        problem = "is no whole vector of numbers; mend or drop that row. To go without, say --column embedding="
        return table.bad_row(error.row, problem, schema.embedding[0])
    if error.row in faults:
        return table.bad_row(error.row, faults[error.row])
    column: str | None = schema.scores[0 if error.what == "predicted" else -1]
    if schema.shape == "columns" and len(schema.scores) > 1:
        place = schema.order or range(len(schema.scores))
        column = None if error.column is None else schema.scores[place[error.column]]
    problem = error.problem.replace("from_logits", "--outputs logits")
    if column is not None and problem.startswith("is nan"):
        (cell,) = table[column].slice(error.row, 1).to_list()
        shown = "empty" if cell is None else reprlib.repr(cell).replace("nan", "NaN")
        problem = f"is {shown}, where numbers are expected; mend or drop that row"
    return table.bad_row(error.row, problem, column)


def _beside_the_scores(table: Table, schema: Schema) -> Extras:
    extras: Extras = {}
    if schema.time:
        written = table[schema.time]
        if schema.clock:
            written = cells.as_text(written) + " " + cells.as_text(table[schema.clock]).fill_null("")
        time = times.parsed(written, schema.time_format, schema.day_first)
        extras["time"] = None if np.isnat(time).all() else time
    if schema.id:
        extras["ids"] = cells.ids(table[schema.id], typed=table.typed)
    if schema.embedding:
        vectors = cells.vectors([table[name] for name in schema.embedding])
        whole = np.isfinite(np.delete(vectors, list(table.faults), axis=0) if table.faults else vectors).all()
        extras["embeddings"] = vectors if whole or schema.needs_embedding else None
    if schema.features:
        extras["features"] = pl.DataFrame(
            {name: cells.feature(table.feature(name), of) for name, of in schema.features}
        )
    return extras


def _from_numbers(table: Table, schema: Schema, extras: Extras, found: Faults) -> Predictions:
    if schema.shape == "list":
        scores, uneven = cells.lists(table[schema.scores[0]], schema.width)
        found |= uneven
    else:
        scores = cells.side_by_side([table[name] for name in schema.scores])
    scores = probabilities(scores, schema.outputs)
    if schema.width == 1 and table.header is None:
        scores = two_columns(scores.ravel(), schema.kind)
    elif schema.kind == "logits" and table.start == 0 and table.header is None:
        refuse_probs_as_logits(np.ascontiguousarray(scores[: cells.SAMPLE_ROWS]))
    if schema.decided and schema.predicted:
        saved, classes = (table.header and table.header.classes) or (), schema.classes or ()
        renamed = {} if {*saved} & {*classes} else dict(zip(saved, classes, strict=False))
        extras["predicted"] = cells.names(table[schema.predicted]).mapped(renamed)
    return _from_scores(scores if schema.order is None else scores[:, schema.order], schema, schema.classes, extras)


def _from_ranking(table: Table, schema: Schema, extras: Extras, found: Faults) -> Predictions:
    listed, classes = Listed.of([table[name] for name in schema.scores]), schema.classes or ()
    found |= dict.fromkeys(listed.empty_rows(), "lists no class with its score; mend or drop that row")
    scores = listed.spelt_like(classes, schema.outputs)
    if schema.kind == "top":
        return _from_top(*listed.winners(scores), table, schema, extras)
    if schema.more_classes == "none":
        for row, name in listed.strangers(classes):
            found[row] = f"lists {name[:60]!r}, which is not one of {listing(classes)}; mend or drop that row"
    else:
        classes = listed.after(classes)
    if schema.naming == "unordered":
        _refuse_positions(extras["labels"], classes)
    if schema.more_classes == "labelled":
        classes += _only_among_labels(extras["labels"], classes)
    matrix = listed.spread(scores, classes, absent=np.nan if schema.kind == "logits" else 0.0)
    return _from_scores(matrix, schema, classes, extras)


def _from_winners(table: Table, schema: Schema, extras: Extras, found: Faults) -> Predictions:
    predicted, confidence = (table[name] for name in schema.scores)
    return _from_top(cells.numbers(confidence), cells.names(predicted, "predicted"), table, schema, extras)


def _from_scores(scores: Floats, schema: Schema, classes: Names | None, extras: Extras) -> Predictions:
    assert schema.kind != "top"
    rule: Extras = {"classes": classes, "threshold": schema.threshold, "positive": schema.positive}
    return Predictions.from_scores(scores, kind=schema.kind, **rule | _without_missing(extras, classes or ()))


def _from_top(confidence: Floats, winners: Labels, table: Table, schema: Schema, extras: Extras) -> Predictions:
    classes, labels = schema.classes, extras["labels"]
    if schema.more_classes != "none":  # they are the names that occur, in an order if labels are positions in one
        numbered = labels is not None and any(name.isdecimal() for name in labels.names)
        classes = natural_order(sort_names(filter(None, winners.names + (classes or ())))) if numbered else None
    winners = cells.without_missing(winners, classes) if classes else winners
    if classes and extras["skip_bad"]:  # a row without a winner is skipped, and so is one with a stranger
        winners = winners.spelt_as(classes, positions=True).renamed(lambda name: name if name in classes else "")
    rows = Predictions.from_top(
        confidence, winners, classes=classes, **_without_missing(extras, classes or winners.names)
    )
    applies = schema.positive is not None and (table.start == 0 or len(rows.classes) == 2)
    return rows.with_positive(schema.positive) if applies else rows


def _without_missing(extras: Extras, classes: Names) -> Extras:
    return extras if extras["labels"] is None else extras | {"labels": cells.without_missing(extras["labels"], classes)}


def _refuse_positions(labels: Labels | None, classes: Names) -> None:
    """Integer labels count columns, which means nothing when the classes came in no order."""
    if labels is None or any(map(is_integer, classes)):
        return
    if numbers := [name for name in labels.used() if name.isdecimal()]:
        raise InputError(
            f"its labels are numbers ({listing(numbers)}), but its classes ({listing(classes)}) come in no order; "
            "list them in the model's order with --classes, or give a --label-map"
        )


def _only_among_labels(labels: Labels | None, classes: Names) -> Names:
    """Classes that are in no row's top few. Labels in some other vocabulary add none."""
    if labels is None:
        return ()
    labels = cells.without_missing(labels, classes).spelt_as(classes, positions=True)
    index = labels.index_in(classes)
    return sort_names(labels[index == FOREIGN].used()) if (index >= 0).any() else ()
