"""`Excerpt`: a bounded part of a log's rows, so that explaining it takes flat memory."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields

import numpy as np

from leery.labels import NO_ID
from leery.labels.keys import keys_of
from leery.predictions import Predictions
from leery.predictions.repeats import fingerprints
from leery.stats.arrays import Bools, Floats, Ints
from leery.storage.codec import Record

_MOST_VALUES = 1 << 22  # features, scores and embeddings, in each kind of row that is kept
_FEWEST, _MOST = 20_000, 200_000  # rows of each kind: enough to show a slice of 1%, or of 0.1%
_CHANCES = 2.0 ** -(np.arange(160) / 4)  # of being kept. They go in steps, so most days' new rows leave the old alone


@dataclass(frozen=True, eq=False)
class Kept:
    """Rows with their periods' numbers, their places in the log, and a random key from 0 to 1."""

    rows: Predictions
    period: Ints
    place: Ints
    key: Floats

    def __getitem__(self, chosen: Bools) -> "Kept":
        return self if chosen.all() else Kept(*(getattr(self, each.name)[chosen] for each in fields(self)))

    @classmethod
    def join(cls, pieces: Sequence["Kept"]) -> "Kept":
        rows, *others = zip(*(vars(each).values() for each in pieces), strict=True)
        return cls(Predictions.concat(rows) if rows[1:] else rows[0], *map(np.concatenate, others))


@dataclass(frozen=True, eq=False)
class Offered:
    """How many rows, without a label and with one, each of the chances would keep, and the `most` there is room for."""

    below: Ints = field(default_factory=lambda: np.zeros((2, len(_CHANCES)), np.int64))
    most: int = _MOST

    def __add__(self, other: "Offered") -> "Offered":
        return Offered(self.below + other.below, min(self.most, other.most))

    @property
    def chance(self) -> Floats:
        """The greatest that there is room for, for each kind."""
        chance: Floats = _CHANCES[np.count_nonzero(self.below[:, :-1] > self.most, axis=1)]
        return chance


class Excerpt:
    """A log's labelled rows and its others. Past a limit, each kind is an even sample: those with the lowest keys.

    Args:
        among: for a part of a log, the fewest rows of each kind that the whole will have.
    """

    def __init__(self, seed: int = 0, among: Sequence[float] = (1, 1)) -> None:
        self.offered, self._seed, self._among = Offered(), seed, np.maximum(among, 1)
        self._pieces: list[Kept] = []

    def add(self, rows: Predictions, period: Ints, places: Ints) -> None:
        """Offer more rows, with the numbers of their periods and their places in the log."""
        width = sum(each.shape[1] for each in (rows.features, rows.scores, rows.embeddings) if each is not None)
        keys = _keys(rows, places, self._seed)
        below = np.array([np.sort(keys[kind]).searchsorted(_CHANCES) for kind in (~rows.labelled, rows.labelled)])
        self.offered += Offered(below, min(_MOST, max(_FEWEST, _MOST_VALUES // max(width, 1))))
        self._pieces.append(_lucky(Kept(rows, period, places, keys), self.chance))
        if sum(len(each.key) for each in self._pieces) > 3 * self.offered.most:
            self._pieces = [Kept.join([_lucky(each, self.chance) for each in self._pieces])]

    @property
    def chance(self) -> Floats:
        """That of a row's being kept, without a label and with one."""
        return np.minimum(self.offered.chance, self.offered.most / self._among)

    @property
    def is_thinned(self) -> bool:
        return bool(self.chance.min() < 1)

    def within(self, periods: Sequence[int], *, labelled: bool = False) -> tuple[Kept, Floats]:
        """The rows of the periods with these numbers, or the `labelled` alone, and how many rows each stands for."""
        chance = self.chance * [not labelled, 1]
        kept = Kept.join([_lucky(each, chance, periods) for each in self._pieces_of(periods)])
        return kept, 1 / chance[kept.rows.labelled.astype(int)]

    def finding(self, kind: type[Record], periods: Sequence[int], given: object, find: Callable[[], Record]) -> Record:
        """What `find` makes of these periods and of what is `given`. An excerpt that is stored remembers it."""
        return find()

    def _pieces_of(self, periods: Sequence[int]) -> Iterable[Kept]:
        return self._pieces


def _lucky(piece: Kept, chance: Floats, periods: Sequence[int] | None = None) -> Kept:
    inside = periods is None or np.isin(piece.period, periods)
    return piece[inside & (piece.key < chance[piece.rows.labelled.astype(int)])]


def _keys(rows: Predictions, places: Ints, seed: int) -> Floats:
    """A hash (SplitMix64's) of each row that has an id and a time, and else of its place, so it is always the same."""
    numbers = places.astype(np.int64)
    if rows.columns.ids is not None and rows.time is not None:
        ids = keys_of(rows.columns.ids)
        prints = fingerprints(rows.spec, rows.columns, slice(None), ids)
        numbers = np.where((ids == NO_ID) | np.isnat(rows.time), numbers, prints)
    bits = numbers.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.random.PCG64(seed).random_raw(1)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    keys: Floats = (bits >> np.uint64(11)).view(np.int64) / 2.0**53
    return keys
