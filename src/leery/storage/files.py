"""Keeping files whole: through a crash, a power cut, or a second writer."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from leery.errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str], *, lasting: bool = True) -> Iterator[BinaryIO]:
    """Open a draft that takes the place of `path` once it is whole and, if it is to be `lasting`, on disk."""
    target = Path(path)
    draft = target.parent / f".{target.name[:100]}.{os.urandom(4).hex()}.part"
    try:
        if target.exists() and not target.is_file():  # /dev/stdout and the like cannot be replaced
            with target.open("wb") as file:
                yield file
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                yield file
                file.flush()
                if lasting:
                    sync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {target}: {error.strerror or error}; choose another path") from error


def sync(descriptor: int) -> None:
    """Wait until a file's bytes are on the disk. On macOS, `fsync` leaves them in the drive's cache."""
    if sys.platform == "darwin":
        import fcntl

        with suppress(OSError):  # network drives have no full sync
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


@contextmanager
def locked(path: str | os.PathLike[str], *, wait: bool = False) -> Iterator[None]:
    """Be the only user of `path`, or else refuse or `wait`. The system frees the lock when its holder dies.

    The lock is on a file beside `path`, since `replacing` swaps the file itself for another.
    """
    from filelock import FileLock, Timeout

    target = Path(path).resolve()
    lock = FileLock(target.with_name(f".{target.name}.lock"), timeout=-1 if wait else 0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"{path} is in use by another run; wait for it to end, or choose another path") from None
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}; choose another path") from error
    try:
        yield
    finally:
        lock.release()
