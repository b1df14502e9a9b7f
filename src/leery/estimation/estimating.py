"""`estimate`: how a model is doing on one target."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from leery.errors import LeeryWarning, listing, located
from leery.estimation.estimator import Estimator, expect
from leery.estimation.result import Estimate
from leery.predictions import Predictions, Sweep
from leery.predictions.doubts import warn_about_labels
from leery.predictions.labels import FOREIGN


def estimate(
    reference: Predictions,
    target: Predictions | Iterable[Predictions],
    *,
    sweeps: Mapping[str, Sweep] | None = None,
    seed: int = 0,
) -> Estimate:
    """Estimate performance on `target` from its outputs, with a range that widens as they leave the reference's.

    A change in the right answers that leaves the outputs as they were shows only in `measured`, which needs labels.

    Args:
        reference: labelled in-domain rows that the model was not trained on.
        target: the rows in question, whole or as `read_pieces` gives them. Any labels give `measured`.
        sweeps: the model's own labelled sweeps. They sharpen the estimate where the target resembles a level.
        seed: picks the rows used for temperatures and for COT, when there are more than those need.

    >>> reference = Predictions.from_top([0.95, 0.9, 0.8, 0.6] * 500, [0, 1, 0, 1] * 500, [0, 1, 0, 0] * 500)
    >>> guess = estimate(reference, reference[:1000].without_labels())
    >>> round(guess.accuracy, 2), round(guess.low, 2), round(guess.high, 2)
    (0.75, 0.72, 0.78)
    """
    if not isinstance(target, Iterator | list | tuple):
        expect(target, Predictions, "the target")
    estimator = Estimator.fit(reference, sweeps=sweeps, seed=seed)
    warn_about_labels(reference)
    guess = estimator.estimate_pieces(aligned([target] if isinstance(target, Predictions) else target, reference))
    if (measured := guess.measured) is not None and measured.disagrees:
        warnings.warn(
            f"the labels show an accuracy of {measured.accuracy:.1%}, and the outputs alone suggest "
            f"{guess.accuracy:.1%} ({guess.low:.1%} to {guess.high:.1%}); believe the labels, if they are right",
            LeeryWarning,
            stacklevel=2,
        )
    return guess


def aligned(pieces: Iterable[Predictions], reference: Predictions, name: str = "the target") -> Iterator[Predictions]:
    """Each piece, aligned to the reference. Labels that are no class are warned of, or refused if all are so."""
    strange: Counter[str] = Counter()
    first, sound = None, False
    for piece in pieces:
        expect(piece, Predictions, name)
        with located(name):
            piece = piece.aligned_to(reference)
        sound = sound or bool((piece.label_index >= 0).any())
        if (labels := piece.columns.labels) is not None and (outside := piece.label_index == FOREIGN).any():
            first = piece if first is None else first
            codes, counts = np.unique(labels.codes[outside], return_counts=True)
            strange.update({labels.names[code]: int(count) for code, count in zip(codes, counts, strict=True)})
        yield piece
    if first is not None and not sound:
        with located(name):
            first.check_labels()
    if strange:
        warnings.warn(
            f"{name} has {strange.total():,} labels that are no class ({listing(strange)}), and they count as errors; "
            "if they are misspelt, give a label map",
            LeeryWarning,
            stacklevel=2,
        )
