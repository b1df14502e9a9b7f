"""Layouts with all of a row's scores in one cell, which may lie deep in a record: a list, or a ranking."""

import numpy as np

from leery.errors import InputError
from leery.predictions.checks import SLACK, in_unit_range
from leery.readers import cells, keywords, rankings
from leery.readers.keywords import CLASS_LISTS, INPUTS, OUTPUTS, keyword, last_key, outputs_named, role_of
from leery.readers.schema.by_column import lone, per_class
from leery.readers.schema.record import Schema
from leery.readers.schema.view import View
from leery.stats.arrays import Floats

# Where OpenAI's chat, completions and responses APIs keep the first token's rivals, and last, that token alone.
_FIRST_TOKEN = {
    "choices": ("[0].logprobs.content[0].top_logprobs", "[0].logprobs.top_logprobs[0]", "[0].logprobs.content[0]"),
    "output": ("[-1].content[0].logprobs[0].top_logprobs",),
}


def held_in(view: View, name: str, *, bare: bool = False) -> Schema | None:
    """The list or the ranking in one column, if it holds either."""
    column, says = view.table[name], outputs_named(last_key(name))
    if cells.holds_lists(column, bare=bare):
        beside = _names_beside(view, name)
        return Schema(shape="ranking" if beside else "list", scores=(*beside, name), outputs=says)
    for cell in filter(rankings.ranking, cells.first_values(column)):
        return Schema(shape="ranking", scores=(name,), outputs=rankings.outputs_listed(cell) or says)
    return None


def first_token(view: View) -> Schema | None:
    """A language model's whole reply, also inside another record, as a batch job writes it."""
    for name in (*view.free, *view.table.paths):
        for path in _FIRST_TOKEN.get(key := last_key(name), ()):
            if view.table.has(name + path) and held_in(view, name + path):
                usual = {"time": name.removesuffix(key) + "created", "id": "custom_id"}
                found = {role: at for role, at in usual.items() if view.table.has(at) and view.chosen(role) is None}
                return Schema(
                    shape="ranking",
                    scores=(name + path,),
                    outputs="logprobs",
                    time=found.get("time"),
                    id=found.get("id"),
                )
        if key == "choices" and (view.table.has(f"{name}[0].message") or view.table.has(f"{name}[0].text")):
            raise InputError("its replies have no log-probabilities; ask the model for logprobs and top_logprobs")
    return None


def nested(view: View) -> list[Schema]:
    """Scores that say what they are, inside another record that is not the model's input. Lists outrank numbers."""
    paths = [path for path in view.table.paths if {*map(keyword, path.split("."))}.isdisjoint([*INPUTS, "request"])]
    found: list[Schema] = []
    for path in paths:
        said = role_of(last_key(path)) == "scores"
        likely = said or _is_output(path) or _holds_entries(view, path)
        within = any(path.startswith((f"{each.scores[-1]}.", f"{each.scores[-1]}[")) for each in found)
        if likely and not within and (layout := held_in(view, path)) and (said or _is_evident(view, layout)):
            found.append(layout)
    if found:
        return found
    numbers = [path for path in paths if view.table[path].dtype.is_float()]  # but not those beside a class's name
    single = {last_key(path): path for path in numbers if not _holds_entries(view, path.rpartition(".")[0])}
    groups = [(says, group) for says, group in keywords.families(list(single)) if says]
    found = [per_class({single[key]: name for key, name in group.items()}, says) for says, group in groups]
    return found + [lone(path) for key, path in single.items() if outputs_named(key)]


def unnamed(view: View) -> list[Schema]:
    """The lists and rankings in columns of any name. Those without one number must be called an output."""
    names = [name for name in view.free if role_of(name) != "label" and not keywords.is_embedding(name)]
    found = filter(None, (held_in(view, name) for name in names if keyword(name) not in (*CLASS_LISTS, *INPUTS)))
    return [each for each in found if _is_output(each.scores[-1]) or any(map(np.any, _first_rows(view, each)))]


def evident(view: View, lists: list[Schema]) -> list[Schema]:
    """Those that are called an output, or plainly hold probabilities. A list as long as those may be their logits."""
    found = [each for each in lists if _is_evident(view, each)]
    if len(found) != 1 or found[0].shape != "list" or _is_output(found[0].scores[0]):
        return found
    width = len(_first_rows(view, found[0])[0])
    return [each for each in lists if each.shape == "list" and len(_first_rows(view, each)[0]) == width]


def has_the_classes(view: View, layout: Schema) -> bool:
    """A list with a number for each class that is known, or for two; or a ranking that names known classes."""
    if layout.shape == "list":
        return len(_first_rows(view, layout)[0]) in (2, len(view.class_names))
    listed = rankings.Listed([view.table[name].head(cells.FIRST_ROWS) for name in layout.scores])
    return any(name.casefold() in view.class_names for name in listed.classes)


def has_fractions(view: View, layout: Schema) -> bool:
    return any((row % 1).any() for row in _first_rows(view, layout))


def _is_evident(view: View, layout: Schema) -> bool:
    if _holds_entries(view, layout.scores[-1]):
        return True
    if _is_output(layout.scores[-1]):
        return layout.shape == "list" or has_fractions(view, layout)
    rows = [np.exp(row) if (row < 0).all() else row for row in _first_rows(view, layout)]
    summing = [len(row) > 1 and in_unit_range(row).all() and abs(row.sum() - 1) <= SLACK for row in rows]
    return bool(2 * sum(summing) > len(rows))


def _is_output(name: str) -> bool:
    return keyword(last_key(name)) in OUTPUTS


def _holds_entries(view: View, name: str) -> bool:
    return any(map(rankings.is_entry, cells.first_values(view.table[name], 1)))


def _first_rows(view: View, layout: Schema) -> list[Floats]:
    column = view.table[layout.scores[-1]].drop_nulls().head(cells.FIRST_ROWS)
    if layout.shape == "list" or layout.scores[1:]:
        return list(np.nan_to_num(cells.lists(column, None)[0], posinf=0, neginf=0))
    scores = ([score for _, score in rankings.ranking(cell)] for cell in column.to_list())
    return [np.nan_to_num(cells.numbers(row), posinf=0, neginf=0) for row in scores]


def _names_beside(view: View, name: str) -> list[str]:
    """Zero-shot pipelines and TF Serving give each row its own list of classes, sorted along with its scores."""
    around = name.removesuffix(last_key(name))
    others = [f"{around}labels", f"{around}classes"] if around else view.names
    words = (
        CLASS_LISTS if view.task == "multilabel" and "sequence" not in view.names else ("label", "labels", *CLASS_LISTS)
    )
    for other in (each for each in others if keyword(last_key(each)) in words):
        for names in cells.first_values(view.table[other], 1):
            listed = rankings.paired(names, cells.first_values(view.table[name], 1)[0])
            if listed[1:] and isinstance(listed[0][0], str):
                return [other]
    return []
