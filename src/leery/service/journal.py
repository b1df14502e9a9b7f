"""Predictions and labels as the journal holds them: parsed, so that no later reader can take them differently."""

import json
from typing import NamedTuple

from leery.predictions import Predictions
from leery.service.posts import LateLabels


class Entry(NamedTuple):
    """One accepted post. `until_row` is the stream's length after a batch of predictions, and None for labels."""

    received_at: float
    until_row: int | None
    content: bytes

    @classmethod
    def of_rows(cls, rows: Predictions, received_at: float, until_row: int) -> "Entry":
        return cls(received_at, until_row, rows.to_bytes())

    @classmethod
    def of_labels(cls, labels: LateLabels, received_at: float) -> "Entry":
        return cls(received_at, None, json.dumps(vars(labels)).encode())

    def rows(self) -> Predictions:
        return Predictions.from_bytes(self.content)

    def labels(self) -> LateLabels:
        return LateLabels(**json.loads(self.content))
