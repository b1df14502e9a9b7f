"""How labels from a file of their own meet a source's rows: by a key that both have or, for a bare list, in order."""

from dataclasses import replace

import numpy as np
import polars as pl

from leery.errors import InputError, listing
from leery.labels import Labels, convert
from leery.labels.keys import keys_of, search
from leery.predictions import LabelJoin, Predictions
from leery.predictions.checks import SLACK
from leery.readers import cells
from leery.readers.formats.table import Table
from leery.readers.keywords import NAMES, is_index, is_key, keyword, role_of
from leery.readers.labelfile import MOSTLY, LabelFile, counts_rows, tells_apart
from leery.readers.schema import Schema, View
from leery.stats.arrays import Floats

_ONE_EACH = "give one per row, under a header called label, or give both files a column of ids (--column id=NAME)"
_IN_ORDER = "if they are one for each row, in the rows' order, say --column id= (columns={'id': None})"
_FEW = 0.1  # of a sample's rows may have another confidence, such as those that share an id

Key = tuple[str | None, str]
"""A column of the source, or None for its row numbers, and the column of the labels that holds the same."""


class InOrder:
    """One label for each row. A `key` that both have, under the name `theirs` in the file, confirms the order."""

    def __init__(self, file: LabelFile, key: str | None = None, theirs: str | None = None) -> None:
        self.key, self.labels, self._chance = key, file.labels(theirs), file.chance()
        self._ids = None if theirs is None else file.ids(theirs).cast(pl.String)

    def beside(self, view: View, schema: Schema, chance: Floats | None) -> tuple[Labels, Floats | None]:
        """The labels of a table's rows, in place of their own, and their chances."""
        table = view.table
        rows = slice(table.before + table.start, table.before + table.start + table.rows)
        if rows.stop > len(self.labels):
            raise InputError(f"there are only {len(self.labels):,} labels for at least {rows.stop:,} rows; {_ONE_EACH}")
        if self._ids is not None:
            ours, theirs = _ids_in(table, self.key).cast(pl.String), self._ids[rows]
            for row in (ours != theirs).arg_true()[:1]:
                raise InputError(
                    f"{table.place(row)} has {self.key} {ours[row]!r}, but its label has {theirs[row]!r}; "
                    "sort both files the same way, or give each row an id of its own (--column id=NAME)"
                )
        return self.labels[rows], None if self._chance is None else self._chance[rows]

    def noted(self, rows: Predictions, table: Table) -> Predictions:
        return rows

    def finish(self, rows: int | None) -> None:
        """`rows` is how many the source has, unless it may yet grow."""
        if rows not in (None, len(self.labels)):
            unnamed = len(self.labels) - 1 == rows and self.labels.names[self.labels.codes[0]] == "0"
            cause = ", so the first, 0, may be the header that pandas gives an unnamed column" if unnamed else ""
            raise InputError(f"there are {len(self.labels):,} labels for {rows:,} rows{cause}; {_ONE_EACH}")


class ById:
    """Labels for any of the rows, by the source's column `key` or, without one, by row number."""

    def __init__(self, file: LabelFile, key: str | None, theirs: str) -> None:
        self._delivery = file.delivery(theirs)
        self.key, self.labels = key, self._delivery.labels
        self._sample = _Sample(self._delivery.ids, file.numbers("confidence")) if _is_sample(file) else None
        self._join: LabelJoin | None = None

    def beside(self, view: View, schema: Schema, chance: Floats | None) -> tuple[Labels, Floats | None]:
        """The labels of a table's rows, and their chances. Rows that get none keep their own."""
        classes, own = _classes_so_far(view, schema), view.labels(schema.label)
        if self._join is None:
            self._join = LabelJoin(replace(self._delivery, labels=cells.without_missing(self.labels, classes)))
        own = None if own is None else cells.without_missing(own, classes)
        numbered = schema.naming == "named" and (schema.width or 0) > 1  # elsewhere, `extract` must see the numbers
        return self._join.look_up(_ids_in(view.table, self.key), own, chance, classes, positions=numbered)

    def noted(self, rows: Predictions, table: Table) -> Predictions:
        """The rows that a table has become, with the counts of their labels."""
        assert self._join is not None
        if self._sample is not None:
            ids = rows.columns.ids if self.key else pl.Series(np.delete(_ids_in(table, None).to_numpy(), rows.skipped))
            self._sample.compare(ids, rows)
        return replace(rows, label_counts=self._join.note(rows.spec, rows.columns))

    def finish(self, rows: int | None) -> None:
        """Say how many labels matched."""
        if self._sample is not None and self._sample.differ > _FEW * self._sample.found:
            raise InputError(
                f"the labels' ids are not its {'ids' if self.key else 'row numbers'}, since the confidences differ on "
                f"{self._sample.differ:,} of {self._sample.found:,} rows; give the sample with the ids that it was "
                "written with, and the log that it was drawn from, or name the log's ids with --column id=NAME"
            )
        if self._join is not None:
            self._join.report()


