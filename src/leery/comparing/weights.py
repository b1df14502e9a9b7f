"""How many unlabelled rows each label speaks for, however the labels were come by.

All shares here are of `worth`, not of rows: rows that cannot move the difference need no label to speak for them.
"""

import numpy as np

from leery.comparing.pairs import Pair
from leery.errors import warn
from leery.estimation.selection import PLAINLY_UNEVEN, unevenness_of
from leery.stats.arrays import Bools, Floats, Ints, effective, sums

_DIGITS = 1e-5  # two chances are of one round if they agree this far, as they do after a spreadsheet
_LEAST_EXPECTED = 2  # strata that fewer labels would reach are tested as one
STRETCHES = 10
_ALWAYS_WRONG, _FEWEST_WRONG = 0.9, 5


def samples_of(pair: Pair, worth: Floats) -> list[Floats]:
    """For each of three samples, by row: how many other rows its label stands for. A complaint stands for none.

    They are the rounds of `sample`, the labels with other chances, and those with none. A round is known by its
    chances, which are one multiple of `worth`, and its labels get their chance of having been drawn in any round.
    """
    chance = pair.chance.copy()
    unstated = pair.labelled & np.isnan(chance)
    wrong = pair.loss(pair.champion)[unstated & ~pair.differ & (pair.rows.task.kind == "classification")]
    if len(wrong) >= _FEWEST_WRONG and wrong.mean() >= _ALWAYS_WRONG and not pair.labelled.all():
        warn("the labels show nearly only errors, even where the models agree, so they are taken for complaints")
        chance[unstated] = 1

    rows = np.flatnonzero((chance < 1) & (worth > 0))
    rows = rows[np.argsort(chance[rows] / worth[rows])]
    rounds = np.split(rows, 1 + np.flatnonzero(np.diff(np.log(chance[rows] / worth[rows])) > _DIGITS))
    own = np.zeros(len(worth), bool)
    if rounds := [each for each in rounds if len(each) > 1 and np.ptp(np.log(worth[each])) > 100 * _DIGITS]:
        own[np.concatenate(rounds)], multiples = True, [chance[each[0]] / worth[each[0]] for each in rounds]
        chance[own] = 1 - np.maximum(0, 1 - np.outer(worth[own], multiples)).prod(axis=1)
    others = np.nan_to_num(1 / chance - 1)
    return [others * own, others * ~own, np.isnan(chance) * 1.0]


def weigh(pair: Pair, samples: list[Floats], worth: Floats) -> tuple[Floats, Bools]:
    """By row: a label's weight, and whether it is a row that has no label, and none that speaks for it.

    The samples count by their effective sizes. Where their labels lie plainly otherwise than the rest do, by some kind
    of stratum, each stratum's labels speak for that stratum alone.
    """
    rest, weights = worth * ~pair.labelled, np.zeros(len(worth))
    for sample in samples:
        if (speaking := sample * worth * pair.labelled).any():
            weights += sample * (speaking > 0) * effective(speaking) / speaking.sum()
    for strata in _strata(pair):
        if not (speaking := weights * worth).any() or not rest.any():
            break
        labels = effective(speaking)
        common = sums(strata, rest, 1) / rest.sum() * labels >= _LEAST_EXPECTED
        strata = np.where(common[strata], strata + 1, 0)
        found, wanted = sums(strata, speaking, 1), sums(strata, rest, 1)
        if unevenness_of(found, wanted / wanted.sum() * np.count_nonzero(rest), labels) > PLAINLY_UNEVEN:
            weights *= np.divide(wanted, found, out=np.zeros_like(found), where=found > 0)[strata]
            rest *= found[strata] > 0
    return weights, ~pair.labelled & (worth > 0) & (rest * weights.any() == 0)


def _strata(pair: Pair) -> list[Ints]:
    """People label disagreements, what one model flags, what it is unsure of, or one stretch of the log."""
    by_outputs = (each for side in pair.sides for each in pair.strata(side))
    return [pair.differ * 1, *by_outputs, pair.places * STRETCHES // len(pair.rows)]
