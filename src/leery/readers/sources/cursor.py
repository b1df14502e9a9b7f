"""`Source`, and the `Cursor` that says how much of one has been read."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Protocol

from leery.errors import InputError
from leery.readers.formats.table import Anchor, Table


class Empty(InputError):
    """A source is there, but has nothing in it yet."""


@dataclass(frozen=True)
class Mark:
    """How far one log file was read, whatever it is called by now.

    Attributes:
        first: a digest of `columns` in its first few rows, and `last`, in the last few of the `rows` that were read.
        anchor: where to look for those last rows.
        stamps: digests of the size and the two ends of files that it has been, and that were read to their end.
    """

    rows: int
    columns: tuple[str, ...]
    first: str
    last: str
    anchor: Anchor
    stamps: tuple[str, ...] = ()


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


class Source(Protocol):
    """Somewhere that rows pile up. `seen` is how many of them `read` has passed over so far."""

    seen: int

    def read(self, cursor: Cursor | None) -> Iterator[Batch]:
        """The rows that are new since a cursor, in order. Without one, all rows, and no cursor will be asked for."""
