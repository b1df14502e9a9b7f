"""From a set's state to its verdict: where there is harm, how much of it shows in confidence?"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from leery.auditing.tally import Tally, ends, open_ended
from leery.estimation import FEWEST_ROWS, HarmRule, Judgement, Limit, Performance, State, judge
from leery.estimation.judging import fell_by_chance
from leery.estimation.states import MARGIN
from leery.metrics import METRICS, Span
from leery.stats.arrays import Bools, Range
from leery.stats.intervals import Z90

Verdict: TypeAlias = Literal["harmless", "tracks", "understates", "blind", "unknown"]
BEST_FIRST: tuple[Verdict, ...] = ("harmless", "tracks", "understates", "blind")
HIDING: tuple[Verdict, ...] = ("understates", "blind")
Unjudged: TypeAlias = Literal["few_in_reference", "few_labels", "unspoken", "state"]

ENOUGH_PER_CLASS = 10
ROUNDING = 1e-9  # 0.95 − 0.90 must count as 0.05
_WORST_OF_MANY = 2.0  # standard errors, by which luck may make the worst of a few dozen levels look worse
_NOTABLE_RECALL_LOSS = 2 * MARGIN  # in one of two classes, this much costs balanced accuracy the margin


@dataclass(frozen=True)
class RecallLoss:
    """A class whose recall fell by 10 points or more, and by more than noise."""

    name: str
    before: float
    after: float

    @property
    def size(self) -> float:
        return self.before - self.after


@dataclass(frozen=True, kw_only=True)
class Damage:
    """What a set lost against its baseline, and how much of that its confidence showed.

    Attributes:
        state: by the rule for harm, as from `estimate` and `trend`. `judgement` is what it rests on.
        could_be: the other verdicts that the ends of the ranges give.
        rows_needed: set when the harm may be noise: the labelled rows in each set that would tell.
        unjudged: why the verdict is `unknown`: either side has too few labels, the labels speak for too few of the
            rows, or the state is unknown.
        lost: the fall in the metric `lost_in`. `shown` is the fall in mean confidence.
        accuracy_change: with `confidence_change`, the baseline's figure and then the set's.
        scarce: the classes that occur in the set, but too seldom for their recall to count in `lost`.
    """

    verdict: Verdict
    state: State = "unknown"
    judgement: Judgement | None = None
    could_be: tuple[Verdict, ...] = ()
    rows_needed: int | None = None
    unjudged: Unjudged | None = None
    lost_in: str = "accuracy"
    lost: float | None = None
    lost_range: Range | None = None
    shown: float
    shown_range: Range
    accuracy_change: Range = (0.0, 0.0)
    confidence_change: Range = (0.0, 0.0)
    recall_losses: tuple[RecallLoss, ...] = ()
    scarce: int = 0

    @property
    def surely_loses(self) -> bool:
        return severity(self.verdict) > 0 and self.rows_needed is None

    @property
    def rank(self) -> tuple[bool, int, float]:
        """The worst is greatest: a sure loss goes first, then the worse verdict, then the one that hides more."""
        return self.surely_loses, severity(self.verdict), (self.lost or 0) - self.shown


def damage(
    baseline: Tally, tally: Tally, rule: HarmRule, limits: Sequence[Limit], classes: Sequence[str], *, looks: int = 1
) -> Damage:
    """`looks` is the number of sets of which the worst will be picked. Each then gets the benefit of the doubt."""
    found = tally.performance
    judgement = judge([found], limits)[0] if found else None
    shown = _fall(baseline.confidence, tally.confidence)
    unknown = Damage(
        verdict="unknown",
        state=judgement.state if judgement else "unknown",
        judgement=judgement,
        unjudged=_unjudged(baseline, tally, rule, judgement),
        shown=shown.value,
        shown_range=ends(shown),
        confidence_change=(baseline.confidence.value, tally.confidence.value),
    )
    if unknown.unjudged or found is None:
        return unknown

    losses = _recall_losses(baseline, tally, classes)
    compared = np.minimum(baseline.recall_rows, tally.recall_rows) >= ENOUGH_PER_CLASS
    compared[list(losses)] = True  # few rows are enough to show a collapse
    falls = _falls(baseline, tally, rule, compared)
    lost_in, lost = max(falls.items(), key=lambda each: round(each[1].value, 9))
    # Where no label speaks, the state goes by the outputs. An audit cannot, so the loss must stand without those rows.
    stands = unknown.state == "hurt" and any(fall.low > 0 for fall in falls.values())
    if found.unspoken_share > MARGIN and not stands:
        return replace(unknown, unjudged="unspoken")
    measured = replace(
        unknown,
        verdict="harmless",
        lost_in=lost_in,
        lost=lost.value,
        lost_range=ends(lost),
        accuracy_change=(baseline.spans["accuracy"].value, tally.spans["accuracy"].value),
        recall_losses=tuple(sorted(losses.values(), key=lambda loss: -loss.size)),
        scarce=int(np.count_nonzero(tally.recall_rows[~compared])),
    )
    if measured.state in ("steady", "changed"):
        return measured

    sure = measured.state == "hurt" and (looks == 1 or _still_hurt(found, limits, looks))
    verdict = _showing(falls, shown, allowing=_WORST_OF_MANY if sure and looks > 1 else 0)
    mildest = _showing(falls, shown, allowing=Z90) if sure else "harmless"
    others = dict.fromkeys([mildest, _showing(falls, shown, allowing=-Z90)])
    return replace(
        measured,
        verdict=verdict,
        could_be=tuple(other for other in others if other != verdict),
        rows_needed=None if sure else _rows_needed(lost, baseline.labelled, tally.labelled),
    )


def severity(verdict: Verdict) -> int:
    """Higher is worse. `unknown` is lowest, so that it never hides a known verdict."""
    return BEST_FIRST.index(verdict) if verdict in BEST_FIRST else -1


def _unjudged(baseline: Tally, tally: Tally, rule: HarmRule, judgement: Judgement | None) -> Unjudged | None:
    if baseline.labelled < FEWEST_ROWS:
        return "few_in_reference"
    if tally.labelled < FEWEST_ROWS or judgement is None:
        return "few_labels"
    if judgement.doubt in ("few_rows", "undefined") or _lost_in(rule) not in baseline.spans.keys() & tally.spans.keys():
        return "state"
    return None


def _still_hurt(found: Performance, limits: Sequence[Limit], looks: int) -> bool:
    """The main limit, which has half of the allowance for chance, mostly settles it at far less cost than all do."""
    tries = (limits[:1], 2 * looks), (limits, looks)
    return any(judge([found], some, beside=beside)[0].state == "hurt" for some, beside in tries)


def _showing(falls: dict[str, Span], shown: Span, *, allowing: float) -> Verdict:
    """The verdict on harm, with every figure moved this many standard errors in the model's favour."""
    least = 100 * ROUNDING  # harm to one class may cost nothing on the whole
    lost, seen = max(least, *(_moved(fall, -allowing) for fall in falls.values())), _moved(shown, allowing) + ROUNDING
    return "tracks" if seen >= lost / 2 else "understates" if seen >= lost / 20 else "blind"


