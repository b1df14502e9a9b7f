"""One source's tables in, `Predictions` out, with whatever the first rows settle kept for the rest."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from leery.errors import InputError, listing, located
from leery.predictions import Predictions
from leery.predictions.checks import RowError
from leery.predictions.labels import Labels
from leery.readers import cells, faults, logged, naming
from leery.readers.labelfile import LabelFile
from leery.readers.layouts import Layout, find_layout
from leery.readers.options import Options
from leery.readers.outputs import WORDS
from leery.readers.piece import Decisions, Piece
from leery.readers.shapes import SHAPES
from leery.readers.table import NAMELESS, Table
from leery.readers.times import Clock
from leery.readers.view import View
from leery.stats.arrays import Floats

_RANKED_ROWS = 1024  # a ranking is short, but takes a column for every class once it is read


class Reader:
    """Reads the tables of one source, in order.

    A `live` source may not stop for a doubt, so it gets a warning where a file would be refused.
    See `Piece` for `by_reference`.

    Attributes:
        decision: what it took the source for, in words; empty until it has seen a usable row.
    """

    def __init__(self, options: Options, like: Predictions | None, *, live: bool, by_reference: bool = False) -> None:
        self.decision = ""
        self.label_file = None if options.labels is None else LabelFile(options.labels, options)
        self._options, self._like, self._live, self._by_reference = options, like, live, by_reference
        self._decided = Decisions()
        self._clock = Clock(options.time_format)
        self._first: Predictions | None = None
        self._layout: Layout | None = None
        self._file = ""
        self._agreeing = True

    def read(self, table: Table) -> Predictions:
        with at(table.file):
            layout = self._layout_of(table)
            return self._nothing(table) if layout is None else self._take(table, layout)

    def read_live(self, table: Table) -> Iterator[Predictions]:
        """In pieces of bounded size. The rows before a bad one come out before its error does."""
        with at(table.file):
            layout = self._layout_of(table)
        step = _RANKED_ROWS if layout is not None and layout.shape == "ranking" else table.rows
        for start in range(0, table.rows, step):
            part = table if step >= table.rows else table.part(start, start + step)
            try:
                yield self.read(part)
            except faults.BadRow as error:
                if error.row:
                    yield from self.read_live(part.part(0, error.row))
                raise

    def levels(self, table: Table, rows: Predictions) -> Floats | None:
        """The level of each row that was kept, if the table has a column of levels."""
        name = self._view(table).column("level", besides=self._layout.columns if self._layout else ())
        return None if name is None else np.delete(cells.numbers(table[name]), rows.skipped)

    def _view(self, table: Table) -> View:
        return View(table, self._options, self._first if self._like is None else self._like)

    def _layout_of(self, table: Table) -> Layout | None:
        """Found once for each file. None for a table that has no row to go by."""
        if len(table.faults) == table.rows:
            return None
        if self._layout is None or table.file != self._file:
            self._layout, self._file = self._find(table), table.file
        return self._layout

    def _find(self, table: Table) -> Layout | None:
        try:
            layout = find_layout(self._view(table))
        except InputError:
            if not self._options.skip_bad:
                table.refuse_faults()  # the likelier cause
            elif self._live and table.rows == 1 and not table.same_columns:
                return None  # some other record in the same log
            raise
        settled = self._decided.outputs
        if settled and layout.says not in (None, settled) and not self._options.outputs:
            raise InputError(f"it holds {layout.says}, but the files before it hold {settled}; read them apart")
        return layout

    def _take(self, table: Table, layout: Layout) -> Predictions:
        view = self._view(table)
        label, time, predicted = (view.column(role, besides=layout.columns) for role in ("label", "time", "predicted"))
        labels, times = self._labels(table, label), self._times(table, time)
        piece = Piece(view, layout, self._decided, labels, times, self._by_reference)
        try:
            rows = SHAPES[layout.shape](piece)
        except RowError as error:
            raise faults.in_file(error, table, layout, {**piece.faults, **table.faults}) from None

        if self._first is None and len(rows) == 0:  # what was decided on rows that were all skipped does not hold
            self._decided, self._layout = Decisions(), None
            return self._nothing(table)
        if self._first is None:
            self._first, self.decision = rows[:0], self._describe(layout, rows, label)
        elif rows.kind != self._first.kind:
            raise InputError(f"it holds {rows.kind}, but the files before it hold {self._first.kind}; read them apart")
        if self._like is not None or naming.lists_every_class(rows):
            rows = rows.aligned_to(self._first if self._like is None else self._like)
        if predicted is not None and self._agreeing:
            self._agreeing = logged.agrees(rows, table, predicted, strict=self._like is None and not self._live)
        return rows

    def _nothing(self, table: Table) -> Predictions:
        """What comes of a table without one usable row."""
        if not self._options.skip_bad:
            raise faults.bad_row(table, 0, table.faults[0])
        model = self._like if self._first is None else self._first
        empty = Predictions.from_top([], []) if model is None else model[:0].without_labels()
        return replace(empty, skipped=np.arange(table.rows))

    def _labels(self, table: Table, column: str | None) -> Labels | None:
        if self._options.foreign:
            return None
        if self.label_file is not None:
            labels = self.label_file.beside(table)
        elif column is not None:
            labels = cells.names(table[column], f"column {column!r}")
        else:
            return None
        return labels.mapped(self._options.label_map) if self._options.label_map else labels

    def _times(self, table: Table, column: str | None) -> NDArray[np.datetime64] | None:
        times = None if column is None else self._clock.times(table[column], column)
        return None if times is None or np.isnat(times).all() else times

    def _describe(self, layout: Layout, rows: Predictions, label: str | None) -> str:
        words = WORDS[self._decided.outputs or "probs"]
        scores = {"top": "the predicted class and its confidence", "top_k": f"{words} of the best few classes"}.get(
            rows.kind, f"{words} of {len(rows.classes):,} classes"
        )
        if layout.columns != (NAMELESS,):
            scores += f" in {listing(layout.columns, most=2)}"
        if rows.spec.foreign:
            return f"{scores}; declared foreign"
        if self.label_file is not None:
            return f"{scores}; labels given apart"
        return f"{scores}; labels in {label!r}" if label else f"{scores}; no column of labels"


def at(name: str) -> AbstractContextManager[None]:
    """Begin errors with a source's name, if it has one."""
    return located(name) if name else nullcontext()
