"""Layouts with one number in a cell: a column for each class, or a binary model's one score."""

import numpy as np

from leery.errors import InputError, listing
from leery.labels.classes import is_integer, name_of
from leery.predictions.checks import in_unit_range, sound_probs
from leery.readers import cells
from leery.readers.keywords import SUMMARIES, families, is_embedding, keyword, names_rows, role_of
from leery.readers.schema.layout import Layout, lone, only, per_class, richest
from leery.readers.schema.view import View
from leery.stats.arrays import Floats

_ROWS_TO_SHOW_A_CLASS = 30
_NO_CLASS = ("top", "top1", "best", "winner", "winning", "label", "sample", "sampling")  # as in top_prob


def column_per_class(view: View) -> Layout | None:
    """logit_cat and logit_dog, or prob_, NannyML's y_pred_proba_ or tidymodels' .pred_."""
    return richest([layout for layout in _families(view) if layout.says and len(layout.columns) > 1], view)


def one_score(view: View) -> Layout | None:
    """A binary model's score, in a column called prob, score or the like."""
    return richest([lone(name) for name in view.free if role_of(name) == "scores"], view)


def named_probability(view: View) -> Layout | None:
    """A binary model's score under a name such as fraud_probability."""
    found = [layout for layout in _likely_families(view) if layout.says]
    return richest(found, view) if found and not _named_as_classes(view)[1:] else None


def named_scores(view: View) -> Layout | None:
    """score_cat and score_dog, or a fraud_score that lies between 0 and 1."""
    return richest(_likely_families(view), view)


def classes_as_header(view: View) -> Layout | None:
    """Columns named after the classes or just numbered, as pandas saves predict_proba; or with no header at all."""
    titled = view.table.titled
    known = view.options.classes if view.options.classes is not None or view.like is None else view.like.classes
    wanted = {name_of(name).casefold() for name in (() if known is None else known)}
    named = [name for name in view.free if name_of(name).casefold() in wanted]
    if titled and len(named) == len(wanted) > 1 and not all(map(is_integer, wanted)):
        return per_class({name: name for name in named}, None)

    numeric, plain, fractional = _numeric_columns(view)
    numbered = [name for name in numeric if is_integer(name_of(name))] if titled else []
    labelled = _named_as_classes(view)
    numbered = [name for name in view.free if name in {*numbered, *labelled}] if numbered[1:] else []
    choices = (numbered, plain, numeric, [name for name in plain if name in fractional], fractional, labelled)
    shares = {tuple(columns): 0.0 for columns in (choices if titled else [numeric]) if len(columns) > 1}
    shares = {columns: float(sound_probs(_sample(view, list(columns))).mean()) for columns in shares}
    best = max(shares, key=shares.__getitem__, default=())
    if shares.get(best, 0) > 0.5 and list(best) != numbered:
        return per_class({name: name for name in best}, "probs", titled=titled)
    if numbered:
        return per_class({name: name for name in numbered}, None)
    if not titled and fractional and (whole := [name for name in numeric if name not in fractional]):
        raise InputError(
            f"it has no header, and column {listing(whole)} holds whole numbers, unlike scores; add a header, "
            f"or say what it is, as in --column label={whole[0]}"
        )
    return per_class({name: name for name in plain}, None, titled=False) if plain[1:] and not titled else None


def vouched_header(view: View) -> Layout | None:
    """Named columns that do not sum to 1 could be any table's features, so something else must vouch for them."""
    _, plain, fractional = _numeric_columns(view)
    if families(plain) or not set(plain) <= set(fractional):
        return None
    named = _named_as_classes(view)
    columns = [name for name in fractional if name in plain or name in named or names_rows(name)]
    others = [name for name in columns if name not in named]
    if named and others and view.table.rows >= _ROWS_TO_SHOW_A_CLASS * len(columns):
        raise InputError(
            f"{listing(named)} are classes, but no label shows whether {listing(others)} is one; name the "
            "classes' columns with --column scores=A,B,..."
        )
    vouched = len(columns) > 1 and (view.options.outputs or named or in_unit_range(_sample(view, columns)).all())
    return per_class({name: name for name in columns}, None) if vouched else None


def only_numbers(view: View) -> Layout | None:
    """A column with any hint of a score in its name, or else the only column of numbers."""
    found = [per_class(classes, says) for says, classes in families(view.free)]
    if found := [layout for layout in found if cells.is_numeric(view.table[layout.columns[0]])]:
        return richest(found, view)
    others = [name for name in view.free if not names_rows(name) and role_of(name) in (None, "predicted")]
    numeric = [name for name in others if cells.is_numeric(view.table[name])]
    alone = len(view.names) == 1 or (len(numeric) == 1 and cells.has_fractions(view.table[numeric[0]]))
    return only([lone(name) for name in numeric]) if alone and not view.column("confidence") else None


def _families(view: View) -> list[Layout]:
    def is_class(name: str) -> bool:
        return name.casefold() not in SUMMARIES or name.casefold() in view.class_names

    groups = [(says, {c: name for c, name in group.items() if is_class(name)}) for says, group in families(view.free)]
    return [per_class(classes, says) for says, classes in groups if classes]


def _likely_families(view: View) -> list[Layout]:
    """Those that are no mere features, as credit_score and review_score would be."""

    def is_likely(layout: Layout) -> bool:
        classes = {name.casefold() for name in layout.classes or ()}
        if not cells.is_numeric(view.table[layout.columns[0]]):
            return False
        sample = _sample(view, list(layout.columns))
        if len(classes) > 1:
            prefixed = not keyword(layout.columns[0]).endswith("score")
            return prefixed or bool(classes & view.class_names) or sound_probs(sample).mean() > 0.5
        binary = len(view.class_names - {"-1", "-100"}) <= 2 or (view.like is not None and view.like.positive)
        in_range = layout.says not in (None, "probs") or in_unit_range(sample).mean() > 0.5
        return bool(binary and in_range and classes.isdisjoint(_NO_CLASS))

    return list(filter(is_likely, _families(view)))


def _numeric_columns(view: View) -> tuple[list[str], list[str], list[str]]:
    """Those that hold numbers; those of them with no role; and any with fractions, since a class may be called id."""
    label = view.column("label")
    free = [name for name in view.free if name != label and not is_embedding(name)]
    numeric = [name for name in free if not names_rows(name) and cells.is_numeric(view.table[name])]
    plain = [name for name in numeric if role_of(name) not in ("time", "level", "predicted")]
    return numeric, plain, [name for name in free if cells.has_fractions(view.table[name])]


def _named_as_classes(view: View) -> list[str]:
    named = [name for name in view.free if name_of(name).casefold() in view.class_names]
    return [name for name in named if cells.has_fractions(view.table[name])]


def _sample(view: View, columns: list[str]) -> Floats:
    return np.ascontiguousarray(cells.side_by_side([view.table[name].head(cells.SAMPLE_ROWS) for name in columns]))
