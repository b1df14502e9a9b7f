"""Cutting a changed stream into stretches within which it holds steady, and saying when to judge them.

Asking the estimator costs as much as watching some thousands of rows, so it is asked only when the answer may be new:
when a stretch begins, and then at growing intervals. A stretch ends where a Page–Hinkley test (Page 1954) finds that
confidence, spread or a class's share has left the stretch's own mean.

Traffic that wanders never holds steady, and its spells can hide a change from any test that keeps a budget. Its latest
rows are judged at regular intervals instead, as are those of a model that flags too seldom for the bets to miss its
flags. If an alarm depends on them, they are also judged as soon as their mean expected loss has moved far enough to
change the answer.
"""

import math
from typing import Any

import numpy as np

from leery.monitoring.fitted.dependence import Dependence
from leery.monitoring.fitted.ranks import BINS
from leery.monitoring.records import READING, RECENT_ROWS, Records, common
from leery.stats.arrays import Floats
from leery.stats.compiled import inner, jit

_FIRST_LOOK = 40  # rows: a little over the fewest that the rule will judge
_LONGEST_WAIT = 1 << 18
_WANDERING_LOOK, _GLANCE = 1024, 256  # rows: on the development streams, shorter ones gain nothing
_UNHURRIED_WAIT = 1 << 14  # where only the state depends on a look: so many rows cost about as much as one
_BLOCK = 32  # rows that the test takes at a time
_CLASS_GROUPS = 16
_SCORES = 3  # confidence, its rank, and the spread's rank
_SLACK, _BAR = 0.25, 32.0  # in standard deviations of a block: a steady stream goes millions of rows uncut
_LEAST_VARIANCE = 1e-3  # so that one odd row among identical ones is no change

