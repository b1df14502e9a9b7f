"""Each class or tag against itself in the reference: its share, recall and precision, and its part of the fall."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from statistics import NormalDist
from typing import Self

import numpy as np

from leery.estimation import MARGIN, Counts, Estimator
from leery.estimation.cells import BINS
from leery.explaining.comparison import Comparison, Side
from leery.explaining.fall import Fall
from leery.explaining.records import Change, ClassChange, Mistake
from leery.metrics import Confusion, Figure, Span
from leery.stats.arrays import Floats, Ints, effective, sums

_NAMED = 3  # confusions of a class, and labels that are new
_UNKNOWN = Figure.of(None, "outputs")


@dataclass(frozen=True, eq=False)
class _Side:
    """The classes of the reference, or of the rows in question.

    Attributes:
        worth: how many random labels each count of the `confusion` rests on.
        rows: that the `confusion` is of, which rest on so many random `labels`.
        wrong: each class's part of what the main metric lacks of 1.
        errors: for each class, its rows by the other class that they were predicted as.
        rest: the share of the rows that lack labels. The `unspoken` share may be of any class.
    """

    confusion: Confusion
    worth: Confusion
    rows: float
    labels: float
    wrong: Floats
    errors: defaultdict[int, Counter[int]]
    rest: float = 1.0
    unspoken: float = 0.0

    @classmethod
    def of(cls, predicted: Ints, labels: Ints, rows: Floats, squares: Floats, whole: Confusion, *doubts: float) -> Self:
        size = len(whole.right)
        plain, squared = (np.array(Confusion.of(predicted, labels, size, each)) for each in (rows, squares))
        wrong, errors = predicted != labels, defaultdict[int, Counter[int]](Counter)
        pairs, place = np.unique(labels[wrong].astype(np.int64) * size + predicted[wrong], return_inverse=True)
        for pair, weight in zip(pairs.tolist(), sums(place, rows[wrong], 0).tolist(), strict=True):
            errors[pair // size][pair % size] = weight
        worth, total = Confusion(*plain**2 / np.maximum(squared, 1e-12)), float(whole.actual.sum())
        return cls(
            whole, worth, total, float(worth.actual.sum()), (whole.actual - whole.right) / total, errors, *doubts
        )

    @classmethod
    def of_tags(cls, side: Side, *doubts: float) -> Self:
        given, truth, weights = side.rows.predicted_values, side.rows.label_values, side.weights
        plain, squared = (np.array([w @ each for each in (given, given & truth, truth)]) for w in (weights, weights**2))
        whole, worth = Confusion(*plain), Confusion(*plain**2 / np.maximum(squared, 1e-12))
        both = whole.predicted + whole.actual
        wrong = (both - 2 * whole.right) / max(both.sum(), 1e-12)
        return cls(whole, worth, float(weights.sum()), effective(weights), wrong, defaultdict(Counter), *doubts)

    @cached_property
    def shares(self) -> Confusion:
        return Confusion(*(each / self.rows for each in self.confusion))

    def share(self, at: int) -> Figure:
        return self._figure(self.shares.actual[at], 1, self.labels)

    def recall(self, at: int) -> Figure:
        return self._figure(self.shares.right[at], self.shares.actual[at], self.worth.actual[at])

    def precision(self, at: int) -> Figure:
        return self._figure(self.shares.right[at], self.shares.predicted[at], self.worth.predicted[at])

    def mistaken(self, at: int, other: int) -> float | None:
        return self.errors[at][other] / float(self.confusion.actual[at]) if self.worth.actual[at] else None

    def _figure(self, some: float, among: float, labels: float) -> Figure:
        if not labels:
            return _UNKNOWN
        value = float(some / among)
        span = Span(value * (1 - self.unspoken), value, value + (1 - value) * self.unspoken)
        return Figure.of(span.with_sampling(labels / self.rest) if self.rest else span, "labels")


def classes_of(estimator: Estimator, counts: Counts, new_labels: Iterable[str] = ()) -> tuple[ClassChange, ...]:
    """Those that lost most first, or without labels those whose predictions grew most.

    `new_labels` names the labels that are no class of the model's, the commonest first.
    """
    return changes(Fall(estimator, counts), new_labels)


def changes(fall: Fall, new_labels: Iterable[str]) -> tuple[ClassChange, ...]:
    profile, counts, new = fall.correction.profile, fall.counts, fall.correction.profile.classes
    names = *fall.estimator.task.classes, ", ".join(islice(new_labels, _NAMED)) or "unknown"
    then = _Side.of(profile.predicted, profile.label, profile.count, profile.count, profile.confusion)
    now = _measured(fall) if fall.measured else None
    predicted = sums(counts.cells // BINS, counts.sizes / counts.rows, profile.size)
    labelled = np.bincount(np.minimum(counts.labelled.labels, new), minlength=profile.size)
    return _changes(fall, names, then, now, predicted, labelled)


def tag_changes(both: Comparison) -> tuple[ClassChange, ...]:
    """The same of each tag."""
    fall, rows = both.fall, both.now.rows
    now = _Side.of_tags(both.now, *_doubts(fall)) if fall.measured and both.now.weights.any() else None
    predicted = both.now.stands @ rows.predicted_values / max(both.now.stands.sum(), 1)
    return _changes(fall, rows.classes, _Side.of_tags(both.then), now, predicted, rows.label_values.sum(axis=0))


def _changes(
    fall: Fall, names: tuple[str, ...], then: _Side, now: _Side | None, predicted: Floats, labelled: Ints
) -> tuple[ClassChange, ...]:
    """Any name beyond the task's own is that of the new labels."""
    lost = _lost(then, now, fall.size) if now else predicted - then.shares.predicted
    chance = -NormalDist().inv_cdf(0.025 / len(names))  # in standard errors, for two figures of each class

    def change(at: int) -> ClassChange:
        confusions = now.errors[at].most_common(_NAMED) if now else []
        return ClassChange(
            name=names[at],
            new=at == len(fall.estimator.task.classes),
            labelled_rows=int(labelled[at]),
            share=Change(then.share(at), now.share(at) if now else _UNKNOWN),
            predicted=Change(
                *(Figure.of(Span(*[each[at]] * 3), "outputs") for each in (then.shares.predicted, predicted))
            ),
            recall=Change(then.recall(at), now.recall(at) if now else _UNKNOWN),
            precision=Change(then.precision(at), now.precision(at) if now else _UNKNOWN),
            fall=float(lost[at]) if now else None,
            part=fall.part(float(lost[at])),
            share_moved=now is not None and _share_moved(then, now, at, chance),
            recall_fell=now is not None and _recall_fell(then, now, at, chance),
            confusions=tuple(
                Mistake(names[other], then.mistaken(at, other), rows / float(now.confusion.actual[at]))
                for other, rows in confusions
                if now
            ),
        )

    present = (then.shares.actual + then.shares.predicted + predicted + labelled)[: len(names)] > 0
    return tuple(change(at) for at in np.argsort(-lost[: len(names)], kind="stable").tolist() if present[at])


