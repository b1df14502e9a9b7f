"""`Entries`: a ledger's records in the order of their arrival, each to be found by its key."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from leery.labels.keys import NO_ID, search
from leery.stats.arrays import Ints

Records: TypeAlias = NDArray[Any]
_BLOCK = 1 << 17  # keys that are sought at a time, which bounds the memory that it takes
_FEWEST_RECENT = 256


class Entries:
    """Records with a field `key`. A new one takes the place of any with its key, and the oldest can be forgotten.

    The keys are kept in order in two indexes: a large one that is seldom rebuilt, and a small one for the records
    since then. So adding one record is cheap, and so is seeking millions.

    Attributes:
        records: those that `find` points into. They may be changed in place, but for their keys.
    """

    def __init__(self, records: Records, room: int = 0) -> None:
        self.records = np.zeros(len(records) + room, records.dtype)
        self.records[: len(records)] = records
        self._first, self._size = 0, len(records)
        self._old, self._recent = self._index(0, len(records)), self._index(0, 0)

    @property
    def kept(self) -> Records:
        """From which the same entries can be built again. Those that were replaced have no key."""
        return self.records[self._first : self._size]

    def find(self, keys: Ints) -> tuple[Ints, Ints]:
        """Which of the keys have a record, in no order, and where each one's is."""
        found, slots = [np.empty(0, np.intp)], [np.empty(0, np.intp)]
        for start in range(0, len(keys), _BLOCK):
            order = keys[start : start + _BLOCK].argsort() + start  # a search in order stays in the processor's cache
            wanted = keys[order]
            for ordered, places in (self._old, self._recent):
                among, at = search(ordered, wanted)
                if len(among):
                    at = places[at]
                    alive = (at >= self._first) & (self.records["key"][at] != NO_ID)
                    found.append(order[among[alive]])
                    slots.append(at[alive])
        return np.concatenate(found), np.concatenate(slots)

    def add(self, records: Records, *, instead_of: Ints, keep: int | None) -> "Entries":
        """Append records, drop those that they replace, and forget all but the last `keep`.

        Returns:
            These entries or, if they had no room, new ones.
        """
        self.records["key"][instead_of] = NO_ID
        size = self._size + len(records)
        if keep is not None:
            self._first = max(self._first, size - max(keep, len(records)))
        if size > len(self.records):
            kept = np.concatenate([self.kept, records]) if len(self.kept) else records
            return Entries(kept, room=max(_FEWEST_RECENT, 4 * math.isqrt(len(kept))))
        self.records[self._size : size], self._size = records, size
        self._recent = self._index(len(self._old[0]), size)
        return self

    def _index(self, start: int, stop: int) -> tuple[Ints, Ints]:
        keys = self.records["key"][start:stop]
        order = keys.argsort()
        return keys[order], order + start