_STRETCH = np.dtype(
    [
        ("active", "?"),
        ("first", "i8"),  # the step at which it began
        ("steps", "i8"),
        ("look_at", "i8"),
        ("tested", "i8"),  # rows that the test has taken
        ("losses", "f8", _WANDERING_LOOK // _GLANCE),  # a ring of the sums of the rows' expected losses
        ("loss", "f8"),  # their mean at the last glance
        ("looked_loss", "f8"),  # and at the last look
        ("leeway", "f8"),  # how far it may move from there before the next look
    ]
)
_TEST = np.dtype(
    [
        ("block", "f8"),
        ("total", "f8"),
        ("squares", "f8"),
        ("up", "f8"),
        ("down", "f8"),
        ("up_from", "i8"),
        ("down_from", "i8"),
    ]
)


class Stretches:
    """The present stretch. There is none while the stream is like the reference, unless it is judged regularly.

    Attributes:
        longest: the most rows that one look takes in.
        glancing: whether `advance` needs the rows' expected losses.
    """

    def __init__(self) -> None:
        self.stretch, self.tests = np.zeros(1, _STRETCH), np.zeros(_SCORES + _CLASS_GROUPS, _TEST)

    def use(self, dependence: Dependence, *, regularly: bool, alarming: bool) -> None:
        """For traffic like this, which may be judged `regularly`. `alarming` is whether a look can raise an alarm."""
        self._redundancy, self.glancing = dependence.outputs, dependence.wanders and alarming
        self.longest = _WANDERING_LOOK if self.glancing else RECENT_ROWS
        self._longest_wait = _LONGEST_WAIT if not regularly else RECENT_ROWS if alarming else _UNHURRIED_WAIT

    @property
    def active(self) -> bool:
        return bool(self.stretch["active"][0])

    @property
    def first(self) -> int:
        return int(self.stretch["first"][0])

    def begin(self, first: int, steps: int) -> None:
        """A stretch began at step `first`, and the stream has come to `steps`."""
        self.stop()
        self.stretch[["active", "first", "steps", "look_at"]] = True, first, steps, first + _FIRST_LOOK

    def stop(self) -> None:
        self.stretch[:] = 0
        self.tests[:] = 0

    @property
    def due(self) -> bool:
        """Whether the stretch should be judged before another row is taken."""
        return self.active and bool(self.stretch["steps"][0] >= self.stretch["look_at"][0])

    def advance(self, readings: Records, losses: Floats) -> int:
        """Take readings until a look is due, and return how many. Their expected `losses` may be empty."""
        readings = common(readings, READING)
        return _follow(readings, losses, self.stretch, self.tests, self._redundancy) if self.active else len(readings)

    def looked(self) -> None:
        """Set the next look, for when the stretch has doubled."""
        steps = int(self.stretch["steps"][0])
        self.stretch["look_at"] = steps + min(steps - self.first, self._longest_wait)

    def allow(self, leeway: float) -> None:
        """Bring the next look forward if the mean expected loss moves by more than this."""
        self.stretch["looked_loss"], self.stretch["leeway"] = self.stretch["loss"], leeway

    def keep_pace(self) -> None:
        """Bring forward a look that was set at a slower pace, as in a state that was saved in the other mode."""
        self.stretch["look_at"] = np.minimum(self.stretch["look_at"], self.stretch["steps"] + self._longest_wait)


@jit()
def _follow(readings: Records, losses: Floats, stretches: Records, tests: Records, redundancy: float) -> int:
    stretch, used = stretches[0], 0
    while used < len(readings):
        rows = min(len(readings) - used, _BLOCK - stretch.tested % _BLOCK, max(1, stretch.look_at - stretch.steps))
        _add(readings[used : used + rows], tests)
        _glance(losses[used : used + rows], stretch)
        used, stretch.steps, stretch.tested = used + rows, stretch.steps + rows, stretch.tested + rows
        onset = _test(tests, stretch.tested, stretch.steps, redundancy) if stretch.tested % _BLOCK == 0 else -1
        if onset >= 0:
            stretch.first, stretch.look_at, stretch.tested = onset, onset + _FIRST_LOOK, 0
            for test in tests:
                test.total = test.squares = test.up = test.down = 0
        if stretch.steps >= stretch.look_at:
            break
    return used


@inner()
def _glance(losses: Floats, stretch: Any) -> None:
    """Add rows that lie within one glance, and at its end see how far the mean has moved."""
    sums, tested = stretch.losses, stretch.tested
    at = tested // _GLANCE % len(sums)
    total = sums[at] if tested % _GLANCE else 0.0
    for loss in losses:
        total += loss
    sums[at], tested = total, tested + len(losses)
    if len(losses) and tested % _GLANCE == 0:
        total, glances = 0.0, min(tested // _GLANCE, len(sums))
        for at in range(glances):
            total += sums[at]
        stretch.loss = total / (glances * _GLANCE)
        if abs(stretch.loss - stretch.looked_loss) > stretch.leeway:
            stretch.look_at = stretch.steps + len(losses)


@inner()
def _add(readings: Records, tests: Records) -> None:
    """The sums are kept by row, in order, so that they do not depend on where a batch ends."""
    block, squares, by_class = tests[0].block, tests[0].squares, tests[_SCORES:]
    ranks = rank_squares = spreads = spread_squares = np.int64(0)
    for i in range(len(readings)):
        reading = readings[i]
        rank, spread = np.int64(reading.cell // BINS), np.int64(reading.cell % BINS)
        block, squares = block + reading.confidence, squares + reading.confidence * reading.confidence
        ranks, rank_squares = ranks + rank, rank_squares + rank * rank
        spreads, spread_squares = spreads + spread, spread_squares + spread * spread
        by_class[np.uintp(reading.key % _CLASS_GROUPS)].block += 1
    tests[0].block, tests[0].squares = block, squares
    tests[1].block, tests[1].squares = tests[1].block + ranks / BINS, tests[1].squares + rank_squares / BINS**2
    tests[2].block, tests[2].squares = tests[2].block + spreads / BINS, tests[2].squares + spread_squares / BINS**2


@inner()
def _test(tests: Records, rows: int, steps: int, redundancy: float) -> int:
    """Take in the block that has just filled. Returns the step at which the stream left the stretch, or −1."""
    onset, strongest, before = -1, _BAR, rows - _BLOCK
    per_row, scale = 1 / rows, before / (rows * _BLOCK * redundancy)
    share = _BLOCK / before if before else 0.0
    for which, test in enumerate(tests):
        surprise = test.block - share * test.total
        test.total, test.block = test.total + test.block, 0.0
        squares = test.squares if which < _SCORES else test.total  # a class's score is 0 or 1
        surprise *= math.sqrt(scale / max(squares * per_row - (test.total * per_row) ** 2, _LEAST_VARIANCE))
        # A block that outweighs all the evidence before it is the likelier onset.
        if test.up == 0 or (test.up < surprise and test.up < _BAR / 4):
            test.up_from = steps - _BLOCK
        if test.down == 0 or (test.down < -surprise and test.down < _BAR / 4):
            test.down_from = steps - _BLOCK
        test.up, test.down = max(0.0, test.up + surprise - _SLACK), max(0.0, test.down - surprise - _SLACK)
        if max(test.up, test.down) > strongest:
            onset = test.up_from if test.up > test.down else test.down_from
            strongest = max(test.up, test.down)
    return onset
