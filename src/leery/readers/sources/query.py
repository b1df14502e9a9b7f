"""A SQL query as a source. The database is asked only for the columns and the days that are needed."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import partial
from itertools import islice, pairwise

import numpy as np
import polars as pl

from leery.errors import located, warn
from leery.locations import Location
from leery.readers import limits, times
from leery.readers.formats.span import DAY, EPOCH, day_length, start_of
from leery.readers.formats.stream import Needs
from leery.readers.formats.table import Table
from leery.readers.sources.cursor import Batch, Cursor, Part, digest, prints_of
from leery.readers.sources.database import Database, quoted
from leery.stats.arrays import Ints

_SAMPLE_ROWS = 200_000  # more than a piece has, unless it has only a column or two
_LATE_ROWS = 20_000  # how far behind the latest row one may be committed, and still be found by a cursor
_EARLIEST, _LATEST = np.iinfo(np.int64).min, np.iinfo(np.int64).max


class Query:
    """Its first rows show which columns are wanted, and which has the time. It is then run again for those alone.

    Args:
        where: conditions on the rows, in SQL.
    """

    def __init__(self, location: Location, needs: Needs, where: tuple[str, ...] = ()) -> None:
        self._location, self._name, self._needs, self._where, self.seen = location, str(location), needs, where, 0
        with located(self._name):
            self._database = Database(location)
            self._names = self._database.names
            first = list(islice(self._frames(rest=f"limit {_SAMPLE_ROWS}"), 2))
            self._is_all = len(first) == 1 and first[0].height < _SAMPLE_ROWS
            self._sample = replace(needs.prepared(Table.of(first[0])), file=self._name) if first else None
            self._time = None if self._sample is None else needs.column_for(self._sample, "time")
        usable = self._sample is not None and self._time in self._names
        self._day = day_length(self._sample[self._time]) if self._sample and self._time and usable else None
        self._where += self._between(*needs.span.days, undated=True)

    def read(self, cursor: Cursor | None) -> Iterator[Batch]:
        if self._sample is None:
            return
        if cursor is None and self._is_all:
            yield self._sample, lambda _: Cursor()
            return
        known_by = self._needs.known_by(self._sample)
        self._names = list(filter(self._needs.wants, self._names))
        if cursor is None:
            yield from ((table, lambda _: Cursor()) for table in self._tables())
        else:
            yield from self._since(cursor, known_by)

    def parts(self) -> list[Part]:
        """Whole months, and the days of the latest. Each is stamped by a count and a checksum of its rows."""
        with located(self._name):
            sums = self._sums_by_day() if self._sample else {}
        days: dict[str | None, date] = {}
        with suppress(ValueError, OverflowError):  # or else they do not all sort, and it is one part
            days = {key: EPOCH + int(key) * DAY if self._day else date.fromisoformat(key) for key in sums if key}
        month = max(days.values(), default=EPOCH).replace(day=1)
        starts = {key: day if day >= month else day.replace(day=1) for key, day in days.items()}
        cuts, parts = sorted(set(starts.values()))[1:], []
        for low, high in pairwise([None, *cuts, None]) if sums else ():
            own = sorted(sums[key] for key in sums if (starts[key] if starts.get(key) in cuts else None) == low)
            where = self._where + self._between(low, high, undated=low is None)
            name = f"{self._name} (from {low})" if low else self._name
            stamp = digest(self._location.query, self._names, where, own)
            parts.append(Part(name, stamp, partial(_tables_of, self._location, where)))
        return parts

    def _sums_by_day(self) -> dict[str | None, tuple[int, int]]:
        time, day = quoted(self._time or ""), self._day
        if not self._database.is_sqlite:
            key = "null" if day is None else f"floor({time} / {day})::bigint" if day else f"left({time}::text, 10)"
            columns = [f"{key}::text", "count(*)", "sum(hashtextextended(result::text, 0) >> 32)::bigint"]
            return {row[0]: row[1:] for row in self._database.rows(columns, f"{_clause(self._where)} group by 1")}
        sums: dict[str | None, tuple[int, int]] = {}  # SQLite has no hash function, but it is near at hand
        for frame in self._frames():
            when = pl.lit(None) if day is None else pl.nth(self._names.index(self._time or ""))
            when = (when.cast(float, strict=False) // day).cast(int).cast(str) if day else when.cast(str).str.head(10)
            rows = frame.with_columns(_day=when).select("_day", _hash=frame.hash_rows() // 2**32)
            for name, count, total in rows.group_by("_day").agg(pl.len(), pl.sum("_hash")).rows():
                sums[name] = sums.get(name, (0, 0))[0] + count, sums.get(name, (0, 0))[1] + total
        return sums

    def _since(self, cursor: Cursor, known_by: tuple[str, ...]) -> Iterator[Batch]:
        """A position has a floor, the count of rows before it, and a time and a fingerprint for each row read since.

        The floor trails the latest row by many, so that ties and late commits are found. Without times, it stays down.
        """
        name = digest(self._location.uri.rpartition("@")[2], self._location.query)  # the password may change
        floor, below, *pairs = cursor.positions.get(name, (_EARLIEST, 0))
        known = np.array(pairs, np.int64).reshape(-1, 2)
        self.seen, unmet = below + len(known), Counter(known[:, 1].tolist())
        first = None if floor == _EARLIEST else EPOCH + (floor // 86_400_000_000 - 1) * DAY
        with located(self._name):
            before = self._between(None, first, undated=False)
            older = self._database.rows(["count(*)"], _clause(self._where + before))[0][0] if before else 0
        self._where += self._between(first, None, undated=True)
        total = self.seen

        def after(known: Ints, new: Ints, count: int) -> Cursor:
            rows = np.concatenate([known, new[:count]])
            low = _floor(rows[:, 0], floor)
            kept = rows[rows[:, 0] >= low]
            position = (low, total - len(new) + count - len(kept), *kept.ravel().tolist())
            return replace(cursor, positions=cursor.positions | {name: position})

        for table in self._tables(rest="" if self._day is None else f"order by {quoted(self._time or '')}"):
            when = np.full(table.rows, _LATEST)
            if self._time and (self._day is not None or floor != _EARLIEST):
                moments = times.parsed(table[self._time], None, None)
                when = np.where(np.isnat(moments), _LATEST, moments.view(np.int64))
            prints, new = prints_of(table, known_by, self._time), when >= floor
            older += np.count_nonzero(~new)
            for row in np.flatnonzero(new & np.isin(prints, list(unmet))):
                new[row], unmet[prints[row]] = unmet[prints[row]] <= 0, unmet[prints[row]] - 1
            if len(rows := np.column_stack([when, prints])[new]):
                with located(self._name):
                    limits.check_remembered(int((known[:, 0] == _LATEST).sum()))
                fresh = {name: column.filter(new) for name, column in table.columns.items()}
                table, total = replace(table, columns=fresh, rows=len(rows), start=total), total + len(rows)
                yield table, partial(after, known, rows)
                known = np.concatenate([known, rows])
                known = known[known[:, 0] >= _floor(known[:, 0], floor)]
        if older > below and floor != _EARLIEST:
            warn(f"{self._name}: {older - below:,} rows came over {_LATE_ROWS:,} rows too late, and are left out")

    def _between(self, first: date | None, after: date | None, *, undated: bool) -> tuple[str, ...]:
        """The conditions for the rows of some days, as far as the time column allows."""
        if self._day is None:
            return ()
        time, day = quoted(self._time or ""), self._day
        bounds = [f"{time} {sign} {start_of(each, day)!r}" for sign, each in ((">=", first), ("<", after)) if each]
        return tuple(f"({bound} or {time} is null)" if undated else bound for bound in bounds)

    def _frames(self, rest: str = "") -> Iterator[pl.DataFrame]:
        return self._database.frames(self._names, f"{_clause(self._where)} {rest}", self._needs.pace.piece_bytes)

    def _tables(self, rest: str = "") -> Iterator[Table]:
        rows = 0
        with located(self._name):
            for frame in self._frames(rest):
                table = self._needs.prepared(Table.of(frame))
                yield replace(table, file=self._name, start=rows)
                rows += table.rows


def _tables_of(location: Location, where: tuple[str, ...], needs: Needs) -> Iterator[Table]:
    return (table for table, _ in Query(location, needs, where).read(None))


def _clause(conditions: tuple[str, ...]) -> str:
    return f"where {' and '.join(conditions)}" if conditions else ""


def _floor(when: Ints, least: int) -> int:
    """The time of the earliest of the latest rows."""
    dated = when[when != _LATEST]
    return max(least, int(np.partition(dated, -_LATE_ROWS)[-_LATE_ROWS])) if len(dated) > _LATE_ROWS else least
