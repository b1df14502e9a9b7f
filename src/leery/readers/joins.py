"""How labels from a file of their own meet a source's rows: by a key that both have or, for a bare list, in order."""

import io
import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from leery.errors import InputError, LeeryWarning, listing
from leery.labels import Delivery, LabelCounts, Labels, SampleCheck, tags
from leery.labels.classes import positions_as_names
from leery.options import Options
from leery.predictions import LabelJoin, Predictions, Task
from leery.predictions.joining import Met
from leery.readers import cells
from leery.readers.formats.stream import LIVE
from leery.readers.formats.table import Table
from leery.readers.joinkey import ids_in, key_of
from leery.readers.labelfile import LabelFile
from leery.readers.schema import Schema, View
from leery.readers.sources import Empty, lies_on_disk, tables
from leery.stats.arrays import Bools, Floats

_ONE_EACH = "give one per row, under a header called label, or give both files a column of ids (--column id=NAME)"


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
            ours, theirs = ids_in(table, self.key).cast(pl.String), self._ids[rows]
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
            unnamed = len(self.labels) - 1 == rows and self.labels[:1].to_list() == ["0"]
            cause = ", so the first, 0, may be the header that pandas gives an unnamed column" if unnamed else ""
            raise InputError(f"there are {len(self.labels):,} labels for {rows:,} rows{cause}; {_ONE_EACH}")


class ById:
    """Labels for any of the rows, by the source's column `key` or, without one, by row number."""

    def __init__(self, delivery: Delivery, key: str | None) -> None:
        self.delivery, self.key, self.labels = delivery, key, delivery.labels
        self._sample = SampleCheck(delivery)
        self._join: LabelJoin | None = None

    def beside(
        self, view: View, schema: Schema, chance: Floats | None, only: Bools | None = None
    ) -> tuple[Labels, Floats | None]:
        """The labels of a table's rows, or `only` of some, and their chances. Rows that get none keep their own."""
        classes, own = _classes_so_far(view, schema), view.labels(*schema.labels)
        task = Task(
            classes or positions_as_names(schema.width or 0) if schema.kind == "tags" else classes, kind=view.task
        )
        if self._join is None:
            self._join = LabelJoin(replace(self.delivery, labels=cells.without_missing(self.labels, classes)))
        own = None if own is None else cells.without_missing(own, classes)
        numbered = schema.naming == "named" and (schema.width or 0) > 1  # elsewhere, `extract` must see the numbers
        ids, self._join.may_miss = ids_in(view.table, self.key), only is not None
        ids = ids if only is None else ids.set(pl.Series(~only), None)
        return self._join.look_up(ids, own, chance, task, positions=numbered)

    def noted(self, rows: Predictions, table: Table) -> Predictions:
        """The rows that a table has become, with the counts of their labels."""
        assert self._join is not None
        ids = rows.columns.ids if self.key else pl.Series(np.delete(ids_in(table, None).to_numpy(), rows.skipped))
        self._sample.compare(ids, rows.columns.shown, binary=len(rows.classes) == 2)
        return replace(rows, label_counts=self._join.note(rows.spec, rows.columns))

    def met(self) -> Met:
        """For a part of a log, in place of `finish`."""
        self._sample.check()
        return Met() if self._join is None else self._join.met()

    def recall(self, met: Met) -> LabelCounts:
        """In place of `finish`, once it has seen a table and the log's parts have `met` the rest."""
        assert self._join is not None
        counts = self._join.recall(met)
        self._join.report()
        return counts

    def finish(self, rows: int | None) -> None:
        """Say how many labels matched."""
        self._sample.check()
        if self._join is not None:
            self._join.report()


def read_labels(
    source: Any, *, log: Any = None, empty_ok: bool = False, random: bool = True, **options: Any
) -> Delivery:
    """Labels with their ids, from a file, a folder, an object, or the bytes of a request.

    >>> read_labels(b"id,label\\n7,cat\\n8,\\n").labels.to_list()
    ['cat', '']

    Of the options of `read`, `task`, `columns` and `label_map` apply. With `empty_ok`, there may be none yet. The `log`
    that they are for, if it lies on disk, shows which column is the key. See `Predictions.with_labels` for `random`.
    """
    try:
        file = LabelFile(io.BytesIO(source) if isinstance(source, bytes) else source, None, Options(**options))
    except Empty:
        if not empty_ok:
            raise
        return Delivery.of([], [])
    found = file.delivery(_key_for(file, log, Options(**options)))
    if options.get("task") == "multilabel" and found.labels.given.any() and tags.blanks_in_doubt(found.labels):
        raise InputError(f"the labels have empty cells, and no label without tags; {tags.EMPTY_REMEDY}")  # no rows tell
    return Delivery.of(found, random=random)


def _key_for(file: LabelFile, log: Any, options: Options) -> str:
    """The labels' column of ids, for rows that go by their own column of ids whatever labels there are."""
    first = None
    with warnings.catch_warnings(action="ignore", category=LeeryWarning), suppress(InputError):  # its reader will tell
        first = next(tables(log, LIVE), None) if lies_on_disk(log) else None
    view = None if first is None else View(first, options, None, lenient=True)
    if view is not None and (own := view.column("id")) and (key := key_of(file, view)):
        if key[0] not in (own, "custom_id"):  # which is the id in a batch job's output
            raise InputError(f"the labels go by {key[0]!r}, and the log by {own!r}; say --column id={key[0]}")
        return key[1]
    if file.key is None:
        raise InputError(f"the labels have no ids among {listing(file.names)}; add a column called id")
    file.refuse_own_numbering(file.key)
    return file.key


def join_of(file: LabelFile, view: View) -> InOrder | ById:
    """The way that a source's first table shows."""
    if (found := key_of(file, view)) is None:
        return InOrder(file)
    key, theirs = found
    is_the_log = file.names == view.names  # given as its own labels, so that each row takes its latest
    if key is not None and not is_the_log and _only_groups_rows(ids_in(view.table, key), file.ids(theirs)):
        return InOrder(file, key, theirs)
    return ById(file.delivery(theirs), key)


def _only_groups_rows(ours: pl.Series, theirs: pl.Series) -> bool:
    """Whether a key repeats, as a customer's id would, and comes in the same order in both."""
    alike = len(ours) <= len(theirs) and not (ours.cast(pl.String) != theirs.head(len(ours)).cast(pl.String)).any()
    return alike and ours.is_duplicated().any()


def _classes_so_far(view: View, schema: Schema) -> tuple[str, ...]:
    """Those that a label may be. A log of winners shows them as it goes."""
    winners = cells.names(view.table[schema.scores[0]]).used() if schema.shape == "top" else []
    known = schema.classes or (() if view.like is None else view.like.classes)
    return tuple(dict.fromkeys(filter(None, (*known, *winners))))
