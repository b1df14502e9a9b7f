"""Labels that come apart from the predictions."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from leery.errors import InputError, listing, located, warn
from leery.labels import UNLABELLED, Delivery, Labels, convert, tags
from leery.locations import Location
from leery.options import OF_LABELS, Options, TaskKind
from leery.readers import answers, cells, studio, times
from leery.readers.formats.stream import WHOLE, Needs
from leery.readers.formats.table import Table
from leery.readers.keywords import NAMES, is_index, is_key, keyword, role_of
from leery.readers.schema import View
from leery.readers.sources import Empty, tables
from leery.stats.arrays import Bools, Floats, Ints

_DEFUSED = r"^'('*\s*[=+\-@])"  # how leery's own tables keep a spreadsheet from taking text for a formula
_WHEN = ("labelledat", "labeledat", "annotatedat", "updatedat")
_ABOUT_A_LABEL = ("chance", "random", keyword(studio.VOTER), *_WHEN)
_OF_A_PREDICTION = ("requestid", "predictionid", "rowid")
_NO_CHANCE = "which is no number; give the chance that the row was picked with"
_SURELY_COUNTED = 10
MOSTLY = 0.9  # of its values differ, in a column that tells rows apart


def labels_in_order(source: Any, **options: Any) -> Labels:
    """One label for each row of something else, such as a model's inputs."""
    return LabelFile(source, None, Options(**options)).labels(None)


