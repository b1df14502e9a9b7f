"""Splits a fall into three parts that add up, by carrying the reference over to the rows in question in steps.

First its classes are given their new shares. A true change of the class mix moves the outputs, and also the labels that
go with each input. A change of inputs does only the first, and a change of the right answers only the second. So the
new shares count as far as both show them. Then the reference is given the new rows' inputs (Cai et al. 2023), which
takes in whatever was lost on inputs that it never had. What is left of the fall is on inputs that it did have.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leery.estimation import Counts, Estimator
from leery.estimation.profile import Profile
from leery.explaining.comparison import Comparison
from leery.explaining.fall import Fall
from leery.explaining.records import Cause, CauseName
from leery.stats.arrays import Floats, Ints, sums

_BANDS, _BAND_ROWS = 20, 50  # cells are pooled in about so many bands, of at least so many rows of the reference


def causes_of(estimator: Estimator, counts: Counts) -> tuple[Cause, ...]:
    """The largest first; none unless labels speak for most rows. An input is known here by its outputs alone."""
    return Split(Fall(estimator, counts)).causes()


def completed(fall: Fall, parts: dict[CauseName, float]) -> tuple[Cause, ...]:
    """With the rest of the fall as that on the same inputs, and the largest first."""
    parts["same_inputs"] = fall.size - sum(parts.values())
    ranked = sorted(parts.items(), key=lambda each: -each[1])
    return tuple(Cause(name=name, metric=fall.metric.name, fall=size, part=fall.part(size)) for name, size in ranked)


@dataclass(frozen=True, eq=False)
class Split:
    """With a `comparison`, an input is known by its features too. A *growth* is a factor for each class's share."""

    fall: Fall
    comparison: Comparison | None = None

    def causes(self) -> tuple[Cause, ...]:
        if not self.fall.measured:
            return ()
        fall, profile, counts = self.fall, self._profile, self.fall.counts
        new_mix = fall.correction.confusion.actual * (profile.class_mix > 0)
        growth = new_mix / np.maximum(new_mix.sum() * profile.class_mix, 1e-12)
        growth = 1 + np.clip(min(self._by_outputs(growth), self._by_labels(growth)), 0, 1) * (growth - 1)
        mixed, right = profile.count / profile.rows * growth[profile.label], profile.predicted == profile.label
        unseen = (counts.labelled.labels >= profile.classes) * profile.calibrated[counts.labelled.cells]
        class_mix = float(profile.accuracy - mixed @ right + fall.correction.weights @ unseen / counts.rows)

        surplus = sums(self._band[profile.cell], mixed * (right - profile.calibrated[profile.cell]), len(self._now))
        expected = profile.calibrated + (surplus / np.maximum(self._bands_at(growth), 1e-12))[self._band]
        input_mix = float(mixed @ right - counts.sizes @ expected[counts.cells] / counts.rows)
        if self.comparison:
            input_mix += self.comparison.cost_of_inputs(growth, expected)
        return completed(fall, {"class_mix": class_mix, "input_mix": input_mix})

    def _by_outputs(self, growth: Floats) -> float:
        """How much of the way to a new class mix the outputs have gone."""
        profile, before = self._profile, self._before
        blur = (np.count_nonzero(before) - 1) * float(profile.class_mix @ (growth - 1) ** 2) / profile.rows
        noise = 1 / self.fall.counts.rows + 1 / profile.rows
        return _progress(self._now - before, self._bands_at(growth) - before, before, noise, blur)

    def _by_labels(self, growth: Floats) -> float:
        """The same for the labels, beyond what the reference would have at the new inputs."""
        profile, labelled = self._profile, self.fall.counts.labelled
        weights = self.fall.correction.weights * (profile.class_mix[labelled.labels] > 0)
        if not weights.any():
            return 0.0
        weights /= weights.sum()
        found = self._surprise(labelled.cells, labelled.labels, weights)
        foreseen = self._surprise(profile.cell, profile.label, profile.count / profile.rows * growth[profile.label])
        if self.comparison:
            then = self.comparison.then
            theirs = then.cells, np.maximum(then.rows.label_index, 0)
            found -= self._surprise(*theirs, self.comparison.reweighted(then.weights))
            foreseen -= self._surprise(*theirs, self.comparison.reweighted(then.weights, then.grown(growth)))
        noise = (float(weights @ weights) + 1 / profile.rows) * (1 - profile.accuracy)
        return _progress(found, foreseen, profile.class_mix, noise)

    def _surprise(self, cells: Ints, labels: Ints, weights: Floats) -> Floats:
        """The class mix of some rows, less the one that they would have if each band had the reference's labels."""
        profile = self._profile
        grown = sums(self._band[cells], weights, len(self._now)) / np.maximum(self._before, 1e-12)
        usual = sums(profile.label, profile.count / profile.rows * grown[self._band[profile.cell]], profile.size)
        return sums(labels, weights, profile.size) - usual

    def _bands_at(self, growth: Floats) -> Floats:
        """Each band's share of the reference."""
        profile = self._profile
        return sums(self._band[profile.cell], profile.count / profile.rows * growth[profile.label], len(self._now))

    @cached_property
    def _before(self) -> Floats:
        return self._bands_at(np.ones(self._profile.size))

    @cached_property
    def _now(self) -> Floats:
        counts = self.fall.counts
        return sums(self._band[counts.cells], counts.sizes / counts.rows, int(self._band.max()) + 1)

    @cached_property
    def _band(self) -> Ints:
        """Each cell's band: a range of confidence within one predicted class."""
        table = self._profile.table
        total = table.sum(axis=1, keepdims=True)
        bands = np.maximum(total // max(table.sum() / _BANDS, _BAND_ROWS), 1)
        within = np.minimum((table.cumsum(axis=1) - table / 2) / np.maximum(total, 1e-12) * bands // 1, bands - 1)
        band: Ints = (bands.cumsum(axis=0) - bands + within).astype(np.int64).ravel()
        return band

    @property
    def _profile(self) -> Profile:
        return self.fall.correction.profile


def _progress(found: Floats, foreseen: Floats, shares: Floats, noise: float, blur: float = 0.0) -> float:
    """The multiple of a foreseen change in some shares that fits the one found. It is 1 where `noise` would hide it.

    `blur` is the part of the foreseen change's square that is only the reference's sampling error.
    """
    scaled = np.divide(foreseen, shares, out=np.zeros(len(shares)), where=shares > 0)
    size = float(scaled @ foreseen)
    return float((scaled @ found + noise) / (max(size - blur, size / 2) + noise + 1e-12))
