"""An open file or pipe, unpacked if need be, and its lines in blocks."""

import gzip
import io
import warnings
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from leery.errors import InputError, LeeryWarning
from leery.readers import limits

_GZIP = b"\x1f\x8b"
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


WHOLE = Pace(8 << 20, live=False)
LIVE = Pace(4 << 20, live=True)


class Stream:
    """Bytes that are read once, from the start.

    Attributes:
        head: the first of them, to tell the format by.
        suffix: the file's suffix in lower case, not counting .gz.
        path: the file, if these are its bytes as they lie on disk.
        wants: whether a column will be looked at. A format may leave out those that will not.
    """

    def __init__(self, file: Any, pace: Pace, path: Path | None, wants: Callable[[str], bool]) -> None:
        packed = file.peek(len(_GZIP)).startswith(_GZIP)
        if packed and not (pace.live or file.seekable()):
            file = io.BytesIO(file.read())  # so that it can be read twice
            path = None
        self.pace, self.wants = pace, wants
        self.suffix = Path(path.name.lower().removesuffix(".gz")).suffix if path else ""
        self.path = path if file.seekable() and not packed else None
        self._trickles = pace.live and not file.seekable()
        self.file = io.BufferedReader(_Unpacked(file), _BUFFER_BYTES) if packed else file
        self.head: bytes = self.file.peek(_BUFFER_BYTES).removeprefix(BOM_UTF8)

    def everything(self) -> bytes:
        """All the bytes, for a format that cannot be read in pieces."""
        data = bytearray()
        while chunk := self.file.read(self.pace.piece_bytes):
            data += chunk
            if len(data) > limits.DOCUMENT_BYTES:
                raise InputError(
                    f"it must be read whole, and passes the limit of {limits.DOCUMENT_BYTES >> 30} GiB for that; "
                    "save it as a Parquet file, or as JSON Lines"
                )
        return bytes(data).removeprefix(BOM_UTF8)

    def blocks(self) -> Iterator[bytes]:
        """Whole lines, many at a time. Only the last block can lack a line end, and it is then one line."""
        read = self.file.read1 if self._trickles else self.file.read
        rest, mark = bytearray(), BOM_UTF8
        while chunk := read(self.pace.piece_bytes):
            end = chunk.rfind(b"\n") + 1
            if len(rest) + (chunk.find(b"\n") if end else len(chunk)) > limits.LINE_BYTES:
                raise InputError(
                    f"a line passes the limit of {limits.LINE_BYTES >> 20} MiB; write one prediction per line"
                )
            if end:
                yield b"".join([rest, memoryview(chunk)[:end]]).removeprefix(mark)
                rest, mark = bytearray(), b""
            rest += chunk[end:]
        if rest:
            yield bytes(rest).removeprefix(mark)

    def half_written(self, block: bytes) -> bool:
        """Whether to leave this block for a later run, because its writer may not have finished it."""
        unfinished = self.pace.live and not (block.endswith(b"\n") or block.isspace())
        if unfinished:
            warn_half_written("the last line has no line end")
        return unfinished


def count_of(byte: bytes, text: bytes) -> int:
    """Several times quicker than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(byte)))


def warn_half_written(sign: str) -> None:
    warnings.warn(f"{sign}, so it may be half written; it is left out until it is whole", LeeryWarning, stacklevel=2)


class _Unpacked(io.RawIOBase):
    """A gzip file's content, for as long as its size stays believable.

    Parsing all that the limit allows is slow. So once a stretch unpacks unbelievably well, a file that can be read
    twice is first unpacked to its end and thrown away, which is quick.
    """

    def __init__(self, file: Any, *, rehearse: bool = True) -> None:
        self._file, self._packed = file, _Counted(file)
        self._content = gzip.GzipFile(fileobj=self._packed, mode="rb")  # type: ignore[call-overload]
        self._may_rehearse = rehearse and file.seekable()
        self._marks = 0, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._content.readinto1(memoryview(buffer)[:_BUFFER_BYTES])
        unpacked, packed = self._content.tell(), self._packed.count
        limits.check_unpacked(unpacked, packed)
        if self._may_rehearse and (stretch := unpacked - self._marks[0]) > _STRETCH_BYTES:
            if stretch > limits.PACKING_RATIO * (packed - self._marks[1]):
                self._rehearse()
            self._marks = unpacked, packed
        return count

    def _rehearse(self) -> None:
        self._may_rehearse, place = False, self._file.tell()
        self._file.seek(place - self._packed.count)
        content = _Unpacked(self._file, rehearse=False)
        while content.read(_BUFFER_BYTES):
            pass
        self._file.seek(place)


class _Counted:
    """Counts the bytes that are read, since a pipe cannot say where it is."""

    def __init__(self, file: Any) -> None:
        self._file, self.count = file, 0

    def read(self, size: int) -> bytes:
        data: bytes = self._file.read(size)
        self.count += len(data)
        return data
