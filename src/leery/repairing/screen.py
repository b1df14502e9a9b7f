"""`Screen`: keeps a regressor's labels from a repair while they are in other units."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from leery.estimation.regressors import ErrorModel, is_whole
from leery.estimation.units import FEWEST_LABELS, HUGE, Units, changes_of_units
from leery.predictions import Predictions
from leery.repairing.memory import AT_ONCE, spaced
from leery.stats.arrays import Floats

_STRETCH, _STRETCHES = 50, 12  # labels that give a steady median; and enough of those to show the usual move
_PART = 20  # labels of an update are looked at apart too, in case the units changed in its midst
_NEAR_TWO = math.log(3)  # pounds, inches and degrees Fahrenheit may look like a doubling


@dataclass(frozen=True, eq=False)
class Screen:
    """Compares each update with the latest lessons. A stretch is an array of predictions and labels, side by side.

    Attributes:
        faulty: the first and the latest stretch that were passed over, while that goes on.
    """

    model: ErrorModel
    faulty: tuple[np.ndarray, ...] = ()

    @classmethod
    def fit(cls, lessons: np.ndarray) -> Self:
        worth = lessons["worth"].astype(np.float64)
        return cls(ErrorModel.fit(Predictions.from_values(lessons["raw"], lessons["label"]), worth / worth.mean()))

    def after(self, lessons: np.ndarray, rows: Predictions) -> tuple[Self, Units | None]:
        """Once it has seen these labelled rows; and their units, if any of them are in others."""
        before = np.column_stack([lessons["raw"], lessons["label"]])[-_STRETCH * _STRETCHES :]
        order = np.arange(len(rows)) if rows.time is None else rows.time.argsort(kind="stable")
        now = np.column_stack([rows.predicted_values, rows.label_values])[order[spaced(len(rows), AT_ONCE)]]
        if not (telling := np.count_nonzero(now[:, 1])):  # 0 is the same in any units
            return self, None
        if (lack := FEWEST_LABELS - telling) > 0:  # a trickle begins a fault with the labels before, and ends one alone
            now = np.vstack([now] * FEWEST_LABELS if self.faulty else [before[before[:, 1] != 0][-lack:], now])
        sound = _cut(before, _STRETCH)
        for units in self._changes(sound, [*self.faulty, now]):
            sure = _size(units) > HUGE or self.faulty or (len(now) >= _PART and not self._doubled(now, units))
            if sure and units.last == len(sound) + len(self.faulty):
                began = self.faulty[:1] if units.first <= len(sound) else ()
                return replace(self, faulty=(*began, now)), units
        parts = _cut(now, _PART)
        for units in self._changes(sound, parts):
            if _size(units) > HUGE:
                return replace(self, faulty=(parts[units.last - len(sound)],)), units
        return replace(self, faulty=()), None

    def _doubled(self, stretch: Floats, units: Units) -> bool:
        """Whether a doubling or a halving, which the world may bring, explains it about as well."""
        predicted, labels = stretch.T
        undone = (labels - units.offset) / units.factor, labels / (2 if units.factor > 1 else 0.5)
        converted, doubled = (np.median(abs(each - predicted)) for each in undone)
        proven = self.model.whole and not is_whole(labels) and is_whole(undone[0])
        return bool(_size(units) < _NEAR_TWO and not proven and doubled < 2 * converted)

    def _changes(self, sound: list[Floats], doubted: list[Floats]) -> list[Units]:
        outputs = (self.model.outputs_of(Predictions.from_values(each[:, 0])) for each in sound + doubted)
        labelled = [*zip(outputs, (each[:, 1:] for each in sound + doubted), strict=True)]
        return [*changes_of_units(self.model, labelled, trusted=len(sound))]


def _cut(stretch: Floats, size: int) -> list[Floats]:
    return np.array_split(stretch, max(1, len(stretch) // size))


def _size(units: Units) -> float:
    return abs(math.log(units.factor))
