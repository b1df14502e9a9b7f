"""Knowing a log again when it has grown: by a fingerprint of all the rows that were seen."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from leery.predictions import Predictions


class Fingerprint:
    """Of a log's first `rows` rows, bad ones included. It is the same however they were split into pieces."""

    def __init__(self) -> None:
        self.rows = 0
        self._columns = [hashlib.sha256() for _ in range(4)]

    def add(self, piece: Predictions, keys: np.ndarray) -> None:
        """`keys` stands for the predicted classes, whose positions may differ from piece to piece."""
        times = np.empty(0, "<i8") if piece.time is None else piece.time[~np.isnat(piece.time)].astype("<i8")
        columns = piece.confidence.astype("<f4"), keys.astype("<i4"), times, (piece.skipped + self.rows).astype("<i8")
        for digest, column in zip(self._columns, columns, strict=True):
            digest.update(column.data)
        self.rows += covered(piece)

    @property
    def digest(self) -> str:
        return hashlib.sha256(b"".join(column.digest() for column in self._columns)).hexdigest()


def covered(piece: Predictions) -> int:
    """How many rows of its source a piece stands for."""
    return len(piece) + len(piece.skipped)


def cut_at(pieces: Iterator[Predictions], row: int) -> Iterator[Predictions]:
    """The same rows, with the piece that straddles `row` cut in two there."""
    for piece in pieces:
        if 0 < row < covered(piece):
            before = piece.skipped < row
            sound = row - np.count_nonzero(before)
            yield replace(piece[:sound], skipped=piece.skipped[before])
            yield replace(piece[sound:], skipped=piece.skipped[~before] - row)
        else:
            yield piece
        row -= covered(piece)