class LabelFile:
    """The columns of some labels, which may lie in several files. The `nonrandom` ones come last.

    Attributes:
        key: the column that holds the rows' ids, as far as the file itself shows.
    """

    def __init__(self, source: Any, nonrandom: Any, options: Options) -> None:
        drawn, reported = _tables_of(source, options.task), _tables_of(nonrandom, options.task)
        if not drawn and not reported:
            raise Empty("the labels given are empty; give at least one")
        named = {role: name for role, name in (options.columns or {}).items() if name}  # "none" is about the rows
        own = {role: named.pop(given) for given, role in OF_LABELS.items() if given in named}
        self._views = [
            View(each, replace(options, columns=named | own), None, lenient=True) for each in drawn + reported
        ]
        for role in own:
            if not any(view.chosen(role) for view in self._views):
                error = self._views[0].missing([own[role]], role)
                raise InputError(f"{self._views[0].table.file or 'labels'}: {error}")
        self._drawn = sum(table.rows for table in drawn)
        self._ids: dict[str, pl.Series] = {}
        self.names, self.key = self._views[0].names, _key_in(self._views[0])

    @classmethod
    def of(cls, options: Options) -> Self | None:
        """The labels that these options give apart, if they give any."""
        if options.labels_apart and not options.foreign:
            with suppress(Empty):
                return cls(options.labels, options.nonrandom_labels, options)
            warn("the labels given are empty so far")
        return None

    def for_task(self, task: TaskKind) -> Self:
        """As the labels of this task, which saved predictions may show only once they are opened."""
        self._views = [replace(view, options=replace(view.options, task=task)) for view in self._views]
        return self

    @cached_property
    def others(self) -> list[str]:
        """The columns that are not about the label, so that they may tell which row it is for."""
        labels = _label_columns(self._views[0], None)
        return [name for name in self.names if name not in labels and keyword(name) not in _ABOUT_A_LABEL]

    @property
    def is_sample(self) -> bool:
        """Whether it is as `leery sample` writes it."""
        return self.key == "id" and "chance" in map(keyword, self.names)

    def delivery(self, key: str) -> Delivery:
        """All that it holds, with the ids in the column `key`."""
        ids, when = self.ids(key), np.concatenate([_labelled_at(view) for view in self._views])
        labels, voters = self.labels(key), pl.concat(cells.as_text(view.table[studio.VOTER]) for view in self._views)
        if voters.is_not_null().any():
            if self._views[0].task == "classification":
                studio.refuse_several(labels[voters.is_not_null().to_numpy()])
            labels = labels.without(studio.outvoted(ids, labels, voters, when))
        elif self._views[0].task == "multilabel" and tags.are_single(labels):
            self._refuse_line_a_tag(ids, labels)
        found = Delivery.of(ids, labels, self.chance(), labelled_at=self._originals_first(ids, when))
        if not self.is_sample:
            return found
        confidence = self.numbers("predicted" if self._views[0].task == "regression" else "confidence")
        if np.isnan(confidence).all() and _numbers_lines(ids, found.chance):
            raise InputError("the sample's ids just count its lines; give it with the ids that it was written with")
        return replace(found, confidence=confidence)

    def _files(self) -> Ints:
        """Which file each line is in."""
        files = np.unique([view.table.file for view in self._views], return_inverse=True)[1]
        return np.repeat(files, [view.table.rows for view in self._views])

    def _refuse_line_a_tag(self, ids: pl.Series, labels: Labels) -> None:
        """A table of pairs would pass for corrections, and leave each row its last tag."""
        lines = pl.DataFrame({"id": ids, "file": self._files(), "tag": labels.codes})
        lines = lines.filter(labels.index_in(()) != UNLABELLED).unique()
        if len(again := lines.filter(pl.len().over("id", "file") > 1)):
            raise InputError(
                f"the id {again['id'].min()!r} has several lines of labels with one tag each, which may be its tags or "
                "corrections; give a row's tags on one line, as a|b or none, and a correction as a list, such as [a]"
            )

    def _originals_first(self, ids: pl.Series, when: times.Times) -> times.Times | None:
        """Where one file has a row's label both with a time and without, the one without has never been updated."""
        if np.isnat(when).all():
            return None
        earliest = pl.col("when").min().over("id", "file") - pl.duration(microseconds=1)
        lines = pl.DataFrame({"id": ids, "file": self._files(), "when": when})
        return lines.select(pl.col("when").fill_null(earliest)).to_series().to_numpy()

    def labels(self, key: str | None) -> Labels:
        """As the user has mapped them. `key` is known to be no column of labels."""
        return Labels.join([_labels_in(view, key) for view in self._views])

    def ids(self, key: str) -> pl.Series:
        if key not in self._ids:
            parts = []
            for view in self._views:
                by_name = [] if key == self.key == "id" else view.matches(key)  # another file's `id` may be its own
                if (name := by_name[0] if by_name else _key_in(view)) is None:
                    raise InputError(f"{view.table.file}: it has no column {key!r}; give every file of labels ids")
                parts.append(cells.ids(_as_written(view.table, name), typed=view.table.typed).to_frame("id"))
            self._ids[key] = convert.to_ids(pl.concat(parts, how="vertical_relaxed").to_series())
        return self._ids[key]

    def chance(self) -> Floats | None:
        """Each line's, which is 1 where it was not drawn at random. None if no line has one."""
        chance = self.numbers("chance")
        for view in self._views:
            for name in view.matches("chance"):
                _refuse_unread(view.table, name, np.isnan(cells.numbers(view.table[name])), _NO_CHANCE)
        chance[self._drawn :] = 1
        chance[np.concatenate([_not_random(view) for view in self._views])] = 1
        return None if np.isnan(chance).all() else chance

    def numbers(self, name: str) -> Floats:
        """A column such as `chance`, which is NaN in the files that lack it."""
        return np.concatenate([cells.numbers(view.table[(view.matches(name) or [name])[0]]) for view in self._views])

    def refuse_own_numbering(self, key: str, rows: pl.Series | None = None) -> None:
        """A column `id` that just counts the lines may be the export's own, if another could be the rows' ids.

        That is one whose name says so, or that has much the same numbers as the ids of some `rows`.
        """
        if keyword(key) != "id" or self._views[0].chosen("id") or not counts_rows(self.ids(key)):
            return
        table = self._views[0].table
        for other in (name for name in self.others if name != key and not is_index(name) and not role_of(name)):
            values = cells.as_text(table[other])
            met = 0 if rows is None else values.is_in(rows.cast(pl.String).implode()).sum()
            like_ids = is_key(other) or (rows is not None and met > MOSTLY * min(len(values), len(rows)))
            if like_ids and tells_apart(values):
                raise InputError(
                    f"the labels' column {key!r} just counts their lines, so the rows' ids may be in {other!r}; "
                    f"say which it is, with --column id={key} or --column id={other}"
                )


def has_meaning(name: str) -> bool:
    """Whether a column of this name would be taken to say something about a label, or about which row it is for."""
    return keyword(name) in (*_ABOUT_A_LABEL, *NAMES["id"], *NAMES["label"], "confidence")


def tells_apart(column: pl.Series) -> bool:
    """Whether its values differ from row to row, but for a few that may have come twice."""
    return column.n_unique() > MOSTLY * len(column)


def counts_rows(ids: pl.Series) -> bool:
    """Whether each is one more than the one before. Two may be so by chance."""
    return len(ids) > 2 and ids.dtype.is_integer() and bool((ids.diff() == 1).all())


