"""The logs that a state of format 1 or 2 had seen. It knew each by a fingerprint of all its rows."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from leery.config import ModelConfig
from leery.labels.keys import keys_of as keys_of_ids
from leery.monitoring.fitted.reference import Reference, keys_of
from leery.predictions import Predictions

_HEAD = 16


@dataclass(frozen=True)
class OldMark:
    """How far a log was watched. `head` is the digest of its first few rows. Empty text stands for unknown."""

    rows: int
    digest: str
    ids: str = ""
    head: str = ""


@dataclass(frozen=True)
class OldLogs:
    """`classes` is how many classes and how many keys the state's first reference had."""

    marks: tuple[OldMark, ...]
    classes: tuple[int, int] | None = None

    def seen_in(self, pieces: Iterable[Predictions], reference: Predictions) -> tuple[int, "OldLogs | None"]:
        """How many of a log's first rows were watched, and what is left to know once a cursor has passed those."""
        classes = self.classes or (len(reference.classes), len(Reference.of(reference, ModelConfig()).class_counts))
        digests, ids, has_ids = [hashlib.sha256() for _ in range(4)], hashlib.sha256(), False
        rows, possible, found = 0, list(self.marks), list[OldMark]()
        for piece in pieces:
            rest = piece.aligned_to(reference)
            while possible and covered(rest):
                part, rest = cut(rest, min(at for at in (_HEAD, *(each.rows for each in possible)) if at > rows) - rows)
                times = np.empty(0) if part.time is None else part.time[~np.isnat(part.time)]
                keys = keys_of(part.classes, part.predicted_index, *classes)
                columns = part.confidence, keys, times, part.skipped + rows
                for digest, column, kind in zip(digests, columns, ("<f4", "<i4", "<i8", "<i8"), strict=True):
                    digest.update(column.astype(kind).data)
                if part.columns.ids is not None:
                    ids.update(keys_of_ids(part.columns.ids, lasting=True).astype("<i8").data)
                    has_ids = True
                rows += covered(part)
                whole = hashlib.sha256(b"".join(digest.digest() for digest in digests)).hexdigest()
                same = [each for each in possible if (each.rows, each.digest) == (rows, whole)]
                found += [each for each in same if not has_ids or each.ids in ("", ids.hexdigest()[:16])]
                possible = [each for each in possible if each.rows > rows and (rows != _HEAD or each.head in whole)]
            if not possible:
                break
        left = tuple(each for each in self.marks if each not in found)
        return found[-1].rows if found else 0, replace(self, marks=left) if left else None


def covered(piece: Predictions) -> int:
    """How many rows of its source a piece stands for."""
    return len(piece) + len(piece.skipped)


def cut(piece: Predictions, row: int) -> tuple[Predictions, Predictions]:
    """The piece before this row of its source, and from there on."""
    before = piece.skipped < row
    sound = row - np.count_nonzero(before)
    return (
        replace(piece[:sound], skipped=piece.skipped[before]),
        replace(piece[sound:], skipped=piece.skipped[~before] - row),
    )
