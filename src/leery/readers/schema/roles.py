"""The columns beside the scores: labels, times, ids, embeddings and features."""

from collections.abc import Mapping, Sequence
from typing import Any

from leery.errors import InputError
from leery.predictions import Predictions
from leery.readers import cells
from leery.readers.cells import FeatureType
from leery.readers.keywords import is_embedding, is_index, keyword
from leery.readers.schema.dating import time_fields
from leery.readers.schema.record import Schema
from leery.readers.schema.view import View

SINGLE = ("label", "predicted", "time", "level", "id")


def found_in(
    view: View, scores: tuple[str, ...], usual: Mapping[str, str], roles: Sequence[str] = SINGLE
) -> dict[str, Any]:
    """The fields of a `Schema` for the roles that one column plays. `usual` is where the layout tends to have them."""
    found: dict[str, Any] = {role: view.column(role, besides=scores) if role in roles else None for role in SINGLE}
    found |= {role: name for role, name in usual.items() if view.table.has(name) and view.chosen(role) is None}
    found["id"] = view.key or found["id"]
    found |= time_fields(view, found["time"], scores) if found["time"] else {}
    return {field: value for field, value in found.items() if value is not None}


def embedding(view: View, schema: Schema) -> tuple[str, ...]:
    """A column of vectors, or a column for each of their elements."""
    if (chosen := view.chosen("embedding")) is not None:
        return tuple(chosen)
    named = [name for name in view.free if is_embedding(name) and name not in schema.scores]
    whole = [name for name in named if cells.holds_lists(view.table[name])]
    return tuple(whole[:1] or (named if named[1:] else ()))


def spare(view: View, schema: Schema) -> list[str]:
    """The columns of single values that have no role, and the fields of a record called features.

    They are spelt as the reference spells them, so that AGE is compared with age.
    """
    table = view.table
    taken = {*schema.scores, *schema.embedding, schema.clock, *(getattr(schema, role) for role in SINGLE)}
    free = [name for name in table.names if name not in taken and not (is_index(name) or is_embedding(name))]
    plain = (name for name in dict.fromkeys([*free, *table.features]) if cells.is_plain(table.feature(name)))
    names = list(plain if table.header is None else table.features)
    theirs = () if view.like is None or view.like.features is None else view.like.features.columns
    spelling = {keyword(name): name for name in theirs if name not in names}
    return [name if name in theirs else spelling.pop(keyword(name), name) for name in names]


def features(view: View, schema: Schema) -> tuple[tuple[str, FeatureType | None], ...]:
    """Each feature's name and type. The reference's type wins, so that a code is text in both files or in neither."""
    table, wanted = view.table, view.options.features
    if isinstance(wanted, bool):
        names = spare(view, schema)
    elif absent := [name for name in wanted if not table.has_feature(name)]:
        raise view.missing(absent, "features")
    else:
        names = list(dict.fromkeys(wanted))
    if deep := [name for name in names if table.header is None and not cells.is_plain(table.feature(name))]:
        raise InputError(f"the feature {deep[0]!r} holds lists or records; name a value in it, as in {deep[0]}.KEY")
    theirs = None if view.like is None else view.like.features
    typed = []
    for name in names:
        own = cells.feature_type(table.feature(name), typed=table.typed)
        known = cells.feature_type(theirs[name]) if theirs is not None and name in theirs else None
        convertible = known == "text" or own is None or known == cells.feature_type(table.feature(name), typed=False)
        typed.append((name, known if known and convertible else own))
    return tuple(typed)


def likely_labels(view: View, schema: Schema, rows: Predictions) -> list[str]:
    """The spare columns that hold the classes, or as many values as there are classes; the likeliest first."""
    if len(rows.skipped) or len(rows) != view.table.rows:
        return []
    likeness, predicted = {}, rows.predicted_index[: cells.SAMPLE_ROWS]
    for name in spare(view, schema):
        labels = cells.without_missing(cells.names(view.table.feature(name).head(cells.SAMPLE_ROWS)), rows.classes)
        index = labels.spelt_as(rows.classes, positions=True).index_in(rows.classes)
        if (index >= 0).mean() > 0.5 or 1 < len({*labels.used()} - {""}) == len(rows.classes) < len(index) / 2:
            likeness[name] = float((index == predicted).mean())
    return sorted(likeness, key=likeness.__getitem__, reverse=True)
