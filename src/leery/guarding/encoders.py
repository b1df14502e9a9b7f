"""From embeddings or features to the vectors between which distances are measured."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from leery.errors import InputError, listing
from leery.labels.classes import name_of
from leery.stats.arrays import Floats, Ints

if TYPE_CHECKING:
    import polars as pl

MOST_CATEGORIES = 128
_FARTHEST = 1e6  # in standard deviations; the squares of distances must fit in a float32


def unit_vectors(embeddings: Floats) -> Floats:
    """Each row at length 1, with one more coordinate, which is 1 for a row that has no direction.

    So a row of zeros is at a right angle to every other row, and is familiar only if the reference has such rows.

    >>> unit_vectors(np.array([[0.0, 2.0], [0.0, 0.0]])).tolist()
    [[0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
    """
    lengths = lengths_of(embeddings)
    directed = lengths > 0
    vectors = np.zeros((len(embeddings), embeddings.shape[1] + 1), np.float32)
    np.divide(embeddings, lengths[:, None], out=vectors[:, :-1], where=directed[:, None])
    vectors[:, -1] = ~directed
    return vectors


def lengths_of(embeddings: Floats) -> Floats:
    """In float64, where no float32 can overflow. A row with NaN or infinity has length 0."""
    lengths = np.sqrt(np.einsum("ij,ij->i", embeddings, embeddings, dtype=np.float64))
    return np.where(np.isfinite(lengths), lengths, 0)


@dataclass(frozen=True)
class Feature:
    """One column of a table. Numbers and booleans have a `centre` and a `spread`, and text has `categories`."""

    name: str
    kind: Literal["number", "boolean", "text"]
    centre: float = 0.0
    spread: float = 1.0
    categories: tuple[str, ...] = ()

    @classmethod
    def fit(cls, column: "pl.Series") -> Self | None:
        """None for a column of any other type, such as times, which are always new."""
        import polars as pl

        if column.dtype in (pl.String, pl.Categorical, pl.Enum):
            return cls(column.name, "text", categories=_common_values(column))
        if not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
            return None
        numbers = _numbers(column)
        known = np.zeros(1) if np.isnan(numbers).all() else np.sort(numbers[~np.isnan(numbers)])
        spread = known.std() if known.max() > known.min() else abs(known[0]) or 1.0  # a constant is its own unit
        return cls(column.name, "boolean" if column.dtype == pl.Boolean else "number", known.mean(), spread)

    def __call__(self, column: "pl.Series") -> Floats:
        """A standardised number and whether it is missing; or a coordinate per category, and one for all others."""
        if self.kind == "text":
            values = _cast(column, str).to_list()
            position = {name: place for place, name in enumerate(self.categories)}
            places = {value: position.get(name_of(value), len(position)) for value in set(values)}
            return np.equal.outer([places[value] for value in values], range(len(position) + 1)).astype(np.float32)
        numbers = _numbers(column)
        standard = ((numbers - self.centre) / self.spread).clip(-_FARTHEST, _FARTHEST)
        return np.column_stack([np.nan_to_num(standard), np.isnan(numbers)])


@dataclass(frozen=True)
class Encoder:
    """Makes unit vectors of embeddings of one `width`, or else sets the coordinates of `features` side by side."""

    width: int = 0
    features: tuple[Feature, ...] = ()

    @classmethod
    def fit(cls, rows: Any) -> Self:
        """`rows` are embeddings, as an array, or features, as a Polars frame."""
        if isinstance(rows, np.ndarray):
            return cls(width=rows.shape[1])
        if not (features := tuple(filter(None, map(Feature.fit, rows)))):
            raise InputError(
                f"no feature ({listing(rows.columns)}) is a number, a boolean or text; give others, or none"
            )
        return cls(features=features)

    def __call__(self, rows: Any) -> Floats:
        if not self.features:
            if rows.shape[1] != self.width:
                raise InputError(
                    f"the embeddings have {rows.shape[1]:,} dimensions, and the reference's have {self.width:,}; "
                    "take them from the same layer of the same model"
                )
            return unit_vectors(rows)
        if absent := [feature.name for feature in self.features if feature.name not in rows]:
            raise InputError(f"the rows lack the features {listing(absent)}, which the reference has; add them")
        return np.concatenate([feature(rows[feature.name]) for feature in self.features], axis=1, dtype=np.float32)

    def order_of(self, rows: Any, classes: Ints) -> Ints:
        """The rows' places, sorted by what they hold. So what is drawn from them owes nothing to how they came."""
        if not self.features:
            whole_rows = np.ascontiguousarray(rows).view(f"V{rows.itemsize * self.width}")[:, 0]
            by_row = whole_rows.argsort()
            return by_row[classes[by_row].argsort(kind="stable")]
        import polars as pl

        order: Ints = rows.select(
            pl.arg_sort_by(pl.Series(classes), *(rows[each.name] for each in self.features))
        ).to_numpy()[:, 0]
        return order

    def blank_row(self) -> "pl.DataFrame":
        """A row of missing values, which shows a reader the names and types."""
        import polars as pl

        types = {"number": pl.Float64, "boolean": pl.Boolean, "text": pl.String}
        return pl.DataFrame(schema={feature.name: types[feature.kind] for feature in self.features}).clear(1)


def _numbers(column: "pl.Series") -> Floats:
    """Missing values are NaN. So are infinities, and whatever is too large to square."""
    numbers = _cast(column, float).to_numpy()
    return np.where(np.abs(numbers) < 1e150, numbers, np.nan)


def _cast(column: "pl.Series", kind: type[float | str]) -> "pl.Series":
    import polars as pl

    try:
        return column.cast(kind)
    except pl.exceptions.PolarsError:
        raise InputError(
            f"the feature {column.name!r} is {'text' if kind is str else 'a number'} in the reference, but not in "
            "these rows; log it in the same way"
        ) from None


def _common_values(column: "pl.Series") -> tuple[str, ...]:
    """A value that is seen once counts as unseen, as it would be had its row been left out."""
    counts = column.cast(str).rename("value").value_counts()
    common = counts.filter(counts["count"] > 1).sort("count", "value", descending=[True, False])
    return tuple(dict.fromkeys(map(name_of, common["value"].head(MOST_CATEGORIES))))
