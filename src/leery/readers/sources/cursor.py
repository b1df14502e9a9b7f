"""`Source`, its `Part`s, and the `Cursor` that says how much of one has been read."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from leery.errors import InputError
from leery.labels.keys import keys_of
from leery.readers import cells, times
from leery.readers.formats.stream import Needs
from leery.readers.formats.table import Anchor, Table
from leery.stats.arrays import Ints

_MIXER = 0x2545F4914F6CDD1D  # any large odd number would do, but stored fingerprints depend on it


class Empty(InputError):
    """A source is there, but has nothing in it yet."""


@dataclass(frozen=True)
class Mark:
    """How far one log file was read, whatever it is called by now.

    Attributes:
        first: a digest of `columns` in its first few rows, and `last`, in the last few of the `rows` that were read.
        anchor: where to look for those last rows.
        stamps: digests of the size and the two ends of files that it has been, and that were read to their end.
        prints: fingerprints of the last few rows, to know them by in any other file.
    """

    rows: int
    columns: tuple[str, ...]
    first: str
    last: str
    anchor: Anchor
    stamps: tuple[str, ...] = ()
    prints: tuple[int, ...] = ()


@dataclass(frozen=True)
class Cursor:
    """What has been read, of any number of sources. The codec stores it, and `Cursor()` stands before everything.

    Attributes:
        marks: for files, the oldest first.
        positions: for sources that count their own changes, as a Delta table does, by a name that lasts.
    """

    marks: tuple[Mark, ...] = ()
    positions: dict[str, tuple[int, ...]] = field(default_factory=dict)


Batch = tuple[Table, Callable[[int], Cursor]]
"""New rows, and a function that gives the cursor after so many of them."""


@dataclass(frozen=True)
class Part:
    """Some of a source's rows, which can be read by themselves in any process. The readers take one as a source.

    Attributes:
        stamp: changes whenever the rows do.
        is_fresh: it was written so lately that it may not be all there yet.
    """

    name: str
    stamp: str
    tables: Callable[[Needs], Iterator[Table]] = field(repr=False, compare=False)
    is_fresh: bool = False

    def __str__(self) -> str:
        return self.name


class Source(Protocol):
    """Somewhere that rows pile up. `seen` is how many of them `read` has passed over so far."""

    seen: int

    def read(self, cursor: Cursor | None) -> Iterator[Batch]:
        """The rows that are new since a cursor, in order. Without one, all rows, and no cursor will be asked for."""

    def parts(self) -> list[Part]:
        """All of it, the oldest first."""


def digest(*values: object) -> str:
    return hashlib.sha256(ascii(values[0] if len(values) == 1 else values).encode()).hexdigest()[:16]


def prints_of(table: Table, columns: tuple[str, ...], time: str | None) -> Ints:
    """64 bits for each row, which are the same in any release, and whether or not its format has types."""
    prints = np.zeros(table.rows, np.int64)
    for name in columns:
        column = table[name]
        if name == time:
            bits = times.parsed(column, None, None).view(np.int64)
        elif not column.dtype.is_numeric() and cells.holds_lists(column):
            bits = cells.lists(column, None)[0].astype(np.float32).view(np.int32).sum(axis=1, dtype=np.int64)
        else:
            numbers = cells.numbers(column).astype(np.float64)
            bits = np.array(numbers.view(np.int64))
            if (text := np.isnan(numbers)).any():
                bits[text] = keys_of(cells.as_text(column).filter(text), lasting=True)
        prints = (prints + bits) * _MIXER
        prints ^= prints >> 32
    return prints
