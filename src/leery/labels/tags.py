"""A multi-label model's labels. Each set of tags is one name among `Labels`: its sorted list, in JSON."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from leery.errors import InputError, listing
from leery.labels.classes import Names, name_of
from leery.labels.convert import to_array
from leery.labels.names import Labels, is_blank, is_no_answer
from leery.stats.arrays import Bools, Ints

Cell: TypeAlias = list[Any] | dict[str, Any] | None
"""What one label says: a list of tags or of marks, a mark for each tag by name, or nothing."""

MARKS = {"0": False, "1": True, "false": False, "true": True, "no": False, "yes": True}
AFFIX = re.compile(r"^(labels?|y|y_true|true|actual|target|tag|is|has)[_. ]|[_. ](label|true|actual)$", re.I)
"""What stands beside its tag in the name of a column of marks."""

_NO_TAGS = ("none", "no tags", "No tags", "set()", "character(0)")
_BRACKETED = re.compile(r"(?s)c?[\[({](.*)[\])}]")  # as Python, NumPy, R and PostgreSQL write lists
_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,]+)""")
_DELIMITERS = (r"\|", ";", ",", r"[|;,\s]", r"[|;,\n]")  # the first that gives known tags, or else the last


def written(values: Any) -> Labels:
    """Each row's label as text, which `tag_sets` can read once the model's tags are known."""
    if isinstance(values, Labels):
        return values
    columns = [str(name) for name in getattr(values, "columns", ())]
    values = values.toarray() if hasattr(values, "toarray") else values
    if not isinstance(values, list | tuple) and not hasattr(values, "to_list"):
        values = np.atleast_1d(to_array(values, "labels"))
        values = values[:, 0] if len(columns) == 1 else values
        if values.ndim == 2:
            first, codes = _distinct_rows(values.astype(str) if values.dtype == object else values)
            rows = [dict(zip(columns, row, strict=True)) if columns else row for row in values[first].tolist()]
            return written(rows)[codes]
    return Labels.of([_text(cell) for cell in (values.to_list() if hasattr(values, "to_list") else values)])


def tag_sets(labels: Labels, tags: Names) -> Labels:
    """From lists, delimited text, or marks of 0 and 1. An empty cell is no label; `[]` and `none` are, of no tags.

    >>> tag_sets(written([["b", "a"], "A; b", [], "none", None, ""]), ("a", "b")).to_list()
    ['["a", "b"]', '["a", "b"]', '[]', '[]', '', '']
    """
    cells = [_cell(name, tags) for name in labels.names]
    lists = [cell for cell in cells if isinstance(cell, list)]
    if tags[1:] and all(len(cell) == len(tags) and _are_marks(cell) for cell in lists):
        cells = [dict(zip(tags, cell, strict=True)) if isinstance(cell, list) else cell for cell in cells]
    elif wrong := [cell for cell in lists if len(cell) > 2 and _are_marks(cell)]:
        raise InputError(
            f"the label {str(wrong[0])[:60]} is a row of 0 and 1, but not every label is one with {len(tags)} values; "
            "give one for each of the model's tags, or name the tags that apply"
        )
    spelt = lru_cache(None)(lambda item: Labels.of([item]).spelt_as(tags, positions=True).names[0])
    sets = [_marked(cell, tags) if isinstance(cell, dict) else cell and [*map(spelt, cell)] for cell in cells]
    return Labels.join([Labels(labels.codes, tuple(map(_name, sets)))])


def mapped(labels: Labels, label_map: Mapping[Any, Any]) -> Labels:
    """With some tags renamed, or dropped if their new name is empty. The map may also say what "" and "None" mean."""
    new = {name_of(old): name_of(name) for old, name in label_map.items()}

    def rename(text: str) -> str:
        cell = _cell(text := new.get(text, text) if text in ("", "None") else text, ())
        if cell is None or new.keys().isdisjoint(map(name_of, cell)):
            return text
        names = [new.get(name_of(item), item) for item in cell]
        return json.dumps(dict(zip(names, cell.values(), strict=True)) if isinstance(cell, dict) else names)

    return labels.renamed(rename) if new or "None" in labels.names else labels


def from_decisions(decided: Bools, tags: Names) -> Labels:
    """The tags that a model gave to each row, spelt as labels are."""
    first, codes = _distinct_rows(decided)
    return Labels(codes, tuple(_name(tags[at] for at in np.flatnonzero(row)) for row in decided[first]))


