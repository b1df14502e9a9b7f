"""What every format is read into: some rows of named columns, not yet interpreted."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

import polars as pl
from numpy.typing import NDArray

from leery.errors import InputError, listing
from leery.predictions.saving import Header
from leery.readers import limits

Column: TypeAlias = pl.Series | NDArray[Any] | list[Any]
NAMELESS = "values"
"""The name of the one column of a bare array or list."""


@dataclass(frozen=True)
class Table:
    """Consecutive rows of one file or object.

    Attributes:
        faults: what is wrong with each row that could not be parsed. Its cells are empty.
        lines: each row's line in a text file.
        titled: False if the columns had no names, and theirs only count them.
        classes: class names that came beside the columns.
        header: what `Predictions.save` noted.
        same_columns: False for records, each of which has keys of its own.
        file: where the rows came from.
        start: how many rows of that file came before these, and `before`, how many rows of earlier files.
    """

    columns: dict[str, Column]
    rows: int
    faults: Mapping[int, str] = field(default_factory=dict)
    lines: Sequence[int] | None = None
    titled: bool = True
    classes: Sequence[Any] | None = None
    header: Header | None = None
    same_columns: bool = True
    file: str = ""
    start: int = 0
    before: int = 0

    @classmethod
    def of_frame(cls, frame: pl.DataFrame, **details: Any) -> Self:
        return cls(dict(frame.to_dict()), frame.height, **details)

    def __getitem__(self, name: str) -> Column:
        """A column. Records need not all have the same keys, so one that is absent is empty."""
        return self.columns[name] if name in self.columns else [None] * self.rows

    def place(self, row: int) -> str:
        """Where a row is: its number in the whole source, from 0, and its line or its row in this file."""
        in_file = self.start + row
        if self.lines is not None:
            return f"row {self.before + in_file} (line {self.lines[row]})"
        return f"row {self.before + in_file} (row {in_file} of this file)" if self.before else f"row {in_file}"

    def refuse_faults(self) -> None:
        if self.faults:
            row = min(self.faults)
            raise InputError(f"{self.place(row)} {self.faults[row]}")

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
    names = [str(title).strip() or f"Unnamed: {position}" for position, title in enumerate(titles)]
    limits.check_classes(len(names))
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(f"the column name {listing(repeated)} is used twice; give each column its own")
    return names
