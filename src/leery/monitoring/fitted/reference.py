"""What a monitor keeps of its reference, and how it measures any rows the same way."""

import hashlib
import json
import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from leery.config import ModelConfig
from leery.errors import InputError
from leery.guarding import Familiarity, Limits
from leery.labels import FOREIGN, Labels
from leery.monitoring.fitted import dependence, kernels
from leery.predictions import Predictions
from leery.stats.arrays import Floats, Ints
from leery.stats.softmax import log_odds_from_probs

FEWEST_ROWS = 50
_MOST_SPARE_KEYS = 64
_COARSEST_DOUBT = 2.0**-20  # nearer to 1 than this, a confidence depends on who rounded it
_LIMITS = Limits(dimensions=257, kept_rows=1024)  # about 1 MB, since a state is saved often
_NOTHING: Floats = np.empty(0)


@dataclass(frozen=True)
class Reference:
    """A few numbers per row, whatever the number of classes.

    Attributes:
        outline: its kind, classes and threshold. `form` is predictions that have those, and no rows.
        ranked: see `ranked_value`.
        spread: empty if the rows have none.
        keys: the predicted classes, as positions.
        seconds_per_row: None without timestamps.
        familiarity: scores an embedding by its distance from the reference's. None if those are not to be watched.
        familiar: each row's score, as if it had not been in the reference; empty likewise.
        sorted_by: what its rows are plainly sorted by, if anything.
    """

    outline: dict[str, Any]
    confidence: Floats
    ranked: Floats
    spread: Floats
    keys: Ints
    seconds_per_row: float | None
    familiarity: Familiarity | None
    familiar: Floats
    sorted_by: str | None = None

    @classmethod
    def of(cls, rows: Predictions, config: ModelConfig) -> "Reference":
        if len(rows) < FEWEST_ROWS:
            raise InputError(
                f"the reference has {len(rows)} rows; a monitor needs at least {FEWEST_ROWS}, and works well from 1,000"
            )
        times = np.empty(0, "datetime64[us]") if rows.time is None else rows.time[~np.isnat(rows.time)]
        seconds = float(np.ptp(times.astype(np.int64))) / 1e6 if len(times) > 1 else 0
        familiarity, familiar = None, _NOTHING
        if rows.embeddings is not None and (config.signals is None or "embeddings" in config.signals):
            familiarity, familiar = Familiarity.fit(
                rows.embeddings, rows.predicted_index, seed=config.seed, limits=_LIMITS
            )
        return cls(
            outline=_outline(rows),
            confidence=rows.confidence.copy(),
            ranked=ranked_value(rows, rows.log_odds),
            spread=spread_of(rows),
            keys=rows.predicted_index.copy(),
            seconds_per_row=seconds / (len(rows) - 1) if seconds else None,
            familiarity=familiarity,
            familiar=familiar,
            sorted_by=dependence.sorted_by(rows),
        )

    @cached_property
    def form(self) -> Predictions:
        return _without_rows(**self.outline)

    @cached_property
    def fingerprint(self) -> str:
        """The same for the same outputs in the same order. Labels and times play no part."""
        form = {name: value for name, value in _outline(self.form).items() if name != "ordered"}
        digest = hashlib.sha256(json.dumps(form).encode())
        digest.update(self.confidence.astype("<f4").tobytes() + self.keys.astype("<i4").tobytes())
        return digest.hexdigest()

    @cached_property
    def class_counts(self) -> Floats:
        """Rows per class, then per *spare key*: those hold the classes that a log brings and the reference lacks.

        The classes that occur once say how many rows to expect there (Good and Turing). The classes
        that do occur give up that many rows between them, in equal parts.
        """
        counts = np.bincount(self.keys, minlength=len(self.form.classes)).astype(np.float64)
        if self.form.kind in ("logits", "probs"):
            return counts
        singles = int(np.count_nonzero(counts == 1))
        spare = min(_MOST_SPARE_KEYS, 1 + singles // 4)
        counts[counts > 0] -= singles / np.count_nonzero(counts)
        return np.append(counts, np.full(spare, singles / spare))

    @cached_property
    def _ordered(self) -> Floats:
        return np.sort(coarse_value(self.confidence))

    def rank_of(self, confidence: Floats) -> Floats:
        """The share of the reference, whatever its class, that is less sure than each of these. Ties count half."""
        values = coarse_value(confidence)
        below, through = np.searchsorted(self._ordered, values), np.searchsorted(self._ordered, values, side="right")
        return (below + through) / (2 * len(self._ordered))

    def keys_of(self, rows: Predictions) -> Ints:
        """The key of each row's class. The rows are aligned to `form`."""
        return keys_of(rows, len(self.form.classes), len(self.class_counts))

    def keys_of_labels(self, labels: Labels) -> Ints:
        """The key of each label, or `UNLABELLED`, or `FOREIGN` where the model has no such class."""
        classes, spare = self.form.classes, len(self.class_counts) - len(self.form.classes)
        each = Labels(np.arange(len(labels.names)), labels.names).index_in(classes)
        if spare:
            for code in np.flatnonzero(each == FOREIGN):
                each[code] = _spare_key(labels.names[code], len(classes), len(self.class_counts))
        keys: Ints = each[labels.codes]
        return keys


def keys_of(rows: Predictions, known: int, keys: int) -> Ints:
    """The key of each row's class: its position among the `known` classes, or else one of the spare keys."""
    if len(rows.classes) == known:
        return rows.predicted_index
    spare = [_spare_key(name, known, keys) for name in rows.classes[known:]]
    found: Ints = np.append(np.arange(known), spare).astype(np.int32)[rows.predicted_index]
    return found


def _spare_key(name: str, known: int, keys: int) -> int:
    return known + zlib.crc32(name.encode()) % (keys - known)


def _outline(rows: Predictions) -> dict[str, Any]:
    rule = {"threshold": rows.threshold, "positive": rows.positive}
    return {"kind": rows.kind, "classes": rows.classes, **rule, "ordered": rows.spec.naming != "unordered"}


def _without_rows(
    kind: Any, classes: list[str], threshold: float | None, positive: str | None, ordered: bool = True
) -> Predictions:
    """The inverse of `_outline`."""
    if kind == "top":
        form = Predictions.from_top([], [], classes=classes)
        return form if positive is None else form.with_positive(positive)
    scores = np.empty((0, len(classes)))
    form = Predictions.from_scores(scores, kind=kind, classes=classes, threshold=threshold, positive=positive)
    return form if ordered else form.with_spec(naming="unordered")


def ranked_value(rows: Predictions, log_odds: Floats) -> Floats:
    """The log-odds that rows are ranked by.

    Probabilities go through float32 first, so that 0.62 from a text file ties with 0.62 from Parquet.
    """
    if rows.kind == "logits":
        return log_odds
    return log_odds_from_probs(_as_float32(rows.confidence), rows.scores if rows.kind == "probs" else None)


def coarse_value(confidence: Floats) -> Floats:
    """The log-odds that rows of different kinds can be ranked by together."""
    return log_odds_from_probs(np.minimum(_as_float32(confidence), 1 - _COARSEST_DOUBT), None)


def spread_of(rows: Predictions) -> Floats:
    """Empty unless there are logits of three or more classes: of two, the spread only repeats the confidence."""
    return _NOTHING if rows.logits is None or len(rows.classes) < 3 else kernels.spread_of(rows.logits)


def _as_float32(values: Floats) -> Floats:
    return values.astype(np.float32).astype(np.float64)
