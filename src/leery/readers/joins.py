"""How labels from a file of their own find their rows: by a key that both have, or else by their order."""

import warnings

import numpy as np
import polars as pl

from leery.errors import InputError, LeeryWarning
from leery.labels import UNLABELLED, Delivery, Labels, convert
from leery.predictions import Predictions
from leery.predictions.checks import SLACK
from leery.predictions.joining import LabelJoin
from leery.readers import cells
from leery.readers.formats.table import Table
from leery.readers.keywords import NAMES, is_index, is_key, keyword, role_of
from leery.readers.labelfile import LabelFile
from leery.readers.schema import View
from leery.stats.arrays import Floats

_ONE_EACH = "give one per row, under a header called label, or give both files a column of ids (--column id=NAME)"
_MOSTLY = 0.9


class InOrder:
    """One label for each row. A `key` that both have, under the name `theirs` in the file, confirms the order."""

    def __init__(self, file: LabelFile, key: str | None, theirs: str | None) -> None:
        self.key, self.labels, self._chance = key, file.labels(theirs), file.numbers("chance")
        self._ids = None if theirs is None else file.ids(theirs).cast(pl.String)

    def beside(self, table: Table, own: Labels | None, classes: tuple[str, ...]) -> tuple[Labels, Floats | None]:
        """The labels of a table's rows, in place of their `own`, and their chances."""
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

    def finish(self, rows: int | None) -> None:
        """`rows` is how many the source has, unless it may yet grow."""
        if rows not in (None, len(self.labels)):
            unnamed = len(self.labels) - 1 == rows and self.labels.names[self.labels.codes[0]] == "0"
            cause = ", so the first, 0, may be the header that pandas gives an unnamed column" if unnamed else ""
            raise InputError(f"there are {len(self.labels):,} labels for {rows:,} rows{cause}; {_ONE_EACH}")


class ById:
    """Labels for any of the rows, by the source's column `key` or, without one, by row number."""

    def __init__(self, file: LabelFile, key: str | None, theirs: str) -> None:
        self.key, self.labels, self._ids = key, file.labels(theirs), file.ids(theirs)
        self._chance, self._confidence = file.numbers("chance"), None if key else file.numbers("confidence")
        self._index: LabelJoin | None = None

    def beside(self, table: Table, own: Labels | None, classes: tuple[str, ...]) -> tuple[Labels, Floats | None]:
        """The labels of a table's rows, and their chances. Rows that get none keep their `own`."""
        if self._index is None:
            self._index = LabelJoin(Delivery.of(self._ids, cells.without_missing(self.labels, classes), self._chance))
        labels, chance = self._index.look_up(
            convert.to_ids(_ids_in(table, self.key)), None, None, classes, positions=False
        )
        return labels if own is None else _together(labels, own, table, classes), chance

    def check_row_numbers(self, rows: Predictions, table: Table) -> None:
        """Ids that are taken for row numbers must lead to rows with the confidence that stands beside them."""
        if self._index is not None:
            self._index.note(rows.spec, rows.columns)
        if self._confidence is None:
            return
        places = np.delete(_ids_in(table, None).to_numpy(), rows.skipped)
        _, ours, theirs = np.intersect1d(places, cells.numbers(self._ids), return_indices=True)
        if 2 * np.count_nonzero(np.abs(rows.confidence[ours] - self._confidence[theirs]) > SLACK) > len(ours):
            raise InputError(
                "it has no ids, and the labels' ids are not its row numbers either, since the confidences differ; "
                "give the log that the sample was drawn from, or name its ids with --column id=NAME"
            )

    def finish(self, rows: int | None) -> None:
        """Say how many labels matched."""
        if self._index is not None:
            self._index.report()


def join_of(file: LabelFile, view: View) -> InOrder | ById:
    """The way that a source's first table shows."""
    key, theirs = _shared_key(file, view)
    if theirs is None:
        return InOrder(file, None, None)
    if key is not None and _only_groups_rows(_ids_in(view.table, key), file.ids(theirs), key):
        return InOrder(file, key, theirs)
    return ById(file, key, theirs)


