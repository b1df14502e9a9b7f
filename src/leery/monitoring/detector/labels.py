"""Bets on the labelled rows' losses: that the model is harmed, and once it seems so, that it is not.

A row's loss (see `fitted.losses`) has a mean of at most 0 while the metric is within its limit, so a payoff of
1 + size × loss is then fair or worse. As with the bets on a change, wealth that is staked at 1 per row needs N rows,
on average, to grow to N. Rows without labels save up their stakes for those that have one. A limit on a class's recall
has bets of its own, which only that class's labels settle: the loss is the floor, less 1 for a hit.

Labels are seldom a random sample. So the main loss is taken less what the row's own outputs led one to expect, and plus
what those of the rows around it did. Labelling only the doubtful rows then raises no alarm.

A loss that has a sign, as a regressor's bias does, is bet on in the direction that the latest labels lean.

Labels that speak for no row but their own, such as complaints, have the last side. It takes every row between two of
them to be right, so it wins only if they alone prove harm.
"""

import math
from typing import Any

import numpy as np

from leery.estimation import FEWEST_ROWS
from leery.monitoring.detector.window import ROW, row_at
from leery.monitoring.fitted.measures import NOTHING
from leery.monitoring.fitted.yardstick import Yardstick
from leery.monitoring.records import Records, common
from leery.stats.arrays import Floats, Ints
from leery.stats.compiled import inner, jit

QUIET, HARM, NO_HARM, REVIEW = range(4)
_MAIN, _AGAINST, _CLASSES = range(3)  # the sides: for harm by the main limit, against harm, and for harm to each class
_SIZES = np.array([0.03, 0.1, 0.3, 0.9, 2.7])  # the largest is for bursts, where each row counts for less
_BOLDEST = 0.9  # a loss is at least about −1, so this much leaves something
_SAVINGS_LAST = 100  # labels over which saved stakes are spread
_FEWEST_PER_ALARM = 1000  # labels: however few rows are labelled, chance raises no more than an alarm in this many
_CLASSES_STAKE = 0.25  # of the stakes, shared evenly among the classes
_SECOND_OPINION = 0.3  # of the budget: the bar for confirming or lifting an alarm that has been raised already
_LABELS_BETWEEN_REVIEWS = (50, 4096)
_SIGN_MEMORY = 100  # labels
_AT_ONCE = 1024  # labels whose losses are worked out ahead, where the tables do not hold them
_MEMORY = 500  # the mean age of the latest 1,000 labels
_LEANING = 2.0  # errors more than a limit allows: with fewer, the rule finds no harm on any number of labels

_LEDGER = np.dtype(
    [
        ("labels", "i8"),  # bet on so far
        ("staked", "f8"),
        ("previous", "i8"),  # the step of the last label that came
        ("unbroken", "i8"),  # how many rows on end before that one have labels
        ("newest", "i8"),  # one past the greatest step that has a label
        ("review_at", "i8"),  # in labels; 0 for never
        ("reviewed", "i8"),  # `newest` at the last review
        ("hurt_at", "i8"),  # in labels: when the open alarm was raised or confirmed
        ("accused", "i8"),  # the side whose limit that alarm is about
        ("lately", "f8"),  # the sum of the main losses, which fades over `_MEMORY` labels
        ("stopped", "i8"),  # the side that last reached its bar
        ("lean", "f8"),  # the sum of the losses that have a sign, which fades over `_SIGN_MEMORY` labels
    ]
)
_SIDE = np.dtype(
    [
        ("wealth", "f8", len(_SIZES)),
        ("bar", "f8"),  # the classes go by the main side's, and by its `from_step`
        ("from_step", "i8"),  # labels of earlier rows are not bet on
        ("run", "f8"),  # a CUSUM of the losses, which dates the evidence
        ("first", "i8"),  # the steps that the run's labels span
        ("stop", "i8"),
        ("staked", "f8"),  # the ledger's, at a class's last label; for complaints, the last one's step
    ]
)


