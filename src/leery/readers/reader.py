"""One source's tables in, `Predictions` out, with whatever the first rows settle kept for the rest."""

import reprlib
import warnings
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from leery.errors import InputError, LeeryWarning, listing, located
from leery.predictions import Predictions
from leery.predictions.checks import RowError
from leery.predictions.labels import Labels
from leery.readers import cells, logged
from leery.readers.labelfile import LabelFile
from leery.readers.layouts import Layout, find_layout
from leery.readers.options import Options
from leery.readers.outputs import WORDS
from leery.readers.table import NAMELESS, Table
from leery.readers.taking import Decisions, Taking
from leery.readers.times import Clock
from leery.readers.view import View
from leery.stats.arrays import Floats

_RANKED_ROWS = 1024  # a ranking is short, but takes a column for every class once it is read


class BadRow(InputError):
    """A row of a table cannot be used, though those before it can."""

    row = 0


class Reader:
    """Reads the tables of one source, in order.

    Attributes:
        rows: how many rows it has been through.
        decision: what it took the source for, in words; empty until it has seen a usable row.
    """

    def __init__(self, options: Options, like: Predictions | None, *, live: bool, by_reference: bool = False) -> None:
        self.options, self.like, self.live = options, like, live
        self.rows, self.decision = 0, ""
        self.label_file = None if options.labels is None else LabelFile(options.labels, options)
        self._decided = Decisions(by_reference=by_reference)
        self._clock = Clock(options.time_format)
        self._first: Predictions | None = None
        self._layout: Layout | None = None
        self._warned = False

    def read(self, table: Table) -> Predictions:
        with located(table.file) if table.file else nullcontext():
            if table.start == 0 and table.file:
                self._layout = None  # each file has its own columns
            rows = self._nothing(table) if len(table.faults) == table.rows else self._usable(table)
        self.rows += table.rows
        return rows

    def read_live(self, table: Table) -> Iterator[Predictions]:
        """In pieces of bounded size. The rows before a bad one come out before its error does."""
        probe = self._layout is None or table.start == 0
        if table.rows > _RANKED_ROWS and self._is_ranked(table, probe=probe):
            for start in range(0, table.rows, _RANKED_ROWS):
                yield from self.read_live(table.part(start, start + _RANKED_ROWS))
            return
        try:
            yield self.read(table)
        except BadRow as error:
            if error.row:
                yield from self.read_live(table.part(0, error.row))
            raise

    def levels(self, table: Table, rows: Predictions) -> Floats | None:
        """The level of each row that was kept, if the table has a column of levels."""
        name = self._view(table).column("level", besides=self._layout.columns if self._layout else ())
        return None if name is None else np.delete(cells.numbers(table[name]), rows.skipped)

    def _view(self, table: Table) -> View:
        return View(table, self.options, self._first if self.like is None else self.like)

    def _is_ranked(self, table: Table, *, probe: bool) -> bool:
        with located(table.file) if table.file else nullcontext():
            usable = len(table.faults) < table.rows
            layout = find_layout(self._view(table)) if probe and usable else self._layout
        return layout is not None and layout.shape == "ranking"

    def _usable(self, table: Table) -> Predictions:
        view = self._view(table)
        layout = self._layout = self._layout or self._find(view)
        label, time = (view.column(role, besides=layout.columns) for role in ("label", "time"))
        times = None if time is None else self._clock.times(table[time], time)
        if times is not None and np.isnat(times).all():
            times = None
        taking = Taking(view, layout, self._decided, self._labels(table, label), times)
        try:
            rows = taking.predictions()
        except RowError as error:
            raise self._bad_row(table, error, {**taking.faults, **table.faults}) from None

        if self._first is None:
            if len(rows) == 0:
                self._decided, self._layout = Decisions(by_reference=self._decided.by_reference), None
                return self._nothing(table)
            self._first, self.decision = rows[:0], self._describe(layout, rows, label)
        elif rows.kind != self._first.kind:
            raise InputError(f"it holds {rows.kind}, but the files before it hold {self._first.kind}; read them apart")
        if view.like is not None and (self.like is not None or rows.kind in ("logits", "probs")):
            rows = rows.aligned_to(view.like)
        self._check_logged(view, layout, rows)
        return rows

    def _find(self, view: View) -> Layout:
        try:
            layout = find_layout(view)
        except InputError:
            if not self.options.skip_bad:
                view.table.refuse_faults()  # the likelier cause
            raise
        settled = self._decided.outputs
        if settled and layout.says not in (None, settled) and not self.options.outputs:
            raise InputError(f"it holds {layout.says}, but the files before it hold {settled}; read them apart")
        return layout

    def _nothing(self, table: Table) -> Predictions:
        """What comes of a table without one usable row."""
        if not self.options.skip_bad:
            raise BadRow(f"{table.place(0, self.rows)} {table.faults[0]}")
        model = self._first if self._first is not None else self.like
        empty = Predictions.from_top([], []) if model is None else model[:0].without_labels()
        return replace(empty, skipped=np.arange(table.rows))

    def _labels(self, table: Table, name: str | None) -> Labels | None:
        if self.options.foreign:
            return None
        if self.label_file is not None:
            labels = self.label_file.beside(table, self.rows)
        elif name is None:
            return None
        else:
            labels = cells.names(table[name], f"column {name!r}")
        return labels.mapped(self.options.label_map) if self.options.label_map else labels

    def _bad_row(self, table: Table, error: RowError, faults: dict[int, str]) -> BadRow:
        """The core's complaint about an array, in terms of the user's file."""
        assert self._layout is not None
        columns, name = self._layout.columns, None
        problem = error.problem.replace("(from_logits)", "(--outputs logits)")
        if self._layout.shape == "top":
            name = columns[error.what == "confidence"]
        elif len(columns) == 1 or self._layout.shape != "columns":
            name = columns[-1]
        elif error.column is not None:
            name = columns[error.column]
        if name is not None and problem.startswith("is nan"):
            cell = cells.as_list(table[name][error.row : error.row + 1])[0]
            shown = "empty" if cell is None else reprlib.repr(cell.tolist() if hasattr(cell, "tolist") else cell)
            problem = f"is {shown}, where {'a number is' if self._layout.shape in ('columns', 'top') else 'numbers are'} expected; mend or drop that row"
        place = table.place(error.row, self.rows)
        if error.row not in faults and name not in (None, NAMELESS):
            place += f", column {name!r},"
        problem = faults.get(error.row, problem).replace("drop that row", "drop that row, or use --skip-bad")
        bad = BadRow(f"{place} {problem}")
        bad.row = error.row
        return bad

    def _check_logged(self, view: View, layout: Layout, rows: Predictions) -> None:
        name = None if self._warned or rows.kind == "top" else view.column("predicted", besides=layout.columns)
        if name is None or cells.holds_lists(view.table[name]):
            return
        kept = np.delete(np.arange(view.table.rows), rows.skipped)
        differ, thresholds = logged.disagreeing(rows, cells.names(view.table[name], f"column {name!r}")[kept])
        if not differ.any():
            return
        place = view.table.place(int(kept[differ.argmax()]), self.rows)
        found = f"column {name!r} is not the class that the scores give, first in {place}"
        ignore = "to go by the scores alone, say --column predicted="
        if thresholds is not None and rows.threshold is None and self.like is None and not self.live:
            threshold = logged.plainest_between(*thresholds)
            raise InputError(
                f"{found}; it fits a threshold on {rows.positive!r}, so say --threshold {threshold} or, {ignore}"
            )
        self._warned = True
        remedy = "check the threshold and the order of the classes"
        warnings.warn(f"{found}, and the scores are followed; {remedy} or, {ignore}", LeeryWarning, stacklevel=2)

    def _describe(self, layout: Layout, rows: Predictions, label: str | None) -> str:
        where = f" in {listing(layout.columns, most=2)}" if layout.columns != (NAMELESS,) else ""
        words = WORDS[self._decided.outputs or "probs"]
        if rows.kind == "top":
            scores = f"the predicted class and its confidence{where}"
        elif rows.kind == "top_k":
            scores = f"{words} of the best few classes{where}"
        else:
            scores = f"{words} of {len(rows.classes):,} classes{where}"
        if self.options.foreign or rows._foreign:
            return f"{scores}; declared foreign"
        if self.label_file is not None:
            return f"{scores}; labels given apart"
        return f"{scores}; " + (f"labels in {label!r}" if label else "no column of labels")
