"""Layouts with one number in a cell: a column for each class, or a binary model's one score."""

from collections.abc import Sequence

import numpy as np

from leery.errors import InputError, listing
from leery.labels.classes import is_integer, name_of
from leery.options import Outputs
from leery.predictions.checks import in_unit_range, sound_probs
from leery.readers import cells
from leery.readers.keywords import (
    SUMMARIES,
    families,
    is_embedding,
    keyword,
    last_key,
    names_rows,
    outputs_named,
    role_of,
)
from leery.readers.schema.record import Schema
from leery.readers.schema.view import View
from leery.stats.arrays import Floats

_ROWS_TO_SHOW_A_CLASS = 30
_NO_CLASS = ("top", "top1", "best", "winner", "winning", "label", "sample", "sampling")  # as in top_prob


def per_class(columns: dict[str, str] | Sequence[str], says: Outputs | None, *, titled: bool = True) -> Schema:
    """Each column with its class, or named after it. Numbered classes go in order, so logit_10 follows logit_2."""
    names = {each: cells.class_name(columns[each] if isinstance(columns, dict) else each) for each in columns}
    if titled and all(map(is_integer, names.values())):
        names = dict(sorted(names.items(), key=lambda item: int(item[1])))
    return Schema(shape="columns", scores=tuple(names), classes=tuple(names.values()) if titled else None, outputs=says)


def lone(name: str) -> Schema:
    """A binary model's one score."""
    for says, classes in families([key := last_key(name)]):
        return per_class({name: classes[key]}, says)
    return Schema(shape="columns", scores=(name,), outputs=outputs_named(key))


def groups(view: View) -> list[Schema]:
    """Columns that are named alike but for their class: logit_cat, cat_prob, y_pred_proba_cat or .pred_cat."""

    def is_class(name: str) -> bool:
        return name.casefold() not in SUMMARIES or name.casefold() in view.class_names

    found = [(says, {c: name for c, name in group.items() if is_class(name)}) for says, group in families(view.free)]
    return [per_class(classes, says) for says, classes in found if classes]


def is_no_feature(view: View, group: Schema) -> bool:
    """As credit_score and review_score would be."""
    if not cells.is_numeric(view.table[group.scores[0]]):
        return False
    classes, sample = {name.casefold() for name in group.classes or ()}, sample_of(view, group.scores)
    if len(classes) > 1:
        prefixed = not keyword(group.scores[0]).endswith("score")
        return prefixed or bool(classes & view.class_names) or sound_probs(sample).mean() > 0.5
    binary = len(view.class_names - {"-1", "-100"}) <= 2 or (view.like is not None and view.like.positive)
    in_range = group.outputs not in (None, "probs") or in_unit_range(sample).mean() > 0.5
    return bool(binary and in_range and classes.isdisjoint(_NO_CLASS))


def classes_as_header(view: View) -> Schema | None:
    """Columns named after the classes or just numbered, as pandas saves predict_proba; or with no header at all."""
    titled = view.table.titled
    known = view.options.classes if view.options.classes is not None or view.like is None else view.like.classes
    wanted = {name_of(name).casefold() for name in (() if known is None else known)}
    named = [name for name in view.free if name_of(name).casefold() in wanted]
    if titled and len(named) == len(wanted) > 1 and not all(map(is_integer, wanted)):
        return per_class(named, None)

    (numeric, plain, fractional), labelled = _numeric_columns(view), named_as_classes(view)
    numbered = [name for name in numeric if titled and is_integer(name_of(name))]
    numbered = [name for name in view.free if name in {*numbered, *labelled}] if numbered[1:] else []
    choices = (numbered, plain, numeric, [name for name in plain if name in fractional], fractional, labelled)
    several = dict.fromkeys(tuple(columns) for columns in (choices if titled else [numeric]) if columns[1:])
    shares = {columns: float(sound_probs(sample_of(view, columns)).mean()) for columns in several}
    best = max(shares, key=shares.__getitem__, default=())
    if shares.get(best, 0) > 0.5 and list(best) != numbered:
        return per_class(best, "probs", titled=titled)
    if titled:
        return per_class(numbered, None) if numbered else None
    if fractional and (whole := [name for name in numeric if name not in fractional]):
        raise InputError(
            f"it has no header, and column {listing(whole)} holds whole numbers, unlike scores; add a header, "
            f"or say what it is, as in --column label={whole[0]}"
        )
    return per_class(plain, None, titled=False) if plain[1:] else None


def vouched_header(view: View) -> Schema | None:
    """Named columns that do not sum to 1 could be any table's features, so something else must vouch for them."""
    (_, plain, fractional), named = _numeric_columns(view), named_as_classes(view)
    if families(plain) or not set(plain) <= set(fractional):
        return None
    columns = [name for name in fractional if name in plain or name in named or names_rows(name)]
    others = [name for name in columns if name not in named]
    if named and others and view.table.rows >= _ROWS_TO_SHOW_A_CLASS * len(columns):
        raise InputError(
            f"{listing(named)} are classes, but no label shows whether {listing(others)} is one; name the "
            "classes' columns with --column scores=A,B,..."
        )
    vouched = len(columns) > 1 and (view.options.outputs or named or in_unit_range(sample_of(view, columns)).all())
    return per_class(columns, None) if vouched else None


def only_numbers(view: View) -> Schema | None:
    """The only column of numbers, if it has fractions or there is no other column."""
    others = [name for name in view.free if not names_rows(name) and role_of(name) in (None, "predicted")]
    numeric = [name for name in others if cells.is_numeric(view.table[name])]
    alone = len(numeric) == 1 and (len(view.names) == 1 or cells.has_fractions(view.table[numeric[0]]))
    return lone(numeric[0]) if alone and not view.column("confidence") else None


def named_as_classes(view: View) -> list[str]:
    named = [name for name in view.free if name_of(name).casefold() in view.class_names]
    return [name for name in named if cells.has_fractions(view.table[name])]


def _numeric_columns(view: View) -> tuple[list[str], list[str], list[str]]:
    """Those that hold numbers; those of them with no role; and any with fractions, since a class may be called id."""
    label = view.column("label")
    free = [name for name in view.free if name != label and not is_embedding(name)]
    numeric = [name for name in free if not names_rows(name) and cells.is_numeric(view.table[name])]
    plain = [name for name in numeric if role_of(name) not in ("time", "level", "predicted")]
    return numeric, plain, [name for name in free if cells.has_fractions(view.table[name])]


def sample_of(view: View, columns: Sequence[str]) -> Floats:
    return np.ascontiguousarray(cells.side_by_side([view.table[name].head(cells.SAMPLE_ROWS) for name in columns]))