def as_lists(labels: Labels) -> list[list[str] | None]:
    """Each row's tags, or None."""
    sets = [json.loads(name) if name else None for name in labels.names]
    return [None if sets[code] is None else [*sets[code]] for code in labels.codes.tolist()]


def as_marks(labels: Labels, tags: Names) -> Bools:
    """rows × tags: whether each row's label has each of these."""
    return _marks_of(labels.names, tags)[labels.codes]


def one_by_one(labels: Labels) -> Labels:
    """Every tag of every row, as if each had a row of its own."""
    sets = [(json.loads(name), rows) for name, rows in labels.counted().items() if name]
    times = np.array([rows for tags, rows in sets for _ in tags], dtype=np.intp)
    return Labels(np.arange(len(times), dtype=np.int32).repeat(times), tuple(tag for tags, _ in sets for tag in tags))


@lru_cache(maxsize=4)
def _marks_of(names: Names, tags: Names) -> Bools:
    sets = [{*json.loads(name or "[]")} for name in names]
    return np.array([[tag in each for tag in tags] for each in sets], dtype=bool).reshape(len(names), len(tags))


def _distinct_rows(values: Any) -> tuple[Ints, Ints]:
    """Where each distinct row first comes, and which of those each row is."""
    rows = np.ascontiguousarray(values).view(f"V{values.itemsize * values.shape[1]}").reshape(len(values))
    _, first, codes = np.unique(rows, return_index=True, return_inverse=True)
    return first, codes.astype(np.int32)


def _text(cell: Any) -> Any:
    cell = cell.tolist() if hasattr(cell, "tolist") else [*cell] if isinstance(cell, tuple | set | frozenset) else cell
    if not isinstance(cell, list | dict):
        return cell
    return json.dumps(cell, default=lambda item: item.item() if hasattr(item, "item") else name_of(item))


def _name(tags: Iterable[str] | None) -> str:
    return "" if tags is None else json.dumps(sorted({*tags} - {""}))


def _cell(text: str, tags: Names) -> Cell:
    """Only text in quotes is sure to be a name, and no mark of 0 or 1."""
    if text in tags or text in _NO_TAGS:
        return [text] if text in tags else []
    if text == "None":
        raise InputError(
            "the label 'None' may mean no tags or no label; say which with --label-map None=none or --label-map None="
        )
    if _is_empty(text):
        return None
    if text.startswith('{"choices":'):  # as Label Studio's tables have several
        text = text.removeprefix('{"choices":').removesuffix("}").strip()
    if inside := _BRACKETED.fullmatch(text):
        with suppress(ValueError, RecursionError):
            if (cell := json.loads(text)) and {list, dict}.isdisjoint(map(type, cell)):
                return cell  # type: ignore[no-any-return]
        if re.search("""(^|[\\s,])['"]""", text := inside[1]):
            return [single or double or bare for single, double, bare in _ITEM.findall(text)]
    known = {tag.casefold() for tag in tags}
    for delimiter in _DELIMITERS:
        items = [*filter(None, map(name_of, re.split(delimiter, text)))]
        if all(item.casefold() in known or item.isdecimal() for item in items):
            break
    return [int(item) if item in ("0", "1") else item for item in items]


def _is_empty(text: str) -> bool:
    return is_blank(text) or is_no_answer(text)


def _are_marks(cell: list[Any]) -> bool:
    return all(not isinstance(item, str) and (item in (0, 1) or is_blank(name_of(item))) for item in {*cell})


def _marked(cell: dict[str, Any], tags: Names) -> list[str] | None:
    """The tags that are marked 1. None if no tag is marked at all."""
    if not {list, dict}.isdisjoint(map(type, cell.values())):
        raise InputError(f"the label {str(cell)[:60]} is a record of records or lists; list the tags that apply")
    words = {mark: name_of(mark).casefold() for mark in {*cell.values()}}
    if all(map(_is_empty, words.values())):
        return None
    marks = dict(zip(_tags_named((*cell,), tags), map(MARKS.get, map(words.__getitem__, cell.values())), strict=True))
    if unmarked := [tag for tag in tags if marks.get(tag) is None]:
        raise InputError(
            f"a label has neither 0 nor 1 for {listing(unmarked)}; give every tag one or the other in a labelled row, "
            "and leave them all empty in any other"
        )
    return [tag for tag, mark in marks.items() if mark]


@lru_cache(maxsize=4)
def _tags_named(columns: Names, tags: Names) -> list[str]:
    names = Labels.of([name if name in tags else AFFIX.sub("", name) for name in columns])
    return names.spelt_as(tags, positions=True).to_list()
