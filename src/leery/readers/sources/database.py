"""A read-only connection to SQLite or PostgreSQL through ADBC, whose results come as Polars frames."""

import json
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import polars as pl

from leery.errors import InputError, brief, expanded, require
from leery.locations import Location
from leery.readers.keywords import is_key

_STORAGE = "case typeof({}) when 'real' then 1 when 'text' then 2 when 'blob' then 3 else 0 end"
_STORED_AS = (("integer", "0"), ("real", "0.5"), ("text", "''"), ("blob", "x''"))


class Database:
    """The result of one query, of which `frames` reads some columns and rows."""

    def __init__(self, location: Location) -> None:
        self.is_sqlite = location.scheme == "sqlite"
        driver = "adbc_driver_sqlite" if self.is_sqlite else "adbc_driver_postgresql"
        require(driver, "arro3", extra="sql", purpose="reading from a database")
        if not (query := expanded(location.query or "").strip().rstrip("; \t\r\n")):
            raise InputError("it is a database, so it needs a query; add ?query=select ... to its URI")
        if location.path and not location.path.is_file():
            raise InputError("there is no such database; write sqlite:///relative.db or sqlite:////absolute.db")
        if location.path:
            uri = f"{location.path.absolute().as_uri()}?mode=ro"
        else:  # libpq would wait for ever, and takes the last of a parameter's values
            start, _, parameters = location.address.partition("?")
            uri = f"{start}?connect_timeout=20&keepalives_idle=60{'&' * bool(parameters)}{parameters}"
        with _failing():
            self._handle, self._result = import_module(driver).connect(uri), f"(\n{query}\n) as result"
        weakref.finalize(self, self._handle.close).atexit = False
        with self._running(f"select * from {self._result} limit 0") as batches:
            self._fields = {field.name: field for field in batches.schema}
            if len(self._fields) < len(batches.schema):
                raise InputError("two of the query's columns have one name; give each its own, with `as`")
        self.names = list(self._fields)

    def frames(self, names: Sequence[str], rest: str, size: int) -> Iterator[pl.DataFrame]:
        """These columns, in frames of about `size` bytes. `rest` is the SQL that comes after the result's name."""
        batches = self._typed(names, rest) if self.is_sqlite else self._batches(list(map(self._cast, names)), rest)
        held: list[pl.DataFrame] = []
        filled = 0.0
        for batch in batches:
            held, filled = [*held, batch], filled + batch.estimated_size()
            if filled >= size:
                yield pl.concat(held, rechunk=True)
                held, filled = [], 0
        if any(batch.height for batch in held):
            yield pl.concat(held, rechunk=True)

    def rows(self, columns: Sequence[str], rest: str) -> list[tuple[Any, ...]]:
        """The values of some expressions."""
        named = [f"{column} as c{number}" for number, column in enumerate(columns)]
        return [row for batch in self._batches(named, rest) for row in batch.rows()]

    def _typed(self, names: Sequence[str], rest: str) -> Iterator[pl.DataFrame]:
        """In SQLite each cell has its own type, and the driver goes by the first. So a row of examples goes ahead."""
        kinds = [f"{_STORAGE.format(quoted(name))} as c{number}" for number, name in enumerate(names)]
        widest = ", ".join(f"coalesce(max(c{number}), 0) as c{number}" for number in range(len(names)))
        (found,) = self._batches(kinds, rest, around=f"select {widest} from")
        stored = {quoted(name): _STORED_AS[kind] for name, kind in zip(names, found.row(0), strict=True)}
        examples = ", ".join(f"{example} as {name}" for name, (_, example) in stored.items())
        columns = [f"cast({name} as {kind})" for name, (kind, _) in stored.items()]
        batches = self._batches(columns, rest, around=f"select {examples} union all select * from")
        yield from (batch.slice(number == 0) for number, batch in enumerate(batches))

    def _cast(self, name: str) -> str:
        """PostgreSQL's types that Arrow or Polars lacks become numbers or text."""
        field, cast = self._fields[name], ""
        item = field.type.value_field or field
        if opaque := item.metadata_str.get("ARROW:extension:metadata"):
            cast = "float8" if json.loads(opaque).get("type_name") == "numeric" and not is_key(name) else "text"
        elif "ARROW:extension:name" in item.metadata_str or "Interval" in str(item.type):
            cast = "text"
        return f"{quoted(name)}::{cast}{'[]' * (item is not field)} as {quoted(name)}" if cast else quoted(name)

    def _batches(self, columns: Sequence[str], rest: str, around: str = "") -> Iterator[pl.DataFrame]:
        sql = f"select {', '.join(columns)} from {self._result} {rest}"
        with self._running(f"{around} ({sql})" if around else sql) as batches:
            yield from map(pl.DataFrame, batches)

    @contextmanager
    def _running(self, sql: str) -> Iterator[Any]:
        from adbc_driver_manager import AdbcConnection, AdbcStatement
        from arro3.core import RecordBatchReader

        with _failing(), AdbcConnection(self._handle) as connection, AdbcStatement(connection) as statement:
            statement.set_sql_query("pragma busy_timeout = 20000" if self.is_sqlite else "begin read only")
            statement.execute_update()
            statement.set_sql_query(sql)
            yield RecordBatchReader.from_stream(statement.execute_query()[0])


@contextmanager
def _failing() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # arro3 raises nothing narrower when a stream breaks off
        cause = brief(str(error).partition("Query was:")[0].partition("\nquery:")[0])
        raise InputError(f"the query failed ({cause}); check it, and the database") from None


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
