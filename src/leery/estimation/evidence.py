"""`Evidence`: what a target's cells show when they are laid over the reference's."""

from dataclasses import dataclass

import numpy as np

from leery.estimation.profile import BANDS, Profile
from leery.stats.arrays import Floats

_TOLERANCE = 1 / 5000  # as if no comparison had more rows than this, so that a trifle is never a departure
_FEWEST_WITNESSES = 50  # a mix that rests on fewer reference rows gets no more benefit of the doubt
_SMALLEST_REGION = 0.015
_SURE_BANDS = slice(BANDS - 5, None)  # the more confident half


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """Everything that the headline is computed from.

    Attributes:
        rows: in the target.
        reference_rows: those with labels.
        witnesses: how many reference rows the reweighted reference is worth.
        accuracy: the reference's.
        mixed_accuracy: the reference's, reweighted to the target's fitted class mix.
        mix_moved: the share of labels that the fitted mix moves.
        surprise: how far confidence within predicted classes is from the reweighted reference's,
            in standard errors. Under 3 by chance.
        rank: the mean rank of the target's confidence among the reference's; 0.5 if unchanged.
        sure: the share of rows more confident than the reference's errors, over the reference's.
        home: the largest share of the target that could be a sample of the reference.
        mixed_home: the same, of the reweighted reference.
        crowded: the share of rows that the predicted classes take beyond their usual shares.
        imbalance: the squared change in those shares, over the sum of the usual shares' squares.
        chance: the accuracy of these predictions if they had nothing to do with the labels.
        home_chance: the same, for the reference's predictions.
    """

    rows: int
    reference_rows: int
    witnesses: float
    accuracy: float
    mixed_accuracy: float
    mix_moved: float
    surprise: float
    rank: float
    sure: float
    home: float
    mixed_home: float
    crowded: float
    imbalance: float
    chance: float
    home_chance: float


def weigh(profile: Profile, observed: Floats, rows: int, mixed: Floats) -> Evidence:
    """Compare `observed` cells with the reference's, as it is and with its combinations weighing `mixed`."""
    expected, variance = profile.tabulate(mixed), profile.tabulate(mixed**2 / profile.count)
    witnesses = float(1 / variance.sum())
    variance *= min(1.0, witnesses / min(profile.rows, _FEWEST_WITNESSES))
    noise = 1 / rows + 1 / profile.rows

    labels, classes, usual = profile.mix(profile.mass), observed.sum(axis=1), profile.cells.sum(axis=1)
    bands, usual_bands = observed.sum(axis=0), profile.cells.sum(axis=0)
    by_chance = classes / rows + usual / profile.rows  # the variance of each class's change
    excess = np.sqrt(np.maximum(np.maximum(classes - usual, 0) ** 2 - 3 * by_chance, 0))
    return Evidence(
        rows=rows,
        reference_rows=profile.rows,
        witnesses=witnesses,
        accuracy=profile.accuracy,
        mixed_accuracy=min(1.0, float(mixed @ profile.correct)),
        mix_moved=float(np.abs(profile.mix(mixed) - labels).sum() / 2),
        surprise=max(
            _surprise_of_bands(bands, expected.sum(axis=0), rows, float(variance.sum())),
            _surprise_of_cells(profile.grouped(observed), profile.grouped(expected), rows, profile.grouped(variance)),
        ),
        rank=float(bands @ (usual_bands.cumsum() - usual_bands / 2)),
        sure=_share_above(bands, usual_bands, 1 - profile.accuracy),
        home=_largest_share(profile, observed, profile.cells, noise),
        mixed_home=_largest_share(profile, observed, expected, noise),
        crowded=float(excess.sum()),
        imbalance=max(0.0, float(((classes - usual) ** 2 - by_chance).sum() / (usual @ usual))),
        chance=float(classes @ labels),
        home_chance=float(usual @ labels),
    )


def _surprise_of_bands(observed: Floats, expected: Floats, rows: int, variance: float) -> float:
    """The widest gap between the two distributions of rank, in its own standard errors."""
    here, there = observed.cumsum()[:-1], expected.cumsum()[:-1]
    pooled = (here * rows + there / variance) / (rows + 1 / variance)
    noise = 1 / rows + variance + _TOLERANCE
    return float(np.max(np.abs(here - there) / np.sqrt(np.abs(pooled * (1 - pooled)) * noise + noise**2)))


def _surprise_of_cells(observed: Floats, expected: Floats, rows: int, variance: Floats) -> float:
    """Chi-squared over the cells, as a normal score. It sees one class gain confidence as another loses it."""
    by_chance = expected / rows + variance
    scale = by_chance + expected * _TOLERANCE + (1 / rows + variance.sum() + _TOLERANCE) ** 2
    excess = ((observed - expected) ** 2 - by_chance) / scale
    return float(excess.sum() / np.sqrt(2 * ((by_chance / scale) ** 2).sum() + 1))


def _share_above(bands: Floats, usual_bands: Floats, rank: float) -> float:
    rank = min(rank, 0.9)
    below = np.interp(rank, np.r_[0, usual_bands.cumsum()], np.r_[0, bands.cumsum()])
    return float((1 - below) / (1 - rank))


def _largest_share(profile: Profile, observed: Floats, expected: Floats, noise: float) -> float:
    """A target that is part home has at least that part of home's rows in every region of the cells.

    So the emptiest region bounds the part. Each is allowed one standard error, since the least of
    many noisy ratios is too low.
    """

    def regions(cells: Floats) -> Floats:
        groups, bands = profile.grouped(cells), cells.sum(axis=0)
        return np.concatenate(
            [bands.cumsum(), bands[::-1].cumsum(), groups.sum(axis=1), groups[:, _SURE_BANDS].sum(axis=1)]
        )

    here, there = regions(observed), regions(expected)
    large = there > _SMALLEST_REGION
    return min(1.0, float(np.min((here + np.sqrt(here * noise))[large] / there[large])))
