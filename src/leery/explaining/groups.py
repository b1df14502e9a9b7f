"""Groups of unfamiliar rows, from their embeddings.

An unfamiliar row is *crowded* if far more rows of the log lie nearer to it than its nearest rows of the reference than
chance allows. Crowded rows that are each other's neighbours make a group, as in DBSCAN (Ester et al. 1996).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC
from typing import Self

import numpy as np
import polars as pl
import scipy

from leery.errors import located
from leery.explaining.excerpts import Kept
from leery.explaining.fall import main_metric, on_labels
from leery.explaining.records import Example, Group
from leery.guarding.distances import blocks
from leery.guarding.familiarity import Familiarity, folded
from leery.metrics import Figure
from leery.periods import Slot
from leery.predictions import Predictions
from leery.stats.arrays import Bools, Floats, Ints, sums

UNFAMILIAR = 0.05  # of the reference's own rows
_BY_CHANCE = 1e-4  # that a row is crowded; with a few thousand tried, next to none are
_ANCHORS = 3000  # the most rows that groups are built from; the others then join the nearest
_NEIGHBOURS = 10
_STRETCH = 1.5  # a row may lie this many times as far from an anchor as the anchor's own neighbours do
_FEWEST_ROWS, _MOST_GROUPS, _EXAMPLES, _LONGEST_TEXT = 20, 5, 3, 280


@dataclass(frozen=True, eq=False)
class Grouper:
    """A row is unfamiliar if its familiarity is below the `limit`."""

    familiarity: Familiarity
    limit: float

    @classmethod
    def fit(cls, embeddings: Floats, predicted: Ints, seed: int) -> Self:
        familiarity, held_out = Familiarity.fit(embeddings, predicted, seed=seed)
        return cls(familiarity, float(np.quantile(held_out, UNFAMILIAR)))

    def find(self, embeddings: Floats, stands: Floats, key: Floats) -> tuple[Bools, list[Ints]]:
        """Which rows are unfamiliar, and the largest groups. Each has the rows nearest to its centre first."""
        with located("the log"):
            unfamiliar = self.familiarity.score(embeddings) < self.limit
        rows = np.flatnonzero(unfamiliar)
        if len(rows) < _FEWEST_ROWS:
            return unfamiliar, []
        vectors = folded(self.familiarity.encoder(embeddings[rows]), self.familiarity.dimensions)
        radius = np.concatenate([self.familiarity.neighbours.distance(vectors[each]) for each in blocks(len(rows))])
        even = min(1 / stands.max(), np.sort(key[rows])[:_ANCHORS][-1])  # every row with a key up to this was kept
        drawn = key[rows] <= even
        crowded = self._crowded(vectors[drawn], radius[drawn], int(np.count_nonzero(key <= even)))
        if np.count_nonzero(crowded) <= _NEIGHBOURS:
            return unfamiliar, []
        group = _joined(vectors[drawn][crowded], vectors, radius)
        found = [np.flatnonzero(group == each) for each in np.unique(group[group >= 0])]
        found = sorted(
            (each for each in found if len(each) >= _FEWEST_ROWS), key=lambda each: -stands[rows[each]].sum()
        )
        central = (each[np.argsort(-vectors[each] @ vectors[each].mean(axis=0))] for each in found[:_MOST_GROUPS])
        return unfamiliar, [rows[each] for each in central]

    def _crowded(self, anchors: Floats, radius: Floats, among: int) -> Bools:
        """If nothing changed, the rows of the log that come before the k-th of the reference are negative binomial."""
        theirs = self.familiarity.neighbours
        nearer = np.count_nonzero(_distances(anchors, anchors) < radius[:, None], axis=1) - 1
        share = len(theirs.kept) / (len(theirs.kept) + among)
        crowded: Bools = scipy.special.nbdtrc(nearer - 1, theirs.k, share) < _BY_CHANCE
        return crowded


def _joined(anchors: Floats, vectors: Floats, radius: Floats) -> Ints:
    """Each vector's group, or −1. It joins its nearest anchor, if that is in reach and nearer than the reference."""
    between = _distances(anchors, anchors)
    near = np.partition(between, _NEIGHBOURS, axis=1)[:, _NEIGHBOURS] + 1e-2  # above the rounding of equal vectors
    linked = (between <= near[:, None]) & (between <= _STRETCH * near)
    _, group = scipy.sparse.csgraph.connected_components(scipy.sparse.csr_array(linked), directed=False)
    joined = np.full(len(vectors), -1)
    for block in blocks(len(vectors)):
        distances = _distances(vectors[block], anchors)
        nearest, distance = distances.argmin(axis=1), distances.min(axis=1)
        joined[block] = np.where(distance <= np.minimum(_STRETCH * near[nearest], radius[block]), group[nearest], -1)
    return joined


