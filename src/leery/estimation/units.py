"""A change in the units of a regressor's labels, told from harm.

A stretch's level is the median logarithm of its labels' sizes, over those that their predictions imply. Drift moves
it gradually, and new units move it at a step. A step is put down to units if undoing it gives back the usual errors,
and it is either too large for anything else, or one of the common conversions and far beyond the level's other moves.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from leery.estimation.regressors import ErrorModel, is_whole
from leery.stats.arrays import Floats
from leery.words import Worded

_LARGE = math.log(5)
_SURE = 4  # standard errors, or usual moves
_FEWEST = 3  # labels, to have a median
_AS_BEFORE = 1.5  # the median error once a step is undone, over the mean that was usual
_PART = 0.1  # of a stretch's rows in new units make it one of the faulty ones
_TIMES = [1.609, 2.205, 2.54, 3.281, 3.6, 3.785, 60, 1024, 3600, *(10.0**power for power in range(1, 10))]
_ONWARDS = [(1.8, 32.0), (1.0, 273.15), *((factor, 0.0) for factor in _TIMES)]
_CONVERSIONS = [*_ONWARDS, *((1 / factor, -offset / factor) for factor, offset in _ONWARDS)]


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


class _Stretch(NamedTuple):
    at: int
    outputs: Floats
    labels: Floats
    levels: Floats
    level: float


def changes_of_units(model: ErrorModel, labelled: Sequence[tuple[Floats, Floats]]) -> Iterator[Units]:
    """From the outputs and the labels of each of some periods, in order. The reference comes before the first."""
    found = ((at, *both, model.levels(*both)) for at, both in enumerate(labelled))
    stretches = [_Stretch(*each, float(np.median(each[-1]))) for each in found if len(each[-1]) >= _FEWEST]
    levels = np.array([0.0, *(each.level for each in stretches)])
    moves, at = np.sort(abs(np.diff(levels))), 0
    usual_move = float(moves[(len(moves) - 1) * 3 // 4]) if len(moves) > 4 else 0.0
    while at < len(stretches):
        # A change in the midst of one stretch shows in full only in the next.
        before, (first, *both) = stretches[at - 1] if at else None, levels[at + 1 : at + 3] - levels[at]
        step = first if abs(first) > _LARGE else max([first, *both], key=abs)
        begun = abs(first) > abs(step) / 4
        if not (change := begun and _conversion(model, before, stretches[at + (step != first)], usual_move)):
            at += 1
            continue
        climbed = levels / step
        back = (k for k in range(at + 1, len(stretches)) if max(climbed[k - 1 : k + 1]) - climbed[k + 1] > 0.5)
        stop = next(back, len(stretches))
        run = stretches[at:stop]
        if abs(step) > _LARGE:
            beside = [*stretches[max(at - 1, 0) : at], *stretches[stop : stop + 1]]
            run += [each for each in beside if np.mean((each.levels - each.level) / step > 0.8) > _PART]
        places, ongoing = [each.at for each in run], stop == len(stretches)
        yield Units(factor=change[0], offset=change[1], first=min(places), last=max(places), ongoing=ongoing)
        at = stop + 1


def _conversion(model: ErrorModel, before: _Stretch | None, now: _Stretch, move: float) -> tuple[float, float] | None:
    """The factor and the offset that explain the step between two stretches, if any do."""
    level = before.level if before else 0.0
    noise = 1.25 * model.scatter * math.sqrt(sum(1 / len(each.levels) for each in (before, now) if each))  # of medians
    step, near = abs(now.level - level), 2 * max(noise, move, 0.05)
    # Counts that were whole and still are have not been through a conversion.
    abrupt = step > max(_SURE * max(noise, move), math.log(1.5)) and not (model.whole and is_whole(now.labels))
    if not abrupt and step < max(_LARGE, _SURE * noise):
        return None

    def errors(stretch: _Stretch, factor: float = 1, offset: float = 0) -> float:
        off = (stretch.labels[:, 0] - offset) / factor - model.implied(stretch.outputs)
        return float(np.median(abs(off)) / max(model.expected_loss(stretch.outputs).mean(), 1e-300))

    def gap(factor: float, offset: float) -> float:
        undone = model.levels(now.outputs, (now.labels - offset) / factor)
        return abs(float(np.median(undone)) - level) if len(undone) else math.inf

    changes = [each for each in _CONVERSIONS if gap(*each) < near]
    changes += [(math.exp(now.level - level), 0.0)] * (step > _LARGE and not any(not offset for _, offset in changes))
    best = min(changes, key=lambda each: errors(now, *each) + gap(*each), default=None)
    usual = _AS_BEFORE * max(1.0, errors(before) if before else 1.0)
    return best if best and errors(now, *best) < min(usual, errors(now)) and np.ptp(now.labels) else None
