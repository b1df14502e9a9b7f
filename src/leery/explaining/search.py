"""The search for slices whose rows fell further than the rest, each against its own rows in the reference.

A slice's evidence is the log-likelihood ratio of its fall, against one in the same proportion as the other rows'. Each
condition costs the logarithm of the number that it was chosen from, which allows for the search as Bonferroni's rule
does. The best slices so far are extended by one condition, or have one exchanged, for a few rounds.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from leery.estimation import MARGIN
from leery.estimation.harm import WORSE_BY
from leery.explaining.conditions import Grid
from leery.stats.arrays import Bools, Floats, Ints

Conditions = frozenset[int]

DEPTH = 3
_BEAM, _ROUNDS = 10, 3
_RIVALS, _HOPELESS = 200, 30  # slices that are weighed for a finding, unless they trail the best by so much evidence
_FEWEST_LABELS = 10  # below this, the likelihood ratio is no guide to chance
_MOST_SLICES = 5
_PLAIN = 4.5  # the evidence of three standard errors
_STRANGE = 10  # a slice is new if the reference has fewer rows of it than this, and its share grew this many times
_ALONE = 1.25
"""Added to the evidence if the other rows held: chance then has fewer errors to make a slice of. It was
chosen on the development streams, to name a slice about one time in fifteen where nothing changed."""


class Totals(NamedTuple):
    """Sums over the rows of some slices, or the terms of each row.

    The reference has a weight, a weighted outcome and a squared weight. The rows in question have the same for their
    labels, with the outcome less what the outputs expected; and over all of them, a weight and that expectation.
    """

    then_weight: Floats
    then_outcome: Floats
    then_squares: Floats
    weight: Floats
    surprise: Floats
    squares: Floats
    rows: Floats
    expected: Floats

    @property
    def then(self) -> Floats:
        return _ratio(self.then_outcome, self.then_weight).clip(0, 1)

    @property
    def now(self) -> Floats:
        return (_ratio(self.expected, self.rows) + _ratio(self.surprise, self.weight)).clip(0, 1)

    @property
    def then_labels(self) -> Floats:
        return _ratio(self.then_weight**2, self.then_squares)

    @property
    def labels(self) -> Floats:
        return _ratio(self.weight**2, self.squares)

    def is_new(self, whole: "Totals") -> Bools:
        grown = self.rows * whole.then_weight > _STRANGE * self.then_weight * whole.rows
        return grown & (self.then_labels < _STRANGE)


class Found(NamedTuple):
    """A slice's conditions, by position, and its rows."""

    conditions: Conditions
    rows: Ints
    evidence: float


class _Summed:
    """The terms of the slices so far, by bin. A slice that is most of an earlier one is summed by what it lacks."""

    def __init__(self, grid: Grid, terms: Floats) -> None:
        self._grid, self._terms = grid, terms
        self._known: dict[Conditions, tuple[int, Bools, Floats]] = {}

    def by_condition(self, conditions: Conditions, among: Bools) -> Floats:
        """Of a slice's rows `among` some, which from call to call may only become fewer."""
        rows = int(np.count_nonzero(inside := self._grid.passing(conditions) & among))
        wider = [each for each in (conditions, *(conditions - {at} for at in conditions)) if each in self._known]
        nearest = min(wider, key=lambda each: self._known[each][0], default=None)
        if nearest is None or self._known[nearest][0] >= 2 * rows:
            sums = self._grid.in_bins(self._terms, np.flatnonzero(inside))
        else:
            _, then, theirs = self._known[nearest]
            sums = theirs - self._grid.in_bins(
                self._terms, np.flatnonzero(self._grid.passing(nearest) & then & ~inside)
            )
            sums[abs(sums) <= 1e-10 * abs(theirs)] = 0  # so that conditions with the same rows still tie
        self._known[conditions] = rows, among, sums
        return self._grid.by_bins(sums)


