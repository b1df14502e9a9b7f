"""A multi-label model's labels. Each set of tags is one name among `Labels`: its sorted list, in JSON."""

import ast
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from json.encoder import encode_basestring_ascii
from typing import Any, TypeAlias

import msgspec
import numpy as np

from leery.errors import InputError, listing
from leery.labels.classes import Names, name_of
from leery.labels.convert import to_array
from leery.labels.names import Labels, is_blank, is_no_answer
from leery.stats.arrays import Bools, Ints

Cell: TypeAlias = list[Any] | dict[str, Any] | None
"""What one label says: a list of tags or of marks, a mark for each tag by name, or nothing."""

MARKS = dict.fromkeys(("0", "false", "f", "no", "n"), False) | dict.fromkeys(("1", "true", "t", "yes", "y"), True)
AFFIX = re.compile(r"^(labels?|y|y_true|true|actual|target|tag|is|has)[_. ]|[_. ](label|true|actual)$", re.I)
"""What stands beside its tag in the name of a column of marks."""
NO_LABEL = "unlabelled"
"""No answer, where an empty text would be in doubt."""
EMPTY_REMEDY = (
    "if they mean that no tag applies, write none in them, or say --label-map =none. If not, say --label-map = "
    "or, in Python, give None"
)

_LONGEST = 1_000_000
_NO_TAGS = ("none", "no tags", "No tags", "set()", "character(0)")
_BRACKETED = re.compile(r"(?s)c?[\[({](.*)[\])}]")  # as Python, NumPy, R and PostgreSQL write lists
_RECORD = re.compile(r"""\{\s*('[^']*'|"[^"]*"|\d+)\s*:""")
_SCALAR = re.compile(r"\bnp\.(?:\w+\(([^()]*)\)|(True|False)_)")  # as NumPy 2 prints one in a list
_listed = msgspec.json.Decoder(list[str]).decode
_TRUTHS = {"0": 0, "1": 1, "False": 0, "True": 1, "FALSE": 0, "TRUE": 1}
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
    labels, known = labels.trimmed(), {*tags, *map(str.casefold, tags)}
    cells = [_cell(name, known) for name in labels.names]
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
        if text in ("", "None") and text in new:
            text = new[text] or NO_LABEL
        cell = _cell(text, set())
        if cell is None or new.keys().isdisjoint(map(name_of, cell)):
            return text
        names = [new.get(name_of(item), item) for item in cell]
        return json.dumps(dict(zip(names, cell.values(), strict=True)) if isinstance(cell, dict) else names)

    return labels.renamed(rename) if new or "None" in labels.names else labels


def blanks_in_doubt(labels: Labels) -> bool:
    """Whether labels, as they were `written`, are bare text, where an empty one may be a row's tags joined together."""
    return "" in labels.names and not any(name in _NO_TAGS or _BRACKETED.fullmatch(name) for name in labels.names)


def are_single(labels: Labels) -> bool:
    """Whether labels, as they were `written`, are bare text with one tag at most."""
    return not any(re.search(r"^c?[\[({]|[|;,\n]", name) for name in labels.names)


def from_decisions(decided: Bools, tags: Names) -> Labels:
    """The tags that a model gave to each row, spelt as labels are."""
    first, codes = _distinct_rows(decided)
    return Labels(codes, tuple(_name(tags[at] for at in np.flatnonzero(row)) for row in decided[first]))


def as_lists(labels: Labels) -> list[list[str] | None]:
    """Each row's tags, or None."""
    labels = labels.trimmed()
    sets = [_listed(name) if name else None for name in labels.names]
    return [None if sets[code] is None else [*sets[code]] for code in labels.codes.tolist()]


def as_marks(labels: Labels, tags: Names) -> Bools:
    """rows × tags: whether each row's label has each of these."""
    return _marks_of(labels.names, tags)[labels.codes]


def one_by_one(labels: Labels) -> Labels:
    """Every tag of every row, as if each had a row of its own."""
    sets = [(_listed(name), rows) for name, rows in labels.counted().items() if name]
    times = np.array([rows for tags, rows in sets for _ in tags], dtype=np.intp)
    return Labels.of([tag for tags, _ in sets for tag in tags])[np.arange(len(times)).repeat(times)]


@lru_cache(maxsize=4)
def _marks_of(names: Names, tags: Names) -> Bools:
    column = {tag: at for at, tag in enumerate(tags)}
    sets = [[column[tag] for tag in _listed(name or "[]") if tag in column] for name in names]
    marks = np.zeros((len(names), len(tags)), dtype=bool)
    marks[np.arange(len(sets)).repeat([*map(len, sets)]), [*chain.from_iterable(sets)]] = True
    return marks


