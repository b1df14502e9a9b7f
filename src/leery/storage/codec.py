"""The one codec: records go to and from JSON by their types, and their JSON Schemas come from the same types.

A record is a dataclass with annotated fields. NaN and infinity are written as null. An array is written as a list,
except in an `archive`, which keeps its bytes. A field that a stored record lacked has its default, and is not written
again, so equal records need not have equal JSON.
"""

from collections.abc import Callable
from pathlib import PurePath
from typing import Any, TypeVar

import msgspec
import numpy as np

Record = TypeVar("Record")


def dumps(record: object, *, indent: int = 0, array: Callable[[np.ndarray], Any] = np.ndarray.tolist) -> bytes:
    """Strict JSON. `array` gives what stands for each array."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return array(value)
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, PurePath):
            return str(value)
        raise NotImplementedError(f"cannot write a {type(value).__name__} as JSON")

    text = msgspec.json.encode(record, enc_hook=plain)
    return msgspec.json.format(text, indent=indent) if indent else text


def to_plain(record: object) -> Any:
    """As the lists, dictionaries, text and numbers that its JSON holds.

    >>> to_plain({"range": (np.float32(0.5), float("nan"))})
    {'range': [0.5, None]}
    """
    return msgspec.json.decode(dumps(record))


def from_plain(kind: type[Record], plain: Any, *, array: Callable[[Any], np.ndarray] = np.asarray) -> Record:
    """The inverse of `to_plain`. A value of the wrong type is a `ValueError` that names its place."""
    return msgspec.convert(plain, kind, str_keys=True, dec_hook=lambda _, value: array(value))


def loads(kind: type[Record], text: bytes | str, *, array: Callable[[Any], np.ndarray] = np.asarray) -> Record:
    """The inverse of `dumps`."""
    return from_plain(kind, msgspec.json.decode(text), array=array)


def schema_of(kind: type, title: str) -> dict[str, Any]:
    """The JSON Schema of a record's type. Its descriptions are the records' docstrings."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": title, **msgspec.json.schema(kind)}
