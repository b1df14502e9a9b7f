"""What every format is read into: Polars columns of some rows, and where they came from."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, Self

import polars as pl

from leery.errors import InputError, listing
from leery.labels.convert import to_ids
from leery.predictions.saving import Header
from leery.readers import limits, values
from leery.readers.keywords import is_key

NAMELESS = "values"
"""The name of the one column of a bare array or list."""
_MOST_PATHS = 500


class Anchor(NamedTuple):
    """A place in a file where reading can begin. Only text has a byte and a line."""

    row: int
    byte: int = 0
    line: int = 1


START = Anchor(0)


class BadRow(InputError):
    """A row of a table cannot be used, though those before it can."""

    row = 0


@dataclass(frozen=True)
class Table:
    """Consecutive rows of one file or object.

    Attributes:
        columns: by name. They are nameless themselves, since Polars takes a name such as ^a$ for a pattern.
        faults: what is wrong with each row that could not be parsed. Its cells are empty.
        lines: each row's line in a text file.
        titled: False if the columns had no names, and theirs only count them.
        typed: False if the format has only text, as CSV does. Its numbers may then have a `decimal_comma`.
        doubtful_mark: the mark, if any, that could stand for thousands as well as decimals in 1,234 or 1.234.
        classes: class names that came beside the columns.
        header: what `Predictions.save` noted.
        file: where the rows came from.
        start: how many rows of that file came before these, and `before`, how many rows of earlier files.
        anchor: a place in that file at or before these rows.
    """

    columns: dict[str, pl.Series]
    rows: int
    faults: Mapping[int, str] = field(default_factory=dict)
    lines: Sequence[int] | None = None
    titled: bool = True
    typed: bool = True
    decimal_comma: bool = False
    doubtful_mark: str = ","
    classes: Sequence[Any] | None = None
    header: Header | None = None
    file: str = ""
    start: int = 0
    before: int = 0
    anchor: Anchor = START

    @classmethod
    def of(cls, frame: pl.DataFrame, **about: Any) -> Self:
        """Ids that are bytes, as Parquet keeps a UUID, become text."""
        packed = {each.name: to_ids(each) for each in frame if each.dtype == pl.Binary and is_key(each.name)}
        return cls({each.name: packed.get(each.name, each).alias("") for each in frame}, frame.height, **about)

    @cached_property
    def names(self) -> list[str]:
        return list(self.columns)

    @cached_property
    def _found(self) -> dict[str, pl.Series]:
        return dict(self.columns)

    def __getitem__(self, name: str) -> pl.Series:
        """A column, or a path into one, such as `choices[0].logprobs`. It is empty where a record lacks it."""
        if name not in self._found:
            if (head := self.column_of(name)) not in self.columns:
                return pl.Series([None] * self.rows)
            self._found[name] = values.inside(self.columns[head], name.removeprefix(head))
        return self._found[name]

    def column_of(self, path: str) -> str:
        """The column that a path goes into."""
        heads = (head for head in self.names if path == head or path.startswith((f"{head}.", f"{head}[")))
        return max(heads, key=len, default=path)

    def has(self, name: str) -> bool:
        return name in self.columns or (("." in name or "[" in name) and self[name].null_count() < self.rows)

    @cached_property
    def paths(self) -> list[str]:
        """The ways into the records that the first rows' cells hold."""
        found = (path for name, column in self.columns.items() for path in values.paths_in(column, name))
        return list(islice(found, _MOST_PATHS))

    def place(self, row: int) -> str:
        """Where a row is: its number in the whole source, from 0, and its line or its row in this file."""
        in_file = self.start + row
        if self.lines is not None:
            return f"row {self.before + in_file} (line {self.lines[row]})"
        return f"row {self.before + in_file} (row {in_file} of this file)" if self.before else f"row {in_file}"

    def bad_row(self, row: int, problem: str, column: str | None = None) -> BadRow:
        place = self.place(row) if column in (None, NAMELESS) else f"{self.place(row)}, column {column!r},"
        error = BadRow(f"{place} {problem}".replace("mend or drop that row", "mend that row, or use --skip-bad"))
        error.row = row
        return error

    def refuse_faults(self) -> None:
        if self.faults:
            row = min(self.faults)
            raise InputError(f"{self.place(row)} {self.faults[row]}")

    def with_constants(self, values: Mapping[str, pl.Series]) -> Self:
        """With columns that have one value each, as the keys of a partition do. A file's own columns stay."""
        new = {name: each.new_from_index(0, self.rows) for name, each in values.items() if name not in self.columns}
        new = new if self.typed else {name: each.cast(pl.String) for name, each in new.items()}
        return replace(self, columns=self.columns | new) if new and self.titled else self

    def part(self, start: int, stop: int) -> Self:
        stop = min(stop, self.rows)
        return replace(
            self,
            columns={name: column[start:stop] for name, column in self.columns.items()},
            rows=stop - start,
            faults={row - start: fault for row, fault in self.faults.items() if start <= row < stop},
            lines=None if self.lines is None else self.lines[start:stop],
            start=self.start + start,
        )


def column_names(titles: Iterable[Any]) -> list[str]:
    """Titles without their padding, each used once. Blank ones are named as pandas names them.

    >>> column_names(["", " cat ", 3])
    ['Unnamed: 0', 'cat', '3']
    """
    names = [values.encodable(str(title)).strip() or f"Unnamed: {position}" for position, title in enumerate(titles)]
    limits.check_classes(len(names))
    if len(set(names)) < len(names):
        repeated = [name for name, times in Counter(names).items() if times > 1]
        raise InputError(f"the column name {listing(repeated)} is used twice; give each column its own")
    return names