def _distinct_rows(values: Any) -> tuple[Ints, Ints]:
    """Where each distinct row first comes, and which of those each row is."""
    rows = np.ascontiguousarray(values).view(f"V{values.itemsize * values.shape[1]}").reshape(len(values))
    _, first, codes = np.unique(rows, return_index=True, return_inverse=True)
    return first, codes.astype(np.int32)


def _text(cell: Any) -> Any:
    cell = cell.tolist() if hasattr(cell, "tolist") else [*cell] if isinstance(cell, tuple | set | frozenset) else cell
    if not isinstance(cell, list | dict):
        return cell if isinstance(cell, str) or name_of(cell) else NO_LABEL
    return json.dumps(cell, default=lambda item: item.item() if hasattr(item, "item") else name_of(item))


def _name(tags: Iterable[str] | None) -> str:
    return "" if tags is None else f"[{', '.join(map(encode_basestring_ascii, sorted({*tags} - {''})))}]"


def _cell(text: str, known: set[str]) -> Cell:
    """Only text in quotes is sure to be a name, and no mark of 0 or 1. The tags are `known` in lower case too."""
    if text in known or text in _NO_TAGS:
        return [text] if text in known else []
    if len(text) > _LONGEST:
        raise InputError(f"a label passes the limit of {_LONGEST:,} characters; list only the tags that apply")
    if text.startswith('["'):  # the usual case, at a fifth of the cost
        with suppress(ValueError):
            return _listed(text)
    if text == "None":
        raise InputError(
            "the label 'None' may mean no tags or no label; say which with --label-map None=none or --label-map None="
        )
    if _is_empty(text):
        return None
    if text.startswith('{"choices":'):  # as Label Studio's tables have several
        text = text.removeprefix('{"choices":').removesuffix("}").strip()
    if inside := _BRACKETED.fullmatch(text := _SCALAR.sub(r"\1\2", text)):
        if cell := _parsed(text):
            return cell
        if re.search("""(^|[\\s,])['"]""", text := inside[1]):
            return [single or double or bare for single, double, bare in _ITEM.findall(text)]
    for delimiter in _DELIMITERS:
        items = [*filter(None, map(name_of, re.split(delimiter, text)))]
        if all(item.casefold() in known or item.isdecimal() or item in _TRUTHS for item in items):
            break
    return [item if item in known and not item.isdecimal() else _TRUTHS.get(item, item) for item in items]


def _parsed(text: str) -> Cell:
    """JSON, or a record as Python prints it. Python would take NumPy's ['a' 'b'] for one tag."""
    cell: Any = None
    for parse in (json.loads, ast.literal_eval) if _RECORD.search(text) else (json.loads,):
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            cell = cell or parse(text)
    items = cell.values() if isinstance(cell, dict) else cell or ()
    if not all(isinstance(item, str | int | float | None) for item in items) or (not cell and _RECORD.search(text)):
        raise InputError(
            f"the label {text[:60]!r} is neither a list of tags nor a record of marks; list the tags' names"
        )
    return {str(tag): mark for tag, mark in cell.items()} if isinstance(cell, dict) else cell and [*cell]


def _is_empty(text: str) -> bool:
    return is_blank(text) or is_no_answer(text)


def _are_marks(cell: list[Any]) -> bool:
    return all(not isinstance(item, str) and (item in (0, 1) or is_blank(name_of(item))) for item in {*cell})


def _marked(cell: dict[str, Any], tags: Names) -> list[str] | None:
    """The tags that are marked 1. None if no tag is marked at all."""
    words = {mark: name_of(mark).casefold() for mark in {*cell.values()}}
    if all(map(_is_empty, words.values())):
        return None
    marks = dict(zip(_tags_named((*cell,), tags), map(words.__getitem__, cell.values()), strict=True))
    if unmarked := [tag for tag in tags if marks[tag] not in MARKS]:
        raise InputError(
            f"a label has {marks[unmarked[0]][:60]!r}, which is neither 0 nor 1, for {listing(unmarked)}; give every "
            "tag one or the other in a labelled row, and leave them all empty in any other"
        )
    return [tag for tag, mark in marks.items() if MARKS.get(mark)]


@lru_cache(maxsize=4)
def _tags_named(columns: Names, tags: Names) -> list[str]:
    names = Labels.of([name if name in tags else AFFIX.sub("", name) for name in columns])
    spelt = names.spelt_as(tags, positions=True).to_list()
    if lacking := sorted({*tags}.difference(spelt)):
        raise InputError(
            f"the labels mark {listing(columns)}, but not {listing(lacking)}; give each tag a 0 or 1 under its own name"
        )
    return spelt
