"""`Columns`: everything that a set of predictions has one of for each row."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from leery.errors import InputError
from leery.labels import Labels
from leery.stats.arrays import Floats, Ints

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False, slots=True)
class Columns:
    """Columns of equal length, which are sliced and joined together. See `Predictions` for their meanings.

    `odds_against` is (1 − confidence) / confidence, kept for logits because confidence rounds to 1.
    """

    confidence: Floats
    predicted_index: Ints
    scores: Floats | None = None
    odds_against: Floats | None = None
    labels: Labels | None = None
    chance: Floats | None = None
    time: NDArray[np.datetime64] | None = None
    ids: "pl.Series | None" = None
    features: "pl.DataFrame | None" = None
    embeddings: Floats | None = None

    def __len__(self) -> int:
        return len(self.confidence)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(**{name: _taken(column, rows) for name, column in self.present()})

    def present(self) -> Iterator[tuple[str, Any]]:
        """The columns that there are, by name."""
        return ((name, column) for name in self.__slots__ if (column := getattr(self, name)) is not None)

    @classmethod
    def join(cls, parts: Sequence["Columns"]) -> Self:
        """End to end. Where a part lacks a column that another has, its values are missing."""
        parts = [part for part in parts if len(part)] or parts[:1]
        names = {name for part in parts for name, _ in part.present()}
        sizes = [len(part) for part in parts]
        return cls(**{name: _JOINS.get(name, _arrays)([getattr(p, name) for p in parts], sizes) for name in names})


def _taken(column: Any, rows: Any) -> Any:
    if isinstance(column, np.ndarray):
        return np.ascontiguousarray(column[rows]) if column.ndim > 1 else column[rows]
    if isinstance(column, Labels) or (isinstance(rows, slice) and rows.step is None):
        return column[rows]
    return column[np.arange(len(column))[rows]]  # Polars has no masks or reversed slices as NumPy has


def _arrays(parts: list[Any], sizes: list[int]) -> Any:
    return np.concatenate(parts)


def _padded_with(missing: Any) -> Callable[[list[Any], list[int]], Any]:
    return lambda parts, sizes: np.concatenate(
        [np.full(size, missing) if part is None else part for part, size in zip(parts, sizes, strict=True)]
    )


def _labels(parts: list[Labels | None], sizes: list[int]) -> Labels:
    return Labels.join([part or Labels.missing(size) for part, size in zip(parts, sizes, strict=True)])


def _ids(parts: list["pl.Series | None"], sizes: list[int]) -> "pl.Series":
    return _frames([None if part is None else part.to_frame() for part in parts], sizes).to_series()


def _frames(parts: list["pl.DataFrame | None"], sizes: list[int]) -> "pl.DataFrame":
    """Columns are matched by name, and numbers beside text become text."""
    import polars as pl

    known = next(part for part in parts if part is not None)
    filled = [known.clear(size) if part is None else part for part, size in zip(parts, sizes, strict=True)]
    try:
        return pl.concat(filled, how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        raise InputError(f"cannot join features of different types ({error}); give each column one type") from None


def _embeddings(parts: list[Floats | None], sizes: list[int]) -> Any:
    widths = {"none" if part is None else str(part.shape[1]) for part in parts}
    if len(widths) > 1:
        raise InputError(
            f"cannot join embeddings of different widths ({' and '.join(sorted(widths))}); "
            "give every part embeddings from the same layer, or none"
        )
    return _arrays(parts, sizes)


_JOINS: dict[str, Callable[[list[Any], list[int]], Any]] = {
    "labels": _labels,
    "chance": _padded_with(np.nan),
    "time": _padded_with(np.datetime64("NaT", "us")),
    "ids": _ids,
    "features": _frames,
    "embeddings": _embeddings,
}
