"""From a source's first table to its `Schema`, and whether a `Schema` suits a later table."""

from dataclasses import replace

import polars as pl

from leery.labels.classes import name_of
from leery.readers import cells, rankings
from leery.readers.formats.table import Table
from leery.readers.keywords import SUMMARIES, families
from leery.readers.schema import roles, scores
from leery.readers.schema.layouts import find_layout
from leery.readers.schema.record import Schema
from leery.readers.schema.view import View


def infer(view: View, *, by_reference: bool = False) -> Schema:
    """With `by_reference`, scores that do not say what they are count as what the reference's are."""
    layout = find_layout(view)
    found = roles.found_in(view, layout.columns, layout.roles)
    fields = scores.meaning_of(view, layout, view.labels(found.get("label")), by_reference=by_reference)
    schema = Schema(
        shape=layout.shape,
        scores=layout.columns,
        settled=layout.settled,
        listed=_listed(view.table),
        time_format=view.options.time_format,
        needs_embedding=bool(view.chosen("embedding")),
        **found | fields,
    )
    schema = replace(schema, embedding=roles.embedding(view, schema))
    wanted = view.options.features or view.table.header is not None
    return replace(schema, features=roles.features(view, schema)) if wanted else schema


def completed(schema: Schema, view: View) -> Schema:
    """With any role that a later table is the first to have, or has in another column. Labels may begin late."""
    if set(view.names) <= {*schema.scores, *(getattr(schema, role) for role in roles.SINGLE)}:
        return schema
    lacking = [role for role in roles.SINGLE if not view.table.has(getattr(schema, role) or "")]
    found = roles.found_in(replace(view, lenient=True), schema.scores, {}, lacking)
    new = {role: found[role] for role in lacking if role in found}
    if "time" in new:
        new |= {"clock": found.get("clock")} | (
            {"day_first": found.get("day_first")} if schema.day_first is None else {}
        )
    return replace(schema, **new) if new else schema


def fits(schema: Schema, table: Table) -> bool:
    """Whether another file or request keeps its scores where, and as, the schema says."""
    if table.header is not None or schema.listed != _listed(table) or not all(map(table.has, schema.scores)):
        return False
    column = table[schema.scores[-1]]
    if schema.shape == "ranking":
        listed = rankings.Listed.of([table[name].drop_nulls().head(1) for name in schema.scores])
        return len(listed.scores) > 0 and (schema.kind != "probs" or len(listed.scores) == len(schema.classes or ()))
    if isinstance(dtype := column.dtype, pl.Array) and dtype.inner.is_numeric():
        return schema.shape == "list" and dtype.size == schema.width
    if schema.shape == "list":
        return cells.holds_lists(column, bare=True) and cells.lists(column.head(20), None)[0].shape[1] == schema.width
    siblings = next((group for _, group in families(table.names) if schema.scores[0] in group), {})
    return cells.is_plain(column) and all(name in schema.scores or each in SUMMARIES for name, each in siblings.items())


def _listed(table: Table) -> tuple[str, ...] | None:
    return None if table.classes is None else tuple(map(name_of, table.classes))
