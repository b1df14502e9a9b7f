"""Two distances from a set of vectors: to its nearest neighbours among them, and to the nearest class mean.

Each `fit` also gives every vector's distance as if that vector had been left out, so the vectors that a distance is
fitted on can stand for fresh ones.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from leery.stats.arrays import Floats, Ints

NEIGHBOUR = 3
"""Which neighbour's distance counts. With the nearest, one odd row in the reference would vouch for all like it."""
SHRINKAGE = 0.01
"""The share of the covariance that is spread evenly over all directions, so that it can be inverted."""

_BLOCK_ROWS = 512
_LEAST_VARIANCE = 1e-8  # stands in when all vectors of a class are the same; far above float32's rounding


def blocks(rows: int) -> Iterator[slice]:
    """Slices long enough for fast matrix products, and short enough that those take little memory."""
    return (slice(start, start + _BLOCK_ROWS) for start in range(0, rows, _BLOCK_ROWS))


@dataclass(frozen=True, eq=False)
class Neighbours:
    """The distance to the k-th nearest of the `kept` vectors (Sun et al. 2022)."""

    kept: Floats
    k: int

    @classmethod
    def fit(cls, vectors: Floats, classes: Ints, *, most: int) -> tuple[Self, Floats]:
        """Keep at most `most` vectors, evenly spaced within each class. k is lower if a class keeps only a few."""
        spaced = np.linspace(0, len(vectors) - 1, min(most, len(vectors))).round().astype(int)
        chosen = np.argsort(classes, kind="stable")[spaced]
        own = np.full(len(vectors), -1)
        own[chosen] = np.arange(len(chosen))
        per_class = len(chosen) // len(np.unique(classes))
        fitted = cls(vectors[chosen], max(1, min(NEIGHBOUR, per_class // 4)))
        return fitted, np.concatenate([fitted.distance(vectors[b], own[b]) for b in blocks(len(vectors))])

    def distance(self, vectors: Floats, own: Ints | None = None) -> Floats:
        """`own` is each vector's position among the kept ones, which is passed over, or −1."""
        closeness = vectors @ self.kept.T
        closeness -= self._half_squares
        if own is not None:
            closeness[own >= 0, own[own >= 0]] = -np.inf
        for _ in range(self.k - 1):  # quicker than a partition, for so few
            closeness[np.arange(len(vectors)), closeness.argmax(axis=1)] = -np.inf
        return _lengths(vectors - self.kept[closeness.argmax(axis=1)])  # subtracting keeps what the product rounds off

    @cached_property
    def _half_squares(self) -> Floats:
        return _squares(self.kept) / 2


@dataclass(frozen=True, eq=False)
class Mahalanobis:
    """The distance to the nearest class mean, under one covariance for all classes (Lee et al. 2018).

    On unit vectors this is Mahalanobis++ (Müller and Hein 2025). Less the `centre` and times the `whitening`, vectors
    have unit covariance within each class. `means` are in those coordinates.
    """

    centre: Floats
    whitening: Floats
    means: Floats

    @classmethod
    def fit(cls, vectors: Floats, classes: Ints) -> tuple[Self, Floats]:
        """Classes without vectors get no mean."""
        _, classes, sizes = np.unique(classes, return_inverse=True, return_counts=True)
        means = np.stack([vectors[classes == each].mean(axis=0, dtype=np.float64) for each in range(len(sizes))])
        residuals = (vectors[b] - means[classes[b]] for b in blocks(len(vectors)))
        covariance = sum(each.T @ each for each in residuals) / len(vectors)
        variances, directions = np.linalg.eigh(covariance)
        variances = (1 - SHRINKAGE) * variances.clip(0) + SHRINKAGE * max(variances.mean(), _LEAST_VARIANCE)
        whitening = directions / np.sqrt(variances)
        centre = (sizes @ means / len(vectors)).astype(np.float32)
        fitted = cls(centre, whitening.astype(np.float32), ((means - centre) @ whitening).astype(np.float32))
        return fitted, np.concatenate([fitted._left_out(vectors[b], classes[b], sizes) for b in blocks(len(vectors))])

    def distance(self, vectors: Floats) -> Floats:
        points = (vectors - self.centre) @ self.whitening
        nearest = (points @ self.means.T - self._half_squares).argmax(axis=1)
        return _lengths(points - self.means[nearest])

    def _left_out(self, vectors: Floats, classes: Ints, sizes: Ints) -> Floats:
        """Leaving a vector out moves its class's mean, and takes one outer product from the covariance.

        The Sherman–Morrison formula gives the inverse of what remains, so nothing is fitted again.
        """
        points = ((vectors - self.centre) @ self.whitening).astype(np.float64)
        means = self.means.astype(np.float64)
        residuals = points - means[classes]
        size, own = sizes[classes], (np.arange(len(points)), classes)
        stretch = size / np.maximum(size - 1, 1)  # of the residual, as the mean moves away

        squares = _squares(points)[:, None] - 2 * points @ means.T + _squares(means)
        along = np.einsum("ij,ij->i", points, residuals)[:, None] - residuals @ means.T
        squares[own] = np.where(size > 1, stretch**2 * _squares(residuals), np.inf)
        along[own] = stretch * _squares(residuals)

        share = (1 - SHRINKAGE) * stretch / sizes.sum()
        gain = share / np.maximum(1 - share * _squares(residuals), _LEAST_VARIANCE)
        distances: Floats = np.sqrt((squares + gain[:, None] * along**2).min(axis=1).clip(0))
        return distances

    @cached_property
    def _half_squares(self) -> Floats:
        return _squares(self.means) / 2


def _squares(vectors: Floats) -> Floats:
    squares: Floats = np.einsum("ij,ij->i", vectors, vectors)
    return squares


def _lengths(vectors: Floats) -> Floats:
    return np.sqrt(_squares(vectors))
