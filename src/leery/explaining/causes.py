"""Splits a fall into three parts that add up, by carrying the reference over to the rows in question in steps.

First its classes are given their new shares. A true change of the class mix moves the outputs, and also the labels that
go with each output. A change of inputs does only the first, and a change of the right answers only the second. So the
new shares count as far as both show them. Then the reference is given the new rows' inputs (Cai et al. 2023), which
takes in whatever was lost on inputs that it never had. What is left of the fall is on inputs that it did have.
"""

from collections.abc import Callable

import numpy as np

from leery.estimation import Counts, Estimator
from leery.estimation.profile import Profile
from leery.explaining.fall import Fall
from leery.explaining.records import Cause, CauseName
from leery.stats.arrays import Floats, Ints, sums

_BANDS, _BAND_ROWS = 40, 50  # cells are pooled in about so many bands, of at least so many rows of the reference


def causes_of(estimator: Estimator, counts: Counts) -> tuple[Cause, ...]:
    """The largest first; none unless labels speak for most rows. An input is known here by its outputs alone."""
    return split(Fall(estimator, counts))


def split(fall: Fall, by_features: Callable[[Floats], float] | None = None) -> tuple[Cause, ...]:
    """`by_features` gives what the new inputs cost beyond what their outputs show, given a weight for each class."""
    if not fall.measured:
        return ()
    profile, counts = fall.estimator.profile, fall.counts
    band_of = _bands(profile)
    band, right, size = band_of[profile.cell], profile.predicted == profile.label, int(band_of.max()) + 1
    then, now = profile.count / profile.rows, sums(band_of[counts.cells], counts.sizes / counts.rows, size)

    new_mix = fall.correction.confusion.actual * (profile.class_mix > 0)
    growth = new_mix / np.maximum(new_mix.sum() * profile.class_mix, 1e-12)
    growth = 1 + _credit(fall, band_of, then, then * growth[profile.label], now) * (growth - 1)
    mixed = then * growth[profile.label]
    class_mix = float((then - mixed) @ right) + _lost_to_unseen(fall)

    surplus = sums(band, mixed * (right - profile.calibrated[profile.cell]), size)
    surplus /= np.maximum(sums(band, mixed, size), 1e-12)
    expected = counts.sizes @ profile.calibrated[counts.cells] / counts.rows + now @ surplus
    input_mix = float(mixed @ right - expected) + (by_features(growth) if by_features else 0.0)
    parts: dict[CauseName, float] = {"class_mix": class_mix, "input_mix": input_mix}
    parts["same_inputs"] = fall.size - class_mix - input_mix
    ranked = sorted(parts.items(), key=lambda each: -each[1])
    return tuple(Cause(name=name, fall=size, part=fall.part(size)) for name, size in ranked)


def _lost_to_unseen(fall: Fall) -> float:
    """What the outputs expected to get right, of the rows whose classes the reference lacks."""
    profile, labelled = fall.estimator.profile, fall.counts.labelled
    lost = (profile.class_mix[labelled.labels] == 0) * profile.calibrated[labelled.cells]
    return float(fall.correction.weights @ lost) / fall.counts.rows


def _credit(fall: Fall, band_of: Ints, then: Floats, shifted: Floats, now: Floats) -> float:
    """How much of the way from the reference's class mix to the new one both the outputs and the labels have gone."""
    profile, labelled, weights = fall.estimator.profile, fall.counts.labelled, fall.correction.weights
    band, size, classes = band_of[profile.cell], len(now), profile.size
    before, after = sums(band, then, size), sums(band, shifted, size)
    by_outputs = _progress(now - before, after - before, (before + now) / 2, 1 / fall.counts.rows + 1 / profile.rows)

    def usual_mix(bands: Floats) -> Floats:
        """Of classes, if each band had the reference's labels."""
        return sums(profile.label, then * (bands / np.maximum(before, 1e-12))[band], classes)

    weights = weights * (profile.class_mix[labelled.labels] > 0)
    if not weights.any():
        return 0.0
    weights /= weights.sum()
    surprise = sums(labelled.labels, weights, classes) - usual_mix(sums(band_of[labelled.cells], weights, size))
    foreseen = sums(profile.label, shifted, classes) - usual_mix(after)
    noise = (weights @ weights + 1 / profile.rows) * (1 - profile.accuracy)
    return float(np.clip(min(by_outputs, _progress(surprise, foreseen, profile.class_mix, noise)), 0, 1))


def _progress(found: Floats, foreseen: Floats, shares: Floats, noise: float) -> float:
    """The multiple of a foreseen change in some shares that fits the one found. It is 1 where noise would hide it."""
    scaled = np.divide(foreseen, shares, out=np.zeros(len(shares)), where=shares > 0)
    return float((scaled @ found + noise) / (scaled @ foreseen + noise + 1e-12))


def _bands(profile: Profile) -> Ints:
    """Each cell's band: a range of confidence within one predicted class."""
    rows = max(profile.rows / _BANDS, _BAND_ROWS)
    total = profile.table.sum(axis=1, keepdims=True)
    bands = np.maximum(total // rows, 1)
    middle = (profile.table.cumsum(axis=1) - profile.table / 2) / np.maximum(total, 1e-12)
    within = np.minimum(middle * bands // 1, bands - 1)
    band: Ints = (bands.cumsum(axis=0) - bands + within).astype(np.int64).ravel()
    return band
