"""A change in the units of a regressor's labels, told from harm.

A stretch's level is the median logarithm of its labels' sizes, over those that their predictions imply. Drift moves
it gradually, and new units move it at a step, which can be undone to give back the usual errors. A step of five times
or more needs no other proof. The world itself may move by less, so such a step must be a common conversion: one that
turns the labels into whole numbers again, or else one that takes away most of the error.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import TypeAlias

import numpy as np

from leery.estimation.regressors import ErrorModel, is_whole
from leery.stats.arrays import Floats
from leery.words import Worded

HUGE = math.log(30)  # more than a storm or a holiday does, even to a few labels
_LARGE = math.log(5)
_SMALL = math.log(1.5)
_SURE = 4  # standard errors, usual moves, or times less error
FEWEST_LABELS = 3  # to have a median
_AS_BEFORE = 1.5  # the median error once a step is undone, over the mean that was usual
_PART = 0.1  # of a stretch's rows in new units make it one of the faulty ones
# Pounds, inches, feet, hours, gallons, minutes, and powers of ten; degrees Fahrenheit and kelvins.
_FACTORS = np.log([2.20462, 2.54, 3.28084, 3.6, 3.78541, 60, 3600, *10.0 ** np.arange(1, 10)])
_TEMPERATURES = [(1.8, 32.0), (1 / 1.8, -32 / 1.8), (1.0, 273.15), (1.0, -273.15)]


@dataclass(frozen=True, kw_only=True)
class Units(Worded):
    """Labels that are about `factor` times what the predictions imply, plus `offset`.

    Attributes:
        first: with `last`, the positions of the periods that have them; for an estimate, of its labels in time.
        ongoing: whether no later label is in the old units.
    """

    factor: float
    offset: float
    first: int
    last: int
    ongoing: bool
    text: str = field(init=False)

    @property
    def span(self) -> range:
        return range(self.first, self.last + 1)


_Change: TypeAlias = tuple[float, float]


@dataclass(frozen=True, eq=False)
class _Stretch:
    """The labelled rows of the period at some position."""

    model: ErrorModel
    at: int
    outputs: Floats
    labels: Floats

    @cached_property
    def levels(self) -> Floats:
        return self.model.levels(self.outputs, self.labels)

    @cached_property
    def level(self) -> float:
        return float(np.median(self.levels)) if len(self.levels) else -math.inf

    @property
    def errors(self) -> float:
        """Their median, over the mean that is expected."""
        off = abs(self.labels[:, 0] - self.model.implied(self.outputs))
        return float(np.median(off)) / (float(self.model.expected_loss(self.outputs).mean()) or 1)

    def undone(self, factor: float, offset: float = 0) -> "_Stretch":
        return replace(self, labels=(self.labels - offset) / factor)

    def made_whole_by(self, change: _Change) -> bool:
        undone = self.undone(*change).labels
        return self.model.whole and not is_whole(self.labels) and is_whole(undone) and bool(np.ptp(undone) > 1)

    def continues(self, level: float, change: _Change) -> bool:
        """Whether it is whole, or nearer to a level, once the change is undone."""
        return self.made_whole_by(change) or abs(self.undone(*change).level - level) < abs(self.level - level)


def changes_of_units(model: ErrorModel, labelled: Sequence[tuple[Floats, Floats]], trusted: int = 0) -> Iterator[Units]:
    """From the outputs and the labels of each of some periods, in order. The reference comes before the first.

    No change begins in the first few, if those are `trusted`.
    """
    found = (_Stretch(model, at, *both) for at, both in enumerate(labelled))
    waiting, sound = deque(each for each in found if len(each.levels) >= FEWEST_LABELS), list[_Stretch]()
    moves = abs(np.diff([each.level for each in waiting]))
    usual_move = float(np.quantile(moves, 0.75, method="lower")) if len(moves) > FEWEST_LABELS else 0.0
    while waiting:
        before = sorted(sound[-3:], key=lambda each: each.level)[len(sound[-3:]) // 2] if sound else None
        if waiting[0].at < trusted or not (change := _conversion(before, waiting[0], usual_move)):
            sound.append(waiting.popleft())
            continue
        run = [waiting.popleft()]
        while waiting and waiting[0].continues(run[-1].undone(*change).level, change):
            run.append(waiting.popleft())
        if abs(step := math.log(change[0])) > _LARGE:  # it may have begun or ended in the midst of a period
            beside = [*sound[-1:], *islice(waiting, 1)]
            run += [each for each in beside if np.mean((each.levels - each.level) / step > 0.8) > _PART]
        places = [each.at for each in run]
        yield Units(factor=change[0], offset=change[1], first=min(places), last=max(places), ongoing=not waiting)


def _conversion(before: _Stretch | None, now: _Stretch, usual_move: float) -> _Change | None:
    """The factor and the offset that explain the step between two stretches, if any do."""
    model, step = now.model, now.level - (before.level if before else 0.0)
    if abs(step) < _SMALL or abs(now.level) < abs(step) / 2:
        return None
    noise = 1.25 * model.scatter * math.sqrt(sum(1 / len(each.levels) for each in (before, now) if each))  # of medians
    nearest = _FACTORS[abs(_FACTORS - abs(step)).argmin()]
    common = abs(nearest - abs(step)) < 2 * max(noise, usual_move, 0.05 * abs(step))
    multiple = _factor(nearest if common else step, step), 0.0
    if model.whole and not is_whole(now.labels):
        near = (each for each in _FACTORS if each < _LARGE or abs(each - abs(step)) < math.log(2))
        for change in (*_TEMPERATURES, multiple, *((_factor(each, step), 0.0) for each in near)):
            if now.made_whole_by(change):
                return change

    usual = _AS_BEFORE * max(1.0, before.errors if before else 1.0)
    # With nothing before it, a step may be a drift that was not seen, so more is asked of it.
    mended = min(usual, now.errors / _SURE / (1 if before else 2))
    scale = min(_TEMPERATURES, key=lambda each: now.undone(*each).errors)
    if now.undone(*scale).errors < min(mended, now.undone(math.exp(step)).errors / 2):
        return scale
    abrupt = before is not None and common and abs(step) > _SURE * usual_move and not model.whole
    allowed = usual * (_SURE if abs(step) > HUGE else 1) if abs(step) > _LARGE else mended * abrupt
    return (
        multiple
        if abs(step) > _SURE * noise and now.undone(*multiple).errors < allowed and np.ptp(now.labels)
        else None
    )


def _factor(size: float, step: float) -> float:
    """Whose logarithm has this size, in the step's direction."""
    return float(f"{math.exp(math.copysign(size, step)):.7g}")
