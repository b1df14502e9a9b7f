"""One pass over one source: each table goes through the source's `Schema`, and comes out as `Predictions`."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from itertools import chain
from typing import Self

import numpy as np
import polars as pl

from leery.errors import InputError, listing, located, warn
from leery.options import Options
from leery.predictions import Predictions
from leery.predictions.combining import refuse_labels_in_doubt
from leery.readers import cells, times
from leery.readers.batches import unbatched
from leery.readers.doubts import doubts_in
from leery.readers.extract import extract, times_in
from leery.readers.formats.span import Span
from leery.readers.formats.stream import Needs, Pace
from leery.readers.formats.table import BadRow, Table
from leery.readers.joins import ById, InOrder, join_of
from leery.readers.keywords import NAMES, keyword, role_of
from leery.readers.labelfile import LabelFile
from leery.readers.schema import Schema, View
from leery.readers.schema.inference import fits, infer, likely_labels, with_roles
from leery.stats.arrays import Floats

_RANKED_ROWS = 1024  # a ranking is short, but takes a column for every class once it is read


class Pass:
    """Reads the tables of one source, in order.

    A `live` source may not stop for a doubt, so it gets a warning where a file would be refused.

    Attributes:
        schema: the one that was given, or else the first that was settled.
        join: how labels that lie apart meet the rows, once a table has shown it.
        taken_for: what the source was taken for, in words; empty until it has shown a usable row.
        likely_labels: if it has no column of labels, those that could be one.
    """

    def __init__(
        self,
        options: Options,
        like: Predictions | None,
        schema: Schema | None = None,
        *,
        live: bool = False,
        request: bool = False,
    ) -> None:
        self.schema, self.taken_for = schema, ""
        self.likely_labels: list[str] = []
        self._options, self.like, self._live, self._request = options, like, live, request
        self._label_file = LabelFile.of(options if like is None else replace(options, task=like.task.kind))
        self.join: InOrder | ById | None = None
        self._current, self._names = schema, [""]
        self._first: Predictions | None = None  # what classes are bound to, if there is no reference
        self._doubted: set[str] = set()
        self._shown: set[str] = set()  # the columns that the schema was free to take
        self._span = Span() if request else Span(options.since, options.until)

    def fork(self, join: ById | None, *, bare: bool = False) -> Self:
        """To read a part of the source as this pass would, but with these labels. If `bare`, without its inputs."""
        fork = copy(self)
        fork._label_file, fork.join, fork._doubted, fork._shown = None, join, {*self._doubted}, {*self._shown}
        if bare and self._current:
            fork._options = replace(self._options, features=False)
            fork._current = replace(self._current, features=(), embedding=(), needs_embedding=False)
        return fork

    def needs(self, pace: Pace) -> Needs:
        tagged = (self._options.task if self.like is None else self.like.task.kind) == "multilabel"
        return Needs(pace, self._wants, self.prepared, self._known_by, self._column_for, self._span, tagged)

    def prepared(self, table: Table) -> Table:
        return unbatched(View(table, self._options, self.like), self._current.scores[-1:] if self._current else ())

    def _known_by(self, table: Table) -> tuple[str, ...]:
        """Outputs, times and ids. Labels may be filled in later."""
        schema = self.schema_for(table) or self._current
        return tuple(filter(None, (*schema.scores[:4], schema.time, schema.id) if schema else table.names))

    def _column_for(self, table: Table, role: str) -> str | None:
        known: str | None = getattr(self._current, role, None)
        return known if known and table.has(known) else View(table, self._options, self.like, lenient=True).column(role)

    def _wants(self, name: str) -> bool:
        """Whether later tables need a column. Another file may keep a role in one that has had none."""
        if (schema := self._current) is None or name not in self._shown or name in ("features", "chance"):
            return True
        if not schema.settled or role_of(name) or keyword(name) in NAMES["id"]:
            return True
        paths = f"{name}.", f"{name}["
        return any(keyword(each) == keyword(name) or each.startswith(paths) for each in schema.columns)

    def whole(self, tables: Iterator[Table]) -> Iterator[tuple[Predictions, Floats]]:
        """Each table's rows, with their levels if there is a column of those."""
        while (table := next(tables, None)) is not None:
            schema = self.schema_for(table)
            if schema and schema.time and table.start == 0 and schema.day_first is None and not schema.time_format:
                order, tables = _order_of_dates(schema.time, table, tables)
                schema = self._current = replace(schema, day_first=order)
            rows, level = self.rows_of(table, schema), schema.level if schema else None
            yield rows, np.delete(cells.numbers(table[level]), rows.skipped) if level else np.empty(0, np.float32)

    def pieces(self, table: Table) -> Iterator[tuple[Predictions, int]]:
        """In pieces of bounded size, each with the row after it. The rows before a bad one come before its error."""
        schema = self.schema_for(table)
        step = _RANKED_ROWS if schema is not None and schema.shape == "ranking" else table.rows
        for start in range(0, table.rows, step):
            part = table if step >= table.rows else table.part(start, start + step)
            try:
                yield self.rows_of(part, schema), part.start + part.rows
            except BadRow as error:
                if error.row:
                    yield from self.pieces(part.part(0, error.row))
                raise

    def finish(self, rows: int | None) -> None:
        if self.join is not None:
            self.join.finish(rows)

    def view(self, table: Table) -> View:
        view = View(table, self._options, self._first if self.like is None else self.like, request=self._request)
        if self._label_file is not None:
            self.join = self.join or join_of(self._label_file.for_task(view.task), view)
        return view if self.join is None else replace(view, given_labels=self.join.labels, key=self.join.key)

    def schema_for(self, table: Table) -> Schema | None:
        """The schema so far, unless another file or request is laid out otherwise. None if no row shows one."""
        if len(table.faults) == table.rows:
            return None
        schema, opens = self._current, table.start == 0 or table.classes is not None
        with located(table.file):
            if schema is None or not schema.settled or (opens and not fits(schema, table)):
                if (schema := self._inferred(table)) is None:
                    return None
            elif table.names != self._names and not {*table.names} <= {*schema.columns}:
                schema = with_roles(schema, replace(self.view(table), lenient=True))
                self.schema = schema if self.schema is self._current else self.schema
        self._current, self._names = schema, table.names
        self._shown.update(table.names)
        return schema

    def _inferred(self, table: Table) -> Schema | None:
        try:
            schema = infer(self.view(table))
        except InputError:
            if not self._options.skip_bad:
                table.refuse_faults()  # the likelier cause
            elif self._live and table.rows == 1 and table.typed and table.header is None:
                return None  # some other record in the same log
            raise
        if self._first is not None and self._current is not None and self._current.settled:
            for held, before in ((schema.outputs, self._current.outputs), (schema.kind, self._current.kind)):
                if held != before:
                    raise InputError(f"it holds {held}, but the files before it hold {before}; read them apart")
        return schema

    def rows_of(self, table: Table, schema: Schema | None) -> Predictions:
        with located(table.file):
            if schema is not None and (rows := self._take(self.view(table), schema)) is not None:
                return self._within(rows, schema) if self._span else rows
            if not self._options.skip_bad:
                raise table.bad_row(0, table.faults[0])
        model = self.like if self._first is None else self._first
        empty = Predictions.from_top([], []) if model is None else model[:0].without_labels()
        return replace(empty, skipped=np.arange(table.rows))

    def _within(self, rows: Predictions, schema: Schema) -> Predictions:
        if self.join is not None and (isinstance(self.join, InOrder) or self.join.key is None):
            raise InputError("since and until leave rows out, so labels cannot go by position; give the rows ids")
        if schema.time is None or schema.level:
            raise InputError("since and until are for a log with times; name their column with --column time=NAME")
        when = np.full(len(rows), "NaT", "M8[us]") if rows.time is None else rows.time
        if np.isnat(when).any() and schema.time not in self._doubted:
            self._doubted.add(schema.time)
            warn(f"rows with no readable time in {schema.time!r} are left out by since and until; see --time-format")
        inside = self._span.holds(when)
        return rows if inside.all() else replace(rows[inside], skipped=rows.skipped, label_counts=rows.label_counts)

    def _take(self, view: View, schema: Schema) -> Predictions | None:
        """None if all of the first rows are skipped, since what was decided on those does not hold."""
        table, options, header = view.table, self._options, view.table.header
        chance = cells.numbers(table["chance"]) if header and table.has("chance") else None
        own = replace(view, given_labels=None) if self.join else view
        if self.join is None:
            labels = own.labels(*schema.labels)
        elif self._span and schema.time and isinstance(self.join, ById):
            labels, chance = self.join.beside(own, schema, chance, only=self._span.holds(times_in(table, schema)))
        else:
            labels, chance = self.join.beside(own, schema, chance)
        lone = header.lone if header else schema.width == 1 and schema.kind != "tags"
        if lone and self.like is not None and schema.classes is not None:
            refuse_labels_in_doubt(labels, schema.classes, self.like.spec)
        rows = extract(table, schema, labels, chance, skip_bad=options.skip_bad)
        if self._first is None and len(rows) == 0:
            self._current = self.schema
            return None

        saved = None if options.labels_apart else header
        if options.foreign or (saved and saved.foreign):
            rows = rows.as_foreign()
        elif (
            saved and saved.classes == list(rows.classes) and saved.kind != "tags" and labels and not options.label_map
        ):
            rows = rows.with_columns(labels=labels[np.delete(np.arange(table.rows), rows.skipped)])  # they are names
        if self._first is None and not self._request:
            self._first, self.taken_for = (
                rows[: cells.FIRST_ROWS],
                f"{schema}; {self._about_labels(view, schema, rows)}",
            )
        if self.schema is None and schema.settled:
            self.schema = schema
        if view.like is not None and (self.like is not None or rows.spec.complete):
            rows = rows.aligned_to(view.like)
        strict = self.like is None and not self._live and schema.predicted not in self._doubted
        for column, doubt in doubts_in(rows, table, schema, strict=strict):
            if column not in self._doubted:
                self._doubted.add(column)
                warn(f"column {column!r} {doubt}")
        return self.join.noted(rows, table) if self.join else rows

    def _about_labels(self, view: View, schema: Schema, rows: Predictions) -> str:
        if rows.spec.foreign:
            return "declared foreign"
        if self.join is not None or schema.labels:
            return "labels given apart" if self.join else f"labels in {listing(schema.labels, most=2)}"
        self.likely_labels = likely_labels(schema, view, rows) if self.like is None else []
        hint = f" (if they are in {listing(self.likely_labels, most=3)}, say --column label=NAME)"
        return "no column of labels" + hint * bool(self.likely_labels)


def _order_of_dates(name: str, first: Table, later: Iterator[Table]) -> tuple[bool | None, Iterator[Table]]:
    """Search a source that is read whole for a date such as 13/02/2026. The later tables come back, to be read."""
    order, searched = None, []
    for table in later if times.needs_an_order(first[name]) else ():
        searched.append(table)
        if (order := times.day_first(pl.concat([first[name], cells.as_text(table[name])]))) is not None:
            break
    return order, chain(searched, later)
