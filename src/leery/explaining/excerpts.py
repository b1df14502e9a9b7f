"""`Excerpt`: a bounded part of a log's rows, so that explaining it takes flat memory."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from leery.predictions import Predictions
from leery.stats.arrays import Bools, Floats, Ints

_MOST_VALUES = 1 << 22  # features, scores and embeddings, in each kind of row that is kept
_FEWEST, _MOST = 20_000, 200_000  # rows of each kind: enough to show a slice of 1%, or of 0.1%


@dataclass(frozen=True, eq=False)
class Kept:
    """Rows with their periods' numbers, their places in the log, and a random key from 0 to 1."""

    rows: Predictions
    period: Ints
    place: Ints
    key: Floats

    def __getitem__(self, chosen: Bools) -> "Kept":
        return self if chosen.all() else Kept(*(getattr(self, each.name)[chosen] for each in fields(self)))


class Excerpt:
    """A log's labelled rows and its others. Past a limit, each kind is an even sample: those with the lowest keys."""

    def __init__(self, seed: int = 0) -> None:
        self._random = np.random.default_rng(seed)
        self._pieces: list[Kept] = []
        self._chance = np.ones(2)  # of being kept, without a label and with one
        self._most = _MOST

    def add(self, rows: Predictions, period: Ints, places: Ints) -> None:
        """Offer more rows, with the numbers of their periods and their places in the log."""
        width = sum(each.shape[1] for each in (rows.features, rows.scores, rows.embeddings) if each is not None)
        self._most = min(self._most, max(_FEWEST, _MOST_VALUES // max(width, 1)))
        self._pieces.append(self._lucky(Kept(rows, period, places, self._random.random(len(rows)))))
        if sum(len(each.key) for each in self._pieces) > 3 * self._most:
            self._thin()

    def within(self, periods: Sequence[int]) -> tuple[Kept, Floats]:
        """The rows of the periods with these numbers, and how many of the log's rows each stands for."""
        whole = self._thin()
        kept = whole[np.isin(whole.period, periods)]
        return kept, 1 / self._chance[kept.rows.labelled.astype(int)]

    @property
    def is_thinned(self) -> bool:
        self._thin()
        return bool(self._chance.min() < 1)

    def _lucky(self, piece: Kept) -> Kept:
        return piece[piece.key < self._chance[piece.rows.labelled.astype(int)]]

    def _thin(self) -> Kept:
        keys = np.concatenate([each.key for each in self._pieces])
        labelled = np.concatenate([each.rows.labelled for each in self._pieces])
        for kind in (0, 1):
            if len(own := keys[labelled == kind]) > self._most:
                self._chance[kind] = np.partition(own, self._most)[self._most]
        rows, *others = zip(*(vars(self._lucky(each)).values() for each in self._pieces), strict=True)
        self._pieces = [Kept(Predictions.concat(rows) if rows[1:] else rows[0], *map(np.concatenate, others))]
        return self._pieces[0]
