"""Scores that may tell foreign rows from in-domain ones better than confidence. All are higher in-domain.

Only their order is used, so each is written in the form that keeps most precision near certainty.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from leery.stats.arrays import Floats, row_blocks

_GEN_POWER, _GEN_CLASSES = 0.1, 100


@dataclass(frozen=True)
class Ranked:
    """Some rows' outputs, each sorted from its least likely class to its most likely."""

    probs: Floats
    log_probs: Floats
    doubt: Floats  # 1 − the top probability
    top_logit: Floats

    @classmethod
    def from_logits(cls, logits: Floats) -> Self:
        ordered = np.sort(logits, axis=1).astype(np.float64)
        gaps = np.maximum(ordered - ordered[:, -1:], -1e300)
        weights = np.exp(gaps)
        rest = _row_sums(weights[:, :-1])
        return cls(weights / (1 + rest[:, None]), gaps - np.log1p(rest)[:, None], rest / (1 + rest), ordered[:, -1])

    @classmethod
    def from_probs(cls, probs: Floats) -> Self:
        ordered = np.sort(probs, axis=1).astype(np.float64).clip(0, 1)
        log_probs = np.log(ordered, out=np.full_like(ordered, -1e300), where=ordered > 0)
        return cls(ordered, log_probs, 1 - ordered[:, -1], log_probs[:, -1])


def margin(rows: Ranked) -> Floats:
    """The top probability's lead over the second, less 1."""
    return -rows.doubt - _row_sums(rows.probs[:, -2:-1])


def entropy(rows: Ranked) -> Floats:
    """Shannon entropy, negated."""
    return _row_sums(rows.probs * rows.log_probs)


def max_logit(rows: Ranked) -> Floats:
    """The highest logit (Hendrycks et al. 2022)."""
    return rows.top_logit


def energy(rows: Ranked) -> Floats:
    """log Σ exp(logits) (Liu et al. 2020)."""
    return rows.top_logit - rows.log_probs[:, -1]


def gen(rows: Ranked) -> Floats:
    """Generalised entropy over the top 100 classes, negated: −Σ (p(1 − p))^0.1 (Liu, Lochman and Zach 2023)."""
    others = slice(-_GEN_CLASSES, -1)
    terms = np.exp(_GEN_POWER * (rows.log_probs[:, others] + np.log1p(-rows.probs[:, others])))
    return -_row_sums(terms) - (rows.probs[:, -1] * rows.doubt) ** _GEN_POWER


@dataclass(frozen=True)
class Score:
    """`needs` is the least that a model must give for the score to be known."""

    compute: Callable[[Ranked], Floats]
    needs: Literal["top_k", "probs", "logits"]


SCORES = {
    "margin": Score(margin, needs="top_k"),
    "entropy": Score(entropy, needs="probs"),
    "max_logit": Score(max_logit, needs="logits"),
    "energy": Score(energy, needs="logits"),
    "gen": Score(gen, needs="probs"),
}


def compute_scores(outputs: Floats, names: list[str], *, logits: bool) -> dict[str, Floats]:
    """The named scores of every row, from logits or else from probabilities."""
    scores: dict[str, Floats] = {name: np.empty(len(outputs)) for name in names}
    for block in row_blocks(outputs):
        rows = Ranked.from_logits(outputs[block]) if logits else Ranked.from_probs(outputs[block])
        for name in names:
            scores[name][block] = SCORES[name].compute(rows)
    return scores


def _row_sums(values: Floats) -> Floats:
    sums: Floats = np.einsum("ij->i", values)  # several times quicker than .sum(axis=1) on short rows
    return sums