def _numbers_lines(ids: pl.Series, chance: Floats) -> bool:
    """Rows that were drawn at random are not the first ten or more, in order."""
    return len(ids) >= _SURELY_COUNTED and counts_rows(ids) and ids[0] in (0, 1) and bool((chance < 1).all())


def label_sources(given: Any) -> list[Any]:
    """A list of paths is several sources. Any other list is one."""
    several = isinstance(given, list) and given and all(map(_is_a_path, given))
    return given if several else [] if given is None else [given]


def _is_a_path(given: Any) -> bool:
    """Text counts only if it is a URI or names a file with a suffix, since a label may be a folder's name."""
    if not isinstance(given, str):
        return Location.of(given) is not None
    return "://" in given or given.startswith("${") or ("." in given and os.path.isfile(given))  # noqa: PTH113


def _tables_of(source: Any, task: TaskKind | None) -> list[Table]:
    found, needs = [], Needs(WHOLE, tagged=task == "multilabel")
    for each in label_sources(source):
        with suppress(Empty):  # a folder that waits for its first file
            for table in tables(each, needs):
                with located(table.file or "labels"):
                    table.refuse_faults()
                    found.append(studio.as_labels(table, task))
    return [table for table in found if table.rows > 1 or any(table[name].to_list() != [[]] for name in table.names)]


def _key_in(view: View) -> str | None:
    """A tool that exports labels numbers them in `id`, and then has the rows' ids in a column such as `request_id`."""
    key = view.column("id") or next(filter(is_key, view.names), None)
    if key is None or view.chosen("id"):
        return key
    other = next((name for name in view.names if keyword(name) in _OF_A_PREDICTION), None)
    numbered = other and keyword(key) == "id" and cells.ids(view.table[key], typed=view.table.typed).dtype.is_integer()
    return other if numbered else key


def _label_columns(view: View, key: str | None) -> list[str]:
    """One or none, or for tags a column of marks for each."""
    others = [name for name in view.names if not (is_index(name) or is_key(name) or keyword(name) in _ABOUT_A_LABEL)]
    others = [name for name in others if name != key]
    if len(others) == 1 and not view.chosen("label"):
        return others
    named = [*filter(None, [view.column("label")])]
    if view.task != "multilabel":
        return named
    marks = [name for name in others if answers.holds_marks(view.table[name]) and keyword(name) != "label"]
    if named and named[0] not in marks:  # a tag may be called gold
        marks = named
    return view.chosen("label") or [name for name in marks if tags.AFFIX.search(name)] or marks


def _labels_in(view: View, key: str | None) -> Labels:
    table = view.table
    with located(table.file or "labels"):
        if not (names := _label_columns(view, key)):
            raise InputError(
                f"no column of labels was found among {listing(table.names)}; say --column labels:label=NAME"
            )
        name, label_map = names[0], view.options.label_map
        table = replace(table, columns=table.columns | {name: _as_written(table, name)})
        labels = answers.labels_in(table, names, view.task, label_map)
    # A bare list of names has lost its first to the header.
    bare = table.lines is not None and table.titled and table.start == 0 and len(table.names) == 1
    if bare and not role_of(name) and (first := Labels.of([name]).mapped(label_map or {})).names[0] in labels.names:
        return Labels.join([first, labels])
    return labels


def _labelled_at(view: View) -> times.Times:
    """The latest of the times that a line gives for its label."""
    table, latest = view.table, np.full(view.table.rows, "NaT", "datetime64[us]")
    for name in (name for name in table.names if keyword(name) in _WHEN):
        when = times.parsed(table[name], None, times.day_first(table[name]))
        remedy = "so there is no telling which label is the latest; write times like 2026-01-31T09:30:00Z"
        _refuse_unread(table, name, np.isnat(when), remedy)
        latest = np.fmax(latest, when)
    return latest


def _refuse_unread(table: Table, name: str, unread: Bools, remedy: str) -> None:
    """Cells that gave no value, and are not empty."""
    text = cells.as_text(table[name].filter(unread)).drop_nulls()
    if len(odd := text.filter(~text.str.strip_chars().is_in(["", "NaT", *cells.MISSING]))):
        raise InputError(f"{table.file or 'labels'}: column {name!r} has {odd[0][:60]!r}, {remedy}")


def _not_random(view: View) -> Bools:
    """The lines whose column `random` says no."""
    if not (names := view.matches("random")):
        return np.zeros(view.table.rows, dtype=bool)
    return cells.names(view.table[names[0]]).named(lambda word: word.casefold() in ("false", "no", "0"))


def _as_written(table: Table, name: str) -> pl.Series:
    return table[name] if table.typed else table[name].str.replace(_DEFUSED, "$1")