class LabelDetector:
    """Says when labels show harm, and when they show that there is none."""

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self.ledger, self.sides = np.zeros(1, _LEDGER), np.zeros(_CLASSES, _SIDE)
        self.expect_harm(0)

    def use(self, yardstick: Yardstick | None, *, changed: bool) -> None:
        """Bet by its losses, with a side for each class that it has a floor for."""
        sides = np.zeros(_CLASSES + (len(yardstick.class_floors) if yardstick else 0) + 1, _SIDE)
        sides[: len(self.sides)] = self.sides[: len(sides)]
        self.sides, self._yardstick = sides, yardstick
        if yardstick:
            losses = yardstick.losses_in_a_change if changed else yardstick.losses
            self._tables = losses.right, losses.wrong, losses.missed, yardstick.class_floors
            most, best = max(1.0, self._budget / _FEWEST_PER_ALARM), losses.right.min() - losses.size
            self._terms = most, yardstick.redundancy, best, losses.size

    def advance(self, rows: Records, steps: Ints, seen: int | None) -> tuple[int, int]:
        """Bet on the labels of these rising steps in the window's `rows`, until something happens.

        `seen` is how far the stream has come, or None for labels that are bet on again after a `rewind`.
        Returns how many labels were used, and what happened.
        """
        own, seen = NOTHING, -1 if seen is None else seen
        if self._yardstick and self._yardstick.row_by_row:
            steps = steps[:_AT_ONCE]
            own = self._yardstick.losses_of(rows.take(steps % len(rows)))
        return _settle(common(rows, ROW), steps, own, seen, self._tables, self._terms, self.ledger, self.sides)

    @property
    def newest(self) -> int:
        """One past the latest step that has a label."""
        return int(self.ledger["newest"][0])

    @property
    def leaning(self) -> bool:
        """Whether the latest labels are worse than some limit allows."""
        main, _, *classes = self.sides["run"].tolist()
        return bool((main >= _LEANING and self.ledger["lately"][0] > 0) or max(classes, default=0) >= _LEANING)

    def from_step(self, outcome: int) -> int:
        """The first step whose label counts towards this outcome."""
        return int(self.sides["from_step"][: 1 + (outcome == NO_HARM)].max())

    def span(self, outcome: int) -> tuple[int, int]:
        """The steps, from the first up to the second, whose labels led to this outcome, which was the last."""
        if outcome == REVIEW:
            return int(self.ledger["reviewed"][0]), self.newest
        side = self.sides[self.ledger["stopped"][0]]
        return int(side["first"]), int(side["stop"])

    def expect_harm(self, from_step: int) -> None:
        """No alarm is open. What has been won on harm is kept, unless `from_step` is news."""
        if from_step > self.sides["from_step"][_MAIN]:
            self._clear(slice(None))
            self.sides["from_step"][_MAIN] = from_step
        self.sides["bar"][:_CLASSES], self.ledger["review_at"] = (self._budget, math.inf), 0

    def expect_either(self, from_step: int, of_class: int | None) -> None:
        """The outputs point to harm from this step on, perhaps to one class. Labels may confirm or overrule that."""
        self._clear(_AGAINST)
        self.sides["bar"], self.sides["from_step"][_AGAINST] = self._budget * _SECOND_OPINION, from_step
        self.ledger["accused"] = _MAIN if of_class is None else _CLASSES + of_class
        self.ledger["hurt_at"] = self.ledger["labels"]
        self.reviewed()

    def expect_recovery(self, from_step: int, of_class: int | None) -> None:
        """Labels have shown harm, up to this step."""
        self._clear(slice(None))
        self.expect_either(from_step, of_class)
        self.sides["bar"][_MAIN] = math.inf

    def reviewed(self) -> None:
        """Set the next review, for when the labels since the alarm have doubled."""
        ledger = self.ledger
        ledger["review_at"] = ledger["labels"] + np.clip(ledger["labels"] - ledger["hurt_at"], *_LABELS_BETWEEN_REVIEWS)
        ledger["reviewed"] = ledger["newest"]

    def dismiss(self) -> None:
        """Give up the evidence that last reached its bar."""
        self._clear(int(self.ledger["stopped"][0]))

    def rewind(self, step: int) -> None:
        """Give up all evidence, so that the labels from this step on can be bet on again."""
        self._clear(slice(None))
        self.ledger["staked"] = self.sides["staked"] = step
        self.ledger["lately"] = self.ledger["lean"] = 0

    def _clear(self, sides: int | slice) -> None:
        self.sides["wealth"][sides] = self.sides["run"][sides] = 0


