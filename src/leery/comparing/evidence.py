"""What some labels say about a contrast: a guess at the missing ones, corrected by how the known ones belie it.

This is the model-assisted estimator of survey sampling. A poor guess widens the range, but does not bias the value.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from leery.comparing.contrasts import Contrast, mean_under
from leery.comparing.pairs import Pair
from leery.comparing.weights import weigh
from leery.metrics import Basis, Figure
from leery.stats.arrays import Bools, Floats, Ints, effective
from leery.stats.softmax import softmax

_DOUBT = 0.02  # the probability, over all classes, that is added to each model's
_RIDGE = 4  # the guess's coefficients are expected within a half of the plain ones
_LEAST_WORTH = 0.3  # of the mean, so that no label stands for very many rows
_MOST_FITTED = 2000  # labels; more would hardly change the guess


@dataclass(frozen=True)
class Finding:
    """A value with its standard error, between the least and the most that any labels could make it.

    Attributes:
        below: how much lower the rows that no label speaks for could make it. `above` is how much higher.
    """

    value: float
    error: float
    below: float
    above: float
    least: float
    most: float
    basis: Basis

    def figure(self, errors: float) -> Figure:
        """With a range of so many standard errors."""
        if np.isnan(self.value):
            return Figure(None, None, None, self.basis)
        reach = errors * self.error
        ends = np.clip(self.value + np.array([0, -reach - self.below, reach + self.above]), self.least, self.most)
        value, low, high = (ends.round(12) + 0.0).tolist()
        return Figure(value, low, high, self.basis)


@dataclass(frozen=True, eq=False)
class Evidence:
    """By row: all that is known of the labels.

    Attributes:
        guess: rows × classes, how likely each label is, for the `labelled` rows too. `labels` has theirs in its place.
        worth: how much a row's label is expected to tell. `weights` and `unspoken` are as `weigh` gives them.
    """

    labelled: Bools
    labels: Floats
    guess: Floats
    worth: Floats
    weights: Floats
    unspoken: Bools

    @classmethod
    def of(cls, pair: Pair, samples: list[Floats], worth: Floats) -> Self:
        weights, unspoken = weigh(pair, samples, worth)
        guess = guessed(pair, weights * worth)
        labels = guess.copy()
        labels[pair.labelled] = np.eye(len(pair.classes))[pair.labels[pair.labelled]]
        return cls(pair.labelled, labels, guess, worth, weights, unspoken)

    def among(self, rows: Ints) -> "Evidence":
        return Evidence(**{name: column[rows] for name, column in vars(self).items()})

    def of_class(self, k: int) -> "Evidence":
        """With all the other classes as class 0, and this one as class 1."""
        labels, guess = (np.column_stack([1 - each[:, k], each[:, k]]) for each in (self.labels, self.guess))
        return replace(self, labels=labels, guess=guess)

    def labels_for(self, error: float, found: Finding) -> float:
        """How many more labels, drawn by worth, would bring the standard error down to this.

        Its square goes as 1 / labels − 1 / rows. Where some rows have no label to speak for them, all start afresh.
        """
        worth = self.worth[~self.labelled]
        have = 0 if self.unspoken.any() else self.speaking
        rows = have + effective(worth)
        of_one = found.error**2 / (1 / have - 1 / rows) if have else worth.sum() ** 2
        return max(1, 1 / (error**2 / of_one + 1 / rows) - have) if of_one else len(worth)

    @property
    def speaking(self) -> float:
        """The effective number of labels that speak for other rows."""
        return effective(self.weights * self.worth)

    def on(self, contrast: Contrast) -> Finding:
        value = contrast.value(self.labels)
        if self.labelled.all() or np.isnan(value):
            return Finding(value, 0, 0, 0, value, value, "labels")
        influence = contrast.influence(self.labels)

        def ends(free: Bools) -> list[float]:
            return [contrast.extreme(self.labels, influence, free, sign) if free.any() else value for sign in (-1, 1)]

        least, most = ends(~self.labelled)
        rest = ~self.labelled & ~self.unspoken & (self.worth > 0)
        if not (self.speaking and rest.any()):
            basis: Basis = "labels" if least == most and self.labelled.any() else "outputs"
            return Finding(value, 0, value - least, most - value, least, most, basis)
        lowest, highest = ends(self.unspoken)
        weights = self.weights * self.worth[rest].sum() / (self.weights @ self.worth)
        surprise = mean_under(self.labels - self.guess, influence)
        correction = weights @ surprise
        seen = (weights * (weights + 1)) @ (surprise - correction * self.worth / self.worth[rest].sum()) ** 2
        spread, worth = _variances(influence, self.guess)[rest], self.worth[rest]
        foreseen = spread @ (1 + worth.sum() / (worth * self.speaking))
        error = float(np.sqrt(max(seen, foreseen)))
        return Finding(value + correction, error, value - lowest, highest - value, least, most, "both")


def worth_of(pair: Pair, contrast: Contrast) -> Floats:
    """By row, from the outputs alone: how far its label could move the contrast."""
    guess = guessed(pair)
    influence = contrast.influence(guess)
    worth = np.sqrt(_variances(influence, guess))
    return np.where(worth > 0, worth + _LEAST_WORTH * worth.sum() / max(1, np.count_nonzero(worth)), 0)


def guessed(pair: Pair, weights: Floats | None = None) -> Floats:
    """The geometric mean of the two models' probabilities, recalibrated by a logistic fit to any weighted labels."""
    known, size = sum(name is not None for name in pair.classes), len(pair.classes)
    signs = [np.log(side.probs + np.float64(_DOUBT / known)) for side in pair.sides]
    plain = np.mean(signs, axis=0)
    if weights is None or not weights.any():
        return softmax(np.where(np.arange(size) < known, plain, -np.inf))
    signs += [side.predicted[:, None] == np.arange(size) for side in pair.sides]
    rows = np.flatnonzero(weights)
    rows = rows[:: 1 + len(rows) // _MOST_FITTED]
    features, truth = np.stack([sign[rows] for sign in signs], axis=2), np.eye(size)[pair.labels[rows]]
    counts = weights[rows, None] * effective(weights[rows]) / weights[rows].sum()

    def loss(fit: Floats) -> tuple[float, Floats]:
        logs = log_softmax(plain[rows] + fit[:size] + features @ fit[size:], axis=1)
        misses = counts * (np.exp(logs) - truth)
        slopes = np.append(misses.sum(axis=0), np.tensordot(misses, features))
        return _RIDGE * fit @ fit / 2 - (counts * truth * logs).sum(), _RIDGE * fit + slopes

    fit = minimize(loss, np.zeros(size + len(signs)), jac=True, method="L-BFGS-B").x
    return softmax(plain + fit[:size] + sum(map(np.multiply, fit[size:], signs)))


def _variances(influence: Floats, guess: Floats) -> Floats:
    return mean_under(guess, (influence - mean_under(guess, influence)[:, None]) ** 2)
