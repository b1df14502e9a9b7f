"""`Columns`: everything that a set of predictions has one of for each row."""

from collections.abc import Iterator, Sequence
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

    `odds_against` is (1 − confidence) / confidence, kept for logits because confidence rounds to 1. A classifier
    has `confidence` and `predicted_index`, and any other model has `predicted_values`.
    """

    confidence: Floats | None = None
    predicted_index: Ints | None = None
    scores: Floats | None = None
    odds_against: Floats | None = None
    labels: Labels | None = None
    chance: Floats | None = None
    time: NDArray[np.datetime64] | None = None
    ids: "pl.Series | None" = None
    features: "pl.DataFrame | None" = None
    embeddings: Floats | None = None
    predicted_values: NDArray[Any] | None = None
    low: Floats | None = None
    high: Floats | None = None

    def __len__(self) -> int:
        return len(self.outputs)

    @property
    def outputs(self) -> NDArray[Any]:
        """What the model decided on for each row."""
        outputs = self.predicted_values if self.predicted_index is None else self.predicted_index
        assert outputs is not None
        return outputs

    @property
    def shown(self) -> Floats | None:
        """The number that a sample shows for each row: its confidence, or a regressor's prediction."""
        return self.predicted_values if self.confidence is None and self.scores is None else self.confidence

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
        return cls(**{name: _joined(name, [getattr(part, name) for part in parts], sizes) for name in names})


def _taken(column: Any, rows: Any) -> Any:
    if isinstance(column, np.ndarray):
        return np.ascontiguousarray(column[rows]) if column.ndim > 1 else column[rows]
    if isinstance(column, Labels) or (isinstance(rows, slice) and rows.step is None):
        return column[rows]
    if isinstance(rows, np.ndarray) and rows.dtype == bool and len(rows) == len(column):
        return column.filter(rows)
    return column[np.arange(len(column))[rows]]  # Polars has no reversed slices as NumPy has


def _joined(name: str, parts: list[Any], sizes: list[int]) -> Any:
    if name == "embeddings" and len(widths := {"none" if part is None else str(part.shape[1]) for part in parts}) > 1:
        raise InputError(
            f"cannot join embeddings of different widths ({' and '.join(sorted(widths))}); "
            "give every part embeddings from the same layer, or none"
        )
    known = next(part for part in parts if part is not None)
    filled = [_missing(known, size) if part is None else part for part, size in zip(parts, sizes, strict=True)]
    if isinstance(known, np.ndarray | Labels):
        return np.concatenate(filled) if isinstance(known, np.ndarray) else Labels.join(filled)
    import polars as pl

    try:  # columns are matched by name, and numbers beside text become text
        frame = pl.concat(map(pl.DataFrame, filled), how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        raise InputError(f"cannot join features of different types ({error}); give each column one type") from None
    return frame.to_series() if isinstance(known, pl.Series) else frame


def _missing(column: Any, size: int) -> Any:
    """So many rows of that kind of column, without values."""
    if isinstance(column, np.ndarray):
        return np.full(size, None, column.dtype)
    return column.missing(size) if isinstance(column, Labels) else column.clear(size)
