"""How the rows that a `Mark` stands for are found again, in its own file or in another."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from leery.errors import InputError
from leery.readers.formats.table import Table
from leery.readers.sources.cursor import Mark, digest, prints_of

TELLING_ROWS = 16  # even of outputs alone, which are often exactly 0 or 1, so many seldom agree by chance
_MOST_TRIED = 8
_MOSTLY_APART = 0.9  # of rows differ, so that finding a few of them again is no chance
_FEWEST_PRINTS = 4


def beginning_as(marks: list[Mark], head: list[Table], row: int) -> list[Mark]:
    """Those of files that began with the rows from this one on, the longest first."""
    ways = {(mark.columns, min(mark.rows, TELLING_ROWS)) for mark in marks}
    firsts = {digest_of(between(head, row, row + rows), columns) for columns, rows in ways}
    return sorted([mark for mark in marks if mark.first in firsts][-_MOST_TRIED:], key=lambda mark: -mark.rows)


def ends_as(mark: Mark, last: list[Table], row: int) -> bool:
    return bool(last) and end_of(last[-1]) == row and digest_of(last, mark.columns) == mark.last


def past_shards(
    marks: list[Mark], recent: list[Table], tables: Iterator[Table]
) -> tuple[list[Table], Iterator[Table], list[Mark]]:
    """After any marked files that come next, whole: the rows just before, the tables after, and the other marks."""
    held: list[Table] = []

    def up_to(row: int) -> list[Table]:
        while (not held or end_of(held[-1]) < row) and (table := next(tables, None)):
            held.append(table)
        return held

    while recent and marks:
        row = end_of(recent[-1])
        for mark in beginning_as(marks, up_to(row + TELLING_ROWS), row):
            if ends_as(mark, between(up_to(stop := row + mark.rows), max(row, stop - TELLING_ROWS), stop), stop):
                recent, held[:] = just_before([*recent, *held], stop), from_row(iter(held), stop)
                marks = [each for each in marks if each is not mark]
                break
        else:
            break
    return recent, chain(held, tables), marks


def unless_seen(marks: list[Mark], tables: Iterator[Table], time: str | None) -> Iterator[Table]:
    """Refuse a file that has the last rows of another. Where many rows are alike anyway, they must come in a run."""
    marks = [mark for mark in marks if len(set(mark.prints)) >= _FEWEST_PRINTS]
    known, met = np.array([each for mark in marks for each in mark.prints], np.int64), set[int]()
    for table in tables:
        for columns in {mark.columns for mark in marks}:
            prints = prints_of(table, columns, time)
            if not len(again := prints[np.isin(prints, known)]):
                continue
            met.update(again.tolist() if len(np.unique(prints)) > _MOSTLY_APART * len(prints) else ())
            seen = again.tobytes()
            runs = (np.array(mark.prints).tobytes() for mark in marks if len(mark.prints) == TELLING_ROWS)
            if any(met.issuperset(mark.prints) for mark in marks) or any(run in seen for run in runs):
                raise InputError(
                    f"{table.file}: some of its rows were watched in another file, as after compacting or trimming, "
                    "and it has no ids to tell which; name their column with --column id=NAME, or start a new state"
                )
        yield table


def from_row(tables: Iterator[Table], row: int) -> Iterator[Table]:
    return (part for table in tables for part in between([table], row, end_of(table)))


def peeked(tables: Iterator[Table], row: int) -> tuple[list[Table], Iterator[Table]]:
    """The telling rows just before a row, and the tables again from the first that has any of those."""
    taken = []
    for table in tables:
        taken += [table] * (end_of(table) > row - TELLING_ROWS)
        if end_of(table) >= row:
            break
    return just_before(taken, row), chain(iter(taken), tables)


def just_before(tables: Iterable[Table], row: int) -> list[Table]:
    return between(tables, row - TELLING_ROWS, row)


def between(tables: Iterable[Table], start: int, stop: int) -> list[Table]:
    """Their parts from one row of the file up to another."""
    inside = (table for table in tables if max(start, table.start) < min(stop, end_of(table)))
    return [table.part(max(0, start - table.start), stop - table.start) for table in inside]


def end_of(table: Table) -> int:
    return table.start + table.rows


def digest_of(tables: list[Table], columns: tuple[str, ...]) -> str:
    return digest([[_plain(cell) for table in tables for cell in table[name].to_list()] for name in columns])


def _plain(cell: Any) -> Any:
    """The same for the same value, whichever type the rows around it gave its column."""
    if isinstance(cell, float):
        return cell
    if isinstance(cell, dict):
        return sorted((str(key), plain) for key, item in cell.items() if (plain := _plain(item)) != "") or ""
    if isinstance(cell, list):
        return [_plain(item) for item in cell]
    with suppress(ValueError, TypeError, OverflowError):
        return float(cell)
    return "" if cell is None else str(cell).strip()
