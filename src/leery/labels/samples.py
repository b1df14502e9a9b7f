"""`SampleCheck`: whether the ids of a labelled sample are still those that it was written with."""

from typing import TYPE_CHECKING

import numpy as np

from leery.errors import InputError
from leery.labels.delivery import Delivery
from leery.labels.keys import keys_of, search
from leery.stats.arrays import Floats

if TYPE_CHECKING:
    import polars as pl

_ROUNDING = 0.01  # a spreadsheet may have kept two decimals
_FEW = 0.1  # of the rows may have another confidence, such as those that share an id


class SampleCheck:
    """The ids must lead to rows with the confidence that stands beside them. A tool may have numbered them afresh."""

    def __init__(self, delivery: Delivery) -> None:
        confidence = np.empty(0) if delivery.confidence is None else delivery.confidence
        lines = np.flatnonzero(~np.isnan(confidence))
        keys = keys_of(delivery.ids.gather(lines))
        order = keys.argsort()
        self._keys, self._confidence = keys[order], confidence[lines[order]]
        self._found = self._differ = 0

    def compare(self, ids: "pl.Series | None", confidence: Floats | None, *, binary: bool) -> None:
        """With some rows of the log. Under another threshold, a `binary` model's confidence is its other class's."""
        if ids is not None and confidence is not None and len(self._keys):
            among, places = search(self._keys, keys_of(ids))
            ours, theirs = confidence[among], self._confidence[places]
            alike = np.abs(ours - theirs) <= _ROUNDING * np.maximum(np.abs(ours), 1)  # a regressor's may be large
            alike |= binary & (np.abs(1 - ours - theirs) <= _ROUNDING)
            self._found, self._differ = self._found + len(among), self._differ + int(np.count_nonzero(~alike))

    def check(self) -> None:
        """Refuse the sample, if the rows so far show that its ids are not theirs."""
        if self._differ > _FEW * self._found:
            raise InputError(
                f"the labels' ids are not the rows', since the confidences differ on {self._differ:,} of "
                f"{self._found:,} rows; give the sample with the ids that it was written with, and the log that it "
                "was drawn from, or name the log's ids with --column id=NAME"
            )
