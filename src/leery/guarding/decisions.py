"""`Decisions`: what a guard made of some rows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from leery.stats.arrays import Bools, Floats

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Decisions:
    """One decision for each row, in order.

    Attributes:
        accepted: whether the prediction may be used.
        score: higher for a row that is more to be trusted. From the guard's `threshold` up, rows are accepted.
        reason: `unsure` or `unfamiliar` for a rejected row, and empty for an accepted one.
        predicted: the class that the model decided on. A guard never changes it.
        confidence: the calibrated probability of that class.
        probs: the calibrated probability of each of `classes`; None if the model did not score them all.
        ids: the rows' ids, if they have any.
    """

    accepted: Bools
    score: Floats
    reason: NDArray[np.str_]
    predicted: NDArray[Any]
    confidence: Floats
    probs: Floats | None
    classes: tuple[str, ...]
    ids: NDArray[Any] | None

    def __len__(self) -> int:
        return len(self.accepted)

    def __repr__(self) -> str:
        return f"<Decisions: {len(self):,} rows, {np.count_nonzero(~self.accepted):,} rejected>"

    def to_dict(self) -> dict[str, Any]:
        """The attributes as lists, ready for JSON. An accepted row's reason is None."""
        return {
            "accepted": self.accepted.tolist(),
            "score": self.score.tolist(),
            "reason": [reason or None for reason in self.reason.tolist()],
            "predicted": self.predicted.tolist(),
            "confidence": self.confidence.tolist(),
            "probs": None if self.probs is None else self.probs.tolist(),
            "classes": list(self.classes),
            "ids": None if self.ids is None else self.ids.tolist(),
        }

    def to_frame(self) -> "pl.DataFrame":
        """A Polars frame with a row for each decision, and a column `prob_CLASS` for each class."""
        import polars as pl

        ids = {} if self.ids is None else {"id": self.ids.tolist()}
        columns = {
            "accepted": self.accepted,
            "reason": pl.Series(self.reason).replace("", None),
            "score": self.score,
            "predicted": self.predicted,
            "confidence": self.confidence,
        }
        probs = {} if self.probs is None else {f"prob_{name}": self.probs[:, i] for i, name in enumerate(self.classes)}
        return pl.DataFrame(ids | columns | probs)
