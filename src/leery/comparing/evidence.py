"""What some labels say about a contrast: a guess at the missing ones, corrected by how the known ones belie it.

This is the model-assisted estimator of survey sampling. A poor guess widens the range, but does not bias the value.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from leery.comparing.contrasts import Contrast
from leery.comparing.pairs import Pair
from leery.comparing.weights import weigh
from leery.metrics import Basis, Figure
from leery.stats.arrays import Bools, Floats, Ints, effective

_LEAST_WORTH = 0.3  # of the mean, so that no label stands for very many rows


@dataclass(frozen=True)
class Finding:
    """A value with its standard error, between the least and the most that any labels could make it.

    Attributes:
        below: how much lower the rows that no label speaks for could make it. `above` is how much higher.
        shown: the contrast's.
    """

    value: float
    error: float
    below: float
    above: float
    least: float
    most: float
    basis: Basis
    shown: Callable[[Floats], Floats]

    def figure(self, errors: float) -> Figure:
        """With a range of so many standard errors."""
        if np.isnan(self.value):
            return Figure(None, None, None, self.basis)
        reach = errors * self.error
        ends = np.clip(self.value + np.array([0, -reach - self.below, reach + self.above]), self.least, self.most)
        value, *both = self.shown(ends).tolist()
        return Figure(value, min(both), max(both), self.basis)


@dataclass(frozen=True, eq=False)
class Evidence:
    """By row: all that is known of the labels.

    Attributes:
        guess: what each label is likely to be, for the `labelled` rows too. `labels` has theirs in its place.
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
        guess = pair.guess(weights * worth)
        labels = guess.copy()
        labels[pair.labelled] = pair.known()
        return cls(pair.labelled, labels, guess, worth, weights, unspoken)

    def among(self, rows: Ints) -> "Evidence":
        return Evidence(**{name: column[rows] for name, column in vars(self).items()})

    def read_as(self, columns: Callable[[Floats], Floats]) -> "Evidence":
        """With other columns made of the labels', such as one tag's."""
        return replace(self, labels=columns(self.labels), guess=columns(self.guess))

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
            return Finding(value, 0, 0, 0, value, value, "labels", contrast.shown)
        influence = contrast.influence(self.labels)

        def ends(free: Bools) -> list[float]:
            return contrast.ends(self.labels, influence, free) if free.any() else [value, value]

        rest = ~self.labelled & ~self.unspoken & (self.worth > 0)
        if not (self.speaking and rest.any()):
            least, most = ends(~self.labelled)
            basis: Basis = "labels" if least == most and self.labelled.any() else "outputs"
            return Finding(value, 0, value - least, most - value, least, most, basis, contrast.shown)
        least, most = ends(~self.labelled) if contrast.bounded else (-np.inf, np.inf)
        lowest, highest = ends(self.unspoken)
        weights = self.weights * self.worth[rest].sum() / (self.weights @ self.worth)
        surprise, variances = contrast.surprises(influence, self.labels, self.guess)
        correction = weights @ surprise
        seen = (weights * (weights + 1)) @ (surprise - correction * self.worth / self.worth[rest].sum()) ** 2
        spread, worth = variances[rest], self.worth[rest]
        foreseen = spread @ (1 + worth.sum() / (worth * self.speaking))
        error = float(np.sqrt(max(seen, foreseen)))
        return Finding(value + correction, error, value - lowest, highest - value, least, most, "both", contrast.shown)


def worth_of(pair: Pair, contrast: Contrast) -> Floats:
    """By row, from the outputs alone: how far its label could move the contrast."""
    guess = pair.guess()
    worth = np.sqrt(contrast.surprises(contrast.influence(guess), guess, guess)[1])
    return np.where(worth > 0, worth + _LEAST_WORTH * worth.sum() / max(1, np.count_nonzero(worth)), 0)