@dataclass(frozen=True, eq=False)
class Search:
    """`terms` has the `Totals` of each row of the grid. An outcome is `worth` so many that are 0 or 1.

    With `either_way`, a rise counts as a fall does, and each is set against the same move as the other rows'.
    """

    grid: Grid
    terms: Floats
    worth: float = 1.0
    either_way: bool = False

    def slices(self) -> list[Found]:
        """The best, then the best among the rows that it leaves, and so on."""
        left, found, summed = np.ones(len(self.terms), dtype=bool), list[Found](), _Summed(self.grid, self.terms)
        while len(found) < _MOST_SLICES and (tried := self._tried(left, summed)):
            if (evidence := max(self._net(*each) for each in tried.items())) <= 0:
                break
            conditions = self._central(tried, left)
            found.append(Found(conditions, np.flatnonzero(inside := self.grid.passing(conditions)), evidence))
            left = left & ~inside
        return [found[at] for at in apart([each.rows for each in found])]

    def totals(self, rows: Ints | slice = slice(None)) -> Totals:
        return Totals(*self.terms[rows].sum(axis=0))

    def bears_out(self, rows: Ints) -> bool:
        """Whether a slice that was found otherwise is plainly, and more than slightly, worse by these outcomes too."""
        evidence, material = self._evidence(Totals(*self.terms[rows].sum(axis=0)[:, None]), self.totals())
        return bool(material[0] and evidence[0] > _PLAIN)

    def _tried(self, among: Bools, summed: _Summed) -> dict[Conditions, float]:
        """The leading slices with their evidence, the best first. The search goes by half of their costs."""
        whole, tried, scores = Totals(*(among @ self.terms)), dict[Conditions, float](), dict[Conditions, float]()
        parents, extended = {Conditions()}, {Conditions()}
        for _ in range(1 + _ROUNDS):
            in_turn = sorted(parents, key=sorted)
            sums = np.array([summed.by_condition(parent, among) for parent in in_turn])
            found = self._evidence(Totals(*sums.reshape(-1, len(whole)).T.copy()), whole)
            for parent, evidence, material in zip(in_turn, *np.reshape(found, (2, -1, len(self._costs))), strict=True):
                order = np.argsort(self._costs / 2 - evidence, kind="stable")
                order = order[evidence[order] > 0]
                each_column = order[np.unique(self.grid.column[order], return_index=True)[1]]
                for at in {*order[:_BEAM].tolist(), *each_column.tolist()} - parent:
                    if material[at]:
                        tried[parent | {at}] = float(evidence[at])
                    scores[parent | {at}] = self._net(parent | {at}, float(evidence[at]), 0.5)
            leading = sorted(scores, key=lambda each: -scores[each])
            fresh = [each for each in leading if len(each) < DEPTH and each not in extended][:_BEAM]
            parents = {*fresh, *(each - {at} for each in leading[:_BEAM] for at in each)} - extended
            extended |= parents
        rivals = [each for each in leading if each in tried][:_RIVALS]
        return {each: tried[each] for each in rivals if scores[each] > scores[rivals[0]] - _HOPELESS}

    def _central(self, tried: dict[Conditions, float], among: Bools) -> Conditions:
        """Of rivals for one finding, the slice that overlaps the others most, when each is weighted by how it fits.

        The evidence favours a slice's more accurate rows, where a fall shows best. So the fit is its mean with a second
        likelihood ratio, of each labelled row against its own confidence.
        """
        among = among & (self.terms[:, Totals._fields.index("rows")] > 0)
        rows, inside = np.flatnonzero(among), np.array([self.grid.passing(each) & among for each in tried])
        by_row = np.zeros(len(among))
        by_row[rows] = self._by_row(rows, inside[0, rows])
        some = np.flatnonzero(inside.any(axis=0))
        inside, by_row = inside.take(some, axis=1), by_row[some]
        fits = (np.array(list(tried.values())) + np.einsum("ij,j->i", inside, by_row)) / 2
        scores = np.array([self._net(*each, 0.7) for each in zip(tried, fits, strict=True)])
        members = inside[:, :: 1 + len(some) // 10_000].astype(np.float32)
        shared = members @ members.T
        overlap = shared / np.maximum(shared.diagonal()[:, None] + shared.diagonal() - shared, 1)
        return list(tried)[int(np.argmax(overlap @ np.exp(scores - scores.max())))]

    def _by_row(self, rows: Ints, inside: Bools) -> Floats:
        """Each label's evidence that it fell short of its confidence as those `inside` do, and not as the rest."""
        each = Totals(*self.terms[rows].T)
        if self.either_way:
            return np.zeros(len(rows))
        expected, right = (each.expected / each.rows).clip(0.02, 0.97), each.now
        low, high = (
            np.clip(_ratio(each.weight @ (right * some), each.weight @ (expected * some)), 0.05, 1) * expected
            for some in (inside, ~inside)
        )
        evidence: Floats = (_divergence(right, high) - _divergence(right, low)) * each.weight
        return evidence * float(each.weight.sum() / each.squares.sum())

    def _net(self, conditions: Conditions, evidence: float, price: float = 1.0) -> float:
        """Less the cost of the conditions, whose order does not matter."""
        return evidence - price * sum(self._costs[at] for at in conditions) + math.lgamma(len(conditions) + 1)

    @cached_property
    def _costs(self) -> Floats:
        choices = np.bincount(self.grid.column)
        costs: Floats = np.log(len(choices) * choices)[self.grid.column]
        return costs

    def _evidence(self, inside: Totals, whole: Totals) -> tuple[Floats, Bools]:
        """With whether the fall is more than slight. One that is not may still hold a slice that is."""
        rest = Totals(*(total - own for total, own in zip(whole, inside, strict=True)))
        new = inside.is_new(whole)
        then, then_labels = np.where(new, whole.then, inside.then), np.where(new, whole.then_labels, inside.then_labels)
        now, labels, theirs = inside.now, inside.labels, [rest.labels, rest.then_labels]
        if self.either_way:
            usual, held = (then + rest.now - rest.then).clip(0, 1), np.zeros(len(now), dtype=bool)
            material = np.minimum(abs(now - usual), abs(now - then)) > MARGIN
        else:
            usual, held = then * np.minimum(_ratio(rest.now, rest.then), 1), rest.then - rest.now < MARGIN / 2
            material = usual - now > np.minimum(MARGIN, 1 - usual)
            # A proportion is less sure where the other rows are seldom right, so their labels count for less.
            scale = _ratio((usual + now) / 2 * (1 - (usual + now) / 2), usual**2)
            odds = (share / np.maximum(1 - share, 1e-9) for share in (rest.now, rest.then))
            theirs = [count * np.minimum(scale * each, 1) for count, each in zip(theirs, odds, strict=True)]
        others = 1 / sum(1 / np.maximum(each, 1e-12) for each in (then_labels, *theirs))
        pooled = ((labels * now + others * usual) / (labels + others)).clip(1e-9, 1 - 1e-9)
        evidence = labels * _divergence(now, pooled) + others * _divergence(usual, pooled)
        evidence = (evidence * self.worth + _ALONE * held) * (self.either_way | (now < usual))
        return np.where((labels >= _FEWEST_LABELS) & (rest.labels >= _FEWEST_LABELS), evidence, 0), material


@dataclass(frozen=True, eq=False)
class LossSearch(Search):
    """For outcomes that are losses, from 0 to 1. A slice must rise further than the other rows did, both as a factor
    and as a step.

    Their variance goes with this `power` of their mean: 1 for counts, and 2 for errors of any size.
    """

    power: int = 1

    def _by_row(self, rows: Ints, inside: Bools) -> Floats:
        return np.zeros(len(rows))

    def _evidence(self, inside: Totals, whole: Totals) -> tuple[Floats, Bools]:
        rest = Totals(*(total - own for total, own in zip(whole, inside, strict=True)))
        new = inside.is_new(whole)
        then, then_labels = np.where(new, whole.then, inside.then), np.where(new, whole.then_labels, inside.then_labels)
        # One more row of the usual loss keeps a slice that had none from seeming infinitely worse.
        then = (then * then_labels + whole.then + 1e-9) / (then_labels + 1)
        usual = np.maximum(then * np.maximum(_ratio(rest.now, rest.then), 1), then + rest.now - rest.then)
        now, labels = inside.now + 1e-9, inside.labels
        # Fewer counts lie behind a smaller mean, so the other rows' factor is then less sure.
        sure = [(each / usual) ** (2 - self.power) for each in (rest.now, rest.then)]
        theirs = then_labels * (then / usual) ** (2 - self.power), rest.labels * sure[0], rest.then_labels * sure[1]
        others = 1 / sum(1 / np.maximum(each, 1e-12) for each in theirs)
        pooled = (labels * now + others * usual) / (labels + others)
        evidence = (labels * self._deviance(now, pooled) + others * self._deviance(usual, pooled)) * self.worth
        enough = (labels >= _FEWEST_LABELS) & (rest.labels >= _FEWEST_LABELS) & (now > usual)
        return np.where(enough, evidence, 0), now > usual * (1 + WORSE_BY)

    def _deviance(self, mean: Floats, other: Floats) -> Floats:
        """Half of Poisson's or of the gamma's."""
        ratio = mean / other
        deviance: Floats = ratio - 1 - np.log(ratio) if self.power == 2 else mean * np.log(ratio) - mean + other
        return deviance


def apart(slices: list[Ints]) -> Iterator[int]:
    """The positions of the slices that are findings of their own: they share at most half with any earlier one."""
    for at, rows in enumerate(slices):
        if all(np.isin(rows, other).sum() <= min(len(rows), len(other)) / 2 for other in slices[:at]):
            yield at


def _divergence(share: Floats, other: Floats) -> Floats:
    divergence: Floats = scipy.special.rel_entr(share, other) + scipy.special.rel_entr(1 - share, 1 - other)
    return divergence


def _ratio(above: Floats, below: Floats) -> Floats:
    """0 where there are no rows, or only what rounding leaves of a difference."""
    return np.where(below > 1e-6, above / np.maximum(below, 1e-6), 0)
