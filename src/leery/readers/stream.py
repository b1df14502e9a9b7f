"""An open file or pipe, unpacked if need be, and its lines in blocks."""

import gzip
import io
import warnings
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from leery.errors import InputError, LeeryWarning
from leery.readers import limits

_GZIP = b"\x1f\x8b"
_BUFFER_BYTES = 1 << 16


@dataclass(frozen=True)
class Pace:
    """How a source is taken in.

    Attributes:
        piece_bytes: roughly how much of it goes into one table.
        live: it may still be being written, so take what has arrived and trust only finished lines.
    """

    piece_bytes: int
    live: bool


WHOLE = Pace(64 << 20, live=False)
LIVE = Pace(4 << 20, live=True)


class Stream:
    """Bytes that are read once, from the start.

    Attributes:
        head: the first of them, to tell the format by.
        suffix: the file's suffix in lower case, not counting .gz.
        path: the file, if these are its bytes as they lie on disk.
    """

    def __init__(self, file: Any, pace: Pace, path: Path | None = None) -> None:
        packed = file.peek(len(_GZIP)).startswith(_GZIP)
        self.pace = pace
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
        if not self.pace.live or block.endswith(b"\n") or block.isspace():
            return False
        message = "the last line has no line end, so it may be half written; it is left out until it has one"
        warnings.warn(message, LeeryWarning, stacklevel=2)
        return True


class _Unpacked(io.RawIOBase):
    """A gzip file's content, for as long as its size stays believable."""

    def __init__(self, file: Any) -> None:
        self._packed = _Counted(file)
        self._content = gzip.GzipFile(fileobj=self._packed, mode="rb")  # type: ignore[call-overload]

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._content.readinto1(memoryview(buffer)[:_BUFFER_BYTES])
        limits.check_unpacked(self._content.tell(), self._packed.count)
        return count


class _Counted:
    """Counts the bytes that are read, since a pipe cannot say where it is."""

    def __init__(self, file: Any) -> None:
        self._file, self.count = file, 0

    def read(self, size: int) -> bytes:
        data: bytes = self._file.read(size)
        self.count += len(data)
        return data
