"""Labels that come apart from the predictions: joined by a key that both have, or else by their order."""

import io
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from leery.errors import InputError, listing, located
from leery.predictions import Predictions, convert
from leery.predictions.checks import SLACK
from leery.predictions.classes import name_of
from leery.predictions.columns import Columns
from leery.predictions.joining import LabelsById
from leery.predictions.labels import Labels
from leery.predictions.spec import Spec
from leery.readers import cells
from leery.readers.formats.sources import tables
from leery.readers.formats.stream import WHOLE
from leery.readers.formats.table import Table
from leery.readers.keywords import is_index, is_key, keyword, role_of
from leery.readers.options import Options
from leery.readers.schema import View
from leery.stats.arrays import Floats

_ONE_EACH = "give one per row, under a header called label, or give both files a column of ids (--column id=NAME)"
_DEFUSED = r"^'('*\s*[=+\-@])"  # how leery's own tables keep a spreadsheet from taking text for a formula


class KeyedLabels(NamedTuple):
    """Labels with their ids and, if it was given, each row's chance of having been picked."""

    ids: Any
    labels: Any
    chance: Floats | None


def read_labels(source: Any, **options: Any) -> KeyedLabels:
    """The labels that are filled in, from a file, a folder, an object, or the bytes of a request.

    >>> read_labels(b"id,label\\n7,cat\\n8,\\n")
    KeyedLabels(ids=array([7]), labels=array(['cat'], dtype=object), chance=None)

    Of the options of `read`, `columns` and `label_map` apply.
    """
    file = LabelFile(io.BytesIO(source) if isinstance(source, bytes) else source, Options(**options))
    key = file.own_key or next((name for name in file.names if is_key(name)), None)
    if key is None:
        raise InputError(f"the labels have no ids among {listing(file.names)}; add a column called id")
    joined = LabelsById(file.ids(key), file.labels(key), file.numbers("chance"))
    names = np.array(joined.labels.names, dtype=object)[joined.labels.codes]
    return KeyedLabels(joined.ids.to_numpy(), names, joined.chance)


def labels_in_order(source: Any, **options: Any) -> Labels:
    """One label for each row of something else, such as a model's inputs."""
    return LabelFile(source, Options(**options)).labels(None)


class LabelFile:
    """The columns of one source of labels, which may be several files."""

    def __init__(self, source: Any, options: Options) -> None:
        several = isinstance(source, list) and source and all(isinstance(each, PurePath) for each in source)
        found = [table for each in (source if several else [source]) for table in tables(each, WHOLE)]
        if not found:
            raise InputError("the labels given are empty; give at least one")
        for table in found:
            with located(table.file or "labels"):
                table.refuse_faults()
        self._views = [View(table, options, None, lenient=True) for table in found]
        self.names, self.own_key = found[0].names, self._views[0].column("id")

    def labels(self, key: str | None) -> Labels:
        """As the user has mapped them. `key` is known to be no column of labels."""
        labels = Labels.join([_labels_in(view, key) for view in self._views])
        return labels.mapped(self._views[0].options.label_map or {})

    def ids(self, key: str) -> pl.Series:
        parts = []
        for view in self._views:
            if (name := next(iter(view.matches(key)), None) or view.column("id")) is None:
                raise InputError(f"{view.table.file}: it has no column {key!r}; give every file of labels the same ids")
            parts.append(cells.ids(_as_written(view.table, name), typed=view.table.typed).to_frame("id"))
        return pl.concat(parts, how="vertical_relaxed").to_series()

    def numbers(self, name: str) -> Floats | None:
        """A column such as `chance`, which only some of the files may have."""
        if not any(view.matches(name) for view in self._views):
            return None
        return np.concatenate([cells.numbers(view.table[(view.matches(name) or [name])[0]]) for view in self._views])


