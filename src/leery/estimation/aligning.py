"""The pieces of a target, aligned to the reference."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from leery.errors import LeeryWarning, listing, located
from leery.estimation.estimator import expect
from leery.predictions import Predictions
from leery.predictions.labels import FOREIGN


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
