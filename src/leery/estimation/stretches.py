"""`When`: how a set's rows are spread over time, so as to tell labels that cover only a stretch of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from leery.stats.arrays import Floats, Ints, sums

_MOST_BINS = 256  # so a stretch is placed to within about a hundredth of the rows
_KUIPER = 2.0  # random labels exceed this, over the root of their number, one time in a hundred


@dataclass(frozen=True, eq=False)
class When:
    """The rows in each bin of time. A bin is a time without its last `bits`, which are the fewest that will do.

    So the bins do not depend on how the rows were cut into pieces, and a stray date costs only one of them.
    """

    bins: Ints
    rows: Floats
    bits: int

    @classmethod
    def of(cls, times: Ints, rows: Floats | None = None, bits: int = 0) -> Self:
        if (times[1:] < times[:-1]).any():
            order = times.argsort()
            times, rows = times[order], None if rows is None else rows[order]
        steps = (times[1:] ^ times[:-1]).view(np.uint64)
        more = 0 if len(steps) < _MOST_BINS else int(np.partition(steps, -_MOST_BINS)[-_MOST_BINS]).bit_length()
        starts = np.r_[0, np.flatnonzero(steps >> np.uint64(more)) + 1][: len(times)]
        sizes = np.diff(starts, append=len(times)) if rows is None or not len(rows) else np.add.reduceat(rows, starts)
        return cls(times[starts] >> more, sizes.astype(np.float64), bits + more)

    @classmethod
    def total(cls, parts: Sequence["When"]) -> Self:
        bits = max(part.bits for part in parts)
        bins = np.concatenate([part.bins >> (bits - part.bits) for part in parts])
        return cls.of(bins, np.concatenate([part.rows for part in parts]), bits)

    def uncovered(self, labelled: Ints, weights: Floats) -> float:
        """The share of the unlabelled rows that lie in a stretch beyond what its labels speak for (Kuiper's distance).

        It is 0 where labels drawn at random might well lie so. `labelled` has the labels' times.
        """
        places = np.searchsorted(self.bins, labelled >> self.bits)
        rows, speaking = self.rows - sums(places, None, len(self.bins)), sums(places, weights, len(self.bins))
        if not rows.any() or not speaking.any():
            return 0.0
        distance = float(np.ptp((rows / rows.sum() - speaking / speaking.sum()).cumsum()))
        by_chance = _KUIPER * np.sqrt(weights @ weights / weights.sum() ** 2 + 1 / rows.sum())
        return distance if distance > by_chance else 0.0
