"""What the bets on a change see of a row, whatever the task: a class, and two numbers that are ranked within it.

| The bets' name | A classifier         | A multi-label model                | A regressor          |
|----------------|----------------------|------------------------------------|----------------------|
| classes        | its predicted class  | its likeliest given tag, or none   | one for all rows     |
| confidence     | its confidence       | that of its least sure tag         | its prediction       |
| spread         | the spread of logits | the number of tags that it expects | its interval's width |
"""

from typing import NamedTuple

import numpy as np

from leery.config import Signal
from leery.monitoring.fitted import kernels
from leery.options import TaskKind
from leery.predictions import Predictions
from leery.stats.arrays import Floats, Ints, Range
from leery.stats.softmax import log_odds_from_probs

SIGNAL_NAMES: dict[TaskKind, dict[Signal, Signal]] = {
    "classification": {"confidence": "confidence", "spread": "spread", "classes": "classes"},
    "multilabel": {"confidence": "confidence", "spread": "tag_count", "classes": "tags"},
    "regression": {"confidence": "predictions", "spread": "intervals"},
}
"""From the bets' names for the signals to the user's."""

NOTHING: Floats = np.empty(0)
_COARSEST_DOUBT = 2.0**-20  # nearer to 1 than this, a confidence depends on who rounded it
_FARTHEST = 1e30  # within single precision


class Measures(NamedTuple):
    """`ranked` is what `confidence` is ranked by. `spread` is empty if the rows have none."""

    confidence: Floats
    log_odds: Floats
    ranked: Floats
    spread: Floats
    keys: Ints


def measure(rows: Predictions, unit: Range | None, *, spread: bool = True) -> Measures:
    """`unit` is a regressor's: see `unit_of`. Of two logits the spread only repeats the confidence, so there is none.

    Probabilities are ranked in single precision, so that 0.62 from a text file ties with 0.62 from Parquet.
    """
    if unit:
        ranked, low, high = coarse_value(rows.predicted_values, unit), rows.low, rows.high
        width = NOTHING if low is None or high is None or not spread else np.nan_to_num((high - low) / unit[1])
        keys = np.zeros(len(rows), np.int32)
        return Measures(rows.predicted_values, ranked, ranked, np.minimum(width, _FARTHEST), keys)
    if rows.kind == "tags":
        probs, given = np.asarray(rows.probs, np.float32), rows.predicted_values
        least = np.where(given, probs, 1 - probs).min(axis=1).astype(np.float64)
        keys = np.where(given.any(axis=1), (probs + given).argmax(axis=1), len(rows.classes)).astype(np.int32)
        ranked = log_odds_from_probs(least, None)
        return Measures(least, ranked, ranked, probs.sum(axis=1, dtype=np.float64) if spread else NOTHING, keys)
    ranked = log_odds = rows.log_odds
    if rows.kind != "logits":
        ranked = log_odds_from_probs(_as_float32(rows.confidence), rows.scores if rows.kind == "probs" else None)
    spreads = kernels.spread_of(rows.logits) if spread and rows.logits is not None and rows.classes[2:] else NOTHING
    return Measures(rows.confidence, log_odds, ranked, spreads, rows.predicted_index)


def unit_of(predictions: Floats) -> Range:
    """Their middle and their spread, so that what counts as a tie does not depend on the user's units."""
    low, middle, high = np.quantile(predictions, [0.25, 0.5, 0.75]).tolist()
    return middle, high - low or float(np.ptp(predictions)) or abs(middle) or 1.0


def coarse_value(confidence: Floats, unit: Range | None) -> Floats:
    """What rows of different kinds can be ranked by together."""
    if unit:
        return np.clip((confidence - unit[0]) / unit[1], -_FARTHEST, _FARTHEST)
    return log_odds_from_probs(np.minimum(_as_float32(confidence), 1 - _COARSEST_DOUBT), None)


def _as_float32(values: Floats) -> Floats:
    return values.astype(np.float32).astype(np.float64)
