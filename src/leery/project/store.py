"""`Store`: records that took long to make, each in a file that is named by a digest of all that it was made from.

So no file is ever out of date, and none refers to another. One that is missing or damaged is made again, and a run
that is killed leaves all that it had finished to the next.
"""

import hashlib
import io
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Generic

import numpy as np
import polars as pl

import leery
from leery.errors import InputError, warn
from leery.stats.arrays import Ints
from leery.storage import Format, archive, codec, replacing
from leery.storage.codec import Record
from leery.trending.trends import noted

FORMAT = Format("the state")


@dataclass(frozen=True)
class Made(Generic[Record]):
    """A record, with the warnings that were given while it was made."""

    record: Record
    warnings: list[str]

    @classmethod
    def by(cls, make: Callable[[], Record]) -> "Made[Record]":
        with noted(quiet=True) as warnings:
            record = make()
        return cls(record, warnings)


@dataclass(frozen=True)
class _Pooled:
    """A record's JSON, and the bytes of all its arrays. It may have thousands, too many for a member each."""

    text: Ints
    pool: Ints


class Store:
    """`basis` is what every record depends on. The caller keeps other runs out of the `folder`."""

    def __init__(self, folder: Path, basis: object) -> None:
        self._folder, self._basis, self._wanted = folder, digest(software(), basis), set[str]()

    def name(self, *inputs: object) -> str:
        """That of the record which is made from these. `sweep` will spare it."""
        self._wanted.add(name := digest(self._basis, *inputs))
        return name

    def has(self, name: str) -> bool:
        return (self._folder / name).exists()

    def put(self, name: str, made: Made[Any]) -> None:
        with replacing(self._folder / name, lasting=False) as file:  # its checksum shows what a power cut has done
            file.write(packed(made))

    def get(self, kind: type[Record], name: str, make: Callable[[], Made[Record]]) -> Record:
        """The record, which is made and kept if need be. Its warnings are given again."""
        made: Made[Record] | None = unpacked(Made[kind], self._folder / name)  # type: ignore[valid-type]
        if made is None:
            self.put(name, made := make())
        for words in made.warnings:
            warn(words)
        return made.record

    def sweep(self) -> None:
        """Delete all that was not asked for, such as the sums of files that have gone."""
        for path in self._folder.glob("*"):
            if path.name not in self._wanted:
                path.unlink()


def packed(record: object) -> bytes:
    pool = io.BytesIO()

    def set_aside(array: np.ndarray) -> tuple[str, tuple[int, ...], int]:
        start = pool.seek(-pool.tell() % 8, io.SEEK_CUR)  # so that it is aligned
        pool.write(array.tobytes())
        return array.dtype.str, array.shape, start

    text = codec.dumps(record, array=set_aside)
    pool.write(bytes(8))
    return archive.pack(_Pooled(as_array(text), as_array(pool.getvalue())), FORMAT)


def unpacked(kind: type[Record], path: Path) -> Record | None:
    """None if the file is missing, damaged, or of a later release."""
    with suppress(InputError), archive.readable(FORMAT, ""):
        found = archive.unpack(_Pooled, path.read_bytes(), FORMAT, remedy="")

        def array(place: tuple[str, list[int], int]) -> np.ndarray:
            dtype, shape, start = place
            return np.frombuffer(found.pool.data, dtype, math.prod(shape), start).reshape(shape)

        return codec.loads(kind, found.text.tobytes(), array=array)
    return None


def as_array(data: bytes) -> Ints:
    return np.frombuffer(data, np.uint8)


def digest(*inputs: object) -> str:
    """Of arrays, and of anything whose `repr` says all about it."""
    hashed = hashlib.sha256()
    for each in inputs:
        data = each.tobytes() if isinstance(each, np.ndarray) else ascii(each).encode()
        hashed.update(b"%d " % len(data) + data)
    return hashed.hexdigest()[:32]


@cache
def software() -> str:
    """A digest of leery's own code, and of how Polars hashes text here, which ids and rare categories go by."""
    code = (as_array(path.read_bytes()) for path in sorted(Path(leery.__file__).parent.rglob("*.py")))
    return digest(pl.__version__, pl.Series(["leery"]).hash().item(), *code)
