"""Labels from several rounds of `sample`. Each round's chances stand for all the rows that it was drawn from.

So where rounds overlap they must share those rows, and they do so by how densely each has labelled them. Labels do not
say which draw they are from, but their chances do: within a draw they are one multiple of `worth_of`, but for
doublings. A draw is taken to be from the stretch of time that its labels span.
"""

from dataclasses import replace

import numpy as np

from leery.estimation.counts import Counts
from leery.estimation.profile import Profile
from leery.stats.arrays import Floats, Ints, sums

_SUREST = 0.1  # no row is taken to be wrong less often than this, in case calibration has broken
_DIGITS = 2e-6  # chances still agree this far after a spreadsheet, and in 32 bits
_ALIKE = 0.75  # between all of the rows, and the half that each of two draws side by side would stand for
_MOST_DRAWS = 1000  # which bounds the time that it takes


def worth_of(profile: Profile, cells: Ints) -> Floats:
    """How much a label in each cell is worth: the standard deviation of its being right (Neyman's allocation)."""
    right = np.clip(profile.calibrated[cells], _SUREST, 1 - _SUREST)
    return np.sqrt(right * (1 - right), dtype=np.float64)


def as_one_round(counts: Counts, worth: Floats) -> Counts:
    """With chances by which the labels, each of some `worth`, stand for the rows once. A user's own strata stay."""
    labelled = counts.labelled
    drawn = np.flatnonzero(labelled.chance < 1)
    chance, rows = labelled.chance[drawn].astype(np.float64), counts.rows - counts.labelled_rows
    weights = 1 / chance - 1
    if not 0 < rows < (stated := weights.sum()):
        return counts
    draws = _draws(chance / worth[drawn])
    weights *= _shares(draws, weights + 1, labelled.times[drawn], rows)
    if weights.sum() < rows * max(_ALIKE, rows / stated):  # then they lay side by side
        return counts
    combined = labelled.chance.astype(np.float64)
    combined[drawn] = 1 / (1 + weights)
    order = labelled.chance.argsort()  # the scored labels are some of these, and are found by their chances
    scored = replace(counts.scored, chance=combined[order[labelled.chance[order].searchsorted(counts.scored.chance)]])
    return replace(counts, labelled=replace(labelled, chance=combined), scored=scored)


def _draws(multiples: Floats) -> Ints:
    """A number for each label's draw."""
    places = np.log2(multiples * np.pi) % 1  # pi keeps round numbers away from the seam between 1 and 0
    order, draws = places.argsort(), np.empty(len(places), np.intp)
    draws[order] = np.cumsum(np.diff(places[order], prepend=places.min()) > _DIGITS)
    return draws


def _shares(draws: Ints, weights: Floats, times: Ints, all_rows: int) -> Floats:
    """Each label's draw's share of the density of labels at its time."""
    sizes, rows = np.bincount(draws), sums(draws, weights, 1)
    density = rows / sums(draws, weights**2, 1)  # effective labels to a row
    first, last = np.full(len(sizes), times.max()), np.full(len(sizes), times.min())
    np.minimum.at(first, draws, times)
    np.maximum.at(last, draws, times)
    total = density[draws]
    for other in np.argsort(-sizes)[: min(_MOST_DRAWS, np.count_nonzero(sizes > 1))]:
        # Labels span less time than they were drawn from, so a draw takes in the whole of any like one that it meets.
        takes_in = (first <= last[other]) & (first[other] <= last) & (rows[other] >= _ALIKE * rows)
        takes_in |= rows[other] >= _ALIKE * all_rows
        covered = takes_in[draws] | ((first[other] <= times) & (times <= last[other]))
        total += density[other] * (covered & (draws != other))
    shares: Floats = density[draws] / total
    return shares