@jit()
def _settle(
    rows: Records,
    steps: Ints,
    losses: Floats,
    seen: int,
    tables: tuple[Floats, Floats, Floats, Floats],
    terms: tuple[float, float, float, float],
    ledgers: Records,
    sides: Records,
) -> tuple[int, int]:
    (right, wrong, missed, floors), (most, redundancy, best, size), ledger = tables, terms, ledgers[0]
    main, against, per_step = sides[_MAIN], sides[_AGAINST], 1 / redundancy
    main_share, class_share = 1 - _CLASSES_STAKE * (len(floors) > 0), _CLASSES_STAKE / max(len(floors), 1)
    lap = steps[0] - steps[0] % len(rows)
    for i, step in enumerate(steps):
        row, gap = row_at(rows, step, lap), step - ledger.previous
        ledger.previous, ledger.unbroken = step, ledger.unbroken + 1 if gap == 1 else 0
        if seen >= 0:  # a label that was sure to come, such as a complaint, tells nothing unless all rows have one
            row.aside = row.chance >= 1 and ledger.unbroken < FEWEST_ROWS
        if row.closed:
            continue
        hit, label = row.label == row.key, row.label if 0 <= row.label < len(missed) else len(missed) - 1
        loss = losses[i] if len(losses) else right[row.cell] if hit else wrong[row.cell] + missed[label]
        loss += 0 if row.aside else row.adjustment
        if size:
            sign, ledger.lean = math.copysign(1, ledger.lean), ledger.lean * (1 - 1 / _SIGN_MEMORY) + loss
            loss = sign * loss - size
        weight = min(1.0, max(1, abs(gap)) * per_step)  # neighbours in a burst repeat each other
        if row.aside:
            _pass_over(sides[-1], step, best)
            if _bet(sides[-1], main, step, loss, 1.0, weight):
                ledger.stopped, ledger.newest = len(sides) - 1, max(ledger.newest, step + 1)
                return i + 1, HARM
            continue

        stake = max(1.0, min((max(seen, step + 1) - ledger.staked) * (1 / _SAVINGS_LAST), most))
        ledger.labels += seen >= 0
        ledger.staked += stake
        ledger.lately = ledger.lately * (1 - 1 / _MEMORY) + loss
        ledger.newest = max(ledger.newest, step + 1)

        stopped = _MAIN if _bet(main, main, step, loss, stake * main_share, weight) else -1
        if ledger.accused == _MAIN and _bet(against, against, step, -loss, stake, weight):
            stopped = _AGAINST
        if label < len(floors) and floors[label] > 0:
            own, loss = sides[_CLASSES + label], floors[label] - hit
            saved, own.staked = min(ledger.staked - own.staked, _SAVINGS_LAST * most), ledger.staked
            if _bet(own, main, step, loss, saved * class_share, weight) and stopped < 0:
                stopped = _CLASSES + label
            if ledger.accused == _CLASSES + label and _bet(against, against, step, -loss, saved, weight):
                stopped = _AGAINST
        if stopped >= 0:
            ledger.stopped = stopped
            return i + 1, NO_HARM if stopped == _AGAINST else HARM
        if seen >= 0 and 0 < ledger.review_at <= ledger.labels:
            return i + 1, REVIEW
    return len(steps), QUIET


@inner()
def _pass_over(side: Any, step: int, loss: float) -> None:
    """Settle a side's bets as if each row between its last label and this step had this loss."""
    rows, side.staked = max(abs(step - side.staked) - 1, 0), step
    side.run = max(0.0, side.run + rows * loss)
    for bet in range(len(_SIZES)):
        side.wealth[bet] *= max(1 + min(_SIZES[bet], _BOLDEST) * loss, 1 - _BOLDEST) ** rows


@inner()
def _bet(side: Any, terms: Any, step: int, gain: float, stake: float, weight: float) -> bool:
    """Settle one side's bets on one label. Returns whether their wealth has reached the bar that `terms` has."""
    if terms.bar == math.inf or step < terms.from_step:
        return False
    wealth, total = side.wealth, 0.0
    for bet in range(len(_SIZES)):
        payoff = max(1 + min(_SIZES[bet] * weight, _BOLDEST) * gain, 1 - _BOLDEST)
        wealth[bet] = (wealth[bet] + stake * (1 / len(_SIZES))) * payoff
        total += wealth[bet]
    side.first = step if side.run == 0 else min(side.first, step)
    side.stop = step + 1 if side.run == 0 else max(side.stop, step + 1)
    side.run = max(0.0, side.run + gain)
    return bool(total >= terms.bar)
