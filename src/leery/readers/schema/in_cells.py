"""Layouts with all of a row's scores in one cell, which may lie deep in a record: a list, or a ranking."""

import numpy as np

from leery.errors import InputError
from leery.predictions.checks import SLACK, in_unit_range
from leery.readers import cells, rankings
from leery.readers.formats.table import NAMELESS
from leery.readers.formats.values import decoded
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
    """Scores that say what they are, inside another record."""
    paths = [path for path in view.table.paths if not {*map(keyword, path.split("."))} & {*INPUTS, "request"}]
    found, single = [], {}
    for path in paths:
        key, first = last_key(path), cells.first_values(view.table[path], 1)
        if any(path.startswith(layout.columns[-1]) for layout in found) or not first:
            continue
        if role_of(key) == "scores" or keyword(key) in OUTPUTS or rankings.is_entry(first[0]):
            if (layout := in_cells(view, path)) and (role_of(key) == "scores" or _is_evident(view, layout)):
                found.append(layout)
        parent = path.removesuffix(f".{key}")
        if isinstance(first[0], float) and not any(map(rankings.is_entry, cells.first_values(view.table[parent], 1))):
            single[key] = path
    if not found:
        found = [lone(path) for key, path in single.items() if outputs_named(key)]
        for says, classes in families(list(single)):
            found += [per_class({single[key]: name for key, name in classes.items()}, says)] if says else []
    return richest(found, view)


def evident_list(view: View) -> Layout | None:
    """A list or a ranking that is called an output, or that plainly holds probabilities."""
    found = _unnamed(view)
    evident = only([layout for layout in found if _is_evident(view, layout)])
    if evident is None or evident.shape != "list" or keyword(evident.columns[0]) in OUTPUTS:
        return evident
    width = len(_first_rows(view, evident)[0])  # a list of the same length may be its logits
    return only([each for each in found if each.shape == "list" and len(_first_rows(view, each)[0]) == width])


def any_list(view: View) -> Layout | None:
    """The one column of lists or rankings, unless it holds counts."""
    found = _unnamed(view)
    return only(
        [layout for layout in found if any(np.any(row % 1 > 0) for row in _first_rows(view, layout))]
        or [layout for layout in found if layout.shape == "list"]
    )


def _unnamed(view: View) -> list[Layout]:
    names = [name for name in view.free if role_of(name) != "label" and not is_embedding(name)]
    found = [in_cells(view, name) for name in names if keyword(name) not in (*CLASS_LISTS, *INPUTS)]
    return [layout for layout in found if layout]


def _is_evident(view: View, layout: Layout) -> bool:
    name = layout.columns[-1]
    if rankings.outputs_listed(first := cells.first_values(view.table[name], 1)[0]) or rankings.is_entry(first):
        return True
    rows = _first_rows(view, layout)
    if keyword(last_key(name)) in OUTPUTS:
        return layout.shape == "list" or any(np.any(row % 1 > 0) for row in rows)
    summing = [len(row) > 1 and in_unit_range(row).all() and abs(row.sum() - 1) <= SLACK for row in rows]
    return 2 * sum(summing) > len(rows)


def _first_rows(view: View, layout: Layout) -> list[np.ndarray]:
    column = view.table[layout.columns[-1]].drop_nulls().head(20)
    if layout.shape == "list" or layout.columns[1:]:
        return list(np.nan_to_num(cells.lists(column, None)[0], posinf=0, neginf=0))
    scores = ([score for _, score in rankings.ranking(cell)] for cell in column.to_list())
    return [np.nan_to_num(cells.numbers(row), posinf=0, neginf=0) for row in scores]


def _names_beside(view: View, name: str) -> str | None:
    """Zero-shot pipelines and TF Serving give each row its own list of classes, sorted along with its scores."""
    around = name.removesuffix(last_key(name))
    for other in [f"{around}{key}" for key in ("labels", "classes")] if around else view.names:
        if keyword(last_key(other)) in ("label", "labels", *CLASS_LISTS) and not cells.is_numeric(view.table[other]):
            names, scores = (
                decoded(each[0]) if (each := cells.first_values(view.table[n], 1)) else None for n in (other, name)
            )
            if len(listed := rankings.paired(names, scores)) > 1 and isinstance(listed[0][0], str):
                return other
    return None
