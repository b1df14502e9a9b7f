"""Layouts with all of a row's scores in one cell, which may lie deep in a record: a list, or a ranking."""

import numpy as np

from leery.errors import InputError
from leery.predictions.checks import SLACK, in_unit_range
from leery.readers import cells, rankings
from leery.readers.formats.table import NAMELESS
from leery.readers.keywords import (
    CLASS_LISTS,
    INPUTS,
    OUTPUTS,
    families,
    is_embedding,
    keyword,
    last_key,
    outputs_named,
    role_of,
)
from leery.readers.schema.layout import Layout, lone, only, per_class, richest
from leery.readers.schema.view import View
from leery.stats.arrays import Floats

# Where OpenAI's chat, completions and responses APIs keep the first token's rivals, and last, that token alone.
_FIRST_TOKEN = {
    "choices": ("[0].logprobs.content[0].top_logprobs", "[0].logprobs.top_logprobs[0]", "[0].logprobs.content[0]"),
    "output": ("[-1].content[0].logprobs[0].top_logprobs",),
}


def in_cells(view: View, name: str, *, bare: bool = False) -> Layout | None:
    """The list or the ranking in one column, if it holds either."""
    column, says = view.table[name], outputs_named(last_key(name))
    if cells.holds_lists(column, bare=bare):
        beside = _names_beside(view, name)
        return Layout("ranking", (beside, name), says=says) if beside else Layout("list", (name,), says=says)
    for cell in cells.first_values(column):
        if rankings.ranking(cell):
            return Layout("ranking", (name,), says=rankings.outputs_listed(cell) or says)
    return None


def named_list(view: View) -> Layout | None:
    """A list or a ranking in a column called logits, probs, scores or the like."""
    found = [in_cells(view, name) for name in view.free if name == NAMELESS or role_of(name) == "scores"]
    return richest([layout for layout in found if layout], view)


def first_token(view: View) -> Layout | None:
    """A language model's whole reply, also inside another record, as a batch job writes it."""
    for name in (*view.free, *view.table.paths):
        for path in _FIRST_TOKEN.get(key := last_key(name), ()):
            if view.table.has(name + path) and in_cells(view, name + path):
                roles = {"time": name.removesuffix(key) + "created", "id": "custom_id"}
                return Layout("ranking", (name + path,), says="logprobs", roles=roles)
        if key == "choices" and (view.table.has(f"{name}[0].message") or view.table.has(f"{name}[0].text")):
            raise InputError("its replies have no log-probabilities; ask the model for logprobs and top_logprobs")
    return None


def nested(view: View) -> Layout | None:
    """Scores that say what they are, inside another record that is not the model's input."""
    paths = [path for path in view.table.paths if {*map(keyword, path.split("."))}.isdisjoint([*INPUTS, "request"])]
    found: list[Layout] = []
    for path in paths:
        inside_another = any(path.startswith((f"{each.columns[-1]}.", f"{each.columns[-1]}[")) for each in found)
        if not inside_another and (layout := _nested_cells(view, path)):
            found.append(layout)
    return richest(found or _nested_numbers(view, paths), view)


def _nested_cells(view: View, path: str) -> Layout | None:
    if role_of(key := last_key(path)) == "scores":
        return in_cells(view, path)
    likely = keyword(key) in OUTPUTS or _holds_entries(view, path)
    return layout if likely and (layout := in_cells(view, path)) and _is_evident(view, layout) else None


def _nested_numbers(view: View, paths: list[str]) -> list[Layout]:
    """Such as result.fraud_probability, but not the probability beside a class's name."""
    numbers = [path for path in paths if view.table[path].dtype.is_float()]
    single = {last_key(path): path for path in numbers if not _holds_entries(view, path.rpartition(".")[0])}
    groups = [(says, group) for says, group in families(list(single)) if says]
    found = [per_class({single[key]: name for key, name in group.items()}, says) for says, group in groups]
    return found + [lone(path) for key, path in single.items() if outputs_named(key)]


def _holds_entries(view: View, name: str) -> bool:
    return any(map(rankings.is_entry, cells.first_values(view.table[name], 1)))


def evident_list(view: View) -> Layout | None:
    """A list or a ranking that is called an output, or that plainly holds probabilities."""
    found = _unnamed(view)
    evident = only([layout for layout in found if _is_evident(view, layout)])
    if evident is None or evident.shape != "list" or keyword(evident.columns[0]) in OUTPUTS:
        return evident
    width = len(_first_rows(view, evident)[0])  # a list of the same length may be its logits
    return only([each for each in found if each.shape == "list" and len(_first_rows(view, each)[0]) == width])


def list_of_classes(view: View) -> Layout | None:
    """A list with a number for each class that is known, or for two; or a ranking that names known classes."""

    def has_the_classes(layout: Layout) -> bool:
        if layout.shape == "list":
            return len(_first_rows(view, layout)[0]) in (2, len(view.class_names))
        listed = rankings.Listed.of([view.table[name].head(20) for name in layout.columns]).classes
        return any(name.casefold() in view.class_names for name in listed)

    return only([each for each in _unnamed(view) if _has_fractions(view, each) and has_the_classes(each)])


def any_list(view: View) -> Layout | None:
    """The one column of lists or rankings. Those of whole numbers come last, and are never rankings."""
    found = _unnamed(view)
    fractional = [layout for layout in found if _has_fractions(view, layout)]
    return only(fractional or [layout for layout in found if layout.shape == "list"])


def _unnamed(view: View) -> list[Layout]:
    """Lists without one number count only if they are called an output."""
    names = [name for name in view.free if role_of(name) != "label" and not is_embedding(name)]
    found = filter(None, (in_cells(view, name) for name in names if keyword(name) not in (*CLASS_LISTS, *INPUTS)))
    return [each for each in found if keyword(each.columns[-1]) in OUTPUTS or any(map(np.any, _first_rows(view, each)))]


def _is_evident(view: View, layout: Layout) -> bool:
    if _holds_entries(view, layout.columns[-1]):
        return True
    if keyword(last_key(layout.columns[-1])) in OUTPUTS:
        return layout.shape == "list" or _has_fractions(view, layout)
    rows = [np.exp(row) if (row < 0).all() else row for row in _first_rows(view, layout)]
    summing = [len(row) > 1 and in_unit_range(row).all() and abs(row.sum() - 1) <= SLACK for row in rows]
    return bool(2 * sum(summing) > len(rows))


def _has_fractions(view: View, layout: Layout) -> bool:
    return any((row % 1).any() for row in _first_rows(view, layout))


def _first_rows(view: View, layout: Layout) -> list[Floats]:
    column = view.table[layout.columns[-1]].drop_nulls().head(20)
    if layout.shape == "list" or layout.columns[1:]:
        return list(np.nan_to_num(cells.lists(column, None)[0], posinf=0, neginf=0))
    scores = ([score for _, score in rankings.ranking(cell)] for cell in column.to_list())
    return [np.nan_to_num(cells.numbers(row), posinf=0, neginf=0) for row in scores]


def _names_beside(view: View, name: str) -> str | None:
    """Zero-shot pipelines and TF Serving give each row its own list of classes, sorted along with its scores."""
    around = name.removesuffix(last_key(name))
    others = [f"{around}labels", f"{around}classes"] if around else view.names
    for other in (each for each in others if keyword(last_key(each)) in ("label", "labels", *CLASS_LISTS)):
        for names in cells.first_values(view.table[other], 1):
            listed = rankings.paired(names, cells.first_values(view.table[name], 1)[0])
            if listed[1:] and isinstance(listed[0][0], str):
                return other
    return None
