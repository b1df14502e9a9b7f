"""Labels that come apart from the predictions."""

import io
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np
import polars as pl

from leery.errors import InputError, listing, located
from leery.labels import Delivery, Labels
from leery.labels.classes import name_of
from leery.readers import cells
from leery.readers.formats.sources import Empty, tables
from leery.readers.formats.stream import WHOLE
from leery.readers.formats.table import Table
from leery.readers.keywords import is_index, is_key, keyword, role_of
from leery.readers.options import Options
from leery.readers.schema import View
from leery.stats.arrays import Floats

_DEFUSED = r"^'('*\s*[=+\-@])"  # how leery's own tables keep a spreadsheet from taking text for a formula


def read_labels(source: Any, *, empty_ok: bool = False, random: bool = True, **options: Any) -> Delivery:
    """The labels that are filled in, from a file, a folder, an object, or the bytes of a request.

    >>> read_labels(b"id,label\\n7,cat\\n8,\\n").labels.to_list()
    ['cat', '']

    Of the options of `read`, `columns` and `label_map` apply. With `empty_ok`, a file or folder may have none yet.
    """
    try:
        file = LabelFile(io.BytesIO(source) if isinstance(source, bytes) else source, Options(**options))
    except Empty:
        if not empty_ok:
            raise
        return Delivery.of([], [])
    if file.key is None:
        raise InputError(f"the labels have no ids among {listing(file.names)}; add a column called id")
    return Delivery.of(file.ids(file.key), file.labels(file.key), file.numbers("chance"), random=random)


def labels_in_order(source: Any, **options: Any) -> Labels:
    """One label for each row of something else, such as a model's inputs."""
    return LabelFile(source, Options(**options)).labels(None)


class LabelFile:
    """The columns of one source of labels, which may be several files. `key` is the one that looks like ids."""

    def __init__(self, source: Any, options: Options) -> None:
        several = isinstance(source, list) and source and all(isinstance(each, PurePath) for each in source)
        found = [table for each in (source if several else [source]) for table in tables(each, WHOLE)]
        if not found:
            raise Empty("the labels given are empty; give at least one")
        for table in found:
            with located(table.file or "labels"):
                table.refuse_faults()
        named = {role: name for role, name in (options.columns or {}).items() if name}  # "none" is about the rows
        self._views = [View(table, replace(options, columns=named), None, lenient=True) for table in found]
        self.names = found[0].names
        self.key = self._views[0].column("id") or next(filter(is_key, self.names), None)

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


def _labels_in(view: View, key: str | None) -> Labels:
    table = view.table
    others = [name for name in table.names if not (is_index(name) or is_key(name) or keyword(name) == "chance")]
    others = [name for name in others if name != key]
    with located(table.file or "labels"):
        name = others[0] if len(others) == 1 else view.column("label")
        if name is None:
            raise InputError(f"no column of labels was found among {listing(table.names)}; say --column label=NAME")
        labels = cells.names(_as_written(table, name))
    # A bare list of names has lost its first to the header.
    bare = table.lines is not None and table.titled and table.start == 0 and len(table.names) == 1
    if bare and not role_of(name) and name_of(name) in labels.names:
        return Labels.join([Labels.of([name]), labels])
    return labels


def _as_written(table: Table, name: str) -> pl.Series:
    return table[name] if table.typed else table[name].str.replace(_DEFUSED, "$1")