def _moved(span: Span, errors: float) -> float:
    return span.value + abs(errors) / Z90 * ((span.high if errors > 0 else span.low) - span.value)


def _lost_in(rule: HarmRule) -> str:
    """A loss, such as cost, says whether there is harm. Only a share can be set beside the fall in confidence."""
    metric = rule.metric_for("binary")
    return "accuracy" if metric.relative else metric.name


def _falls(baseline: Tally, tally: Tally, rule: HarmRule, compared: Bools) -> dict[str, Span]:
    """In the rule's metric and, unless the user chose that, in balanced accuracy over the `compared` classes."""
    name = _lost_in(rule)
    before, after = baseline.spans[name], tally.spans[name]
    falls = {name: _fall(before, after) if METRICS[name].higher_is_better else _fall(after, before)}
    # With many classes and few rows, the few that are compared by luck say nothing of the rest.
    if rule.metric != name and 2 * tally.recall_rows[compared].sum() >= tally.recall_rows.sum() > 0:
        falls["balanced_accuracy"] = _fall(_mean_recall(baseline, compared), _mean_recall(tally, compared))
    return falls


def _fall(before: Span, after: Span) -> Span:
    """The two ranges add in quadrature."""
    size = before.value - after.value
    down = math.hypot(before.value - before.low, after.high - after.value)
    up = math.hypot(before.high - before.value, after.value - after.low)
    return Span(size - down, size, size + up)


def _mean_recall(tally: Tally, classes: Bools) -> Span:
    mean = float(tally.recall[classes].mean())
    reach = Z90 * math.sqrt(tally.recall_variance[classes].sum()) / int(classes.sum())
    return open_ended(Span(mean - reach, mean, mean + reach), tally.performance)


def _recall_losses(baseline: Tally, tally: Tally, classes: Sequence[str]) -> dict[int, RecallLoss]:
    """By position. The allowance for noise grows with the classes, so that it names one in 1% of unchanged sets."""
    return {
        at: RecallLoss(classes[at], float(baseline.recall[at]), float(tally.recall[at]))
        for at in np.flatnonzero(baseline.recall - tally.recall >= _NOTABLE_RECALL_LOSS).tolist()
        if fell_by_chance(tally.recall[at], tally.recall_rows[at], baseline.recall[at], baseline.recall_rows[at])
        <= 0.01 / len(classes)
    }


def _rows_needed(lost: Span, before: int, after: int) -> int:
    """That many halve the range of the loss, and narrow it to the margin on each side if it is still wider."""
    reach = (lost.high - lost.low) / 2
    rows = 2 / (1 / before + 1 / after) * max(2, reach / MARGIN) ** 2
    step = 10 ** max(0, int(math.log10(rows)) - 1)
    return int(math.ceil(rows / step) * step)
