"""The one container for records that hold arrays: a NumPy `.npz` archive, with no pickle in it.

The member `leery` is the record as JSON, with its format, and `{"array": NAME}` there stands for the member NAME.
"""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from leery.errors import InputError
from leery.storage import codec
from leery.storage.codec import Record
from leery.storage.versions import Format


def pack(record: object, form: Format) -> bytes:
    members: dict[str, Any] = {}

    def set_aside(array: np.ndarray) -> dict[str, str]:
        members[name := str(len(members))] = array
        return {"array": name}

    fields = json.loads(codec.dumps(record, array=set_aside))
    text = codec.dumps({"holds": form.name, "format": form.version} | fields)
    packed = io.BytesIO()
    np.savez(packed, leery=np.frombuffer(text, np.uint8), **members)
    return packed.getvalue()


def unpack(kind: type[Record], packed: bytes, form: Format, *, remedy: str) -> Record:
    """The record, brought up to this release's format. Migrations get its fields, with the arrays in their places."""
    with readable(form, remedy):
        members = np.lib.npyio.NpzFile(io.BytesIO(packed), allow_pickle=False)
        fields = json.loads(
            members["leery"].tobytes(),
            object_hook=lambda part: members[part["array"]] if list(part) == ["array"] else part,
        )
        if fields.pop("holds") != form.name:
            raise KeyError("holds")
        return codec.from_plain(kind, form.upgraded(fields, fields.pop("format")))


@contextmanager
def readable(form: Format, remedy: str) -> Iterator[None]:
    """Turn whatever a damaged or a foreign file raises into one message."""
    try:
        yield
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, RuntimeError, OSError):
        raise InputError(f"{form.name} is damaged, or this is some other kind of file; {remedy}") from None


def is_archive(path: str | PathLike[str]) -> bool:
    """Whether a file begins as `pack` begins it, whatever has become of the rest. A pipe is left unread."""
    with suppress(OSError):
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                start = file.read(39)  # a zip file's first header, and its member's name
            return start.startswith(b"PK") and start.endswith(b"leery.npy")
    return False
