"""A table and its `Schema` in, `Predictions` out. Nothing here guesses, so every table of a source is read alike."""

import reprlib
from typing import Any

import numpy as np
import polars as pl

from leery.errors import InputError, listing
from leery.labels import Labels, tags
from leery.labels.classes import Names, is_integer, sort_names
from leery.predictions import Predictions
from leery.predictions.building import only_among
from leery.predictions.checks import RowError, refuse_probs_as_logits
from leery.predictions.deciding import two_columns
from leery.readers import answers, cells, features, times
from leery.readers.formats.table import BadRow, Table
from leery.readers.rankings import Listed, natural_order, probabilities
from leery.readers.schema import Schema
from leery.stats.arrays import Bools, Floats


def extract(table: Table, schema: Schema, labels: Labels | None, chance: Any, *, skip_bad: bool) -> Predictions:
    """The labels come apart, since they need not be in the table. Raises `BadRow` for the first unusable row."""
    extras = {"chance": chance, "skip_bad": skip_bad} | _beside_the_scores(table, schema)
    columns, classes = [table[name] for name in schema.scores], schema.classes
    faults: dict[int, str] = {}  # why some rows' scores are NaN
    if schema.kind == "values":
        scores = np.column_stack([answers.quantities(table, name) for name in schema.scores])
    elif schema.shape == "top":
        scores, winners = cells.numbers(columns[1]), cells.names(columns[0], "predicted")
    elif schema.shape == "ranking":
        listed = Listed(columns)
        scores = listed.spelt_like(classes or (), schema.outputs)
        faults = listed.faults(classes if schema.kind != "top" and schema.more_classes == "none" else None)
        if schema.kind == "top":
            scores, winners = listed.winners(scores)
        else:
            classes = _classes_listed(listed, schema, labels)
            scores = listed.spread(scores, classes, absent=np.nan if schema.outputs == "logits" else 0.0)
    elif schema.shape == "list":
        scores, faults = cells.lists(columns[0], schema.width)
        scores = _by_class(scores, table, schema)
    else:
        scores = _by_class(cells.side_by_side(columns), table, schema)
    if schema.decided and schema.predicted and schema.kind != "tags":
        saved = (table.header and table.header.classes) or ()
        renamed = {} if {*saved} & {*(classes or ())} else dict(zip(saved, classes or (), strict=False))
        extras["predicted"] = cells.names(table[schema.predicted]).mapped(renamed)

    try:
        if schema.kind == "values":
            rows = Predictions.from_values(scores[:, 0], labels, *scores.T[1:], **extras)
        elif schema.kind == "tags":
            rows = _from_tags(scores, labels, table, schema, extras)
        elif schema.kind == "top":
            rows = _from_top(scores, winners, labels, schema, extras)
            applies = schema.positive is not None and (table.start == 0 or len(rows.classes) == 2)
            rows = rows.with_positive(schema.positive) if applies else rows
        else:
            extras |= {"classes": classes, "threshold": schema.threshold, "positive": schema.positive}
            labels = labels and cells.without_missing(labels, classes or ())
            rows = Predictions.from_scores(scores, labels, kind=schema.kind, **extras)
    except RowError as error:
        raise _in_file(error, table, schema, {**faults, **table.faults}) from None
    return rows.with_spec(naming=schema.naming) if schema.naming in ("unordered", "lone") else rows


def times_in(table: Table, schema: Schema) -> times.Times:
    written = table[schema.time or ""]
    if schema.clock:
        written = cells.as_text(written) + " " + cells.as_text(table[schema.clock]).fill_null("")
    return times.parsed(written, schema.time_format, schema.day_first)


def _beside_the_scores(table: Table, schema: Schema) -> dict[str, Any]:
    extras: dict[str, Any] = {"ids": cells.ids(table[schema.id], typed=table.typed) if schema.id else None}
    if schema.time:
        time = times_in(table, schema)
        extras["time"] = None if np.isnat(time).all() else time
    if parts := [table[name] for name in schema.embedding]:
        vectors = cells.side_by_side(parts) if parts[1:] else cells.lists(parts[0], None)[0]
        whole = np.isfinite(np.delete(vectors, list(table.faults), axis=0) if table.faults else vectors).all()
        extras["embeddings"] = vectors if whole or schema.needs_embedding else None
    if types := dict(schema.features):
        found = features.found_in(table, types)
        typed = {name: features.as_type(found[name] if name in found else table[name], types[name]) for name in types}
        extras["features"] = pl.DataFrame(typed)
    return extras