class _Sample:
    """A sample's ids must lead to rows with the confidence that stands beside them. A tool may have renumbered it."""

    def __init__(self, ids: pl.Series, confidence: Floats) -> None:
        keys = keys_of(ids)[~np.isnan(confidence)]
        order = keys.argsort()
        self._keys, self._confidence = keys[order], confidence[~np.isnan(confidence)][order]
        self.found = self.differ = 0

    def compare(self, ids: pl.Series | None, rows: Predictions) -> None:
        if ids is not None:
            among, places = search(self._keys, keys_of(ids))
            ours, theirs = rows.confidence[among], self._confidence[places]
            alike = np.abs(ours - theirs) <= SLACK
            if len(rows.classes) == 2:  # under another threshold, the confidence is the other class's
                alike |= np.abs(1 - ours - theirs) <= SLACK
            self.found, self.differ = self.found + len(among), self.differ + int(np.count_nonzero(~alike))


def join_of(file: LabelFile, view: View) -> InOrder | ById:
    """The way that a source's first table shows."""
    columns = view.options.columns or {}
    if "id" in columns and not columns["id"]:
        return ById(file, None, "id") if _is_sample(file) else InOrder(file)
    if (found := _named_key(file, view) if "id" in columns else _likely_key(file, view)) is None:
        if others := [name for name in file.others if not is_index(name)]:
            raise InputError(
                f"the labels have {listing(others)} beside them, but no column of ids that the rows have too; give "
                f"both files one of the same name, or name it with --column id=NAME. Or, {_IN_ORDER}"
            )
        return InOrder(file)
    key, theirs = found
    if key is not None and _only_groups_rows(_ids_in(view.table, key), file.ids(theirs)):
        return InOrder(file, key, theirs)
    return ById(file, key, theirs)


def _only_groups_rows(ours: pl.Series, theirs: pl.Series) -> bool:
    """Whether a key repeats, as a customer's id would, and comes in the same order in both."""
    alike = len(ours) <= len(theirs) and not (ours.cast(pl.String) != theirs.head(len(ours)).cast(pl.String)).any()
    return alike and ours.is_duplicated().any()


def _is_sample(file: LabelFile) -> bool:
    """Whether it is as `leery sample` writes it."""
    return file.key == "id" and "chance" in map(keyword, file.names)


def _named_key(file: LabelFile, view: View) -> Key | None:
    """The user has named the column in at least one of the two. The other's is its own column of ids."""
    wanted = (view.options.columns or {})["id"]
    ours = view.column("id")
    if ours is None or not (view.chosen("id") or wanted in file.names):
        raise view.missing([wanted], "id")
    return None if file.key is None else (ours, file.key)


def _likely_key(file: LabelFile, view: View) -> Key | None:
    """By the columns' names. Their values can only rule a column out."""
    table, own = view.table, view.column("id")
    if _is_sample(file):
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
        witnesses = [other for other in shared if other != pair and is_key(other[1])]
        if keyword(pair[1]) == "id" or is_index(pair[1]):  # each file may have numbered its own lines
            if any(_contradicts(file, table, pair, other) for other in witnesses):
                continue
            if not witnesses:
                file.refuse_own_numbering(pair[1])
        return pair
    return None


def _could_be_key(file: LabelFile, table: Table, mine: str, name: str) -> bool:
    """Of two columns with one name: whether that is an id's or index's, or they tell rows apart, as file names do."""
    if not cells.is_plain(table[mine]) or cells.has_fractions(table[mine]):
        return False
    ours, theirs = _ids_in(table, mine), file.ids(name)
    if is_key(name):
        return True
    if not is_index(name):
        return tells_apart(ours) if ours.dtype == pl.String else ours.n_unique() == len(ours)  # it may be a quantity
    if ours.equals(_ids_in(table, None)):  # it was reset, perhaps after the rows were shuffled
        if not counts_rows(theirs) and not theirs.is_sorted() and counts_rows(theirs.sort()) and theirs.min() == 0:
            raise InputError(
                f"the labels' index, {name!r}, is in another order than the rows'; to join them by it, say "
                f"--column 'id={name}'. Or, {_IN_ORDER}"
            )
        return False
    return not counts_rows(theirs) or bool(ours.cast(pl.String).is_in(theirs.cast(pl.String).implode()).all())


def _contradicts(file: LabelFile, table: Table, key: tuple[str, str], other: tuple[str, str]) -> bool:
    """Whether most of the rows and labels that a key brings together differ in another column of ids."""
    ours = pl.DataFrame({"key": _ids_in(table, key[0]), "ours": _ids_in(table, other[0])}).cast(pl.String)
    theirs = pl.DataFrame({"key": file.ids(key[1]), "theirs": file.ids(other[1])}).cast(pl.String)
    met = ours.unique("key").join(theirs, on="key").drop_nulls()
    return 2 * (met["ours"] != met["theirs"]).sum() > len(met)


def _classes_so_far(view: View, schema: Schema) -> tuple[str, ...]:
    """Those that a label may be. A log of winners shows them as it goes."""
    winners = cells.names(view.table[schema.scores[0]]).used() if schema.shape == "top" else []
    known = schema.classes or (() if view.like is None else view.like.classes)
    return tuple(dict.fromkeys(filter(None, (*known, *winners))))


def _distinct(table: Table, name: str) -> float:
    """The share of the rows that a column tells apart."""
    return table[name].n_unique() / table.rows if cells.is_plain(table[name]) else 0.0


def _ids_in(table: Table, key: str | None) -> pl.Series:
    """Without a key, the rows' numbers."""
    start = table.before + table.start
    return convert.to_ids(cells.ids(table[key], typed=table.typed) if key else np.arange(start, start + table.rows))
