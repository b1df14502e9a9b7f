"""`Familiarity`: how like the reference a row's embedding, or its features, are."""

import hashlib
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from leery.errors import InputError
from leery.guarding.distances import Mahalanobis, Neighbours, blocks
from leery.guarding.encoders import Encoder, lengths_of
from leery.guarding.ranks import LogRank
from leery.stats.arrays import Floats, Ints
from leery.storage import Format, archive

FEWEST_ROWS = 20
LENGTH_POWER = 0.5
"""Halfway between the Mahalanobis distance of unit vectors (0) and that of the embeddings as they are (about 1)."""
_FORMAT = Format("the familiarity score")


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What bounds the size of a `Familiarity`, and so the time that a row takes.

    Attributes:
        dimensions: wider vectors are folded to this many.
        fitted_rows: the most rows, drawn at random, that the distances are fitted on.
        kept_rows: the most of those that are kept as neighbours.
        kept_values: the most numbers that those may hold in all.
    """

    dimensions: int = 1025  # 1,024, and the one for rows of zeros
    fitted_rows: int = 50_000
    kept_rows: int = 4096
    kept_values: int = 2**20


@dataclass(frozen=True, eq=False)
class Familiarity:
    """The lowest log rank of a row's distances from the reference: about −1 in-domain, and lower far from it.

    >>> rng = np.random.default_rng(0)
    >>> familiarity, held_out = Familiarity.fit(rng.normal(5, size=(500, 8)), np.zeros(500, int))
    >>> bool(familiarity.score(rng.normal(-5, size=(10, 8))).max() < held_out.min())
    True
    """

    encoder: Encoder
    dimensions: int
    neighbours: Neighbours
    mahalanobis: Mahalanobis
    ranks: tuple[LogRank, ...]

    @classmethod
    def fit(cls, rows: Any, classes: Ints, *, seed: int = 0, limits: Limits | None = None) -> tuple[Self, Floats]:
        """Also returns each row's held-out score, in order: the one that it gets with itself left out of the fit.

        Args:
            rows: the reference's embeddings, as an array, or its features, as a Polars frame.
            classes: each row's predicted class, as a position.
        """
        if len(rows) < FEWEST_ROWS:
            raise InputError(f"the reference has {len(rows)} rows; give at least {FEWEST_ROWS}, and better a thousand")
        limits = limits or Limits()
        encoder = Encoder.fit(rows)
        shuffled = np.random.default_rng(seed).permutation(encoder.order_of(rows, classes))
        fitted, rest = np.split(shuffled, [limits.fitted_rows])

        def vectors_of(chosen: Ints) -> Floats:
            return folded(encoder(rows[chosen]), limits.dimensions)

        vectors = np.empty((len(fitted), vectors_of(fitted[:1]).shape[1]), np.float32)
        for block in blocks(len(fitted)):
            vectors[block] = vectors_of(fitted[block])
        most = min(limits.kept_rows, limits.kept_values // vectors.shape[1])
        near, far = np.empty((2, len(rows)))
        neighbours, near[fitted] = Neighbours.fit(vectors, classes[fitted], most=most)
        mahalanobis, far[fitted] = Mahalanobis.fit(vectors, classes[fitted])
        for chosen in (rest[block] for block in blocks(len(rest))):
            others = vectors_of(chosen)
            near[chosen], far[chosen] = neighbours.distance(others), mahalanobis.distance(others)
        distances = _distances(rows, near, far)
        made = cls(encoder, limits.dimensions, neighbours, mahalanobis, tuple(LogRank.fit(-each) for each in distances))
        return made, made._joined(distances)

    def score(self, rows: Any) -> Floats:
        """A score for each row of embeddings or features."""
        near, far = np.empty((2, len(rows)))
        for block in blocks(len(rows)):
            vectors = folded(self.encoder(rows[block]), self.dimensions)
            near[block], far[block] = self.neighbours.distance(vectors), self.mahalanobis.distance(vectors)
        return self._joined(_distances(rows, near, far))

    def _joined(self, distances: list[Floats]) -> Floats:
        lowest: Floats = np.min([rank(-each) for rank, each in zip(self.ranks, distances, strict=True)], axis=0)
        return lowest

    @classmethod
    def from_bytes(cls, packed: bytes) -> Self:
        """From the archive of its own in which a monitor's state of format 2 holds it."""
        return archive.unpack(cls, packed, _FORMAT, remedy="fit and save it again")


def _distances(rows: Any, near: Floats, far: Floats) -> list[Floats]:
    """Embeddings get a third, which weighs in their length.

    In-domain, an embedding that points in an odd direction is mostly short, and the model is unsure of it. One that
    is odd and long is the mark of a model that is sure and wrong, and normalising hides that.
    """
    return [near, far, far * lengths_of(rows) ** LENGTH_POWER] if isinstance(rows, np.ndarray) else [near, far]


def folded(vectors: Floats, dimensions: int) -> Floats:
    """At most so many coordinates. The rest are added onto those, with signs that look random.

    This is feature hashing (Weinberger et al. 2009). It keeps distances on average, and needs nothing to be stored.
    """
    if vectors.shape[1] <= dimensions:
        return vectors
    padded = np.pad(vectors, [(0, 0), (0, -vectors.shape[1] % dimensions)])
    bits = np.frombuffer(hashlib.shake_128().digest(padded.shape[1]), np.int8)  # the same on every machine, for good
    narrow: Floats = np.where(bits < 0, -padded, padded).reshape(len(vectors), -1, dimensions).sum(axis=1)
    return narrow
