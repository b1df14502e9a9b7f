"""Which column joins a source's rows to the labels that lie apart. Names decide, and values can only rule one out."""

from typing import TypeAlias

import numpy as np
import polars as pl

from leery.errors import InputError, listing
from leery.labels import convert
from leery.readers import cells
from leery.readers.formats.table import Table
from leery.readers.keywords import NAMES, is_index, is_key, keyword, role_of
from leery.readers.labelfile import MOSTLY, LabelFile, counts_rows, tells_apart
from leery.readers.schema import View

_IN_ORDER = "if they are one for each row, in the rows' order, say --column id= (columns={'id': None})"

Key: TypeAlias = tuple[str | None, str]
"""A column of the source, or None for its row numbers, and the column of the labels that holds the same."""


def key_of(file: LabelFile, view: View) -> Key | None:
    """As a source's first table shows it. None if the labels are to be taken in order."""
    columns = view.options.columns or {}
    if "id" in columns and not columns["id"]:
        return (None, "id") if file.is_sample else None
    if "id" in columns:
        key = _named_key(file, view)
    elif columns.get("labels:id") and file.key:
        own = None if is_index(file.key) else view.column("id")  # an index has the rows' numbers
        key = next(iter(view.matches(file.key)), own), file.key
    else:
        key = _likely_key(file, view)
    if key is None and (others := [name for name in file.others if not is_index(name)]):
        raise InputError(
            f"the labels have {listing(others)} beside them, but no column of ids that the rows have too; give "
            f"both files one of the same name, or name it with --column id=NAME. Or, {_IN_ORDER}"
        )
    for name in file.others if key is None else []:
        _refuse_shuffled(file, view, name)
    return key


def _named_key(file: LabelFile, view: View) -> Key | None:
    """The user has named the column in at least one of the two. The other's is its own column of ids."""
    wanted = (view.options.columns or {})["id"]
    ours = view.column("id")
    if ours is None or not (view.chosen("id") or wanted in file.names):
        raise view.missing([wanted], "id")
    return None if file.key is None else (ours, file.key)


def _likely_key(file: LabelFile, view: View) -> Key | None:
    """Of the columns that both have, or each one's own column of ids, the one that is most plainly a row's."""
    table, own = view.table, view.column("id")
    if file.is_sample:
        return "custom_id" if "custom_id" in view.names else own, "id"
    names = [name for name in file.others if not role_of(name) and (keyword(name) != "id" or name == file.key)]
    shared = [
        (mine, name) for name in names for mine in view.matches(name)[:1] if _could_be_key(file, table, mine, name)
    ]
    pairs = list(shared)
    if file.key and keyword(file.key) in NAMES["id"] and not view.matches(file.key):
        keys = [own] if own else [name for name in view.names if is_key(name) and _distinct(table, name) > MOSTLY]
        pairs += [(keys[0], file.key)] if len(keys) == 1 else []

    def worth(pair: tuple[str, str]) -> tuple[bool, bool, bool, float]:
        distinct, word = _distinct(table, pair[0]), keyword(pair[1])
        return distinct > MOSTLY or word in NAMES["id"], pair in shared, word in NAMES["id"], distinct

    for pair in sorted(pairs, key=worth, reverse=True):
        if keyword(pair[1]) != "id" and not is_index(pair[1]):
            return pair
        witnesses = [other for other in shared if other != pair]  # each file may have numbered its own lines
        if not any(_contradicts(file, table, pair, other) for other in witnesses):
            if not witnesses:
                file.refuse_own_numbering(pair[1], ids_in(table, pair[0]))
            return pair
    return None


def _could_be_key(file: LabelFile, table: Table, mine: str, name: str) -> bool:
    """Of two columns with one name: whether that is an id's or index's, or they tell rows apart, as file names do."""
    if not _could_hold_ids(table[mine]):
        return False
    ours, theirs = ids_in(table, mine), file.ids(name)
    if is_key(name):
        return True
    if not is_index(name) and ours.dtype != pl.String:  # numbers may be a quantity
        return ours.n_unique() == len(ours)
    if not is_index(name):  # every row may have come twice
        return tells_apart(ours) or (tells_apart(theirs) and 2 * ours.n_unique() >= len(ours))
    if ours.equals(ids_in(table, None)):  # it was reset, perhaps after the rows were shuffled
        return False
    return not counts_rows(theirs) or bool(ours.cast(pl.String).is_in(theirs.cast(pl.String).implode()).all())


def _refuse_shuffled(file: LabelFile, view: View, name: str) -> None:
    """An index that has every row's number, in another order. The rows may or may not have been shuffled with it."""
    if not (index := file.ids(name)).is_sorted() and counts_rows(index.sort()) and index.min() == 0:
        remedy = f"--column '{'id' if view.matches(name) else 'labels:id'}={name}'"
        raise InputError(
            f"the labels' index, {name!r}, may be in another order than the rows; to join them by it, say {remedy}. "
            f"Or, {_IN_ORDER}"
        )


def _contradicts(file: LabelFile, table: Table, key: tuple[str, str], other: tuple[str, str]) -> bool:
    """Whether most of the rows and labels that a key brings together differ in another column that could be one."""
    ours = pl.DataFrame({"key": ids_in(table, key[0]), "ours": ids_in(table, other[0])}).cast(pl.String)
    theirs = pl.DataFrame({"key": file.ids(key[1]), "theirs": file.ids(other[1])}).cast(pl.String)
    met = ours.unique("key").join(theirs, on="key").drop_nulls()
    if met.is_empty():  # nothing speaks for the key, so a column that does as well is the safer
        return is_key(other[1]) and _distinct(table, other[0]) >= _distinct(table, key[0])
    alike = is_key(other[1]) or theirs["theirs"].is_in(ours["ours"].implode()).any()  # in more than its name
    return alike and 2 * (met["ours"] != met["theirs"]).sum() > len(met)


def _could_hold_ids(column: pl.Series) -> bool:
    return column.dtype == pl.Binary or (cells.is_plain(column) and not cells.has_fractions(column))


def _distinct(table: Table, name: str) -> float:
    """The share of the rows that a column tells apart."""
    return ids_in(table, name).n_unique() / table.rows if _could_hold_ids(table[name]) else 0.0


def ids_in(table: Table, key: str | None) -> pl.Series:
    """Without a key, the rows' numbers."""
    start = table.before + table.start
    return convert.to_ids(cells.ids(table[key], typed=table.typed) if key else np.arange(start, start + table.rows))
