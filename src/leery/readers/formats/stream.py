"""An open file or pipe, unpacked if need be, and its lines in blocks."""

import codecs
import gzip
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from leery.errors import warn
from leery.readers import limits
from leery.readers.formats.span import Span
from leery.readers.formats.stores import Stored
from leery.readers.formats.table import START, Anchor, Table

_GZIP = b"\x1f\x8b"
_ROTATED = re.compile(r"(.+?\.[a-z]+)(?:[._-]\d[\dT._:-]*)?(?:\.(?:gz|bz2|xz|zst))?", re.I)
_BUFFER_BYTES = 1 << 16
_STRETCH_BYTES = 2 << 20


@dataclass(frozen=True)
class Pace:
    """How a source is taken in.

    Attributes:
        piece_bytes: roughly how much of it goes into one table.
        live: it may still be being written, so take what has arrived and trust only finished lines.
    """

    piece_bytes: int
    live: bool

    def rows_in_a_piece(self, rows: int, size: float) -> int:
        """Given that so many `rows` take `size` bytes."""
        return max(1, int(self.piece_bytes * rows / max(1, size)))


HALF_WRITTEN = "so it may be half written; it is left out until it is whole"
WHOLE = Pace(8 << 20, live=False)
LIVE = Pace(4 << 20, live=True)


@dataclass(frozen=True)
class Needs:
    """What the one who reads a source tells it. A source knows nothing of predictions itself.

    Attributes:
        wants: whether a column will be looked at. Those that will not may be left out of later tables.
        prepared: a table as it is to be counted and given out.
        known_by: a few columns of a table that tell its rows from others, and will not change.
        tagged: whether a list of labels in a record may be one row's tags, and not one label for each of a batch.
        column_for: a table's column for the role "time" or "id". Rows outside the `span` may be left out.
    """

    pace: Pace
    wants: Callable[[str], bool] = lambda name: True
    prepared: Callable[[Table], Table] = lambda table: table
    known_by: Callable[[Table], tuple[str, ...]] = lambda table: tuple(table.names)
    column_for: Callable[[Table, str], str | None] = lambda table, role: None
    span: Span = field(default_factory=Span)
    tagged: bool = False


class Stream:
    """Bytes that are read once, forwards.

    Attributes:
        head: the first of them, to tell the format by.
        suffix: the file's suffix in lower case, not counting those that packing and rotating added.
        path: the file, if these are its bytes as they lie on disk, or `stored`, as they lie in a store.
        wanted_from: a format may leave out the rows before this, and then sets `rows`. Text ends at the byte `stop`.
        rows: how many come before the next table.
        anchor: where reading could begin again to reach the next table, if not just at the start.
        ended: whether the latest block of lines is the last.
    """

    def __init__(self, file: Any, origin: Path | Stored | None, needs: Needs, wanted_from: Anchor, stop: int) -> None:
        self.needs, self.live, self.wanted_from, self._stop = needs, needs.pace.live, wanted_from, stop
        self.suffix = suffix_of(origin) if origin else ""
        self._trickles = self.live and not file.seekable()
        if file.peek(len(_GZIP)).startswith(_GZIP):
            file = _file_of(_unpacked(file if self.live or file.seekable() else io.BytesIO(file.read())))
        if file.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            chunks = iter(partial(file.read1, _BUFFER_BYTES), b"")
            file = _file_of(text.encode() for text in codecs.iterdecode(chunks, "utf-16"))
        if file.peek(3).startswith(codecs.BOM_UTF8):
            file.read(3)
        self._file, self.path = file, origin if isinstance(origin, Path) and file.seekable() else None
        self.stored = origin if isinstance(origin, Stored) and file.seekable() else None
        self.head: bytes = file.peek(_BUFFER_BYTES)
        self.rows, self.anchor, self.ended = 0, START, False
        self._rest, self._byte, self._line = bytearray(), 0, 1  # what is read but not given out, and where it begins

    def everything(self) -> bytes:
        """All the bytes, for a format that cannot be read in pieces."""
        data = bytearray()
        while chunk := self._file.read(self.needs.pace.piece_bytes):
            data += chunk
            limits.check_document(len(data))
        return bytes(data)

    def blocks(self) -> Iterator[tuple[bytes, range]]:
        """Whole lines, many at a time, with their numbers. What is left at the end comes last, and may be empty."""
        read = self._file.read1 if self._trickles else self._file.read
        while not self.ended:
            at = self._byte + len(self._rest)
            ahead = min(self.wanted_from.byte - at, _STRETCH_BYTES)  # the first lines are read for their header
            chunk = read(min(self.needs.pace.piece_bytes, ahead if ahead > 0 else self._stop - at))
            self.ended, end = not chunk, chunk.rfind(b"\n") + 1
            limits.check_line(len(self._rest) + (chunk.find(b"\n") if end else len(chunk)))
            if chunk and not end:
                self._rest += chunk
                continue
            block, self._rest = b"".join([self._rest, memoryview(chunk)[:end]]), bytearray(chunk[end:])
            self.anchor = Anchor(self.rows, self._byte, self._line)
            self._byte, self._line = self._byte + len(block), self._line + count_of(b"\n", block)
            yield block, range(self.anchor.line, self._line)

    def put_back(self, lines: bytes) -> None:
        """The end of the latest block, to begin the next with."""
        self._rest[:0] = lines
        self._byte, self._line = self._byte - len(lines), self._line - lines.count(b"\n")

    def skip_ahead(self) -> bool:
        """Go on with the lines at `wanted_from`, if those are yet to be read."""
        ahead = self.wanted_from.byte - self._byte - len(self._rest)
        if ahead < 0 or not self.wanted_from.byte:
            return False
        if self._file.seekable():
            self._file.seek(ahead, io.SEEK_CUR)
        else:
            while ahead and (chunk := self._file.read(min(ahead, _STRETCH_BYTES))):
                ahead -= len(chunk)
        self._rest, (self.rows, self._byte, self._line) = bytearray(), self.wanted_from
        return True


