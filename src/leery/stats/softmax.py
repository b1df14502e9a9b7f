"""Between logits, probabilities and confidence."""

import numpy as np

from leery.stats.arrays import Floats, Ints

SMALLEST_PROB = 1e-12
"""What an exact zero becomes before its logarithm is taken, as in scikit-learn."""

_WIDE = 32  # from this many classes, one row is enough work for vector instructions
_NO_ORDER = np.empty(0, np.int32)
_ONE = np.ones(1)
_TINY = 1e-300
_ROUNDS_AWAY = 2.0**-25  # the most doubt that float32 can round to a confidence of 1
_SUREST = 600.0  # log-odds that the compiled kernel still gives exactly
_CERTAIN = 1e30  # stands for infinite log-odds


def softmax(logits: Floats, *, temperature: float = 1.0) -> Floats:
    """softmax(logits / temperature) along each row, in float64.

    >>> softmax(np.log([[1.0, 3.0]])).round(2)
    array([[0.25, 0.75]])
    """
    probs: Floats = np.subtract(logits, logits.max(axis=1, keepdims=True), dtype=np.float64)
    probs /= temperature
    np.exp(probs, out=probs)
    probs /= probs.sum(axis=1, keepdims=True)
    return probs


def as_logits(probs: Floats) -> Floats:
    """Logits whose softmax is `probs`, with zeros made finite."""
    logits: Floats = np.add(probs, SMALLEST_PROB, dtype=np.float64)
    return np.log(logits, out=logits)


def top_class(scores: Floats, order: Ints) -> Ints:
    """Each row's highest column; of equals, the one that comes first in `order`."""
    if len(order) == 2:  # so that a binary model's probabilities are read without waiting for Numba
        of_two: Ints = np.where(scores[:, order[1]] > scores[:, order[0]], order[1], order[0])
        return of_two
    from leery.stats import kernels

    wide = len(order) >= _WIDE and _is_rising(order)
    top: Ints = scores.argmax(axis=1).astype(np.int32) if wide else kernels.top_class(scores, order)
    return top


def odds_against(logits: Floats, chosen: Ints, temperature: float | Floats = 1.0) -> Floats:
    """(1 − p) / p for each row's chosen class, at a temperature that may differ by row."""
    from leery.stats import kernels, wide_kernels

    sharpness = np.array(1 / temperature, np.float64, ndmin=1)
    odds: Floats = (
        wide_kernels.odds_against(logits, chosen, sharpness, False)
        if _is_wide(logits)
        else kernels.odds_against(logits, chosen, sharpness, _NO_ORDER)
    )
    return odds


def top_and_odds(logits: Floats, order: Ints) -> tuple[Ints, Floats]:
    """`top_class` and the odds against it, from one pass over memory."""
    from leery.stats import kernels, wide_kernels

    top = np.empty(len(logits), np.int32)
    if not _is_wide(logits):
        return top, kernels.odds_against(logits, top, _ONE, order)
    if _is_rising(order):
        return top, wide_kernels.odds_against(logits, top, _ONE, True)
    chosen = top_class(logits, order)
    return chosen, odds_against(logits, chosen)


def _is_wide(logits: Floats) -> bool:
    return len(logits) > 0 and logits.shape[1] >= _WIDE


def _is_rising(order: Ints) -> bool:
    return bool((order[1:] > order[:-1]).all())


def confidence_at(logits: Floats, chosen: Ints, temperature: float | Floats) -> Floats:
    """The probability of each row's chosen class, at a temperature that may differ by row."""
    return 1 / (1 + odds_against(logits, chosen, temperature))


def log_odds_from_logits(logits: Floats, chosen: Ints, odds: Floats) -> Floats:
    """From the odds against each row; worked out afresh for rows so sure that the odds underflow."""
    log_odds: Floats = -np.log(odds)
    (beyond,) = (log_odds > _SUREST).nonzero()
    if len(beyond):
        gaps = logits[beyond].astype(np.float64)
        own = np.arange(len(beyond)), chosen[beyond]
        gaps -= gaps[own][:, None]
        gaps[own] = -np.inf
        log_odds[beyond] = np.minimum(-np.logaddexp.reduce(gaps, axis=1), _CERTAIN)
    return log_odds


def log_odds_from_probs(confidence: Floats, probs: Floats | None) -> Floats:
    """Finite log-odds. Where confidence is 1, the other classes' probabilities break the tie."""
    doubt = 1 - confidence
    (rounded,) = (doubt == 0).nonzero()
    if len(rounded) and probs is not None:
        others = probs[rounded]
        doubt[rounded] = np.minimum(others.sum(axis=1, where=others < 1, dtype=np.float64), _ROUNDS_AWAY)
    log_odds: Floats = np.log(np.maximum(confidence, _TINY)) - np.log(np.maximum(doubt, _TINY))
    return log_odds
