"""From a source's first table to its `Schema`, step by step, and whether a `Schema` suits a later table."""

from dataclasses import replace

from leery.errors import InputError
from leery.labels.classes import name_of
from leery.predictions import Predictions, Task
from leery.readers import cells, features
from leery.readers.formats.table import Table
from leery.readers.keywords import SUMMARIES, families, is_embedding, is_index, keyword
from leery.readers.rankings import Listed
from leery.readers.schema.classes import with_classes
from leery.readers.schema.dating import with_time
from leery.readers.schema.layouts import find_layout
from leery.readers.schema.record import ROLES, Schema
from leery.readers.schema.tasks import refuse_other_task, regression_layout, with_marks, with_named_label
from leery.readers.schema.view import View


def infer(view: View) -> Schema:
    refuse_other_task(view)
    _refuse_options(view)
    if view.task == "regression":
        schema = with_roles(regression_layout(view), view)
    else:
        schema = with_classes(with_roles(find_layout(view), view), view)
        schema = with_roles(schema, view) if schema.kind == "tags" else schema  # now that the tags are known
    embedding = view.chosen("embedding")
    schema = replace(
        schema,
        id=view.key or schema.id,
        listed=_listed(view.table),
        time_format=view.options.time_format,
        embedding=tuple(_embedding(schema, view) if embedding is None else embedding),
        needs_embedding=bool(embedding),
    )
    return _with_features(schema, view) if view.options.features or view.table.header else schema


def _refuse_options(view: View) -> None:
    """Those that have no meaning for the task."""
    task = Task((), kind=view.task)
    if view.options.positive is not None:
        task.require("classification", by="--positive")
    for name in ("classes", "outputs", "threshold"):
        if getattr(view.options, name) is not None:
            task.require("classification", "multilabel", by=f"--{name}")


def with_roles(schema: Schema, view: View) -> Schema:
    """With a column for each role that has none in this table. Labels, ids and times may begin late."""
    for role in ROLES:
        known = getattr(schema, role)
        if role == "label" and schema.marks:
            continue
        if not (known and view.table.has(known)) and (name := view.column(role, besides=schema.scores)):
            schema = with_time(schema, view, name) if role == "time" else replace(schema, **{role: name})  # type: ignore[arg-type]
    schema = with_marks(schema, view) if schema.kind == "tags" else schema
    return with_named_label(schema, view) if schema.kind in ("tags", "values") else schema


def fits(schema: Schema, table: Table) -> bool:
    """Whether another file or request keeps its scores where, and as, the schema says."""
    if table.header is not None or schema.listed != _listed(table) or not all(map(table.has, schema.scores)):
        return False
    if schema.kind == "values":
        return True
    column = table[schema.scores[-1]]
    if schema.shape == "ranking":
        count = len(Listed([table[name].drop_nulls().head(1) for name in schema.scores]).scores)
        return count > 0 and (schema.kind != "probs" or count == len(schema.classes or ()))
    if schema.shape == "list":
        return cells.holds_lists(column, bare=True) and cells.usual_length(column) == schema.width
    siblings = next((group for _, group in families(table.names) if schema.scores[0] in group), {})
    return cells.is_plain(column) and all(name in schema.scores or each in SUMMARIES for name, each in siblings.items())


def spare(schema: Schema, view: View) -> list[str]:
    """The columns of single values that have no role, and the fields of a record called features.

    They are spelt as the reference spells them, so that AGE is compared with age.
    """
    table, fields, taken = view.table, features.fields_of(view.table), {*replace(schema, features=()).columns}
    free = {name: table[name] for name in table.names if not (name in taken or is_index(name) or is_embedding(name))}
    names = list(fields) if table.header else [name for name, each in (free | fields).items() if cells.is_plain(each)]
    theirs = () if view.like is None or view.like.features is None else view.like.features.columns
    spelling = {keyword(name): name for name in theirs if name not in names}
    return [name if name in theirs else spelling.pop(keyword(name), name) for name in names]


def likely_labels(schema: Schema, view: View, rows: Predictions) -> list[str]:
    """The spare columns that hold the classes, or as many values as there are classes; the likeliest first."""
    if len(rows) != view.table.rows or view.task != "classification":
        return []
    likeness, predicted = {}, rows.predicted_index[: cells.SAMPLE_ROWS]
    for name, column in features.found_in(view.table.part(0, cells.SAMPLE_ROWS), spare(schema, view)).items():
        labels = cells.without_missing(cells.names(column), rows.classes)
        index = labels.spelt_as(rows.classes, positions=True).index_in(rows.classes)
        if (index >= 0).mean() > 0.5 or 1 < len({*labels.used()} - {""}) == len(rows.classes) < len(index) / 2:
            likeness[name] = float((index == predicted).mean())
    return sorted(likeness, key=likeness.__getitem__, reverse=True)


def _listed(table: Table) -> tuple[str, ...] | None:
    return None if table.classes is None else tuple(map(name_of, table.classes))


def _embedding(schema: Schema, view: View) -> list[str]:
    """A column of vectors, or a column for each of their elements."""
    named = [name for name in view.free if is_embedding(name) and name not in schema.scores]
    return [name for name in named if cells.holds_lists(view.table[name])][:1] or (named if named[1:] else [])


def _with_features(schema: Schema, view: View) -> Schema:
    """The reference's type wins, so that a code is text in both files or in neither."""
    table, theirs, typed = view.table, None if view.like is None else view.like.features, []
    wanted = spare(schema, view) if isinstance(view.options.features, bool) else view.options.features
    found = features.found_in(table, wanted)
    if absent := [name for name in wanted if name not in found]:
        raise view.missing(absent, "features")
    for name, column in found.items():
        if table.header is None and not cells.is_plain(column):
            raise InputError(f"the feature {name!r} holds lists or records; name a value in it, as in {name}.KEY")
        own = features.type_of(column, typed=table.typed)
        known = features.type_of(theirs[name]) if theirs is not None and name in theirs else None
        convertible = known and (known == "text" or own is None or known == features.type_of(column, typed=False))
        typed.append((name, known if convertible else own))
    return replace(schema, features=tuple(typed))
