"""How much a reference's rows repeat their neighbours.

The measure is *redundancy*: how many consecutive rows are worth one independent row (the
integrated autocorrelation time). It is 1 for independent rows, and 19 if each is repeated a
geometric number of times with mean 10.
"""

from dataclasses import dataclass, replace

import numpy as np

from leery.labels import UNLABELLED
from leery.monitoring.fitted.ranks import CENTRES, SCORES
from leery.stats.arrays import Bools, Floats, Ints

_MOST_ROWS = 1 << 16
_FEWEST_STRETCHES = 25  # with fewer independent stretches than this, the order is a sort or a drift
_SIGMAS = 4.5
_WANDERING = 3  # a redundancy is seldom misjudged by this factor


@dataclass(frozen=True)
class Dependence:
    """The redundancy of ranks, of predicted classes, and of the embeddings' ranks.

    `sorted_by` names what the rows seem to be sorted by. Such an order says nothing about traffic, so the rows are
    taken as independent, as shuffled ones would be. `repeats` is the redundancy due to exact copies alone.
    """

    ranks: float
    classes: float
    sorted_by: str | None
    repeats: float = 1.0
    embeddings: float = 1.0

    @property
    def outputs(self) -> float:
        return max(self.ranks, self.classes)

    @property
    def wanders(self) -> bool:
        """Whether the traffic has spells of its own, such as day and night, beyond repeating single rows."""
        return self.outputs > _WANDERING * self.repeats


def learn(confidence: Floats, cells: Ints, keys: Ints, familiarity: Ints, seed: int) -> Dependence:
    """From the reference's rows, in their order. `familiarity` is empty if embeddings are not watched."""
    found, scores = _of_outputs(confidence, cells, keys, seed), CENTRES[familiarity]
    if len(scores) == 0 or found.sorted_by:
        return found
    return replace(found, embeddings=max(found.ranks, unless_sorted(scores), unless_sorted(scores < -1.5)))


def sorted_by(confidence: Floats, keys: Ints, labels: Ints) -> str | None:
    """What the rows are plainly sorted by, either way, if anything: a class, or confidence."""
    for classes in (labels[labels != UNLABELLED], keys):
        if len(classes) > 2 * (runs := np.count_nonzero(np.diff(classes)) + 1) and runs == len(np.unique(classes)) > 1:
            return "class"
    steps = np.diff(confidence)
    return "confidence" if (steps > 0).any() != (steps < 0).any() else None


def unless_sorted(series: Floats | Bools) -> float:
    """The redundancy of a series, or 1 if it is so great that the order must be a sort or a drift."""
    series = series[-_MOST_ROWS:]
    found = redundancy(series) if len(series) >= 2 * _FEWEST_STRETCHES else 1.0
    return found if found <= len(series) / _FEWEST_STRETCHES else 1.0


def _of_outputs(confidence: Floats, cells: Ints, keys: Ints, seed: int) -> Dependence:
    confidence, cells, keys = confidence[-_MOST_ROWS:], cells[-_MOST_ROWS:], keys[-_MOST_ROWS:]
    scores = SCORES[cells].T
    repeats = _from_repeats(confidence, keys)
    ranks = max(map(redundancy, [*scores, scores[0] < -1.5, scores[0] > 1.5]))
    classes = max(map(redundancy, _class_series(keys, seed)))

    longest = len(keys) / _FEWEST_STRETCHES
    in_class_order = _order_explained_by(keys) > 0.25 and classes > 3 * ranks and len(keys) >= 100
    if ranks > longest:
        return Dependence(1.0, 1.0, "confidence")
    if classes > longest or in_class_order:
        return Dependence(1.0, 1.0, "class")
    return Dependence(max(ranks, repeats), max(classes, repeats), None, repeats)


def redundancy(series: Floats | Bools) -> float:
    """Of one series: 1, unless its autocorrelation is beyond doubt.

    >>> noise = np.random.default_rng(0).normal(size=5000)
    >>> redundancy(noise), round(redundancy(np.repeat(noise, 5)))
    (1.0, 5)
    """
    rows = len(series)
    if series.min() == series.max():
        return 1.0
    size = 1 << (2 * rows - 1).bit_length()
    covariance = np.fft.irfft(np.abs(np.fft.rfft(series - series.mean(), size)) ** 2)[: rows // 4]
    by_window = 1 + 2 * np.cumsum(covariance[1:] / covariance[0])
    noise = 2 * np.sqrt(np.arange(1, len(by_window) + 1) / rows)
    at_least = by_window / (1 + _SIGMAS * noise / 3) ** 3  # chance makes it a χ², whose cube root is normal
    surest = int(at_least.argmax())
    # The surest window cuts the autocorrelation's tail short, so look three times as far.
    return float(by_window[: 3 * (surest + 1)].max()) if at_least[surest] > 1 else 1.0


def _class_series(keys: Ints, seed: int) -> list[Floats | Bools]:
    """Whether each row is of a common class, and random scores of the classes, which cover the rare ones."""
    counts = np.bincount(keys)
    common = [key for key in np.argsort(-counts, kind="stable")[:12] if counts[key] ** 2 >= 10 * len(keys)]
    random_scores = np.random.default_rng(seed).normal(size=(3, len(counts)))
    return [*random_scores[:, keys], *(keys == key for key in common)]


def _from_repeats(confidence: Floats, keys: Ints) -> float:
    """The redundancy due to rows that copy the one before, which shows long before autocorrelation does."""
    _, which, ties = np.unique(confidence + 2.0 * keys, return_inverse=True, return_counts=True)
    pairs = len(keys) - 1
    copies, by_chance = np.count_nonzero(np.diff(which) == 0), (ties * (ties - 1.0)).sum() / len(keys)
    if copies <= by_chance + _SIGMAS * np.sqrt(by_chance) + 2:
        return 1.0
    share = min(0.999, (copies - by_chance) / (pairs - by_chance))
    return float((1 + share) / (1 - share))


def _order_explained_by(keys: Ints) -> float:
    """The share of the variance in a row's position that its class explains, beyond chance."""
    position, counts = np.arange(len(keys)), np.bincount(keys)
    middle = np.bincount(keys, position) / np.maximum(counts, 1)
    within = ((position - middle[keys]) ** 2).sum() / max(1, len(keys) - np.count_nonzero(counts))
    return float(1 - within / position.var(ddof=1))