class Join:
    """A labels file beside the tables of one source. The first of those shows what the two share.

    Attributes:
        key: the source's column that the labels are joined by, or that is checked as they are taken in order.
        labels: all of them.
    """

    def __init__(self, file: LabelFile, view: View) -> None:
        self.key, theirs = _shared_key(file, view)
        self.labels = file.labels(theirs)
        self._ids = None if theirs is None else file.ids(theirs)
        self._chance = file.numbers("chance")
        self._confidence = file.numbers("confidence") if theirs and not self.key else None
        self._by_id: LabelsById | None = None
        self._in_order = self._ids is None or (self.key is not None and self._only_groups_rows(view.table))

    def _only_groups_rows(self, table: Table) -> bool:
        """Whether the key repeats, as a customer's would, and does so alike in both files."""
        assert self._ids is not None and self.key is not None
        ours = cells.ids(table[self.key], typed=table.typed).cast(pl.String)
        return ours.n_unique() < len(ours) and ours.equals(self._ids.head(len(ours)).cast(pl.String))

    def beside(self, table: Table, classes: tuple[str, ...]) -> tuple[Labels, Floats | None]:
        """The labels of a table's rows, and their chances."""
        rows = slice(table.before + table.start, table.before + table.start + table.rows)
        ours = (
            pl.Series(np.arange(rows.start, rows.stop))
            if self.key is None
            else cells.ids(table[self.key], typed=table.typed)
        )
        if not self._in_order:
            if self._by_id is None:
                self._by_id = LabelsById(self._ids, cells.without_missing(self.labels, classes), self._chance)
            # The classes are not known yet, so every label stands for itself.
            spec = Spec("top", tuple(filter(None, self._by_id.labels.names)), "named")
            blank = Columns(np.zeros(table.rows), np.zeros(table.rows, np.int32), ids=convert.to_ids(ours))
            found = self._by_id.onto(spec, blank, np.empty(0, np.int64))
            assert found.labels is not None
            return found.labels, found.chance
        if rows.stop > len(self.labels):
            raise InputError(f"there are only {len(self.labels):,} labels for at least {rows.stop:,} rows; {_ONE_EACH}")
        if self._ids is not None and (differ := ours.cast(pl.String) != self._ids[rows].cast(pl.String)).any():
            row = differ.arg_true()[0]
            raise InputError(
                f"{table.place(row)} has {self.key} {ours[row]!r}, but its label has {self._ids[rows][row]!r}; "
                "sort both files the same way, or give each row an id of its own"
            )
        return self.labels[rows], None if self._chance is None else self._chance[rows]

    def check_row_numbers(self, rows: Predictions, table: Table) -> None:
        """Ids that are taken for row numbers must lead to rows with the confidence that stands beside them."""
        if self._confidence is None or self._ids is None:
            return
        places = table.before + table.start + np.delete(np.arange(table.rows), rows.skipped)
        _, ours, theirs = np.intersect1d(places, cells.numbers(self._ids), return_indices=True)
        if 2 * np.count_nonzero(np.abs(rows.confidence[ours] - self._confidence[theirs]) > SLACK) > len(ours):
            raise InputError(
                "it has no ids, and the labels' ids are not its row numbers either, since the confidences differ; "
                "give the log that the sample was drawn from, or name its ids with --column id=NAME"
            )

    def finish(self, rows: int | None) -> None:
        """Say how many labels matched. `rows` is how many the source has, unless it may yet grow."""
        if self._by_id is not None:
            self._by_id.report()
        elif rows not in (None, len(self.labels)):
            unnamed = len(self.labels) - 1 == rows and self.labels.names[self.labels.codes[0]] == "0"
            cause = ", so the first, 0, may be the header that pandas gives an unnamed column" if unnamed else ""
            raise InputError(f"there are {len(self.labels):,} labels for {rows:,} rows{cause}; {_ONE_EACH}")


def _shared_key(file: LabelFile, view: View) -> tuple[str | None, str | None]:
    """The key's column in the source and in the labels. Only the second, if the labels' ids are row numbers."""
    ours, chosen = view.column("id"), (view.options.columns or {}).get("id", ...)
    if not chosen:
        return None, None
    if chosen is not ...:
        if not view.chosen("id"):
            raise view.missing([chosen], "id")
        return (ours, file.own_key) if file.own_key else (None, None)
    if file.own_key == "id" and "chance" in map(keyword, file.names):  # as `leery sample` writes it
        return ("custom_id" if "custom_id" in view.names else ours), "id"

    others = [name for name in file.names if not (role_of(name) or is_index(name) or keyword(name) == "chance")]
    pairs = [(mine, name) for name in others for mine in view.matches(name)[:1] if len(file.names) > 1]
    if not any(is_key(name) for _, name in pairs):
        ours = ours or next((name for name in view.names if is_key(name)), None)
        pairs += [(ours, file.own_key)] if ours and file.own_key else []
    ranked = []
    for mine, name in pairs:
        if cells.is_plain(view.table[mine]) and not cells.has_fractions(view.table[mine]):
            theirs, own = file.ids(name).cast(pl.String), cells.ids(view.table[mine], typed=view.table.typed)
            distinct = theirs.n_unique() / len(theirs)
            named_alike = is_key(name) and keyword(name) == keyword(mine)
            overlap = own.cast(pl.String).is_in(theirs.implode()).sum() / min(len(own), len(theirs))
            if named_alike or (distinct > 0.9 and overlap > (0.9 if own.dtype.is_integer() else 0)):
                ranked.append((distinct, named_alike, mine, name))
    return max(ranked)[2:] if ranked else (None, None)


def _labels_in(view: View, key: str | None) -> Labels:
    table = view.table
    others = [name for name in table.names if not (is_index(name) or is_key(name) or keyword(name) == "chance")]
    others = [name for name in others if name != key]
    with located(table.file or "labels"):
        name = others[0] if len(others) == 1 else view.column("label")
        if name is None:
            raise InputError(f"any of {listing(table.names)} could hold the labels; say which with --column label=NAME")
        labels = cells.names(_as_written(table, name))
    # A bare list of names has lost its first to the header.
    bare = table.lines is not None and table.titled and table.start == 0 and len(table.names) == 1
    if bare and not role_of(name) and name_of(name) in labels.names:
        return Labels.join([Labels.of([name]), labels])
    return labels


def _as_written(table: Table, name: str) -> pl.Series:
    return table[name] if table.typed else table[name].str.replace(_DEFUSED, "$1")