def _measured(fall: Fall) -> _Side:
    """With all the labels that are no class of the reference's as one."""
    counts, weights, new = fall.counts, fall.correction.weights, fall.correction.profile.classes
    whole = Confusion(*(np.r_[each[:new], each[new:].sum(), 0] for each in fall.correction.confusion))
    labels = np.minimum(counts.labelled.labels, new)
    return _Side.of(counts.labelled.cells // BINS, labels, weights, weights**2, whole, *_doubts(fall))


def _doubts(fall: Fall) -> tuple[float, float]:
    return 1 - fall.counts.labelled_rows / fall.counts.rows, fall.performance.unspoken_share


def _lost(then: _Side, now: _Side, fall: float) -> Floats:
    """Each class's errors now, less those then. The former are scaled so that these add up to the estimate's fall."""
    before, after = then.wrong, now.wrong
    shape = after if after.any() else before
    lost: Floats = shape * (before.sum() + fall) / max(shape.sum(), 1e-12) - before
    return lost


def _share_moved(then: _Side, now: _Side, at: int, chance: float) -> bool:
    """By the margin, or else by half of the larger share."""
    one, other = then.shares.actual[at], now.shares.actual[at]
    rise = _rise(one, then.labels, other, now.labels)
    return bool(abs(rise) > chance and abs(other - one) > min(MARGIN, max(one, other) / 2))


def _recall_fell(then: _Side, now: _Side, at: int, chance: float) -> bool:
    """By the margin, or else by so much that it halved or that its errors doubled."""
    one, other = then.recall(at).value, now.recall(at).value
    if one is None or other is None or one - other <= min(MARGIN, one / 2, 1 - one):
        return False
    return _rise(one, then.worth.actual[at], other, now.worth.actual[at]) < -chance


def _rise(one: float, rows: float, other: float, other_rows: float) -> float:
    """From one share to the other, in standard errors, after the arcsine transform that evens out their variance."""
    ends = np.arcsin(np.sqrt([(share * n + 3 / 8) / (n + 3 / 4) for share, n in ((one, rows), (other, other_rows))]))
    return float(2 * (ends[1] - ends[0]) / np.sqrt(1 / rows + 1 / other_rows))
