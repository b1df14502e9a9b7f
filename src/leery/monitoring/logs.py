"""Knowing a log again, also when it has grown: by a fingerprint of all the rows that were seen."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np

from leery.monitoring.detector.window import as_numbers
from leery.monitoring.fitted.reference import keys_of
from leery.predictions import Predictions

MOST_LOGS = 1000
_HEAD = 16  # rows that tell at a glance which of the known logs this one may be
_log = logging.getLogger("leery")


@dataclass(frozen=True)
class Mark:
    """How far a log was watched. `head` is the digest of its first few rows. Empty text stands for unknown."""

    rows: int
    digest: str
    ids: str = ""
    head: str = ""


class Fingerprint:
    """Of a log's first `rows` rows, bad ones included. It is the same however they were split into pieces."""

    def __init__(self, classes: tuple[int, int]) -> None:
        self.rows, self.head, self._classes = 0, "", classes
        self._columns, self._ids, self._has_ids = [hashlib.sha256() for _ in range(4)], hashlib.sha256(), False

    def add(self, piece: Predictions) -> None:
        times = np.empty(0, "<i8") if piece.time is None else piece.time[~np.isnat(piece.time)].astype("<i8")
        keys = keys_of(piece, *self._classes)  # a class's position may differ from piece to piece, and its key does not
        columns = piece.confidence.astype("<f4"), keys.astype("<i4"), times, (piece.skipped + self.rows).astype("<i8")
        for digest, column in zip(self._columns, columns, strict=True):
            digest.update(column.data)
        if piece.columns.ids is not None:
            self._ids.update(as_numbers(piece.columns.ids).astype("<i8", copy=False).data)
            self._has_ids = True
        self.rows += covered(piece)
        if self.rows == _HEAD:
            self.head = self.mark.digest[:16]

    @property
    def mark(self) -> Mark:
        digest = hashlib.sha256(b"".join(column.digest() for column in self._columns)).hexdigest()
        return Mark(self.rows, digest, self._ids.hexdigest()[:16] if self._has_ids else "", self.head)

    def is_at(self, mark: Mark) -> bool:
        if mark.rows != self.rows:
            return False
        own = self.mark
        return own.digest == mark.digest and (own.ids == mark.ids or not own.ids or not mark.ids)

    def may_reach(self, mark: Mark) -> bool:
        return mark.rows > self.rows and (mark.head == self.head or not mark.head or not self.head)


@dataclass
class SeenLogs:
    """Where each of the latest runs left off in its log.

    Attributes:
        classes: how many classes and how many keys the first reference had. A rebaseline must not change a digest.
    """

    classes: tuple[int, int]
    marks: list[Mark] = field(default_factory=list)

    def unseen(
        self, open_log: Callable[[], Iterable[Predictions]], rows_seen: int
    ) -> Iterator[tuple[Predictions, Mark]]:
        """The pieces of a log after the longest beginning of it that was seen before, each with the mark after it."""
        pieces, fingerprint, known = self._longest_known(open_log)
        if known:
            _log.info(f"carrying on after the {known:,} rows of this log that were seen before")
        for piece in pieces:
            if self.marks and not fingerprint.rows and covered(piece):
                _log.info(f"this is not a log that was seen before; its first row counts as row {rows_seen:,}")
            for part in _cut(piece, _HEAD - fingerprint.rows):
                fingerprint.add(part)
            yield piece, fingerprint.mark

    def note(self, mark: Mark, *, instead_of: Mark | None) -> None:
        """Remember a mark, in the place of the same run's last one."""
        self.marks[:] = [*(each for each in self.marks if each not in (instead_of, mark)), mark][-MOST_LOGS:]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> "SeenLogs":
        return cls(tuple(record["classes"]), [Mark(**mark) for mark in record["marks"]])

    def _longest_known(
        self, open_log: Callable[[], Iterable[Predictions]]
    ) -> tuple[Iterator[Predictions], Fingerprint, int]:
        """The rest of the log, the fingerprint up to there, and how many rows that is."""
        marks, known, fingerprint = self.marks, 0, Fingerprint(self.classes)
        pieces = _Pieces(open_log())
        while marks := [mark for mark in marks if fingerprint.may_reach(mark)]:
            stop = min(row for row in (_HEAD, *(mark.rows for mark in marks)) if row > fingerprint.rows)
            if not pieces.pass_to(stop, fingerprint):
                break
            known = stop if any(map(fingerprint.is_at, marks)) else known
        if fingerprint.rows > known:  # it took more rows to tell than were seen before
            pieces, fingerprint = _Pieces(open_log()), Fingerprint(self.classes)
            for stop in (min(_HEAD, known), known):
                pieces.pass_to(stop, fingerprint)
        return pieces.rest(), fingerprint, known


class _Pieces:
    """A log that can be passed over up to any row."""

    def __init__(self, pieces: Iterable[Predictions]) -> None:
        self._pieces, self._left_over = iter(pieces), list[Predictions]()

    def pass_to(self, row: int, fingerprint: Fingerprint) -> bool:
        """Add the rows before `row` to the fingerprint. Returns whether the log has that many."""
        while fingerprint.rows < row:
            piece = self._left_over.pop() if self._left_over else next(self._pieces, None)
            if piece is None:
                return False
            before, *self._left_over = _cut(piece, row - fingerprint.rows)
            fingerprint.add(before)
        return True

    def rest(self) -> Iterator[Predictions]:
        return chain(self._left_over, self._pieces)


def covered(piece: Predictions) -> int:
    """How many rows of its source a piece stands for."""
    return len(piece) + len(piece.skipped)


def _cut(piece: Predictions, row: int) -> list[Predictions]:
    """The piece, in two parts if it straddles `row`."""
    if not 0 < row < covered(piece):
        return [piece]
    before = piece.skipped < row
    sound = row - np.count_nonzero(before)
    return [
        replace(piece[:sound], skipped=piece.skipped[before]),
        replace(piece[sound:], skipped=piece.skipped[~before] - row),
    ]
