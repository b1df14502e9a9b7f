"""Where rows lie, as a command line, a Python keyword or leery.toml spells it."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from leery.errors import InputError, expanded, hidden, keep_secret, listing

DATABASES = ("sqlite", "postgresql", "postgres")
_SCHEME = re.compile(r"([a-z][a-z\d]+)(?:\+\w+)?://", re.IGNORECASE)  # SQLAlchemy's URIs name a driver too
_LOGIN = re.compile(r"(\w[\w+]+://[^:/@[]*:)(?!\d+[/?]|\$\{\w+\}@)([^?]*|.*)(?=@)")
_QUERY = re.compile(r"((?:\w[\w+]+://|\$\{).*?)[?&]query=(.*)", re.DOTALL)


@dataclass(frozen=True, repr=False)
class Location:
    """A file, a pattern, a folder or a Delta table, on disk or in a store; or a database with a query.

    It keeps each ${NAME} unfilled. As text it has no secrets, and is spelt as the command line takes it.

    >>> print(Location.of({"uri": "postgresql://kim:hunter2@db/logs", "query": "select * from outcomes"}))
    postgresql://kim:***@db/logs?query=select * from outcomes

    Attributes:
        base: the folder that a relative path starts from, also in a sqlite: URI.
    """

    uri: str
    query: str | None = None
    base: str = ""

    @staticmethod
    def of(source: Any, base: str | os.PathLike[str] = "") -> "Location | None":
        """None for what holds its rows itself, as a frame does."""
        if isinstance(source, str | os.PathLike):
            parts = _QUERY.fullmatch(name := os.fspath(source))
            return Location(parts[1], parts[2], os.fspath(base)) if parts else Location(name, None, os.fspath(base))
        if not isinstance(source, Mapping) or not any(isinstance(source.get(key), str) for key in ("uri", "query")):
            return source if isinstance(source, Location) else None
        if not all(isinstance(value, str) for value in source.values()):
            return None  # one record, which has such a field
        if source.keys() != {"uri", "query"}:
            raise InputError(f"a query has the keys 'uri' and 'query', and this has {listing(source)}")
        return Location(source["uri"], source["query"], os.fspath(base))

    @property
    def scheme(self) -> str:
        """Such as "s3" or "sqlite". Empty for files on disk."""
        found = _SCHEME.match(expanded(self.uri))
        return found[1].lower() if found and found[1] != "file" else ""

    @property
    def address(self) -> str:
        """The URI, filled in, or else the path of the files or of the SQLite database."""
        text, scheme = expanded(self.uri), self.scheme
        if scheme not in ("", "sqlite"):
            return _SCHEME.sub(f"{scheme}://", _escaped(text), count=1)
        path = text.partition("://")[2].partition("?")[0].removeprefix("/") if scheme else text.removeprefix("file://")
        return os.path.join(self.base, os.path.expanduser(path)) if self.base else path  # noqa: PTH111, PTH118

    @property
    def path(self) -> Path | None:
        """The place on this machine's disk, if it has one."""
        return Path(self.address) if self.scheme in ("", "sqlite") else None

    def __str__(self) -> str:
        uri = _escaped(self.uri)
        if self.base and "${" not in uri and self.path:
            uri = "sqlite:///" * bool(self.scheme) + self.address
        return hidden(uri if self.query is None else f"{uri}{'&' if '?' in uri else '?'}query={self.query}")

    def __repr__(self) -> str:
        return f"<{self}>"


def _escaped(uri: str) -> str:
    """A pasted password may have an @ or a /. A driver would take some of it for the host, and name that."""
    if not (login := _LOGIN.match(uri)):
        return uri
    keep_secret(login[2])
    return login[1] + quote(unquote(login[2]), safe="") + uri[login.end() :]
