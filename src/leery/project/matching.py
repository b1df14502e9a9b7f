"""What ties a part of a log to the rest: the rows that earlier parts have too, and the labels that are for its rows."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from leery.labels.keys import keys_of, search
from leery.predictions.repeats import marks_of
from leery.project.parts import Entangled, Prints
from leery.readers.joins import ById
from leery.stats.arrays import Ints, distinct


def repeats_in(parts: dict[int, Prints], earlier: Iterator[tuple[int, Prints]]) -> dict[int, Ints]:
    """For each part, by position, the fingerprints that one before it has too. `earlier` ones come in order."""
    prints = distinct(np.concatenate([each.prints for each in parts.values()]))
    first, marks, found = np.full(len(prints), max(parts)), np.zeros(len(prints), np.int64), {}
    for at, other in earlier:
        theirs, ours = search(prints, other.prints)
        theirs, ours = theirs[first[ours] > at], ours[first[ours] > at]
        first[ours], marks[ours] = at, other.marks[theirs] if len(other.marks) else 0
    for at, own in parts.items():
        again = first[places := prints.searchsorted(own.prints)] < at
        if len(own.marks) and (again & (own.marks != 0) & (own.marks != marks[places])).any():
            raise Entangled("a row comes again with a new label")
        found[at] = own.prints[again]
    return found


class Lines:
    """The labels that lie apart, in the order of their ids' keys. A stamp of some changes when any of them does."""

    def __init__(self, join: ById) -> None:
        self._order = (keys := keys_of(join.delivery.ids)).argsort(kind="stable")
        self._join, self._keys, lines = join, keys[self._order], join.delivery[self._order]
        turn = np.arange(len(keys)) - self._keys.searchsorted(self._keys)  # among the labels of one id
        told = [self._keys, turn, marks_of(lines.labels), lines.chance, lines.labelled_at.view(np.int64)]
        hashes = pl.DataFrame([*told, *([] if lines.confidence is None else [lines.confidence])]).hash_rows()
        self._hashes, self._given = hashes.to_numpy(), lines.labels.given
        self._before = np.append(np.uint64(0), self._hashes.cumsum())

    def among(self, keys: Ints) -> Ints:
        """The positions of those that have any of these sorted keys. The time goes by the keys alone."""
        firsts = distinct(search(self._keys, keys)[1])
        counts = self._keys.searchsorted(self._keys[firsts], "right") - firsts
        lines: Ints = np.repeat(firsts + counts - counts.cumsum(), counts) + np.arange(counts.sum())
        return lines

    def join_of(self, lines: Ints) -> ById:
        return ById(self._join.delivery[self._order[lines]], self._join.key)

    def stamp_of(self, lines: Ints) -> tuple[int, int]:
        """With how many are not blank."""
        return int(self._hashes[lines].sum()), int(np.count_nonzero(self._given[lines]))

    def stamp_between(self, least: int, greatest: int) -> int:
        start, stop = int(self._keys.searchsorted(least)), int(self._keys.searchsorted(greatest, "right"))
        return (int(self._before[max(start, stop)]) - int(self._before[start])) % 2**64
