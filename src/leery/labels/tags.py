"""A multi-label model's labels. Each set of tags is one name among `Labels`: its sorted list, in JSON."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from leery.errors import InputError, listing
from leery.labels.classes import Names, name_of
from leery.labels.convert import to_array
from leery.labels.names import Labels, is_no_answer
from leery.stats.arrays import Bools

_NO_TAGS = ("none", "no tags", "No tags", "set()", "character(0)")
_BRACKETED = re.compile(r"(?s)(?:c|array)?[\[({](.*)[\])}]")  # as Python, NumPy, R and PostgreSQL write lists
_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,]+)""")
_MARKS = {"0": False, "1": True, "False": False, "True": True, "false": False, "true": True}
_UNMARKED = {"", "-1", "-100", "nan"}


def written(values: Any, what: str = "labels") -> Labels:
    """Each row's cell as text, which `tag_sets` can read once the model's tags are known."""
    if isinstance(values, Labels):
        return values
    if hasattr(values, "columns") and len(values.columns) > 1:
        names = [re.sub(r"^(label|y|true)_", "", str(name)) for name in values.columns]
        return from_marks(to_array(values, what), names)
    values = values.toarray() if hasattr(values, "toarray") else values
    if not isinstance(values, list | tuple) and not hasattr(values, "to_list"):
        values = np.atleast_1d(to_array(values, what))
        if values.ndim == 2 and values.dtype.kind in "biuf":
            distinct, codes = _distinct_rows(values)
            return written(distinct.tolist())[codes]
    return Labels.of([_text(cell) for cell in (values.to_list() if hasattr(values, "to_list") else values)], what=what)


def from_marks(marks: Any, tags: Iterable[str]) -> Labels:
    """From rows × tags of 0 and 1. A row with neither has no label."""
    distinct, codes = _distinct_rows(np.asarray(marks))
    return Labels(codes, tuple(_name(_marked(list(map(name_of, row)), tuple(tags))) for row in distinct))


def tag_sets(labels: Labels, tags: Names, label_map: Mapping[Any, Any] | None = None) -> Labels:
    """From lists, delimited text or rows of 0 and 1. An empty cell is no label; `[]` and `none` are one, of no tags.

    >>> tag_sets(written([["b", "a"], "A; b", [], "none", None, ""]), ("a", "b")).to_list()
    ['["a", "b"]', '["a", "b"]', '[]', '[]', '', '']
    """
    new = {name_of(old): name_of(name) for old, name in (label_map or {}).items()}
    whole = labels.renamed(lambda name: new.get(name, name) if name == "None" else name)
    cells = [_items(name, tags) for name in whole.names]
    listed = [cell for cell in cells if cell is not None]
    if tags[1:] and all(len(cell) == len(tags) and _are_marks(cell) for cell in listed):
        cells = [cell and _marked(list(map(name_of, cell)), tags) for cell in cells]
    elif wrong := [cell for cell in listed if len(cell) > 2 and _are_marks(cell)]:
        raise InputError(
            f"the label {str(wrong[0])[:60]} is a row of 0 and 1, but not every label is one with {len(tags)} values; "
            "give one for each of the model's tags, or name the tags that apply"
        )
    seen = tuple({name_of(item) for cell in cells for item in cell or ()})
    spelt = Labels(np.empty(0, np.int32), seen).mapped(new).spelt_as(tags, positions=True)
    spelling = dict(zip(seen, spelt.names, strict=True))
    names = (_name(cell and [spelling[name_of(item)] for item in cell]) for cell in cells)
    return Labels.join([Labels(labels.codes, tuple(names))])


def from_decisions(decided: Bools, tags: Names) -> Labels:
    """The tags that a model gave to each row, spelt as labels are."""
    return from_marks(decided.view(np.uint8), tags)


def as_lists(labels: Labels) -> list[list[str] | None]:
    """Each row's tags, or None."""
    sets = [json.loads(name) if name else None for name in labels.names]
    return [sets[code] and [*sets[code]] for code in labels.codes.tolist()]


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


def _distinct_rows(values: Any) -> tuple[Any, Any]:
    plain = np.ascontiguousarray(values.astype(str) if values.dtype == object else values)
    _, first, codes = np.unique(plain.view(f"V{plain.itemsize * plain.shape[1]}"), True, True)
    return values[first], codes.ravel().astype(np.int32)


def _text(cell: Any) -> Any:
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    if isinstance(cell, Mapping):
        return _name(_marked(list(map(name_of, cell.values())), tuple(map(name_of, cell))))
    return json.dumps([*cell], default=_text_or_number) if isinstance(cell, list | tuple | set | frozenset) else cell


def _text_or_number(item: Any) -> Any:
    return item.item() if hasattr(item, "item") else name_of(item)


def _name(tags: Iterable[str] | None) -> str:
    return "" if tags is None else json.dumps(sorted({*tags} - {""}))


def _items(text: str, tags: Names) -> list[Any] | None:
    """What a cell lists. Only text in quotes is sure to be a name, and no mark of 0 or 1."""
    if text in tags or text in _NO_TAGS:
        return [text] if text in tags else []
    if text == "None":
        raise InputError(
            "the label 'None' may mean no tags or no label; say which with --label-map None=none or --label-map None="
        )
    if text in _UNMARKED or is_no_answer(text):
        return None
    if inside := _BRACKETED.fullmatch(text):
        with suppress(ValueError, RecursionError):
            if isinstance(cell := json.loads(text), list) and not any(isinstance(each, list | dict) for each in cell):
                return cell
        if re.search("""(^|[\\s,])['"]""", text := inside[1]):
            return [single or double or bare for single, double, bare in _ITEM.findall(text)]
    splits = [[*filter(None, map(name_of, re.split(mark, text)))] for mark in (r"\|", ";", ",", r"[|;,\s]", r"[|;,\n]")]
    known = {tag.casefold() for tag in tags}
    items = next((each for each in splits if all(i.casefold() in known or i.isdecimal() for i in each)), splits[-1])
    return [int(item) if item in ("0", "1") else item for item in items]


def _are_marks(cell: list[Any]) -> bool:
    return all(not isinstance(item, str) and name_of(item) in {*_MARKS, *_UNMARKED} for item in cell)


def _marked(marks: list[str], tags: Names) -> list[str] | None:
    if all(mark in _UNMARKED for mark in marks):
        return None
    if odd := [tag for tag, mark in zip(tags, marks, strict=True) if mark not in _MARKS]:
        raise InputError(
            f"a label has neither 0 nor 1 for {listing(odd)}; give every tag of a labelled row one or the other, and "
            "leave all of them empty in a row without a label"
        )
    return [tag for tag, mark in zip(tags, marks, strict=True) if _MARKS[mark]]