def unrotated(name: str) -> str:
    """The name that a log had before it was rotated or packed.

    >>> [unrotated(name) for name in ("app.jsonl.2.gz", "app.csv-20260131", "run.2.csv.gz")]
    ['app.jsonl', 'app.csv', 'run.2.csv']
    """
    return match[1] if (match := _ROTATED.fullmatch(name)) else name


def suffix_of(file: Path | Stored) -> str:
    return Path(unrotated(Path(str(file)).name).lower()).suffix


def count_of(byte: bytes, text: bytes | bytearray) -> int:
    """Several times quicker than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(byte)))


def warn_half_written(sign: str) -> None:
    warn(f"{sign}, {HALF_WRITTEN}")


def _unpacked(file: Any, *, rehearse: bool = True) -> Iterator[bytes]:
    """A gzip file's content, for as long as its size stays believable.

    Parsing all that the limit allows is slow. So once a stretch unpacks unbelievably well, a file that can be read
    twice is first unpacked to its end and thrown away, which is quick.
    """
    packed = _Pulled(iter(partial(file.read1, io.DEFAULT_BUFFER_SIZE), b""))
    content, marks = gzip.GzipFile(fileobj=packed, mode="rb"), (0, 0)
    start = file.tell() if rehearse and file.seekable() else None
    while chunk := content.read1(_BUFFER_BYTES):
        limits.check_unpacked(content.tell(), packed.count)
        if start is not None and (stretch := content.tell() - marks[0]) > _STRETCH_BYTES:
            if stretch > limits.PACKING_RATIO * (packed.count - marks[1]):
                place, _ = file.tell(), file.seek(start)
                sum(map(len, _unpacked(file, rehearse=False)))
                start, _ = None, file.seek(place)
            marks = content.tell(), packed.count
        yield chunk


def _file_of(chunks: Iterator[bytes]) -> io.BufferedReader:
    return io.BufferedReader(_Pulled(chunks), _BUFFER_BYTES)


class _Pulled(io.RawIOBase):
    """Chunks as a file, which counts the bytes that are read, since a pipe cannot say where it is."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._left, self.count = chunks, b"", 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._left or next(self._chunks, b"")
        size = min(len(buffer), len(chunk))
        buffer[:size], self._left, self.count = chunk[:size], chunk[size:], self.count + size
        return size
