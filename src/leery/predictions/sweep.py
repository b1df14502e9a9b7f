"""`Sweep`: predictions on the same kind of input, degraded step by step."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any, Self

import numpy as np

from leery.errors import InputError, located
from leery.labels.convert import to_floats
from leery.predictions import saving
from leery.predictions.rows import Predictions


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Sweep:
    """`Predictions` at each level of a perturbation, from 0 (untouched) to 1 (fully degraded).

    Iterating gives (level, predictions), by rising level.
    """

    levels: tuple[float, ...]
    predictions: tuple[Predictions, ...]

    def __init__(self, levels: Iterable[float], predictions: Iterable[Predictions]) -> None:
        levels, predictions = [float(level) for level in levels], list(predictions)
        if len(levels) != len(predictions):
            raise InputError(f"there are {len(levels)} levels for {len(predictions)} sets of predictions")
        if len(set(levels)) < max(2, len(levels)):
            raise InputError("a sweep needs at least two levels, each given once")
        for level, rows in zip(levels, predictions, strict=True):
            if not 0 <= level <= 1:
                raise InputError(f"a sweep has level {level:g}; levels run from 0 (untouched) to 1")
            rows.task.require("classification", by="a sweep")
            if len(rows) == 0:
                raise InputError(f"a sweep has no rows at level {level:g}; leave that level out")
        order = np.argsort(levels)
        object.__setattr__(self, "levels", tuple(levels[i] for i in order))
        object.__setattr__(self, "predictions", tuple(predictions[i] for i in order))

    @classmethod
    def from_rows(cls, predictions: Predictions, level: Any) -> Self:
        """From all the rows together, with each row's level."""
        level = to_floats(level, "level")
        if level.shape != (len(predictions),):
            raise InputError(f"level has shape {level.shape} for {len(predictions):,} rows; give one per row")
        if np.isnan(level).any():
            raise InputError(f"level is missing in row {np.isnan(level).argmax()}; give every row its level")
        order = np.argsort(level, kind="stable")
        levels, starts = np.unique(level[order], return_index=True)
        # Through text, so that a float32 0.3 stays 0.3.
        return cls(map(float, map(str, levels)), [predictions[rows] for rows in np.split(order, starts[1:])])

    def __len__(self) -> int:
        return len(self.levels)

    def __iter__(self) -> Iterator[tuple[float, Predictions]]:
        return zip(self.levels, self.predictions, strict=True)

    def __repr__(self) -> str:
        return f"<Sweep: {len(self)} levels, {sum(map(len, self.predictions)):,} rows>"

    def at(self, level: float) -> Predictions:
        """The predictions at the nearest level."""
        return self.predictions[int(np.abs(np.subtract(self.levels, level)).argmin())]

    def relabelled(self, label_map: Mapping[Any, Any]) -> "Sweep":
        """See `Predictions.relabelled`."""
        return Sweep(self.levels, [rows.relabelled(label_map) for rows in self.predictions])

    def aligned_to(self, reference: Predictions) -> "Sweep":
        """See `Predictions.aligned_to`."""
        aligned = []
        for level, rows in self:
            with located(f"level {level:g}"):
                aligned.append(rows.aligned_to(reference))
        return Sweep(self.levels, aligned)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a Parquet file that `leery.read_sweep` opens, at exactly this path."""
        level = np.repeat(self.levels, [len(rows) for rows in self.predictions])
        rows = Predictions.concat(self.predictions)
        saving.save(rows.spec, rows.columns, path, level=level)
