"""A row's features and embedding, as one short vector."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from leery.errors import InputError
from leery.guarding.encoders import Encoder, Feature
from leery.predictions import Predictions
from leery.stats.arrays import Floats

_WIDEST = 64  # more coordinates give way to their principal components, which keeps a repair small and quick
_LEAST_VARIANCE = 0.05  # so that inputs which hardly vary in the reference are not blown up


@dataclass(frozen=True, eq=False)
class Vectors:
    """(coordinates − centre) @ projection. The coordinates are asinh of the guard's: features, then the embedding."""

    features: Encoder | None
    embeddings: Encoder | None
    centre: np.ndarray
    projection: np.ndarray

    @classmethod
    def fit(cls, rows: Predictions) -> Self | None:
        """On `rows` the vectors have a total variance of 2, to which features and embeddings add alike."""
        columns = () if rows.features is None else tuple(filter(None, map(Feature.fit, rows.features)))
        features = Encoder(features=columns) if columns else None
        embeddings = None if rows.embeddings is None else Encoder.fit(rows.embeddings)
        if not (parts := _coordinates(features, embeddings, rows)):
            return None
        variances = [max(part.var(axis=0).sum(), _LEAST_VARIANCE) * len(parts) / 2 for part in parts]
        scale = np.repeat(variances, [part.shape[1] for part in parts]) ** -0.5
        centre = (joined := np.hstack(parts)).mean(axis=0)
        if len(centre) <= _WIDEST:
            axes = np.eye(len(centre))
        else:
            axes = np.linalg.svd((joined - centre) * scale, full_matrices=False).Vh[:_WIDEST].T
        return cls(features, embeddings, centre, (scale[:, None] * axes).astype(np.float32))

    def __call__(self, rows: Predictions) -> Floats:
        vectors: Floats = (
            np.hstack(_coordinates(self.features, self.embeddings, rows)) - self.centre
        ) @ self.projection
        return vectors


def with_shared_inputs(reference: Predictions, rows: Predictions, among: Sequence[str] | None = None) -> Predictions:
    """With only the features and embeddings that these rows have too. Features must be `among` those named."""
    ours, theirs = ([] if each.features is None else each.features.columns for each in (reference, rows))
    shared = [name for name in ours if name in theirs and (among is None or name in among)]
    return reference.with_columns(
        features=reference.features[shared] if reference.features is not None and shared else None,
        embeddings=None if rows.embeddings is None else reference.embeddings,
    )


def _coordinates(features: Encoder | None, embeddings: Encoder | None, rows: Predictions) -> list[Floats]:
    """asinh keeps a sensor that has drifted a hundred deviations from drowning all the others."""
    parts = []
    for name, encoder, given in (("features", features, rows.features), ("embeddings", embeddings, rows.embeddings)):
        if encoder and given is None:
            raise InputError(f"the repair uses the reference's {name}, and these rows have none; give both, or neither")
        if encoder:
            parts.append(np.arcsinh(encoder(given)))
    return parts
