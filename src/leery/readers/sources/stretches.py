"""A long text file in stretches, which stay the same while it grows."""

import codecs
import hashlib
from collections.abc import Iterator
from pathlib import Path

from leery.readers import limits
from leery.readers.formats.stream import count_of, suffix_of
from leery.readers.formats.table import Anchor

STRETCH_BYTES = 4 << 20


def stretches_of(path: Path) -> Iterator[tuple[Anchor, int, str]]:
    """Where each begins and stops, and a digest of its bytes and the file's first. None if it cannot be cut."""
    is_json = suffix_of(path) in (".jsonl", ".ndjson")
    if not (is_json or suffix_of(path) in (".csv", ".tsv")) or path.stat().st_size <= STRETCH_BYTES:
        return
    with path.open("rb") as file:
        head = file.read(min(STRETCH_BYTES, 4096))
        if b"\0" in head or head.startswith((b"\x1f\x8b", b"[")) or b"\n" not in head:  # it is not plain lines
            return
        file.seek(len(codecs.BOM_UTF8) * head.startswith(codecs.BOM_UTF8))
        byte, line = 0, 1
        while text := bytearray(file.read(STRETCH_BYTES) + file.readline(limits.LINE_BYTES + 1)):
            quotes = 0 if is_json else count_of(b'"', text)
            while quotes % 2 and len(text) < 2 * STRETCH_BYTES and (more := file.readline(limits.LINE_BYTES + 1)):
                text += more  # a quoted cell goes on
                quotes += more.count(b'"')
            limits.check_line(len(text) - 2 * STRETCH_BYTES)
            start = Anchor(max(0, line - 1 - (not is_json)), byte, line)
            byte, line = byte + len(text), line + count_of(b"\n", text)
            yield start, byte, hashlib.sha256(head + text).hexdigest()
