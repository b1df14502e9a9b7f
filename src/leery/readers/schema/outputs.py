"""Logits, probabilities or log-probabilities? Decided from a source's first rows, and then kept."""

import numpy as np

from leery.errors import InputError, warn
from leery.options import Outputs
from leery.predictions import Predictions
from leery.predictions.checks import in_unit_range, sound_probs
from leery.readers.cells import FIRST_ROWS
from leery.readers.formats.table import NAMELESS
from leery.readers.keywords import last_key, role_of
from leery.readers.rankings import probabilities
from leery.readers.schema.record import Schema
from leery.readers.schema.view import View
from leery.stats.arrays import Floats

_SAMPLE_VALUES, _SAMPLE_ROWS = 1 << 20, 10_000
_ROWS_TO_SHOW_DOUBT = 30
_SAY_WHICH = "if they are logits, say so with --outputs logits"


def outputs_of(schema: Schema, view: View, scores: Floats) -> Outputs:
    """By the user's word, the columns' names, the reference and the values, in that order.

    A lone column of whole numbers would pass for a model that is always certain. A few such rows may be scores all
    the same, beside a reference or if some are negative, unless they are typed as integers.
    """
    like, name, said = view.like, schema.scores[0], view.options.outputs or schema.outputs
    guessed = scores.shape[1] == 1 and not view.chosen("scores")
    if guessed and said is None and role_of(last_key(name)) != "scores" and len(known := scores[np.isfinite(scores)]):
        few = len(known) < FIRST_ROWS and not view.table[name].dtype.is_integer()
        if not ((known % 1).any() or (few and (like is not None or (known < 0).any()))):
            raise bare_decisions(name)
    if said is None:
        sample = scores[:: 1 + max(scores.size // _SAMPLE_VALUES, len(scores) // _SAMPLE_ROWS)]
        sample = np.ascontiguousarray(sample[~np.isnan(sample).any(axis=1)], dtype=np.float64)
        said = (like is not None and _by_reference(sample, like, request=view.request)) or _by_values(sample)
    if guessed and said != "logits" and like is None and schema.classes is None:
        probs = probabilities(scores, said)
        if np.count_nonzero(probs >= 0.5) >= _ROWS_TO_SHOW_DOUBT and not (probs < 0.5).any():
            raise InputError(
                "its one score is never below 0.5, as if it were the winner's; name the winners' column with --column "
                f"predicted=NAME or, if it is the positive class's score, say --column scores={name}"
            )
    return said


def outputs_of_listed(scores: Floats) -> Outputs:
    """What the scores in rankings are. Their sums say nothing, since a ranking may leave classes out."""
    scores = scores[~np.isnan(scores)]
    if len(scores) == 0 or in_unit_range(scores).mean() > 0.9:
        return "probs"
    return "logprobs" if in_unit_range(probabilities(scores, "logprobs")).all() else "logits"


def bare_decisions(name: str) -> InputError:
    holder = "it" if name == NAMELESS else f"column {name!r}"
    return InputError(
        f"{holder} holds decisions without scores, and leery needs the model's confidence; log its probabilities "
        "(predict_proba) or logits. If the source does have them, name them with --column scores=NAME. For a "
        "regressor, say --task regression"
    )


def _by_reference(sample: Floats, like: Predictions, *, request: bool) -> Outputs | None:
    """The reference decides for a request, and for rows so few that they can look like anything.

    Its logits also decide for any scores of the same shape. It takes a file's rows that sum to 1 to overrule that.
    """
    few, several = request or len(sample) < FIRST_ROWS, sample.shape[1] > 1 and len(sample) > 0
    if like.logits is None:
        return None if like.kind == "top" or not few else "logprobs" if several and _are_logprobs(sample) else "probs"
    if few:
        exact = several and not request and sample.min() >= 0 and np.allclose(sample.sum(axis=1), 1, rtol=0, atol=1e-4)
        return "probs" if exact else "logits"
    if several != like.logits[:FIRST_ROWS].any(axis=0).all():  # a model with one logit has a column of zeros
        return "logits" if several and _are_logprobs(sample) else None
    if several and sound_probs(sample).mean() > 0.5:
        return "probs"
    if small := _mostly_small(sample):
        warn(
            "the scores lie between 0 and 1, and are taken for logits because the reference's are; if they are "
            "probabilities, call their column prob"
        )
    return "logits" if small or not several or _are_logprobs(sample) else None


def _by_values(sample: Floats) -> Outputs:
    """Most rows decide, so that a few bad ones are reported as such.

    >>> [_by_values(np.array([row])) for row in ([0.2, 0.8], [-1.609, -0.223], [2.0, -1.0])]
    ['probs', 'logprobs', 'logits']
    """
    lone = sample.shape[1] == 1
    if len(sample) == 0 or (_mostly_small(sample) if lone else sound_probs(sample).mean() > 0.5):
        return "probs"
    if lone and not sample.min() < 0 < sample.max():
        raise InputError(
            f"the one column of scores runs from {sample.min():.4g} to {sample.max():.4g}, which does not show what "
            "they are; give probabilities from 0 to 1, or say --outputs logits, --outputs logprobs or --task regression"
        )
    if not lone and _are_logprobs(sample):
        return "logprobs"
    if _mostly_small(sample):
        raise InputError(
            "the scores lie between 0 and 1 but their rows do not sum to 1; independent sigmoid outputs are "
            f"multi-label (--task multilabel). If a class's column is missing, add it; {_SAY_WHICH}"
        )
    with np.errstate(invalid="ignore", over="ignore"):
        totals = sample.sum(axis=1)
        constant = len(sample) > 1 and np.ptp(totals) <= 0.01 * totals[0] and np.ptp(sample, axis=0).any()
    whole = len(sample) >= FIRST_ROWS and (sample == sample.round()).all()
    if sample.min() >= 0 and (constant or whole or abs(totals[0] - 100) < 0.1):
        raise InputError(
            f"the scores look like percentages, votes or counts (the first row sums to {totals[0]:.4g}); divide each "
            f"row by its sum or, {_SAY_WHICH}"
        )
    return "logits"


def _mostly_small(sample: Floats) -> bool:
    return bool(in_unit_range(sample).all(axis=1).mean() > 0.9)


def _are_logprobs(scores: Floats) -> bool:
    return bool(sound_probs(probabilities(scores, "logprobs")).mean() > 0.5)
