"""Bets on the labelled rows' losses: that the model is harmed, and once it seems so, that it is not.

A row's loss (see `fitted.losses`) has a mean of at most 0 while the metric is within the margin, so a payoff of
1 + size × loss is then fair or worse. As with the bets on a change, wealth that is staked at 1 per row needs N rows,
on average, to grow to N. Rows without labels save up their stakes for those that have one.

Labels are seldom a random sample. So each loss is taken less what the row's own outputs led one to expect, and plus
what those of the rows around it did. Labelling only the doubtful rows then raises no alarm.
"""

import math
from typing import Any

import numpy as np

from leery.monitoring.detector.window import lap_of
from leery.monitoring.fitted.yardstick import Yardstick
from leery.monitoring.records import Records
from leery.stats.arrays import Floats, Ints
from leery.stats.compiled import jit

QUIET, HARM, NO_HARM, REVIEW = range(4)
_SIZES = (0.03, 0.1, 0.3, 0.9, 2.7)  # the largest comes into its own in bursts, where each row counts for less
_BOLDEST = 0.9  # a loss is at least about −1, so this much leaves something
_SAVINGS_LAST = 100  # labels over which saved stakes are spread
_FEWEST_PER_ALARM = 1000  # labels: however few rows are labelled, chance raises no more than an alarm in this many
_SECOND_OPINION = 0.3  # of the budget: the bar for confirming or lifting an alarm that has been raised already
_LABELS_BETWEEN_REVIEWS = (50, 4096)

_LEDGER = np.dtype(
    [
        ("labels", "i8"),  # bet on so far
        ("staked", "f8"),
        ("previous", "i8"),  # the step of the last label that came
        ("newest", "i8"),  # one past the greatest step that has a label
        ("review_at", "i8"),  # in labels; 0 for never
        ("reviewed", "i8"),  # `newest` at the last review
        ("hurt_at", "i8"),  # in labels
    ]
)
_SIDE = np.dtype(
    [
        ("wealth", "f8", len(_SIZES)),
        ("bar", "f8"),
        ("from_step", "i8"),  # labels of earlier rows are not bet on
        ("run", "f8"),  # a CUSUM of the losses, which dates the evidence
        ("first", "i8"),  # the steps that the run's labels span
        ("stop", "i8"),
    ]
)


class LabelDetector:
    """Says when labels show harm, and when they show that there is none."""

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self.ledger, self.sides = np.zeros(1, _LEDGER), np.zeros(2, _SIDE)
        self.expect_harm(0)

    def advance(self, rows: Records, steps: Ints, seen: int, yardstick: Yardstick) -> tuple[int, int]:
        """Bet on the labels of these steps in the window's `rows`, until something happens.

        `seen` is how far the stream has come. Returns how many labels were used, and what happened.
        """
        losses = yardstick.losses
        terms = max(1.0, self._budget / _FEWEST_PER_ALARM), yardstick.redundancy
        return _settle(rows, steps, seen, (losses.right, losses.wrong, losses.missed), terms, self.ledger, self.sides)

    @property
    def newest(self) -> int:
        """One past the latest step that has a label."""
        return int(self.ledger["newest"][0])

    def from_step(self, outcome: int) -> int:
        """The first step whose label counts towards this outcome."""
        return int(self.sides["from_step"][: 1 + (outcome == NO_HARM)].max())

    def span(self, outcome: int) -> tuple[int, int]:
        """The steps, from the first up to the second, whose labels led to this outcome."""
        if outcome == REVIEW:
            return int(self.ledger["reviewed"][0]), self.newest
        side = self.sides[int(outcome == NO_HARM)]
        return int(side["first"]), int(side["stop"])

    def expect_harm(self, from_step: int) -> None:
        """No alarm is open. What has been won on harm is kept, unless `from_step` is news."""
        if from_step > self.sides["from_step"][0]:
            self.clear(HARM)
            self.sides["from_step"][0] = from_step
        self.sides["bar"], self.ledger["review_at"] = (self._budget, math.inf), 0

    def expect_either(self, from_step: int) -> None:
        """The outputs point to harm from this step on, and labels may confirm that or overrule it."""
        self.clear(NO_HARM)
        self.sides["bar"], self.sides["from_step"][1] = self._budget * _SECOND_OPINION, from_step

    def expect_recovery(self, from_step: int) -> None:
        """Labels have shown harm, up to this step."""
        self.clear(HARM)
        self.expect_either(from_step)
        self.sides["bar"][0], self.ledger["hurt_at"] = math.inf, self.ledger["labels"]
        self.reviewed()

    def reviewed(self) -> None:
        """Set the next review, for when the labels since the harm showed have doubled."""
        ledger = self.ledger
        ledger["review_at"] = ledger["labels"] + np.clip(ledger["labels"] - ledger["hurt_at"], *_LABELS_BETWEEN_REVIEWS)
        ledger["reviewed"] = ledger["newest"]

    def clear(self, outcome: int) -> None:
        """Give up the evidence for this outcome."""
        side = self.sides[int(outcome == NO_HARM)]
        side["wealth"], side["run"] = 0, 0


@jit(error_model="numpy")
def _settle(
    rows: Records,
    steps: Ints,
    seen: int,
    losses: tuple[Floats, Floats, Floats],
    terms: tuple[float, float],
    ledgers: Records,
    sides: Records,
) -> tuple[int, int]:
    (right, wrong, missed), (most, redundancy), ledger = losses, terms, ledgers[0]
    lap, per_step = 0, 1 / redundancy
    for i in range(len(steps)):
        step = steps[i]
        lap = lap_of(step, lap, len(rows))
        row = rows[np.uintp(step - lap)]
        if row.closed:
            continue
        label = row.label if 0 <= row.label < len(missed) else len(missed) - 1
        loss = row.adjustment + (right[row.cell] if row.label == row.key else wrong[row.cell] + missed[label])

        saved = max(seen, step + 1) - ledger.staked
        stake = max(0.0, min(saved, max(1.0, min(saved * (1 / _SAVINGS_LAST), most))))
        weight = min(1.0, max(1, abs(step - ledger.previous)) * per_step)  # neighbours in a burst repeat each other
        ledger.labels += 1
        ledger.staked += stake
        ledger.previous, ledger.newest = step, max(ledger.newest, step + 1)

        if _bet(sides[0], step, loss, stake, weight):
            return i + 1, HARM
        if _bet(sides[1], step, -loss, stake, weight):
            return i + 1, NO_HARM
        if ledger.labels == ledger.review_at:
            return i + 1, REVIEW
    return len(steps), QUIET


@jit(inline="always")
def _bet(side: Any, step: int, gain: float, stake: float, weight: float) -> bool:
    """Settle one side's bets on one label. Returns whether their wealth has reached the bar."""
    if side.bar == math.inf or step < side.from_step:
        return False
    wealth, total = side.wealth, 0.0
    for bet in range(len(_SIZES)):
        payoff = max(1 + min(_SIZES[bet] * weight, _BOLDEST) * gain, 1 - _BOLDEST)
        wealth[bet] = (wealth[bet] + stake * (1 / len(_SIZES))) * payoff
        total += wealth[bet]
    side.first = step if side.run == 0 else min(side.first, step)
    side.stop = step + 1 if side.run == 0 else max(side.stop, step + 1)
    side.run = max(0.0, side.run + gain)
    return bool(total >= side.bar)