def _distances(vectors: Floats, others: Floats) -> Floats:
    squares = (vectors**2).sum(axis=1)[:, None] - 2 * vectors @ others.T + (others**2).sum(axis=1)
    distances: Floats = np.sqrt(squares.clip(0, out=squares), out=squares)
    return distances


def described(
    members: Ints, kept: Kept, stands: Floats, weights: Floats, slots: Sequence[Slot], texts: Sequence[str]
) -> Group:
    """`weights` are those of the labels, and `texts` are the features that hold free text."""
    rows, size = kept.rows, max(slot.number for slot in slots) + 1
    inside = np.isin(np.arange(len(rows)), members)
    shares = sums(kept.period, stands * inside, size) / np.maximum(sums(kept.period, stands, size), 1)
    share, slot_of = float(np.average(inside, weights=stands)), {slot.number: slot for slot in slots}
    position = pl.Series(kept.period).replace_strict(list(slot_of), range(len(slot_of)))
    order = np.lexsort([kept.place if rows.time is None else rows.time, position.to_numpy()])
    first, last = order[list(_densest((stands * (inside - share / 2))[order]))]
    start = None if rows.time is None else rows.time[first].astype("datetime64[us]").item()
    slot, metric = slot_of[kept.period[first]], main_metric(rows)
    measured = on_labels(rows[members], weights[members]) if weights[members].any() else None
    return Group(
        rows=round(stands[members].sum()),
        share=share,
        start=start and start.replace(tzinfo=UTC).astimezone(slot.start.tzinfo if slot.start else UTC),
        first=slot.name,
        last=slot_of[kept.period[last]].name,
        by_period={slot.name: float(shares[slot.number]) for slot in slots if slot.number >= 0},
        labelled_rows=int(np.count_nonzero(rows.labelled[members])),
        metric=metric.name,
        figure=Figure.of(measured, "labels" if measured else "outputs", metric.scale),
        predicted=_typical(rows[members], stands[members]),
        examples=tuple(_examples(rows, kept.place, members, texts)),
    )


def _densest(gains: Floats) -> tuple[int, int]:
    """The first and last position of the run with the greatest sum."""
    before = np.r_[0, gains.cumsum()]
    stop = int(np.argmax(before - np.minimum.accumulate(before)))
    return int(before[:stop].argmin()), stop - 1


def _typical(rows: Predictions, stands: Floats) -> str:
    if rows.task.kind == "regression":
        return _spelt(np.median(rows.predicted_values))
    names, place = np.unique([_spelt(each) for each in rows.predicted], return_inverse=True)
    return str(names[np.bincount(place, stands).argmax()])


def _spelt(output: object) -> str:
    """A class, a number or some tags."""
    if isinstance(output, list):
        return "; ".join(output) or "no tags"
    return f"{output:.6g}" if isinstance(output, float) else str(output)


def _examples(rows: Predictions, places: Ints, members: Ints, texts: Sequence[str]) -> Iterator[Example]:
    for at in members[:_EXAMPLES].tolist():
        row = rows[at]
        words = [] if row.features is None else [row.features[name][0] for name in texts if name in row.features]
        id = None if row.ids is None or row.ids[0] is None else str(row.ids[0])
        label = _spelt(row.labels[0]) if row.labels is not None and row.labelled[0] else None
        text = " | ".join(str(each)[:_LONGEST_TEXT] for each in words if each) or None
        yield Example(id=id, row=int(places[at]), predicted=_spelt(row.predicted[0]), label=label, text=text)
