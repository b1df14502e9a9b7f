"""A record of plain values and arrays as one NumPy `.npz` archive, with no pickle in it.

The member `leery` is the record as JSON, in which `{"array": NAME}` stands for the member NAME.
"""

import io
import json
import zipfile
from collections.abc import Callable
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from leery.errors import InputError
from leery.storage import Format

Made = TypeVar("Made")


def is_archive(path: str | PathLike[str]) -> bool:
    """Whether a file begins as `pack` begins it, whatever has become of the rest. A pipe is left unread."""
    with suppress(OSError):
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                start = file.read(39)  # a zip file's first header, and its member's name
            return start.startswith(b"PK") and start.endswith(b"leery.npy")
    return False


def pack(record: dict[str, Any], form: Format) -> bytes:
    members: dict[str, Any] = {}

    def set_aside(array: np.ndarray) -> dict[str, str]:
        members[name := str(len(members))] = array
        return {"array": name}

    text = json.dumps({"holds": form.name, "format": form.version} | record, default=set_aside, allow_nan=False)
    packed = io.BytesIO()
    np.savez(packed, leery=np.frombuffer(text.encode(), np.uint8), **members)
    return packed.getvalue()


def unpack(packed: bytes, form: Format, build: Callable[[dict[str, Any]], Made]) -> Made:
    """What `build` makes of the record, once that is brought up to this release's format."""
    try:
        members = np.lib.npyio.NpzFile(io.BytesIO(packed), allow_pickle=False)
        record = json.loads(
            members["leery"].tobytes(), object_hook=lambda part: members[part["array"]] if "array" in part else part
        )
        if record.pop("holds") != form.name:
            raise KeyError("holds")
        return build(form.upgraded(record, record.pop("format")))
    except InputError:
        raise
    except (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError, RuntimeError, OSError):
        raise InputError(f"{form.name} is damaged, or this is some other kind of file; fit and save it again") from None