def _only_groups_rows(ours: pl.Series, theirs: pl.Series, key: str) -> bool:
    """Whether a key repeats, as a customer's id would, and comes in the same order in both."""
    alike = len(ours) <= len(theirs) and not (ours.cast(pl.String) != theirs.head(len(ours)).cast(pl.String)).any()
    return alike and (ours if keyword(key) in NAMES["id"] else theirs).is_duplicated().any()


def _shared_key(file: LabelFile, view: View) -> tuple[str | None, str | None]:
    """The key's column in the source and in the labels. Only the second, if the labels' ids are row numbers."""
    ours, columns = view.column("id"), view.options.columns or {}
    if "id" in columns:
        if columns["id"] and not view.chosen("id"):
            raise view.missing([columns["id"]], "id")
        return (ours, file.key) if ours and file.key else (None, None)
    if file.key == "id" and "chance" in map(keyword, file.names):  # as `leery sample` writes it
        return "custom_id" if "custom_id" in view.names else ours, "id"

    others = [name for name in file.names if file.names[1:] and not (role_of(name) or keyword(name) == "chance")]
    pairs = [(mine, name) for name in others for mine in view.matches(name)[:1]]
    if not any(is_key(name) for _, name in pairs) and file.key and keyword(file.key) in NAMES["id"]:
        pairs += [(mine, file.key) for mine in filter(is_key, view.names)]
    ranked = [(worth, mine, name) for mine, name in pairs if (worth := _worth(file, view.table, mine, name))]
    return max(ranked)[1:] if ranked else (None, None)


def _worth(file: LabelFile, table: Table, mine: str, name: str) -> tuple[float, bool] | None:
    """How well two columns do as a key: by how many of its values differ, and then by its name. None if they don't."""
    if not cells.is_plain(table[mine]) or cells.has_fractions(table[mine]):
        return None
    ours, theirs = _ids_in(table, mine), file.ids(name).cast(pl.String)
    distinct, named = theirs.n_unique() / len(theirs), is_key(name) and keyword(name) == keyword(mine)
    overlap = ours.cast(pl.String).is_in(theirs.implode()).sum() / min(len(ours), len(theirs))
    enough = _MOSTLY if ours.dtype.is_integer() else 0  # integers also meet by chance
    by_values = min(distinct, ours.n_unique() / len(ours)) > _MOSTLY and overlap > enough
    if is_index(mine) and ours.equals(_ids_in(table, None)):  # it was reset, perhaps after the rows were shuffled
        if by_values and not ours.cast(pl.String).equals(theirs.head(len(ours))):
            message = (
                f"the labels are taken in order, though their column {name!r} is in another order than the rows'; "
                f"to join them by it, say --column 'id={name}'"
            )
            warnings.warn(message, LeeryWarning, stacklevel=2)
        return None
    return (distinct, named) if named or by_values else None


def _ids_in(table: Table, key: str | None) -> pl.Series:
    """Without a key, the rows' numbers."""
    start = table.before + table.start
    return cells.ids(table[key], typed=table.typed) if key else pl.Series(np.arange(start, start + table.rows))


def _together(given: Labels, own: Labels, table: Table, classes: tuple[str, ...]) -> Labels:
    """Labels for every row replace the rows' own. Labels for some are added to those, and must agree with them."""
    both = Labels.join(
        [cells.without_missing(each, classes).spelt_as(classes, positions=True) for each in (given, own)]
    )
    known = (both.index_in(classes) != UNLABELLED).reshape(2, -1)
    new, old = both.codes.reshape(2, -1)
    if known[0].all():
        return given
    for row in np.flatnonzero(known.all(axis=0) & (new != old))[:1]:
        raise InputError(
            f"{table.place(int(row))} has two different labels, {both.names[old[row]]!r} beside it and "
            f"{both.names[new[row]]!r} in the labels; keep one or, to go by the labels alone, say --column label="
        )
    written = Labels.join([given, own])
    return Labels(np.where(known[0], written.codes[: len(given)], written.codes[len(given) :]), written.names)
