"""Where a row stands among the reference's rows of the same predicted class.

Ranks are binned evenly on the normal scale, which is finer in the tails. A row's bin for
confidence and its bin for spread together make its *cell*.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from leery.stats.arrays import Bools, Floats, Ints

BINS = 16
CENTRES = np.linspace(-3, 3, BINS)
_LEVELS = np.array([NormalDist().cdf(z) for z in (CENTRES[1:] + CENTRES[:-1]) / 2])

SCORES = np.column_stack([np.repeat(CENTRES, BINS), np.tile(CENTRES, BINS)])
"""Each cell's normal score for confidence, and for spread."""

_FEWEST_IN_GROUP = 50
_GRAIN = 2.0**-12  # values this close are a tie, so that a file format's rounding cannot split one


@dataclass(frozen=True)
class Ranks:
    """The bins' edges, and where the reference's own rows fall.

    Attributes:
        group: for each class, whose edges it uses. Classes with few rows share one group; if it has
            no rows, its edges are those of the whole reference.
        edges: groups × (confidence, spread) × edges.
        cells: each reference row's cell among the *other* rows, as if it had come in the stream.
        known: for each group, whether it has the rows to say what is usual in it.
    """

    group: Ints
    edges: Floats
    cells: Ints
    known: Bools

    def bins_of(self, values: Floats, keys: Ints) -> Ints:
        """The bins of new rows' values on the first of the two axes."""
        bins: Ints = (values[:, None] >= self.edges[self.group[keys], 0]).sum(axis=1)
        return bins

    @classmethod
    def fit(cls, values: Floats, keys: Ints, classes: int, *, redundancy: float = 1.0) -> "Ranks":
        """`values` is rows × (confidence, spread), and `redundancy` rows are worth one independent one."""
        common = np.bincount(keys, minlength=classes) >= _FEWEST_IN_GROUP * redundancy
        group = np.where(common, np.cumsum(common), 0).astype(np.int32)
        sizes = np.bincount(group[keys], minlength=group.max() + 1)
        members = np.split(np.argsort(group[keys], kind="stable"), np.cumsum(sizes)[:-1])

        edges = np.empty((len(members), 2, BINS - 1))
        bins = np.empty(values.shape, dtype=np.int32)
        for number, own in enumerate(members):
            # Only the shared group, which comes first, can be empty. The others then overwrite its bins.
            rows = own if len(own) else slice(None)
            for signal in range(2):
                edges[number, signal], bins[rows, signal] = _bin(values[rows, signal], redundancy)
        return cls(group, edges, bins[:, 0] * BINS + bins[:, 1], sizes >= min(_FEWEST_IN_GROUP * redundancy, len(keys)))


def _bin(values: Floats, redundancy: float) -> tuple[Floats, Ints]:
    """The edges at which a new value's mid-rank reaches each level, and the bins of `values` themselves."""
    distinct, which, ties = np.unique(np.round(values / _GRAIN), return_inverse=True, return_counts=True)
    rows, through = len(values), np.cumsum(ties)
    finest = min(0.5, redundancy / 2 / max(rows, 1))  # these rows cannot tell ranks apart beyond this

    # A new value is below them all, or tied with one of them, or just above one of them.
    places = np.r_[-np.inf, np.column_stack([distinct - 0.5, distinct + 0.5]).ravel(), np.inf] * _GRAIN
    below = np.r_[0, np.column_stack([through - ties / 2, through]).ravel()]
    new = np.clip((below + 0.5) / (rows + 1), finest, 1 - finest)
    own = np.clip((through - ties / 2) / max(rows, 1), finest, 1 - finest)
    return places[np.searchsorted(new, _LEVELS)], np.searchsorted(_LEVELS, own, side="right")[which]
