"""The files that a path, a folder or a pattern stands for: oldest first, each with the keys of its partition."""

import glob
import os
import re
from collections.abc import Callable
from pathlib import Path, PurePath, PurePosixPath
from typing import TypeVar
from urllib.parse import unquote

import polars as pl

from leery.errors import InputError, listing, warn
from leery.readers import cells
from leery.readers.formats import FORMATS
from leery.readers.formats.stores import Store, Stored
from leery.readers.formats.stream import unrotated
from leery.readers.sources.cursor import Empty

Keys = dict[str, pl.Series]
"""Each is a column of one value."""
File = Path | Stored
_Path = TypeVar("_Path", bound=PurePath)

DELTA_LOG = "_delta_log"
_SUFFIXES = tuple(suffix for each in FORMATS for suffix in each.suffixes)
_COUNTED_BACK = re.compile(r"\.(\d{1,5})(\.[a-z]\w*)?")  # logrotate's .1 is newer than its .2.gz
_JOB = re.compile(r"part-.*?([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})")  # Spark starts each job at part-00000
_BACKUPS = (".old", ".bak", ".prev")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_DATE_KEYS = {"y": "year", "m": "month", "d": "day"}  # or the year of y=2026/m=01 would pass for the label
_WILD = {r"\*\*/": "(.*/)?", r"\*": "[^/]*", r"\?": "[^/]", r"\[!": "[^", r"\[": "[", r"\]": "]", r"\-": "-"}


def files_in(name: str) -> dict[Path, Keys]:
    if os.path.isdir(name):  # noqa: PTH112 (Path("") would be the current folder)
        inside = [path for path in Path(name).rglob("*") if path.is_file() and not _hidden(path.relative_to(name))]
        return _with_keys(_oldest_first(_in_folder(name, inside), written), len(Path(name).parts))
    if os.path.lexists(name):
        return {Path(name): {}}
    matches = map(Path, glob.glob(os.path.expanduser(name), recursive=True))  # noqa: PTH111, PTH207
    if not (files := [path for path in matches if path.is_file()]):
        raise InputError(f"{name[:500]}: there is no such file; check the path")
    _refuse_delta(name, list(filter(is_delta, {each for path in files for each in path.parents})), files)
    return _with_keys(_oldest_first(files, written), 0)


def stored_at(store: Store) -> dict[Stored, Keys]:
    """The same for a key in a store."""
    fixed = re.sub(r"[^/]*[*?[].*", "", store.key)
    found = store.files(fixed)
    if is_pattern(store.key):
        pattern = re.sub(r"\\\*\\\*/|\\\[!|\\.", lambda each: _WILD.get(each[0], each[0]), re.escape(store.key))
        files = [path for path in found if re.fullmatch(pattern, str(path)) and not _hidden(path.relative_to(fixed))]
        _refuse_delta(store.key, [path.parent.parent for path in found if path.parent.name == DELTA_LOG], files)
    elif not found or PurePosixPath(fixed) in found:
        files = list(found)
    else:
        files = _in_folder(store.key, [path for path in found if not _hidden(path.relative_to(fixed))])
    if not files:
        raise InputError("there is no such file; check the URL")
    depth = len(PurePosixPath(fixed).parts) if fixed == store.key else 0
    keys = _with_keys(_oldest_first(files, lambda path: found[path].written), depth)
    return {found[path]: each for path, each in keys.items()}


def is_pattern(key: str) -> bool:
    return any(sign in key for sign in "*?[")


def written(file: File) -> float:
    return file.written if isinstance(file, Stored) else file.stat().st_mtime


def _in_folder(name: object, inside: list[_Path]) -> list[_Path]:
    files = _ending_in(_SUFFIXES, inside) or _ending_in((".log",), inside)
    if not files:
        endings = listing(_SUFFIXES, most=20)
        raise Empty(f"{name}: the folder has no file ending in {endings}; name the files with a pattern")
    if backups := [path.name for path in inside if path.suffix in _BACKUPS and path.with_suffix("") in files]:
        warn(f"{name}: {listing(backups)} may hold copies, and is left out; to read it, name it with a pattern")
    return files


def _refuse_delta(name: object, tables: list[_Path], files: list[_Path]) -> None:
    for table in (table for table in set(tables) if any(table in path.parents for path in files)):
        raise InputError(f"{name}: these are files of a Delta table, which keeps old ones too; give {table} itself")


def is_delta(folder: Path) -> bool:
    return os.path.isdir(folder / DELTA_LOG)  # noqa: PTH112 (Path.is_dir raises on a name that is too long)


def _hidden(path: PurePath) -> bool:
    return any(part.startswith((".", "_", "~$")) and "=" not in part for part in path.parts)


def _ending_in(suffixes: tuple[str, ...], files: list[_Path]) -> list[_Path]:
    return [path for path in files if unrotated(path.name).lower().endswith(suffixes)]


def _oldest_first(files: list[_Path], written: Callable[[_Path], float]) -> list[_Path]:
    """By name, with part-2 before part-10; but a log after its rotated copies, and Spark's jobs as they were run."""
    jobs = {path: (path.parent, match[1]) for path in files if (match := _JOB.match(path.name))}
    begun = {jobs[path]: written(path) for path in sorted(jobs, reverse=True)}

    def natural(text: object) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(30), str(text))

    def place(path: _Path) -> tuple[str, float, str]:
        if path in jobs:
            return natural(path.with_name("part-")), begun[jobs[path]], natural(path.name)
        added = path.name.removeprefix(log := unrotated(path.name))
        age = int(count[1]) if (count := _COUNTED_BACK.fullmatch(added)) else 0 if added else -1
        return natural(path.with_name(log)), -age, natural(added)

    return sorted(files, key=place)


def _with_keys(files: list[_Path], depth: int) -> dict[_Path, Keys]:
    """From folders such as region=east, below some depth. A key is an integer if it is one in all of them."""
    found = [dict(part.split("=", 1) for part in path.parent.parts[depth:] if "=" in part) for path in files]
    keys, is_dated = {}, all(re.fullmatch(r"\d{4}", each.get("y", "")) for each in found)
    for key in dict.fromkeys(key for each in found for key in each):
        values = [None if each.get(key, _NO_VALUE) == _NO_VALUE else unquote(each[key]) for each in found]
        keys[unquote(_DATE_KEYS.get(key, key) if is_dated else key)] = cells.integers_or_text(
            pl.Series(values, dtype=pl.String)
        )
    return {path: {key: column[at : at + 1] for key, column in keys.items()} for at, path in enumerate(files)}