def _by_class(scores: Floats, table: Table, schema: Schema) -> Floats:
    """With a column for each of the schema's classes, in their order."""
    scores = probabilities(scores, schema.outputs)
    if schema.width == 1 and table.header is None and schema.kind != "tags":
        return two_columns(scores.ravel(), schema.kind)
    if schema.kind == "logits" and table.start == 0 and table.header is None:
        refuse_probs_as_logits(np.ascontiguousarray(scores[: cells.SAMPLE_ROWS]))
    return scores if schema.order is None else scores[:, schema.order]


def _classes_listed(listed: Listed, schema: Schema, labels: Labels | None) -> Names:
    """The schema's, and any more that it allows. Integer labels count columns, so they need these to have an order."""
    classes = (schema.classes or ()) if schema.more_classes == "none" else listed.after(schema.classes or ())
    counted = labels is not None and schema.naming == "unordered" and not any(map(is_integer, classes))
    if labels and counted and (numbers := list(filter(str.isdecimal, labels.used()))):
        raise InputError(
            f"its labels are numbers ({listing(numbers)}), but its classes ({listing(classes)}) come in no order; "
            "list them in the model's order with --classes, or give a --label-map"
        )
    if labels is None or schema.more_classes != "labelled":
        return classes
    return classes + only_among(cells.without_missing(labels, classes).spelt_as(classes, positions=True), classes)


def _from_tags(
    scores: Floats, labels: Labels | None, table: Table, schema: Schema, extras: dict[str, Any]
) -> Predictions:
    probs = 0.5 + 0.5 * np.tanh(scores / 2) if schema.outputs == "logits" else scores
    rows = Predictions.from_tags(probs, labels, classes=schema.classes, threshold=schema.thresholds, **extras)
    if not (schema.decided and schema.predicted):
        return rows
    decided = np.delete(tags_logged(table, schema.predicted, rows.classes), rows.skipped, axis=0)
    return rows.with_columns(predicted_values=decided).with_spec(decided=True)


def tags_logged(table: Table, column: str, classes: Names) -> Bools:
    """rows × tags: those that a column says the model gave."""
    return tags.as_marks(tags.tag_sets(answers.labels_in(table, [column], "multilabel", None), classes), classes)


def _from_top(
    sure: Floats, winners: Labels, labels: Labels | None, schema: Schema, extras: dict[str, Any]
) -> Predictions:
    classes = schema.classes
    if schema.more_classes != "none":  # they are the names that occur, in an order if labels are positions in one
        numbered = labels is not None and any(name.isdecimal() for name in labels.names)
        classes = natural_order(sort_names(filter(None, winners.names + (classes or ())))) if numbered else None
    winners = cells.without_missing(winners, classes) if classes else winners
    if classes and extras["skip_bad"]:  # a row without a winner is skipped, and so is one with a stranger
        winners = winners.spelt_as(classes, positions=True).renamed(lambda name: name if name in classes else "")
    labels = labels and cells.without_missing(labels, classes or winners.names)
    return Predictions.from_top(sure, winners, labels, classes=classes, **extras)


def _in_file(error: RowError, table: Table, schema: Schema, faults: dict[int, str]) -> BadRow:
    """A complaint about a row of an array, put in terms of the user's file."""
    if error.what == "embeddings" and error.row not in table.faults:
        problem = "is no whole vector of numbers; mend or drop that row. To go without, say --column embedding="
        return table.bad_row(error.row, problem, schema.embedding[0])
    if error.row in faults:
        return table.bad_row(error.row, faults[error.row])
    column: str | None = schema.scores[0 if error.what == "predicted" else -1]
    if schema.kind == "values":
        column = schema.scores[("predicted", "low", "high").index(error.what)]
    elif schema.shape == "columns" and len(schema.scores) > 1:
        place = schema.order or range(len(schema.scores))
        column = None if error.column is None else schema.scores[place[error.column]]
    problem = error.problem.replace("from_logits", "--outputs logits")
    if column is not None and problem.startswith("is nan"):
        (cell,) = table[column].slice(error.row, 1).to_list()
        shown = "empty" if cell is None else reprlib.repr(cell).replace("nan", "NaN")
        problem = f"is {shown}, where numbers are expected; mend or drop that row"
    return table.bad_row(error.row, problem, column)
