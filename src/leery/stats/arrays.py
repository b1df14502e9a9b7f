"""Names for the arrays that leery passes around, and a way to work through large ones."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Range: TypeAlias = tuple[float, float]

_BLOCK_VALUES = 1 << 16


def row_blocks(scores: Floats) -> Iterator[slice]:
    """Slices of rows small enough that NumPy's temporaries stay in the processor's cache."""
    step = max(1, _BLOCK_VALUES // scores.shape[1])
    for start in range(0, len(scores), step):
        yield slice(start, start + step)


def sums(index: Ints, weights: Floats | Ints | None, size: int) -> Floats:
    """`np.bincount`, in floats, with at least `size` sums."""
    return np.bincount(index, weights, size).astype(np.float64, copy=False)


def distinct(values: Ints) -> Ints:
    """`np.unique`, which hashes integers, and so takes forty times as long if most of them differ.

    >>> distinct(np.array([7, -1, 7, 3]))
    array([-1,  3,  7])
    """
    ordered = np.sort(values)
    return np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])


def effective(weights: Floats) -> float:
    """The number of equal weights that would be as noisy (Kish)."""
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0
