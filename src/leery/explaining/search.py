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
from scipy.special import rel_entr

from leery.estimation import MARGIN
from leery.explaining.conditions import Grid
from leery.stats.arrays import Bools, Floats, Ints

DEPTH = 3
_BEAM, _ROUNDS = 10, 3
_FEWEST_LABELS = 10  # below this, the likelihood ratio is no guide to chance
_MOST_SLICES = 5
_STRANGE = 10  # a slice is new if the reference has fewer rows of it than this, and its share grew this many times
NEEDED = 0.0
"""Evidence beyond a slice's cost. See benchmarks/quality/explain.py."""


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

    conditions: frozenset[int]
    rows: Ints
    evidence: float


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
        every, taken = np.arange(len(self.terms)), np.zeros(len(self.terms), dtype=bool)
        found: list[Found] = []
        while len(found) < _MOST_SLICES:
            evidence, conditions = self.best(np.flatnonzero(~taken))
            if evidence <= NEEDED:
                break
            found.append(Found(conditions, self.grid.passing(conditions, every), evidence))
            taken[found[-1].rows] = True
        return [found[at] for at in apart([each.rows for each in found])]

    def totals(self, rows: Ints | slice = slice(None)) -> Totals:
        return Totals(*self.terms[rows].sum(axis=0))

    def best(self, among: Ints) -> tuple[float, frozenset[int]]:
        whole, costs = self.totals(among), self._costs
        scores: dict[frozenset[int], float] = {frozenset(): -math.inf}
        parents, tried = set(scores), set(scores)
        for _ in range(1 + _ROUNDS):
            for parent in sorted(parents, key=sorted):
                sums = Totals(*self.grid.by_condition(self.terms, self.grid.passing(parent, among)).T)
                found = self._evidence(sums, whole) - costs
                found += math.lgamma(len(parent) + 2) - costs[list(parent)].sum()  # their order does not matter
                order = np.argsort(-found, kind="stable")
                for at in order[np.unique(self.grid.column[order], return_index=True)[1]].tolist():  # one a column
                    if at not in parent and found[at] > -math.inf:
                        scores[parent | {at}] = float(found[at])
            leading = sorted(scores, key=lambda each: -scores[each])
            fresh = [each for each in leading if len(each) < DEPTH and each not in tried][:_BEAM]
            parents = {*fresh, *(each - {at} for each in leading[:_BEAM] for at in each)} - tried
            tried |= parents
        return scores[leading[0]], leading[0]

    @cached_property
    def _costs(self) -> Floats:
        choices = np.bincount(self.grid.column)
        costs: Floats = np.log(len(choices) * choices)[self.grid.column]
        return costs

    def _evidence(self, inside: Totals, whole: Totals) -> Floats:
        rest = Totals(*(total - own for total, own in zip(whole, inside, strict=True)))
        new = inside.is_new(whole)
        then, then_labels = np.where(new, whole.then, inside.then), np.where(new, whole.then_labels, inside.then_labels)
        now, labels = inside.now, inside.labels
        if self.either_way:
            usual = (then + rest.now - rest.then).clip(0, 1)
            material = np.minimum(abs(now - usual), abs(now - then)) > MARGIN
        else:
            usual = then * np.minimum(_ratio(rest.now, rest.then), 1)
            material = usual - now > np.minimum(MARGIN, 1 - usual)
        others = 1 / sum(1 / np.maximum(each, 1e-12) for each in (then_labels, rest.labels, rest.then_labels))
        pooled = ((labels * now + others * usual) / (labels + others)).clip(1e-9, 1 - 1e-9)
        evidence = labels * _divergence(now, pooled) + others * _divergence(usual, pooled)
        evidence *= self.worth * material
        return np.where((labels >= _FEWEST_LABELS) & (rest.labels >= _FEWEST_LABELS), evidence, -np.inf)


def apart(slices: list[Ints]) -> Iterator[int]:
    """The positions of the slices that are findings of their own: they share at most half with any earlier one."""
    for at, rows in enumerate(slices):
        if all(np.isin(rows, other).sum() <= min(len(rows), len(other)) / 2 for other in slices[:at]):
            yield at


def _divergence(share: Floats, other: Floats) -> Floats:
    divergence: Floats = rel_entr(share, other) + rel_entr(1 - share, 1 - other)
    return divergence


def _ratio(above: Floats, below: Floats) -> Floats:
    """0 where there are no rows, or only what rounding leaves of a difference."""
    return np.where(below > 1e-6, above / np.maximum(below, 1e-6), 0)
