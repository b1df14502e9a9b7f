"""Logits, probabilities or log-probabilities? Decided from a source's first rows, and then kept."""

import numpy as np
import polars as pl

from leery.errors import InputError, warn
from leery.options import Outputs
from leery.predictions import Predictions
from leery.predictions.checks import in_unit_range, sound_probs
from leery.readers.formats.table import NAMELESS
from leery.readers.keywords import last_key, role_of
from leery.readers.rankings import probabilities
from leery.stats.arrays import Floats

_TELLING_ROWS = 20  # fewer can look like anything, so the reference decides
_SAMPLE_VALUES, _SAMPLE_ROWS = 1 << 20, 10_000
_ROWS_TO_SHOW_DOUBT = 30
_SAY_WHICH = "if they are logits, say so with --outputs logits"


def outputs_of(scores: Floats, like: Predictions | None) -> Outputs:
    """What scores are, by their values. Most rows decide, so that a few bad ones are reported as such.

    >>> [outputs_of(np.array([row]), None) for row in ([0.2, 0.8], [-1.609, -0.223], [2.0, -1.0])]
    ['probs', 'logprobs', 'logits']
    """
    sample = scores[:: 1 + max(scores.size // _SAMPLE_VALUES, len(scores) // _SAMPLE_ROWS)]
    sample = np.ascontiguousarray(sample[~np.isnan(sample).any(axis=1)], dtype=np.float64)
    if like is not None and like.kind != "top" and len(sample) < _TELLING_ROWS:
        return outputs_like(sample, like, trusting=True)
    if len(sample) == 0:
        return "probs"
    if like is not None and _settles_on_logits(like, sample):
        return "logits"
    if sample.shape[1] == 1:
        return _of_one_column(sample[:, 0])
    if sound_probs(sample).mean() > 0.5:
        return "probs"
    if _are_logprobs(sample):
        return "logits" if like is not None and like.kind == "logits" else "logprobs"
    if in_unit_range(sample).all(axis=1).mean() > 0.9:
        raise InputError(
            "the scores lie between 0 and 1 but their rows do not sum to 1; independent sigmoid outputs are "
            f"multi-label, which leery does not handle. If a class's column is missing, add it; {_SAY_WHICH}"
        )
    with np.errstate(invalid="ignore", over="ignore"):
        totals = sample.sum(axis=1)
        constant = len(sample) > 1 and np.ptp(totals) <= 0.01 * totals[0] and np.ptp(sample, axis=0).any()
    if sample.min() >= 0 and (constant or abs(totals[0] - 100) < 0.1):
        raise InputError(
            f"every row of scores sums to {totals[0]:.4g}, like percentages or votes; divide them by that or, "
            f"{_SAY_WHICH}"
        )
    if len(sample) >= _TELLING_ROWS and sample.min() >= 0 and (sample == sample.round()).all():
        raise InputError(f"the scores are all whole numbers, like counts; give probabilities or, {_SAY_WHICH}")
    return "logits"


def outputs_like(scores: Floats, like: Predictions, *, trusting: bool = False) -> Outputs:
    """What the reference's scores are. With `trusting`, rows that sum to exactly 1 are probabilities regardless."""
    several = scores.shape[1] > 1 and len(scores) > 0
    if like.kind == "logits":
        exact = trusting and several and scores.min() >= 0 and np.allclose(scores.sum(axis=1), 1, rtol=0, atol=1e-4)
        return "probs" if exact else "logits"
    return "logprobs" if several and _are_logprobs(scores) else "probs"


def outputs_of_listed(scores: Floats) -> Outputs:
    """What the scores in rankings are. Their sums say nothing, since a ranking may leave classes out."""
    scores = scores[~np.isnan(scores)]
    if len(scores) == 0 or in_unit_range(scores).mean() > 0.9:
        return "probs"
    return "logprobs" if in_unit_range(probabilities(scores, "logprobs")).all() else "logits"


def refuse_decisions(column: pl.Series, scores: Floats, name: str, like: Predictions | None) -> None:
    """A lone column of whole numbers would pass for a model that is always certain.

    A few such rows may be scores all the same, beside a reference or if some are negative, unless typed as integers.
    """
    known = scores[np.isfinite(scores)]
    excused = len(known) < _TELLING_ROWS and not column.dtype.is_integer() and (like is not None or (known < 0).any())
    if len(known) and not (known % 1).any() and not excused and role_of(last_key(name)) != "scores":
        raise bare_decisions(name)


def refuse_winners_scores(probs: Floats, name: str) -> None:
    if np.count_nonzero(probs >= 0.5) >= _ROWS_TO_SHOW_DOUBT and not (probs < 0.5).any():
        raise InputError(
            "its one score is never below 0.5, as if it were the winner's; name the winners' column with --column "
            f"predicted=NAME or, if it is the positive class's score, say --column scores={name}"
        )


def bare_decisions(name: str) -> InputError:
    holder = "it" if name == NAMELESS else f"column {name!r}"
    return InputError(
        f"{holder} holds decisions without scores, and leery needs the model's confidence; log its probabilities "
        "(predict_proba) or logits. If the source does have them, name them with --column scores=NAME"
    )


def _settles_on_logits(like: Predictions, sample: Floats) -> bool:
    """Whether the reference has logits of this shape. It takes rows that sum to 1 to overrule that."""
    if like.logits is None:
        return False
    lone, theirs_lone = sample.shape[1:] == (1,), not like.logits[:_TELLING_ROWS].any(axis=0).all()
    if lone != theirs_lone or (not lone and sound_probs(sample).mean() > 0.5):
        return False
    if small := bool(in_unit_range(sample).all(axis=1).mean() > 0.9):
        warn(
            "the scores lie between 0 and 1, and are taken for logits because the reference's are; if they are "
            "probabilities, call their column prob"
        )
    return small or bool(lone)


def _are_logprobs(scores: Floats) -> bool:
    return bool(sound_probs(probabilities(scores, "logprobs")).mean() > 0.5)


def _of_one_column(scores: Floats) -> Outputs:
    if in_unit_range(scores).mean() > 0.9:
        return "probs"
    if scores.min() < 0 < scores.max():
        return "logits"
    raise InputError(
        f"the one column of scores runs from {scores.min():.4g} to {scores.max():.4g}, which does not show what "
        "they are; give probabilities from 0 to 1, or say --outputs logits or --outputs logprobs"
    )
