"""Labels that come apart from the predictions, matched to them by their order."""

from typing import Any

import numpy as np

from leery.errors import InputError, listing, located
from leery.predictions.classes import name_of
from leery.predictions.labels import Labels
from leery.readers import cells
from leery.readers.keywords import keyword, names_rows, role_of
from leery.readers.options import Options
from leery.readers.sources import tables
from leery.readers.stream import WHOLE
from leery.readers.table import Table
from leery.readers.view import View

_ONE_EACH = "give one per row, under a header called label"


class LabelFile:
    """One label for each row of a source."""

    def __init__(self, source: Any, options: Options) -> None:
        parts = list(tables(source, WHOLE))
        if not parts:
            raise InputError("the labels given are empty; give one per row")
        self.labels = Labels.join([_labels_in(table, options) for table in parts])
        shared = [name for name in parts[0].columns if names_rows(name) and keyword(name).endswith("id")]
        self._ids = {name: Labels.join([cells.names(table[name]) for table in parts]) for name in shared}

    def beside(self, table: Table) -> Labels:
        """The labels of a table's rows."""
        start = table.before + table.start
        rows = slice(start, start + table.rows)
        if rows.stop > len(self.labels):
            raise InputError(f"there are only {len(self.labels):,} labels for at least {rows.stop:,} rows; {_ONE_EACH}")
        for name in self._ids.keys() & table.columns.keys():
            theirs, ours = _spelt(self._ids[name][rows]), _spelt(cells.names(table[name]))
            if (differ := (theirs != ours) & (ours != "")).any():
                row = int(differ.argmax())
                raise InputError(
                    f"{table.place(row)} has {name} {ours[row]!r}, but its label has {theirs[row]!r}; "
                    "sort both files the same way"
                )
        return self.labels[rows]

    def check_used_up(self, rows: int) -> None:
        if rows != len(self.labels):
            unnamed = len(self.labels) == rows + 1 and _spelt(self.labels[:1])[0] == "0"
            cause = ", so the first, 0, may be the header that pandas gives an unnamed column" if unnamed else ""
            raise InputError(f"there are {len(self.labels):,} labels for {rows:,} rows{cause}; {_ONE_EACH}")


def _labels_in(table: Table, options: Options) -> Labels:
    with located(table.file or "labels"):
        table.refuse_faults()
        others = [name for name in table.columns if not names_rows(name)]
        name = others[0] if len(others) == 1 else View(table, options, None).column("label")
        if name is None:
            raise InputError(
                f"any of {listing(table.columns)} could hold the labels; say which with --column label=NAME"
            )
        labels = cells.names(table[name])
    # A bare list of names has lost its first to the header.
    bare = table.lines is not None and table.titled and table.start == 0 and len(table.columns) == 1
    if bare and not role_of(name) and name_of(name) in labels.names:
        return Labels.join([Labels.of([name]), labels])
    return labels


def _spelt(labels: Labels) -> Any:
    return np.array(labels.names, dtype=object)[labels.codes]
